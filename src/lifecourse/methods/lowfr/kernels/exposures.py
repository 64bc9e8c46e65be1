"""Moves of the exposures' covariance that are reversible for its posterior given x alone.

Their cost is free of the number of subjects. Being reversible, they serve as a proposal that
the outcome then accepts or rejects.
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
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import (
    assign,
    blend,
    copy,
    inner_product,
    times,
    transposed_times,
    zeros,
)
from lifecourse.numerics.variates import accept, normal, normals, uniform


class ExposureModel(NamedTuple):
    timing: Timing
    subjects: int
    loading_variance: float
    unique_shape: float  # each unique variance is inverse-gamma
    unique_rate: float
    spread: Floats  # a root of the rough posterior covariance of a column of loadings
    leapfrog_count: int  # on average
    leapfrog_step: Floats  # one number, tuned
    correlation_steps: Floats  # one per parameter, tuned


@helper
def propose_covariance(
    rng: Generator, model: ExposureModel, current: Covariance, scatter: Floats, tuning: float
) -> Covariance:
    """Move the loadings and the time correlations, in random order to stay reversible."""
    moved = Covariance(copy(current.loadings), copy(current.log_unique), copy(current.correlations))
    loadings_first = uniform(rng) < 0.5
    for turn in range(2):
        if loadings_first == (turn == 0):
            _move_loadings(rng, model, moved, scatter, tuning)
        else:
            scatters = scatter_by_mode(scatter, split(model.timing, exposure_pair(moved)), False)
            move_correlations(rng, model, moved, scatters, tuning)
    return moved


@helper
def _move_loadings(
    rng: Generator, model: ExposureModel, state: Covariance, scatter: Floats, tuning: float
) -> None:
    """Hamiltonian Monte Carlo on the loadings and the log unique variances."""
    filters = split(model.timing, time_pair(model.timing, state))
    scatters = scatter_by_mode(scatter, filters, True)
    size, factors = state.loadings.shape
    vectors = model.subjects * model.timing.lags.shape[0]
    step = model.leapfrog_step[0] * (0.5 + uniform(rng))
    unique_step = step * math.sqrt(2.0 / (vectors + 2.0 * model.unique_shape))
    steps = model.leapfrog_count // 2 + int(uniform(rng) * (model.leapfrog_count + 1))

    at = state
    push, unique_push = normals(rng, size, factors), normals(rng, 1, size)
    log_ratio = 0.5 * (inner_product(push, push) + inner_product(unique_push, unique_push))
    for leap in range(steps + 1):
        density, slope, unique_slope = _loadings_density(model, at, scatters)
        share = 0.5 if leap == 0 or leap == steps else 1.0
        push = blend(1.0, push, share * step, transposed_times(model.spread, slope))
        unique_push = blend(1.0, unique_push, share * unique_step, unique_slope)
        if leap == 0:
            log_ratio -= density
        if leap == steps:
            log_ratio += density
        else:
            loadings = blend(1.0, at.loadings, step, times(model.spread, push))
            log_unique = blend(1.0, at.log_unique, unique_step, unique_push)
            at = Covariance(loadings, log_unique, at.correlations)
    log_ratio -= 0.5 * (inner_product(push, push) + inner_product(unique_push, unique_push))

    accepted = accept(rng, log_ratio)
    if accepted:
        assign(state.loadings, at.loadings)
        assign(state.log_unique, at.log_unique)
    model.leapfrog_step[0] *= math.exp(tuning * (0.2 if accepted else -0.8))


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
        pull = model.unique_rate / pair.noise[j, j]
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
    for _ in range(3 * values.size if timing.lags.shape[0] > 1 else 0):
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
