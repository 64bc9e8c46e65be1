"""The two large products of the permutations, over just the subjects in or out of each bag.

As dense matrices, half of their terms would be zeros. All arrays are in single precision, and
those with lanes are laid out by `to_blocks`.
"""

import math

import numpy as np

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.lanes import WIDTH, load, new_rows, store

SUBJECTS = 128  # taken at once, so that their values stay in the processor's nearest cache
TOGETHER = 5  # resamples


def to_blocks(values: Floats) -> Floats:
    """The last axis, padded with zeros, as blocks of WIDTH lanes. The blocks come first."""
    *shape, lanes = values.shape
    starts = range(0, lanes, WIDTH)
    blocks = new_rows(len(starts) * math.prod(shape), values).reshape(-1, *shape, WIDTH)
    for block, start in zip(blocks, starts, strict=True):
        block[..., lanes - start :] = 0
        block[..., : lanes - start] = values[..., start : start + WIDTH]
    return blocks


def from_blocks(blocks: Floats, lanes: int) -> Floats:
    return np.concatenate(blocks, axis=-1)[..., :lanes]


@kernel
def in_bag_products(scores: Floats, outcomes: Floats, counts: Floats) -> Floats:
    """Q'y as blocks of lanes by resamples by exposures by WIDTH.

    `scores` is subjects by exposures, and `outcomes` is blocks by subjects by WIDTH.
    """
    (subjects, exposures), resamples = scores.shape, len(counts)
    products = _zeros(len(outcomes) * resamples * exposures, scores)
    products = products.reshape(len(outcomes), resamples, exposures, WIDTH)
    counted, chosen = new_rows(SUBJECTS, scores), np.empty(SUBJECTS, np.uint64)
    every = np.arange(exposures).astype(np.uint64)
    for block in range(len(outcomes)):
        for first in range(0, subjects, SUBJECTS):
            for r in range(resamples):
                size = 0
                for i in range(first, min(first + SUBJECTS, subjects)):
                    chosen[size] = i
                    store(counted, size, counts[r, i] * load(outcomes[block], i))
                    size += counts[r, i] > 0
                _add_product(scores.T, every, chosen[:size], counted, products[block, r])
    return products


@kernel
def out_of_bag_means(
    scores: Floats, weights: Floats, strengths: Floats, counts: Floats, out: Floats
) -> None:
    """Fill lanes by subjects with each one's mean index, over the resamples that left it out.

    `weights` include their `strengths`, and are shaped as `in_bag_products` are. Resamples are
    taken a few at a time, and subjects left out of the same ones share one sum of their weights.
    """
    (subjects, exposures), step, sets = scores.shape, 8 * SUBJECTS, 2**TOGETHER
    summed = _zeros(sets * (exposures + 1), out).reshape(sets, -1)
    every = np.arange(exposures).astype(np.uint64)
    for first in range(0, subjects, step):
        rows = scores[first : first + step]
        order, starts = _sort_by_absence(counts, first, len(rows))
        for block in range(len(weights)):
            sums, totals = _zeros(step, out), _zeros(step, out)
            for group in range(len(order)):
                few = slice(group * TOGETHER, (group + 1) * TOGETHER)
                _sum_sets(weights[block][few], strengths[block][few], summed)
                for k in range(1, sets):
                    alike = order[group][starts[group, k] : starts[group, k + 1]]
                    strength = load(summed[k], exposures)
                    _add_product(rows, alike, every, summed[k], sums)
                    for i in alike:
                        store(totals, i, load(totals, i) + strength)
            for i in range(len(rows)):
                store(sums, i, load(sums, i) / (load(totals, i) + 1e-30))
            for lane in range(min(WIDTH, len(out) - block * WIDTH)):
                means = out[block * WIDTH + lane, first:]
                for i in range(len(rows)):
                    means[i] = sums[i * WIDTH + lane]


@helper
def _sum_sets(weights: Floats, strengths: Floats, out: Floats) -> None:
    """Row k sums the weights, and last the strengths, of the resamples whose bits are set in k."""
    exposures = weights.shape[1]
    for r in range(len(weights)):
        own, strength = weights[r], load(strengths, r)
        for k in range(2**r):
            before, after = out[k], out[k + 2**r]
            for j in range(exposures):
                store(after, j, load(before, j) + load(own, j))
            store(after, exposures, load(before, exposures) + strength)


@helper
def _sort_by_absence(counts: Floats, first: int, subjects: int) -> tuple[Integers, Integers]:
    """For each few resamples: subjects in order of the set that left them out, and its starts."""
    groups, sets = (len(counts) + TOGETHER - 1) // TOGETHER, np.empty(subjects, np.int64)
    order = np.empty((groups, subjects), np.uint64)
    starts = np.zeros((groups, 2**TOGETHER + 2), np.int64)
    for group in range(groups):
        for i in range(subjects):
            sets[i] = 0
        for bit in range(min(TOGETHER, len(counts) - group * TOGETHER)):
            own = counts[group * TOGETHER + bit, first:]
            for i in range(subjects):
                sets[i] += (own[i] == 0) << bit
        places = starts[group]
        for i in range(subjects):
            places[sets[i] + 2] += 1
        for k in range(2, places.size):
            places[k] += places[k - 1]
        for i in range(subjects):  # this moves each start down a place, to where it belongs
            order[group, places[sets[i] + 1]] = i
            places[sets[i] + 1] += 1
    return order, starts


@helper
def _zeros(rows: int, like: Floats) -> Floats:
    values = new_rows(rows, like)
    for k in range(values.size):
        values[k] = 0
    return values


@helper
def _add_product(
    matrix: Floats, rows: Integers, columns: Integers, right: Floats, out: Floats
) -> None:
    """out[rows] += matrix[rows, columns] @ right. Each load of `right` serves four rows."""
    last = rows.size - 1
    for at in range(0, rows.size, 4):
        a, b = rows[at], rows[min(at + 1, last)]
        c, d = rows[min(at + 2, last)], rows[min(at + 3, last)]
        sum_a, sum_b, sum_c, sum_d = load(out, a), load(out, b), load(out, c), load(out, d)
        for k in range(columns.size):
            column, factor = columns[k], load(right, k)
            sum_a += matrix[a, column] * factor
            sum_b += matrix[b, column] * factor
            sum_c += matrix[c, column] * factor
            sum_d += matrix[d, column] * factor
        store(out, a, sum_a)
        store(out, b, sum_b)
        store(out, c, sum_c)
        store(out, d, sum_d)
