"""Moves of the time correlations, on the exposures alone."""

import math

from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.covariance import (
    UNSTRUCTURED,
    Covariance,
    ExposureModel,
    Modes,
    exposure_pair,
    mode_density,
    scatter_by_mode,
    split,
    time_pair,
)
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.variates import accept, normal, uniform

MOVES = 6  # for each parameter, by random walk
RELAXED_SHARE, RELAXATION = 0.9, -0.9


@helper
def update_correlations(
    rng: Generator, model: ExposureModel, state: Covariance, scatter: Floats, tuning: float
) -> None:
    """Given the loadings, and the exposures alone."""
    scatters = scatter_by_mode(scatter, split(model.timing, exposure_pair(state)), False)
    move_correlations(rng, model, state, scatters, tuning)


@helper
def move_correlations(
    rng: Generator, model: ExposureModel, state: Covariance, scatters: Modes, tuning: float
) -> None:
    """Random-scan Metropolis on the time correlations' parameters.

    After warm-up, a lone parameter mostly makes one over-relaxed move. Given the gaps' draws and
    the loadings, it could otherwise only creep.
    """
    timing, values, steps = model.timing, state.correlations, model.correlation_steps
    density = _correlations_density(model, state, scatters)
    relaxed = values.size == 1 and not tuning and uniform(rng) < RELAXED_SHARE
    for _ in range((1 if relaxed else MOVES) * values.size * (len(timing.lags) > 1)):
        row = int(uniform(rng) * values.shape[0])
        column = int(uniform(rng) * values.shape[1]) if timing.kinds[row] == UNSTRUCTURED else 0
        before, place = values[row, column], (row, column)
        mean, sd = _proposal(model, state, scatters, place, density, relaxed)
        jump = normal(rng)
        values[place] = mean + sd * jump
        proposed = _correlations_density(model, state, scatters)
        back, back_sd = _proposal(model, state, scatters, place, proposed, relaxed)
        correction = 0.5 * (jump * jump - ((before - back) / back_sd) ** 2.0)
        if accept(rng, proposed - density + correction + math.log(sd / back_sd)):
            density = proposed
            steps[place] *= math.exp(0.56 * tuning)
        else:
            values[place] = before
            steps[place] *= math.exp(-0.44 * tuning)


@helper
def _proposal(
    model: ExposureModel,
    at: Covariance,
    scatters: Modes,
    place: tuple[int, int],
    density: float,
    relaxed: bool,
) -> tuple[float, float]:
    """Its mean and SD. A `relaxed` one crosses the peak of the local parabola, if there is one."""
    value, step = at.correlations[place], model.correlation_steps[place]
    slope, curvature, near = 0.0, 0.0, 0.1 * step
    for side in range(-1, 2 if relaxed else -1, 2):
        at.correlations[place] = value + side * near
        rise = (_correlations_density(model, at, scatters) - density) / near
        slope, curvature = slope + 0.5 * side * rise, curvature - rise / near
    at.correlations[place] = value
    if not 0.0 < curvature < math.inf:
        return value, step
    kept = 1.0 - RELAXATION * RELAXATION
    return value + (1.0 - RELAXATION) * slope / curvature, math.sqrt(kept / curvature)


@helper
def _correlations_density(model: ExposureModel, at: Covariance, scatters: Modes) -> float:
    """The log posterior, under a prior that is uniform over each kind's matrices."""
    density, visits = 0.0, model.timing.lags.shape[0]
    for row in range(model.timing.kinds.size):
        if model.timing.kinds[row] == UNSTRUCTURED:
            for t in range(visits):
                for s in range(t):
                    partial = at.correlations[row, t * (t - 1) // 2 + s]
                    if not -1.0 < partial < 1.0:
                        return -math.inf
                    density += 0.5 * (visits - 2 - s) * math.log(1.0 - partial * partial)
        elif not 0.0 < at.correlations[row, 0] < 1.0:
            return -math.inf
    pair = time_pair(model.timing, at)
    for m in range(scatters.shares.size):
        density += mode_density(pair, scatters, m, model.subjects)[0]
    return density
