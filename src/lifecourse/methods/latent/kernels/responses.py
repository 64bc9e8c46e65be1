"""The responses that are not observed: probit variables and missing values."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.latent.kernels.probits import fill_offsets
from lifecourse.methods.latent.kernels.state import Batch, Panel, State, unpack
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.normals import many_normals
from lifecourse.numerics.variates import normal, normal_below

ROUNDS = 5


@helper
def update_responses(
    rng: Generator, panel: Panel, state: State, batch: Batch, expected: Floats, effects: Floats
) -> None:
    """The probit variables in turn and then the missing values, with the trait integrated out.

    `expected` is the trait of the batch's rows, and `effects` are phenotypes by all subjects.
    """
    phenotypes, rows, size = len(state.responses), batch.rows, expected.size
    at, offsets = unpack(state.point, phenotypes), np.empty((phenotypes, size))
    precision, score, complete = np.empty(size), np.empty(size), np.empty(size, np.int8)
    for t in range(size):
        precision[t], score[t], complete[t] = 1.0, expected[t], 1
    for j in range(phenotypes):
        loading, weight = at.loadings[j], at.loadings[j] / (at.sigma[j] * at.sigma[j])
        observed, responses, offset = panel.observed[j, rows], state.responses[j, rows], offsets[j]
        fill_offsets(panel, batch, state.coefficients[j], effects[j], offset)
        for t in range(size):
            precision[t] += observed[t] * weight * loading
            score[t] += observed[t] * weight * (responses[t] - offset[t])
            complete[t] &= observed[t]
    means, sds, limits, noise = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for j in range(panel.continuous, phenotypes):
        loading, signs, offset = at.loadings[j], panel.signs[j, rows], offsets[j]
        observed, probits = panel.observed[j, rows], state.responses[j, rows]
        for t in range(size):
            own = observed[t] * loading
            others = loading / (precision[t] - own * loading)
            means[t] = offset[t] + others * (score[t] - own * (probits[t] - offset[t]))
            sds[t] = math.sqrt(1.0 + others * loading)
            limits[t] = signs[t] * means[t] / sds[t] if observed[t] else math.inf
        _draw_below(rng, limits, noise)
        for t in range(size):
            probit = means[t] - signs[t] * sds[t] * noise[t]
            score[t] += observed[t] * loading * (probit - probits[t])
            probits[t] = probit
    for t in range(size):
        if not complete[t]:
            trait = (score[t] + math.sqrt(precision[t]) * normal(rng)) / precision[t]
            for j in range(phenotypes):
                if not panel.observed[j, rows.start + t]:
                    mean = offsets[j, t] + at.loadings[j] * trait
                    state.responses[j, rows.start + t] = mean + at.sigma[j] * normal(rng)


@helper
def _draw_below(rng: Generator, limits: Floats, out: Floats) -> None:
    """Standard normals under their limits.

    Rounds of plain rejection need neither logarithms nor branches, and leave only the far tail.
    """
    waiting, count = np.empty(limits.size, np.uint32), limits.size
    for t in range(count):
        waiting[t] = t
    for _ in range(ROUNDS):
        refused, noise = 0, many_normals(rng, count)
        for place in range(count):
            t, z = waiting[place], noise[place]
            out[t] = min(z, z * math.copysign(1.0, limits[t]))  # under zero, only -|z| can pass
            waiting[refused] = t
            refused += not out[t] < limits[t]
        count = refused
    for place in range(count):
        out[waiting[place]] = normal_below(rng, limits[waiting[place]])
