"""The subjects that a formula can use, and the count of those it cannot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lifecourse.data.cohort import Cohort
from lifecourse.data.design import Design, check_identified, is_missing
from lifecourse.data.outcome import read_outcome
from lifecourse.data.syntax import split_formula
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Flags, Floats

MIN_SUBJECTS = 10


@dataclass(frozen=True)
class Study:
    cohort: Cohort  # of the subjects used
    used: Flags  # among all subjects
    exclusions: dict[str, int]  # each subject counts once, under the first reason that applies
    outcome_name: str
    outcome: Floats
    event: str | None  # the level coded as 1, for a binary outcome
    design: Design
    covariates: Floats


def require_cohort(data: object) -> Cohort:
    if not isinstance(data, Cohort):
        raise InputError(
            f"This model needs a Cohort, not a {type(data).__name__}. Make one with "
            "lc.Cohort.from_wide(...) or lc.Cohort.from_long(...)."
        )
    return data


def gather(data: object, formula: str, family: str, also: Sequence[str] = ()) -> Study:
    """Leave out those who lack the outcome, a covariate, a column in `also`, or all exposures."""
    outcome, covariates = split_formula(formula)
    for name in set(outcome.columns) & set(covariates.columns):
        if len(outcome.columns) == 1:
            raise InputError(f"{name!r} is on both sides of the formula. Remove it from the right.")
    names = list(dict.fromkeys([*outcome.columns, *covariates.columns, *also]))
    cohort = require_cohort(data).without_columns(names)
    table = cohort.covariates(names)

    reasons = {
        f"missing {'outcome ' if name in outcome.columns else ''}{name}": is_missing(table, name)
        for name in names
    }
    cohort.check_readable()
    visited = cohort.visit_subjects[~np.isnan(cohort.readings).all(axis=1)]
    reasons["no exposure measured"] = np.bincount(visited, minlength=len(cohort)) == 0
    used, exclusions = np.ones(len(cohort), bool), {}
    for reason, lacking in reasons.items():
        if count := int((used & lacking).sum()):
            exclusions[reason] = count
        used &= ~lacking
    if used.sum() < MIN_SUBJECTS:
        left_out = "".join(f"; {reason}: {count}" for reason, count in exclusions.items())
        raise InputError(
            f"Only {used.sum()} of {len(cohort)} subjects in {table.source} can be used{left_out}. "
            f"A fit needs at least {MIN_SUBJECTS}."
        )

    cohort = cohort.take(used)
    values, event = read_outcome(outcome, cohort.subjects, family)
    design = Design.learn(covariates, cohort.subjects)
    matrix = design.matrix(cohort.subjects)
    check_identified(design, matrix)
    name = outcome.restore(outcome.aliased)
    return Study(cohort, used, exclusions, name, values, event, design, matrix)
