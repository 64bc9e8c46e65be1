"""How subjects become rows of predictors: covariates, then smooth terms, then curves.

A curve is a spline. With single effects it also has a jump after each cell of times, whose
predictor is the running total of dose up to there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from lifecourse.data.design import Design, read_variable
from lifecourse.data.storable import Storable
from lifecourse.data.table import Table
from lifecourse.data.times import Time
from lifecourse.methods.basofr.histories import Histories
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.splines import b_splines

SPAN_EDGES = ("span start", "span end")


class Smooth(NamedTuple):
    term: str
    edge: int | None  # of the span; None for a covariate
    low: float
    high: float
    size: int

    def basis(self, values: Floats) -> Floats:
        return b_splines(values, self.size, (self.low, self.high))

    def values(self, table: Table, histories: Histories) -> Floats:
        return table.numbers(self.term) if self.edge is None else histories.spans[:, self.edge]


@dataclass(frozen=True)
class Layout(Storable):
    exposures: list[str]
    logged: list[str]
    times: list[Time]  # at which curves are reported
    grid: list[float]  # their positions
    means: list[list[float]]  # exposures by grid
    centred: bool  # whether exposures count from those means or from zero
    sd: list[float]
    iqr: list[float]
    basis_size: int
    cells: int  # usually one for each time; 0 without single effects
    overhang: float  # how far before its first time and after its last a history counts
    span_columns: dict[str, str]
    modifier: str | None
    levels: list[str]  # one empty label without a modifier
    outcome: str
    event: str | None
    design: Design
    terms: list[str]  # the design's, less those that are smooth
    smooths: list[Smooth]

    @cached_property
    def positions(self) -> Floats:
        return np.array(self.grid, float)

    @cached_property
    def widths(self) -> Floats:
        """The share of the time axis that each time stands for."""
        padded = np.pad(self.positions, 1, mode="edge")
        widths = (padded[2:] - padded[:-2]) / 2
        widths[[0, -1]] += self.overhang
        return widths

    @cached_property
    def cell_of(self) -> Integers:
        """By times."""
        return np.arange(len(self.grid)) * self.cells // len(self.grid)

    @cached_property
    def basis(self) -> Floats:
        return b_splines(self.positions, self.basis_size)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The key of each curve: an exposure's levels are together."""
        keys = pd.DataFrame({"exposure": np.repeat(self.exposures, len(self.levels))})
        if self.modifier is None:
            return keys
        return keys.assign(modifier=self.modifier, level=self.levels * len(self.exposures))

    @cached_property
    def blocks(self) -> list[slice]:
        """The predictors of each smooth term, then of each curve."""
        sizes = [smooth.size for smooth in self.smooths] + [self.basis_size] * len(self.curves)
        ends = len(self.terms) + np.cumsum(sizes)
        return [slice(int(end - size), int(end)) for size, end in zip(sizes, ends, strict=True)]

    @property
    def curve_blocks(self) -> list[slice]:
        return self.blocks[len(self.smooths) :]

    @property
    def total_blocks(self) -> list[slice]:
        starts = self.blocks[-1].stop + self.cells * np.arange(len(self.curves))
        return [slice(start, start + self.cells) for start in starts.tolist()]

    @property
    def width(self) -> int:
        return self.total_blocks[-1].stop

    def curve_values(self, coefficients: Floats) -> Floats:
        """Draws by curves by times."""
        shape, stop = (len(coefficients), len(self.curves), -1), self.blocks[-1].stop
        splines = coefficients[:, self.curve_blocks[0].start : stop].reshape(-1, self.basis_size)
        values = (splines @ self.basis.T).reshape(shape)
        if self.cells:
            boxes = coefficients[:, stop:].reshape(shape)[..., ::-1].cumsum(axis=2)
            values += boxes[..., self.cells - 1 - self.cell_of]
        return values

    def subgroups(self, table: Table) -> Integers:
        if self.modifier is None:
            return np.zeros(len(table), int)
        return np.asarray(pd.Categorical(read_variable(table, self.modifier, self.levels)).codes)

    def doses(
        self, table: Table, histories: Histories, centred: bool | None = None
    ) -> Iterator[tuple[int, Integers | slice, Floats]]:
        """In batches: a curve's number, the rows of subjects it applies to, and their doses."""
        subgroups, everyone = self.subgroups(table), np.arange(len(table))
        centred = self.centred if centred is None else centred
        for rows in histories.batches(len(self.grid)):
            for exposure, means in enumerate(np.array(self.means) * centred):
                doses = histories.doses(rows, exposure, self.positions, means, self.overhang)
                if self.modifier is None:
                    yield exposure, rows, doses
                    continue
                for level in range(len(self.levels)):
                    members = subgroups[rows] == level
                    curve = exposure * len(self.levels) + level
                    yield curve, everyone[rows][members], doses[members]

    def predictors(self, table: Table, histories: Histories, centred: bool | None = None) -> Floats:
        """Subjects by predictors, in the data's own units."""
        out = np.zeros((len(table), self.width))
        linear = [self.design.terms.index(term) for term in self.terms]
        out[:, : len(linear)] = self.design.matrix(table)[:, linear]
        for smooth, block in zip(self.smooths, self.blocks, strict=False):
            out[:, block] = smooth.basis(smooth.values(table, histories))
        ends = np.searchsorted(self.cell_of, np.arange(self.cells), "right") - 1
        for curve, rows, doses in self.doses(table, histories, centred):
            out[rows, self.curve_blocks[curve]] = doses @ self.basis
            if self.cells:
                out[rows, self.total_blocks[curve]] = doses.cumsum(axis=1).take(ends, axis=1)
        return out
