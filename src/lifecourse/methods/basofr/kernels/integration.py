"""Kernels that walk along each subject's readings.

Visits are in order of subject and time; a subject's run from `first[i]` up to `stop[i]`.
"""

import math
from typing import NamedTuple

import numpy as np

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.linalg import dot


class Visits(NamedTuple):
    """One exposure's readings, which count from their `centres` and each subject's `shifts`."""

    first: Integers
    stop: Integers
    places: Integers  # each visit's time, among `times`
    times: Floats
    readings: Floats
    exposure: int
    centres: Floats  # by times
    shifts: Floats  # subjects by knots, if there are any; it is straight between them
    record: tuple[float, float]  # the first and last of those even knots


class Gap(NamedTuple):
    """From one reading to the next. Before the first and after the last, one end is infinite."""

    start: float
    first: float
    end: float
    last: float
    reach: float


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
def total_readings(visits: Visits, totals: Floats, each: Floats) -> None:
    """Their count, sum and sum of squares at each time, and in `each` as many as it holds."""
    count = 0
    for i in range(visits.first.size):
        for visit in range(visits.first[i], visits.stop[i]):
            place, reading = visits.places[visit], _read(visits, i, visit)[1]
            if not math.isnan(reading):
                totals[0, place] += 1.0
                totals[1, place] += reading
                totals[2, place] += reading * reading
                if count < each.size:
                    each[count] = reading
                count += 1


@kernel
def total_at_knots(visits: Visits, counts: Floats, sums: Floats) -> None:
    """Subjects by knots. Each reading is shared between the two knots around it."""
    for i in range(visits.first.size):
        for visit in range(visits.first[i], visits.stop[i]):
            time, reading = _read(visits, i, visit)
            if not math.isnan(reading):
                knot, upper = _between(visits, counts.shape[1], time)
                counts[i, knot] += 1.0 - upper
                counts[i, knot + 1] += upper
                sums[i, knot] += (1.0 - upper) * reading
                sums[i, knot + 1] += upper * reading


@kernel
def count_lags(visits: Visits, step: float, lags: Floats) -> None:
    """Those between neighbouring readings, in `step`s."""
    for i in range(visits.first.size):
        before = math.nan
        for visit in range(visits.first[i], visits.stop[i]):
            time, reading = _read(visits, i, visit)
            if not math.isnan(reading):
                if not math.isnan(before):
                    lags[min(int((time - before) / step + 0.5), lags.size - 1)] += 1.0
                before = time


@kernel
def whitened_products(
    visits: Visits, reach: float, nearest: float, waves: Floats, products: Floats
) -> tuple[int, float]:
    """Each subject's cross-products of the `waves`, which are knots by waves, and the readings.

    An exponential correlation, at lags of at least `nearest`, is taken out of them. Returns the
    number of readings, and the log determinant of that correlation.
    """
    size, readings, log_determinant = waves.shape[1], 0, 0.0
    rows, previous = np.empty((size + 1, visits.times.size)), np.zeros(size + 1)
    for i in range(visits.first.size):
        count, before, lag, kept, scale, log_share = 0, -math.inf, math.inf, 0.0, 1.0, 0.0
        for visit in range(visits.first[i], visits.stop[i]):
            time, reading = _read(visits, i, visit)
            if math.isnan(reading):
                continue
            if time - before != lag:
                lag, kept = time - before, math.exp(-max(time - before, nearest) / reach)
                scale, log_share = 1.0 / math.sqrt(1.0 - kept * kept), math.log(1.0 - kept * kept)
            knot, upper = _between(visits, waves.shape[0], time)
            for k in range(size + 1):
                value = reading
                if k < size:
                    value = (1.0 - upper) * waves[knot, k] + upper * waves[knot + 1, k]
                rows[k, count], previous[k] = scale * (value - kept * previous[k]), value
            count, before, log_determinant = count + 1, time, log_determinant + log_share
        for j in range(size + 1):
            for k in range(j + 1):
                products[i, j, k] = products[i, k, j] = dot(rows[j][:count], rows[k][:count])
        readings += count
    return readings, log_determinant


@kernel
def integrate(
    visits: Visits, reach: float, spans: Floats, overhang: float, grid: Floats, doses: Floats
) -> None:
    """Add weights to `doses`, so that doses @ f(grid) integrates X f over each span.

    X is the exposure expected, given the readings and shifts. Each end of a span counts for
    `overhang` longer, so that a reading there can stand for a whole day.
    """
    for i in range(visits.first.size):
        start, end, stop = spans[i, 0], spans[i, 1], visits.stop[i]
        node, before, value = 0, -math.inf, 0.0
        for visit in range(visits.first[i], stop + 1):
            time, reading = _read(visits, i, visit) if visit < stop else (math.inf, 0.0)
            if math.isnan(reading):
                continue
            if start <= before == grid[node + 1] and end > time == grid[node + 2]:  # so no gap
                node, half = node + 1, 0.5 * (time - before)
                doses[i, node] += half * (value + _shift(visits, i, before))
                doses[i, node + 1] += half * (reading + _shift(visits, i, time))
                before, value = time, reading
                continue
            gap = Gap(before, value, time, reading, reach)
            if before < start <= time:
                _add_point(doses, i, grid, start, overhang * _expected(visits, i, gap, start))
            node = _add_gap(visits, doses, i, grid, node, max(before, start), min(time, end), gap)
            if before < end <= time:
                _add_point(doses, i, grid, end, overhang * _expected(visits, i, gap, end))
            before, value = time, reading


@helper
def _read(visits: Visits, subject: int, visit: int) -> tuple[float, float]:
    place = visits.places[visit]
    time, reading = visits.times[place], visits.readings[visit, visits.exposure]
    return time, reading - visits.centres[place] - _shift(visits, subject, time)


@helper
def _shift(visits: Visits, subject: int, time: float) -> float:
    if not visits.shifts.shape[1]:
        return 0.0
    knot, upper = _between(visits, visits.shifts.shape[1], time)
    return (1.0 - upper) * visits.shifts[subject, knot] + upper * visits.shifts[subject, knot + 1]


@helper
def _between(visits: Visits, knots: int, time: float) -> tuple[int, float]:
    """The knot before a time, and the share of the way to the next."""
    first, last = visits.record
    place = min(max((time - first) / (last - first), 0.0), 1.0) * (knots - 1)
    knot = min(int(place), knots - 2)
    return knot, place - knot


@helper
def _expected(visits: Visits, subject: int, gap: Gap, time: float) -> float:
    return _shift(visits, subject, time) + _bridge(gap, time)


@helper
def _bridge(gap: Gap, time: float) -> float:
    """The Ornstein-Uhlenbeck bridge: it sags from a straight line towards the subject's shifts."""
    if time == gap.end:
        return gap.last
    if time == gap.start:
        return gap.first
    since, until = (gap.start - time) / gap.reach, (time - gap.end) / gap.reach
    pull = gap.first * math.exp(since) * math.expm1(2.0 * until)
    pull += gap.last * math.exp(until) * math.expm1(2.0 * since)
    return pull / math.expm1(2.0 * (since + until))


@helper
def _add_point(doses: Floats, row: int, grid: Floats, time: float, dose: float) -> None:
    node = 0
    while node < grid.size - 2 and grid[node + 1] <= time:
        node += 1
    upper = dose * (time - grid[node]) / (grid[node + 1] - grid[node])
    doses[row, node] += dose - upper
    doses[row, node + 1] += upper


@helper
def _add_gap(
    visits: Visits,
    doses: Floats,
    row: int,
    grid: Floats,
    node: int,
    left: float,
    right: float,
    gap: Gap,
) -> int:
    """The trapezoid rule from `left` to `right`, cut at the grid. Returns the node reached."""
    height = _expected(visits, row, gap, left) if left < right else 0.0
    while left < right:
        while grid[node + 1] <= left:
            node += 1
        cut = min(right, grid[node + 1])
        half, next_height = 0.5 * (cut - left), _expected(visits, row, gap, cut)
        moment = height * (left - grid[node]) + next_height * (cut - grid[node])
        upper = half * moment / (grid[node + 1] - grid[node])
        doses[row, node] += half * (height + next_height) - upper
        doses[row, node + 1] += upper
        left, height = cut, next_height
    return node
