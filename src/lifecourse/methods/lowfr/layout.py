"""How users' names and units map to the standardised arrays that the samplers see."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse.data.accepting import check_times, preparation, ready_to_predict
from lifecourse.data.cohort import Cohort
from lifecourse.data.design import Design
from lifecourse.data.factors import read_variable
from lifecourse.data.storable import Storable
from lifecourse.data.table import Table
from lifecourse.data.times import Time
from lifecourse.methods.lowfr.atoms import Dictionary
from lifecourse.methods.lowfr.kernels.gaps import Gaps, find_gaps
from lifecourse.numerics.arrays import Floats
from lifecourse.results.estimates import check_per
from lifecourse.tables import key_table


@dataclass(frozen=True)
class Modifier(Storable):
    """A covariate that changes the exposures' effects, coded to average zero."""

    name: str
    levels: list[str] | None
    centre: list[float]
    scale: float
    shown: list[str | float]  # the values that tables show by default: levels, or quartiles

    @classmethod
    def learn(cls, table: Table, name: str, levels: list[str] | None) -> Self:
        if levels is not None:
            # Three or more levels get a column each, so that no level is special.
            shares = table.labels(name).value_counts(normalize=True)
            return cls(name, levels, shares[levels[len(levels) == 2 :]].tolist(), 1.0, [*levels])
        values = table.numbers(name)
        if np.unique(values).size == 2:
            return cls(name, None, [values.mean()], np.ptp(values), np.unique(values).tolist())
        quartiles = np.unique(np.quantile(values, [0.25, 0.5, 0.75]))
        shown = quartiles if quartiles.size > 1 else np.array([values.min(), values.max()])
        return cls(name, None, [values.mean()], values.std(ddof=1), shown.tolist())

    def rows(self, table: Table) -> Floats:
        values = read_variable(table, self.name, self.levels)
        if isinstance(values, pd.Categorical):
            values = np.eye(len(values.categories))[values.codes, -len(self.centre) :]
        return ((values.reshape(len(table), -1) - self.centre) / self.scale).T


@dataclass(frozen=True)
class Layout(Storable):
    exposures: list[str]
    times: list[Time]
    logged: list[str]
    outcome: str
    event: str | None
    family: str
    outcome_centre: float
    outcome_scale: float
    centre: Floats  # this and the next three are per cell: exposures by times, flattened
    scale: Floats
    sd: Floats
    iqr: Floats
    lags: Floats
    basis: Floats
    design: Design
    covariate_centre: Floats
    covariate_scale: Floats
    modifiers: list[Modifier]

    @cached_property
    def dictionary(self) -> Dictionary:
        return Dictionary(len(self.exposures), self.basis)

    @property
    def smoother(self) -> Floats:
        """The map from cells to each exposure's coordinates in the time basis."""
        return np.ascontiguousarray(np.kron(np.eye(len(self.exposures)), self.basis.T))

    def cells(self, suffix: str = "") -> pd.DataFrame:
        """The exposure and time of each cell."""
        return key_table(exposure=self.exposures, time=self.times).add_suffix(suffix)

    def step(self, per: str) -> Floats:
        """The standardised size of one SD, unit or interquartile range of each cell."""
        check_per(per)
        return {"sd": self.sd, "unit": 1.0, "iqr": self.iqr}[per] / self.scale

    def covariate_rows(self, table: Table) -> Floats:
        matrix = (self.design.matrix(table) - self.covariate_centre) / self.covariate_scale
        return np.ascontiguousarray(matrix.T)

    def modifier_rows(self, table: Table) -> Floats:
        """Ones for the main effects, then each modifier's columns."""
        return np.vstack([np.ones(len(table)), *(each.rows(table) for each in self.modifiers)])

    def gaps(self, cohort: Cohort) -> Gaps:
        """A cohort's exposures, standardised. A time that it lacks is a missed visit."""
        readings, below = cohort.grid()
        shape = len(cohort), len(self.exposures), len(self.times)
        full, flags = np.full(shape, np.nan), np.zeros(shape, bool)
        places = [self.times.index(time) for time in cohort.times]
        full[:, :, places], flags[:, :, places] = readings, below
        standardised = (full.reshape(len(cohort), -1) - self.centre) / self.scale
        return find_gaps(standardised, flags.reshape(len(cohort), -1))

    def align(self, data: object, facts: Mapping[str, Any]) -> Cohort:
        """New subjects' exposures in the fit's order, once sure that the fit applies to them."""
        columns = self.design.expression.columns
        prepared = preparation(self.exposures, self.logged, facts.get("corrections", {}))
        cohort = ready_to_predict(data, prepared, columns, self.outcome)
        check_times(cohort, self.times)
        cohort.check_whole_spans()
        return cohort.select(times=[time for time in cohort.times if time in self.times])
