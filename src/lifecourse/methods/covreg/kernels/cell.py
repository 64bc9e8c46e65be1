"""One cell's log likelihood and its slopes, in every lane at once.

Lanes hold different cells or different positions. A p by p matrix takes p * p rows.
"""

from typing import NamedTuple

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.lanes import Lanes, load, new_rows, repeated, store


class Rows(NamedTuple):
    # Filled by the caller:
    baseline: Floats
    residuals: Floats  # of the cell's averages
    vectors: Floats  # b for each rank
    # Filled by `evaluate`:
    determinant: Floats
    on_mean: Floats  # the slope of the log likelihood
    on_vectors: Floats
    on_covariance: Floats  # twice the slope
    precision: Floats
    spare: Floats


@helper
def make_rows(p: int, rank: int, like: Floats) -> Rows:
    square, stacked = p * p, rank * p
    return Rows(
        new_rows(square, like),
        new_rows(p, like),
        new_rows(stacked, like),
        new_rows(1, like),
        new_rows(p, like),
        new_rows(stacked, like),
        new_rows(square, like),
        new_rows(square, like),
        new_rows(square, like),
    )


@helper
def evaluate(
    rows: Rows, rank: int, n: Lanes, seen: Floats, scatter: Floats, several: bool
) -> Lanes:
    """With precision P, residual r and scatter W, the deviance is n r'P r + tr(P W) - n log |P|.

    This gives the first two terms. `scatter` is read only if any cell has `several` people.
    """
    p, precision, pulls, slope = seen.shape[0], rows.precision, rows.on_mean, rows.on_covariance
    _covariance(precision, rows.baseline, rows.vectors, rank, seen)
    store(rows.determinant, 0, invert_rows(precision, seen))
    apply(pulls, precision, rows.residuals, 1, p)
    for i in range(p):  # the slope is n (u u' - P) + P W P, where u = P r
        for j in range(p):
            outer = load(pulls, i) * load(pulls, j)
            store(slope, i * p + j, n * (outer - load(precision, i * p + j)))
    for i in range(p):
        store(pulls, i, n * load(pulls, i))
    squares = row_dot(pulls, 0, 1, rows.residuals, 0, p)
    if several:
        squares += _add_scatter(slope, precision, scatter, rows.spare, p)
    apply(rows.on_vectors, slope, rows.vectors, rank, p)
    return squares


@helper
def row_dot(a: Floats, start: int, stride: int, b: Floats, b_start: int, length: int) -> Lanes:
    out = repeated(0.0)
    for k in range(length):
        out += load(a, start + k * stride) * load(b, b_start + k)
    return out


@helper
def _covariance(out: Floats, baseline: Floats, vectors: Floats, rank: int, seen: Floats) -> None:
    """A plus each b b', with the identity's row and column in place of a missing outcome's."""
    p = seen.shape[0]
    for i in range(p):
        for j in range(i + 1):
            filler = 1.0 if i == j else 0.0
            value = load(baseline, i * p + j) - filler
            for k in range(rank):
                value += load(vectors, k * p + i) * load(vectors, k * p + j)
            value = value * load(seen, i) * load(seen, j) + filler
            store(out, i * p + j, value)


@helper
def invert_rows(matrix: Floats, seen: Floats) -> Lanes:
    """Invert in place from the lower triangle, zero the missing outcomes, and give |matrix|.

    The inverse grows by bordering: with P the inverse so far and c the next column, s is the
    Schur complement, and the new inverse is [P + v v' / s, -v / s; -v' / s, 1 / s], v = P c.
    """
    p, determinant = seen.shape[0], repeated(1.0)
    for k in range(p):
        for i in range(k):
            store(matrix, i * p + k, row_dot(matrix, i * p, 1, matrix, k * p, k))
        schur = load(matrix, k * p + k) - row_dot(matrix, k, p, matrix, k * p, k)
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
def apply(out: Floats, matrix: Floats, vectors: Floats, count: int, p: int) -> None:
    """The matrix times each of `count` stacked vectors."""
    for k in range(count):
        for i in range(p):
            store(out, k * p + i, row_dot(matrix, i * p, 1, vectors, k * p, p))


@helper
def _add_scatter(slope: Floats, precision: Floats, scatter: Floats, half: Floats, p: int) -> Lanes:
    """Add P W P to the slope, and give the sum of tr(P W)."""
    apply(half, precision, scatter, p, p)
    trace = repeated(0.0)
    for i in range(p):
        trace += load(half, i * p + i)
        for j in range(i + 1):
            value = load(slope, i * p + j) + row_dot(half, i, p, precision, j * p, p)
            store(slope, i * p + j, value)
            store(slope, j * p + i, value)
    return trace
