"""The Gaussian block at the heart of every regression sampler."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import (
    add_scaled,
    dot,
    log_product,
    turn_lower,
    turned_upper,
    upper_cholesky,
)
from lifecourse.numerics.variates import normal


@helper
def factorise(gram: Floats, prior_precision: Floats) -> Floats:
    """The Cholesky factor L of the coefficients' posterior precision, with L^-1 X'y below it.

    `gram` is the lower Gram matrix of the predictors and then the response, all scaled to unit
    noise. The factor's leading block serves any model made of the first so many predictors.
    """
    size, root = prior_precision.size, turned_upper(gram)
    for j in range(size):
        root[j, j] += prior_precision[j]
    root[size, size] = 2.0 * root[size, size] + 1.0  # never read; it only must stay positive
    upper_cholesky(root)
    turn_lower(root)
    return root


@helper
def log_evidence(factor: Floats, prior_precision: Floats, first: int, stop: int) -> float:
    """The log Bayes factor for adding predictors `first` up to `stop` to those before them."""
    size, gain, shares = prior_precision.size, 0.0, np.empty(stop - first)
    for j in range(first, stop):
        gain += factor[size, j] * factor[size, j]
        shares[j - first] = prior_precision[j] / (factor[j, j] * factor[j, j])
    return 0.5 * (gain + log_product(shares))


@helper
def redraw_coefficients(rng: Generator, factor: Floats, values: Floats, relaxation: float) -> None:
    """Redraw the coefficients of the first `values.size` predictors, in place.

    The draw has correlation `relaxation` with the old one (Adler 1981). Below zero, that
    speeds up blocks that depend strongly on one another.
    """
    fresh, keep = np.empty(values.size), math.sqrt(1.0 - relaxation * relaxation)
    for j in range(values.size):
        fresh[j] = (1.0 - relaxation) * factor[factor.shape[0] - 1, j] + keep * normal(rng)
    solve_transposed(factor, fresh)
    for j in range(values.size):
        values[j] = relaxation * values[j] + fresh[j]


@helper
def solve(factor: Floats, vector: Floats) -> None:
    """Replace `vector` by L^-1 times it."""
    for j in range(vector.size):
        vector[j] = (vector[j] - dot(vector[:j], factor[j])) / factor[j, j]


@helper
def solve_transposed(factor: Floats, vector: Floats) -> None:
    """Replace `vector` by L'^-1 times it."""
    for step in range(vector.size):
        j = vector.size - 1 - step
        vector[j] /= factor[j, j]
        add_scaled(vector[:j], -vector[j], factor[j])


@helper
def carry_coefficients(old: Floats, new: Floats, values: Floats) -> None:
    """Give `values` the place in one factor's posterior that they had in another's.

    So over-relaxation can follow moves that were made with the coefficients integrated out.
    """
    size = values.size
    for j in range(size):
        place = new[size, j] - old[size, j]
        for m in range(j, size):
            place += old[m, j] * values[m]
        values[j] = place
    solve_transposed(new, values)
