"""Metropolis moves on the kernel's shape: which exposures are in, and the size of each entry."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.bkmr.kernels.covariance import FLOOR
from lifecourse.methods.bkmr.kernels.density import Priors, Reduced, log_evidence, log_prior
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.variates import accept, normal, uniform

MOVES = 4
SWITCH, RESIZE, SWAP, AMPLIFY = range(MOVES)
RUNS = 3  # of moves, from short to long
MEMBER_CHANCE = 0.7  # of each, when a whole group is proposed
DIRECT = 6  # turns on the fine readings alone


class Proposals(NamedTuple):
    """Learned in warm-up, so that little time goes on moves that would be rejected."""

    births: Floats  # the chance of proposing to add each exposure (Griffin et al. 2021)
    deaths: Floats
    centres: Floats  # of the log of each positive entry of the shape
    spreads: Floats
    partners: Floats  # for each exposure, the running chances of a swap with each other


@kernel
def update_shape(
    rng: Generator,
    priors: Priors,
    proposals: Proposals,
    fine: Reduced,
    coarse: Reduced,
    variance: float,
    shape: Floats,
    sweeps: int,
) -> None:
    """Moves are made on the few `coarse` readings, and a run of them is then kept or undone by
    the `fine` ones (Liu 2001, section 9.4), which leaves the fine posterior exactly as it is.
    """
    size, few = fine.readings.size, coarse.readings.size
    root, small_root = np.empty((size + 1, size + 1)), np.empty((few + 1, few + 1))
    rough = log_evidence(coarse, shape, small_root)
    gap = log_evidence(fine, shape, root) - rough if few < size else 0.0
    turns, start = MOVES * shape.size, np.empty(shape.size)
    for run in range(RUNS):
        first, stop = sweeps * turns * run**2 // RUNS**2, sweeps * turns * (run + 1) ** 2 // RUNS**2
        backwards, moved = uniform(rng) < 0.5, rough  # a run must be reversible
        _put(start, shape)
        for step in range(first, stop):
            turn = (first + stop - 1 - step if backwards else step) % turns
            moved = _move(rng, priors, proposals, coarse, variance, turn, shape, moved, small_root)
        new_gap = log_evidence(fine, shape, root) - moved if few < size and moved != rough else gap
        if accept(rng, new_gap - gap):
            rough, gap = moved, new_gap
        else:
            _put(shape, start)
    # Runs seldom leave a shape that the coarse readings underrate by far. These moves do.
    evidence = rough + gap
    for _ in range(DIRECT if few < size else 0):
        turn = int(uniform(rng) * turns)
        evidence = _move(rng, priors, proposals, fine, variance, turn, shape, evidence, root)


@helper
def _move(
    rng: Generator,
    priors: Priors,
    proposals: Proposals,
    reduced: Reduced,
    variance: float,
    turn: int,
    shape: Floats,
    evidence: float,
    root: Floats,
) -> float:
    """One Metropolis step from a shape with this log evidence. It gives the new shape's."""
    candidate = np.empty(shape.size)
    _put(candidate, shape)
    ratio = _propose(rng, priors.group, proposals, turn % MOVES, turn // MOVES, candidate)
    if ratio > -math.inf:
        ratio += log_prior(priors, candidate, variance) - log_prior(priors, shape, variance)
    if ratio > -math.inf:
        proposed = log_evidence(reduced, candidate, root)
        if accept(rng, ratio + proposed - evidence):
            _put(shape, candidate)
            return proposed
    return evidence


@helper
def _put(target: Floats, source: Floats) -> None:
    for m in range(source.size):
        target[m] = source[m]


@helper
def _propose(
    rng: Generator, group: Integers, proposals: Proposals, move: int, m: int, shape: Floats
) -> float:
    """Change the shape about entry `m`, and give the log Hastings ratio, or -inf for no move."""
    if move == RESIZE and shape[m] > 0.0:
        return _resize(rng, proposals, m, shape)
    if move == AMPLIFY and m % 4 == 0:
        # The data fix the slopes, amplitude * sqrt(2 r), far better than either part.
        gain = math.exp(1.5 * proposals.spreads[-1] * normal(rng))
        for each in range(proposals.births.size):
            shape[each] /= gain * gain
        shape[FLOOR] /= gain * gain
        shape[-1] *= gain
        return 0.0
    if move == AMPLIFY and m % 4 == 2:
        return _resize(rng, proposals, shape.size - 1, shape)
    if move == AMPLIFY and m % 4 == 3 and shape[FLOOR] > 0.0:
        # The floor stands in for exposures that are out, so it must keep pace with their switches.
        return _resize(rng, proposals, shape.size + FLOOR, shape)
    if move == SWITCH and m < proposals.births.size:
        return _switch(rng, proposals, m, shape)
    if move == SWAP and m < proposals.births.size:
        members = _members(group, group[m], shape)[0]
        if members > 1 and uniform(rng) < 2.0 / max(members, 3):
            return _switch_group(rng, group, proposals, group[m], shape)
        chance = uniform(rng)
        for other in range(proposals.births.size):
            if chance < proposals.partners[m, other]:
                if (shape[m] > 0.0) == (shape[other] > 0.0):
                    break
                shape[m], shape[other] = shape[other], shape[m]
                return 0.0
    return -math.inf


@helper
def _switch(rng: Generator, proposals: Proposals, m: int, shape: Floats) -> float:
    odds, old = math.log(proposals.births[m] / proposals.deaths[m]), shape[m]
    if uniform(rng) >= (proposals.deaths[m] if old > 0.0 else proposals.births[m]):
        return -math.inf
    if old > 0.0:
        shape[m] = 0.0
        return odds + _log_fresh(proposals, m, old)
    shape[m] = _fresh(rng, proposals, m)
    return -odds - _log_fresh(proposals, m, shape[m])


@helper
def _switch_group(
    rng: Generator, group: Integers, proposals: Proposals, which: int, shape: Floats
) -> float:
    """All out, or several in at once. One by one, they would seldom all leave."""
    leaving, log_chance = _members(group, which, shape)[1] > 0, 0.0
    for m in range(group.size):
        if group[m] == which:
            if not leaving and uniform(rng) < MEMBER_CHANCE:
                shape[m] = _fresh(rng, proposals, m)
            if shape[m] > 0.0:
                log_chance += math.log(MEMBER_CHANCE) + _log_fresh(proposals, m, shape[m])
            else:
                log_chance += math.log(1.0 - MEMBER_CHANCE)
            shape[m] *= not leaving
    if leaving:
        return log_chance
    return -log_chance if _members(group, which, shape)[1] else -math.inf


@helper
def _members(group: Integers, which: int, shape: Floats) -> tuple[int, int]:
    """How many a group has, and how many of them are in."""
    members = chosen = 0
    for m in range(group.size):
        members += group[m] == which
        chosen += group[m] == which and shape[m] > 0.0
    return members, chosen


@helper
def _resize(rng: Generator, proposals: Proposals, m: int, shape: Floats) -> float:
    old = shape[m]
    if uniform(rng) < 0.3:
        shape[m] *= math.exp(1.5 * proposals.spreads[m] * normal(rng))
        return 0.0
    shape[m] = _fresh(rng, proposals, m)
    return _log_fresh(proposals, m, old) - _log_fresh(proposals, m, shape[m])


@helper
def _fresh(rng: Generator, proposals: Proposals, m: int) -> float:
    """A log-logistic draw, whose tails are heavier than the posterior's."""
    chance = uniform(rng)
    logistic = math.log((chance + 1e-300) / (1.0 - chance))
    return math.exp(proposals.centres[m] + 0.6 * proposals.spreads[m] * logistic)


@helper
def _log_fresh(proposals: Proposals, m: int, value: float) -> float:
    scale = 0.6 * proposals.spreads[m]
    z = abs(math.log(value) - proposals.centres[m]) / scale
    return -z - 2.0 * math.log(1.0 + math.exp(-z)) - math.log(scale)
