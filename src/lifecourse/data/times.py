"""Times: numbers where they read as numbers, and otherwise labels in their natural order."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.data.dates import DATE
from lifecourse.data.numbers import matches
from lifecourse.data.table import Table
from lifecourse.errors import InputError, listed, unknown
from lifecourse.numerics.arrays import Floats, Integers

Time = int | float | str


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
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    position = {name: place for place, name in enumerate(known)}
    found: dict[int, None] = {}
    for name in wanted if several else [wanted]:  # type: ignore[attr-defined]
        key = as_time(name) if kind == "time" else name
        if key not in position:
            raise unknown(kind, key, known)
        found[position[key]] = None
    return list(found)


def read_times(
    table: Table, name: str, elapsed: Floats | None = None
) -> tuple[tuple[Time, ...], Integers]:
    """The distinct times in a column, in order, and each row's position among them.

    `elapsed` stands in for a column of dates.
    """
    column = table.column(name)
    if elapsed is None and table.is_numeric(name):
        elapsed = table.numbers(name)
    values = table.labels(name) if elapsed is None else pd.Series(elapsed)
    for position in np.flatnonzero(values.isna())[:1]:
        raise InputError(f"{table.place(name, position)}: the time is missing. Fill it in.")
    for position in np.flatnonzero(matches(values.drop_duplicates(), DATE))[:1]:
        raise InputError(
            f"{table.source}, column {name!r}: {values.unique()[position]!r} is a date. Name the "
            "column of each subject's own first date, such as conception, with origin= (--origin)."
        )
    codes, distinct = pd.factorize(values)
    order = sorted(range(len(distinct)), key=lambda code: natural_key(distinct[code]))
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        order = np.argsort(pd.unique(column.cat.codes)).tolist()
    return tuple(as_time(distinct[code]) for code in order), np.argsort(order)[codes]


def bin_edges(times: Sequence[Time], width: Any, edges: Any) -> tuple[Floats, Floats]:
    """The start and end of the bin that holds each time."""
    if labels := [time for time in times if isinstance(time, str)]:
        raise InputError(f"Only numeric times can be binned, not {listed(labels)}.")
    if (width is None) == (edges is None):
        raise InputError("bin_times needs either a width or edges.")
    points = np.array(times, float)
    if width is not None:
        if not 0 < width < np.inf:
            raise InputError(f"The bins' width must be a positive number, not {width!r}.")
        starts = np.floor(np.round(points / width, 9)) * width
        return starts, starts + width
    edges = np.array(edges, float)
    if edges.ndim != 1 or edges.size < 2 or not (np.diff(edges) > 0).all() or np.isinf(edges).any():
        raise InputError(f"edges must be two or more increasing numbers, not {edges.tolist()}.")
    if outside := [as_time(point) for point in points if not edges[0] <= point <= edges[-1]]:
        raise InputError(
            f"Times {listed(outside)} lie outside the edges {edges[0]:g} to {edges[-1]:g}. "
            "Widen the edges, or first keep the other times with select(times=...)."
        )
    bins = np.searchsorted(edges[1:-1], points, side="right")
    return edges[bins], edges[bins + 1]
