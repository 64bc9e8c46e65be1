"""The covariates as the imputation sees them: on the formula's scales, and derived alike."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula

from lifecourse.data import expressions
from lifecourse.data.design import Design
from lifecourse.data.factors import find_levels
from lifecourse.data.syntax import ALIAS, Expression
from lifecourse.data.syntax import Variable as Column
from lifecourse.data.table import Table
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.regression.chained import Variable

MIN_AGREEING = 5  # groups with two observed rows, to show that a covariate is the group's
MIN_VALUES = 20  # distinct ones, to show that one column is worked out from another


class Terms(NamedTuple):
    """What some formulas make of their columns."""

    factors: set[str]
    transforms: dict[str, list[Expression]]  # of one column each, such as log(x) or ns(x, 3)
    pairs: list[tuple[str, str]]  # that interact

    @classmethod
    def of(cls, formulas: Iterable[Expression]) -> "Terms":
        found = cls(set(), {}, [])
        for formula in formulas:
            found.factors.update(each.column for each in formula.variables if each.factor)
            for term in Formula(formula.aliased):
                named = {each.expr: _columns(formula, each.expr) for each in term.factors}
                found.pairs.extend(combinations(sorted(set().union(*named.values())), 2))
                for code, columns in named.items():
                    if len(columns) == 1:
                        own = found.transforms.setdefault(min(columns), [])
                        own += {replace(formula, aliased=code)} - set(own)
        return found

    def variable(
        self, name: str, table: Table, missing: Flags, groupings: Sequence[Integers]
    ) -> Variable:
        """`table` has some value in each gap."""
        values, levels = self._values(name, table)
        units = _shared_by(values, missing, groupings) if missing.any() else None
        if levels:
            return Variable(name, np.eye(levels)[values, levels > 1 :], missing, values, units)
        made = [
            values[:, None]
            if ALIAS.fullmatch(each.aliased)
            else Design.learn(each, table).matrix(table)[:, 1:]
            for each in self.transforms.get(name, [])
        ]
        # Donors are matched on the first term: a lone log(x), but otherwise x itself.
        terms = np.hstack([values[:, None], *(each for each in made if each.base is not values)])
        alone = len(made) == 1 and terms.shape[1] == 2 and _is_monotone(*terms.T)
        return Variable(name, terms[:, 1:] if alone else _untangled(terms), missing, None, units)

    def follows(self, name: str, source: str, table: Table) -> bool:
        """Whether a column is, say, the square or the category of another, in these rows."""
        (values, levels), (own, own_levels) = (self._values(n, table) for n in (name, source))
        steps = np.diff(values[order := np.argsort(own, kind="stable")])
        if steps[np.diff(own[order]) == 0].any() or not steps.any():
            return False
        if np.unique(own).size <= len(table) / MIN_AGREEING:  # so that ties are evidence enough
            return True
        turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
        few = np.count_nonzero(steps) <= levels if levels else turns <= 1
        return bool(few and not own_levels and np.unique(own).size >= MIN_VALUES)

    def _values(self, name: str, table: Table) -> tuple[Floats | Integers, int]:
        """Numbers, or else codes and the number of levels. Two values are two levels."""
        if find_levels(table, Column(name, name, name in self.factors, None)) is None:
            values = table.numbers(name)
            if np.unique(values).size > 2:
                return values, 0
        found, levels = pd.factorize(table.labels(name), sort=True)
        return found, len(levels)


def derived_from(table: Table, covariates: Sequence[str]) -> dict[str, str]:
    """The expression of each covariate that `derive=` made from another, in the order made."""
    made = {
        each["column"]: each["expression"]
        for each in table.steps
        if each["step"] == "derive" and not each["replaces"]
    }
    return {
        name: text
        for name, text in made.items()
        if name in covariates
        and set(table.names) >= (sources := set(expressions.columns(text)))
        and sources & set(covariates)
    }


def _columns(formula: Expression, code: str) -> set[str]:
    return {formula.variables[int(place)].column for place in ALIAS.findall(code)}


def _untangled(terms: Floats) -> Floats:
    """What each adds to those before it. A ridge would merge a year with its square."""
    centred = terms - terms.mean(axis=0)
    added, triangle = np.linalg.qr(centred)
    kept = np.abs(triangle.diagonal()) > 1e-7 * np.linalg.norm(centred, axis=0)
    return (added * triangle.diagonal())[:, kept]


def _is_monotone(values: Floats, transformed: Floats) -> bool:
    """Strictly, and to rounding error."""
    steps = np.diff(transformed[np.unique(values, return_index=True)[1]])
    return bool((steps > 0).all() or (steps < 0).all())


def _shared_by(values: Floats, missing: Flags, groupings: Sequence[Integers]) -> Integers | None:
    """The largest groups within which the observed values never differ."""
    for groups in sorted(groupings, key=np.max):
        seen = pd.Series(values[~missing]).groupby(groups[~missing])
        if seen.nunique().max() == 1 and (seen.size() > 1).sum() >= MIN_AGREEING:
            return groups
    return None
