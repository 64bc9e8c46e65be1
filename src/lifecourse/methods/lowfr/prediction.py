"""The regression's value for subjects, from their exposures and covariates alone."""

import numpy as np

from lifecourse.data.cohort import Cohort
from lifecourse.methods.lowfr.kernels.gaps import Gaps, expect
from lifecourse.methods.lowfr.posterior import Posterior
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.predictive import Batches

BATCH = 500  # subjects at a time, which bounds memory


def gap_moments(posterior: Posterior, gaps: Gaps) -> Floats:
    if not gaps.cells.size:
        return gaps.observed
    return expect(gaps, np.ascontiguousarray(np.linalg.inv(posterior.gap_covariance)))


def linear_predictors(posterior: Posterior, cohort: Cohort) -> Batches:
    """In the outcome's units, with the variance that gaps and unseen factors add."""
    layout, polynomial = posterior.layout, posterior.polynomial
    covariates = layout.covariate_rows(cohort.subjects)
    modifiers = layout.modifier_rows(cohort.subjects)
    for start in range(0, len(cohort), BATCH):
        batch = np.arange(len(cohort)) // BATCH == start // BATCH
        gaps = layout.gaps(cohort.take(batch))
        moments, multipliers = gap_moments(posterior, gaps), modifiers[:, batch]
        values = polynomial.mean(covariates[:, batch], multipliers, gaps, moments)
        extra = polynomial.gap_variance(multipliers, gaps, moments)
        extra += polynomial.latent_variance(multipliers, moments[: values.shape[1]])
        yield layout.outcome_centre + layout.outcome_scale * values, layout.outcome_scale**2 * extra
