"""A formula and its data, as the arrays that every regression starts from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from lifecourse.data.accepting import require_cohort
from lifecourse.data.answerable import MIN_EVENTS, check_events, check_unstacked
from lifecourse.data.cohort import Cohort
from lifecourse.data.design import Design, check_anonymous, check_identified
from lifecourse.data.formula import ModelFormula, split_formula
from lifecourse.data.reach import Reach
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.regression.families import Family, Response
from lifecourse.regression.outcome import check_not_all_censored, choose_family, read_response
from lifecourse.regression.selection import Selection, select, subset_columns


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
    response: Response | None = None  # of a regression: with its weights, offset and follow-up
    weights: Floats | None = None  # of a model that has no `response`
    covariates: Floats | None = None  # of a regression

    @property
    def case_weights(self) -> Floats:
        """Of the rows used, averaging one."""
        given = self.response.weights if self.response else self.weights
        return np.ones(len(self.values)) if given is None else given


@dataclass(frozen=True)
class ModelFrame(Selection):
    """An outcome and its covariates, for the subjects who can be used."""

    table: Table  # of those subjects
    outcome_name: str
    event: str | None  # the level coded as 1, for a binary or survival outcome
    response: Response
    design: Design
    covariates: Floats

    @property
    def outcome(self) -> Floats:
        return self.response.values

    @property
    def family(self) -> Family:
        return self.response.family

    @property
    def data(self) -> Table | Cohort:
        return self.table

    def take(self, rows: Flags) -> "ModelFrame":
        """For one of several regressions, which has only some of the subjects."""
        if rows.all():
            return self
        return replace(
            self,
            response=self.response.take(rows),
            covariates=self.covariates[rows],
            table=self.table.rows(rows),
            sample=self.sample and self.sample.take(rows),
        )

    def _is_yes_or_no(self) -> bool:
        return self.response.offset is None and bool(self.outcome.max() == 1)

    def observations(self) -> Observations:
        values, names = self.outcome[:, None], [self.outcome_name]
        seen = Observations(self.used, values, names, self.units, len(self.table), self.response)
        return seen._replace(covariates=self.covariates)

    def reach(self, exposures: Iterable[str] = ()) -> Reach:
        """Of the covariates, and of these columns."""
        return Reach.learn(self.data, [*exposures, *self.design.expression.columns])

    def facts(self) -> dict[str, Any]:
        """What every fit keeps of its frame."""
        return super().facts() | {
            "outcome": self.outcome_name,
            "event": self.event,
            "events": int(self.outcome.sum()) if self.event else None,
            "family": self.family.name,
            "counts_risks": self.family.name == "count" and self._is_yes_or_no(),
            "design": self.design.to_json(),
            "reach": self.reach().to_json(),
        }


@dataclass(frozen=True)
class CohortFrame(ModelFrame):
    everyone: Cohort

    @cached_property
    def cohort(self) -> Cohort:
        """Of the subjects used."""
        return self.everyone.take(self.used)

    @property
    def data(self) -> Cohort:
        return self.cohort

    def facts(self) -> dict[str, Any]:
        people = {"people": int(self.cohort.first_rows().sum())} if self.everyone.repeated else {}
        return super().facts() | people


def own_columns(model: Formulated) -> list[str]:
    """Those that it names, other than exposures."""
    return [name for name in model.columns() if name not in getattr(model, "exposures", ())]


def cohort_frame(
    model: Formulated,
    data: object,
    reasons: Callable[[Cohort], Mapping[str, Flags]] = lambda cohort: {},
) -> CohortFrame:
    """As `table_frame`, on a cohort. Those with no exposure measured are left out too."""
    spans = list(require_cohort(data).span_columns.values())
    names = list(dict.fromkeys([*own_columns(model), *spans]))
    cohort = require_cohort(data).without_columns(names)
    table = cohort.covariates(list(dict.fromkeys([*names, *subset_columns(model)])))
    cohort.check_readable()
    cohort.check_repeats(getattr(model, "psu", None) or getattr(model, "cluster", None))
    lacking = {f"missing {name}": table.is_missing(name) for name in spans}
    lacking |= {"no exposure measured": ~cohort.measured[0], **reasons(cohort)}
    return CohortFrame(**vars(table_frame(model, table, lacking)), everyone=cohort)


def table_frame(
    model: Formulated, table: Table, reasons: Mapping[str, Flags] | None = None
) -> ModelFrame:
    """Leave out rows that lack the outcome, a covariate or a cluster, or meet one of `reasons`."""
    formula = split_formula(getattr(model, "plain_formula", model.formula))
    outcome, covariates = formula.outcome, formula.covariates
    if len(outcome.columns) == 1 and outcome.columns[0] in covariates.columns:
        raise InputError(
            f"{outcome.columns[0]!r} is on both sides of the formula. Remove it from the right."
        )
    family = _family(model, formula)
    check_unstacked(table, model.columns() + _own_rows(formula, table))
    gaps = {
        f"missing {'outcome ' * (name in formula.outcome_columns)}{name}": table.is_missing(name)
        for name in [*formula.columns, *filter(None, [getattr(model, "modifier", None)])]
    }
    selection = select(model, table, {**gaps, **(reasons or {})})
    if family == "survival":
        check_not_all_censored(outcome, table, selection.used)
    table = table.rows(selection.used)
    response, event = read_response(formula, table, family, selection.weights)
    name = outcome.restore(outcome.aliased) if family != "survival" else outcome.text
    if family != "survival" or response.values.sum() < MIN_EVENTS:
        check_events(name, response.values)
    design = Design.learn(covariates, table)
    check_anonymous(design, table)
    matrix = design.matrix(table)
    check_identified(design, matrix)
    return ModelFrame(
        **vars(selection),
        table=table,
        outcome_name=name,
        event=event,
        response=response,
        design=design,
        covariates=matrix,
    )


def _family(model: Formulated, formula: ModelFormula) -> str:
    options, name = getattr(model, "__dataclass_fields__", {}), type(model).__name__
    offered = options["family"].metadata["words"] if "family" in options else ["auto"]
    if formula.strata and not getattr(model, "STRATIFIES_HAZARDS", False):
        raise InputError(f"{name} has one baseline hazard. Put the strata among the covariates.")
    return choose_family(formula, getattr(model, "family", "auto"), offered, name)


def _own_rows(formula: ModelFormula, table: Table) -> list[str]:
    """With times of entry, a subject may have a row for each period of follow-up."""
    return table.names if len(formula.times) == 2 else []
