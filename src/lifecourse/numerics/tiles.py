"""Matrix products by tiles, each held in the vector registers until its sums are complete.

BLAS first copies its arguments into blocks, which takes longer than a small product itself.
"""

import numpy as np
from llvmlite import binding

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import CONFIG, helper
from lifecourse.numerics.lanes import Lanes, part_loader, store_part
from lifecourse.numerics.plain import UNCOMPILED

Four = tuple[float, float, float, float]
Places = tuple[int, int, int, int]
RUN = 384  # products summed at a time, so that the rows' parts stay in the processor's cache


def _tile_width() -> int:
    """Four rows of it fit in the registers. It is 0 if they cannot load part of a row quickly."""
    if UNCOMPILED or CONFIG.CPU_FEATURES is not None or not CONFIG.ENABLE_AVX:
        return 0
    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:
        return 0
    return 32 if features.get("avx512f") else 8 if features.get("avx2") else 0


TILED = _tile_width() > 0
WIDTH = _tile_width() or 32
DOWN = 2 if WIDTH == 8 else 4  # rows in a tile of dot products, which needs a register for each
load_part = part_loader(WIDTH)


@helper
def add_rows(weights: Floats, rows: Floats, first: int, out: Floats) -> None:
    """out += the first `weights.size` rows, weighted, from their column `first` on."""
    if not TILED:
        for k in range(weights.size):
            weight, row = weights[k], rows[k, first:]
            for j in range(out.size):
                out[j] += weight * row[j]
        return
    for left in range(0, out.size, WIDTH):
        count = out.size - left
        total = load_part(out, left, count)
        for k in range(weights.size):
            total += weights[k] * load_part(rows, k * rows.shape[1] + first + left, count)
        store_part(out, left, count, total)


@helper
def write_product(a: Floats, down: int, across: int, b: Floats, out: Floats) -> None:
    """out = A b, where A[i, k] is a.flat[i * down + k * across]. It is quick only if `TILED`."""
    rows, columns = out.shape
    for left in range(0, columns, WIDTH):
        count = columns - left
        for top in range(0, rows, 4):
            i, j, m, n = _four_from(top, rows)
            starts = i * down, j * down, m * down, n * down
            one, two, three, four = _tile(a, starts, across, b, b.shape[0], left)
            store_part(out, i * columns + left, count, one)
            store_part(out, j * columns + left, count, two)
            store_part(out, m * columns + left, count, three)
            store_part(out, n * columns + left, count, four)


@helper
def eliminate_above(a: Floats, top: int) -> None:
    """a[top:top + 4, top:] -= a[:top, top:top + 4]' a[:top, top:]. It is quick only if `TILED`."""
    size = a.shape[0]
    for left in range(top, size, WIDTH):
        tile, count = _tile(a, _four_from(top, size), size, a, top, left), size - left
        for i in range(min(4, size - top)):
            start = (top + i) * size + left
            store_part(a, start, count, load_part(a, start, count) - tile[i])


@helper
def _tile(
    a: Floats, starts: Places, across: int, b: Floats, inner: int, left: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Four rows of A b[:inner], from column `left` on. Those of A begin at `starts` in `a`."""
    flat, columns, (i, j, m, n) = a.flat, b.shape[1], starts
    one = two = three = four = load_part(b, 0, 0)
    for k in range(inner):
        row, place = load_part(b, k * columns + left, columns - left), k * across
        one += flat[np.uint64(place + i)] * row
        two += flat[np.uint64(place + j)] * row
        three += flat[np.uint64(place + m)] * row
        four += flat[np.uint64(place + n)] * row
    return one, two, three, four


@helper
def dot_products(a: Floats, b: Floats, lower: bool) -> Floats:
    """a b', of which with `lower` only the lower triangle may be read."""
    (rows, inner), columns = a.shape, b.shape[0]
    out = np.empty((rows, columns))
    for i in range(rows):
        for j in range(columns):
            out[i, j] = 0.0
    for start in range(0, inner, RUN):
        run = range(np.uint64(start), np.uint64(min(start + RUN, inner)))
        for top in range(0, rows, DOWN):
            p, q, r, s = _four_from(top, rows)
            for left in range(0, top + 1 if lower else columns, 4):
                w, x, y, z = _four_from(left, columns)
                one = two = three = four = (0.0, 0.0, 0.0, 0.0)
                for k in run:
                    across = b[w, k], b[x, k], b[y, k], b[z, k]
                    one, two = _plus(one, a[p, k], across), _plus(two, a[q, k], across)
                    if DOWN == 4:
                        three, four = _plus(three, a[r, k], across), _plus(four, a[s, k], across)
                tile = one, two, three, four
                for i in range(min(DOWN, rows - top)):
                    for j in range(min(4, columns - left)):
                        out[top + i, left + j] += tile[i][j]
    return out


@helper
def _four_from(first: int, count: int) -> Places:
    """Four places in a row, of which any past the last are the last again."""
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


@helper
def _plus(a: Four, weight: float, b: Four) -> Four:
    return a[0] + weight * b[0], a[1] + weight * b[1], a[2] + weight * b[2], a[3] + weight * b[3]
