"""Hamiltonian Monte Carlo on each rung of a ladder of densities, with swaps between rungs.

A rung samples prior x likelihood^power x anchor^(1 - power) x |A|^(tilt / 2).

Modes are separated by places where a group's b passes through zero and leaves it with A alone.
The prior draws A towards singular, which raises those barriers however low the power; the tilt
undoes that. The anchor is the mean's likelihood under a constant covariance. It keeps the mean,
which has one mode, from heating up, so more swaps succeed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.covreg.kernels.cell import Sizes
from lifecourse.methods.covreg.kernels.density import Target, log_likelihood, log_prior
from lifecourse.methods.covreg.kernels.rungs import add_priors, in_single_precision, log_likelihoods
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import borrowed, helper, kernel
from lifecourse.numerics.lanes import load, store
from lifecourse.numerics.linalg import assign, blend, column_products, copy, dot, reshaped, zeros
from lifecourse.numerics.normals import many_normals
from lifecourse.numerics.variates import accept, uniform

ACCEPTANCE = 0.75  # that warm-up aims at
MAX_LEAPS = 128  # in the average trajectory
OFFERS = 2  # of each swap in a sweep; they cost little, but more would mostly undo one another
HEAT, DENSITY, SIZE = 0, 1, 2  # rows of values: log(likelihood / anchor), log density, log |A|


@borrowed
class Ladder(NamedTuple):
    """One rung, or one per lane, along each array's last axis. The first is the posterior."""

    positions: Floats  # coordinates by rungs
    powers: Floats
    tilts: Floats
    scales: Floats  # of each coordinate: the inverse square root of its mass
    steps: Floats
    curvature: Floats  # running sums of squared gradients
    rejections: Floats  # running sums, of each sweep's share of swaps refused by the next rung
    anchor: float  # its precision
    duration: float  # of the average trajectory
    sizes: Sizes


@kernel
def advance(rng: Generator, target: Target, ladder: Ladder, sweeps: int, gain: float) -> None:
    """Move every rung, then offer swaps to even and odd neighbours in turn (Syed et al. 2022).

    Step sizes adapt at the rate `gain`, which is zero after warm-up.
    """
    slopes = _likelihood(target, ladder.sizes, ladder.positions, True)
    for _ in range(sweeps):
        values = _move(rng, target, ladder, slopes, gain)
        for turn in range(2 * OFFERS):
            for cold in range(turn % 2, ladder.powers.size - 1, 2):
                _offer_swap(rng, ladder, slopes, values, cold)


@helper
def _offer_swap(rng: Generator, ladder: Ladder, slopes: Floats, values: Floats, cold: int) -> None:
    powers, tilts, hot = ladder.powers, ladder.tilts, cold + 1
    log_ratio = (powers[cold] - powers[hot]) * (values[HEAT, hot] - values[HEAT, cold])
    log_ratio += 0.5 * (tilts[cold] - tilts[hot]) * (values[SIZE, hot] - values[SIZE, cold])
    ladder.rejections[cold] += (1.0 - _probability(log_ratio)) / OFFERS
    if accept(rng, log_ratio):
        for rows in (ladder.positions, slopes, values):
            for j in range(rows.shape[0]):
                rows[j, cold], rows[j, hot] = rows[j, hot], rows[j, cold]


@helper
def _move(rng: Generator, target: Target, ladder: Ladder, slopes: Floats, gain: float) -> Floats:
    """One trajectory of random length on each rung, keeping the likelihood's `slopes` in step.

    Gives the values where the rungs end up.
    """
    size, rungs = ladder.positions.shape
    positions = copy(ladder.positions)
    momenta = many_normals(rng, size * rungs).reshape((size, rungs))
    steps, usual = np.empty(rungs), math.sqrt(dot(ladder.steps, ladder.steps) / rungs)
    for r in range(rungs):
        steps[r] = ladder.steps[r] * (0.6 + 0.6 * uniform(rng))  # short ones leave narrow places
    leaps = 1 + int((0.5 + uniform(rng)) * min(ladder.duration / usual, MAX_LEAPS))
    old, new, before = zeros(3, rungs), zeros(3, rungs), column_products(momenta, momenta)
    reached = slopes
    for leap in range(leaps + 1):
        end = leap == 0 or leap == leaps
        kick, drift = 0.5 if end else 1.0, 1.0 if leap < leaps else 0.0
        if rungs > 1 and not end:
            single = in_single_precision(positions)
            rough = log_likelihoods(target, ladder.sizes, single, False)
            _temper_rungs(target, ladder, single, rough, new)
            _leap(ladder, steps, rough, kick, drift, momenta, positions)
            continue
        if leap:
            reached = _likelihood(target, ladder.sizes, positions, end)
        gradient = _tempered(target, ladder, positions, reached, new if leap else old)
        if leap == 0:
            for j in range(size):
                for r in range(rungs):
                    ladder.curvature[j, r] += gradient[j, r] * gradient[j, r]
        _leap(ladder, steps, gradient, kick, drift, momenta, positions)
    after = column_products(momenta, momenta)
    for r in range(rungs):
        probability = _probability(new[DENSITY, r] - old[DENSITY, r] + 0.5 * (before[r] - after[r]))
        ladder.steps[r] *= math.exp(gain * (probability - ACCEPTANCE))
        if uniform(rng) < probability:
            old[HEAT, r], old[SIZE, r] = new[HEAT, r], new[SIZE, r]
            for j in range(size):
                ladder.positions[j, r], slopes[j, r] = positions[j, r], reached[j, r]
            slopes[size, r] = reached[size, r]
    return old


@helper
def _likelihood(target: Target, sizes: Sizes, positions: Floats, valued: bool) -> Floats:
    """Each rung's slopes of the log likelihood and then, if `valued`, its value."""
    size, rungs = positions.shape
    if rungs > 1:
        return log_likelihoods(target, sizes, positions, valued)
    out, position = np.empty((size + 1, 1)), reshaped(positions, size // len(target.root))
    out[size, 0], slope = log_likelihood(target, position, valued)
    assign(out, reshaped(slope, size))
    return out


@helper
def _tempered(
    target: Target, ladder: Ladder, positions: Floats, slopes: Floats, values: Floats
) -> Floats:
    """The gradient of each rung's log density. This fills `values`."""
    size, p, powers, tilts = positions.shape[0], target.root.shape[0], ladder.powers, ladder.tilts
    gradient = copy(slopes[:size])
    assign(values[HEAT:], slopes[size:])
    if powers.size == 1:
        found = log_prior(reshaped(positions, size // p), target.degrees, tilts[0])
        values[DENSITY, 0], values[SIZE, 0] = found[0], found[1]
        gradient = blend(1.0, gradient, 1.0, reshaped(found[2], size))
    else:
        _temper_rungs(target, ladder, positions, gradient, values)
    mean = positions[: target.mean_design.shape[1] * p]
    squares = column_products(mean, mean)
    for r in range(powers.size):
        anchor = -0.5 * ladder.anchor * squares[r]
        values[HEAT, r] -= anchor
        values[DENSITY, r] += (
            anchor + powers[r] * values[HEAT, r] + 0.5 * tilts[r] * values[SIZE, r]
        )
    return gradient


@helper
def _temper_rungs(
    target: Target, ladder: Ladder, positions: Floats, slopes: Floats, values: Floats
) -> None:
    """Turn the likelihood's slopes into those of the rungs' densities."""
    add_priors(
        target, ladder.sizes.outcomes, positions, ladder.powers, ladder.tilts, slopes, values
    )
    pull = (load(ladder.powers, 0) - 1.0) * ladder.anchor
    for j in range(target.mean_design.shape[1] * len(target.root)):
        store(slopes, j, load(slopes, j) + pull * load(positions, j))


@helper
def _leap(
    ladder: Ladder,
    steps: Floats,
    gradient: Floats,
    kick: float,
    drift: float,
    momenta: Floats,
    positions: Floats,
) -> None:
    for j in range(len(positions)):
        for r in range(steps.size):
            step = steps[r] * ladder.scales[j, r]
            momenta[j, r] += kick * step * gradient[j, r]
            positions[j, r] += drift * step * momenta[j, r]


@helper
def _probability(log_ratio: float) -> float:
    """Of acceptance. A trajectory that overflowed, to NaN or infinity, has none."""
    return math.exp(min(log_ratio, 0.0)) if log_ratio < math.inf else 0.0
