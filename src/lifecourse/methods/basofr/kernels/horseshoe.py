"""The dynamic horseshoe (Kowal, Matteson and Ruppert 2019) on one curve's second differences.

Their log variances h follow an AR(1) process around a level, with Z(1/2, 1/2) innovations. Each
Z variable is normal given a Polya-Gamma precision.
"""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.variates import accept, normal, polya_gamma, uniform

LEVEL, PERSISTENCE = range(2)
RELAXATION = -0.9
PERSISTENCE_PRIOR = 10.0, 2.0  # (persistence + 1) / 2 is beta with these shapes

# A normal mixture for log chi-square(1), from Omori, Chib, Shephard and Nakajima (2007).
WEIGHTS, MEANS, VARIANCES = np.array(
    [
        [0.00609, 1.92677, 0.11265],
        [0.04775, 1.34744, 0.17788],
        [0.13057, 0.73504, 0.26768],
        [0.20674, 0.02266, 0.40611],
        [0.22715, -0.85173, 0.62699],
        [0.18842, -1.97278, 0.98583],
        [0.12047, -3.46788, 1.57469],
        [0.05591, -5.55246, 2.54498],
        [0.01575, -8.68384, 4.16591],
        [0.00115, -14.65, 7.33342],
    ]
).T.copy()
HEIGHTS, PRECISIONS = WEIGHTS / np.sqrt(VARIANCES), 1 / VARIANCES


@helper
def update_horseshoe(rng: Generator, differences: Floats, h: Floats, process: Floats) -> None:
    """Draw `h` and its `process` (level and persistence), in place."""
    precisions, previous = np.empty(h.size), 0.0
    for k in range(h.size):
        deviation = h[k] - process[LEVEL]
        precisions[k] = polya_gamma(rng, deviation - process[PERSISTENCE] * previous)
        previous = deviation
    _update_persistence(rng, h, process, precisions)
    _update_log_variances(rng, differences, h, process, precisions)


@helper
def log_z_density(value: float) -> float:
    return -0.5 * abs(value) - math.log(1.0 + math.exp(-abs(value)))


@helper
def _update_persistence(rng: Generator, h: Floats, process: Floats, precisions: Floats) -> None:
    """Propose from the autoregression's normal likelihood; the beta prior accepts or rejects."""
    information, score = 0.0, 0.0
    for k in range(1, h.size):
        weighted = precisions[k] * (h[k - 1] - process[LEVEL])
        information += weighted * (h[k - 1] - process[LEVEL])
        score += weighted * (h[k] - process[LEVEL])
    for _ in range(2):
        old = process[PERSISTENCE]
        new = (score + normal(rng) * math.sqrt(information)) / information
        ratio = (PERSISTENCE_PRIOR[0] - 1.0) * math.log((1.0 + new) / (1.0 + old))
        if accept(rng, ratio + (PERSISTENCE_PRIOR[1] - 1.0) * math.log((1.0 - new) / (1.0 - old))):
            process[PERSISTENCE] = new


@helper
def _update_log_variances(
    rng: Generator, differences: Floats, h: Floats, process: Floats, precisions: Floats
) -> None:
    """The level with h integrated out, then h, whose precision is tridiagonal; over-relaxed."""
    size, persistence = h.size, process[PERSISTENCE]
    pivots, links, data, ones = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    information, score, odds = polya_gamma(rng, process[LEVEL]), 0.0, np.empty(MEANS.size)
    for k in range(size):
        observed = math.log(differences[k] * differences[k] + 1e-300)
        component = _draw_component(rng, observed - h[k], odds)
        weight, value = PRECISIONS[component], observed - MEANS[component]
        diagonal, data[k], ones[k] = weight + precisions[k], weight * value, weight
        if k + 1 < size:
            diagonal += persistence * persistence * precisions[k + 1]
        if k > 0:
            links[k] = -persistence * precisions[k] / pivots[k - 1]
            diagonal -= links[k] * links[k]
            data[k] -= links[k] * data[k - 1]
            ones[k] -= links[k] * ones[k - 1]
        pivots[k] = math.sqrt(diagonal)
        data[k], ones[k] = data[k] / pivots[k], ones[k] / pivots[k]
        information += weight - ones[k] * ones[k]
        score += weight * value - ones[k] * data[k]
    pull, fresh = 1.0 - RELAXATION, math.sqrt(1.0 - RELAXATION * RELAXATION)
    level = (pull * score + fresh * normal(rng) * math.sqrt(information)) / information
    process[LEVEL], carried = RELAXATION * process[LEVEL] + level, 0.0
    for step in range(size):
        k = size - 1 - step
        deviation = (pull * data[k] - level * ones[k] + fresh * normal(rng) - carried) / pivots[k]
        h[k], carried = RELAXATION * h[k] + level + deviation, links[k] * deviation


@helper
def _draw_component(rng: Generator, residual: float, odds: Floats) -> int:
    total = 0.0
    for c in range(odds.size):
        gap = residual - MEANS[c]
        total += HEIGHTS[c] * math.exp(-0.5 * gap * gap * PRECISIONS[c])
        odds[c] = total
    height, component = uniform(rng) * total, 0
    while component < odds.size - 1 and odds[component] <= height:
        component += 1
    return component
