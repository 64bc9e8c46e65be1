"""From the outcome to readings at the pivots, and from those to a draw of the surface."""

import numpy as np
from numpy.random import Generator

from lifecourse.methods.bkmr.kernels.covariance import JITTER, correlations
from lifecourse.methods.bkmr.kernels.density import Reduced, log_evidence
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import kernel
from lifecourse.numerics.linalg import (
    add_scaled,
    dot,
    invert_lower,
    lower_gram,
    transposed,
    turn_lower,
    upper_cholesky,
    zeros,
)
from lifecourse.numerics.variates import normal
from lifecourse.regression.coefficients import factorise, solve, solve_transposed


@kernel
def reduce(gram: Floats, precisions: Floats, pivots: Floats) -> tuple[Floats, Reduced]:
    """Least squares for the surface at the pivots, with the covariates integrated out.

    `gram` is of the covariates, the pivots' interpolation weights and the response. It gives
    its factor too.
    """
    factor, size = factorise(gram, precisions), pivots.shape[1]
    first, own, readings = precisions.size - size, zeros(size, size), np.empty(size)
    for j in range(size):
        readings[j] = factor[first + size, first + j]
        add_scaled(own[j, : j + 1], 1.0, factor[first + j, first:])
    solve_transposed(own, readings)
    noise = transposed(lower_gram(transposed(invert_lower(own))))
    return factor, Reduced(pivots, readings, noise)


@kernel
def draw_surface(
    rng: Generator, factor: Floats, reduced: Reduced, shape: Floats, points: Floats
) -> tuple[Floats, Floats]:
    """The covariates' coefficients followed by the surface at the pivots; and the knots' weights.

    `points` are the knots and then the pivots. A draw from the prior is corrected by how far its
    own readings would miss the real ones (Matheron's rule).
    """
    count, size, amplitude = points.shape[1], reduced.readings.size, shape[-1]
    knots, first = count - size, factor.shape[0] - 1 - size
    prior, whitened = np.empty((count, count)), np.empty(count)
    for j in range(count):
        correlations(shape, points, points, j, prior[j, j:])
        prior[j, j] += JITTER
        whitened[j] = normal(rng)
    upper_cholesky(prior)
    turn_lower(prior)

    values, misses = np.empty(first + size), np.empty(size)
    for j in range(values.size):
        values[j] = normal(rng)
    solve_transposed(factor, values)  # which ends with the noise on the readings
    for j in range(size):
        misses[j] = reduced.readings[j] - values[first + j]
        misses[j] -= amplitude * dot(whitened, prior[knots + j])
    root = np.empty((size + 1, size + 1))
    log_evidence(reduced, shape, root)
    turn_lower(root)
    solve(root, misses)
    solve_transposed(root, misses)
    for j in range(size):
        add_scaled(whitened, amplitude * misses[j], prior[knots + j])

    for j in range(first):
        values[j] = factor[first + size, j] + normal(rng)
    for j in range(size):
        values[first + j] = amplitude * dot(whitened, prior[knots + j])
        add_scaled(values[:first], -values[first + j], factor[first + j])
    solve_transposed(factor, values[:first])
    weights = np.empty(knots)
    for j in range(knots):
        weights[j] = amplitude * whitened[j]
    solve_transposed(prior, weights)
    return values, weights
