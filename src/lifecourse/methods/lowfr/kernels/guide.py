"""The outcome's pull on the exposures' covariance, to steer Hamiltonian moves.

It need not be exact, since the move is accepted on the exact posterior, but it must not depend
on where the move starts. So it may leave out the gaps' variance, and it uses one time correlation.
"""

from typing import NamedTuple

import numpy as np

from lifecourse.methods.lowfr.kernels.pooling import Pooling, pooled, spread_out
from lifecourse.methods.lowfr.kernels.regression import Regression
from lifecourse.methods.lowfr.kernels.terms import assemble
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import (
    blend,
    column_products,
    reshaped,
    times,
    times_transposed,
    transposed_times,
)
from lifecourse.regression.augmentation import cluster_intercept


class Guide(NamedTuple):
    exposures: Floats  # exposures by (time, row of moments); empty to ignore the outcome
    slopes: Floats  # (factor, time) by observations
    form: Floats
    target: Floats  # the part of the response that is left for the factors
    weights: Floats
    pooling: Pooling


@helper
def make_guide(regression: Regression, other: Floats, exposures: Floats) -> Guide:
    """`other` is the part of the mean that the factors do not change."""
    pooling, terms, outcome = regression.pooling, regression.terms, regression.outcome
    if exposures.size == 0:
        return Guide(exposures, exposures, exposures, other, other, pooling)
    target, (slopes, form) = np.empty(other.size), assemble(terms)
    for i in range(target.size):
        target[i] = outcome.response[i] - other[i] - cluster_intercept(outcome, i)
    return Guide(exposures, times(slopes, terms.modifiers), form, target, outcome.weights, pooling)


@helper
def outcome_slopes(guide: Guide, loadings: Floats, doubled: Floats) -> tuple[Floats, Floats]:
    """The log likelihood's gradient in the loadings at a fixed covariance, and minus that in it.

    `doubled` is twice the covariance's inverse.
    """
    precision = blend(0.5, doubled, 0.0, doubled)
    weights = transposed_times(loadings, precision)
    scores = reshaped(times(weights, guide.exposures), guide.form.shape[0])
    mixed = times(guide.form, scores)
    pull = column_products(guide.slopes, scores)
    curve = pooled(guide.pooling, reshaped(column_products(scores, mixed), 1))[0]
    for i in range(pull.size):
        pull[i] = guide.weights[i] * (guide.target[i] - pull[i] - curve[i])
    on_rows = spread_out(guide.pooling, pull, scores.shape[1])
    for a in range(mixed.shape[0]):
        row, slopes = mixed[a], guide.slopes[a]
        for i in range(row.size):
            row[i] *= 2.0 * on_rows[i]
        for i in range(pull.size):
            row[i] += pull[i] * slopes[i]

    in_weights = times_transposed(guide.exposures, reshaped(mixed, weights.shape[0]))
    direct = times(precision, in_weights)
    return direct, times(direct, weights)
