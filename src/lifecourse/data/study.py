"""The subjects that a formula can use, and the count of those it cannot."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lifecourse.data.cohort import Cohort
from lifecourse.data.design import Design, check_identified, is_missing
from lifecourse.data.outcome import read_outcome
from lifecourse.data.syntax import formula_columns, split_formula
from lifecourse.data.table import Table
from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Flags, Floats

MIN_SUBJECTS = 10


@dataclass(frozen=True)
class Regression:
    """An outcome and its covariates, for the subjects who can be used."""

    table: Table  # of the subjects used
    used: Flags  # among all subjects
    exclusions: dict[str, int]
    outcome_name: str
    outcome: Floats
    event: str | None  # the level coded as 1, for a binary outcome
    design: Design
    covariates: Floats


@dataclass(frozen=True)
class Study(Regression):
    everyone: Cohort

    @cached_property
    def cohort(self) -> Cohort:
        """Of the subjects used."""
        return self.everyone.take(self.used)


def require_cohort(data: object) -> Cohort:
    if not isinstance(data, Cohort):
        raise InputError(
            f"This model needs a Cohort, not a {type(data).__name__}. Make one with "
            "lc.Cohort.from_wide(...) or lc.Cohort.from_long(...)."
        )
    return data


def ready_to_predict(
    data: object, exposures: list[str], logged: list[str], covariates: list[str], outcome: str
) -> Cohort:
    """New subjects with a fit's exposures in its order, once sure that they were prepared alike."""
    cohort = require_cohort(data).without_columns([*covariates, outcome]).select(exposures)
    cohort.check_readable()
    if differing := sorted((cohort.logged & set(exposures)) ^ set(logged)):
        raise InputError(
            f"log() was applied to {listed(differing)} in only one of the fitted cohort and "
            "the new one. Prepare both the same way."
        )
    require_present(cohort.covariates(covariates), covariates)
    return cohort


def require_present(table: Table, columns: Iterable[str]) -> None:
    for name in columns:
        for position in np.flatnonzero(is_missing(table, name))[:1]:
            raise InputError(
                f"{table.place(name, position)}: the covariate is missing, so this subject "
                "cannot be predicted. Fill it in, or remove the row."
            )


def gather(
    data: object,
    formula: str,
    family: str,
    also: Sequence[str] = (),
    reasons: Callable[[Cohort], Mapping[str, Flags]] = lambda cohort: {},
) -> Study:
    """As `regress`, on a cohort. Those with no exposure measured are left out too."""
    also = [*also, *require_cohort(data).span_columns.values()]
    names = formula_columns(formula, *also)
    cohort = require_cohort(data).without_columns(names)
    table = cohort.covariates(names)
    cohort.check_readable()
    unseen = np.ones(len(cohort), bool)
    unseen[cohort.visit_subjects[~np.isnan(cohort.readings).all(axis=1)]] = False
    lacking = {"no exposure measured": unseen, **reasons(cohort)}
    regression = regress(table, formula, family, also, lacking)
    return Study(**vars(regression), everyone=cohort)


def regress(
    table: Table,
    formula: str,
    family: str,
    also: Sequence[str] = (),
    reasons: Mapping[str, Flags] | None = None,
) -> Regression:
    """Leave out rows that lack a column of the formula or of `also`, or meet one of `reasons`."""
    outcome, covariates = split_formula(formula)
    for name in set(outcome.columns) & set(covariates.columns):
        if len(outcome.columns) == 1:
            raise InputError(f"{name!r} is on both sides of the formula. Remove it from the right.")
    gaps = {
        f"missing {'outcome ' if name in outcome.columns else ''}{name}": is_missing(table, name)
        for name in formula_columns(formula, *also)
    }
    used, exclusions = screen(table, {**gaps, **(reasons or {})})
    table = table.rows(used)
    values, event = read_outcome(outcome, table, family)
    design = Design.learn(covariates, table)
    matrix = design.matrix(table)
    check_identified(design, matrix)
    name = outcome.restore(outcome.aliased)
    return Regression(table, used, exclusions, name, values, event, design, matrix)


def screen(table: Table, reasons: Mapping[str, Flags]) -> tuple[Flags, dict[str, int]]:
    """The rows that meet no reason, and the rest counted under the first that applies."""
    used, exclusions = np.ones(len(table), bool), {}
    for reason, lacking in reasons.items():
        if count := int((used & lacking).sum()):
            exclusions[reason] = count
        used &= ~lacking
    if used.sum() < MIN_SUBJECTS:
        left_out = "".join(f"; {reason}: {count}" for reason, count in exclusions.items())
        raise InputError(
            f"Only {used.sum()} of {len(table)} subjects in {table.source} can be used{left_out}. "
            f"A fit needs at least {MIN_SUBJECTS}."
        )
    return used, exclusions
