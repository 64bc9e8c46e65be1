"""The density of `density.py` at a whole ladder of positions, one in each lane.

That is several times quicker than a position at a time, as no lanes need adding together and a
design's zeros can be skipped. Matrices are stored by rows, with a row of lanes for each entry.
"""

from collections.abc import Sized

import numpy as np

from lifecourse.methods.covreg.kernels.cell import (
    Rows,
    Sizes,
    apply,
    evaluate,
    invert_rows,
    row_counts,
    row_dot,
)
from lifecourse.methods.covreg.kernels.density import Sparse, Target
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper, inlined
from lifecourse.numerics.lanes import WIDTH, load, local_rows, new_rows, repeated, store
from lifecourse.numerics.linalg import assign
from lifecourse.numerics.polynomials import quick_log


@helper
def log_likelihoods(target: Target, sizes: Sizes, positions: Floats, valued: bool) -> Floats:
    """Their slopes, and then a row of their values, all in the precision of `positions`."""
    size, outcomes, p = len(positions), sizes.outcomes, len(sizes.outcomes)
    first, last = target.mean_design.shape[1] * p, size - p * p
    scaled, raw = _matrix(size, positions), _matrix(size, positions)
    on_raw = _filled(size + 1, 0.0, positions)
    _mix_outcomes(scaled, positions, target.root, outcomes, False)
    _mix_terms(raw[:first], target.mean_sparse.basis, scaled[:first], outcomes, False)
    _mix_terms(
        raw[first:last], target.covariance_sparse.basis, scaled[first:last], sizes.loadings, False
    )
    on_baseline = _likelihood(target, sizes, raw, scaled[last:], on_raw, valued)

    slope, out = raw, on_raw  # each is overwritten only once it has been read
    _mix_terms(slope[:first], target.mean_sparse.basis, on_raw[:first], outcomes, True)
    _mix_terms(
        slope[first:last], target.covariance_sparse.basis, on_raw[first:last], sizes.loadings, True
    )
    apply(slope[last:], on_baseline, scaled[last:], outcomes, outcomes)
    _mix_outcomes(out, slope, target.root, outcomes, True)
    return out


@helper
def in_single_precision(positions: Floats) -> Floats:
    """Within a trajectory that can cost acceptance, but never accuracy."""
    single = _matrix(len(positions), np.empty(0, np.float32))
    assign(single, positions)
    return single


@helper
def _likelihood(
    target: Target, sizes: Sizes, raw: Floats, root: Floats, on_raw: Floats, valued: bool
) -> Floats:
    """`raw` has coefficients of the formulas' own terms. Gives twice the slope in the baseline."""
    outcomes, p, value = sizes.outcomes, len(sizes.outcomes), on_raw[len(raw)]
    rows = Rows(*local_rows(outcomes, row_counts(sizes), raw))
    first = target.mean_design.shape[1] * p
    loadings, on_loadings = raw[first:], on_raw[first:]
    seen, scatter = local_rows(outcomes, (p, p * p), raw)
    on_baseline = _filled(p * p, 0.0, raw)
    _gram(rows.baseline, root, outcomes)
    for cell in range(target.mean_sparse.starts.size - 1):
        block, lane = cell // WIDTH, cell % WIDTH
        n, several = target.counts[block, 0, lane], block < len(target.scatter)
        _predict(rows.residuals, target.mean_sparse, cell, raw, sizes.outcomes)
        _predict(rows.vectors, target.covariance_sparse, cell, loadings, sizes.loadings)
        for i in range(p):
            store(rows.residuals, i, target.averages[block, i, lane] - load(rows.residuals, i))
            store(seen, i, target.seen[block, i, lane])
        for entry in range(p * p if several else 0):
            store(scatter, entry, target.scatter[block, entry, lane])
        squares = evaluate(rows, sizes, n, seen, scatter, several)
        store(value, 0, load(value, 0) - 0.5 * squares)
        for rung in range(WIDTH if valued else 0):
            value[rung] -= 0.5 * n * quick_log(rows.determinant[rung])
        _add_back(on_raw, target.mean_sparse, cell, rows.on_mean, sizes.outcomes)
        _add_back(on_loadings, target.covariance_sparse, cell, rows.on_vectors, sizes.loadings)
        for entry in range(p * p):
            store(on_baseline, entry, load(on_baseline, entry) + load(rows.on_covariance, entry))
    return on_baseline


@helper
def add_priors(
    target: Target,
    outcomes: Sized,
    positions: Floats,
    powers: Floats,
    tilts: Floats,
    slope: Floats,
    values: Floats,
) -> None:
    """Turn the likelihood's slope into the tempered density's, and give two rows of `values`.

    The second gets the log prior, and the third log |A|.
    """
    p = len(outcomes)
    last = positions.shape[0] - p * p
    precision, squares = new_rows(p * p, slope), new_rows(p * p, slope)
    half = new_rows(p * p, slope)
    _gram(precision, positions[last:], outcomes)
    store(values, 2, invert_rows(precision, _filled(p, 1.0, slope), outcomes))
    for rung in range(WIDTH):
        values[2, rung] = quick_log(values[2, rung])
    _gram(squares, positions[:last], outcomes)
    for i in range(p):
        store(squares, i * p + i, load(squares, i * p + i) + 1.0)
    weight = target.degrees + p + last // p
    trace = row_dot(precision, 0, 1, squares, 0, p * p)
    store(values, 1, -0.5 * (weight * load(values, 2) + trace))
    apply(half, precision, squares, outcomes, outcomes)
    on_root = squares
    for entry in range(p * p):
        i, j = entry // p, entry % p
        shift = (load(tilts, 0) - weight) * load(precision, entry)
        store(on_root, entry, row_dot(half, i, p, precision, j * p, p) + shift)
    for start in range(0, positions.shape[0], p):
        matrix, sign = (precision, -1.0) if start < last else (on_root, 1.0)
        for i in range(p):
            pull = sign * row_dot(matrix, i * p, 1, positions, start, p)
            store(slope, start + i, load(powers, 0) * load(slope, start + i) + pull)


@helper
def _matrix(count: int, like: Floats) -> Floats:
    return new_rows(count, like).reshape((count, WIDTH))


@helper
def _filled(count: int, number: float, like: Floats) -> Floats:
    rows = _matrix(count, like)
    for row in range(count):
        store(rows, row, number)
    return rows


@helper
def _gram(out: Floats, matrix: Floats, outcomes: Sized) -> None:
    """M'M, for M with a column per outcome."""
    p = len(outcomes)
    for i in range(p):
        for j in range(i + 1):
            value = repeated(0.0)
            for start in range(0, matrix.shape[0], p):
                value += load(matrix, start + i) * load(matrix, start + j)
            store(out, i * p + j, value)
            store(out, j * p + i, value)


@helper
def _mix_outcomes(out: Floats, matrix: Floats, root: Floats, outcomes: Sized, back: bool) -> None:
    """M R', or going back, M R."""
    p = len(outcomes)
    for start in range(0, matrix.shape[0], p):
        for i in range(p):
            value = repeated(0.0)
            for j in range(i if back else 0, p if back else i + 1):
                value += load(matrix, start + j) * (root[j, i] if back else root[i, j])
            store(out, start + i, value)


@helper
def _mix_terms(out: Floats, basis: Floats, matrix: Floats, columns: Sized, back: bool) -> None:
    """T M, or going back, T'M."""
    terms, width = len(basis), len(columns)
    (sums,) = local_rows(columns, (width,), matrix)
    for a in range(terms):
        for column in range(width):
            store(sums, column, 0.0)
        for b in range(0 if back else a, a + 1 if back else terms):
            weight = basis[b, a] if back else basis[a, b]
            _add_term(sums, 0, weight, matrix, b, columns)
        for column in range(width):
            store(out, a * width + column, load(sums, column))


@inlined
def _predict(out: Floats, design: Sparse, cell: int, coefficients: Floats, columns: Sized) -> None:
    for column in range(len(columns)):
        store(out, column, 0.0)
    for at in range(design.starts[cell], design.starts[cell + 1]):
        _add_term(out, 0, design.values[at], coefficients, design.terms[at], columns)


@inlined
def _add_back(slope: Floats, design: Sparse, cell: int, pulls: Floats, columns: Sized) -> None:
    """The chain rule for `_predict`."""
    for at in range(design.starts[cell], design.starts[cell + 1]):
        _add_term(slope, design.terms[at], design.values[at], pulls, 0, columns)


@inlined
def _add_term(
    out: Floats, into: int, weight: float, matrix: Floats, term: int, columns: Sized
) -> None:
    """out[into] += weight matrix[term], for matrices with these columns."""
    first, start = into * len(columns), term * len(columns)
    for column in range(len(columns)):
        added = load(matrix, start + column) * weight
        store(out, first + column, load(out, first + column) + added)
