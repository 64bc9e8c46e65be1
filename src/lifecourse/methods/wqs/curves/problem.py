"""A cohort's exposures as times by exposures by subjects, checked and ready to fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from lifecourse.data.cohort import Cohort
from lifecourse.data.times import time_positions
from lifecourse.errors import InputError
from lifecourse.methods.wqs import limits
from lifecourse.methods.wqs.model import CurveModel, IndexModel
from lifecourse.methods.wqs.tables import by_name
from lifecourse.numerics.arrays import Arrays, Flags, Floats
from lifecourse.regression.families import Response
from lifecourse.regression.frame import CohortFrame, Observations, cohort_frame
from lifecourse.regression.permutation import NullModel, canonical_order
from lifecourse.regression.variance import SampleDesign


@dataclass(frozen=True)
class Problem:
    values: Floats  # NaN where there is no reading; `Timeline.adjust` overwrites them
    response: Response
    covariates: Floats  # subjects by terms, centred but for the intercept
    sample: SampleDesign | None  # of clusters, whose subjects are next to one another
    null: NullModel
    positions: Floats  # of the times
    facts: dict[str, Any]

    @property
    def residuals(self) -> Floats:
        """What the covariates leave of the outcome, in the outcome's SDs."""
        return self.null.pearson * self.null.spread

    def null_residuals(self, count: int, rng: Generator) -> Floats:
        """So many rows like those, but with no association."""
        return self.null.draw(count, rng) * self.null.spread.astype(np.float32)

    def counts(self, present: Flags) -> Arrays:
        """By time and series: the subjects `present`, and any clusters' degrees of freedom."""
        counts = {"subjects": present.sum(axis=2)}
        if self.sample:
            counts["df"] = np.array([self.sample.effective_df(1.0 * rows.T) for rows in present])
        return counts


def gather_subjects(model: CurveModel, data: object) -> CohortFrame:
    """The subjects who can be used. For a mixture, a visit needs every exposure."""

    def reasons(cohort: Cohort) -> dict[str, Flags]:
        whole = cohort.visit_subjects[~np.isnan(cohort.readings).any(axis=1)]
        lacking = np.bincount(whole, minlength=len(cohort)) == 0
        return {"no time with every exposure measured": lacking & isinstance(model, IndexModel)}

    study = cohort_frame(model, data, reasons)
    return replace(study, everyone=study.everyone.select(by_name(study.everyone.exposures)))


def lay_out(study: CohortFrame, values: Floats, seed: int | None) -> Problem:
    """`values` holds the cohort's visits by exposures, scored or standardised."""
    cohort = study.cohort
    subjects, exposures = len(cohort), len(cohort.exposures)
    seen = ~np.isnan(values).all(axis=1)
    visits = np.bincount(cohort.visit_times[seen], minlength=len(cohort.times))
    if visits[visits < limits.fewest_subjects(1, 1)].sum() > visits.sum() / 2:
        raise InputError(
            f"Most visits are at times that fewer than {limits.fewest_subjects(1, 1)} subjects "
            f"share ({visits.sum():,} visits at {np.count_nonzero(visits):,} times). Place them on "
            "a grid with cohort.bin_times(width) (--bin-width)."
        )
    limits.check_memory(subjects, len(cohort.times), exposures, study.covariates.shape[1])
    marks = np.nansum(values * np.sqrt(2 + np.arange(exposures)), axis=1) * (1 + cohort.visit_times)
    marks = np.bincount(cohort.visit_subjects, marks, subjects).round(6)
    limits.check_units(study.sample)
    order, sample = canonical_order(marks, study.response, study.covariates, study.sample)
    grid = np.full((len(cohort.times), exposures, subjects), np.nan)
    grid[cohort.visit_times, :, np.argsort(order)[cohort.visit_subjects]] = values

    response = study.response.take(order)
    centre = np.r_[0, study.covariates[:, 1:].mean(axis=0)]
    covariates = study.covariates[order] - centre
    facts = study.facts() | {
        "seed": seed,
        "exposures": list(cohort.exposures),
        "times": list(cohort.times),
        "logged": sorted(cohort.logged & set(cohort.exposures)),
        "non_detects": int((cohort.below & ~np.isnan(values)).sum()),
        "highest_limits": dict(cohort.highest_limits),
        "outcome_sd": float(response.values.std()),
        "covariate_centre": centre.tolist(),
    }
    null = NullModel.fit(response, covariates, sample)
    null.check()
    return Problem(grid, response, covariates, sample, null, time_positions(cohort.times), facts)


def observations(model: CurveModel, cohort: Cohort) -> Observations:
    return gather_subjects(model, cohort).observations()
