"""Single effects (Wang, Sarkar, Carbonetto and Stephens 2020), drawn by Gibbs sampling.

A single effect is off, or is one *atom* times a normal size. An atom is any direction among a
regression's coefficients: an exposure at one time, or a window of weeks. Given the rest of the
model, the log likelihood of a size b is `score * b - information * b^2 / 2`. With the model's
Gaussian part integrated out of both, an effect jumps between correlated atoms in one step.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.polynomials import quick_exp
from lifecourse.numerics.variates import normal, uniform

OFF = -1  # the atom of an effect that is off


class Atoms(NamedTuple):
    """The prior of an effect that is on."""

    chances: Floats  # of each atom; they sum to 1
    units: Floats  # of each atom's size
    slabs: Floats  # the equally likely SDs of a size, in those units


class Slabs(NamedTuple):
    """The part of an effect's conditional that the scores do not change, by slabs by atoms."""

    weights: Floats  # prior chance times Occam factor
    variances: Floats  # of the size


@helper
def weigh_slabs(atoms: Atoms, information: Floats) -> Slabs:
    shape = (atoms.slabs.size, information.size)
    weights, variances = np.empty(shape), np.empty(shape)
    for s in range(shape[0]):
        for a in range(shape[1]):
            sd = atoms.slabs[s] * atoms.units[a]
            kept = 1.0 / (1.0 + sd * sd * max(information[a], 0.0))
            weights[s, a] = atoms.chances[a] * math.sqrt(kept) / shape[0]
            variances[s, a] = sd * sd * kept
    return Slabs(weights, variances)


@helper
def draw_effect(
    rng: Generator, slabs: Slabs, scores: Floats, chance_on: float
) -> tuple[int, int, float]:
    """An effect's atom, slab and size, given the scores of the model without it."""
    weights, on, unit = _posterior_weights(slabs, scores)
    atom, slab = _effect_at(weights, on, uniform(rng) * (on + unit * (1.0 - chance_on) / chance_on))
    if atom == OFF:
        return OFF, 0, 0.0
    variance = slabs.variances[slab, atom]
    return atom, slab, variance * scores[atom] + math.sqrt(variance) * normal(rng)


@helper
def switch_effect(
    rng: Generator, slabs: Slabs, scores: Floats, odds: float, atom: int
) -> tuple[int, int]:
    """The next atom and slab of an effect, at prior `odds` of being on.

    It goes on or off as often as its conditional allows (Liu 1996), which is up to twice as often
    as with `draw_effect`.
    """
    weights, on, unit = _posterior_weights(slabs, scores)
    off = unit / odds
    if atom != OFF and uniform(rng) * on < off:
        return OFF, 0
    return _effect_at(weights, on, uniform(rng) * max(on, off))


@helper
def _posterior_weights(slabs: Slabs, scores: Floats) -> tuple[Floats, float, float]:
    """Prior chances times Bayes factors, their total, and the unit that they are in."""
    count, atoms = slabs.weights.shape
    weights, top = np.empty((count, atoms)), 0.0
    for s in range(count):
        for a in range(atoms):
            weights[s, a] = 0.5 * scores[a] * scores[a] * slabs.variances[s, a]
            top = max(top, weights[s, a])
    total = 0.0
    for s in range(count):
        for a in range(atoms):
            weights[s, a] = slabs.weights[s, a] * quick_exp(weights[s, a] - top)
            total += weights[s, a]
    return weights, total, math.exp(-top)


@helper
def _effect_at(weights: Floats, total: float, point: float) -> tuple[int, int]:
    for s in range(weights.shape[0] if point < total else 0):
        for a in range(weights.shape[1]):
            point -= weights[s, a]
            if point < 0.0:
                return a, s
    return OFF, 0
