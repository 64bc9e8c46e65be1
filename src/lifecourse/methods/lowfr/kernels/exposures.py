"""Proposals for the exposures' covariance, which the outcome then accepts or rejects.

Unguided, they are reversible for the posterior given x alone, and their cost is free of the
number of subjects. When the outcome would reject most of those, a guide steers them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.covariance import (
    UNSTRUCTURED,
    Covariance,
    Modes,
    Timing,
    exposure_pair,
    mode_density,
    scatter_by_mode,
    split,
    time_pair,
)
from lifecourse.methods.lowfr.kernels.guide import Guide, outcome_slopes
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import borrowed, helper
from lifecourse.numerics.linalg import (
    blend,
    copy,
    inner_product,
    invert,
    times,
    times_transposed,
    zeros,
)
from lifecourse.numerics.variates import accept, normal, normals, uniform

CORRELATION_MOVES = 6  # for each parameter
LONG_STEP = 0.65  # a longer one is made in two halves, with the costly guide once between them
RELAXED_SHARE, RELAXATION = 0.9, -0.9


@borrowed
class ExposureModel(NamedTuple):
    timing: Timing
    subjects: int
    loading_variance: float
    unique_shape: float  # each unique variance is inverse-gamma
    unique_rates: Floats
    spread: Floats  # a root of the rough posterior covariance of a column of loadings
    unique_spread: Floats  # the rough SDs of the log unique variances
    leapfrog_count: int  # on average
    leapfrog_step: Floats  # one number, tuned
    acceptance: Floats  # one number: the recent share of proposals that the outcome took
    correlation_steps: Floats  # one per parameter, tuned


@helper
def propose_covariance(
    rng: Generator,
    model: ExposureModel,
    guide: Guide,
    current: Covariance,
    scatter: Floats,
    tuning: float,
) -> tuple[Covariance, float]:
    """Move the loadings and any two time correlations, in random order to stay reversible.

    Also returns the log acceptance ratio, less the outcome's part.
    """
    moved = Covariance(copy(current.loadings), copy(current.log_unique), copy(current.correlations))
    loadings_first, log_ratio = uniform(rng) < 0.5, 0.0
    for turn in range(2):
        if loadings_first == (turn == 0):
            at, log_ratio = _trajectory(rng, model, guide, moved, scatter)
            if guide.exposures.size:
                moved = at
            else:
                accepted = accept(rng, log_ratio)
                tune_leapfrog(model, accepted, tuning)
                moved, log_ratio = at if accepted else moved, 0.0
        elif model.timing.kinds.size > 1:
            update_correlations(rng, model, moved, scatter, tuning)
    return moved, log_ratio


@helper
def update_correlations(
    rng: Generator, model: ExposureModel, state: Covariance, scatter: Floats, tuning: float
) -> None:
    """Given the loadings, and the exposures alone."""
    scatters = scatter_by_mode(scatter, split(model.timing, exposure_pair(state)), False)
    move_correlations(rng, model, state, scatters, tuning)


@helper
def tune_leapfrog(model: ExposureModel, accepted: bool, tuning: float) -> None:
    model.leapfrog_step[0] *= math.exp(tuning * (0.25 if accepted else -0.75))


@helper
def _trajectory(
    rng: Generator, model: ExposureModel, guide: Guide, state: Covariance, scatter: Floats
) -> tuple[Covariance, float]:
    """A Hamiltonian path of the loadings and log unique variances: its end, and its log ratio."""
    filters = split(model.timing, time_pair(model.timing, state))
    scatters = scatter_by_mode(scatter, filters, True)
    size, factors = state.loadings.shape
    step = model.leapfrog_step[0] * (0.75 + 0.5 * uniform(rng))
    parts = 2 if guide.exposures.size and model.leapfrog_step[0] > LONG_STEP else 1
    steps = parts * int(model.leapfrog_count / parts * (0.7 + 0.6 * uniform(rng)) + 0.5)
    step /= parts

    at = Covariance(copy(state.loadings), copy(state.log_unique), state.correlations)
    mobility, spreads = times_transposed(model.spread, model.spread), model.unique_spread
    speeds, unique_speeds = times(model.spread, normals(rng, size, factors)), np.empty(size)
    for j in range(size):
        unique_speeds[j] = spreads[j] * normal(rng)
    log_ratio = 0.0
    for leap in range(steps + 1):
        pull = float(parts) if guide.exposures.size and (leap + 1) % parts == 0 else 0.0
        density, slope, unique_slope = _loadings_density(model, at, scatters, guide, pull)
        log_ratio += density * ((leap == steps) - (leap == 0))
        kick = 0.5 * step if leap == 0 or leap == steps else step
        drift, push = step * (leap < steps), times(mobility, slope)
        for j in range(size):  # each kick's work is what the kinetic energy gains
            for a in range(factors):
                log_ratio -= kick * slope[j, a] * (speeds[j, a] + 0.5 * kick * push[j, a])
                speeds[j, a] += kick * push[j, a]
                at.loadings[j, a] += drift * speeds[j, a]
            gain = kick * spreads[j] * spreads[j] * unique_slope[j]
            log_ratio -= kick * unique_slope[j] * (unique_speeds[j] + 0.5 * gain)
            unique_speeds[j] += gain
            at.log_unique[0, j] += drift * unique_speeds[j]
    return at, log_ratio


@helper
def _loadings_density(
    model: ExposureModel, at: Covariance, scatters: Modes, guide: Guide, pull: float
) -> tuple[float, Floats, Floats]:
    """The log posterior given x, and its gradients in the loadings and the log unique variances.

    The gradients include `pull` times the guide's.
    """
    pair, size = exposure_pair(at), at.loadings.shape[0]
    density = -0.5 * inner_product(at.loadings, at.loadings) / model.loading_variance
    in_signal, unique_slope, precision = zeros(size, size), np.empty(size), pair.noise
    for j in range(size):
        rate = model.unique_rates[j] / pair.noise[j, j]
        density -= model.unique_shape * at.log_unique[0, j] + rate
        unique_slope[j] = rate - model.unique_shape
    for m in range(scatters.shares.size):
        part, precision = mode_density(pair, scatters, m, model.subjects)
        density += part
        observed = times(times(precision, scatters.matrices[m]), precision)
        share, vectors = scatters.shares[m], model.subjects * scatters.counts[m]
        for j in range(size):
            for i in range(size):
                in_signal[j, i] += share * (observed[j, i] - vectors * precision[j, i])
            excess = observed[j, j] - vectors * precision[j, j]
            unique_slope[j] += 0.5 * (1.0 - share) * excess * pair.noise[j, j]
    for j in range(size):
        in_signal[j, j] -= 1.0 / model.loading_variance
    if pull == 0.0:
        return density, times(in_signal, at.loadings), unique_slope
    if model.timing.kinds.size > 1:  # else the one mode is the average of the pair
        precision = invert(blend(0.5, pair.signal, 0.5, pair.noise))[0]
    direct, in_covariance = outcome_slopes(guide, at.loadings, precision)
    for j in range(size):
        unique_slope[j] -= pull * in_covariance[j, j] * pair.noise[j, j]
        for i in range(size):
            in_signal[j, i] -= pull * (in_covariance[j, i] + in_covariance[i, j])
    return density, blend(1.0, times(in_signal, at.loadings), pull, direct), unique_slope


@helper
def move_correlations(
    rng: Generator, model: ExposureModel, state: Covariance, scatters: Modes, tuning: float
) -> None:
    """Random-scan Metropolis on the time correlations' parameters.

    Most turns after warm-up are one over-relaxed move of each. Given the gaps' draws and the
    loadings, a correlation could otherwise only creep.
    """
    timing, values, steps = model.timing, state.correlations, model.correlation_steps
    density = _correlations_density(model, state, scatters)
    relaxed = not tuning and uniform(rng) < RELAXED_SHARE
    for _ in range((1 if relaxed else CORRELATION_MOVES) * values.size * (len(timing.lags) > 1)):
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
