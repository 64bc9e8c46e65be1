"""One cell's log likelihood and its slopes, in every lane at once.

Lanes hold different cells or different positions. A p by p matrix takes p * p rows.
"""

from collections.abc import Sized
from typing import NamedTuple

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import inlined
from lifecourse.numerics.lanes import Lanes, load, repeated, store


class Sizes(NamedTuple):
    """Only their lengths matter. A tuple's is known to the compiler, which then unrolls the loops
    for nearly twice the speed; an array's is not, so one compilation serves every model."""

    outcomes: Sized
    ranks: Sized
    loadings: Sized  # ranks times outcomes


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


@inlined
def row_counts(sizes: Sizes) -> tuple[int, ...]:
    """Of each of the `Rows`."""
    p, stacked = len(sizes.outcomes), len(sizes.loadings)
    return p * p, p, stacked, 1, p, stacked, p * p, p * p, p * p


@inlined
def evaluate(
    rows: Rows, sizes: Sizes, n: Lanes, seen: Floats, scatter: Floats, several: bool
) -> Lanes:
    """With precision P, residual r and scatter W, the deviance is n r'P r + tr(P W) - n log |P|.

    This gives the first two terms. `scatter` is read only if any cell has `several` people.
    """
    outcomes, p = sizes.outcomes, len(sizes.outcomes)
    precision, pulls, slope, half = rows.precision, rows.on_mean, rows.on_covariance, rows.spare
    _covariance(precision, rows.baseline, rows.vectors, sizes, seen)
    store(rows.determinant, 0, invert_rows(precision, seen, outcomes))
    apply(pulls, precision, rows.residuals, (0,), outcomes)
    squares = n * row_dot(pulls, 0, 1, rows.residuals, 0, p)
    if several:
        apply(half, precision, scatter, outcomes, outcomes)
        for i in range(p):
            squares += load(half, i * p + i)
    for i in range(p):  # the slope is n (u u' - P) + P W P, where u = P r
        for j in range(i + 1):
            value = n * (load(pulls, i) * load(pulls, j) - load(precision, i * p + j))
            if several:
                value += row_dot(half, i, p, precision, j * p, p)
            store(slope, i * p + j, value)
            store(slope, j * p + i, value)
    for i in range(p):
        store(pulls, i, n * load(pulls, i))
    apply(rows.on_vectors, slope, rows.vectors, sizes.ranks, outcomes)
    return squares


@inlined
def row_dot(a: Floats, start: int, stride: int, b: Floats, b_start: int, length: int) -> Lanes:
    out = repeated(0.0)
    for k in range(length):
        out += load(a, start + k * stride) * load(b, b_start + k)
    return out


@inlined
def _covariance(out: Floats, baseline: Floats, vectors: Floats, sizes: Sizes, seen: Floats) -> None:
    """A plus each b b', with the identity's row and column in place of a missing outcome's."""
    p = len(sizes.outcomes)
    for i in range(p):
        for j in range(i + 1):
            filler = 1.0 if i == j else 0.0
            value = load(baseline, i * p + j) - filler
            for k in range(len(sizes.ranks)):
                value += load(vectors, k * p + i) * load(vectors, k * p + j)
            value = value * load(seen, i) * load(seen, j) + filler
            store(out, i * p + j, value)


@inlined
def invert_rows(matrix: Floats, seen: Floats, outcomes: Sized) -> Lanes:
    """Invert in place from the lower triangle, zero the missing outcomes, and give |matrix|.

    The inverse grows by bordering: with P the inverse so far and c the next column, s is the
    Schur complement, and the new inverse is [P + v v' / s, -v / s; -v' / s, 1 / s], v = P c.
    """
    p, determinant = len(outcomes), repeated(1.0)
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


@inlined
def apply(out: Floats, matrix: Floats, vectors: Floats, stack: Sized, outcomes: Sized) -> None:
    """The matrix times each of a stack of vectors."""
    p = len(outcomes)
    for k in range(len(stack)):
        for i in range(p):
            store(out, k * p + i, row_dot(matrix, i * p, 1, vectors, k * p, p))
