"""A cohort's exposures as times by exposures by subjects, checked and ready to fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lifecourse.data.cohort import Cohort
from lifecourse.data.study import CohortStudy, gather_cohort
from lifecourse.data.times import time_positions
from lifecourse.errors import InputError
from lifecourse.methods.wqs import limits
from lifecourse.methods.wqs.model import CurveModel, IndexModel
from lifecourse.methods.wqs.permutation import NullModel, canonical_order, check_events
from lifecourse.methods.wqs.prediction import study_facts
from lifecourse.methods.wqs.tables import by_name
from lifecourse.numerics.arrays import Flags, Floats


@dataclass(frozen=True)
class Problem:
    values: Floats  # NaN where there is no reading; `Timeline.adjust` overwrites them
    outcome: Floats
    covariates: Floats  # subjects by terms, centred but for the intercept
    null: NullModel
    positions: Floats  # of the times
    facts: dict[str, Any]

    @property
    def residuals(self) -> Floats:
        """What the covariates leave of the outcome, in the outcome's SDs."""
        return self.null.pearson * self.null.spread


def gather_subjects(model: CurveModel, data: object) -> CohortStudy:
    """The subjects who can be used. For a mixture, a visit needs every exposure."""

    def reasons(cohort: Cohort) -> dict[str, Flags]:
        whole = cohort.visit_subjects[~np.isnan(cohort.readings).any(axis=1)]
        lacking = np.bincount(whole, minlength=len(cohort)) == 0
        return {"no time with every exposure measured": lacking & isinstance(model, IndexModel)}

    study = gather_cohort(data, model.formula, "auto", reasons=reasons)
    check_events(study)
    return replace(study, everyone=study.everyone.select(by_name(study.everyone.exposures)))


def floored(cohort: Cohort) -> Floats:
    """The readings, with -inf for a non-detect so that it falls in the lowest quantile.

    A bin's average of non-detects and detected values is above the limit, and keeps its place.
    """
    if not cohort.binned:
        return np.where(cohort.below, -np.inf, cohort.readings)
    lowest = np.fmin.reduce(cohort.readings, axis=0, initial=np.inf)
    at_limit = np.isclose(cohort.readings, lowest, rtol=1e-9, atol=0)
    return np.where(cohort.below & at_limit, -np.inf, cohort.readings)


def lay_out(study: CohortStudy, values: Floats, seed: int | None) -> Problem:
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
    order = canonical_order(marks, study.outcome, study.covariates.T)
    grid = np.full((len(cohort.times), exposures, subjects), np.nan)
    grid[cohort.visit_times, :, np.argsort(order)[cohort.visit_subjects]] = values

    family, outcome = "binary" if study.event else "gaussian", study.outcome[order]
    centre = np.r_[0, study.covariates[:, 1:].mean(axis=0)]
    covariates = study.covariates[order] - centre
    facts = study_facts(study, family, seed) | {
        "exposures": list(cohort.exposures),
        "times": list(cohort.times),
        "logged": sorted(cohort.logged & set(cohort.exposures)),
        "non_detects": int((cohort.below & ~np.isnan(values)).sum()),
        "outcome_sd": float(outcome.std()),
        "covariate_centre": centre.tolist(),
    }
    null = NullModel.fit(family, covariates, outcome, np.ones(subjects))
    return Problem(grid, outcome, covariates, null, time_positions(cohort.times), facts)
