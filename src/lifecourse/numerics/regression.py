"""The Gaussian block at the heart of every regression sampler."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import cholesky
from lifecourse.numerics.variates import normal


@helper
def factorise(gram: Floats, prior_precision: Floats) -> Floats:
    """The Cholesky factor L of the coefficients' posterior precision, with L^-1 X'y below it.

    `gram`, which is overwritten, is the lower Gram matrix of the predictors and then the
    response, all scaled to unit noise. The factor's leading block serves any model made of the
    first so many predictors.
    """
    size = prior_precision.size
    for j in range(size):
        gram[j, j] += prior_precision[j]
    gram[size, size] = 2.0 * gram[size, size] + 1.0  # never read; it only must stay positive
    return cholesky(gram)


@helper
def log_evidence_gain(factor: Floats, prior_precision: Floats, first: int) -> float:
    """The log Bayes factor for having the predictors from `first` on."""
    size, gain = prior_precision.size, 0.0
    for j in range(first, size):
        gain += 0.5 * factor[size, j] * factor[size, j]
        gain += math.log(math.sqrt(prior_precision[j]) / factor[j, j])
    return gain


@helper
def draw_coefficients(rng: Generator, factor: Floats, count: int) -> Floats:
    """A posterior draw under the model made of the first `count` predictors."""
    draw = np.empty(count)
    for j in range(count):
        draw[j] = factor[factor.shape[0] - 1, j] + normal(rng)
    for step in range(count):
        j = count - 1 - step
        draw[j] /= factor[j, j]
        for m in range(j):
            draw[m] -= factor[j, m] * draw[j]
    return draw
