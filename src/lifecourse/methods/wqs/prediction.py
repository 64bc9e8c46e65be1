"""The regression of the outcome on covariates and indices, and its predictions."""

from typing import Any

import numpy as np
import pandas as pd

from lifecourse.data.design import Design
from lifecourse.data.study import Study, require_present
from lifecourse.data.table import Table
from lifecourse.methods.wqs.permutation import t_multiplier
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.glm import Regression, inverse_link, variance
from lifecourse.results.fit import Fit
from lifecourse.results.storage import Arrays
from lifecourse.results.wording import captioned


def study_facts(study: Study, family: str, seed: int | None) -> dict[str, Any]:
    return {
        "seed": seed,
        "n_subjects": study.outcome.size,
        "exclusions": study.exclusions,
        "outcome": study.outcome_name,
        "event": study.event,
        "family": family,
        "design": study.design.to_json(),
    }


def regression_arrays(regression: Regression) -> Arrays:
    return {
        "coefficients": regression.coefficients,
        "covariance": regression.covariance,
        "estimable": regression.estimable.astype(np.int8),
        "residual_freedom": np.array([regression.freedom]),
    }


def covariate_matrix(fit: Fit, table: Table) -> Floats:
    design = Design.from_json(fit.facts["design"])
    require_present(table, design.expression.columns)
    return design.matrix(table)


def predictions(fit: Fit, covariates: Floats, indices: Floats, level: float) -> pd.DataFrame:
    """Expected outcomes, risks or rates. Their intervals take the indices as given."""
    design, family = np.column_stack([covariates, indices]), fit.facts["family"]
    linear = design @ fit.arrays["coefficients"]
    sd = np.sqrt(np.maximum(np.vecdot(design @ fit.arrays["covariance"], design), 0))
    reach = t_multiplier(level, fit.arrays["residual_freedom"]) * sd
    mean, lower, upper = (inverse_link(family, linear + step) for step in (0, -reach, reach))
    table = pd.DataFrame(
        {"estimate": mean, "sd": sd * variance(family, mean), "lower": lower, "upper": upper}
    )
    return captioned(table, f"Predicted {fit.facts['outcome']}")
