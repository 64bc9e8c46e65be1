"""A Gaussian block of coefficients, each of which may have a point mass at zero."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import add_scaled, cholesky, dot, invert_lower, zeros
from lifecourse.numerics.variates import normal, normal_below, normal_cdf, uniform


@helper
def draw_selected(
    rng: Generator,
    gram: Floats,
    precision: Floats,
    inclusion: Floats,
    last_positive: bool,
    values: Floats,
) -> Floats:
    """Redraw which `values` are zero, one at a time with all integrated out, and then the rest.

    `gram` is the lower Gram matrix of the predictors and then the response, at unit noise.
    Returns each one's log Bayes factor against zero, given which others are in.
    """
    size = values.size
    included, evidence = np.empty(size), np.empty(size)
    for k in range(size):
        included[k] = inclusion[k] == 1.0 or values[k] != 0.0
    for k in range(size):
        if inclusion[k] < 1.0:
            included[k] = 1.0
            mean, half = _posterior(gram, precision, included)
            evidence[k] = _log_bayes_factor(mean, half, precision, k, last_positive)
            against = (1.0 - inclusion[k]) / inclusion[k] * math.exp(-evidence[k])
            included[k] = uniform(rng) * (1.0 + against) < 1.0
    mean, half = _posterior(gram, precision, included)
    for k in range(size):
        values[k] = mean[k]
        if inclusion[k] == 1.0:
            evidence[k] = _log_bayes_factor(mean, half, precision, k, last_positive)
    for k in range(size):
        if included[k]:
            truncated = last_positive and k == size - 1
            noise = -normal_below(rng, mean[k] / half[k, k]) if truncated else normal(rng)
            add_scaled(values, noise, half[k])
    return evidence


@helper
def _posterior(gram: Floats, precision: Floats, included: Floats) -> tuple[Floats, Floats]:
    """The mean, and the lower triangle H with H' H the covariance."""
    size = precision.size
    matrix, pull, mean = np.empty((size, size)), np.empty(size), zeros(1, size)[0]
    for k in range(size):
        for m in range(k + 1):
            matrix[k, m] = included[k] * included[m] * gram[k, m]
        matrix[k, k] += precision[k]
        pull[k] = included[k] * gram[size, k]
    half = invert_lower(cholesky(matrix))
    for k in range(size):
        add_scaled(mean, dot(half[k], pull), half[k])
    return mean, half


@helper
def _log_bayes_factor(
    mean: Floats, half: Floats, precision: Floats, k: int, last_positive: bool
) -> float:
    """The prior density at zero over the posterior's."""
    variance = 0.0
    for m in range(k, mean.size):
        variance += half[m, k] * half[m, k]
    z, occam = mean[k] / math.sqrt(variance), 0.5 * math.log(variance * precision[k])
    if not (last_positive and k == mean.size - 1):
        return occam + 0.5 * z * z
    if z < -30.0:  # the CDF is about to underflow
        return occam - math.log(-z * math.sqrt(0.5 * math.pi))
    return occam + 0.5 * z * z + math.log(2.0 * normal_cdf(z))
