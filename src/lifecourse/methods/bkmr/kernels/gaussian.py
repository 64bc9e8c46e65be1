"""The Gaussian kernel, exp(-sum r (z - z')^2), plus 2 sum r t t' for the exposures' tails t.

Points are the columns of a matrix, whose rows are the standardised exposures, then any modifiers,
and then the tails if the fit has them. A `shape` is each exposure's and modifier's r, which is 0
for an exposure left out, and then the amplitude. The modifiers' factor multiplies both terms.
"""

import math

import numpy as np

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.linalg import add_scaled, dot, zeros

JITTER = 1e-9  # on the diagonal, for points too close to tell apart
SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@helper
def correlations(shape: Floats, points: Floats, others: Floats, j: int, out: Floats) -> None:
    """The kernel between the first `out.size` points and column `j` of `others`."""
    coordinates = shape.size - 1
    exposures = points.shape[0] - coordinates  # those with tails, so all or none
    _gaussian(shape, 0, points, others, j, out)
    for m in range(exposures):
        weight, tails = 2.0 * shape[m] * others[coordinates + m, j], points[coordinates + m]
        if weight != 0.0 and exposures == coordinates:
            add_scaled(out, weight, tails)
        elif weight != 0.0:
            modified = np.empty(out.size)
            _gaussian(shape, exposures, points, others, j, modified)
            for i in range(out.size):
                out[i] += weight * tails[i] * modified[i]


@helper
def _gaussian(
    shape: Floats, first: int, points: Floats, others: Floats, j: int, out: Floats
) -> None:
    """Over the coordinates from the `first` on."""
    for i in range(out.size):
        out[i] = 0.0
    for m in range(first, shape.size - 1):
        r, row, at = shape[m], points[m], others[m, j]
        if r > 0.0:
            for i in range(out.size):
                out[i] += r * (row[i] - at) * (row[i] - at)
    # exp(-x) as a series in x / 128, squared seven times. Unlike math.exp, that vectorises.
    for i in range(out.size):
        x, value = min(out[i], 40.0) / -128.0, 0.0
        for coefficient in SERIES:
            value = value * x + coefficient
        for _ in range(7):
            value *= value
        out[i] = value


def variances(shapes: Floats, points: Floats) -> Floats:
    """At each point, summed over the rows of `shapes`."""
    squares, tails = shapes[:, -1] ** 2, points[shapes.shape[1] - 1 :]
    return squares.sum() + 2 * squares @ shapes[:, : len(tails)] @ tails**2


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
            if j and _alike(shapes[draw], points, j):
                out[draw, j] = out[draw, j - 1]
            else:
                correlations(shapes[draw], knots, points, j, each)
                out[draw, j] = dot(each, weights[draw])
    return out


@helper
def _alike(shape: Floats, points: Floats, j: int) -> bool:
    """Whether a point differs from the one before only in exposures that are left out."""
    for m in range(shape.size - 1):
        if shape[m] > 0.0 and points[m, j] != points[m, j - 1]:
            return False
    return True
