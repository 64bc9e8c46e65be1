"""The order of the blocks. Whatever one block integrates out is redrawn before it is next used."""

import numpy as np
from numpy.random import Generator

from lifecourse.methods.latent.kernels.departures import update_departures
from lifecourse.methods.latent.kernels.marginal import residuals_of, update_point
from lifecourse.methods.latent.kernels.phenotypes import update_phenotype
from lifecourse.methods.latent.kernels.responses import update_probits, update_responses
from lifecourse.methods.latent.kernels.state import Panel, Priors, State, Walk
from lifecourse.methods.latent.kernels.trait import update_trait
from lifecourse.numerics.jit import kernel

# A binary phenotype's parameters mix slowest, and a round of them costs a tenth of a sweep.
PROBIT_ROUNDS = 4


@kernel
def sweep(
    rng: Generator, panel: Panel, priors: Priors, state: State, walk: Walk, times: int
) -> None:
    phenotypes, rows = state.responses.shape
    if times and len(panel.direct) > panel.direct_terms:
        update_departures(rng, panel, priors, state)  # which mixes well enough at once a draw
    for _ in range(times):
        residuals = residuals_of(panel, state)
        update_point(rng, panel, priors, state, residuals, walk)
        expected, trait = update_trait(rng, panel, priors, state, residuals)
        offsets = np.empty((phenotypes, rows))
        for j in range(phenotypes):
            for turn in range(1 if j < panel.continuous else PROBIT_ROUNDS):
                if turn:
                    update_probits(rng, panel, state, j, trait, offsets[j])
                update_phenotype(rng, panel, priors, state, j, trait, offsets[j])
        update_responses(rng, panel, state, expected, offsets)
