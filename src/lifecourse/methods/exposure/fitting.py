"""From a model and its data to a fit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from lifecourse.data.answerable import MIN_EVENTS
from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.methods.exposure.model import ExposureRegression
from lifecourse.methods.exposure.result import ExposureFit
from lifecourse.methods.exposure.shapes import Shape
from lifecourse.numerics.arrays import Arrays, Flags, Floats
from lifecourse.regression.adjusted import Adjusted, adjust
from lifecourse.regression.censoring import MIN_DETECTED, Censored, fill
from lifecourse.regression.frame import ModelFrame, Observations
from lifecourse.regression.glm import decompose
from lifecourse.regression.intervals import joint_p_value
from lifecourse.regression.mixture import (
    Cell,
    cell_readings,
    exposure_totals,
    mixture_facts,
    mixture_frame,
)
from lifecourse.regression.modifiers import Subgroups, learn_subgroups
from lifecourse.regression.proportionality import check_hazards
from lifecourse.results.regressed import regression_arrays
from lifecourse.sampling.progress import progress_bar
from lifecourse.settings import Settings

MAX_MUTUAL = 1_000  # exposures and times in one regression


def observations(model: ExposureRegression, data: Table | Cohort) -> Observations:
    """Only those with every exposure are sure to have a prediction."""
    return mixture_frame(model, data)[0].observations()


@dataclass(frozen=True)
class Block:
    """The cells that share a regression, for the subjects who have them."""

    model: ExposureRegression
    frame: ModelFrame
    rows: Flags  # among the subjects analysed
    cells: list[Cell]
    shapes: list[Shape]
    readings: list[tuple[Floats, Flags]]  # with non-detects filled in, unless they are ranked

    @classmethod
    def of(
        cls,
        model: ExposureRegression,
        frame: ModelFrame,
        rows: Flags,
        cells: list[Cell],
        readings: tuple[Floats, Flags],
        logged: Sequence[str],
    ) -> "Block":
        (values, below), weights = readings, frame.response.weights
        own = list(zip(values.T, below.T, strict=True))
        censored: Sequence[Censored | None] = [None] * len(cells)
        if below.any():
            scales = [cell.exposure in logged for cell in cells]
            values, censored = fill(values, below, scales, frame.covariates, weights)
        given = zip(own, values.T, censored, strict=True)
        shapes = [Shape.learn(model, *each, weights) for each in given]
        if model.shape != "quantiles":
            own = [(each, np.zeros(each.size, bool)) for each in values.T]
        return cls(model, frame, rows, cells, shapes, own)

    @cached_property
    def columns(self) -> list[Floats]:
        return self._columns(trend=False)

    @cached_property
    def trend_columns(self) -> list[Floats]:
        return self._columns(trend=True) if self.model.shape == "quantiles" else self.columns

    def _columns(self, trend: bool) -> list[Floats]:
        pairs = zip(self.shapes, self.readings, strict=True)
        return [shape.columns(*readings, trend) for shape, readings in pairs]

    @cached_property
    def fitted(self) -> Adjusted:
        return adjust(self.frame, np.hstack(self.columns), self.model.errors)

    @cached_property
    def trend(self) -> Adjusted:
        if self.model.shape != "quantiles":
            return self.fitted
        return adjust(self.frame, np.hstack(self.trend_columns), self.model.errors)

    @cached_property
    def slopes(self) -> Floats:
        """Cells by the trend's terms."""
        return block_diag(*(shape.slope() for shape in self.shapes))

    def estimates(self, subgroups: Sequence[Subgroups]) -> Arrays:
        """Each array's last axis goes on from one block to the next."""
        curves = [shape.curve() for shape in self.shapes]
        found = {
            "effects": self.trend.combine(self.slopes),
            "dose_response": self.fitted.combine(block_diag(*curves)),
            "covariate_effects": self.fitted.covariate_effects(),
            "counts": np.full(len(self.cells), self.rows.sum()),
        }
        if np.isnan(unknown := found["effects"][0]).any():
            others = " and the other exposures" * self.model.mutual
            raise InputError(
                f"The exposure {self.cells[np.isnan(unknown).argmax()]} can be worked out from the "
                f"covariates{others}, so it has no effect of its own. Leave one of them out."
            )
        if self.model.shape != "linear":
            widths = np.cumsum([curve.shape[1] for curve in curves])
            terms = np.split(np.eye(widths[-1]), widths[:-1])
            tests = [
                [self.fitted.joint_p_value(each[first:]) for each in terms] for first in (0, 1)
            ]
            found["tests"] = np.array(tests)
        moves = self.slopes * np.array([[shape.interquartile] for shape in self.shapes])
        if self.model.mutual:
            found["vif"], moves = self._inflation(), exposure_totals(self.cells) @ moves
        found["interquartile"] = self.trend.combine(moves)
        for place, groups in enumerate(subgroups):
            crossed = groups.crossed(self.frame.table, np.hstack(self.trend_columns))
            fitted = adjust(self.frame, crossed, self.model.errors)
            found |= groups.estimates(fitted, self.slopes, place)
        return found

    def influences(self) -> Floats:
        """Subjects analysed by cells: how the slopes would move without each."""
        influences = np.zeros((self.rows.size, len(self.cells)))
        influences[self.rows] = self.trend.influences(self.slopes, power=1)
        return influences

    def hazards(self) -> dict[str, float]:
        columns = self.columns
        names = [str(cell) for cell, own in zip(self.cells, columns, strict=True) for _ in own.T]
        return check_hazards(self.frame, np.hstack(columns), names, self.fitted.regression)

    def _inflation(self) -> Floats:
        """How much the covariates and the other exposures multiply each slope's variance."""
        weights = self.frame.response.weights
        values = np.column_stack([each[:, 0] for each in self.trend_columns])
        design = np.sqrt(weights)[:, None] * np.hstack([self.frame.covariates, values])
        spreads = weights @ (values - np.average(values, 0, weights)) ** 2
        return spreads * (decompose(design)[1][-len(spreads) :] ** 2).sum(axis=1)


def fit_model(model: ExposureRegression, data: Table | Cohort, settings: Settings) -> ExposureFit:
    frame, cells = mixture_frame(model, data, joint=model.mutual)
    if model.mutual and len(cells) > MAX_MUTUAL:
        raise InputError(f"mutual=True takes at most {MAX_MUTUAL:,} exposures and times.")
    subgroups = learn_subgroups(frame, model.modifiers)
    values, below = cell_readings(frame.data, cells)
    facts: dict[str, Any] = mixture_facts(frame, cells)
    facts |= {"subgroups": list(map(asdict, subgroups)), "non_detects": int(below.sum())}

    def block(places: list[int]) -> Block:
        rows = ~np.isnan(values[:, places[0]])
        part, own = frame.take(rows), [cells[j] for j in places]
        chosen = np.ix_(rows, np.array(places))
        readings = values[chosen], below[chosen]
        _check_readings(own, *readings)
        if part is not frame:
            _check_enough(part, own[0])
        return Block.of(model, part, rows, own, readings, facts["logged"])

    groups = [list(range(len(cells)))] if model.mutual else [[j] for j in range(len(cells))]
    parts, influences = defaultdict(list), defaultdict(list)
    facts |= {"shapes": [], "proportionality": {}}
    with progress_bar(settings.progress and len(groups) > 100) as report:
        for done, each in enumerate(map(block, groups)):
            report("Fitting each exposure", done, len(groups))
            for name, part in each.estimates(subgroups).items():
                parts[name].append(part)
            facts["shapes"] += map(asdict, each.shapes)
            facts |= {k: used or facts.get(k, False) for k, used in each.fitted.remedies().items()}
            hazards = each.hazards()
            facts["proportionality"] |= {
                k: hazards[k] for k in map(str, each.cells) if k in hazards
            }
            if cells[0].time is not None:
                for cell, influence in zip(each.cells, each.influences().T, strict=True):
                    influences[cell.exposure].append(influence)
    arrays = {name: np.concatenate(each, axis=-1) for name, each in parts.items()}

    estimate = arrays["effects"][0]
    facts["predictors"] = groups[0 if model.mutual else _clearest(arrays)]
    chosen = each if len(groups) == 1 else block(facts["predictors"])
    facts["proportionality"] |= hazards if chosen is each else chosen.hazards()
    arrays = regression_arrays(chosen.fitted) | arrays
    facts["time_tests"] = {
        name: _same_at_every_time(frame, estimate[[c.exposure == name for c in cells]], own)
        for name, own in influences.items()
        if len(own) > 1
    }
    return ExposureFit(model, facts, arrays=arrays)


def _check_readings(cells: Sequence[Cell], values: Floats, below: Flags) -> None:
    for cell, own, undetected in zip(cells, values.T, below.T, strict=True):
        if (~undetected).sum() < MIN_DETECTED or np.ptp(own[~undetected]) == 0:
            raise InputError(
                f"The exposure {cell} is constant, or has under {MIN_DETECTED} detected values, "
                "among the subjects analysed. Leave it out."
            )
        if not np.isfinite(own).all():
            raise InputError(
                f"A non-detect of {cell} has no limit. Write it as <0.2, or make a cohort and use "
                "with_detection_limits(...) (--detection-limits)."
            )


def _check_enough(frame: ModelFrame, cell: Cell) -> None:
    """The frame is of those who have this cell, who may be few of those analysed."""
    among = f"Among the {frame.outcome.size} subjects with the exposure {cell},"
    if frame.family.ratio and (events := np.count_nonzero(frame.outcome)) < MIN_EVENTS:
        raise InputError(f"{among} {events} have an event. A fit needs {MIN_EVENTS}. Leave it out.")
    if frame.sample and frame.sample.df < 1:
        raise InputError(
            f"{among} each stratum has one cluster or sampling unit, so no variance can be "
            "estimated. Leave it out."
        )


def _clearest(arrays: Arrays) -> int:
    """The regression that predicts, and checks the covariates' hazards.

    One whose subjects lack a level of some factor could not speak for that level.
    """
    estimate, sd = arrays["effects"][:2]
    unknown = np.isnan(arrays["covariate_effects"][0]).reshape(estimate.size, -1).sum(axis=1)
    return int(np.lexsort([-np.abs(estimate) / sd, unknown])[0])


def _same_at_every_time(frame: ModelFrame, slopes: Floats, influences: list[Floats]) -> float:
    """The multiple-informant test: the regressions share subjects, so their slopes covary."""
    gaps = np.diff(influences, axis=0).T
    df = frame.sample.df if frame.sample else len(gaps) - frame.covariates.shape[1] - 1
    return joint_p_value(np.diff(slopes), frame.covariance(gaps), df, sandwich=True)
