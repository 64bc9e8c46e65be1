"""Times: numbers where they read as numbers, and otherwise labels in the order of time."""

import re
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.data.dates import DATE
from lifecourse.data.numbers import matches
from lifecourse.data.order import chronological
from lifecourse.data.table import Table
from lifecourse.errors import InputError, as_list, listed, unknown
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.options import check_value, is_number

Time = int | float | str
Times = Time | Iterable[Time]  # one, or several


def as_time(value: object) -> Time:
    if isinstance(value, str) and not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", value.strip()):
        return value
    number = float(value)  # type: ignore[arg-type]
    return int(number) if number.is_integer() else number


def natural_key(label: object) -> list[tuple[int, float, str]]:
    """Sorts T2 before T10, and numbers by value."""
    whole = as_time(label)
    parts = re.findall(r"\d+|\D+", whole) if isinstance(whole, str) else [whole]
    return [
        (1, 0.0, part) if isinstance(part, str) and not part.isdigit() else (0, float(part), "")
        for part in parts
    ]


def time_positions(times: Sequence[Time]) -> Floats:
    """Where times lie on an axis. Labels are taken to be equally spaced."""
    labelled = any(isinstance(time, str) for time in times)
    return np.arange(len(times), dtype=float) if labelled else np.array(times, float)


def locate(kind: str, wanted: object, known: Sequence[Time]) -> list[int]:
    """The positions in `known` of one exposure or time, or several; all of them for None."""
    if wanted is None:
        return list(range(len(known)))
    position: dict[object, int] = {name: place for place, name in enumerate(known)}
    found: dict[int, None] = {}
    for name in as_list(wanted):
        key = as_time(name) if kind == "time" and isinstance(name, str | Real) else name
        if not isinstance(key, str | Real) or key not in position:
            raise unknown(kind, key, known)
        found[position[key]] = None
    return list(found)


def in_order(times: Sequence[Time], order: Times | None, source: str) -> list[Time]:
    """Distinct times from first to last. Smoothing leans on that, so it is never guessed."""
    if order is not None:
        given = list(dict.fromkeys(as_time(str(time)) for time in as_list(order)))
        if lacking := [time for time in times if time not in given]:
            raise InputError(f"time_order must list every time, but lacks {listed(lacking)}.")
        return [time for time in given if time in times]
    if any(isinstance(time, str) for time in times):
        if places := chronological([str(time) for time in times]):
            return [times[place] for place in places]
        if len(times) > 2:  # two times are neighbours either way
            raise InputError(
                f"In {source}, the names of the times {listed(times)} do not settle their order. "
                "List them from first to last with time_order=[...] (--time-order)."
            )
    return sorted(times, key=natural_key)


def read_times(
    table: Table, name: str, elapsed: Floats | None = None, order: Times | None = None
) -> tuple[tuple[Time, ...], Integers]:
    """The distinct times in a column, in order, and each row's position among them.

    `elapsed` stands in for a column of dates.
    """
    column = table.column(name)
    if elapsed is None and table.is_numeric(name):
        small = not (np.abs(table.try_numbers(name)[0]) >= 99).any()  # days -7 and 9 are no codes
        elapsed = table.trusting([name] * small).numbers(name)
    values = table.labels(name) if elapsed is None else pd.Series(elapsed)
    table.refuse(name, values.isna(), "the time is missing. Fill it in.")
    codes, distinct = pd.factorize(values)
    if elapsed is None and (dated := matches(pd.Series(distinct), DATE)).any():
        raise InputError(
            f"{table.source}, column {name!r}: {distinct[dated.argmax()]!r} is a date. Name the "
            "column of each subject's own first date, such as conception, with origin= (--origin)."
        )
    found = [as_time(value) for value in distinct]
    if order is None and elapsed is None and isinstance(column.dtype, pd.CategoricalDtype):
        levels = [distinct[code] for code in np.argsort(pd.unique(column.cat.codes))]
        # An alphabetical order is most often the software's, not the user's.
        if levels != sorted(levels) or (column.cat.ordered and not chronological(levels)):
            order = levels
    times = in_order(list(dict.fromkeys(found)), order, table.source)
    position = {time: place for place, time in enumerate(times)}
    return tuple(times), np.array([position[time] for time in found])[codes]


def bin_edges(times: Sequence[Time], width: Any, edges: Any) -> tuple[Floats, Floats]:
    """The start and end of the bin that holds each time."""
    if labels := [time for time in times if isinstance(time, str)]:
        raise InputError(f"Only numeric times can be binned, not {listed(labels)}.")
    if (width is None) == (edges is None):
        raise InputError("bin_times needs either a width or edges.")
    points = np.array(times, float)
    if width is not None:
        check_value("The bins' width", width, is_number(width) and width > 0, "a positive number")
        starts = np.floor(np.round(points / width, 9)) * width
        return starts, starts + width
    edges = as_list(edges)
    if len(edges) < 2 or not all(map(is_number, edges)) or not (np.diff(edges) > 0).all():
        raise InputError(f"edges must be two or more increasing numbers, not {listed(edges)}.")
    edges = np.array(edges, float)
    if outside := [as_time(point) for point in points if not edges[0] <= point <= edges[-1]]:
        raise InputError(
            f"Times {listed(outside)} lie outside the edges {edges[0]:g} to {edges[-1]:g}. "
            "Widen the edges, or first keep the other times with select(times=...)."
        )
    bins = np.searchsorted(edges[1:-1], points, side="right")
    return edges[bins], edges[bins + 1]
