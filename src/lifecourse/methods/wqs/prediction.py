"""The regression of the outcome on covariates and indices, and its predictions' errors."""

import numpy as np

from lifecourse.methods.wqs.slopes import adjust
from lifecourse.numerics.arrays import Arrays, Floats, divide
from lifecourse.regression.breslow import baseline_arrays
from lifecourse.regression.families import Response
from lifecourse.regression.glm import Regression, decompose

RATIOS = np.exp(np.linspace(-12, 8, 201))  # of the exposures' variance to the noise's


def regression_arrays(response: Response, design: Floats, found: Regression) -> Arrays:
    df = term_df(found)
    arrays = {
        "coefficients": found.coefficients,
        "covariance": found.covariance,
        "estimable": found.estimable.astype(np.int8),
        "unbounded": found.unbounded,
        "term_df": df,
        "residual_freedom": np.array([df[found.estimable].mean() if found.estimable.any() else 1]),
    }
    if response.follow_up and response.follow_up.strata is None:
        arrays |= baseline_arrays(response, design, found)
    return arrays


def term_df(found: Regression) -> Floats:
    """Each coefficient's degrees of freedom: the residuals', the design's, or the clusters'."""
    return np.minimum(found.df, found.combine(np.eye(found.coefficients.size)).df)


def missed_variance(
    response: Response, covariates: Floats, exposures: Floats, linear: Floats
) -> Floats:
    """The mean squared gap between the predictions `linear` and the truth, on the link scale.

    It is the posterior mean under a ridge regression on the rows of `exposures`, however many,
    with a flat prior on their multiple correlation with the outcome.
    """
    outcome, mean = response.values, response.expected(linear)
    slope = response.family.variance(mean)
    root = np.sqrt(response.weights * slope)
    basis = decompose(root[:, None] * covariates)[0]
    predicted, working = adjust(root * [linear, linear + (outcome - mean) / slope], basis)
    _, sizes, axes = np.linalg.svd(adjust(root * exposures, basis), full_matrices=False)
    df = max(outcome.size - len(basis), 3)
    signals = RATIOS[:, None] * divide(sizes**2, sizes @ sizes / df)
    kept, seen = signals / (1 + signals), axes @ working
    squares = working @ working - kept @ seen**2
    fits = -(np.log1p(signals).sum(axis=1) + df * np.log(squares)) / 2
    posterior = np.exp(fits - fits.max()) * np.sqrt(RATIOS / (1 + RATIOS) ** 3)
    gaps = kept**2 @ seen**2 - 2 * kept @ (seen * (axes @ predicted)) + predicted @ predicted
    gaps += squares / (df - 2) * kept.sum(axis=1)
    return np.array([np.average(gaps, weights=posterior) / (root @ root)])


def linear_predictor(arrays: Arrays, design: Floats) -> tuple[Floats, Floats]:
    """Each row's value and variance, by the regression that was saved."""
    spread = np.vecdot(design @ arrays["covariance"], design)
    return design @ arrays["coefficients"], np.maximum(spread, 0)
