"""Single effects among the products of exposures, by Metropolis with an informed proposal.

There are too many products to integrate the Gaussian block out of each. Their scores all come from
one matrix product, though, so the proposal works out the most promising exactly and guesses the
information of the rest. The sizes of the other slots that are on are integrated out as well.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.candidates import (
    among,
    guess_information,
    most_promising,
    rough_scores,
    with_spot_checks,
)
from lifecourse.methods.lowfr.kernels.direct import (
    Direct,
    Singles,
    add_product,
    odds_on,
    slab_variance,
)
from lifecourse.methods.lowfr.kernels.pooling import Pooling, pooled
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import (
    add_scaled,
    blend,
    dot,
    rescale,
    times,
    times_transposed,
    transposed,
    zeros,
)
from lifecourse.numerics.tiles import add_rows
from lifecourse.numerics.variates import accept, uniform
from lifecourse.regression.augmentation import Outcome, whiten
from lifecourse.regression.coefficients import (
    factorise,
    redraw_coefficients,
    solve,
    solve_transposed,
)
from lifecourse.regression.single_effects import OFF, Atoms, switch_effect, weigh_slabs

SETTLED_TURNS = 0.15  # per sweep


class Given(NamedTuple):
    """What the products are drawn given."""

    pooling: Pooling
    direct: Direct
    outcome: Outcome
    exposures: Floats  # a row per atom
    rows: Floats  # the block's whitened predictors, then the response, which is kept in step
    factor: Floats  # the block's


class Slots(NamedTuple):
    """A row for each slot that is on, and a last one for the response without any of them."""

    rows: Floats  # whitened
    left: Floats  # their residuals from the block
    gram: Floats  # of the one with the other


@helper
def update_products(rng: Generator, given: Given, tuning: bool) -> None:
    """Move most slots that are on and a few that are off, then draw all the sizes."""
    products, response = given.direct.products, given.rows[-1]
    last, on = products.atoms.shape[1], _slots_on(products, OFF)
    rows = _whitened(given, _atoms_in(products, on), 1)
    add_scaled(rows[-1], 1.0, response)
    for place in range(on.size):
        add_scaled(rows[-1], products.sizes[0, on[place]], rows[place])
    left, shape = _residuals(given, rows), (last + 1, response.size)
    slots = Slots(np.empty(shape), np.empty(shape), np.empty((last + 1, last + 1)))
    _keep(slots, last, rows[-1], left[-1], on[:0])
    for place in range(on.size):
        _keep(slots, on[place], rows[place], left[place], on[:place])

    for slot in range(last):
        others = _atoms_in(products, _slots_on(products, slot))
        if uniform(rng) < _chance_of_turn(given.direct, products.atoms[0, slot], others):
            _move(rng, given, slots, slot, tuning)

    on = _slots_on(products, OFF)
    sizes, factor = zeros(1, on.size)[0], _factor(products, slots, on)
    if math.isnan(factor[-1, -1]):  # as for the block itself
        return
    redraw_coefficients(rng, factor, sizes, 0.0)
    for i in range(response.size):
        response[i] = slots.rows[last, i]
    for place in range(on.size):
        products.sizes[0, on[place]] = sizes[place]
        add_scaled(response, -sizes[place], slots.rows[on[place]])


@helper
def _chance_of_turn(direct: Direct, product: int, others: Integers) -> float:
    """For a slot that holds this product, beside the other slots' products.

    Slots that are off are all alike, so together they get a turn or a few. That is about as many
    as go off in a sweep, which rises with the number that are on.
    """
    if product == OFF:
        return min((0.5 + 0.6 * others.size) / (direct.products.atoms.size - others.size), 1.0)
    return SETTLED_TURNS if direct.settled[product] and not among(product, others) else 1.0


@helper
def _move(rng: Generator, given: Given, slots: Slots, slot: int, tuning: bool) -> None:
    direct, products = given.direct, given.direct.products
    others = _slots_on(products, slot)
    factor, beside = _factor(products, slots, others), _atoms_in(products, others)
    residuals, sizes = np.empty((others.size + 1, slots.left.shape[1])), np.empty(others.size)
    for place in range(others.size + 1):
        source = slots.left[others[place] if place < others.size else -1]
        for i in range(source.size):
            residuals[place, i] = source[i]
    for place in range(others.size):
        sizes[place] = factor[others.size, place]
    solve_transposed(factor, sizes)
    left = residuals[-1]
    for place in range(others.size):
        add_scaled(left, -sizes[place], residuals[place])

    study = given.pooling, direct.pairs, given.exposures, given.outcome.weights
    scores, weight = rough_scores(*study, left)
    guessed, crowded = guess_information(direct, beside, weight)
    chosen = most_promising(scores, guessed)
    if tuning:
        chosen = with_spot_checks(rng, direct.pairs, chosen, beside)
    exact = _weigh(given, residuals, factor, _whitened(given, chosen, 0))
    for place, each in enumerate(chosen):
        scores[each], guessed[each] = exact[0, place], exact[1, place]
        if tuning and not among(each, beside):
            guesses = direct.guesses[crowded[each]]
            guesses[each] += (guessed[each] / weight - guesses[each]) / 3.0
    weights = weigh_slabs(_prior_given(direct, beside), guessed)
    odds = odds_on(products, 0, slot) / _chance_of_turn(direct, OFF, beside)

    current, current_slab = products.atoms[0, slot], products.slabs[0, slot]
    proposed, proposed_slab = switch_effect(rng, weights, scores, odds, current)
    gain = 0.0
    for sign in (-1.0, 1.0):  # the exact log evidence less the proposal's: current, then proposed
        atom, slab = (proposed, proposed_slab) if sign > 0 else (current, current_slab)
        if atom != OFF and not among(atom, chosen):
            exact = _weigh(given, residuals, factor, _whitened(given, _only(atom), 0))
            rough = weights.variances[slab, atom]
            variance = 1.0 / (exact[1, 0] + 1.0 / slab_variance(products.prior, atom, slab))
            surprise = exact[0, 0] * exact[0, 0] * variance - scores[atom] * scores[atom] * rough
            gain += sign * 0.5 * (surprise + math.log(variance / rough))
    if accept(rng, gain):
        products.atoms[0, slot], products.slabs[0, slot] = proposed, proposed_slab
        products.sizes[0, slot] = 0.0
        if proposed not in (OFF, current):
            row = _whitened(given, products.atoms[0, slot : slot + 1], 0)
            _keep(slots, slot, row[0], _residuals(given, row)[0], others)


@helper
def _only(product: int) -> Integers:
    chosen = np.empty(1, np.int64)
    chosen[0] = product
    return chosen


@helper
def _slots_on(products: Singles, but: int) -> Integers:
    on, count = np.empty(products.atoms.shape[1], np.int64), 0
    for slot in range(on.size):
        if slot != but and products.atoms[0, slot] != OFF:
            on[count], count = slot, count + 1
    return on[:count]


@helper
def _atoms_in(products: Singles, slots: Integers) -> Integers:
    atoms = np.empty(slots.size, np.int64)
    for place in range(slots.size):
        atoms[place] = products.atoms[0, slots[place]]
    return atoms


@helper
def _keep(slots: Slots, slot: int, row: Floats, left: Floats, others: Integers) -> None:
    for i in range(row.size):
        slots.rows[slot, i], slots.left[slot, i] = row[i], left[i]
    slots.gram[slot, slot] = dot(row, left)
    slots.gram[slot, -1] = slots.gram[-1, slot] = dot(row, slots.left[-1])
    for other in others:
        slots.gram[slot, other] = slots.gram[other, slot] = dot(row, slots.left[other])


@helper
def _factor(products: Singles, slots: Slots, on: Integers) -> Floats:
    """Of these slots' sizes, with the block integrated out."""
    gram, precision = np.empty((on.size + 1, on.size + 1)), np.empty(on.size)
    for a in range(on.size):
        atom, slab = products.atoms[0, on[a]], products.slabs[0, on[a]]
        precision[a] = 1.0 / slab_variance(products.prior, atom, slab)
        gram[-1, a] = slots.gram[-1, on[a]]
        for b in range(a + 1):
            gram[a, b] = slots.gram[on[a], on[b]]
    gram[-1, -1] = slots.gram[-1, -1]
    return factorise(gram, precision)


@helper
def _prior_given(direct: Direct, others: Integers) -> Atoms:
    """A product is likelier to follow time in the way that the `others` do.

    How often a slot has its turn depends on what it holds, which these chances allow for.
    """
    prior, boosts = direct.products.prior, np.empty(direct.kinds.size)
    total, chances = 0.0, np.empty(prior.chances.size)
    for kind in range(boosts.size):
        boosts[kind], total = 1.0, total + direct.kinds[kind]
    for other in others:
        kind = direct.pairs[other, 3]
        boosts[kind] += 1.0 / direct.kinds[kind]
    for product in range(chances.size):
        chances[product] = prior.chances[product] * boosts[direct.pairs[product, 3]]
        chances[product] *= total / (total + others.size)
        if direct.settled[product]:
            chances[product] *= _chance_of_turn(direct, product, others)
    return Atoms(chances, prior.units, prior.slabs)


@helper
def _whitened(given: Given, chosen: Integers, spare: int) -> Floats:
    """These products' predictors, and then so many rows of zeros."""
    values = zeros(chosen.size + spare, given.exposures.shape[1])
    for place in range(chosen.size):
        add_product(given.direct.pairs[chosen[place]], given.exposures, 1.0, values[place])
    rows = pooled(given.pooling, values)
    whiten(given.outcome, rows)
    return rows


@helper
def _weigh(given: Given, residuals: Floats, factor: Floats, rows: Floats) -> Floats:
    """Each row's score, then its information, with the block and the other slots integrated out.

    `residuals` are those slots' from the block, and then the response's from both.
    """
    along, across = explained(given.rows, given.factor, rows), times_transposed(rows, residuals)
    out = np.empty((2, rows.shape[0]))
    for place in range(rows.shape[0]):
        shared = across[place, :-1]
        solve(factor, shared)
        information = dot(rows[place], rows[place]) - dot(along[place], along[place])
        out[0, place], out[1, place] = across[place, -1], max(information - dot(shared, shared), 0)
    return out


@helper
def explained(rows: Floats, factor: Floats, targets: Floats) -> Floats:
    """L^-1 X' times each row of `targets`."""
    if targets.shape[0] == 1:
        along = np.empty((1, rows.shape[0] - 1))
        for j in range(along.shape[1]):
            along[0, j] = dot(targets[0], rows[j])
        solve(factor, along[0])
        return along
    along = times_transposed(rows[:-1], targets)
    for j in range(along.shape[0]):  # all at once, with the solved rows negated
        add_rows(factor[j, :j], along, 0, along[j])
        rescale(along[j], -1.0 / factor[j, j])
    return transposed(blend(-1.0, along, 0.0, along))


@helper
def _residuals(given: Given, targets: Floats) -> Floats:
    """Of each row of `targets`, from the block's posterior mean were that row the response."""
    means = explained(given.rows, given.factor, targets)
    for place in range(means.shape[0]):
        solve_transposed(given.factor, means[place])
    return blend(1.0, targets, -1.0, times(means, given.rows[:-1]))
