"""Which products are worth working out exactly, from rough scores and guessed information."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.atoms import ALIKE, ONCE, SUMS
from lifecourse.methods.lowfr.kernels.direct import Direct
from lifecourse.methods.lowfr.kernels.pooling import Pooling, spread_out
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import zeros
from lifecourse.numerics.tiles import dot_products
from lifecourse.numerics.variates import uniform

PROMISING = 8
SPOT_CHECKS = 20  # roughly, in each sweep of warm-up
FAVOUR = 1e-3  # a factor on a guess that makes its product promising


@helper
def rough_scores(
    pooling: Pooling, pairs: Integers, exposures: Floats, weights: Floats, left: Floats
) -> tuple[Floats, float]:
    """Every product's score, were there no clusters; and the observations' total weight."""
    pull, weighted, total = np.empty(left.size), np.empty(exposures.shape), 0.0
    for i in range(left.size):
        pull[i] = left[i] * math.sqrt(weights[i])
        total += weights[i]
    pull = spread_out(pooling, pull, exposures.shape[1])
    for a in range(exposures.shape[0]):
        for i in range(pull.size):
            weighted[a, i] = exposures[a, i] * pull[i]
    cross, scores = dot_products(exposures, weighted, True), zeros(1, pairs.shape[0])[0]
    for product in range(scores.size):
        for t in range(pairs[product, 2]):
            scores[product] += cross[pairs[product, 0] + t, pairs[product, 1] + t]
    return scores, total


@helper
def guess_information(direct: Direct, others: Integers, weight: float) -> tuple[Floats, Integers]:
    """Each product's information, and 1 if any of the `others` is of its pair of exposures.

    Several of one pair may be pieces of its product of sums, which is then worked out exactly.
    It would otherwise never be proposed, and a large cohort's chain would keep the pieces for good.
    """
    pairs, size = direct.pairs, len(direct.pairs)
    information, crowded = np.empty(size), np.empty(size, np.int64)
    for product in range(size):
        information[product], crowded[product] = weight * direct.guesses[0, product], 0
    for other in others:
        first, stop = _of_pair(pairs, other)
        if crowded[first]:
            information[first] *= FAVOUR
            if pairs[other, 3] == ONCE:  # likewise, of the product at each time alike
                information[first + ALIKE] *= FAVOUR
        else:
            for product in range(first, stop):
                information[product], crowded[product] = weight * direct.guesses[1, product], 1
    return information, crowded


@helper
def _of_pair(pairs: Integers, product: int) -> tuple[int, int]:
    """The span of the same two exposures' products. The first is that of their sums over time."""
    first, stop = product, product + 1
    while pairs[first, 3] != SUMS:
        first -= 1
    while stop < len(pairs) and pairs[stop, 3] != SUMS:
        stop += 1
    return first, stop


@helper
def with_spot_checks(rng: Generator, pairs: Integers, chosen: Integers, on: Integers) -> Integers:
    """The `chosen` products, some at random, and one that shares a pair with one that is `on`.

    A product whose guess is too large never looks promising, and once on is slow to go off. Half
    of those at random are of sums, which are the likeliest.
    """
    checked = np.empty(chosen.size + SPOT_CHECKS // (1 + on.size) + 1, np.int64)
    for place in range(checked.size):
        checked[place] = chosen[place] if place < chosen.size else uniform(rng) * pairs.shape[0]
        if place >= chosen.size and uniform(rng) < 0.5:
            checked[place] = _of_pair(pairs, checked[place])[0]
    if on.size:
        first, stop = _of_pair(pairs, on[int(uniform(rng) * on.size)])
        checked[-1] = first + int(uniform(rng) * (stop - first))
    return checked


@helper
def most_promising(scores: Floats, information: Floats) -> Integers:
    """In one pass: each product that beats the least of those chosen takes its place."""
    size = min(PROMISING, scores.size)
    chosen, promises, least = np.empty(size, np.int64), np.empty(size), 0
    for place in range(size):
        chosen[place], promises[place] = place, -1.0
    for product in range(scores.size):
        square = scores[product] * scores[product]
        if square > promises[least] * information[product]:
            chosen[least], promises[least] = product, square / information[product]
            for place in range(size):
                least = place if promises[place] < promises[least] else least
    return chosen


@helper
def among(product: int, chosen: Integers) -> bool:
    found = False
    for place in range(chosen.size):
        found |= chosen[place] == product
    return found
