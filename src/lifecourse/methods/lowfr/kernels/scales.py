"""Moves of the prior scales in the factor side's block, with the block integrated out.

Given the coefficients a scale could barely move, and a part of the model could never hand its
effect to another. The linear effects come last in the block, so their moves need only its corner.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.direct import Direct, Singles, update_mains
from lifecourse.methods.lowfr.kernels.terms import Terms, chain_entries, chain_stop
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import add_scaled, assign, copy, lower_gram, rescale, zeros
from lifecourse.numerics.variates import accept, gamma, normal, uniform
from lifecourse.regression.coefficients import factorise, log_evidence

LEAPS = 1.0, 3.5  # the least and most that annealing changes a scale's log by


class Block(NamedTuple):
    """The moves keep the last two in step."""

    gram: Floats
    precision: Floats
    factor: Floats


@helper
def move_direct(
    rng: Generator,
    terms: Terms,
    direct: Direct,
    group: int,
    block: Block,
    moves: tuple[int, int],
    shifts: Floats,
) -> Floats:
    """Move the quadratic chain's scale, then a group's scales and single effects.

    `moves` are how many rounds of those to make, and how many steps of annealing after them.
    Returns the change in each atom's single effects, which the factor's last row does not follow.
    `shifts` gets the ratios for `shift_multiplier`, to be applied once the block is drawn.
    """
    size, atoms, squares = block.precision.size, direct.small.shape[1], terms.factor.matrices.size
    first = size - atoms - terms.factor.vectors.size
    if squares:
        _move_chain(rng, terms, direct.chains[-1], block, first - squares, shifts)
    corner, total, (rounds, annealing) = _corner(block, first), zeros(1, atoms)[0], moves
    gram, small, last = corner.gram, size - first - atoms, size - first
    for turn in range(rounds):
        if turn:
            assign(corner.factor, factorise(gram, corner.precision))
        _move_scale(rng, direct.scales[group:], direct.scale_range, corner, (small, last))
        _move_chain(rng, terms, direct.chains[group], corner, -squares, shifts)
        _move_mains(rng, direct.mains, group, corner, False, total)
    if annealing:
        _anneal_scale(rng, direct, group, corner, annealing, total)
    for a in range(last):
        for b in range(a + 1):
            block.factor[first + a, first + b] = corner.factor[a, b]
    return total


@helper
def _move_mains(
    rng: Generator, mains: Singles, group: int, block: Block, backwards: bool, total: Floats
) -> None:
    """Their change is added to `total` and leaves the response, in the Gram matrix only."""
    small = block.precision.size - total.size
    change = update_mains(rng, mains, group, block.factor, block.precision[small:], backwards)
    add_scaled(total, 1.0, change)
    for atom in range(total.size):
        if change[atom]:
            _take_from_response(block.gram, small + atom, change[atom])


@helper
def _anneal_scale(
    rng: Generator, direct: Direct, group: int, block: Block, steps: int, total: Floats
) -> None:
    """Change the small effects' scale in steps, with the single effects moving between them.

    A few single effects and many small ones can fit alike, but neither gives way to the other in
    one move. The whole path is accepted or rejected (Nilmeier et al. 2011), so the slots take
    their turns in either order, as they must on the way back.
    """
    leap = LEAPS[0] + uniform(rng) * (LEAPS[1] - LEAPS[0])
    ratio, mains = math.exp(leap if uniform(rng) < 0.5 else -leap), direct.mains
    if not direct.scale_range[0] < direct.scales[group] * ratio < direct.scale_range[1]:
        return
    atoms, slabs, sizes = mains.atoms[group], mains.slabs[group], mains.sizes[group]
    before, last = np.empty((3, atoms.size)), block.precision.size
    for slot in range(atoms.size):
        before[0, slot], before[1, slot], before[2, slot] = atoms[slot], slabs[slot], sizes[slot]
    gram, precision, change = copy(block.gram), zeros(1, last)[0], zeros(1, total.size)[0]
    add_scaled(precision, 1.0, block.precision)
    factor, small, gain = block.factor, last - total.size, 0.0
    for step in range(steps):
        if step:
            backwards = uniform(rng) < 0.5
            _move_mains(rng, mains, group, Block(gram, precision, factor), backwards, change)
        gain -= log_evidence(factorise(gram, precision), precision, small, last)
        rescale(precision[small:], ratio ** (-2.0 / steps))
        factor = factorise(gram, precision)
        gain += log_evidence(factor, precision, small, last)
    if accept(rng, gain):
        direct.scales[group] *= ratio
        rescale(block.precision[small:], ratio**-2.0)
        assign(block.factor, factor)
        add_scaled(total, 1.0, change)
    else:
        for slot in range(atoms.size):
            atoms[slot], slabs[slot] = int(before[0, slot]), int(before[1, slot])
            sizes[slot] = before[2, slot]


@helper
def _take_from_response(gram: Floats, predictor: int, amount: float) -> None:
    last = gram.shape[0] - 1
    gram[last, last] += amount * (amount * gram[predictor, predictor] - 2.0 * gram[last, predictor])
    for j in range(last):
        gram[last, j] -= amount * gram[max(predictor, j), min(predictor, j)]


@helper
def _corner(block: Block, first: int) -> Block:
    """The predictors from `first` on, with those before them integrated out."""
    size = block.gram.shape[0] - first
    left, factor = np.empty((size, first)), np.empty((size, size))
    for a in range(size):
        for b in range(first):
            left[a, b] = block.factor[first + a, b]
    gram = lower_gram(left)
    for a in range(size):
        for b in range(size):
            gram[a, b] = block.gram[first + a, first + b] - gram[a, b]
            factor[a, b] = block.factor[first + a, first + b]
    return Block(gram, block.precision[first:], factor)


@helper
def _move_chain(
    rng: Generator, terms: Terms, start: int, block: Block, offset: int, shifts: Floats
) -> None:
    """Its scale, then one later multiplier. The factor side's entries count from `offset`.

    A larger multiplier shrinks both sides of the terms from its own on. If those carry the effect
    they cannot shrink, so half the time the scale makes up for it, and the earlier terms grow.
    """
    (first, stop), bounds = chain_entries(terms, start), terms.scale_ranges[start]
    _move_scale(rng, terms.scales[start:], bounds, block, (offset + first, offset + stop))
    later = chain_stop(terms, start) - start - 1
    if later:
        term = start + 1 + int(uniform(rng) * later)
        ratio = gamma(rng, terms.shapes[start, 1], 1.0) / (terms.multipliers[term] * shifts[term])
        own, scale = offset + chain_entries(terms, term)[0], terms.scales[start]
        span, change = (own, offset + stop), ratio * ratio
        if uniform(rng) < 0.5:
            span, change, scale = (offset + first, own), 1.0 / change, scale * ratio
        if bounds[0] <= scale <= bounds[1] and _try_precision(rng, block, span, change):
            terms.scales[start] = scale
            shifts[term] *= ratio


@helper
def _move_scale(
    rng: Generator, scales: Floats, bounds: Floats, block: Block, span: tuple[int, int]
) -> None:
    """Metropolis on the first of `scales`, which is log-uniform between the `bounds`."""
    scale = scales[0] * math.exp(0.8 * normal(rng))
    if uniform(rng) < 0.6:  # a leap across the plateau of negligible scales
        scale = bounds[0] * (bounds[1] / bounds[0]) ** uniform(rng)
    change = (scales[0] / scale) ** 2.0
    if bounds[0] < scale < bounds[1] and _try_precision(rng, block, span, change):
        scales[0] = scale


@helper
def _try_precision(rng: Generator, block: Block, span: tuple[int, int], change: float) -> bool:
    """Multiply the prior precisions in a span by `change`, if the evidence allows."""
    (start, stop), precision = span, zeros(1, block.precision.size)[0]
    add_scaled(precision, 1.0, block.precision)
    rescale(precision[start:stop], change)
    proposal = factorise(block.gram, precision)
    before = log_evidence(block.factor, block.precision, start, precision.size)
    accepted = accept(rng, log_evidence(proposal, precision, start, precision.size) - before)
    if accepted:
        rescale(block.precision[start:stop], change)
        assign(block.factor, proposal)
    return accepted
