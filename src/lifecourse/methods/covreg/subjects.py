"""From a table to the people whom a model can use.

Formulas are worked out on the distinct rows of predictors, so that a million people in a few
groups cost little more than a few people do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from lifecourse.data.answerable import check_unstacked
from lifecourse.data.design import Design
from lifecourse.data.syntax import parse
from lifecourse.data.table import Table, as_table
from lifecourse.errors import InputError
from lifecourse.methods.covreg.cells import Cells, collapse
from lifecourse.methods.covreg.model import CovarianceRegression
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.groups import combinations
from lifecourse.regression.frame import Observations
from lifecourse.regression.outcome import evaluate
from lifecourse.regression.selection import screen


@dataclass(frozen=True)
class Subjects:
    source: Table
    used: Flags  # among its rows
    exclusions: dict[str, int]
    distinct: Table  # the distinct rows of predictors
    rows: Integers  # each person's among those
    values: Floats  # people by outcomes, NaN where missing

    @classmethod
    def read(cls, model: CovarianceRegression, data: object, fitting: bool = False) -> "Subjects":
        """Leave out those who lack a predictor or every outcome. Only `fitting` needs many."""
        table = as_table(data)
        distinct, rows = distinct_rows(table, model.predictors())
        reasons = {f"missing {name}": distinct.is_missing(name)[rows] for name in distinct.names}
        values = read_outcomes(model, table, _meet_none(reasons, len(table)))
        gaps = np.isnan(values)
        reasons["no outcome measured"] = np.asarray(gaps.all(axis=1))
        if model.incomplete == "drop":
            reasons |= {f"missing outcome {y}": gaps[:, j] for j, y in enumerate(model.outcomes)}
        used, exclusions = _meet_none(reasons, len(table)), dict[str, int]()
        if fitting:
            check_unstacked(table, model.columns())
            used, exclusions = screen(table, reasons)
        elif not used.any():
            raise InputError(f"No row of {table.source} has the model's predictors and outcomes.")
        kept = np.bincount(rows[used], minlength=len(distinct)) > 0
        rows = (kept.cumsum() - 1)[rows[used]]
        return cls(table, used, exclusions, distinct.rows(kept), rows, values[used])

    @cached_property
    def counts(self) -> Integers:
        """Of the people at each distinct row."""
        return np.bincount(self.rows)

    @cached_property
    def people(self) -> Table:
        """The predictors, with a row for each person."""
        return self.distinct.rows(self.rows)

    @cached_property
    def cells(self) -> Cells:
        return collapse(self.rows, self.values)

    def observations(self, outcomes: Sequence[str]) -> Observations:
        count = len(self.rows)
        return Observations(self.used, self.values, list(outcomes), np.arange(count), count)

    def learn(self, formula: str) -> Design:
        """Knots and centres, if the formula has any, come from everyone and not from each row."""
        design = Design.learn(parse(formula), self.distinct)
        if design.state:
            design = Design.learn(design.expression, self.people)
        for name in design.expression.columns:
            if design.levels_of(name) is None:
                self.source.numbers(name)  # a survey's codes show only among everyone's values
        return design


def _meet_none(reasons: dict[str, Flags], size: int) -> Flags:
    return ~reduce(np.logical_or, reasons.values(), np.zeros(size, bool))


def distinct_rows(table: Table, names: list[str]) -> tuple[Table, Integers]:
    """The distinct rows of these columns, and which of them each row is."""
    codes = (pd.factorize(table.column(name), sort=True)[0] + 1 for name in names)
    rows, examples = combinations(codes, len(table))
    return replace(table, frame=table.frame[names]).rows(examples), rows


def complete_rows(table: Table, names: list[str]) -> tuple[Table, Integers]:
    """As `distinct_rows`, where each row must have an answer."""
    distinct, rows = distinct_rows(table, names)
    for name in names:
        problem = "the predictor is missing. Fill it in, or remove the row."
        distinct.refuse(name, distinct.is_missing(name), problem)
    return distinct, rows


def read_outcomes(model: CovarianceRegression, table: Table, wanted: Flags) -> Floats:
    """Rows by outcomes, with NaN where one is missing or the row is not wanted."""
    values = np.full((len(table), len(model.outcomes)), np.nan, order="F")
    for column, text in zip(values.T, model.outcomes, strict=True):
        expression = parse(text)
        numbers = {name: table.numbers(name) for name in expression.columns}
        present = np.all([wanted, *(~np.isnan(each) for each in numbers.values())], axis=0)
        if present.any():
            narrow = replace(table, frame=pd.DataFrame(numbers, table.frame.index), decimal=".")
            column[present] = evaluate(expression, narrow.rows(present))
    return values
