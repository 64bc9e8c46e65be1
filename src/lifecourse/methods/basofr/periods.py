"""Periods that users name, such as trimesters."""

from collections.abc import Mapping, Sequence

import numpy as np

from lifecourse.data.times import Time, as_time, locate
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats
from lifecourse.options import is_number

Periods = Mapping[str, tuple[Time, Time]]


def locate_periods(periods: Periods, times: Sequence[Time]) -> dict[str, slice]:
    """Each period's places among `times`. Both of its ends belong to it."""
    pairs = isinstance(periods, Mapping) and all(
        isinstance(ends, tuple | list | np.ndarray) and len(ends) == 2 for ends in periods.values()
    )
    if not pairs or not periods:
        raise InputError(
            "times must give each period's first and last time, as in "
            f"{{'first trimester': (1, 13)}}, not {periods!r}."
        )
    found = {}
    for name, (start, end) in periods.items():
        if any(isinstance(time, str) for time in times):
            first, last = (locate("time", str(edge), times)[0] for edge in (start, end))
        else:
            first, last = _between(f"The period {name!r}", start, end, np.array(times, float))
        if first > last:
            raise InputError(
                f"The period {name!r}, from {start} to {end}, holds none of the times. Give its "
                "first time, then its last."
            )
        found[str(name)] = slice(first, last + 1)
    return found


def _between(period: str, first: Time, last: Time, times: Floats) -> tuple[int, int]:
    start, end = (as_time(edge) if isinstance(edge, str) else edge for edge in (first, last))
    if isinstance(start, str) or isinstance(end, str) or not (is_number(start) and is_number(end)):
        raise InputError(f"{period} must start and end at numbers, not {start!r} and {end!r}.")
    # Between readings there is slack, but not so much as to hold a time that has none.
    if start <= 2 * times[0] - times[1] or end >= 2 * times[-1] - times[-2]:
        raise InputError(
            f"{period}, from {start:g} to {end:g}, goes beyond the fitted times, {times[0]:g} to "
            f"{times[-1]:g}, so its total is unknown. Shorten it."
        )
    return int(np.searchsorted(times, start)), int(np.searchsorted(times, end, "right")) - 1
