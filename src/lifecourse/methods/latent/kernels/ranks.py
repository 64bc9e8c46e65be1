"""Reflect the ranks of truncated normals, many at once.

The normal tail and its inverse are polynomials here, good to nine digits, so that loops vectorise.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import log_ndtr, ndtr, ndtri_exp

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper
from lifecourse.numerics.polynomials import polynomial, quick_log

REACH = 6.0  # in SDs; a value that is further out stays
BEYOND = float(ndtr(-REACH))
SQUARINGS = 6
OFFSET, NEAR, FAR = 2.0, 0.115, 0.315  # 1 / (OFFSET + sqrt(-2 log area)) is between the last two


def _coefficients(function: Callable[[Floats], Floats], degree: int) -> Floats:
    """Of a polynomial that is close to it from -1 to 1, the highest first."""
    return Chebyshev.interpolate(function, degree).convert(kind=Polynomial).coef[::-1].copy()


def _short_of_radius(place: Floats) -> Floats:
    radius = 2 / (NEAR + FAR + (FAR - NEAR) * place) - OFFSET
    return np.asarray(radius + ndtri_exp(-(radius**2) / 2))


ROOT_OF_AREA = _coefficients(lambda x: np.exp(log_ndtr(-REACH * (x + 1) / 2) / 2**SQUARINGS), 15)
SHORT_OF_RADIUS = _coefficients(_short_of_radius, 12)


@helper
def reflect_ranks(means: Floats, signs: Integers, observed: Integers, probits: Floats) -> None:
    """Each probit variable goes to the opposite quantile of its distribution, given its sign."""
    areas = np.empty(means.size)
    for t in range(means.size):
        lowest, error = max(-signs[t] * means[t], -REACH), signs[t] * (probits[t] - means[t])
        area = _area_above(lowest) + BEYOND - _area_above(error)
        areas[t] = area if (observed[t] > 0) & (lowest <= error) & (error < REACH) else -1.0
    for t in range(means.size):
        size = max(signs[t] * means[t] + _with_area_above(areas[t]), 0.0)
        probits[t] = signs[t] * size if areas[t] > 0.0 else probits[t]


@helper
def _area_above(z: float) -> float:
    area = polynomial(ROOT_OF_AREA, min(abs(z), REACH) * (2.0 / REACH) - 1.0)
    for _ in range(SQUARINGS):
        area *= area
    return area if z > 0.0 else 1.0 - area


@helper
def _with_area_above(area: float) -> float:
    radius = math.sqrt(-2.0 * quick_log(max(min(area, 1.0 - area), BEYOND)))
    place = (2.0 / (radius + OFFSET) - (NEAR + FAR)) / (FAR - NEAR)
    z = radius - polynomial(SHORT_OF_RADIUS, place)
    return z if area < 0.5 else -z
