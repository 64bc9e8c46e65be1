"""Hamiltonian Monte Carlo on each rung of a ladder of densities, with swaps between rungs.

A rung samples prior x likelihood^power x anchor^(1 - power) x |A|^(tilt / 2).

Modes are separated by places where a group's b passes through zero and leaves it with A alone.
The prior draws A towards singular, which raises those barriers; the tilt undoes that. The anchor
is the mean's likelihood under a constant covariance. It keeps the mean, which has one mode, from
heating up, so fewer rungs are needed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.covreg.kernels.density import Target, log_density
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.linalg import add_scaled, assign, copy, dot
from lifecourse.numerics.variates import accept, normals, uniform

ACCEPTANCE = 0.75  # that warm-up aims at
MOST_LEAPS = 128  # in the average trajectory


class Ladder(NamedTuple):
    """Every array has a row per rung. The first rung is the posterior."""

    positions: Floats
    powers: Floats
    tilts: Floats
    scales: Floats  # of each coordinate: the inverse square root of its mass
    steps: Floats
    curvature: Floats  # running sums of squared gradients
    rejections: Floats  # running sums, of swaps with the next rung
    anchor: float  # its precision
    duration: float  # of the average trajectory


@kernel
def advance(rng: Generator, target: Target, ladder: Ladder, sweeps: int, gain: float) -> None:
    """Move every rung, then offer swaps to even and odd neighbours in turn (Syed et al. 2022).

    Step sizes adapt at the rate `gain`, which is zero after warm-up.
    """
    rungs, powers, tilts = ladder.powers.size, ladder.powers, ladder.tilts
    heat, size = np.empty(rungs), np.empty(rungs)
    for sweep in range(sweeps):
        for rung in range(rungs):
            heat[rung], size[rung] = _move(rng, target, ladder, rung, gain)
        for cold in range(sweep % 2, rungs - 1, 2):
            hot = cold + 1
            log_ratio = (powers[cold] - powers[hot]) * (heat[hot] - heat[cold])
            log_ratio += 0.5 * (tilts[cold] - tilts[hot]) * (size[hot] - size[cold])
            ladder.rejections[cold] += 1.0 - _probability(log_ratio)
            if accept(rng, log_ratio):
                colder = copy(ladder.positions[cold])
                assign(ladder.positions[cold], ladder.positions[hot])
                assign(ladder.positions[hot], colder)


@helper
def _move(
    rng: Generator, target: Target, ladder: Ladder, rung: int, gain: float
) -> tuple[float, float]:
    """One trajectory of random length. Gives the heat and log |A| where the rung ends up."""
    position, usual = copy(ladder.positions[rung]), ladder.steps[rung]
    size = position.size
    place, scales = position.reshape(size), ladder.scales[rung].reshape(size)
    curvature, momentum = ladder.curvature[rung].reshape(size), normals(rng, 1, size)[0]
    leaps = 1 + int((0.5 + uniform(rng)) * min(ladder.duration / usual, MOST_LEAPS))
    step = usual * (0.6 + 0.6 * uniform(rng))  # short steps get out of narrow places
    before = density = 0.0
    old = new = (0.0, 0.0)
    for leap in range(leaps + 1):
        end = leap == 0 or leap == leaps
        density, new, gradient = _tempered(target, ladder, rung, position, end)
        if leap == 0:
            before, old = density - 0.5 * dot(momentum, momentum), new
            for j in range(size):
                curvature[j] += gradient[j] * gradient[j]
        kick, drift = 0.5 * step if end else step, step if leap < leaps else 0.0
        for j in range(size):
            momentum[j] += kick * scales[j] * gradient[j]
            place[j] += drift * scales[j] * momentum[j]
    probability = _probability(density - 0.5 * dot(momentum, momentum) - before)
    ladder.steps[rung] *= math.exp(gain * (probability - ACCEPTANCE))
    if uniform(rng) < probability:
        assign(ladder.positions[rung], position)
        return new
    return old


@helper
def _tempered(
    target: Target, ladder: Ladder, rung: int, position: Floats, valued: bool
) -> tuple[float, tuple[float, float], Floats]:
    """A rung's log density; the heat, log(likelihood / anchor), and log |A|; the gradient."""
    power, tilt = ladder.powers[rung], ladder.tilts[rung]
    likelihood, prior, size, slopes = log_density(target, position, power, tilt, valued)
    mean = position.reshape(position.size)[: target.mean_design.shape[1] * position.shape[1]]
    anchor, gradient = -0.5 * ladder.anchor * dot(mean, mean), slopes.reshape(slopes.size)
    add_scaled(gradient[: mean.size], (power - 1.0) * ladder.anchor, mean)
    heat = likelihood - anchor
    return prior + anchor + power * heat + 0.5 * tilt * size, (heat, size), gradient


@helper
def _probability(log_ratio: float) -> float:
    """Of acceptance. A trajectory that overflowed, to NaN or infinity, has none."""
    return math.exp(min(log_ratio, 0.0)) if log_ratio < math.inf else 0.0
