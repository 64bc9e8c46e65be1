"""Non-negative least squares from Gram matrices: minimise x'Gx - 2x'b over x >= 0.

Both solvers take `grams` (problems by m by m) and `products` (problems by m by right-hand
sides), and return x in the shape of `products`. A column of zeros gets a coefficient of zero.
"""

import math

import numpy as np

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.lanes import WIDTH, load, new_rows, store

NEGLIGIBLE = 1e-11  # relative to the problem's own scale
LANES = 4 * WIDTH  # right-hand sides that descend together, in the processor's vector registers
SETTLED = 1e-5  # a sweep's progress, as a share of the first sweep's
MAX_SWEEPS = 300


@kernel
def solve_exactly(grams: Floats, products: Floats) -> Floats:
    """Lawson and Hanson's active-set method, in double precision."""
    problems, size, sides = products.shape
    solutions, root = np.empty(products.shape), np.empty((size, size))
    product, x, trial = np.empty(size), np.empty(size), np.empty(size)
    active = np.empty(size, np.int64)
    for problem in range(problems):
        for side in range(sides):
            for j in range(size):
                product[j], x[j] = products[problem, j, side], 0.0
            _active_set(grams[problem], product, x, active, root, trial)
            for j in range(size):
                solutions[problem, j, side] = x[j]
    return solutions


@helper
def _active_set(
    gram: Floats, product: Floats, x: Floats, active: Integers, root: Floats, trial: Floats
) -> None:
    count, floor = 0, 0.0
    for _ in range(4 * x.size):
        best, steepest = -1, floor
        for j in range(x.size):
            if x[j] == 0.0 and gram[j, j] > 0.0:
                slope = product[j]
                for a in range(count):
                    slope -= gram[j, active[a]] * x[active[a]]
                if slope > steepest * math.sqrt(gram[j, j]):
                    best, steepest = j, slope / math.sqrt(gram[j, j])
        if best < 0:
            return
        active[count] = best
        if not _extend_root(gram, active, count, root):
            return
        count, floor = count + 1, max(floor, NEGLIGIBLE * steepest)
        while True:
            _solve_active(root, product, active, count, trial)
            kept = _advance(x, active, count, trial)
            if kept == count:
                break
            count = kept
            for a in range(count):
                _extend_root(gram, active, a, root)


@helper
def _extend_root(gram: Floats, active: Integers, row: int, root: Floats) -> bool:
    """Add a row to the active columns' Cholesky factor; False if its column adds nothing."""
    j, rest = active[row], 0.0
    for a in range(row + 1):
        rest = gram[j, active[a]]
        for b in range(a):
            rest -= root[row, b] * root[a, b]
        root[row, a] = rest / root[a, a] if a < row else math.sqrt(abs(rest))
    return rest > NEGLIGIBLE * gram[j, j]


@helper
def _solve_active(root: Floats, product: Floats, active: Integers, count: int, out: Floats) -> None:
    for a in range(count):
        rest = product[active[a]]
        for b in range(a):
            rest -= root[a, b] * out[b]
        out[a] = rest / root[a, a]
    for a in range(count - 1, -1, -1):
        out[a] /= root[a, a]
        for b in range(a):
            out[b] -= root[a, b] * out[a]


@helper
def _advance(x: Floats, active: Integers, count: int, trial: Floats) -> int:
    """Move towards `trial` until a coefficient reaches zero. Returns how many stay active."""
    step, blocking = 1.0, -1
    for a in range(count):
        now = x[active[a]]
        if trial[a] < 0.0 and now <= step * (now - trial[a]):
            step, blocking = now / (now - trial[a]), a
    kept = 0
    for a in range(count):
        j = active[a]
        x[j] = 0.0 if a == blocking else max(x[j] + step * (trial[a] - x[j]), 0.0)
        if x[j] > 0.0:
            active[kept] = j
            kept += 1
    return kept


@kernel
def solve_many(grams: Floats, products: Floats) -> Floats:
    """Coordinate descent in single precision, for hundreds of right-hand sides a problem.

    It is many times quicker than `solve_exactly`, and its fitted values agree to about 1%.
    """
    problems, size, sides = products.shape
    solutions, pulls = np.empty(products.shape, np.float32), np.empty((size, size), np.float32)
    alone = new_rows(4 * size, products).reshape(size, LANES)
    x, target = new_rows(4 * size, products).reshape(size, LANES), new_rows(4, products)
    for problem in range(problems):
        gram = grams[problem]
        for j in range(size):
            scale = np.float32(1.0 / gram[j, j] if gram[j, j] > 0.0 else 0.0)
            for k in range(size):
                pulls[j, k] = scale * gram[j, k]
            pulls[j, j] = 0.0
        for first in range(0, sides, LANES):
            lanes = min(LANES, sides - first)
            for j in range(size):
                scale = np.float32(1.0 / gram[j, j] if gram[j, j] > 0.0 else 0.0)
                given = products[problem, j, first:]
                for lane in range(LANES):
                    x[j, lane], alone[j, lane] = 0.0, 0.0
                for lane in range(lanes):
                    alone[j, lane] = scale * given[lane]
            enough = 0.0
            for sweep in range(MAX_SWEEPS):
                progress = _sweep(gram, pulls, alone, x, target, sweep == 0)
                enough = max(enough, SETTLED * progress)
                if progress <= enough:
                    break
            for j in range(size):
                found = solutions[problem, j, first:]
                for lane in range(lanes):
                    found[lane] = x[j, lane]
    return solutions


@helper
def _sweep(
    gram: Floats, pulls: Floats, alone: Floats, x: Floats, target: Floats, first: bool
) -> float:
    """Set each coefficient to its best value given the others. Returns how far the fits moved."""
    progress = 0.0
    for j in range(len(x)):
        start = alone[j]
        a, b, c, d = load(start, 0), load(start, 1), load(start, 2), load(start, 3)
        for k in range(j if first else len(x)):  # the rest start at zero
            pull, other = pulls[j, k], x[k]
            a, b = a - pull * load(other, 0), b - pull * load(other, 1)
            c, d = c - pull * load(other, 2), d - pull * load(other, 3)
        store(target, 0, a)
        store(target, 1, b)
        store(target, 2, c)
        store(target, 3, d)
        moved = np.float32(0.0)
        for lane in range(LANES):
            best = target[lane] if target[lane] > 0 else np.float32(0.0)
            moved += (best - x[j, lane]) * (best - x[j, lane])
            x[j, lane] = best
        progress += gram[j, j] * moved
    return progress
