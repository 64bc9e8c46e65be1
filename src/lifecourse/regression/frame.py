"""A formula and its data, as the arrays that every regression starts from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from lifecourse.data.accepting import require_cohort
from lifecourse.data.answerable import check_events, check_unstacked
from lifecourse.data.cohort import Cohort
from lifecourse.data.design import Design, check_anonymous, check_identified
from lifecourse.data.reach import Reach
from lifecourse.data.syntax import split_formula
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.regression.families import FAMILIES, Family, Response
from lifecourse.regression.outcome import read_outcome
from lifecourse.regression.selection import Selection, select


class Formulated(Protocol):
    """A model with a formula. It may have a `family` and the fields of a design too."""

    @property
    def formula(self) -> str: ...

    def columns(self) -> list[str]: ...


class Observations(NamedTuple):
    """What held-out predictions are judged against."""

    used: Flags  # among all rows
    values: Floats  # rows used by outcomes; NaN where missing
    names: list[str]
    clusters: Integers  # from 0, for the rows used; one cluster's rows are not independent
    subjects: int


@dataclass(frozen=True)
class ModelFrame(Selection):
    """An outcome and its covariates, for the subjects who can be used."""

    table: Table  # of those subjects
    outcome_name: str
    event: str | None  # the level coded as 1, for a binary outcome
    response: Response
    design: Design
    covariates: Floats

    @property
    def outcome(self) -> Floats:
        return self.response.values

    @property
    def family(self) -> Family:
        return self.response.family

    def observations(self) -> Observations:
        count = len(self.table)
        clusters = self.clusters if self.clusters.size else np.arange(count)
        return Observations(self.used, self.outcome[:, None], [self.outcome_name], clusters, count)

    def reach(self, exposures: Iterable[str] = ()) -> Reach:
        """Of the covariates, and of these columns."""
        return Reach.learn(self.table, [*exposures, *self.design.expression.columns])

    def facts(self) -> dict[str, Any]:
        """What every fit keeps of its frame."""
        return {
            "n_subjects": len(self.table),
            "exclusions": self.exclusions,
            "outcome": self.outcome_name,
            "event": self.event,
            "events": int(self.outcome.sum()) if self.event else None,
            "family": self.family.name,
            "design": self.design.to_json(),
            "clusters": int(self.clusters.max(initial=-1)) + 1,
            "reach": self.reach().to_json(),
        }


@dataclass(frozen=True)
class CohortFrame(ModelFrame):
    everyone: Cohort

    @cached_property
    def cohort(self) -> Cohort:
        """Of the subjects used."""
        return self.everyone.take(self.used)

    def reach(self, exposures: Iterable[str] = ()) -> Reach:
        return Reach.learn(self.cohort, [*exposures, *self.design.expression.columns])


def cohort_frame(
    model: Formulated,
    data: object,
    reasons: Callable[[Cohort], Mapping[str, Flags]] = lambda cohort: {},
) -> CohortFrame:
    """As `table_frame`, on a cohort. Those with no exposure measured are left out too."""
    spans = list(require_cohort(data).span_columns.values())
    names = list(dict.fromkeys([*model.columns(), *spans]))
    cohort = require_cohort(data).without_columns(names)
    table = cohort.covariates(names)
    cohort.check_readable()
    unseen = np.ones(len(cohort), bool)
    unseen[cohort.visit_subjects[~np.isnan(cohort.readings).all(axis=1)]] = False
    lacking = {f"missing {name}": table.is_missing(name) for name in spans}
    lacking |= {"no exposure measured": unseen, **reasons(cohort)}
    return CohortFrame(**vars(table_frame(model, table, lacking)), everyone=cohort)


def table_frame(
    model: Formulated, table: Table, reasons: Mapping[str, Flags] | None = None
) -> ModelFrame:
    """Leave out rows that lack the outcome, a covariate or a cluster, or meet one of `reasons`."""
    outcome, covariates = split_formula(getattr(model, "plain_formula", model.formula))
    if len(outcome.columns) == 1 and outcome.columns[0] in covariates.columns:
        raise InputError(
            f"{outcome.columns[0]!r} is on both sides of the formula. Remove it from the right."
        )
    check_unstacked(table, model.columns())
    others = [getattr(model, name, None) for name in ("modifier", "cluster")]
    gaps = {
        f"missing {'outcome ' * (name in outcome.columns)}{name}": table.is_missing(name)
        for name in [*outcome.columns, *covariates.columns, *filter(None, others)]
    }
    selection = select(model, table, {**gaps, **(reasons or {})})
    table, asked = table.rows(selection.used), getattr(model, "family", "auto")
    values, event = read_outcome(outcome, table, asked)
    name = outcome.restore(outcome.aliased)
    check_events(name, values)
    family = FAMILIES["binary" if event else asked.replace("auto", "gaussian")]
    design = Design.learn(covariates, table)
    check_anonymous(design, table)
    matrix = design.matrix(table)
    check_identified(design, matrix)
    response = Response(family, values, selection.weights)
    return ModelFrame(
        **vars(selection),
        table=table,
        outcome_name=name,
        event=event,
        response=response,
        design=design,
        covariates=matrix,
    )
