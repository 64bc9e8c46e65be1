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

    `weights` include their `strengths`, and are shaped as `in_bag_products` are.
    """
    (subjects, exposures), step = scores.shape, 4 * SUBJECTS
    chosen, every = np.empty(step, np.uint64), np.arange(exposures).astype(np.uint64)
    for block in range(len(weights)):
        for first in range(0, subjects, step):
            rows, sums, totals = scores[first : first + step], _zeros(step, out), _zeros(step, out)
            for r in range(len(counts)):
                size, own, strength = 0, counts[r, first:], load(strengths[block], r)
                for i in range(len(rows)):
                    chosen[size] = i
                    size += own[i] == 0
                for i in chosen[:size]:
                    store(totals, i, load(totals, i) + strength)
                _add_product(rows, chosen[:size], every, weights[block, r], sums)
            for i in range(len(rows)):
                store(sums, i, load(sums, i) / (load(totals, i) + 1e-30))
            for lane in range(min(WIDTH, len(out) - block * WIDTH)):
                means = out[block * WIDTH + lane, first:]
                for i in range(len(rows)):
                    means[i] = sums[i * WIDTH + lane]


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
