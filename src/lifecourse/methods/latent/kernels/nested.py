"""Integrate out, and draw, the subjects' and the clusters' random effects on the trait.

A system holds, for each subject, the rows of the normal equations that belong to the random
terms: their products with one another, and then with some further columns. Subjects are its
last axis, so that every loop over them vectorises.
"""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.latent.kernels.state import Batch, Nesting, sum_runs
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import invert_lower, log_diagonal, log_product, weighted_dot, zeros
from lifecourse.numerics.normals import many_normals


@helper
def covariance_root(spreads: Floats, size: int) -> Floats:
    """A covariance's Cholesky factor, from a packed lower triangle.

    That has SDs on its diagonal, and Fisher's z of the partial correlations below it.
    """
    root = zeros(size, size)
    for i in range(size):
        row = i * (i + 1) // 2
        rest = abs(spreads[row + i])
        for j in range(i):
            root[i, j] = rest * math.tanh(spreads[row + j])
            rest /= math.cosh(spreads[row + j])
        root[i, i] = rest
    return root


@helper
def integrate(
    nesting: Nesting, batch: Batch, spreads: Floats, system: Floats, gram: Floats
) -> tuple[Floats, float]:
    """Eliminate the random effects, in place, and take what they explain off the lower `gram`.

    Returns the clusters' system, and the log determinant that the effects add to the deviance.
    """
    own, firsts = nesting.subject_terms, batch.first_subjects
    shared, width = system.shape[0] - own, system.shape[1] - own
    log_determinant = _eliminate(system, covariance_root(spreads, own), gram)
    pooled = np.empty((shared, width, firsts.size - 1))
    for r in range(shared):
        for c in range(r, width):
            sum_runs(system[own + r, own + c], firsts, pooled[r, c])
    root = covariance_root(spreads[own * (own + 1) // 2 :], shared)
    return pooled, log_determinant + _eliminate(pooled, root, gram)


@helper
def _eliminate(system: Floats, root: Floats, gram: Floats) -> float:
    """Gaussian elimination of the leading effects, whose prior covariance is root root'."""
    terms, width, groups = system.shape
    size, half, inverse = root.shape[0], invert_lower(root), np.empty(groups)
    log_determinant = 2.0 * groups * log_diagonal(root)
    for k in range(size):
        for c in range(k, size):
            precision = 0.0
            for m in range(c, size):
                precision += half[m, k] * half[m, c]
            for g in range(groups):
                system[k, c, g] += precision
        log_determinant += log_product(system[k, k])
        for g in range(groups):
            inverse[g] = 1.0 / system[k, k, g]
        for r in range(k + 1, terms):
            for c in range(r, width):
                target, left, right = system[r, c], system[k, r], system[k, c]
                for g in range(groups):
                    target[g] -= left[g] * right[g] * inverse[g]
        for r in range(terms, width):
            for c in range(terms, r + 1):
                gram[r - terms, c - terms] -= weighted_dot(inverse, system[k, r], system[k, c])
    return log_determinant


@helper
def draw_effects(
    rng: Generator, nesting: Nesting, batch: Batch, system: Floats, pooled: Floats, weights: Floats
) -> Floats:
    """Random terms by subjects, when the response is the further columns times `weights`."""
    own, cluster = nesting.subject_terms, nesting.cluster[batch.subjects]
    shared, effects = np.empty((pooled.shape[0], pooled.shape[2])), zeros(len(system), cluster.size)
    _substitute(rng, pooled, len(pooled), weights, shared)
    for k in range(len(pooled)):
        for i in range(cluster.size):
            effects[own + k, i] = shared[k, cluster[i]]
    _substitute(rng, system, own, weights, effects)
    return effects


@helper
def _substitute(
    rng: Generator, system: Floats, size: int, weights: Floats, effects: Floats
) -> None:
    """Draw the first `size` effects from last to first, each given those after it."""
    terms = system.shape[0]
    for step in range(size):
        k, noise = size - 1 - step, many_normals(rng, system.shape[2])
        for g in range(system.shape[2]):
            pull = noise[g] * math.sqrt(system[k, k, g])
            for c in range(weights.size):
                pull += weights[c] * system[k, terms + c, g]
            for r in range(k + 1, terms):
                pull -= system[k, r, g] * effects[r, g]
            effects[k, g] = pull / system[k, k, g]
