"""Limited-memory BFGS. A search for modes takes many thousands of steps, each far quicker than a
call to SciPy's optimiser."""

import math

import numpy as np

from lifecourse.methods.covreg.kernels.density import Target, log_density
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.linalg import add_scaled, dot, rescale, zeros

MEMORY = 10  # steps
HALVINGS = 40
SETTLED, PATIENCE = 1e-7, 3  # a climb ends after so many steps in a row gain less than this


@kernel
def ascend(
    target: Target, position: Floats, weight: float, penalties: Floats, iterations: int
) -> float:
    """Move `position` uphill on log likelihood + weight x log prior, less a ridge penalty on each
    row. Gives the height reached."""
    place = position.reshape(position.size)
    moves, turns = zeros(MEMORY, place.size), zeros(MEMORY, place.size)
    height, slope = _objective(target, position, weight, penalties)
    known, idle, scale = 0, 0, 0.1 / math.sqrt(dot(slope, slope) + 1.0)
    for _ in range(iterations):
        direction = _direction(slope, moves, turns, known, scale)
        promise, length = dot(slope, direction), 1.0
        add_scaled(place, length, direction)
        for halving in range(HALVINGS + 1):
            new_height, new_slope = _objective(target, position, weight, penalties)
            if height + 1e-4 * length * promise <= new_height < math.inf:
                break
            length *= 0.5
            add_scaled(place, -length, direction)
            if halving == HALVINGS:
                return height
        add_scaled(slope, -1.0, new_slope)
        curvature = length * dot(direction, slope)
        if curvature > 0.0:
            for j in range(place.size):
                moves[known % MEMORY, j], turns[known % MEMORY, j] = length * direction[j], slope[j]
            known, scale = known + 1, curvature / dot(slope, slope)
        else:  # not concave here, so start afresh with a longer step
            known, scale = 0, 2.0 * scale
        idle = idle + 1 if new_height - height < SETTLED else 0
        height, slope = new_height, new_slope
        if idle == PATIENCE:
            break
    return height


@helper
def _objective(
    target: Target, position: Floats, weight: float, penalties: Floats
) -> tuple[float, Floats]:
    likelihood, prior, _, gradient = log_density(target, position, 1.0 / weight, 0.0, True)
    height, slope = likelihood + weight * prior, np.empty(position.size)
    for i in range(position.shape[0]):
        for j in range(position.shape[1]):
            pull = penalties[i] * position[i, j]
            height -= 0.5 * pull * position[i, j]
            slope[i * position.shape[1] + j] = weight * gradient[i, j] - pull
    return height, slope


@helper
def _direction(slope: Floats, moves: Floats, turns: Floats, known: int, scale: float) -> Floats:
    """The slope times the inverse curvature that recent steps imply (Nocedal's two loops)."""
    count, direction, shares = min(known, MEMORY), zeros(1, slope.size)[0], np.empty(MEMORY)
    add_scaled(direction, 1.0, slope)
    for back in range(count):
        at = (known - 1 - back) % MEMORY
        shares[at] = dot(moves[at], direction) / dot(moves[at], turns[at])
        add_scaled(direction, -shares[at], turns[at])
    rescale(direction, scale)
    for forth in range(count):
        at = (known - count + forth) % MEMORY
        share = dot(turns[at], direction) / dot(moves[at], turns[at])
        add_scaled(direction, shares[at] - share, moves[at])
    return direction
