"""Predictions for subjects, from their exposures and covariates alone."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from lifecourse.data.cohort import Cohort
from lifecourse.methods.lowfr.kernels.gaps import Gaps, expect
from lifecourse.methods.lowfr.posterior import Posterior
from lifecourse.methods.lowfr.risks import mean_risk
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import CLUSTER_SD, DF, LOGISTIC_VARIANCE, VARIANCE

BATCH = 500  # subjects at a time, which bounds memory


def gap_moments(posterior: Posterior, gaps: Gaps) -> Floats:
    if not gaps.cells.size:
        return gaps.observed
    return expect(gaps, np.ascontiguousarray(np.linalg.inv(posterior.gap_covariance)))


def predictions(posterior: Posterior, cohort: Cohort, rng: Generator | None) -> Iterator[Floats]:
    """Batches of draws by subjects: of the expected outcome, or with `rng` of the outcome itself.

    A subject's cluster is treated as a new one.
    """
    layout, outcome = posterior.layout, posterior.draws["outcome"]
    cluster_sd = outcome[:, CLUSTER_SD] if posterior.model.cluster else None
    for values, extra in _moments(posterior, cohort, rng is not None or layout.family == "binary"):
        if layout.family == "binary":
            flattened = values / np.sqrt(1 + extra / LOGISTIC_VARIANCE)
            risk = mean_risk(np.zeros((len(values), 1)), flattened, cluster_sd)
            yield risk if rng is None else (rng.random(risk.shape) < risk).astype(float)
            continue
        if rng is not None:
            student, shape = layout.family == "student", values.shape
            noise = rng.standard_t(outcome[:, [DF]], shape) if student else rng.normal(size=shape)
            values += noise * np.sqrt(outcome[:, [VARIANCE]] + extra)
            if cluster_sd is not None:
                values += cluster_sd[:, None] * rng.standard_normal(shape)
        yield layout.outcome_centre + layout.outcome_scale * values


def log_densities(posterior: Posterior, cohort: Cohort, observed: Floats) -> Iterator[Floats]:
    """Of each subject's outcome given the exposures. A new cluster's variance joins the noise."""
    from scipy import stats

    layout, outcome = posterior.layout, posterior.draws["outcome"]
    batches = np.split(observed, range(BATCH, len(cohort), BATCH))
    if layout.family == "binary":
        yield from map(stats.bernoulli.logpmf, batches, predictions(posterior, cohort, None))
        return
    variance = (
        outcome[:, [VARIANCE]] + bool(posterior.model.cluster) * outcome[:, [CLUSTER_SD]] ** 2
    )
    noise = stats.t(outcome[:, [DF]]) if layout.family == "student" else stats.norm
    for y, (values, extra) in zip(batches, _moments(posterior, cohort, True), strict=True):
        errors = y - layout.outcome_centre - layout.outcome_scale * values
        scale = layout.outcome_scale * np.sqrt(variance + extra)
        yield noise.logpdf(errors / scale) - np.log(scale)


def _moments(posterior: Posterior, cohort: Cohort, spread: bool) -> Iterator[tuple[Floats, Floats]]:
    """Batches of the regression's mean and, if `spread`, the variance that unknowns add to it."""
    layout, polynomial = posterior.layout, posterior.polynomial
    covariates = layout.covariate_rows(cohort.subjects)
    modifiers = layout.modifier_rows(cohort.subjects)
    for start in range(0, len(cohort), BATCH):
        batch = np.arange(len(cohort)) // BATCH == start // BATCH
        gaps = layout.gaps(cohort.take(batch))
        moments, multipliers = gap_moments(posterior, gaps), modifiers[:, batch]
        values = polynomial.mean(covariates[:, batch], multipliers, gaps, moments)
        extra = np.zeros(1)
        if spread:
            extra = polynomial.gap_variance(multipliers, gaps, moments)
            extra += polynomial.latent_variance(multipliers, moments[: values.shape[1]])
        yield values, extra
