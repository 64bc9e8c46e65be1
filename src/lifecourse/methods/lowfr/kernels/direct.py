"""Effects that belong to particular exposures, and so bypass the factors.

An *atom* is one exposure at all times or at one time. Every atom has a small normal effect, under
one learned scale, so any truth can be reached. A few have single effects as well. The main effects
are one such *group*, and each column of a modifier is another. Products have single effects, and
the *diffuse* product of two random combinations of the exposures.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.pooling import Pooling, pooled
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.jit import borrowed, helper
from lifecourse.numerics.linalg import (
    add_scaled,
    combine,
    copy,
    invert_lower,
    times,
    transposed_times,
    zeros,
)
from lifecourse.numerics.variates import normal
from lifecourse.regression.single_effects import OFF, Atoms, switch_effect, weigh_slabs


@borrowed
class Singles(NamedTuple):
    """Single effects, as groups by slots."""

    prior: Atoms
    chances_on: Floats  # of a slot, by how many others are on
    atoms: Integers
    slabs: Integers
    sizes: Floats


@borrowed
class Direct(NamedTuple):
    directions: Floats  # atoms by cells; empty with no direct effects
    multipliers: Floats  # groups by observations
    chains: Integers  # of the low-rank terms: one beside each group, then any quadratic one
    small: Floats  # groups by atoms
    small_sds: Floats  # of each atom's small effect, at a scale of 1
    scales: Floats  # of each group's small effects
    scale_range: Floats  # each is log-uniform between these two
    mains: Singles
    products: Singles
    pairs: Integers  # the rows of `Dictionary.products`
    kinds: Floats  # the Dirichlet prior of the chances of their kinds
    guesses: Floats  # of each product's information per unit weight: alone, and if its pair is on
    settled: Flags  # the products that warm-up always had on, which seldom need a move
    diffuse: Floats  # the diffuse product's two sides, in standard normal coordinates
    diffuse_root: Floats  # those coordinates by atoms; empty if there is no such product


@helper
def odds_on(singles: Singles, group: int, slot: int) -> float:
    others = 0
    for other in range(singles.atoms.shape[1]):
        others += other != slot and singles.atoms[group, other] != OFF
    return singles.chances_on[others] / (1.0 - singles.chances_on[others])


@helper
def slab_variance(prior: Atoms, atom: int, slab: int) -> float:
    return (prior.slabs[slab] * prior.units[atom]) ** 2.0


@helper
def add_product(pair: Integers, exposures: Floats, size: float, out: Floats) -> None:
    """Add a product's values, from the atoms on the rows of moments."""
    for t in range(pair[2]):
        left, right = exposures[pair[0] + t], exposures[pair[1] + t]
        for i in range(out.size):
            out[i] += size * left[i] * right[i]


@helper
def direct_means(pooling: Pooling, direct: Direct, exposures: Floats) -> Floats:
    """The direct effects' part of each observation's mean."""
    mains, products, slopes = direct.mains, direct.products, copy(direct.small)
    values = zeros(1, max(exposures.shape[1], pooling.observations))
    for slot in range(products.atoms.shape[1]):
        if products.atoms[0, slot] != OFF:
            pair = direct.pairs[products.atoms[0, slot]]
            add_product(pair, exposures, products.sizes[0, slot], values[0])
    if direct.diffuse_root.size:
        sides = times(times(direct.diffuse, direct.diffuse_root), exposures)
        for i in range(sides.shape[1]):
            values[0, i] += sides[0, i] * sides[1, i]
    out = pooled(pooling, values)[0]
    for group in range(slopes.shape[0]):
        for slot in range(mains.atoms.shape[1]):
            if mains.atoms[group, slot] != OFF:
                slopes[group, mains.atoms[group, slot]] += mains.sizes[group, slot]
        linear = zeros(1, out.size)[0]
        combine(slopes[group], exposures, linear)
        for i in range(out.size):
            out[i] += linear[i] * direct.multipliers[group, i]
    return out


@helper
def update_mains(
    rng: Generator, mains: Singles, group: int, factor: Floats, precision: Floats, backwards: bool
) -> Floats:
    """Redraw a group's single effects, and return the change in each atom's total.

    `factor` is that of a Gaussian block that ends with the group's small effects, whose prior
    `precision` is given. Each slot is drawn with that block and the other sizes integrated out.
    """
    atoms, slabs, sizes = mains.atoms[group], mains.slabs[group], mains.sizes[group]
    information, scores = _left_by_block(factor, precision)
    change, own = zeros(1, scores.size)[0], np.empty(scores.size)
    for slot in range(atoms.size):
        if atoms[slot] != OFF:
            add_scaled(scores, sizes[slot], information[atoms[slot]])
            change[atoms[slot]] -= sizes[slot]
            sizes[slot] = 0.0
    for slot in range(atoms.size):
        _integrate(mains.prior, atoms[slot], slabs[slot], 1.0, information, scores)
    for turn in range(atoms.size):
        slot = atoms.size - 1 - turn if backwards else turn
        _integrate(mains.prior, atoms[slot], slabs[slot], -1.0, information, scores)
        for a in range(own.size):
            own[a] = information[a, a]
        weights, odds = weigh_slabs(mains.prior, own), odds_on(mains, group, slot)
        atoms[slot], slabs[slot] = switch_effect(rng, weights, scores, odds, atoms[slot])
        _integrate(mains.prior, atoms[slot], slabs[slot], 1.0, information, scores)
    for slot in range(atoms.size):  # each size, given those before it
        atom = atoms[slot]
        if atom != OFF:
            _integrate(mains.prior, atom, slabs[slot], -1.0, information, scores)
            total = information[atom, atom] + 1.0 / slab_variance(mains.prior, atom, slabs[slot])
            sizes[slot] = scores[atom] / total + normal(rng) / math.sqrt(total)
            add_scaled(scores, -sizes[slot], information[atom])
            change[atom] += sizes[slot]
    return change


@helper
def _left_by_block(factor: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The atoms' information and scores, once the block is integrated out.

    A single effect shifts a small effect's prior mean, so both follow from the small effects'
    posterior, which the factor's last rows hold.
    """
    size, last = precision.size, factor.shape[0] - 1
    first, corner = last - size, np.empty((size, size))
    for a in range(size):
        for b in range(size):
            corner[a, b] = factor[first + a, first + b]
    half = invert_lower(corner)
    information, scores = transposed_times(half, half), zeros(1, size)[0]
    for a in range(size):
        add_scaled(scores, factor[last, first + a], half[a])
    for a in range(size):
        scores[a] *= precision[a]
        for b in range(size):
            information[a, b] *= -precision[a] * precision[b]
        information[a, a] += precision[a]
    return information, scores


@helper
def _integrate(
    prior: Atoms, atom: int, slab: int, sign: float, information: Floats, scores: Floats
) -> None:
    """Integrate an effect's size out of the information and scores, or with sign -1 undo that."""
    if atom != OFF:
        column = copy(information[atom : atom + 1])[0]
        weight = -1.0 / (column[atom] + sign / slab_variance(prior, atom, slab))
        add_scaled(scores, weight * scores[atom], column)
        for a in range(column.size):
            add_scaled(information[a], weight * column[a], column)
