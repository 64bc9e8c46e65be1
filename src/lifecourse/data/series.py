"""A daily series, as a cohort of days whose times are lags."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lifecourse.data.dates import Clock, holds_dates
from lifecourse.data.records import Records
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Flags, Integers
from lifecourse.options import is_count

MAX_LAG = 999
CALENDAR_STEPS = (28, 31), (89, 92), (365, 366)  # days in a month, a quarter and a year


def in_order(table: Table, time: str, dayfirst: bool | None) -> tuple[Table, Integers]:
    """The rows from first to last, and how many steps each is from the first.

    With dates, the table gains the columns `day` (days since 1970) and `weekday`, if it lacks them.
    """
    table.refuse(
        time, table.is_missing(time), "the time is missing. Fill it in, or remove the row."
    )
    dates = _dates(table, time, dayfirst)
    if dates is None:
        places = table.numbers(time)
    else:
        places = ((dates - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(float)
        added = {"day": places, "weekday": dates.dt.day_name().to_numpy(object)}
        frame = table.frame.assign(**{k: v for k, v in added.items() if k not in table.names})
        table = replace(table, frame=frame)
        gaps = np.diff(np.unique(places))
        uneven = gaps.size and (gaps % gaps.min()).any()  # unlike steps of four weeks
        if uneven and any(low <= np.median(gaps) <= high for low, high in CALENDAR_STEPS):
            places = (12 * dates.dt.year + dates.dt.month).to_numpy(float)
    problem = (
        "an earlier row has the same time. Give one series: one place, with a row for each time."
    )
    table.refuse(time, pd.Series(places).duplicated(), problem)
    step = float(pd.Series(np.diff(np.sort(places)).round(9).tolist() or [1]).mode().iloc[0])
    steps = (places - places.min()) / step
    problem = f"the time is off the series' usual steps of {step:g}. Correct it, or remove the row."
    table.refuse(time, np.abs(steps - steps.round()) > 0.01, problem)
    order = np.argsort(steps)
    return table.rows(order), steps.round().astype(np.int64)[order]


def _dates(table: Table, time: str, dayfirst: bool | None) -> pd.Series | None:
    if holds_dates(table, time):
        return Clock.of(time, "days", dayfirst, [(table, time)]).dates(table, time)
    written = table.labels(time)
    compact = pd.to_datetime(written.astype(object), format="%Y%m%d", errors="coerce")
    return compact if (written.str.len() == 8).all() and not compact.hasnans else None


def lagged_rows(steps: Integers, lags: range) -> tuple[Integers, Integers, Integers]:
    """For each row and lag that the series reaches: the row, the lag's place, the earlier row."""
    wanted = steps[:, None] - np.array(lags)
    earlier = np.searchsorted(steps, wanted)
    rows, places = np.nonzero(steps[earlier] == wanted)
    return rows, places, earlier[rows, places]


def read_lags(lags: int | Sequence[int], rows: int) -> range:
    ends = [0, lags] if isinstance(lags, int | np.integer) else list(lags)
    whole = len(ends) == 2 and all(is_count(each, 0) for each in ends)
    if not whole or not ends[0] <= ends[1] <= min(MAX_LAG, rows - 1):
        raise InputError(
            f"lags must be the longest lag, or the first and the last, from 0 to "
            f"{min(MAX_LAG, rows - 1)}, not {lags!r}."
        )
    return range(ends[0], ends[1] + 1)


def unlagged(cohort: Records) -> dict[str, Flags]:
    """A reason to leave out the days of a series that come too soon after its start, or a break."""
    if not cohort.series:
        return {}
    present = np.bincount(cohort.visit_subjects, minlength=len(cohort))
    return {"a lagged day is not in the series": present < len(cohort.times)}
