"""A phenotype: how it is read from a table, at the fit and afterwards."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lifecourse.data.answerable import check_events
from lifecourse.data.storable import Storable
from lifecourse.data.syntax import LEARNED, Expression, alias, parse
from lifecourse.data.table import Table
from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.regression.outcome import evaluate, read_outcome

MIN_VALUES = 10


@dataclass(frozen=True)
class Phenotype(Storable):
    name: str
    formula: str
    levels: list[str] | None = None  # of a binary phenotype, the event last
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def named(cls, name: str, table: Table) -> "Phenotype":
        """A column of the table, or else an expression."""
        phenotype = cls(name, f"`{name}`" if name in table.names else name)
        if LEARNED.search(phenotype.expression.aliased) or not phenotype.expression.variables:
            raise InputError(
                f"The phenotype {name!r} must be a column, or a fixed function of columns such as "
                "log(y). The fit does its own centring and scaling."
            )
        return phenotype

    @cached_property
    def expression(self) -> Expression:
        return parse(self.formula)

    def is_observed(self, table: Table) -> Flags:
        return ~np.any([table.is_missing(name) for name in self.expression.columns], axis=0)

    def learn(self, table: Table, binary: bool, standardize: bool) -> "Phenotype":
        """With the levels, or the centre and scale, of its values in `table`."""
        table = table.rows(self.is_observed(table))
        if len(table) < MIN_VALUES:
            raise InputError(
                f"The phenotype {self.name!r} has {len(table)} values in the usable rows of "
                f"{table.source}, and needs {MIN_VALUES}. Leave it out."
            )
        values = self._codes(table) if binary else np.sort(evaluate(self.expression, table))
        distinct = sorted(pd.unique(values))
        if len(distinct) == 1:
            raise InputError(f"The phenotype {self.name!r} is constant. Leave it out.")
        if binary and len(distinct) > 2:
            raise InputError(
                f"The binary phenotype {self.name!r} takes {len(distinct)} values in "
                f"{table.source}: {listed(distinct, 6)}. Recode it to two, leave the cell empty "
                "where it is unknown, or list it as continuous."
            )
        check_events(self.name, values)
        if binary:
            event = read_outcome(self.expression, table, "binary")[1]
            return Phenotype(self.name, self.formula, sorted(distinct, key=lambda x: x == event))
        if len(distinct) == 2:
            raise InputError(f"The phenotype {self.name!r} takes two values. List it as binary.")
        moments = (float(values.mean()), float(values.std(ddof=1))) if standardize else (0.0, 1.0)
        return Phenotype(self.name, self.formula, None, *moments)

    def read(self, table: Table) -> Floats:
        """Its values in their own units, with 1 for an event and NaN where missing."""
        observed, values = self.is_observed(table), np.full(len(table), np.nan)
        if not observed.any():
            return values
        table = table.rows(observed)
        if self.levels is None:
            values[observed] = evaluate(self.expression, table)
            return values
        codes = self._codes(table)
        values[observed] = pd.Index(self.levels).get_indexer(codes)
        unseen = values[observed] < 0
        problem = f"the fit never saw the level {codes[unseen.argmax()]!r}."
        advice = f"Use one of {listed(self.levels)}."
        table.refuse(self.expression.columns[0], unseen, f"{problem} {advice}")
        return values

    def _codes(self, table: Table) -> Floats:
        """Each row's level as text, written as `read_outcome` writes it."""
        expression = self.expression
        variable = expression.variables[0]
        as_labels = variable.factor or not table.is_numeric(variable.column)
        if expression.aliased == alias(0) and as_labels:
            return table.labels(variable.column).to_numpy(object)
        distinct, places = np.unique(evaluate(expression, table), return_inverse=True)
        return np.array([f"{value:g}" for value in distinct], object)[places]
