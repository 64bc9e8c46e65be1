"""How subjects become rows of predictors: covariates, then smooth terms, then curves.

A curve is a spline. With single effects it also has a jump after each cell of times, whose
predictor is the running total of dose up to there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from lifecourse.data.design import Design, read_variable
from lifecourse.data.storable import Storable
from lifecourse.data.table import Table
from lifecourse.data.times import Time
from lifecourse.methods.basofr.filling import Filler, Round
from lifecourse.methods.basofr.histories import AT_ONCE, Histories
from lifecourse.methods.basofr.persistence import Persistence
from lifecourse.methods.basofr.products import Columns
from lifecourse.methods.basofr.timeline import Timeline
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.batches import batches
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


class Stretch(NamedTuple):
    """A curve's columns for some times: their doses or, if fewer, the predictors they reach."""

    times: slice
    reach: Floats | None  # from the doses to the columns
    mixing: Floats  # from the columns to the curve's predictors

    def columns(self, doses: Floats) -> Floats:
        return doses[:, self.times] if self.reach is None else doses[:, self.times] @ self.reach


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
    timeline: Timeline | None = None
    lagged: bool = False  # whether the times are the lags of a series
    persistence: list[Persistence] | None = None  # by exposures; without it, gaps are straight
    filling: list[Round] | None = None  # if there were gaps, and anything else to fill them from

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

    @property
    def since(self) -> Integers:
        return self.timeline.since if self.timeline else np.zeros(0, int)

    @property
    def exposure_predictors(self) -> Flags:
        """Exposures by predictors: whether it belongs to one of that exposure's curves."""
        curves = np.arange(len(self.curves))
        owners = np.r_[curves.repeat(self.basis_size), curves.repeat(self.cells)]
        owners = np.pad(
            owners // len(self.levels), (self.curve_blocks[0].start, 0), constant_values=-1
        )
        return owners == np.arange(len(self.exposures))[:, None]

    @property
    def joined(self) -> list[str]:
        """The exposures whose readings are too far apart to show what a gap hides."""
        pairs = zip(self.exposures, self.persistence or [], strict=False)
        return [name for name, each in pairs if not each.knots]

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
        if self.filling:
            histories = self.filler(table, histories).expecting(self.filling)
        for rows in batches(len(table), len(self.grid), AT_ONCE):
            for exposure in range(len(self.exposures)):
                doses = self._doses(histories, rows, exposure, centred)
                if self.modifier is None:
                    yield exposure, rows, doses
                    continue
                for level in range(len(self.levels)):
                    members = subgroups[rows] == level
                    curve = exposure * len(self.levels) + level
                    yield curve, everyone[rows][members], doses[members]

    def _doses(self, histories: Histories, rows: slice, exposure: int, centred: bool) -> Floats:
        means = np.array(self.means[exposure])
        counted_from = partial(histories.doses, rows, exposure, self.positions)
        if not self.persistence:
            return counted_from(centred * means, self.overhang)
        doses = counted_from(means, self.overhang, self.persistence[exposure])
        if not centred:  # it is the departure from the mean that persists
            doses += counted_from(0 * means, self.overhang) - counted_from(means, self.overhang)
        return doses

    def filler(self, table: Table, histories: Histories) -> Filler:
        covariates, means = self.covariates(table, histories), np.array(self.means)
        return Filler(histories, covariates, self.positions, means, self.basis_size)

    def covariates(self, table: Table, histories: Histories) -> Floats:
        """Subjects by the predictors that come before the curves'."""
        linear = [self.design.terms.index(term) for term in self.terms]
        bases = [smooth.basis(smooth.values(table, histories)) for smooth in self.smooths]
        return np.hstack([self.design.matrix(table)[:, linear], *bases])

    def columns(
        self, table: Table, histories: Histories, centred: bool | None = None, whole: bool = False
    ) -> tuple[Columns, Floats]:
        """Subjects' columns in the data's own units, and the matrix from those to the predictors.

        Unless `whole`, the doses that come during a timeline are kept apart.
        """
        first, count, since = self.curve_blocks[0].start, len(self.curves), self.since
        since = since[: 0 if whole else None]
        known = len(self.grid) - since.size
        edges = [0, *known + np.unique(since, return_index=True)[1], len(self.grid)]
        parts = [self._stretch(slice(*each)) for each in pairwise(edges)]
        sizes = [len(part.mixing) for part in parts]
        early = np.zeros((len(table), first + count * sizes[0]))
        late = np.zeros((len(table), count * sum(sizes[1:])))
        early[:, :first] = self.covariates(table, histories)
        starts, laters = np.split(early[:, first:], count, axis=1), np.split(late, count, axis=1)
        for curve, rows, doses in self.doses(table, histories, centred):
            starts[curve][rows], *others = (part.columns(doses) for part in parts)
            laters[curve][rows] = np.hstack([doses[:, :0], *others])

        mixing = [np.eye(first, self.width)]
        for some in (parts[:1], parts[1:]):
            for blocks in zip(self.curve_blocks, self.total_blocks, strict=True):
                for part in some:
                    mixing.append(np.zeros((len(part.mixing), self.width)))
                    mixing[-1][:, np.r_[blocks]] = part.mixing
        periods = np.tile(np.unique(since).repeat(sizes[1:]), count)
        return Columns(early, late, periods), np.vstack(mixing)

    def _stretch(self, times: slice) -> Stretch:
        reach = np.hstack([self.basis[times], self.cell_of[times, None] <= np.arange(self.cells)])
        # Every later running total takes in all of these doses, just as the last one's does.
        alike = np.arange(reach.shape[1]).clip(
            max=self.basis_size + self.cell_of[times].max(initial=0)
        )
        reached = np.unique(alike[(reach > 1e-12).any(axis=0)])
        if reached.size >= len(reach):
            return Stretch(times, None, reach)
        return Stretch(times, reach[:, reached], 1.0 * (reached[:, None] == alike))
