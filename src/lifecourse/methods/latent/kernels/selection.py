"""A Gaussian block of coefficients, each of which may have a point mass at zero."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import copy
from lifecourse.numerics.variates import normal, normal_below, normal_cdf, uniform
from lifecourse.regression.coefficients import factorise, solve_transposed


@helper
def draw_selected(
    rng: Generator,
    gram: Floats,
    precision: Floats,
    inclusion: Floats,
    last_positive: bool,
    values: Floats,
    passes: int,
) -> Floats:
    """Redraw which `values` are zero, one at a time with all integrated out, and then the rest.

    `gram` is the lower Gram matrix of the predictors and then the response, at unit noise. If the
    last value is positive, the others' `inclusion` must be 0 or 1.
    Returns each one's log Bayes factor against zero, given which others are in.
    """
    size, swept = values.size, with_prior(gram, precision)
    included, evidence = np.empty(size), np.empty(size)
    for k in range(size):
        included[k] = inclusion[k] == 1.0 or (inclusion[k] > 0.0 and values[k] != 0.0)
        if included[k]:
            pivot(swept, k)
    _weigh(swept, precision, last_positive, evidence)
    for _ in range(passes):
        for k in range(size):
            if 0.0 < inclusion[k] < 1.0:
                against = (1.0 - inclusion[k]) / inclusion[k] * math.exp(-evidence[k])
                if (uniform(rng) * (1.0 + against) < 1.0) != included[k]:
                    included[k] = 1.0 - included[k]
                    pivot(swept, k)
                    _weigh(swept, precision, last_positive, evidence)
    chosen = copy(gram)
    chosen[size, size] = 1e300  # callers need not know the response's own square
    for k in range(size):
        chosen[size, k] *= included[k]
        for m in range(k + 1):
            chosen[k, m] *= included[k] * included[m]
    factor = factorise(chosen, precision)
    for k in range(size):
        values[k] = factor[size, k]
        if included[k]:
            truncated = last_positive and k == size - 1
            values[k] += -normal_below(rng, values[k]) if truncated else normal(rng)
    solve_transposed(factor, values)
    return evidence


@helper
def with_prior(gram: Floats, precision: Floats) -> Floats:
    """The whole Gram matrix, with the prior's precision on its diagonal."""
    out = np.empty(gram.shape)
    for r in range(len(gram)):
        for c in range(r + 1):
            out[r, c] = out[c, r] = gram[r, c]
    for k in range(precision.size):
        out[k, k] += precision[k]
    return out


@helper
def pivot(swept: Floats, k: int) -> None:
    """The sweep operator: take predictor k into the regression, or out if it is in.

    For one that is out, the diagonal and the last row then hold its precision and its score. For
    one that is in, they hold minus its variance, and its mean.
    """
    diagonal = swept[k, k]
    for r in range(len(swept)):
        if r != k:
            factor = swept[k, r] / diagonal
            for c in range(len(swept)):
                swept[r, c] -= factor * swept[k, c]
    for r in range(len(swept)):
        swept[r, k] = swept[k, r] = swept[k, r] / abs(diagonal)
    swept[k, k] = -1.0 / diagonal


@helper
def log_bayes_factor(diagonal: float, score: float, precision: float) -> float:
    """Against zero, from a predictor's entries in a swept matrix and its prior's precision."""
    variance = 1.0 / diagonal if diagonal > 0.0 else -diagonal
    return 0.5 * (math.log(variance * precision) + score * score / abs(diagonal))


@helper
def _weigh(swept: Floats, precision: Floats, last_positive: bool, evidence: Floats) -> None:
    size, last = evidence.size, evidence.size - 1
    for k in range(size):
        evidence[k] = log_bayes_factor(swept[k, k], swept[size, k], precision[k])
    if last_positive:
        z = swept[size, last] / math.sqrt(abs(swept[last, last]))
        if z < -30.0:  # the CDF is about to underflow
            evidence[last] -= 0.5 * z * z + math.log(-z * math.sqrt(0.5 * math.pi))
        else:
            evidence[last] += math.log(2.0 * normal_cdf(z))
