"""The surface's covariance: a Gaussian kernel, with terms for what that alone follows badly.

Points are the columns of a matrix, whose rows are the standardised exposures, then any modifiers,
and then the exposures' `features`. Points with no features have the Gaussian kernel alone, as in
the paper. A `shape` is each exposure's and modifier's r, which is 0 for an exposure left out, then
the sizes of the `TERMS`, and last the amplitude. The modifiers' factor multiplies every term.
"""

import math

import numpy as np

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.lanes import WIDTH, Lanes, load_part, repeated, store_part
from lifecourse.numerics.linalg import add_scaled, dot, zeros

# Places in a shape. The Gaussian kernel falls back to the mean among the most exposed, and a
# quadratic does not: POLYNOMIAL is its weight against that kernel. In it, every exposure has the
# FLOOR added to its r, so one that is left out may still have a small effect. BENDS is the weight
# of each selected exposure's own curve, which can be sharper than a surface in many dimensions.
FLOOR, POLYNOMIAL, BENDS = range(-4, -1)
TERMS, COORDINATES = slice(FLOOR, -1), slice(FLOOR)
CURVATURE, SHARPNESS = 2.0, 1.5  # of the quadratic, and of the bends
JITTER = 1e-9  # on the diagonal, for points too close to tell apart
SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@helper
def correlations(shape: Floats, points: Floats, others: Floats, j: int, out: Floats) -> None:
    """The kernel between the last `out.size` points and column `j` of `others`."""
    coordinates = shape.size + FLOOR
    exposures = (points.shape[0] - coordinates) // 2  # those with features, so all or none
    share = shape[POLYNOMIAL] / (1.0 + shape[POLYNOMIAL])
    skipped = points.shape[1] - out.size
    for first in range(skipped, points.shape[1], WIDTH):
        distance = linear = own = modified = repeated(0.0)
        for m in range(exposures):
            r, bounded, tail = shape[m], coordinates + m, coordinates + exposures + m
            linear += 2.0 * (r + shape[FLOOR]) * others[bounded, j] * _run(points, bounded, first)
            if r > 0.0:
                gap = _run(points, m, first) - others[m, j]
                distance += r * (gap * gap)
                own += 2.0 * r * shape[BENDS] / (1.0 + SHARPNESS * (gap * gap))
                own += 2.0 * r * others[tail, j] * _run(points, tail, first)
        for m in range(exposures, coordinates):
            if shape[m] > 0.0:
                gap = _run(points, m, first) - others[m, j]
                modified += shape[m] * (gap * gap)
        value = repeated(1.0)
        if exposures:
            value = (1.0 - share) * _decay(distance) + own
            value += share * (linear + CURVATURE * linear * linear)
        if exposures < coordinates:
            value *= _decay(modified)
        store_part(out, first - skipped, points.shape[1] - first, value)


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


@kernel
def surfaces(shapes: Floats, weights: Floats, knots: Floats, points: Floats) -> Floats:
    """Draws by points: the weighted sum of each draw's kernel about the knots."""
    out, each = np.empty((shapes.shape[0], points.shape[1])), np.empty(knots.shape[1])
    for draw in range(shapes.shape[0]):
        for j in range(points.shape[1]):
            correlations(shapes[draw], knots, points, j, each)
            out[draw, j] = dot(each, weights[draw])
    return out
