"""A fit's results for subjects, from their exposures and covariates alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.random import Generator

from lifecourse.data.cohort import Cohort
from lifecourse.data.reach import Reach
from lifecourse.data.table import Source
from lifecourse.methods.lowfr.posterior import Posterior
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import LOGISTIC_VARIANCE
from lifecourse.regression.frame import cohort_frame
from lifecourse.regression.predictive import Batches, Times
from lifecourse.results.checks import held_out_checks
from lifecourse.results.fit import Fit
from lifecourse.results.sampled import SampledFit

BATCH = 500  # subjects at a time, which bounds memory


@dataclass(frozen=True, eq=False, repr=False)
class PredictingFit(SampledFit):
    @cached_property
    def posterior(self) -> Posterior:
        return Posterior.of(self.model, self.facts, self.draws)

    def predict(
        self,
        data: Cohort | Source,
        *,
        times: Times = None,
        noise: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Each subject's expected outcome or risk, in the input's order. No outcome is needed.

        For a survival outcome it is the chance of no event by each of `times`, by default the end
        of follow-up. With `noise=True` the interval is for the subject's own outcome.
        """
        layout = self.posterior.layout
        cohort = layout.align(data, self.facts)
        rng = np.random.default_rng(self.seed) if noise else None
        what = f"survival without {self.effect_scale.outcome}"
        about = f"Predicted {what if layout.family == 'survival' else layout.outcome}"
        table = self.tabulate(self._predictions(cohort, times, rng), level, about)
        return Reach.of(self.facts).mark_subjects(table, cohort)

    def predictive_checks(
        self, data: Cohort, *, folds: int = 10, level: float = 0.95
    ) -> pd.DataFrame:
        """Each subject's outcome beside its prediction by a refit that left the subject out."""
        return held_out_checks(self, cohort_frame(self.model, data), _simulate, folds, level)

    has_density = True

    def log_densities(self, data: Cohort, observed: Floats) -> Iterator[Floats]:
        posterior, layout = self.posterior, self.posterior.layout
        cohort = layout.align(data, self.facts)
        batches = _linear_predictors(posterior, cohort)
        return posterior.predictive.log_densities(cohort.subjects, layout.event, batches)

    def _predictions(
        self, cohort: Cohort, times: Times, rng: Generator | None
    ) -> tuple[pd.DataFrame, Iterator[Floats]]:
        batches = _linear_predictors(self.posterior, cohort)
        return self.posterior.predictive.predictions(
            cohort.keys(), cohort.subjects, batches, times, rng
        )


def _simulate(fit: Fit, cohort: Cohort, rng: Generator) -> Floats:
    assert isinstance(fit, PredictingFit)
    cohort = fit.posterior.layout.align(cohort, fit.facts)
    return np.hstack(list(fit._predictions(cohort, None, rng)[1]))


def _linear_predictors(posterior: Posterior, cohort: Cohort) -> Batches:
    """In the outcome's units, with the variance that gaps and unseen factors add."""
    layout, polynomial = posterior.layout, posterior.polynomial
    covariates = layout.covariate_rows(cohort.subjects)
    modifiers = layout.modifier_rows(cohort.subjects)
    for start in range(0, len(cohort), BATCH):
        batch = np.arange(len(cohort)) // BATCH == start // BATCH
        gaps = layout.gaps(cohort.take(batch))
        own, multipliers = covariates[:, batch], modifiers[:, batch]
        moments = posterior.filling.moments(gaps, own)
        values = polynomial.mean(own, multipliers, gaps, moments)
        extra = polynomial.gap_variance(multipliers, gaps, moments)
        extra += polynomial.latent_variance(multipliers, moments[: values.shape[1]])
        if layout.family == "binary":  # as in the sampler, that variance flattens the curve
            values, extra = values / np.sqrt(1 + extra / LOGISTIC_VARIANCE), 0 * extra
        yield layout.outcome_centre + layout.outcome_scale * values, layout.outcome_scale**2 * extra
