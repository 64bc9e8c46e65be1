"""Random variates for kernels."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper

POLYA_GAMMA_CUT = 0.64  # where the two series for the density meet


@helper
def normal(rng: Generator) -> float:
    return rng.standard_normal()


@helper
def uniform(rng: Generator) -> float:
    return rng.random()


@helper
def exponential(rng: Generator) -> float:
    return -math.log(1.0 - uniform(rng))


@helper
def normals(rng: Generator, rows: int, columns: int) -> Floats:
    out = np.empty((rows, columns))
    for i in range(rows):
        for j in range(columns):
            out[i, j] = normal(rng)
    return out


@helper
def gamma(rng: Generator, shape: float, rate: float) -> float:
    return rng.standard_gamma(shape) / rate


@helper
def accept(rng: Generator, log_ratio: float) -> bool:
    """The Metropolis decision. A ratio that is NaN rejects."""
    draw = uniform(rng)
    return draw < 1.0 + log_ratio or draw < math.exp(log_ratio)  # the first often spares the second


@helper
def normal_cdf(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2.0))


@helper
def normal_below(rng: Generator, limit: float) -> float:
    """A standard normal conditioned to be under `limit`, by rejection (Robert 1995)."""
    if math.isnan(limit):
        return limit
    if limit > 0.0:
        while True:
            z = normal(rng)
            if z < limit:
                return z
    rate = 0.5 * (math.sqrt(limit * limit + 4.0) - limit)
    while True:
        z = exponential(rng) / rate - limit
        if accept(rng, -0.5 * (z - rate) * (z - rate)):
            return -z


@helper
def moments_below(limit: float) -> tuple[float, float]:
    """The mean and variance of a standard normal conditioned to be under `limit`."""
    if limit < -30.0:  # the CDF is about to underflow, and the tail is exponential
        return limit + 1.0 / limit, 1.0 / (limit * limit)
    hazard = math.exp(-0.5 * limit * limit) / math.sqrt(2.0 * math.pi) / normal_cdf(limit)
    return -hazard, 1.0 - hazard * (hazard + limit)


@helper
def polya_gamma(rng: Generator, tilt: float) -> float:
    """Polya-Gamma(1, tilt), by the alternating series of Polson, Scott and Windle (2013)."""
    z, cut = 0.5 * abs(tilt), POLYA_GAMMA_CUT
    if not z < 300.0:  # the spread is negligible, and the weights below would overflow
        return 0.25 / z
    rate = 0.125 * math.pi * math.pi + 0.5 * z * z
    right = 0.5 * math.pi / rate * math.exp(z - rate * cut)
    left = 2.0 * normal_cdf((cut * z - 1.0) / math.sqrt(cut))
    left += 2.0 * math.exp(2.0 * z) * normal_cdf(-(cut * z + 1.0) / math.sqrt(cut))
    while True:
        if uniform(rng) * (left + right) < right:
            x = cut + exponential(rng) / rate
        else:
            x = _inverse_gaussian_below_cut(rng, z)
        decay = 2.0 / x if x <= cut else 0.5 * math.pi * math.pi * x
        height, bound, term = uniform(rng), 1.0, 1.0
        while True:
            bound -= (2.0 * term + 1.0) * math.exp(-decay * term * (term + 1.0))
            if height <= bound:
                return 0.25 * x
            bound += (2.0 * term + 3.0) * math.exp(-decay * (term + 1.0) * (term + 2.0))
            if height > bound:
                break
            term += 2.0


@helper
def polya_gamma_of_shape(rng: Generator, shape: float, tilt: float) -> float:
    """Polya-Gamma(shape, tilt), which is a sum of ever smaller gamma variates.

    The first is drawn as it is, and an inverse Gaussian stands for the rest. The mean and variance
    are exact, and the third cumulant is within 0.1% for tilts up to 3 and 3% for any.
    """
    if shape == 1.0:
        return polya_gamma(rng, tilt)
    size = max(abs(tilt), 1e-3)  # below which the moments are level, and their formulas cancel
    first, slope = 2.0 / (math.pi * math.pi + size * size), 2.0 / (1.0 + math.exp(-size)) - 1.0
    mean = 0.5 * slope / size
    variance = (mean - 0.25 * (1.0 - slope * slope)) / (size * size)
    mean, variance = mean - first, variance - first * first
    rest = shape * mean * inverse_gaussian(rng, variance / (shape * mean * mean))
    return first * gamma(rng, shape, 1.0) + rest


@helper
def inverse_gaussian(rng: Generator, variance: float) -> float:
    """With mean 1 (Michael, Schucany and Haas 1976)."""
    draw = normal(rng)
    half = 0.5 * draw * draw * variance
    larger = 1.0 + half + math.sqrt(half * (2.0 + half))
    return larger if uniform(rng) * (1.0 + larger) < 1.0 else 1.0 / larger


@helper
def _inverse_gaussian_below_cut(rng: Generator, z: float) -> float:
    """Inverse Gaussian with mean 1 / z and shape 1, conditioned to be under the cut."""
    while True:
        if z * POLYA_GAMMA_CUT < 1.0:
            tail = normal_below(rng, -1.0 / math.sqrt(POLYA_GAMMA_CUT))
            x = 1.0 / (tail * tail)
            if accept(rng, -0.5 * z * z * x):
                return x
        else:
            draw = normal(rng)
            half = 0.5 * draw * draw / z
            x = (1.0 + half - math.sqrt(half * (2.0 + half))) / z
            if uniform(rng) * (1.0 + x * z) > 1.0:
                x = 1.0 / (z * z * x)
            if x < POLYA_GAMMA_CUT:
                return x
