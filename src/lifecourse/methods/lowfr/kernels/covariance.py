"""The exposures' covariance, signal kron Phi_factors + noise kron Phi_noise, and its likelihood.

Diagonalising either side's pair of matrices splits the data into independent *modes*. A mode's
covariance on the other side is a blend of that side's pair, and the data enter only through a
small scatter matrix per mode. When both time correlations are the same there is a single mode.
"""

import math
from typing import NamedTuple

import numpy as np

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import borrowed, helper, kernel
from lifecourse.numerics.linalg import (
    add_kronecker,
    assign,
    blend,
    clear,
    diagonalise,
    dot,
    inner_product,
    invert,
    reshaped,
    times,
    transposed,
    transposed_times,
    zeros,
)

COMPOUND, AR1, UNSTRUCTURED = range(3)  # in the order of `model.CORRELATIONS`


@borrowed
class Timing(NamedTuple):
    kinds: Integers  # of the factors' correlation, then of the noise's if it has its own
    lags: Floats  # between each two times, in units of the typical gap
    basis: Floats  # times by the columns that effects are written in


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


class Covariance(NamedTuple):
    loadings: Floats  # exposures by factors
    log_unique: Floats  # 1 by exposures
    correlations: Floats  # a row of parameters per kind; partial correlations if unstructured


class Pair(NamedTuple):
    signal: Floats
    noise: Floats


class Modes(NamedTuple):
    shares: Floats  # of signal in each mode's covariance
    counts: Floats  # of vectors that each subject adds to the mode
    matrices: Floats  # one per mode


@borrowed
class Implied(NamedTuple):
    """What a covariance implies. The projection is the sum over modes of weights kron maps."""

    precision: Floats  # empty unless gaps need it
    projection: Floats  # from exposures to expected factors, in the time basis
    weights: Floats
    maps: Floats


@kernel
def correlation_matrices(kind: int, parameters: Floats, lags: Floats) -> Floats:
    """One for each row of `parameters`."""
    out = np.empty((parameters.shape[0], lags.shape[0], lags.shape[0]))
    for row in range(out.shape[0]):
        assign(out[row], _correlation_matrix(kind, parameters[row], lags))
    return out


@helper
def _correlation_matrix(kind: int, parameters: Floats, lags: Floats) -> Floats:
    size = lags.shape[0]
    out = zeros(size, size)
    if kind == UNSTRUCTURED:
        root = zeros(size, size)
        for t in range(size):
            rest = 1.0
            for s in range(t):
                root[t, s] = parameters[t * (t - 1) // 2 + s] * math.sqrt(rest)
                rest -= root[t, s] * root[t, s]
                out[t, s] = out[s, t] = dot(root[t], root[s])
            root[t, t], out[t, t] = math.sqrt(rest), 1.0
        return out
    decay = math.log(parameters[0])
    for t in range(size):
        out[t, t] = 1.0
        for s in range(t):
            out[t, s] = out[s, t] = math.exp(decay * lags[t, s]) if kind == AR1 else parameters[0]
    return out


@helper
def time_pair(timing: Timing, covariance: Covariance) -> Pair:
    factors = _correlation_matrix(timing.kinds[0], covariance.correlations[0], timing.lags)
    if timing.kinds.size == 1:
        return Pair(factors, factors)
    noise = _correlation_matrix(timing.kinds[1], covariance.correlations[1], timing.lags)
    return Pair(factors, noise)


@helper
def exposure_pair(covariance: Covariance) -> Pair:
    size = covariance.loadings.shape[0]
    noise = zeros(size, size)
    for j in range(size):
        noise[j, j] = math.exp(covariance.log_unique[0, j])
    return Pair(times(covariance.loadings, transposed(covariance.loadings)), noise)


@helper
def split(timing: Timing, pair: Pair) -> Modes:
    """One side's modes, each with the matrix that filters it out of the data."""
    whole = blend(1.0, pair.signal, 1.0, pair.noise)
    size = whole.shape[0]
    if timing.kinds.size == 1:
        modes = Modes(np.empty(1), np.empty(1), np.empty((1, size, size)))
        modes.shares[0], modes.counts[0] = 0.5, size
        assign(modes.matrices[0], invert(whole)[0])
        return modes
    shares, vectors = diagonalise(pair.signal, whole)
    counts, filters = np.empty(size), np.empty((size, size, size))
    for m in range(size):
        counts[m] = 1.0
        for a in range(size):
            for b in range(size):
                filters[m, a, b] = vectors[m, a] * vectors[m, b]
    return Modes(shares, counts, filters)


@helper
def scatter_by_mode(scatter: Floats, filters: Modes, over_time: bool) -> Modes:
    """Each mode's scatter matrix on the other side, given the filters of one side.

    Only the lower triangle of `scatter` is read.
    """
    count, filtered = filters.matrices.shape[0], filters.matrices.shape[1]
    size = scatter.shape[0] // filtered
    kept_stride, filtered_stride = (filtered, 1) if over_time else (1, size)
    out = np.empty((count, size, size))
    for m in range(count):
        for a in range(size):
            for b in range(a + 1):
                total = 0.0
                for t in range(filtered):
                    row = a * kept_stride + t * filtered_stride
                    for s in range(filtered):
                        column = b * kept_stride + s * filtered_stride
                        entry = scatter[max(row, column), min(row, column)]
                        total += entry * filters.matrices[m, t, s]
                out[m, a, b] = out[m, b, a] = total
    return Modes(filters.shares, filters.counts, out)


@helper
def mode_density(pair: Pair, scatters: Modes, mode: int, subjects: int) -> tuple[float, Floats]:
    """The log density of a mode, and its precision matrix."""
    share = scatters.shares[mode]
    precision, log_determinant = invert(blend(share, pair.signal, 1.0 - share, pair.noise))
    distance = inner_product(precision, scatters.matrices[mode])
    return -0.5 * (subjects * scatters.counts[mode] * log_determinant + distance), precision


@helper
def imply(timing: Timing, covariance: Covariance, implied: Implied) -> None:
    over_time, exposures = time_pair(timing, covariance), exposure_pair(covariance)
    modes = split(timing, over_time)
    clear(implied.precision)
    clear(implied.projection)
    smoothed = transposed_times(timing.basis, over_time.signal)
    for m in range(modes.shares.size):
        share = modes.shares[m]
        precision = invert(blend(share, exposures.signal, 1.0 - share, exposures.noise))[0]
        assign(implied.weights[m], transposed_times(covariance.loadings, precision))
        assign(implied.maps[m], times(smoothed, modes.matrices[m]))
        if implied.precision.size:
            add_kronecker(implied.precision, 1.0, precision, modes.matrices[m])
        add_kronecker(implied.projection, 1.0, implied.weights[m], implied.maps[m])


@helper
def expected_factors(implied: Implied, cells: Floats) -> Floats:
    """The projection of `cells`. With one mode and no splines, the map is a multiple of I."""
    modes, columns, visits = implied.maps.shape
    if modes > 1 or columns < visits:
        return times(implied.projection, cells)
    weights = blend(implied.maps[0, 0, 0], implied.weights[0], 0.0, implied.weights[0])
    return reshaped(times(weights, reshaped(cells, weights.shape[1])), implied.projection.shape[0])
