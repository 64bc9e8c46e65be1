"""The linear predictor of new subjects."""

from collections.abc import Iterator

import numpy as np

from lifecourse.data.accepting import ready_to_predict
from lifecourse.data.cohort import Cohort
from lifecourse.data.exposures import as_cohort
from lifecourse.data.repeating import repeat_steps
from lifecourse.data.table import Source
from lifecourse.errors import InputError
from lifecourse.methods.bkmr.posterior import Posterior
from lifecourse.numerics.arrays import Floats

BATCH = 500  # subjects at a time, which bounds memory


def new_subjects(posterior: Posterior, data: Cohort | Source) -> Cohort:
    """Prepared as the fit's were, once sure that the fit applies to them."""
    facts, columns = posterior.facts, posterior.design.expression.columns
    cohort = as_cohort(repeat_steps(facts["steps"], data), facts["exposures"])
    return ready_to_predict(cohort, facts["prepared"], columns, facts["outcome"])


def linear_predictors(posterior: Posterior, cohort: Cohort) -> Iterator[tuple[Floats, float]]:
    """Batches of draws by subjects, each with no further variance."""
    points, covariates = posterior.layout.points(cohort), posterior.design.matrix(cohort.subjects)
    if (gaps := np.argwhere(np.isnan(points.T))).size:
        subject, cell = gaps[0]
        raise InputError(
            f"{cohort.describe_subject(subject)}: {posterior.layout.cells[cell]} is missing, so "
            "this subject cannot be predicted. Fill it in, or remove the row."
        )
    for start in range(0, len(cohort), BATCH):
        rows = slice(start, start + BATCH)
        heights = posterior.surface(np.ascontiguousarray(points[:, rows]))
        yield heights + posterior.draws["coefficients"] @ covariates[rows].T, 0.0
