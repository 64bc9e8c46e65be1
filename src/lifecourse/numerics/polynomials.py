"""Polynomials in place of the library's functions, which keep a loop from vectorising."""

import math

import numpy as np

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper

ROOT_HALF, MANTISSA = int(np.sqrt(0.5).view(np.int64)), 52
ARCTANH = 1 / np.arange(17.0, 0.0, -2.0)
EXPONENTIAL = np.array([1 / math.factorial(power) for power in range(8, -1, -1)])
FLOOR, HALVINGS = -40.0, 9


@helper
def polynomial(coefficients: Floats, x: float) -> float:
    """The highest power's comes first."""
    total = 0.0
    for k in range(coefficients.size):
        total = total * x + coefficients[k]
    return total


@helper
def quick_log(number: float) -> float:
    """To 14 digits. It is NaN unless the number is positive, finite and not about to underflow."""
    bits = np.float64(number).view(np.int64)
    exponent = (bits - ROOT_HALF) >> MANTISSA
    rest = np.int64(bits - (exponent << MANTISSA)).view(np.float64)
    ratio = (rest - 1.0) / (rest + 1.0)
    found = math.log(2.0) * np.int32(exponent) + 2.0 * ratio * polynomial(ARCTANH, ratio * ratio)
    return float(found) if (number > 1e-307) & (number < math.inf) else math.nan


@helper
def quick_exp(power: float) -> float:
    """Of a power that is not positive, to 12 digits. Under `FLOOR` it is zero, as it is for NaN."""
    value = polynomial(EXPONENTIAL, power / (1 << HALVINGS))
    for _ in range(HALVINGS):
        value *= value
    return value if power > FLOOR else 0.0
