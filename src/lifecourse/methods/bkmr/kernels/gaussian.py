"""The Gaussian kernel, exp(-sum r (z - z')^2).

Points are the columns of a matrix, whose rows are the standardised exposures and then any
modifiers. A `shape` is each row's r, which is 0 for an exposure left out, and then the amplitude.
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
    """Of the first `out.size` points with column `j` of `others`."""
    for i in range(out.size):
        out[i] = 0.0
    for m in range(points.shape[0]):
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
    for m in range(points.shape[0]):
        if shape[m] > 0.0 and points[m, j] != points[m, j - 1]:
            return False
    return True
