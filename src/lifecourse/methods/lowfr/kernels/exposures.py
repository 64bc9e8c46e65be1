"""Proposals for the exposures' covariance, which the outcome then accepts or rejects.

Unguided, they are reversible for the posterior given x alone, and their cost is free of the
number of subjects. When the outcome would reject most of those, a guide steers them.
"""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.correlations import update_correlations
from lifecourse.methods.lowfr.kernels.covariance import (
    Covariance,
    ExposureModel,
    Modes,
    exposure_pair,
    mode_density,
    scatter_by_mode,
    split,
    time_pair,
)
from lifecourse.methods.lowfr.kernels.guide import Guide, outcome_slopes
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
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

LONG_STEP = 0.65  # a longer one is made in two halves, with the costly guide once between them
WHOLE_STEP = 0.7  # a factor on a shorter one, lest tuning end on a step that only halves survive
SHORT_SHARE = 0.07  # of trajectories, whose short steps leave places where the usual ones fail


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
    jitter = 0.75 + 0.5 * uniform(rng) if uniform(rng) > SHORT_SHARE else 0.3
    parts = 2 if guide.exposures.size and model.leapfrog_step[0] > LONG_STEP else 1
    steps = parts * int(model.leapfrog_count / parts * (0.7 + 0.6 * uniform(rng)) + 0.5)
    shrink = 0.5 if parts == 2 else WHOLE_STEP if guide.exposures.size else 1.0
    step = model.leapfrog_step[0] * jitter * shrink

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
