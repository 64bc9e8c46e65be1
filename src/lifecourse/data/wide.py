"""Find exposures and times in the column names of a wide table."""

import re
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches

from lifecourse.data.codes import stands_for
from lifecourse.data.order import chronological
from lifecourse.data.table import Table
from lifecourse.data.times import Time, Times, as_time, in_order
from lifecourse.errors import InputError, Names, as_list, listed

Match = tuple[str, Time, str]  # exposure, time and column


def named_columns(table: Table, names: Names, id: str | None) -> list[str]:
    """The exposures' columns, where a name such as "URX*" stands for all that it matches."""
    found = []
    for name in as_list(names):
        if isinstance(name, str) and "{exposure}" in name and name not in table.names:
            raise InputError(
                f"{name!r} is a pattern for exposures at several times: use from_wide."
            )
        others = table.names if "*" in str(name) else []
        matched = [each for each in others if each != id and stands_for(name, each)]
        found += matched or [table.column(name).name]
    if not found:
        raise InputError("exposures is empty. Name at least one column.")
    return list(dict.fromkeys(found))


def match_columns(table: Table, pattern: str, id: str | None) -> dict[tuple[str, Time], str]:
    """The column of each (exposure, time) that a pattern like "{exposure}_t{time}" finds."""
    if not isinstance(pattern, str) or pattern.count("{exposure}") + pattern.count("{time}") == 0:
        raise InputError(
            f"exposures must be a pattern for column names, such as '{{exposure}}_t{{time}}', "
            f"not {pattern!r}. For exposures measured once, use from_table."
        )
    if max(pattern.count("{exposure}"), pattern.count("{time}")) > 1:
        raise InputError(f"The pattern {pattern!r} may hold {{exposure}} and {{time}} once each.")
    found = [match for match in find_columns(table, pattern) if match[2] != id]
    columns: dict[tuple[str, Time], str] = {}
    for exposure, time, name in _without_accidents(found):
        if (exposure, time) in columns:
            raise InputError(
                f"Columns {columns[exposure, time]!r} and {name!r} of {table.source} are both "
                f"{exposure!r} at time {time}. Rename or remove one."
            )
        columns[exposure, time] = name
    if not columns:
        example = pattern.replace("{exposure}", "").replace("{time}", "1")
        nearest = get_close_matches(example, table.names, n=4, cutoff=0) or table.names
        raise InputError(
            f"No columns of {table.source} fit the pattern {pattern!r}. Write it like your "
            f"exposures' columns; the table has names such as {listed(nearest)}."
        )
    return columns


def order_times(
    columns: Mapping[str, tuple[str, Time]], order: Times | None, source: str
) -> tuple[tuple[Time, ...], dict[str, InputError]]:
    """The times, and the fault of each column whose time has no place among the others'.

    Such a column, like `mother_age` beside `pb_T1`, may yet turn out to be a covariate.
    """
    times = list(dict.fromkeys(time for _, time in columns.values()))
    try:
        return tuple(in_order(times, order, source)), {}
    except InputError as error:
        series: dict[str, list[Time]] = {}
        for exposure, time in columns.values():
            series.setdefault(exposure, []).append(time)
        ordered = chronological if order is None else set(map(str, as_list(order))).issuperset
        settled = [each for each in series.values() if each[1:] and ordered([*map(str, each)])]
        if not settled:
            raise
        known = in_order(max(settled, key=len), order, source)
        faults = {name: error for name, (_, time) in columns.items() if time not in known}
        return tuple(dict.fromkeys([*known, *times])), faults


def find_columns(table: Table, pattern: str) -> list[Match]:
    return [(*cell, name) for name in table.names if (cell := _split(pattern, name))]


def _without_accidents(found: list[Match]) -> list[Match]:
    """Drop matches like `visit_time`, which fits "{exposure}_t{time}" with the time "ime"."""
    sharing = Counter(time for _, time, _ in found)
    readings = Counter(exposure for exposure, _, _ in found)
    shared = [match for match in found if sharing[match[1]] > 1 or readings[match[0]] > 1]
    if not shared:  # one exposure at one time
        numeric = [match for match in found if not isinstance(match[1], str)]
        return numeric if len(numeric) == 1 else found if len(found) == 1 else []
    found = shared
    numbered = {exposure for exposure, time, _ in found if not isinstance(time, str)}
    if not numbered:
        return found
    found = [match for match in found if match[0] in numbered]
    sharing = Counter(time for _, time, _ in found)
    return [match for match in found if sharing[match[1]] > 1 or not isinstance(match[1], str)]


def _split(pattern: str, name: str) -> tuple[str, Time] | None:
    """Split a name, preferring a time that is a number, then the longest exposure."""
    for time in (r"-?\d+(?:\.\d+)?", ".+?"):
        numeric = time != ".+?"
        exposure = ".+?" if numeric and "{exposure}{time}" in pattern else ".+"
        regex = re.escape(pattern).replace(r"\{exposure\}", f"(?P<exposure>{exposure})")
        if match := re.fullmatch(regex.replace(r"\{time\}", f"(?P<time>{time})"), name):
            parts = match.groupdict()
            only = pattern.replace("{time}", "").strip("_.- ") or "exposure"
            return parts.get("exposure", only), as_time(parts.get("time", 1))
    return None
