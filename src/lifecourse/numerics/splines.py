"""Spline bases."""

import numpy as np
from scipy.interpolate import BSpline

from lifecourse.numerics.arrays import Floats


def b_splines(points: Floats, count: int, bounds: tuple[float, float] | None = None) -> Floats:
    """`count` B-splines with equally spaced knots over `bounds`, or the points; a column each.

    They are cubic, or of the highest degree that so few allow, and each row sums to one.
    Beyond the bounds they go on in straight lines.
    """
    low, high = bounds or (points.min(), points.max())
    degree = min(3, count - 1)
    knots = np.pad(np.linspace(low, high, count - degree + 1), degree, mode="edge")
    inside = np.clip(points, low, high)
    basis = BSpline.design_matrix(inside, knots, degree).toarray()
    if (beyond := np.flatnonzero(points != inside)).size:
        slopes = BSpline(knots, np.eye(count), degree)(inside[beyond], nu=1)
        basis[beyond] += (points - inside)[beyond, None] * slopes
    return basis
