"""Tail areas of a score when a variant's copies fall on the subjects at random.

Within each stratum the copies are a sample, without replacement, of the subjects' two alleles.
The double saddlepoint approximation (Skovgaard 1987) gives the tails of their scores' sum.
"""

import math
from typing import NamedTuple

import numpy as np

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.linalg import zeros

EDGE = 0.98  # of the largest possible sum, at which the saddlepoint is infinite
TOLERANCE, MAX_ROUNDS = 1e-7, 100


class Urns(NamedTuple):
    """The subjects' scores in bins, ascending within each stratum, where their mean is zero."""

    scores: Floats
    alleles: Floats  # in each bin
    firsts: Integers  # the first bin of each stratum, and then the end


@kernel
def tail_deviates(urns: Urns, copies: Floats, z: Floats) -> Floats:
    """For each variant, the normal deviates with the same area beyond z and beyond -z.

    `copies` is variants by strata.
    """
    out = np.empty((z.size, 2))
    for v in range(z.size):
        for side in range(2):
            sign = math.copysign(1.0, z[v]) * (1 - 2 * side)
            out[v, side] = _deviate(urns, copies[v], sign, abs(z[v]), side == 0)
    return out


@helper
def _deviate(urns: Urns, copies: Floats, sign: float, z: float, seen: bool) -> float:
    """Barndorff-Nielsen's r*. A sum that was `seen` is possible, whatever the bins say."""
    odds = zeros(1, copies.size)[0]
    base, _, variance, base_spread = _tilt(urns, copies, 0.0, odds)
    if not variance > 0.0:
        return z
    total, largest = z * math.sqrt(variance), _largest(urns, copies, sign)
    if total > largest and not seen:
        return math.inf
    total, low, high = min(total, EDGE * largest), 0.0, math.inf
    tilt = min(total / variance, 1.0)
    for _ in range(MAX_ROUNDS):
        height, mean, variance, spread = _tilt(urns, copies, sign * tilt, odds)
        gap = total - sign * mean
        if abs(gap) < TOLERANCE * total:
            break
        low, high = (tilt, high) if gap > 0.0 else (low, tilt)
        tilt = min(tilt + gap / variance, 2.0 * tilt)
        if not low < tilt < high:
            tilt = 0.5 * (low + high)
    root = math.sqrt(2.0 * (tilt * total - height + base))
    return root + (math.log(tilt / root) + 0.5 * (math.log(variance) + spread - base_spread)) / root


@helper
def _largest(urns: Urns, copies: Floats, sign: float) -> float:
    total = 0.0
    for h in range(copies.size):
        left, first, last = copies[h], urns.firsts[h], urns.firsts[h + 1] - 1
        for step in range(last - first + 1):
            place = last - step if sign > 0.0 else first + step
            taken = min(left, urns.alleles[place])
            total, left = total + sign * taken * urns.scores[place], left - taken
    return total


@helper
def _tilt(
    urns: Urns, copies: Floats, tilt: float, odds: Floats
) -> tuple[float, float, float, float]:
    """Give each allele log odds of `odds` + tilt * score, with `odds` set to expect the copies.

    Returns the cumulant function there, the sum's mean and its variance given the copies, and the
    log determinant of the copies' own variance.
    """
    height = mean = variance = spread = 0.0
    for h in range(copies.size):
        first, end, alleles = urns.firsts[h], urns.firsts[h + 1], 0.0
        for b in range(first, end):
            alleles += urns.alleles[b]
        if not 1e-6 < copies[h] < alleles - 1e-6:
            continue
        low, high = -math.inf, math.inf
        for _ in range(MAX_ROUNDS):
            count = total = weight = moment = squares = 0.0
            for b in range(first, end):
                score = urns.scores[b]
                chance = 1.0 / (1.0 + math.exp(-odds[h] - tilt * score))
                expected = urns.alleles[b] * chance
                own = expected * (1.0 - chance)
                count, total, weight = count + expected, total + expected * score, weight + own
                moment, squares = moment + own * score, squares + own * score * score
            excess = math.log(count / copies[h])
            if abs(excess) < 0.01 * TOLERANCE:
                break
            low, high = (low, odds[h]) if excess > 0.0 else (odds[h], high)
            odds[h] -= max(min(excess * count / weight, 10.0), -10.0)
            if not low < odds[h] < high:
                odds[h] = 0.5 * (low + high)
        for b in range(first, end):
            level = odds[h] + tilt * urns.scores[b]
            height += urns.alleles[b] * (max(level, 0.0) + math.log1p(math.exp(-abs(level))))
        height, mean = height - odds[h] * copies[h], mean + total
        variance, spread = variance + squares - moment * moment / weight, spread + math.log(weight)
    return height, mean, variance, spread
