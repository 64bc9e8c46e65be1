"""The Gibbs sweep. It sees the data only through their Gram matrix, so subjects cost nothing.

A spline's coefficients are held as its first coefficient, second differences and last
coefficient. The prior precision is then diagonal, and Cholesky's method is indifferent to its
scale, which spans dozens of orders of magnitude.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.basofr.kernels.horseshoe import LEVEL, log_z_density, update_horseshoe
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.linalg import blend, dot
from lifecourse.numerics.variates import accept, gamma, normal
from lifecourse.regression.coefficients import factorise, redraw_coefficients


class Priors(NamedTuple):
    """Gamma shapes and rates of precisions."""

    noise_shape: float = 0.01
    noise_rate: float = 0.01
    group_shape: float = 0.01
    group_rate: float = 0.01


class State(NamedTuple):
    priors: Priors
    groups: Integers  # coefficients with one number share a variance; -1 if it is not a group's
    blocks: Integers  # the first and stop of each dynamic horseshoe
    coefficients: Floats
    precision: Floats  # of each coefficient's prior
    log_variances: Floats  # within the blocks
    processes: Floats  # each block's level and persistence
    noise: Floats  # its one element is the variance


@kernel
def sweep(rng: Generator, state: State, gram: Floats, subjects: float, sweeps: int) -> None:
    """`gram` is of the predictors and then the response. No `subjects` means known noise."""
    for _ in range(sweeps):
        scaled = blend(1.0 / state.noise[0], gram, 0.0, gram)
        redraw_coefficients(rng, factorise(scaled, state.precision), state.coefficients, 0.0)
        _update_groups(rng, state)
        for block in range(state.blocks.shape[0]):
            first, stop = state.blocks[block, 0], state.blocks[block, 1]
            h = state.log_variances[first:stop]
            update_horseshoe(rng, state.coefficients[first:stop], h, state.processes[block])
            _rescale_block(rng, state, gram, block)
            for j in range(first, stop):
                state.precision[j] = math.exp(-state.log_variances[j])
        if subjects:
            _update_noise(rng, state, gram, subjects)


@helper
def _update_groups(rng: Generator, state: State) -> None:
    """Each group's conjugate precision."""
    size = state.groups.size
    shapes, rates = np.full(size, state.priors.group_shape), np.full(size, state.priors.group_rate)
    for j in range(size):
        if state.groups[j] >= 0:
            shapes[state.groups[j]] += 0.5
            rates[state.groups[j]] += 0.5 * state.coefficients[j] * state.coefficients[j]
    for j in range(size):  # a group has the number of its first member
        if state.groups[j] == j:
            state.precision[j] = gamma(rng, shapes[j], rates[j])
        elif state.groups[j] >= 0:
            state.precision[j] = state.precision[state.groups[j]]


@helper
def _rescale_block(rng: Generator, state: State, gram: Floats, block: int) -> None:
    """Move the level by Metropolis, taking the differences and their variances along.

    Where the data say little, the conditional draws can move it only in tiny steps.
    """
    first, stop, values = state.blocks[block, 0], state.blocks[block, 1], state.coefficients
    own, shared = 0.0, 0.0
    for j in range(first, stop):
        own += values[j] * dot(gram[j, first:stop], values[first:stop])
        shared += values[j] * (gram[j, values.size] - dot(values, gram[j, : values.size]))
    own, shared = own / state.noise[0], (shared + own) / state.noise[0]
    level, shift, density = state.processes[block, LEVEL], 0.0, -math.inf
    for attempt in range(4):  # the first only scores the current value
        candidate = shift + (0.0 if attempt == 0 else normal(rng) * 9.0 * math.exp(-attempt))
        scale = math.exp(0.5 * candidate)
        proposed = log_z_density(level + candidate) + scale * (shared - 0.5 * scale * own)
        if accept(rng, proposed - density):
            shift, density = candidate, proposed
    state.processes[block, LEVEL], scale = level + shift, math.exp(0.5 * shift)
    for j in range(first, stop):
        values[j] *= scale
        state.log_variances[j] += shift


@helper
def _update_noise(rng: Generator, state: State, gram: Floats, subjects: float) -> None:
    values, size = state.coefficients, state.coefficients.size
    squares = gram[size, size]
    for j in range(size):
        squares += values[j] * (dot(values, gram[j, :size]) - 2.0 * gram[j, size])
    rate = state.priors.noise_rate + 0.5 * max(squares, 0.0)
    state.noise[0] = 1.0 / gamma(rng, state.priors.noise_shape + 0.5 * subjects, rate)
