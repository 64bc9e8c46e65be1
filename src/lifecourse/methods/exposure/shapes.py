"""The columns that stand for one exposure at one time, and the contrasts along its curve."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lifecourse.errors import InputError
from lifecourse.methods.exposure.model import ExposureRegression
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.numerics.percentiles import percentiles
from lifecourse.regression import quantiles
from lifecourse.regression.censoring import Censored

GRID = np.linspace(0.025, 0.975, 25)  # the quantiles at which a curve is drawn


@dataclass(frozen=True)
class Shape:
    kind: str
    knots: list[float]  # of a spline, or the cut points between quantiles
    levels: list[float]  # the scores that someone has
    floor: float | None  # under which all values share the lowest quantile
    censored: list[Any] | None  # if there are non-detects
    quartiles: list[float]
    sd: float
    grid: list[float]  # where the curve is given; for quantiles, each one's median

    @classmethod
    def learn(
        cls,
        model: ExposureRegression,
        readings: tuple[Floats, Flags],
        values: Floats,
        censored: Censored | None,
        weights: Floats,
    ) -> Self:
        """`values` are the readings with any non-detects filled in."""
        below = readings[1]
        # Under unequal limits only the highest gives an order, as in WQS.
        floor = float(readings[0][below].max()) if below.any() else None
        tail = 0.1 if model.knots == 3 else 0.05
        knots = np.linspace(tail, 1 - tail, model.knots * (model.shape == "spline"))
        found = percentiles(values, np.r_[0.25, 0.5, 0.75, GRID, knots], weights)
        sd = np.sqrt(np.cov(values, aweights=weights, ddof=0) * values.size / (values.size - 1))
        quartiles, grid, placed = np.split(found, [3, 3 + GRID.size])
        filling = list(censored) if censored and below.any() else None
        given = floor, filling, quartiles.tolist(), float(sd)
        shape = cls(model.shape, np.unique(placed).tolist(), [], *given, np.unique(grid).tolist())
        if model.shape != "quantiles":
            return shape
        ranked = shape._ranked(*readings)[:, None]
        shape = replace(
            shape, knots=quantiles.cut_points(ranked, model.quantiles, weights)[0].tolist()
        )
        scores = shape.scores(*readings)
        levels = np.unique(scores)
        medians = [percentiles(values[k], [0.5], weights[k]) for k in scores == levels[:, None]]
        return replace(shape, levels=levels.tolist(), grid=np.ravel(medians).tolist())

    @property
    def iqr(self) -> float:
        return self.quartiles[2] - self.quartiles[0]

    @property
    def interquartile(self) -> float:
        """In the units of `slope`."""
        return (len(self.knots) + 1) / 2 if self.kind == "quantiles" else self.iqr

    def scores(self, readings: Floats, below: Flags) -> Floats:
        return quantiles.score(self._ranked(readings, below)[:, None], np.array([self.knots]))[:, 0]

    def columns(self, readings: Floats, below: Flags, trend: bool = False) -> Floats:
        """Subjects by terms. The `trend` of quantiles is linear in their scores."""
        if self.kind == "quantiles":
            scores = self.scores(readings, below)[:, None]
            if trend:
                return scores
            return 1.0 * (
                np.searchsorted(self.levels, scores, "right") == np.arange(2, len(self.levels) + 1)
            )
        if below.any():
            if not self.censored:
                raise InputError(
                    "The fitted subjects had no non-detects of an exposure, but these have. Give "
                    "them values with substitute_non_detects() (--substitute)."
                )
            readings = Censored(*self.censored).filled(readings, below)
        return self._basis(readings)

    def slope(self) -> Floats:
        """The contrast of the `trend`'s terms that is the effect per unit, or per quantile.

        A spline's is its average slope between the quartiles.
        """
        if self.kind != "spline" or len(self.knots) < 3:
            return np.ones(1)
        ends = np.array(self.quartiles[::2] if self.iqr else [self.knots[0], self.knots[-1]])
        return np.diff(self._basis(ends), axis=0)[0] / np.diff(ends)

    def curve(self) -> Floats:
        """The grid by terms: against the median, or the lowest quantile."""
        if self.kind == "quantiles":
            return np.eye(len(self.levels))[:, 1:]
        return self._basis(np.array(self.grid)) - self._basis(np.array(self.quartiles[1:2]))

    def _ranked(self, readings: Floats, below: Flags) -> Floats:
        floor = -np.inf if self.floor is None else self.floor
        return np.where(below | (readings < floor), -np.inf, readings)

    def _basis(self, values: Floats) -> Floats:
        """The value itself, then the terms of a cubic spline that is straight at both ends."""
        if len(self.knots) < 3:
            return values[:, None]
        knots = np.array(self.knots)
        width = knots[-1] - knots[0]
        cubes = np.maximum((values[:, None] - knots) / width, 0) ** 3
        slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1]) * width**2
        return np.column_stack([values, slopes[:, :-1] - slopes[:, -1:]])
