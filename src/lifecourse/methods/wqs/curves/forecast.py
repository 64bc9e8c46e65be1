"""From curves back to the outcome, which a reverse model does not predict by itself.

A subject's summary is the sum, over times and series, of the curve times the subject's adjusted
exposure or index. The outcome is then regressed on the covariates and that summary.
"""

import numpy as np

from lifecourse.methods.wqs.curves.problem import Problem
from lifecourse.methods.wqs.prediction import missed_variance, regression_arrays
from lifecourse.numerics.arrays import Arrays, Floats
from lifecourse.regression.glm import Errors, regress

MAX_PERIODS = 600  # over all exposures, in the regression that gauges the predictions' error


def summaries(estimate: Floats, influence: Floats | float, responses: Floats) -> Floats:
    """Each subject's summary by the curves as they would be without its cluster.

    `estimate` is bins by series; the others have subjects too.
    """
    return np.einsum("tsi,tsi->i", np.nan_to_num(estimate)[..., None] - influence, responses)


def periods(values: Floats, exposures: int) -> Floats:
    """Bins by some of the `exposures` by subjects, summed into a row per period and exposure."""
    parts = np.array_split(values, np.clip(MAX_PERIODS // exposures, 1, len(values)))
    return np.vstack([part.sum(axis=0) for part in parts])


def outcome_model(problem: Problem, summary: Floats, as_new: Floats, exposures: Floats) -> Arrays:
    """A summary that points the wrong way is noise, and is left out.

    `as_new` is the summary that the same subjects would get from `predict`, and `exposures` their
    `periods`.
    """
    errors: Errors = problem.sample or "jackknife"
    design = np.column_stack([problem.covariates, summary])
    found = regress(problem.response, design, errors)
    if found.coefficients[-1] < 0:
        design[:, -1] = 0
        found = regress(problem.response, design, errors)
    linear = np.column_stack([problem.covariates, as_new]) @ found.coefficients
    missed = missed_variance(problem.response, problem.covariates, exposures, linear)
    return regression_arrays(problem.response, design, found) | {"missed": missed}
