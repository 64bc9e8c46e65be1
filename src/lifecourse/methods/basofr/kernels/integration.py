"""Kernels that walk along each subject's readings.

Visits are in order of subject and time; a subject's run from `first[i]` up to `stop[i]`.
"""

import math

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper, kernel


@kernel
def measure_gaps(
    first: Integers,
    stop: Integers,
    places: Integers,
    times: Floats,
    readings: Floats,
    exposure: int,
    out: Floats,
) -> None:
    """Each subject's number of readings, first and last times, and longest interval."""
    for i in range(first.size):
        count, earliest, latest, longest = 0, math.nan, math.nan, 0.0
        for visit in range(first[i], stop[i]):
            if not math.isnan(readings[visit, exposure]):
                time = times[places[visit]]
                if count == 0:
                    earliest = time
                elif time - latest > longest:
                    longest = time - latest
                count, latest = count + 1, time
        out[0, i], out[1, i], out[2, i], out[3, i] = count, earliest, latest, longest


@kernel
def integrate(
    first: Integers,
    stop: Integers,
    places: Integers,
    times: Floats,
    readings: Floats,
    exposure: int,
    centres: Floats,
    spans: Floats,
    overhang: float,
    grid: Floats,
    doses: Floats,
) -> None:
    """Add weights to `doses`, so that doses @ f(grid) integrates (X - centre) f over each span.

    X joins the readings by straight lines, and is level beyond the first and the last. Each end of
    a span counts for `overhang` longer, so that a reading there can stand for a whole day.
    """
    for i in range(first.size):
        start, end = spans[i, 0], spans[i, 1]
        node, before, value = 0, -math.inf, math.nan
        for visit in range(first[i], stop[i] + 1):
            time, reading = math.inf, value
            if visit < stop[i]:
                time = times[places[visit]]
                reading = readings[visit, exposure] - centres[places[visit]]
            if math.isnan(reading):
                continue
            slope = 0.0
            if math.isnan(value):
                value = reading
                _add_point(doses, i, grid, start, overhang * value)
            elif visit < stop[i]:
                slope = (reading - value) / (time - before)
            left, right = max(before, start), min(time, end)
            height = value + slope * (left - before) if slope else value
            node = _add_line(doses, i, grid, node, left, right, height, slope)
            before, value = time, reading
        if not math.isnan(value):
            _add_point(doses, i, grid, end, overhang * value)


@helper
def _add_point(doses: Floats, row: int, grid: Floats, time: float, dose: float) -> None:
    node = 0
    while node < grid.size - 2 and grid[node + 1] <= time:
        node += 1
    upper = dose * (time - grid[node]) / (grid[node + 1] - grid[node])
    doses[row, node] += dose - upper
    doses[row, node + 1] += upper


@helper
def _add_line(
    doses: Floats,
    row: int,
    grid: Floats,
    node: int,
    left: float,
    right: float,
    height: float,
    slope: float,
) -> int:
    """The trapezoid rule from `left` to `right`, cut at the grid. Returns the node reached."""
    while left < right:
        while grid[node + 1] <= left:
            node += 1
        cut = min(right, grid[node + 1])
        half, next_height = 0.5 * (cut - left), height + slope * (cut - left)
        moment = height * (left - grid[node]) + next_height * (cut - grid[node])
        upper = half * moment / (grid[node + 1] - grid[node])
        doses[row, node] += half * (height + next_height) - upper
        doses[row, node + 1] += upper
        left, height = cut, next_height
    return node
