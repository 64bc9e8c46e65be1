"""G-computation: everyone's average outcome, had all exposures been at one quantile."""

import numpy as np

from lifecourse.numerics.arrays import Floats
from lifecourse.regression.adjusted import Adjusted
from lifecourse.regression.families import FAMILIES, Family

# The link of the marginal model that gives each measure of a binary outcome.
MEASURES = {"odds_ratio": "binary", "risk_ratio": "count", "risk_difference": "gaussian"}
STEPS = 30


def standardise(fitted: Adjusted, settings: Floats) -> tuple[Floats, Floats]:
    """The mean outcome at each row of `settings`, and each subject's influence on those means.

    A subject counts through the coefficients, and as one of those averaged over.
    """
    frame, terms = fitted.frame, fitted.frame.covariates.shape[1]
    response, coefficients = frame.response, fitted.regression.coefficients
    shares, base = (
        response.weights / response.weights.sum(),
        frame.covariates @ coefficients[:terms],
    )
    expected = np.array([response.expected(base + row @ coefficients[terms:]) for row in settings])
    means, slopes = expected @ shares, response.family.variance(expected) * shares
    gradients = np.hstack([slopes @ frame.covariates, slopes.sum(axis=1)[:, None] * settings])
    return means, fitted.influences(gradients, power=0.5) + (shares * (expected - means[:, None])).T


def marginal_model(
    link: Family, polynomial: Floats, risks: Floats, influences: Floats
) -> tuple[Floats, Floats]:
    """A binomial regression of the risks on `polynomial`: its coefficients and influences."""
    linear = link.link(risks)
    for _ in range(STEPS):
        fitted = link.mean(linear).clip(1e-9, 1 - 1e-9)
        slope = link.variance(fitted)
        scaled = polynomial.T * slope**2 / FAMILIES["binary"].variance(fitted)
        solution = np.linalg.solve(scaled @ polynomial, scaled)
        coefficients = solution @ (linear + (risks - fitted) / slope)
        linear = polynomial @ coefficients
    return coefficients, influences @ (solution / slope).T
