"""What a fit learned about its predictors: how to code them, and the groups that they form."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.data.design import Design, read_variable
from lifecourse.data.storable import Storable
from lifecourse.data.table import Table
from lifecourse.methods.covreg.subjects import Subjects
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.groups import combinations

MIN_GROUP = 5  # people behind anything that is saved about their values
MAX_VALUES = 20  # of a number that forms groups as a factor does
MAX_POINTS, GRID_ROWS = 12, 600  # a grid thins out, to 3 points, so as to stay near that size


@dataclass(frozen=True)
class Predictor(Storable):
    name: str
    values: list[Any]  # a factor's levels, a number's few values, or a grid
    continuous: bool = False

    @property
    def is_factor(self) -> bool:
        return isinstance(self.values[0], str)

    def codes(self, table: Table) -> Integers:
        """Each row's level, or its nearest value."""
        if self.is_factor:
            levels = pd.Series(read_variable(table, self.name, self.values))
            return levels.cat.codes.to_numpy(int)
        middles = np.convolve(self.values, [0.5, 0.5])[1:-1]
        return np.searchsorted(middles, table.numbers(self.name))


@dataclass(frozen=True)
class Layout(Storable):
    mean: Design
    covariance: Design
    predictors: list[Predictor]
    decimal: str | None

    @classmethod
    def learn(cls, mean: Design, covariance: Design, subjects: Subjects) -> "Layout":
        table, found = subjects.distinct, {}
        for name in table.names:
            levels = mean.levels_of(name) or covariance.levels_of(name)
            values = levels or _plain(np.unique(table.numbers(name)))
            if levels or len(values) <= min(MAX_VALUES, len(subjects.rows) // MIN_GROUP):
                found[name] = Predictor(name, values)
        groups = len(combinations((each.codes(table) for each in found.values()), len(table))[1])
        continuous = [name for name in table.names if name not in found]
        for name in continuous:
            points = min(max(3, int((GRID_ROWS / groups) ** (1 / len(continuous)))), MAX_POINTS)
            found[name] = Predictor(name, _grid(table.numbers(name)[subjects.rows], points), True)
        return cls(mean, covariance, [found[name] for name in table.names], table.decimal)

    @property
    def names(self) -> list[str]:
        return [predictor.name for predictor in self.predictors]

    def keys(self, codes: Integers, places: list[int]) -> pd.DataFrame:
        """The values of the predictors at `places`, from their codes."""
        columns = {
            self.names[place]: np.array(self.predictors[place].values)[column]
            for place, column in zip(places, codes.T, strict=True)
        }
        return pd.DataFrame(columns, range(len(codes)))

    def designs(self, rows: Table | pd.DataFrame) -> tuple[Floats, Floats]:
        table = rows if isinstance(rows, Table) else Table(rows, "the groups", self.decimal)
        return self.mean.matrix(table), self.covariance.matrix(table)


@dataclass(frozen=True)
class Coded:
    """People in a layout's terms. Codes and designs have a row per distinct row of theirs."""

    layout: Layout
    subjects: Subjects

    @cached_property
    def codes(self) -> Integers:
        table = self.subjects.distinct
        columns = [predictor.codes(table) for predictor in self.layout.predictors]
        return np.array(columns, int).reshape(len(columns), len(table)).T

    @cached_property
    def designs(self) -> tuple[Floats, Floats]:
        return self.layout.designs(self.subjects.distinct)


def describe_group(keys: Mapping[Hashable, object] | pd.Series) -> str:
    """Such as "sex male, age 40", from a mapping of predictors to values."""
    return ", ".join(f"{name} {value}" for name, value in keys.items()) or "everyone"


def _grid(values: Floats, points: int) -> list[Any]:
    """Evenly spaced quantiles, rounded as far as their spacing allows."""
    grid = np.unique(np.quantile(values, (np.arange(points) + 0.5) / points))
    gap = np.diff(grid).min(initial=np.ptp(values))
    first = -math.floor(math.log10(gap)) if gap else 0
    for decimals in range(first, first + 6):
        rounded = grid.round(decimals)
        if values.min() <= rounded[0] and rounded[-1] <= values.max():
            return _plain(np.unique(rounded))
    return _plain(grid)


def _plain(numbers: Floats) -> list[Any]:
    whole = (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**53
    return list((numbers.astype(np.int64) if whole else numbers).tolist())
