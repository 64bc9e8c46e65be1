"""What a fit says of the subjects in a cohort. None of it is saved."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from lifecourse.data.accepting import preparation, ready_to_predict, require_present
from lifecourse.data.cohort import Cohort
from lifecourse.data.design import find_levels, read_variable
from lifecourse.data.syntax import Variable
from lifecourse.data.times import time_positions
from lifecourse.errors import InputError, listed
from lifecourse.methods.basofr.histories import Histories
from lifecourse.methods.basofr.layout import Layout
from lifecourse.methods.basofr.windows import Window
from lifecourse.numerics.arrays import Floats

BATCH = 500  # subjects at a time, which bounds memory
MAX_GROUPS = 60


@dataclass(frozen=True)
class Subjects:
    layout: Layout
    cohort: Cohort
    histories: Histories

    @classmethod
    def of(cls, fit: Any, data: object) -> "Subjects":
        """Refuses any subject whom the fit does not apply to."""
        model, layout = fit.model, fit.layout
        prepared = preparation(layout.exposures, layout.logged, fit.facts["corrections"])
        columns = layout.design.expression.columns
        cohort = ready_to_predict(data, prepared, columns, layout.outcome)
        if layout.span_columns and not cohort.span_columns:
            cohort = cohort.with_spans(**layout.span_columns)
        require_present(cohort.subjects, cohort.span_columns.values())
        cohort = cohort.select(times=_times_within(cohort, layout))
        times = time_positions(cohort.times)
        if isinstance(layout.times[0], str):
            times = layout.positions[[layout.times.index(time) for time in cohort.times]]
        histories = Histories.of(cohort, times, (layout.grid[0], layout.grid[-1]))
        for reason, lacking in histories.shortcomings(model.min_readings, model.max_gap).items():
            if lacking.any():
                raise InputError(
                    f"{cohort.describe_subject(int(lacking.argmax()))}: {reason}, so this subject "
                    "cannot be predicted. Fill the readings in, or remove the subject."
                )
        return cls(layout, cohort, histories)

    def predictors(self, centred: bool | None = None) -> Floats:
        return self.layout.predictors(self.cohort.subjects, self.histories, centred)

    def exposure_predictors(self, baseline: str) -> Floats:
        """With all but the curves' predictors zero."""
        if baseline not in ("mean", "zero"):
            raise InputError(f"baseline must be 'mean' or 'zero', not {baseline!r}.")
        predictors = self.predictors(baseline == "mean")
        predictors[:, : self.layout.curve_blocks[0].start] = 0
        return predictors

    def mean_exposures(self, windows: list[Window]) -> Floats:
        """Subjects by windows; NaN if the subject has no part in it."""
        table, histories = self.cohort.subjects, self.histories
        totals, lengths = np.zeros((2, len(table), len(windows)))
        overhang = self.layout.overhang
        edges = self.layout.grid[0] - overhang + np.r_[0, self.layout.widths.cumsum()]
        spans = histories.spans + np.array([-overhang, overhang])
        for curve, rows, doses in self.layout.doses(table, histories, centred=False):
            for place, (own, times, _) in enumerate(windows):
                if own == curve:
                    inside = np.clip(spans[rows], edges[times.start], edges[times.stop])
                    totals[rows, place] = doses[:, times].sum(axis=1)
                    lengths[rows, place] = inside[:, 1] - inside[:, 0]
        return np.divide(totals, lengths, out=np.full(totals.shape, np.nan), where=lengths > 0)


def read_groups(cohort: Cohort, by: str) -> pd.Categorical:
    table = cohort.covariates([by])
    require_present(table, [by])
    levels = find_levels(table, Variable(by, by, True, None)) or []
    if len(levels) > MAX_GROUPS:
        raise InputError(
            f"Column {by!r} has {len(levels)} values, and a summary takes {MAX_GROUPS}. Give a "
            "column of groups, such as the month of birth."
        )
    return pd.Categorical(read_variable(table, by, levels))


def _times_within(cohort: Cohort, layout: Layout) -> list[int | float | str]:
    """The times at which anyone is measured, once sure that the curves cover them."""
    times, first, last = cohort.measured_times(), layout.times[0], layout.times[-1]
    if isinstance(first, str) or isinstance(last, str) or any(isinstance(t, str) for t in times):
        outside = [time for time in times if time not in layout.times]
    else:
        outside = [time for time in times if not first <= float(time) <= last]
    if outside:
        raise InputError(
            f"Times {listed(outside)} are outside the fitted span, {first} to {last}, so their "
            "effects are unknown. Leave them out with select(times=...)."
        )
    return times or list(cohort.times)


def linear_predictions(coefficients: Floats, predictors: Floats) -> Iterator[Floats]:
    """Batches of draws by subjects."""
    for start in range(0, len(predictors), BATCH):
        yield coefficients @ predictors[start : start + BATCH].T


def log_densities(
    coefficients: Floats, sigma: Floats | None, predictors: Floats, observed: Floats
) -> Iterator[Floats]:
    batches = np.split(observed, range(BATCH, observed.size, BATCH))
    for y, linear in zip(batches, linear_predictions(coefficients, predictors), strict=True):
        if sigma is None:
            yield log_expit((2 * y - 1) * linear)
        else:
            yield -0.5 * (
                ((y - linear) / sigma[:, None]) ** 2 + np.log(2 * np.pi * sigma[:, None] ** 2)
            )


def outcomes(linear: Floats, sigma: Floats | None, rng: np.random.Generator | None) -> Floats:
    """Draws of the expectation, or with `rng` of the outcome. A binary one has no `sigma`."""
    if sigma is None:
        return expit(linear) if rng is None else (rng.random(linear.shape) < expit(linear)) * 1.0
    return linear if rng is None else linear + sigma[:, None] * rng.standard_normal(linear.shape)
