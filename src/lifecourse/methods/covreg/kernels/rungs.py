"""The density of `density.py` at a whole ladder of positions, one in each lane.

That is several times quicker than a position at a time, as no lanes need adding together and a
design's zeros can be skipped. Matrices are stored by rows, with a row of lanes for each entry.
"""

import math

import numpy as np

from lifecourse.methods.covreg.kernels.cell import apply, evaluate, invert_rows, make_rows, row_dot
from lifecourse.methods.covreg.kernels.density import Sparse, Target
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.lanes import WIDTH, load, new_rows, repeated, store
from lifecourse.numerics.linalg import assign, copy


@helper
def log_likelihoods(target: Target, positions: Floats, valued: bool) -> Floats:
    """Their slopes, and then a row of their values, all in the precision of `positions`."""
    size, p = positions.shape[0], target.root.shape[0]
    first, last = target.mean_design.shape[1] * p, size - p * p
    scaled, raw = _filled(size, 0.0, positions), _filled(size, 0.0, positions)
    on_raw = _filled(size + 1, 0.0, positions)
    _mix_outcomes(scaled, positions, target.root, False)
    _mix_terms(raw[:first], target.mean_sparse.basis, scaled[:first], False)
    _mix_terms(raw[first:last], target.covariance_sparse.basis, scaled[first:last], False)
    on_baseline = _likelihood(target, raw, scaled[last:], on_raw, valued, on_raw[size])

    slope, out = raw, on_raw  # each is overwritten only once it has been read
    _mix_terms(slope[:first], target.mean_sparse.basis, on_raw[:first], True)
    _mix_terms(slope[first:last], target.covariance_sparse.basis, on_raw[first:last], True)
    apply(slope[last:], on_baseline, scaled[last:], p, p)
    _mix_outcomes(out, slope, target.root, True)
    return out


@helper
def rough_slopes(target: Target, positions: Floats) -> Floats:
    """In single precision. Within a trajectory that can cost acceptance, but never accuracy."""
    single = _filled(len(positions), 0.0, np.empty(0, np.float32))
    assign(single, positions)
    return copy(log_likelihoods(target, single, False))


@helper
def _likelihood(
    target: Target, raw: Floats, root: Floats, on_raw: Floats, valued: bool, value: Floats
) -> Floats:
    """`raw` has coefficients of the formulas' own terms. Gives twice the slope in the baseline."""
    p, rank = target.root.shape[0], target.rank
    first, rows = target.mean_design.shape[1] * p, make_rows(p, rank, raw)
    loadings, on_loadings = raw[first:], on_raw[first:]
    seen, scatter = _filled(p, 0.0, raw), _filled(p * p, 0.0, raw)
    on_baseline = _filled(p * p, 0.0, raw)
    _gram(rows.baseline, root, p)
    for cell in range(target.mean_sparse.starts.size - 1):
        block, lane = cell // WIDTH, cell % WIDTH
        n = target.counts[block, 0, lane]
        _predict(rows.residuals, target.mean_sparse, cell, raw, p)
        _predict(rows.vectors, target.covariance_sparse, cell, loadings, rank * p)
        for i in range(p):
            store(rows.residuals, i, target.averages[block, i, lane] - load(rows.residuals, i))
            store(seen, i, target.seen[block, i, lane])
        for entry in range(p * p if n > 1.0 else 0):
            store(scatter, entry, target.scatter[block, entry, lane])
        squares = evaluate(rows, rank, n, seen, scatter, n > 1.0)
        store(value, 0, load(value, 0) - 0.5 * squares)
        for rung in range(WIDTH if valued else 0):
            value[rung] -= 0.5 * n * math.log(rows.determinant[rung])
        _add_back(on_raw, target.mean_sparse, cell, rows.on_mean, p)
        _add_back(on_loadings, target.covariance_sparse, cell, rows.on_vectors, rank * p)
        for entry in range(p * p):
            store(on_baseline, entry, load(on_baseline, entry) + load(rows.on_covariance, entry))
    return on_baseline


@helper
def add_priors(
    target: Target, positions: Floats, powers: Floats, tilts: Floats, slope: Floats, values: Floats
) -> None:
    """Turn the likelihood's slope into the tempered density's, and give two rows of `values`.

    The second gets the log prior, and the third log |A|.
    """
    p = target.root.shape[0]
    last = positions.shape[0] - p * p
    precision, squares = new_rows(p * p, slope), new_rows(p * p, slope)
    half = new_rows(p * p, slope)
    _gram(precision, positions[last:], p)
    store(values, 2, invert_rows(precision, _filled(p, 1.0, slope)))
    for rung in range(WIDTH):
        values[2, rung] = math.log(values[2, rung])
    _gram(squares, positions[:last], p)
    for i in range(p):
        store(squares, i * p + i, load(squares, i * p + i) + 1.0)
    weight = target.degrees + p + last // p
    trace = row_dot(precision, 0, 1, squares, 0, p * p)
    store(values, 1, -0.5 * (weight * load(values, 2) + trace))
    apply(half, precision, squares, p, p)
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
def _filled(count: int, number: float, like: Floats) -> Floats:
    rows = new_rows(count, like).reshape((count, WIDTH))
    for row in range(count):
        store(rows, row, number)
    return rows


@helper
def _gram(out: Floats, matrix: Floats, p: int) -> None:
    """M'M, for M with p columns."""
    for i in range(p):
        for j in range(i + 1):
            value = repeated(0.0)
            for start in range(0, matrix.shape[0], p):
                value += load(matrix, start + i) * load(matrix, start + j)
            store(out, i * p + j, value)
            store(out, j * p + i, value)


@helper
def _mix_outcomes(out: Floats, matrix: Floats, root: Floats, back: bool) -> None:
    """M R', or going back, M R."""
    p = root.shape[0]
    for start in range(0, matrix.shape[0], p):
        for i in range(p):
            value = repeated(0.0)
            for j in range(i if back else 0, p if back else i + 1):
                value += load(matrix, start + j) * (root[j, i] if back else root[i, j])
            store(out, start + i, value)


@helper
def _mix_terms(out: Floats, basis: Floats, matrix: Floats, back: bool) -> None:
    """T M, or going back, T'M."""
    terms = basis.shape[0]
    columns = matrix.shape[0] // terms
    for column in range(columns):
        for a in range(terms):
            value = repeated(0.0)
            for b in range(0 if back else a, a + 1 if back else terms):
                value += load(matrix, b * columns + column) * (basis[b, a] if back else basis[a, b])
            store(out, a * columns + column, value)


@helper
def _predict(out: Floats, design: Sparse, cell: int, coefficients: Floats, columns: int) -> None:
    for column in range(columns):
        value = repeated(0.0)
        for at in range(design.starts[cell], design.starts[cell + 1]):
            value += load(coefficients, design.terms[at] * columns + column) * design.values[at]
        store(out, column, value)


@helper
def _add_back(slope: Floats, design: Sparse, cell: int, pulls: Floats, columns: int) -> None:
    """The chain rule for `_predict`."""
    for at in range(design.starts[cell], design.starts[cell + 1]):
        start, weight = design.terms[at] * columns, design.values[at]
        for column in range(columns):
            store(slope, start + column, load(slope, start + column) + load(pulls, column) * weight)
