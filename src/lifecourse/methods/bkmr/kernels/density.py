"""The posterior of the kernel's shape, with the surface and the covariates integrated out."""

import math
from typing import NamedTuple

import numpy as np

from lifecourse.methods.bkmr.kernels.covariance import FLOOR, JITTER, correlations
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.linalg import log_diagonal, upper_cholesky

PUBLISHED_LEAST_R, PUBLISHED_MEAN_LAMBDA = 0.01, 10.0
# A power of the slopes' variance is inverse gamma. That gives them the tails of Student's t with 3
# degrees of freedom, but keeps it from falling far under its median. If it could, or if parts of
# the roughness were less even, exposures with no effect would narrow the others' intervals.
SLOPE_TAIL, POWER, GAMMA_MEDIAN = 1.5, 3.0, 0.2275
EVENNESS = 6.0  # of the Dirichlet prior on those parts
# In SDs of its log. A floor with no limit could carry large straight effects, and so leave out the
# very exposures that matter.
MAX_FLOOR = 2.0


class Priors(NamedTuple):
    published: bool  # the priors on r and the amplitude are the paper's
    group: Integers  # of each exposure; the modifiers, which follow them, are always in
    log_groups: Floats  # the chance of each set of so many groups
    log_members: Floats  # by group, that of each set of so many members, given the group is in
    centres: Floats  # of the log of each entry of a shape, when half of the exposures are in
    spreads: Floats
    roughness: tuple[float, float]  # the centre and spread of the log of the exposures' total r


class Reduced(NamedTuple):
    """All that the outcome says of the surface, as noisy readings of it at a few pivots."""

    pivots: Floats
    readings: Floats
    noise: Floats  # their covariance, in its upper triangle


@helper
def log_prior(priors: Priors, shape: Floats, variance: float) -> float:
    """Of which exposures are in, and of the logs of the shape's positive entries."""
    members = np.zeros(priors.log_members.shape[0], np.int64)
    for m in range(priors.group.size):
        members[priors.group[m]] += shape[m] > 0.0
    total, groups = 0.0, 0
    for g in range(members.size):
        groups += members[g] > 0
        total += priors.log_members[g, members[g]]
    total += priors.log_groups[groups]
    if priors.published:
        return total + _log_published(shape, variance)
    return total + _log_default(priors, shape)


@helper
def _log_default(priors: Priors, shape: Floats) -> float:
    """The exposures that are in share out one roughness, however many, and one size of slope."""
    exposures, chosen, roughness, total = priors.group.size, 0, 0.0, 0.0
    excess = 2.0 * (math.log(shape[-1]) - priors.centres[-1])
    floor = (math.log(shape[FLOOR]) + excess - priors.centres[FLOOR]) / priors.spreads[FLOOR]
    if floor > MAX_FLOOR:
        return -math.inf
    for m in range(shape.size - 1):
        if m == shape.size + FLOOR:  # its prior is on its slopes, whatever the amplitude
            total -= 0.5 * floor * floor
        elif m >= exposures:  # a modifier's r, or a term's weight
            total += _log_normal(math.log(shape[m]), priors.centres[m], priors.spreads[m])
        elif shape[m] > 0.0:
            chosen, roughness = chosen + 1, roughness + shape[m]
            total += EVENNESS * math.log(shape[m]) - math.lgamma(EVENNESS)
    if chosen:  # `excess` becomes the log of the slopes' mean variance, 2 r tau^2, over its median
        centre, spread = priors.roughness
        total += _log_normal(math.log(roughness * (chosen + 1.0) / chosen), centre, spread)
        total += math.lgamma(EVENNESS * chosen) - EVENNESS * chosen * math.log(roughness)
        excess += math.log(roughness / chosen) - priors.centres[0]
    return total - SLOPE_TAIL * excess - GAMMA_MEDIAN * math.exp(-POWER * excess)


@helper
def _log_normal(value: float, mean: float, sd: float) -> float:
    z = (value - mean) / sd
    return -0.5 * z * z - math.log(math.sqrt(2.0 * math.pi) * sd)


@helper
def _log_published(shape: Floats, variance: float) -> float:
    ratio = shape[-1] * shape[-1] / variance
    total = math.log(ratio) - ratio / PUBLISHED_MEAN_LAMBDA
    for m in range(shape.size - 1):
        if 0.0 < shape[m] < PUBLISHED_LEAST_R:
            return -math.inf
        if shape[m] > 0.0:
            total += math.log(PUBLISHED_LEAST_R / shape[m])
    return total


@kernel
def log_evidence(reduced: Reduced, shape: Floats, root: Floats) -> float:
    """The log density of the readings.

    `root` is left with the upper Cholesky factor U of their covariance, beside U'^-1 readings.
    """
    size, square = reduced.readings.size, shape[-1] * shape[-1]
    for j in range(size):
        row, noise = root[j, j:size], reduced.noise[j, j:]
        correlations(shape, reduced.pivots, reduced.pivots, j, row)
        row[0] += JITTER
        for i in range(row.size):
            row[i] = square * row[i] + noise[i]
        root[j, size] = reduced.readings[j]
    root[size, size] = 1e100  # never read; it only must stay positive
    upper_cholesky(root)
    total = -log_diagonal(root[:size])
    for j in range(size):
        total -= 0.5 * root[j, size] * root[j, size]
    return total
