"""Dense linear algebra for kernels, on C-ordered float matrices.

Fortran sees each matrix transposed, which is why arguments look swapped and our lower
triangle is its upper one. A matrix that cannot be factorised gives NaN, never an exception.
"""

import math

import numpy as np

from lifecourse.numerics import lapack
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.lapack import LOWER, NO, TRANSPOSED, UPPER, VECTORS
from lifecourse.numerics.tiles import (
    TILED,
    WIDTH,
    add_rows,
    dot_products,
    eliminate_above,
    write_product,
)

# Up to these sizes our loops beat LAPACK, by the tiles' width. The last is in multiplications.
LIMITS = {32: (200, 1_000, 2e8), 8: (100, 350, 2e6)}
INVERSE_LOOPS, CHOLESKY_LOOPS, TILED_WORK = LIMITS[WIDTH] if TILED else (16, 48, 0.0)
TILED_SIZE, TILED_LENGTH = 96, 4_000  # of a Gram matrix's rows, on any processor
LONG = 64  # rows that are long enough for their dot products to fill vector registers
FACTORS_AT_ONCE = 64


@helper
def times(a: Floats, b: Floats) -> Floats:
    """a b"""
    out = np.empty((a.shape[0], b.shape[1]))
    write_times(a, b, out)
    return out


@helper
def write_times(a: Floats, b: Floats, out: Floats) -> None:
    rows, inner, columns = a.shape[0], a.shape[1], b.shape[1]
    if TILED and a.size * columns <= TILED_WORK:
        write_product(a, inner, 1, b, out)
    else:
        lapack.dgemm((NO, NO, columns, rows, inner, 1.0, b, columns, a, inner, 0.0, out, columns))


@helper
def times_transposed(a: Floats, b: Floats) -> Floats:
    """a b'"""
    rows, inner, columns = a.shape[0], a.shape[1], b.shape[0]
    if inner >= LONG and a.size * columns <= TILED_WORK:
        return dot_products(a, b, False)
    out = np.empty((rows, columns))
    lapack.dgemm((TRANSPOSED, NO, columns, rows, inner, 1.0, b, inner, a, inner, 0.0, out, columns))
    return out


@helper
def transposed_times(a: Floats, b: Floats) -> Floats:
    """a' b"""
    rows, inner, columns = a.shape[1], a.shape[0], b.shape[1]
    out = np.empty((rows, columns))
    if TILED and a.size * columns <= TILED_WORK:
        write_product(a, 1, rows, b, out)
    else:
        lapack.dgemm(
            (NO, TRANSPOSED, columns, rows, inner, 1.0, b, columns, a, rows, 0.0, out, columns)
        )
    return out


@helper
def lower_gram(a: Floats) -> Floats:
    """a a'. Only its lower triangle may be read."""
    size, inner = a.shape
    if (size <= TILED_SIZE and inner <= TILED_LENGTH) or a.size * size <= TILED_WORK:
        return dot_products(a, a, True)
    out = zeros(size, size)
    lapack.dsyrk((UPPER, TRANSPOSED, size, inner, 1.0, a, inner, 0.0, out, size))
    return out


@helper
def clear(a: Floats) -> None:
    flat = a.flat
    for place in range(a.size):
        flat[place] = 0.0


@helper
def zeros(rows: int, columns: int) -> Floats:
    out = np.empty((rows, columns))
    clear(out)
    return out


@helper
def identity(size: int) -> Floats:
    out = zeros(size, size)
    for i in range(size):
        out[i, i] = 1.0
    return out


@helper
def blend(weight_a: float, a: Floats, weight_b: float, b: Floats) -> Floats:
    """weight_a a + weight_b b"""
    out = np.empty(a.shape)
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[i, j] = weight_a * a[i, j] + weight_b * b[i, j]
    return out


@helper
def assign(target: Floats, source: Floats) -> None:
    """Copy `source` into the top left of `target`."""
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@helper
def copy(a: Floats) -> Floats:
    out = np.empty(a.shape)
    assign(out, a)
    return out


@helper
def inner_product(a: Floats, b: Floats) -> float:
    """tr(a' b)"""
    total = 0.0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            total += a[i, j] * b[i, j]
    return total


@helper
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(a.size):
        total += a[j] * b[j]
    return total


@helper
def add_scaled(target: Floats, weight: float, source: Floats) -> None:
    """target += weight source, for vectors."""
    for j in range(target.size):
        target[j] += weight * source[j]


@helper
def rescale(values: Floats, gain: float) -> None:
    for t in range(values.size):
        values[t] *= gain


@helper
def multiply(a: Floats, b: Floats, out: Floats) -> None:
    for t in range(out.size):
        out[t] = a[t] * b[t]


@helper
def weighted_dot(weights: Floats, a: Floats, b: Floats) -> float:
    total = 0.0
    for t in range(weights.size):
        total += weights[t] * a[t] * b[t]
    return total


@helper
def combine(weights: Floats, columns: Floats, out: Floats) -> None:
    """out += the first `weights.size` columns, weighted."""
    add_rows(weights, columns, 0, out)


@helper
def log_product(values: Floats) -> float:
    """The sum of the logs, for the price of a few."""
    total = 0.0
    for start in range(0, values.size, FACTORS_AT_ONCE):
        run, product = values[start : start + FACTORS_AT_ONCE], 1.0
        for g in range(run.size):
            product *= run[g]
        if 1e-200 < product < 1e200:
            total += math.log(product)
        else:
            for g in range(run.size):
                total += math.log(run[g])
    return total


@helper
def column_products(a: Floats, b: Floats) -> Floats:
    """The diagonal of a' b."""
    products = zeros(1, a.shape[1])[0]
    for r in range(a.shape[0]):
        for i in range(a.shape[1]):
            products[i] += a[r, i] * b[r, i]
    return products


@helper
def transposed(a: Floats) -> Floats:
    out = np.empty((a.shape[1], a.shape[0]))
    for j in range(a.shape[1]):
        for i in range(a.shape[0]):
            out[j, i] = a[i, j]
    return out


@helper
def reshaped(a: Floats, rows: int) -> Floats:
    return a.reshape((rows, a.size // rows))


@helper
def add_kronecker(target: Floats, weight: float, a: Floats, b: Floats) -> None:
    """target += weight (a kron b)"""
    rows, columns = b.shape
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            scale = weight * a[i, j]
            for r in range(rows):
                for c in range(columns):
                    target[i * rows + r, j * columns + c] += scale * b[r, c]


@helper
def cholesky(a: Floats) -> Floats:
    """The lower-triangular L with L L' = a. Only the lower triangle of `a` is read."""
    root = turned_upper(a)
    upper_cholesky(root)
    turn_lower(root)
    return root


@helper
def turned_upper(a: Floats) -> Floats:
    """The transpose of the lower triangle."""
    out = zeros(a.shape[0], a.shape[0])
    for i in range(a.shape[0]):
        for j in range(i + 1):
            out[j, i] = a[i, j]
    return out


@helper
def turn_lower(a: Floats) -> None:
    """Replace `a` by the transpose of its upper triangle."""
    for i in range(a.shape[0]):
        for j in range(i):
            a[i, j] = a[j, i]
    for i in range(a.shape[0]):
        clear(a[i, i + 1 :])


@helper
def upper_cholesky(a: Floats) -> None:
    """Replace the upper triangle of `a` by U, with U' U = a. What is below it means nothing."""
    size = a.shape[0]
    if size > CHOLESKY_LOOPS:
        failed = np.empty(1, np.int32)
        lapack.dpotrf((LOWER, size, a, size, failed))
        if failed[0]:
            assign(a, blend(math.nan, a, 0.0, a))
        return
    for j in range(size):
        row, top = a[j, j:], j - j % 4 if TILED else 0
        if j == top and j > 0:
            eliminate_above(a, top)
        for k in range(top, j):
            add_scaled(row, -a[k, j], a[k, j:])
        rescale(row, 1.0 / math.sqrt(row[0]))


@helper
def invert_lower(root: Floats) -> Floats:
    size = root.shape[0]
    if size > INVERSE_LOOPS:
        inverse = copy(root)
        lapack.dtrtri((UPPER, NO, size, inverse, size, np.empty(1, np.int32)))
        return inverse
    inverse = zeros(size, size)
    for i in range(size):
        inverse[i, i] = 1.0 / root[i, i]
        add_rows(root[i, :i], inverse, 0, inverse[i, :i])
        rescale(inverse[i, :i], -inverse[i, i])
    return inverse


@helper
def invert(a: Floats) -> tuple[Floats, float]:
    """The inverse and the log determinant of a positive definite matrix."""
    root = cholesky(a)
    half = invert_lower(root)
    return transposed_times(half, half), 2.0 * log_diagonal(root)


@helper
def log_diagonal(a: Floats) -> float:
    sizes = np.empty(a.shape[0])
    for i in range(sizes.size):
        sizes[i] = abs(a[i, i])
    return log_product(sizes)


@helper
def divide(b: Floats, a: Floats) -> tuple[Floats, float]:
    """b a^-1 and log |det a|, for any square a."""
    size = a.shape[0]
    factors, out = copy(a), copy(b)
    pivots, failed = np.empty(size, np.int32), np.empty(1, np.int32)
    lapack.dgesv((size, b.shape[0], factors, size, pivots, out, size, failed))
    return out, math.nan if failed[0] else log_diagonal(factors)


@helper
def diagonalise(part: Floats, whole: Floats) -> tuple[Floats, Floats]:
    """Shares e and rows V with V part V' = diag(e) and V whole V' = I."""
    size = part.shape[0]
    shares, vectors = np.empty(size), copy(part)
    work, failed = np.empty(64 * size), np.empty(1, np.int32)
    lapack.dsygv(
        (1, VECTORS, UPPER, size, vectors, size, copy(whole), size, shares, work, work.size, failed)
    )
    if failed[0]:
        shares[0] = math.nan
    return shares, vectors
