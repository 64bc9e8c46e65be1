"""The outcome's pull on the exposures' covariance, to steer Hamiltonian moves.

It need not be exact, since the move is accepted on the exact posterior, but it must not depend
on where the move starts. So it leaves out the gaps' variance, and uses one time correlation.
"""

from typing import NamedTuple

import numpy as np

from lifecourse.methods.lowfr.kernels.covariance import Covariance, exposure_pair
from lifecourse.methods.lowfr.kernels.direct import Direct, add_direct
from lifecourse.methods.lowfr.kernels.gaps import Gaps
from lifecourse.methods.lowfr.kernels.regression import Covariates, Features
from lifecourse.methods.lowfr.kernels.terms import Terms, assemble
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import (
    blend,
    column_products,
    invert,
    reshaped,
    times,
    times_transposed,
    transposed_times,
)
from lifecourse.regression.augmentation import Outcome, cluster_intercept


class Guide(NamedTuple):
    exposures: Floats  # exposures by (time, subject); empty for a move that ignores the outcome
    slopes: Floats  # (factor, time) by subjects
    form: Floats
    target: Floats  # the part of the response that is left for the factors
    weights: Floats


@helper
def make_guide(
    gaps: Gaps,
    covariates: Covariates,
    terms: Terms,
    direct: Direct,
    outcome: Outcome,
    features: Features,
    exposures: Floats,
) -> Guide:
    if exposures.size == 0:
        return Guide(exposures, exposures, exposures, outcome.response, outcome.weights)
    target, (slopes, form) = times(covariates.coefficients, covariates.rows)[0], assemble(terms)
    add_direct(gaps, direct, features.exposures, target)
    for i in range(target.size):
        target[i] = outcome.response[i] - target[i] - cluster_intercept(outcome, i)
    return Guide(exposures, times(slopes, terms.modifiers), form, target, outcome.weights)


@helper
def outcome_slopes(guide: Guide, at: Covariance) -> tuple[Floats, Floats]:
    """The log likelihood's gradients in the loadings and in the log unique variances."""
    pair = exposure_pair(at)
    precision = invert(blend(1.0, pair.signal, 1.0, pair.noise))[0]
    weights = transposed_times(at.loadings, precision)
    scores = reshaped(times(weights, guide.exposures), guide.form.shape[0])
    mixed = times(guide.form, scores)
    pull = column_products(scores, blend(1.0, guide.slopes, 1.0, mixed))
    for i in range(pull.size):
        pull[i] = guide.weights[i] * (guide.target[i] - pull[i])
    for a in range(mixed.shape[0]):
        for i in range(pull.size):
            mixed[a, i] = pull[i] * (guide.slopes[a, i] + 2.0 * mixed[a, i])

    in_weights = times_transposed(guide.exposures, reshaped(mixed, weights.shape[0]))
    direct = times(precision, in_weights)
    through_covariance = times(direct, weights)
    unique_slope = np.empty((1, direct.shape[0]))
    for j in range(direct.shape[0]):
        unique_slope[0, j] = -through_covariance[j, j] * pair.noise[j, j]
    indirect = times(through_covariance, at.loadings)
    indirect = blend(1.0, indirect, 1.0, transposed_times(through_covariance, at.loadings))
    return blend(1.0, direct, -1.0, indirect), unique_slope
