"""Proposals for the exposures' covariance, which the outcome then accepts or rejects.

Unguided, they are reversible for the posterior given x alone, and their cost is free of the
number of subjects. When the outcome would reject most of those, a guide steers them.
"""

import math
from typing import NamedTuple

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
    times,
    transposed_times,
    zeros,
)
from lifecourse.numerics.variates import accept, normal, normals, uniform

CORRELATION_MOVES = 6  # for each parameter


@borrowed
class ExposureModel(NamedTuple):
    timing: Timing
    subjects: int
    loading_variance: float
    unique_shape: float  # each unique variance is inverse-gamma
    unique_rates: Floats
    spread: Floats  # a root of the rough posterior covariance of a column of loadings
    unique_spread: Floats  # the same for the log unique variances; diagonal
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
    steps = int(model.leapfrog_count * (0.7 + 0.6 * uniform(rng)) + 0.5)

    at = state
    push, unique_push = normals(rng, size, factors), normals(rng, 1, size)
    log_ratio = 0.5 * (inner_product(push, push) + inner_product(unique_push, unique_push))
    for leap in range(steps + 1):
        density, slope, unique_slope = _loadings_density(model, at, scatters)
        if guide.exposures.size:
            pull, unique_pull = outcome_slopes(guide, at)
            slope = blend(1.0, slope, 1.0, pull)
            unique_slope = blend(1.0, unique_slope, 1.0, unique_pull)
        share = 0.5 if leap == 0 or leap == steps else 1.0
        push = blend(1.0, push, share * step, transposed_times(model.spread, slope))
        unique_push = blend(
            1.0, unique_push, share * step, times(unique_slope, model.unique_spread)
        )
        if leap == 0:
            log_ratio -= density
        if leap == steps:
            log_ratio += density
        else:
            loadings = blend(1.0, at.loadings, step, times(model.spread, push))
            log_unique = blend(1.0, at.log_unique, step, times(unique_push, model.unique_spread))
            at = Covariance(loadings, log_unique, at.correlations)
    return at, log_ratio - 0.5 * (
        inner_product(push, push) + inner_product(unique_push, unique_push)
    )


@helper
def _loadings_density(
    model: ExposureModel, at: Covariance, scatters: Modes
) -> tuple[float, Floats, Floats]:
    """The log posterior, and its gradients in the loadings and the log unique variances."""
    pair, size = exposure_pair(at), at.loadings.shape[0]
    density = -0.5 * inner_product(at.loadings, at.loadings) / model.loading_variance
    in_signal, unique_slope = zeros(size, size), zeros(1, size)
    for m in range(scatters.shares.size):
        part, precision = mode_density(pair, scatters, m, model.subjects)
        density += part
        observed = times(times(precision, scatters.matrices[m]), precision)
        excess = blend(1.0, observed, -model.subjects * scatters.counts[m], precision)
        in_signal = blend(1.0, in_signal, scatters.shares[m], excess)
        for j in range(size):
            unique_slope[0, j] += 0.5 * (1.0 - scatters.shares[m]) * excess[j, j] * pair.noise[j, j]
    for j in range(size):
        pull = model.unique_rates[j] / pair.noise[j, j]
        density -= model.unique_shape * at.log_unique[0, j] + pull
        unique_slope[0, j] += pull - model.unique_shape
    slope = blend(1.0, times(in_signal, at.loadings), -1.0 / model.loading_variance, at.loadings)
    return density, slope, unique_slope


@helper
def move_correlations(
    rng: Generator, model: ExposureModel, state: Covariance, scatters: Modes, tuning: float
) -> None:
    """Random-scan Metropolis on the time correlations' parameters."""
    timing, values, steps = model.timing, state.correlations, model.correlation_steps
    density = _correlations_density(model, state, scatters)
    for _ in range(CORRELATION_MOVES * values.size if timing.lags.shape[0] > 1 else 0):
        row = int(uniform(rng) * values.shape[0])
        unstructured = timing.kinds[row] == UNSTRUCTURED
        column = int(uniform(rng) * values.shape[1]) if unstructured else 0
        before = values[row, column]
        values[row, column] += steps[row, column] * normal(rng)
        proposed = -math.inf
        if (-1.0 if unstructured else 0.0) < values[row, column] < 1.0:
            proposed = _correlations_density(model, state, scatters)
        if accept(rng, proposed - density):
            density = proposed
            steps[row, column] *= math.exp(0.56 * tuning)
        else:
            values[row, column] = before
            steps[row, column] *= math.exp(-0.44 * tuning)


@helper
def _correlations_density(model: ExposureModel, at: Covariance, scatters: Modes) -> float:
    """The log posterior, under a prior that is uniform over each kind's matrices."""
    pair, visits = time_pair(model.timing, at), model.timing.lags.shape[0]
    density = 0.0
    for m in range(scatters.shares.size):
        density += mode_density(pair, scatters, m, model.subjects)[0]
    for row in range(model.timing.kinds.size):
        if model.timing.kinds[row] == UNSTRUCTURED:
            for t in range(visits):
                for s in range(t):
                    partial = at.correlations[row, t * (t - 1) // 2 + s]
                    density += 0.5 * (visits - 2 - s) * math.log(1.0 - partial * partial)
    return density
