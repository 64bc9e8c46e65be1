"""The order of the blocks. Whatever one block integrates out is redrawn before it is next used."""

from numpy.random import Generator

from lifecourse.methods.latent.kernels.marginal import residuals_of, update_point
from lifecourse.methods.latent.kernels.phenotypes import update_phenotype, update_responses
from lifecourse.methods.latent.kernels.state import Panel, Priors, State, Walk
from lifecourse.methods.latent.kernels.trait import update_trait
from lifecourse.numerics.jit import kernel
from lifecourse.numerics.linalg import zeros


@kernel
def sweep(
    rng: Generator, panel: Panel, priors: Priors, state: State, walk: Walk, times: int
) -> None:
    phenotypes, rows = state.responses.shape
    for _ in range(times):
        residuals = residuals_of(panel, state)
        update_point(rng, panel, priors, state, residuals, walk)
        expected, trait = update_trait(rng, panel, priors, state, residuals)
        offsets = zeros(phenotypes, rows)
        for j in range(phenotypes):
            update_phenotype(rng, panel, priors, state, j, trait, offsets[j])
        update_responses(rng, panel, state, expected, offsets)
