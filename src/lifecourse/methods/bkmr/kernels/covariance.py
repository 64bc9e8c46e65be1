"""The surface's covariance: a Gaussian kernel, with terms for what that alone follows badly.

Points are the columns of a matrix, whose rows are the standardised exposures, then any modifiers,
and then the exposures' `features`. Points with no features have the Gaussian kernel alone, as in
the paper. A `shape` is each exposure's and modifier's r, which is 0 for an exposure left out, then
the sizes of the `TERMS`, and last the amplitude. The modifiers' factor multiplies every term.
"""

import math

import numpy as np

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.lanes import WIDTH, Lanes, load_part, repeated, store_part, total
from lifecourse.numerics.linalg import add_scaled, zeros

# Places in a shape. The Gaussian kernel falls back to the mean among the most exposed, and a
# quadratic does not: POLYNOMIAL is its weight against that kernel. In it, every exposure has the
# FLOOR added to its r, so one that is left out may still have a small effect. BENDS is the weight
# of each selected exposure's own curve, which can be sharper than a surface in many dimensions.
FLOOR, POLYNOMIAL, BENDS = range(-4, -1)
TERMS, COORDINATES = slice(FLOOR, -1), slice(FLOOR)
CURVATURE, SHARPNESS = 2.0, 1.5  # of the quadratic, and of the bends
JITTER = 1e-9  # on the diagonal, for points too close to tell apart
SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
# Over coordinates: the distance, the linear kernel, bends and tails, and the modifiers' distance.
Sums = tuple[Lanes, Lanes, Lanes, Lanes]


@helper
def correlations(shape: Floats, points: Floats, others: Floats, j: int, out: Floats) -> None:
    """The kernel between the last `out.size` points and column `j` of `others`."""
    skipped = points.shape[1] - out.size
    for first in range(skipped, points.shape[1], WIDTH):
        value = _kernel(shape, points, _sums(shape, points, first, others, j))
        store_part(out, first - skipped, points.shape[1] - first, value)


@helper
def _sums(shape: Floats, points: Floats, first: int, others: Floats, j: int) -> Sums:
    """Between the run of points from `first` on and column `j` of `others`."""
    sums = repeated(0.0), repeated(0.0), repeated(0.0), repeated(0.0)
    for m in range(shape.size + FLOOR):
        sums = _plus(sums, 1.0, shape, m, points, first, others, j)
    return sums


@helper
def _plus(
    sums: Sums,
    sign: float,
    shape: Floats,
    m: int,
    points: Floats,
    first: int,
    others: Floats,
    j: int,
) -> Sums:
    """With coordinate `m`'s part added, or taken away."""
    (distance, linear, own, modified), r, exposures = (
        sums,
        sign * shape[m],
        _featured(shape, points),
    )
    bounded, tail = shape.size + FLOOR + m, shape.size + FLOOR + exposures + m
    if m < exposures:
        slopes = 2.0 * (r + sign * shape[FLOOR])
        linear += slopes * others[bounded, j] * _run(points, bounded, first)
    if r != 0.0:
        gap = _run(points, m, first) - others[m, j]
        if m < exposures:
            distance += r * (gap * gap)
            own += 2.0 * r * shape[BENDS] / (1.0 + SHARPNESS * (gap * gap))
            own += 2.0 * r * others[tail, j] * _run(points, tail, first)
        else:
            modified += r * (gap * gap)
    return distance, linear, own, modified


@helper
def _kernel(shape: Floats, points: Floats, sums: Sums) -> Lanes:
    (distance, linear, own, modified), exposures = sums, _featured(shape, points)
    value, share = repeated(1.0), shape[POLYNOMIAL] / (1.0 + shape[POLYNOMIAL])
    if exposures:
        value = (1.0 - share) * _decay(distance) + own
        value += share * (linear + CURVATURE * linear * linear)
    if exposures < shape.size + FLOOR:
        value *= _decay(modified)
    return value


@helper
def _featured(shape: Floats, points: Floats) -> int:
    """How many exposures have features: all, or none."""
    return (points.shape[0] - shape.size - FLOOR) // 2


@helper
def _run(points: Floats, row: int, first: int) -> Lanes:
    """A row from its `first` column on. It may run into the next, as whole loads are quicker."""
    start = row * points.shape[1] + first
    if start + WIDTH <= points.size:
        return load_part(points, start, WIDTH)
    return load_part(points, start, points.size - start)


@helper
def _decay(x: Lanes) -> Lanes:
    """exp(-x), from a series in x / 128 that is squared seven times."""
    small, value = x / 128.0, repeated(0.0)
    for coefficient in SERIES:
        value = value * small + coefficient
    value = 1.0 / value
    for _ in range(7):
        value *= value
    return value


@kernel
def variances(shapes: Floats, points: Floats) -> Floats:
    """At each point, summed over the rows of `shapes`."""
    out, each = np.zeros(points.shape[1]), np.empty(1)
    point = np.empty((points.shape[0], 1))
    for j in range(out.size):
        for m in range(points.shape[0]):
            point[m, 0] = points[m, j]
        for shape in shapes:
            correlations(shape, point, points, j, each)
            out[j] += shape[-1] * shape[-1] * each[0]
    return out


@kernel
def mixed_covariances(shapes: Floats, points: Floats, others: Floats) -> Floats:
    """Others by points: the sum of the covariances under each row of `shapes`."""
    out, each = zeros(others.shape[1], points.shape[1]), np.empty(points.shape[1])
    for j in range(others.shape[1]):
        for shape in shapes:
            correlations(shape, points, others, j, each)
            add_scaled(out[j], shape[-1] * shape[-1], each)
    return out


def surfaces(shapes: Floats, weights: Floats, knots: Floats, points: Floats) -> Floats:
    """Draws by points: the weighted sum of each draw's kernel about the knots.

    Most points of a table leave the median in few coordinates, and only those are worked out anew.
    """
    middle = np.quantile(points, [0.5], axis=1, method="lower").T.copy()
    moved = (points != middle)[: shapes.shape[1] + FLOOR].T
    starts = np.r_[0, moved.sum(axis=1).cumsum()]
    return _surfaces(shapes, weights, knots, points, middle, starts, moved.nonzero()[1].copy())


@kernel
def _surfaces(
    shapes: Floats,
    weights: Floats,
    knots: Floats,
    points: Floats,
    middle: Floats,
    starts: Integers,
    moved: Integers,
) -> Floats:
    out, count = zeros(shapes.shape[0], points.shape[1]), knots.shape[1]
    for draw in range(shapes.shape[0]):
        shape = shapes[draw]
        for first in range(0, count, WIDTH):
            known = _sums(shape, knots, first, middle, 0)
            weight = load_part(weights[draw], first, count - first)
            for j in range(points.shape[1]):
                sums = known
                if 2 * (starts[j + 1] - starts[j]) > shape.size:
                    sums = _sums(shape, knots, first, points, j)
                else:
                    for place in range(starts[j], starts[j + 1]):
                        sums = _plus(sums, -1.0, shape, moved[place], knots, first, middle, 0)
                        sums = _plus(sums, 1.0, shape, moved[place], knots, first, points, j)
                out[draw, j] += total(weight * _kernel(shape, knots, sums))
    return out
