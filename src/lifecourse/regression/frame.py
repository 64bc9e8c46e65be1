"""The subjects that a formula can use, and the count of those it cannot."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lifecourse.data.answerable import check_events, check_unstacked
from lifecourse.data.cohort import Cohort
from lifecourse.data.design import Design, check_anonymous, check_identified
from lifecourse.data.reach import Reach
from lifecourse.data.syntax import formula_columns, split_formula
from lifecourse.data.table import MIN_SUBJECTS, Table, as_table
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.regression.outcome import read_outcome


class Observations(NamedTuple):
    """What held-out predictions are judged against."""

    used: Flags  # among all rows
    values: Floats  # rows used by outcomes; NaN where missing
    names: list[str]
    clusters: Integers  # from 0, for the rows used; one cluster's rows are not independent
    subjects: int


def rows_of(data: Cohort | Table, which: Flags) -> Any:
    """Of data that a model has accepted: in a part of them, a real value may look like a code."""
    if isinstance(data, Table):
        return data.rows(which).trusting(data.names)
    part = data.take(which)
    return replace(part, subjects=part.subjects.trusting(part.subjects.names))


@dataclass(frozen=True)
class ModelFrame:
    """An outcome and its covariates, for the subjects who can be used."""

    table: Table  # of the subjects used
    used: Flags  # among all subjects
    exclusions: dict[str, int]
    outcome_name: str
    outcome: Floats
    event: str | None  # the level coded as 1, for a binary outcome
    design: Design
    covariates: Floats

    def observations(self, cluster: str | None = None) -> Observations:
        rows = np.arange(len(self.table))
        clusters = pd.factorize(self.table.labels(cluster))[0] if cluster else rows
        return Observations(
            self.used, self.outcome[:, None], [self.outcome_name], clusters, rows.size
        )

    def reach(self, exposures: Iterable[str] = ()) -> Reach:
        """Of the covariates, and of these columns."""
        return Reach.learn(self.table, [*exposures, *self.design.expression.columns])


@dataclass(frozen=True)
class CohortFrame(ModelFrame):
    everyone: Cohort

    @cached_property
    def cohort(self) -> Cohort:
        """Of the subjects used."""
        return self.everyone.take(self.used)

    def reach(self, exposures: Iterable[str] = ()) -> Reach:
        return Reach.learn(self.cohort, [*exposures, *self.design.expression.columns])


def require_cohort(data: object) -> Cohort:
    if not isinstance(data, Cohort):
        raise InputError(
            f"This model needs a Cohort, not a {type(data).__name__}. Make one with "
            "lc.Cohort.from_wide(...) or lc.Cohort.from_long(...)."
        )
    return data


def require_table(data: object) -> Table:
    if isinstance(data, Cohort):
        raise InputError("This model needs a table, not a Cohort. Give it the file or the frame.")
    return as_table(data)


def ready_to_predict(
    data: object, prepared: Mapping[str, str], covariates: list[str], outcome: str
) -> Cohort:
    """New subjects with a fit's exposures in its order, once sure that they were prepared alike.

    `prepared` is the `preparation` of the fit's exposures.
    """
    cohort = require_cohort(data).without_columns([*covariates, outcome]).select(list(prepared))
    cohort.check_readable()
    for name, how in preparation(cohort.exposures, cohort.logged, cohort.corrections).items():
        if how != prepared[name]:
            raise InputError(
                f"In the fit {name!r} is {prepared[name]}, but in the new cohort it is {how}. "
                "Prepare both the same way."
            )
    require_present(cohort.covariates(covariates), covariates)
    return cohort


def preparation(
    exposures: Iterable[str], logged: Container[str], corrections: Mapping[str, str]
) -> dict[str, str]:
    """The scale that each exposure is on, in words."""
    return {
        name: corrections.get(name, "as measured") + ", and log() was applied" * (name in logged)
        for name in exposures
    }


def require_present(table: Table, columns: Iterable[str]) -> None:
    for name in columns:
        if (faulty := table.is_missing(name)).any():
            position = int(faulty.argmax())
            raise InputError(
                f"{table.place(name, position)}: the covariate is missing, so this subject "
                "cannot be predicted. Fill it in, or remove the row."
            )


def gather_cohort(
    data: object,
    formula: str,
    family: str,
    also: Sequence[str] = (),
    reasons: Callable[[Cohort], Mapping[str, Flags]] = lambda cohort: {},
) -> CohortFrame:
    """As `gather_table`, on a cohort. Those with no exposure measured are left out too."""
    also = [*also, *require_cohort(data).span_columns.values()]
    names = formula_columns(formula, *also)
    cohort = require_cohort(data).without_columns(names)
    table = cohort.covariates(names)
    cohort.check_readable()
    unseen = np.ones(len(cohort), bool)
    unseen[cohort.visit_subjects[~np.isnan(cohort.readings).all(axis=1)]] = False
    lacking = {"no exposure measured": unseen, **reasons(cohort)}
    study = gather_table(table, formula, family, also, lacking)
    return CohortFrame(**vars(study), everyone=cohort)


def gather_table(
    table: Table,
    formula: str,
    family: str,
    also: Sequence[str] = (),
    reasons: Mapping[str, Flags] | None = None,
) -> ModelFrame:
    """Leave out rows that lack a column of the formula or of `also`, or meet one of `reasons`."""
    outcome, covariates = split_formula(formula)
    for name in set(outcome.columns) & set(covariates.columns):
        if len(outcome.columns) == 1:
            raise InputError(f"{name!r} is on both sides of the formula. Remove it from the right.")
    check_unstacked(table, formula_columns(formula, *also))
    gaps = {
        f"missing {'outcome ' if name in outcome.columns else ''}{name}": table.is_missing(name)
        for name in formula_columns(formula, *also)
    }
    used, exclusions = screen(table, {**gaps, **(reasons or {})})
    table = table.rows(used)
    values, event = read_outcome(outcome, table, family)
    name = outcome.restore(outcome.aliased)
    check_events(name, values)
    design = Design.learn(covariates, table)
    check_anonymous(design, table)
    matrix = design.matrix(table)
    check_identified(design, matrix)
    return ModelFrame(table, used, exclusions, name, values, event, design, matrix)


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
