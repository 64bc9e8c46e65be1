"""How users' names and units map to the standardised points that the kernel sees."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lifecourse.data.cohort import Cohort
from lifecourse.data.storable import Storable
from lifecourse.data.table import Table
from lifecourse.data.units import to_measured
from lifecourse.methods.bkmr.warps import Warp, features
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.percentiles import percentiles
from lifecourse.regression.censoring import Censored
from lifecourse.regression.mixture import Cell, cell_keys, cell_readings
from lifecourse.regression.modifiers import Subgroups

SHARES = np.arange(1, 100) / 100
NODES = np.arange(0.05, 1, 0.1)  # the quantiles that stand for a numeric modifier's distribution


@dataclass(frozen=True)
class Modifier(Storable):
    """A covariate that is among the kernel's coordinates. Any two of its levels are 2 apart."""

    subgroups: Subgroups
    centre: float
    scale: float
    nodes: list[list[float]]  # its distribution: some values' terms, and their shares
    shares: list[float]

    @classmethod
    def learn(cls, subgroups: Subgroups, table: Table, weights: Floats) -> Self:
        terms, shares = subgroups.terms(table), weights / weights.sum()
        if subgroups.levels:
            count = len(subgroups.levels)
            scale = 0.5 if count == 2 else 0.5**0.5
            return cls(subgroups, 0.5, scale, np.eye(count).tolist(), (shares @ terms).tolist())
        values = terms[:, 1]
        nodes, places = np.unique(values, return_inverse=True)
        shares = np.bincount(places, shares)
        if nodes.size > NODES.size:
            nodes, shares = percentiles(values, NODES, weights), np.full(NODES.size, 1 / NODES.size)
        listed = [[1.0, node] for node in nodes.tolist()]
        return cls(subgroups, values.mean(), values.std(ddof=1), listed, shares.tolist())

    @property
    def shown(self) -> Floats:
        """The terms of the levels or values that tables show."""
        shown = self.subgroups.shown
        return np.eye(len(shown)) if self.subgroups.levels else np.c_[np.ones(len(shown)), shown]

    def coordinates(self, terms: ArrayLike) -> Floats:
        """Coordinates by rows of `terms`. Three or more levels get one each, so none is special."""
        columns = np.array(terms, float).T
        return (columns[len(columns) == 2 :] - self.centre) / self.scale


@dataclass(frozen=True)
class Layout(Storable):
    cells: list[Cell]
    logged: list[str]
    groups: list[str]  # each cell's
    centre: Floats  # of each cell, on the scale that is fitted
    sd: Floats
    percentiles: Floats  # SHARES by cells
    censored: list[Censored]  # each cell's distribution, for its non-detects
    modifiers: list[Modifier]
    warps: list[Warp | None] = field(default_factory=list)  # of each cell, once standardised
    tailed: bool = False  # the points have the exposures' `features`

    @property
    def exposures(self) -> list[str]:
        return list(dict.fromkeys(cell.exposure for cell in self.cells))

    @property
    def warped(self) -> list[str]:
        pairs = zip(self.cells, self.warps, strict=False)
        return list(dict.fromkeys(cell.exposure for cell, warp in pairs if warp))

    @property
    def timed(self) -> bool:
        return self.cells[0].time is not None

    @property
    def group_numbers(self) -> Integers:
        return pd.factorize(np.array(self.groups))[0].astype(np.int64)

    @property
    def modifier_rows(self) -> slice:
        """Of the kernel's, and so of a shape's entries."""
        count = sum(len(each.coordinates(each.nodes)) for each in self.modifiers)
        return slice(len(self.cells), len(self.cells) + count)

    def sets(self, by_time: bool = False) -> tuple[pd.DataFrame, Flags]:
        """The keys of each exposure, or of each at each time, and which cells those are."""
        if by_time and self.timed:
            return cell_keys(self.cells), np.eye(len(self.cells), dtype=bool)
        owners = np.array([cell.exposure for cell in self.cells])
        return pd.DataFrame({"exposure": self.exposures}), owners == np.c_[self.exposures]

    def at(self, shares: Sequence[float] | Floats) -> Floats:
        """Shares by cells: every cell's quantiles, on the scale that is fitted."""
        return np.array([np.interp(shares, SHARES, each) for each in self.percentiles.T]).T

    def measured(self, values: Floats) -> Floats:
        """Rows by cells, in the units that were measured."""
        return to_measured(values, [cell.exposure in self.logged for cell in self.cells])

    def standardised(self, values: Floats, *modifiers: Floats) -> Floats:
        """From rows by cells, and any modifiers' coordinates, to the kernel's rows by points."""
        points = ((values - self.centre) / self.sd).T
        for row, warp in enumerate(self.warps):
            if warp:
                points[row] = warp(points[row])
        extra = [features(points)] * self.tailed
        return np.ascontiguousarray(np.vstack([points, *modifiers, *extra]))

    def filled(self, cohort: Cohort) -> Floats:
        """New subjects by cells, with each non-detect at the mean of all values under its limit."""
        readings, below = cell_readings(cohort, self.cells)
        return np.column_stack(list(map(Censored.filled, self.censored, readings.T, below.T)))

    def points(self, values: Floats, subjects: Table) -> Floats:
        """The kernel's rows by subjects."""
        own = [each.coordinates(each.subgroups.terms(subjects)) for each in self.modifiers]
        return self.standardised(values, *own)
