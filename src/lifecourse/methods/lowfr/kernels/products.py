"""Single effects among the products of exposures, by Metropolis with an informed proposal.

There are too many products to integrate the Gaussian block out of each. Their scores all come from
one matrix product, though, so the proposal works out the most promising exactly and guesses the
information of the rest.
"""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.direct import (
    Direct,
    Singles,
    Turn,
    chance_on,
    slab_variance,
    write_product,
)
from lifecourse.methods.lowfr.kernels.gaps import Gaps
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import add_scaled, dot, times, times_transposed, zeros
from lifecourse.numerics.variates import accept, normal, uniform
from lifecourse.regression.augmentation import Outcome, whiten
from lifecourse.regression.coefficients import solve, solve_transposed
from lifecourse.regression.single_effects import OFF, Atoms, draw_effect, weigh_slabs

PROMISING = 8

# Ends with the atoms; the block's whitened predictors and response, which is kept in step; and the
# block's factor.
State = tuple[Gaps, Direct, Outcome, Floats, Floats, Floats]


@helper
def choose_slot(rng: Generator, products: Singles) -> tuple[int, Integers]:
    """The slot to move, and the other slots that are on.

    The slots that are off are all alike, so together they get the chance of one that is on. If
    they draw it when there are none, the slot is `OFF`.
    """
    atoms = products.atoms[0]
    on, count, off = np.empty(atoms.size, np.int64), 0, OFF
    for slot in range(atoms.size):
        if atoms[slot] != OFF:
            on[count], count = slot, count + 1
        elif uniform(rng) * (slot + 1 - count) < 1.0:
            off = slot
    place = int(uniform(rng) * (count + 1)) if count else 0
    if place == count:
        return off, on[:count]
    slot, on[place] = on[place], on[count - 1]
    return slot, on[: count - 1]


@helper
def update_product(rng: Generator, turn: Turn, state: State) -> None:
    """Move the slot that `choose_slot` chose, with the block integrated out."""
    _, direct, outcome, exposures, rows, factor = state
    products, size, slot, others = direct.products, rows.shape[0] - 1, turn.slot, turn.others.size
    atom, slab = products.atoms[0, slot], products.slabs[0, slot]
    candidates, chosen = np.empty((PROMISING + 2, rows.shape[1])), np.empty(PROMISING, np.int64)
    own = 0.0
    if atom != OFF:
        own = _information(state, products.atoms[0, slot : slot + 1], candidates[PROMISING:])[0]
        add_scaled(rows[size], products.sizes[0, slot], candidates[PROMISING])
    left = _unexplained(rows, factor)

    scores, weight = _rough_scores(direct, outcome, exposures, left)
    guessed = zeros(1, scores.size)[0]
    add_scaled(guessed, weight, direct.guesses)
    chosen = _most_promising(scores, guessed, chosen[: scores.size])
    for place, exact in enumerate(_information(state, chosen, candidates)):
        each = chosen[place]
        scores[each], guessed[each] = dot(candidates[place], left), exact
        direct.guesses[each] += turn.tuning * (exact / weight - direct.guesses[each]) / 3.0
    weights = weigh_slabs(_prior_given(direct, turn.others), guessed)
    chance = chance_on(products, 0, slot)
    # `choose_slot` picks a slot more often when it is on, which its odds must allow for.
    odds = chance / (1.0 - chance) * (products.atoms.size - others) * (others + 1) / (others + 2)

    kept, gain, mean, variance = PROMISING, 0.0, 0.0, 0.0
    for row in range(PROMISING, PROMISING + 2):  # the current product, then the proposed
        if row > PROMISING:
            atom, slab, _ = draw_effect(rng, weights, scores, odds / (1.0 + odds))
            chosen[0] = atom
            own = 0.0 if atom == OFF else _information(state, chosen[:1], candidates[row:])[0]
        surprise, score, spread = 0.0, 0.0, 0.0  # the exact log evidence less the proposal's
        if atom != OFF:
            score, rough = dot(candidates[row], left), weights.variances[slab, atom]
            spread = 1.0 / (own + 1.0 / slab_variance(products.prior, atom, slab))
            surprise = score * score * spread - scores[atom] * scores[atom] * rough
            surprise = 0.5 * (surprise + math.log(spread / rough))
        if row == PROMISING or accept(rng, surprise - gain):
            products.atoms[0, slot], products.slabs[0, slot] = atom, slab
            kept, gain, mean, variance = row, surprise, score * spread, spread
    products.sizes[0, slot] = mean + math.sqrt(variance) * normal(rng)
    if products.atoms[0, slot] != OFF:
        add_scaled(rows[size], -products.sizes[0, slot], candidates[kept])


@helper
def _prior_given(direct: Direct, others: Integers) -> Atoms:
    """A product is likelier to follow time in the way that the other slots' products do."""
    prior, boosts = direct.products.prior, np.empty(direct.kinds.size)
    total, chances = 0.0, np.empty(prior.chances.size)
    for kind in range(boosts.size):
        boosts[kind], total = 1.0, total + direct.kinds[kind]
    for slot in others:
        kind = direct.pairs[direct.products.atoms[0, slot], 3]
        boosts[kind] += 1.0 / direct.kinds[kind]
    for product in range(chances.size):
        chances[product] = prior.chances[product] * boosts[direct.pairs[product, 3]]
        chances[product] *= total / (total + others.size)
    return Atoms(chances, prior.units, prior.slabs)


@helper
def _most_promising(scores: Floats, information: Floats, chosen: Integers) -> Integers:
    promise = np.empty(scores.size)
    for product in range(scores.size):
        promise[product] = scores[product] * scores[product] / information[product]
    for place in range(chosen.size):
        best, top = 0, -1.0
        for product in range(scores.size):
            if promise[product] > top:
                best, top = product, promise[product]
        chosen[place], promise[best] = best, -1.0
    return chosen


@helper
def _information(state: State, chosen: Integers, out: Floats) -> Floats:
    """What the block leaves of these products' information. Their whitened rows go in `out`."""
    gaps, direct, outcome, exposures, rows, factor = state
    out, information = out[: chosen.size], np.empty(chosen.size)
    for place in range(chosen.size):
        write_product(gaps, direct.pairs[chosen[place]], exposures, out[place])
    whiten(outcome, out)
    along = explained(rows, factor, out)
    for place in range(chosen.size):
        information[place] = max(dot(out[place], out[place]) - dot(along[place], along[place]), 0.0)
    return information


@helper
def explained(rows: Floats, factor: Floats, targets: Floats) -> Floats:
    """L^-1 X' times each row of `targets`."""
    along = times_transposed(targets, rows[:-1])
    for place in range(along.shape[0]):
        solve(factor, along[place])
    return along


@helper
def _unexplained(rows: Floats, factor: Floats) -> Floats:
    """The response's residuals from the block's posterior mean."""
    size = rows.shape[0] - 1
    combination = np.empty((1, size + 1))
    along = explained(rows, factor, rows[size:])[0]
    solve_transposed(factor, along)
    for j in range(size):
        combination[0, j] = -along[j]
    combination[0, size] = 1.0
    return times(combination, rows)[0]


@helper
def _rough_scores(
    direct: Direct, outcome: Outcome, exposures: Floats, left: Floats
) -> tuple[Floats, float]:
    """Every product's score, were there no gaps or clusters; and the subjects' total weight."""
    size, subjects = exposures.shape[0], left.size
    plain, weighted = np.empty((size, subjects)), np.empty((size, subjects))
    pull, weight = np.empty(subjects), 0.0
    for i in range(subjects):
        pull[i] = left[i] * math.sqrt(outcome.weights[i])
        weight += outcome.weights[i]
    for a in range(size):
        for i in range(subjects):
            plain[a, i], weighted[a, i] = exposures[a, i], exposures[a, i] * pull[i]
    cross, scores = times_transposed(plain, weighted), zeros(1, direct.guesses.size)[0]
    for product in range(scores.size):
        for t in range(direct.pairs[product, 2]):
            scores[product] += cross[direct.pairs[product, 0] + t, direct.pairs[product, 1] + t]
    return scores, weight
