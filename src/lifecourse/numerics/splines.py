"""Spline bases."""

import numpy as np
from scipy.interpolate import BSpline

from lifecourse.numerics.arrays import Floats


def b_splines(points: Floats, count: int) -> Floats:
    """`count` B-splines with equally spaced knots over the points' range, a column each.

    They are cubic, or of the highest degree that so few allow, and each row sums to one.
    """
    degree = min(3, count - 1)
    edges = np.linspace(points.min(), points.max(), count - degree + 1)
    knots = np.pad(edges, degree, mode="edge")
    return BSpline.design_matrix(points, knots, degree).toarray()
