"""Metropolis moves of a point on its marginal posterior, along one direction at a time.

Each direction has a walk, which turns back only when refused (Gustafson 1998). Most also have a
mirror, which crosses the posterior's centre (Thawornwattana et al. 2018). That gives a fresh draw
where the posterior is nearly normal, but it cannot come back from a long tail.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.latent.kernels.marginal import densities_given
from lifecourse.methods.latent.kernels.residuals import Residuals
from lifecourse.methods.latent.kernels.ridge import slide_along_ridge
from lifecourse.methods.latent.kernels.state import Panel, Priors, State, unpack
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.numerics.jit import borrowed, helper
from lifecourse.numerics.linalg import dot
from lifecourse.numerics.variates import accept, normal, uniform

# A mirror's correlation with its start: about the fixed centre, and about one that it seeks.
FIXED, SOUGHT = -0.3, -0.8
MAX_SHIFT = 4.0  # in SDs; a steeper slope is no normal's, and would send the point far off
WIDTH = 1.05  # the SD that a mirror expects, a little more than the curvature says


@borrowed
class Moves(NamedTuple):
    """One for each coordinate that is free."""

    directions: Floats  # moves by all coordinates, in SDs
    rulers: Floats  # likewise; each measures the way along its own direction, and along no other
    centre: Floats  # of the posterior, roughly
    mirrored: Flags
    seeking: Flags  # whether the centre shifts with the probit variables and missing values
    walked: Floats  # the share of sweeps with a walk
    strides: Floats
    headings: Floats  # 1 or -1
    accepted: Floats  # 1 or 0: the last walks, the move along the ridge, and the last mirrors


@helper
def update_point(
    rng: Generator, panel: Panel, priors: Priors, state: State, residuals: Residuals, moves: Moves
) -> None:
    """The walks, one move along the ridge, and the mirrors."""
    point, count, candidates = state.point, moves.strides.size, np.empty((1, state.point.size))
    candidate = candidates[0]
    _place(state, point, 0.0, candidate)
    density = densities_given(panel, priors, state, residuals, candidates)[0]
    for turn in range(2 * count + 1):
        move, log_ratio = turn % (count + 1), 0.0
        if turn < count and uniform(rng) < moves.walked[move]:
            step = moves.headings[move] * moves.strides[move] * (1.0 + 0.3 * normal(rng))
            _place(state, moves.directions[move], step, candidate)
        elif turn == count:
            _place(state, point, 0.0, candidate)
            log_ratio = slide_along_ridge(rng, panel, unpack(candidate, len(state.responses)))
        elif turn > count and moves.mirrored[move] and _is_free(state, moves, move):
            step, log_ratio = _mirror(rng, panel, priors, state, residuals, moves, move)
            _place(state, moves.directions[move], step, candidate)
        else:
            continue
        new = -math.inf
        if _is_allowed(priors, candidate):
            new = densities_given(panel, priors, state, residuals, candidates)[0]
        accepted = accept(rng, new - density + log_ratio)
        if accepted:
            density = new
            for k in range(point.size):
                point[k] = candidate[k]
        moves.accepted[turn] = accepted
        if turn < count:
            moves.headings[move] *= 1.0 if accepted else -1.0


@helper
def _mirror(
    rng: Generator,
    panel: Panel,
    priors: Priors,
    state: State,
    residuals: Residuals,
    moves: Moves,
    move: int,
) -> tuple[float, float]:
    """A step, and the log ratio of the proposals back and forth."""
    ruler, correlation = moves.rulers[move], FIXED
    old = dot(ruler, state.point) - dot(ruler, moves.centre)
    if moves.seeking[move]:  # from the slope between two places that do not depend on the start
        correlation, sides = SOUGHT, np.empty((2, ruler.size))
        _place(state, moves.directions[move], -1.0 - old, sides[0])
        _place(state, moves.directions[move], 1.0 - old, sides[1])
        if _is_allowed(priors, sides[0]) and _is_allowed(priors, sides[1]):
            heights = densities_given(panel, priors, state, residuals, sides)
            shift = 0.5 * (heights[1] - heights[0])
            old -= shift if abs(shift) < MAX_SHIFT else 0.0
    new = correlation * old + WIDTH * math.sqrt(1.0 - correlation * correlation) * normal(rng)
    return new - old, 0.5 * (new * new - old * old) / (WIDTH * WIDTH)


@helper
def _is_free(state: State, moves: Moves, move: int) -> bool:
    """Whether the move is not that of a loading in its spike."""
    phenotypes, free = len(state.responses), True
    for k in range(phenotypes + 1, 2 * phenotypes + 1):
        free &= state.point[k] != 0.0 or moves.rulers[move, k] * moves.directions[move, k] == 0.0
    return free


@helper
def _place(state: State, direction: Floats, step: float, out: Floats) -> None:
    """The point after a step. A loading that is in its spike stays there."""
    phenotypes = len(state.responses)
    for k in range(out.size):
        held = phenotypes < k <= 2 * phenotypes and state.point[k] == 0.0
        out[k] = 0.0 if held else state.point[k] + step * direction[k]


@helper
def _is_allowed(priors: Priors, point: Floats) -> bool:
    allowed = True
    for k in range(point.size):
        allowed &= point[k] >= priors.lowest[k]
    return allowed
