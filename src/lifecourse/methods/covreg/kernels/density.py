"""The log density and its gradient, with each person's random effects integrated out.

A position is one matrix with a column per outcome. Its rows hold the mean's coefficients D,
then the loadings B (a row per term and rank), then a square root L of the baseline A = L'L.

Cells are handled a block at a time, one in each lane. A cell's p by p matrix takes p * p rows.
"""

import math
from typing import NamedTuple

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.lanes import WIDTH, Lanes, load, new_rows, repeated, store, total
from lifecourse.numerics.linalg import (
    add_scaled,
    assign,
    blend,
    inner_product,
    invert,
    reshaped,
    times,
    times_transposed,
    transposed_times,
    zeros,
)


class Target(NamedTuple):
    """Arrays of cells are blocks by entries by lanes, padded with cells of nobody."""

    mean_design: Floats
    covariance_design: Floats
    counts: Floats
    seen: Floats  # per outcome: 1 if measured, 0 if missing
    averages: Floats
    scatter: Floats  # about the averages; only for the leading blocks, as lone people have none
    root: Floats  # of the prior's scale matrix, by which positions are whitened
    rank: int
    degrees: float  # of freedom of the baseline's prior


@kernel
def log_density(
    target: Target, position: Floats, power: float, tilt: float, valued: bool
) -> tuple[float, float, float, Floats]:
    """The log likelihood, the log prior, log |A|, and the gradient of the tempered log density.

    That density is prior x likelihood^power x |A|^(tilt / 2). Unless `valued`, the likelihood
    is left out, as a leapfrog step needs only the gradient.
    """
    likelihood, slope = _log_likelihood(target, position, valued)
    prior, size, pull = _log_prior(position, target.degrees, tilt)
    add_scaled(pull.reshape(pull.size), power, slope.reshape(slope.size))
    return likelihood, prior, size, pull


@helper
def _log_prior(position: Floats, degrees: float, tilt: float) -> tuple[float, float, Floats]:
    """A is inverse-Wishart with scale I, and the rows of D and B are N(0, A)."""
    outcomes = position.shape[1]
    rows = position.shape[0] - outcomes
    coefficients, root = position[:rows], position[rows:]
    precision, size = invert(transposed_times(root, root))
    squares = transposed_times(coefficients, coefficients)
    for i in range(outcomes):
        squares[i, i] += 1.0
    weight = degrees + outcomes + rows  # one less than for A, as the Jacobian is |A|^(1/2)
    slope = blend(1.0, times(times(precision, squares), precision), tilt - weight, precision)
    gradient = times(position, blend(-1.0, precision, 0.0, precision))
    assign(gradient[rows:], times(root, slope))
    return -0.5 * (weight * size + inner_product(precision, squares)), size, gradient


@helper
def _log_likelihood(target: Target, position: Floats, valued: bool) -> tuple[float, Floats]:
    """A cell of n with precision P, mean residual r and scatter W adds, times -1/2,
    n r'P r + tr(P W) - n log |P|."""
    p, rank = position.shape[1], target.rank
    first, terms = target.mean_design.shape[1], target.covariance_design.shape[1]
    last = first + terms * rank
    scaled = times_transposed(position, target.root)
    coefficients, loadings = scaled[:first], reshaped(scaled[first:last], terms)
    baseline = transposed_times(scaled[last:], scaled[last:])
    deviance, gradient, on_baseline = 0.0, zeros(last + p, p), zeros(p, p)
    on_coefficients, on_loadings = gradient[:first], reshaped(gradient[first:last], terms)
    residuals, vectors, pulls = new_rows(p), new_rows(rank * p), new_rows(max(rank, 1) * p)
    precision, slope, spare = new_rows(p * p), new_rows(p * p), new_rows(p * p)
    for block in range(target.counts.shape[0]):
        n, seen = load(target.counts, block), target.seen[block]
        _predict(residuals, target.mean_design[block], coefficients)
        for i in range(p):
            store(residuals, i, load(target.averages, block * p + i) - load(residuals, i))
        _predict(vectors, target.covariance_design[block], loadings)
        _covariance(precision, baseline, vectors, rank, seen)
        store(spare, 0, _invert(precision, seen))
        _apply(pulls, precision, residuals, 1, p)
        if valued:
            for lane in range(WIDTH):
                deviance += target.counts[block, 0, lane] * math.log(spare[lane])
        for i in range(p):  # twice the slope in the covariance is n (u u' - P) + P W P, u = P r
            for j in range(p):
                outer = load(pulls, i) * load(pulls, j)
                store(slope, i * p + j, n * (outer - load(precision, i * p + j)))
        for i in range(p):
            store(pulls, i, n * load(pulls, i))
        deviance += total(_dot(pulls, 0, 1, residuals, 0, p))
        _add_back(on_coefficients, target.mean_design[block], pulls)
        if block < target.scatter.shape[0]:
            deviance += _add_scatter(slope, precision, target.scatter[block], spare, p)
        _apply(pulls, slope, vectors, rank, p)
        _add_back(on_loadings, target.covariance_design[block], pulls)
        for i in range(p):
            for j in range(p):
                on_baseline[i, j] += total(load(slope, i * p + j))
    assign(gradient[last:], times(scaled[last:], on_baseline))
    return -0.5 * deviance, times(gradient, target.root)


@helper
def _dot(a: Floats, start: int, stride: int, b: Floats, b_start: int, length: int) -> Lanes:
    out = repeated(0.0)
    for k in range(length):
        out += load(a, start + k * stride) * load(b, b_start + k)
    return out


@helper
def _predict(out: Floats, design: Floats, coefficients: Floats) -> None:
    for column in range(coefficients.shape[1]):
        value = repeated(0.0)
        for term in range(coefficients.shape[0]):
            value += load(design, term) * coefficients[term, column]
        store(out, column, value)


@helper
def _add_back(gradient: Floats, design: Floats, pulls: Floats) -> None:
    """The chain rule for `_predict`."""
    for column in range(gradient.shape[1]):
        pull = load(pulls, column)
        for term in range(gradient.shape[0]):
            gradient[term, column] += total(load(design, term) * pull)


@helper
def _covariance(out: Floats, baseline: Floats, vectors: Floats, rank: int, seen: Floats) -> None:
    """A plus each b b', with the identity's row and column in place of a missing outcome's."""
    p = baseline.shape[0]
    for i in range(p):
        for j in range(i + 1):
            filler = 1.0 if i == j else 0.0
            value = repeated(baseline[i, j] - filler)
            for k in range(rank):
                value += load(vectors, k * p + i) * load(vectors, k * p + j)
            value = value * load(seen, i) * load(seen, j) + filler
            store(out, i * p + j, value)


@helper
def _invert(matrix: Floats, seen: Floats) -> Lanes:
    """Invert in place from the lower triangle, zero the missing outcomes, and give |matrix|.

    The inverse grows by bordering: with P the inverse so far and c the next column, s is the
    Schur complement, and the new inverse is [P + v v' / s, -v / s; -v' / s, 1 / s], v = P c.
    """
    p, determinant = seen.shape[0], repeated(1.0)
    for k in range(p):
        for i in range(k):
            store(matrix, i * p + k, _dot(matrix, i * p, 1, matrix, k * p, k))
        schur = load(matrix, k * p + k) - _dot(matrix, k, p, matrix, k * p, k)
        determinant *= schur
        reciprocal = 1.0 / schur
        store(matrix, k * p + k, reciprocal * load(seen, k))
        for i in range(k):
            edge = -1.0 * load(matrix, i * p + k) * reciprocal
            for j in range(k):
                store(matrix, i * p + j, load(matrix, i * p + j) - edge * load(matrix, j * p + k))
            store(matrix, k * p + i, edge)
        for i in range(k):
            store(matrix, i * p + k, load(matrix, k * p + i))
    return determinant


@helper
def _apply(out: Floats, matrix: Floats, vectors: Floats, count: int, p: int) -> None:
    """The matrix times each of `count` stacked vectors."""
    for k in range(count):
        for i in range(p):
            store(out, k * p + i, _dot(matrix, i * p, 1, vectors, k * p, p))


@helper
def _add_scatter(slope: Floats, precision: Floats, scatter: Floats, half: Floats, p: int) -> float:
    """Add P W P to the slope, and give the sum of tr(P W)."""
    _apply(half, precision, scatter, p, p)
    trace = repeated(0.0)
    for i in range(p):
        trace += load(half, i * p + i)
        for j in range(i + 1):
            value = load(slope, i * p + j) + _dot(half, i, p, precision, j * p, p)
            store(slope, i * p + j, value)
            store(slope, j * p + i, value)
    return total(trace)
