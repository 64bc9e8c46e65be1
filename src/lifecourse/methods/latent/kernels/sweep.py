"""The order of the blocks. Whatever one block integrates out is redrawn before it is next used."""

from numpy.random import Generator

from lifecourse.methods.latent.kernels.departures import update_departures
from lifecourse.methods.latent.kernels.moves import Moves, update_point
from lifecourse.methods.latent.kernels.phenotypes import update_phenotype
from lifecourse.methods.latent.kernels.residuals import columns_of, residuals_of
from lifecourse.methods.latent.kernels.responses import update_responses
from lifecourse.methods.latent.kernels.state import Panel, Priors, State, batch_of
from lifecourse.methods.latent.kernels.trait import update_trait
from lifecourse.numerics.jit import kernel
from lifecourse.numerics.linalg import zeros


@kernel
def sweep(
    rng: Generator, panel: Panel, priors: Priors, state: State, moves: Moves, times: int
) -> None:
    for _ in range(times):
        columns = columns_of(panel, state)
        if len(panel.direct) > panel.direct_terms:
            update_departures(rng, panel, priors, state, columns)
        residuals = residuals_of(panel, state, columns, False)
        update_point(rng, panel, priors, state, residuals, moves)
        expected, trait = update_trait(rng, panel, priors, state, columns, residuals)
        effects = zeros(len(state.responses), panel.nesting.visits.size)
        for j in range(len(effects)):
            update_phenotype(rng, panel, priors, state, j, trait, effects[j])
        for b in range(panel.nesting.batches.size - 1):
            batch = batch_of(panel.nesting, b)
            update_responses(rng, panel, state, batch, expected[batch.rows], effects)
