"""The regression of the outcome on covariates and indices, and its predictions."""

import numpy as np
import pandas as pd

from lifecourse.data.accepting import require_present
from lifecourse.data.design import Design
from lifecourse.data.table import Table
from lifecourse.methods.wqs.slopes import adjust
from lifecourse.numerics.arrays import Arrays, Floats, divide
from lifecourse.regression.families import FAMILIES, Response
from lifecourse.regression.glm import Regression, decompose
from lifecourse.regression.intervals import t_multiplier
from lifecourse.results.fit import Fit
from lifecourse.tables import captioned

RATIOS = np.exp(np.linspace(-12, 8, 201))  # of the exposures' variance to the noise's


def regression_arrays(regression: Regression) -> Arrays:
    return {
        "coefficients": regression.coefficients,
        "covariance": regression.covariance,
        "estimable": regression.estimable.astype(np.int8),
        "unbounded": regression.unbounded,
        "residual_freedom": np.array([regression.df]),
    }


def covariate_matrix(fit: Fit, table: Table) -> Floats:
    design = Design.from_json(fit.facts["design"])
    require_present(table, design.expression.columns)
    return design.matrix(table)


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


def linear_predictor(arrays: Arrays, design: Floats, prefix: str = "") -> tuple[Floats, Floats]:
    """Each row's value and variance, by the regression that was saved under this `prefix`."""
    spread = np.vecdot(design @ arrays[f"{prefix}covariance"], design)
    return design @ arrays[f"{prefix}coefficients"], np.maximum(spread, 0)


def predictions(
    fit: Fit, linear: Floats, variances: Floats, level: float, unbiased: Floats | None = None
) -> pd.DataFrame:
    """Expected outcomes, risks or rates. An interval also holds that about `unbiased`."""
    family, sd = FAMILIES[fit.facts["family"]], np.sqrt(variances)
    reach = t_multiplier(level, fit.arrays["residual_freedom"]) * sd
    centre = linear if unbiased is None else unbiased
    ends = np.minimum(centre - reach, linear), np.maximum(centre + reach, linear)
    mean, lower, upper = map(family.mean, (linear, *ends))
    table = pd.DataFrame(
        {"estimate": mean, "sd": sd * family.variance(mean), "lower": lower, "upper": upper}
    )
    return captioned(table, f"Predicted {fit.facts['outcome']}")
