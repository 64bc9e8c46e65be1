"""What a fit says of the subjects in a cohort. None of it is saved."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse.data.accepting import preparation, ready_to_predict, require_present
from lifecourse.data.cohort import Cohort
from lifecourse.data.design import find_levels, read_variable
from lifecourse.data.repeating import repeat_steps
from lifecourse.data.series import unlagged
from lifecourse.data.syntax import Variable
from lifecourse.data.times import time_positions
from lifecourse.errors import InputError, listed
from lifecourse.methods.basofr.histories import Histories
from lifecourse.methods.basofr.layout import Layout
from lifecourse.methods.basofr.model import BASOFR
from lifecourse.methods.basofr.subjects import shortcomings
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
    def of(
        cls,
        model: BASOFR,
        layout: Layout,
        facts: dict[str, Any],
        data: Any,
        exits: Floats | float = np.inf,
    ) -> Self:
        """Refuses any subject whom the fit does not apply to. `exits` matter on a timeline."""
        prepared = preparation(layout.exposures, layout.logged, facts["corrections"])
        data, columns = repeat_steps(facts.get("steps", []), data), layout.design.expression.columns
        cohort = ready_to_predict(data, prepared, columns, layout.outcome)
        if layout.span_columns and not cohort.span_columns:
            cohort = cohort.with_spans(**layout.span_columns)
        require_present(cohort.subjects, cohort.span_columns.values())
        for early in unlagged(cohort).values():  # the other days are known by their dates
            cohort = cohort.take(~early)
        cohort = cohort.select(times=_times_within(cohort, layout))
        times = time_positions(cohort.times)
        if isinstance(layout.times[0], str):
            times = layout.positions[[layout.times.index(time) for time in cohort.times]]
        until = np.broadcast_to(exits, len(cohort)) if layout.timeline else None
        histories = Histories.of(cohort, times, (layout.grid[0], layout.grid[-1]), until)
        for reason, lacking in shortcomings(model, histories, bool(layout.timeline)).items():
            if lacking.any():
                raise InputError(
                    f"{cohort.describe_subject(int(lacking.argmax()))}: {reason}, so this subject "
                    "cannot be predicted. Fill the readings in, or remove the subject."
                )
        return cls(layout, cohort, histories)

    def columns(self, centred: bool | None = None) -> tuple[Floats, Floats]:
        """Of whole histories, and the matrix from those to the predictors."""
        columns, mixing = self.layout.columns(self.cohort.subjects, self.histories, centred, True)
        return columns.early, mixing

    def exposure_columns(self, baseline: str) -> tuple[Floats, Floats]:
        """With all but the doses zero."""
        if baseline not in ("mean", "zero"):
            raise InputError(f"baseline must be 'mean' or 'zero', not {baseline!r}.")
        columns, mixing = self.columns(baseline == "mean")
        columns[:, : self.layout.curve_blocks[0].start] = 0
        return columns, mixing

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
        if layout.timeline:  # later exposure comes after all time at risk
            times = [time for time in times if float(time) <= last]
        outside = [time for time in times if not first <= float(time) <= last]
    if outside:
        raise InputError(
            f"Times {listed(outside)} are outside the fitted span, {first} to {last}, so their "
            "effects are unknown. Leave them out with select(times=...)."
        )
    return times or list(cohort.times)


def linear_predictions(coefficients: Floats, columns: Floats, mixing: Floats) -> Iterator[Floats]:
    """Batches of draws by subjects."""
    slopes = coefficients @ mixing.T
    for start in range(0, len(columns), BATCH):
        yield slopes @ columns[start : start + BATCH].T
