"""The subjects whom a fit uses, and the times that its curves cover."""

import re
from typing import NamedTuple

import numpy as np

from lifecourse.data.accepting import require_cohort
from lifecourse.data.cohort import Cohort
from lifecourse.data.formula import split_formula
from lifecourse.data.series import unlagged
from lifecourse.data.times import Time, as_time, time_positions
from lifecourse.errors import InputError, listed
from lifecourse.methods.basofr.histories import Histories
from lifecourse.methods.basofr.model import BASOFR
from lifecourse.methods.basofr.timeline import Timeline
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.regression.baseline import times_at_risk
from lifecourse.regression.frame import CohortFrame, Observations, cohort_frame
from lifecourse.regression.outcome import evaluate

MIN_TIMES, MAX_TIMES = 4, 1_000  # past the most, curves are reported on an even grid
EVEN_GRID = 501
GESTATION = re.compile(r"(?i)(?<![a-z])(gest|ga(?![a-z]))")
AFTER = "If follow-up only starts after the exposures, give follow_up='after' (--follow-up after)."


class Subjects(NamedTuple):
    study: CohortFrame
    histories: Histories
    timeline: Timeline | None
    times: list[Time]
    grid: Floats


def gather_subjects(model: BASOFR, data: object) -> Subjects:
    cohort = require_cohort(data).without_columns(model.columns())
    cohort.check_readable()
    times, grid = time_axis(cohort)
    _check_design(model, cohort)
    positions = time_positions(cohort.times)
    exits = read_exits(model, cohort)
    histories = Histories.of(cohort, positions, (grid[0], grid[-1]), exits)
    during = exits is not None and bool((exits <= grid[-1]).any())
    lacking = unlagged(cohort) | shortcomings(model, histories, during)
    study = cohort_frame(model, cohort, lambda _: lacking)
    histories = histories.take(study.used)
    timeline = None if exits is None else _timeline(study, grid)
    if timeline and model.follow_up == "auto":
        _check_clock(model, study, positions, grid)
    if timeline:  # no event can say anything of later times
        times, grid = times[: timeline.known[-1]], grid[: timeline.known[-1]]
    return Subjects(study, histories, timeline, times, grid)


def observations(model: BASOFR, cohort: Cohort) -> Observations:
    return gather_subjects(model, cohort).study.observations()


def shortcomings(model: BASOFR, histories: Histories, during: bool) -> dict[str, Flags]:
    """Why subjects are left out. `during` is whether exposure is measured during follow-up."""
    if not during:
        return histories.shortcomings(model.min_readings, model.max_gap)
    if (model.min_readings, model.max_gap) != (BASOFR.min_readings, BASOFR.max_gap):
        raise InputError(
            "min_readings and max_gap would choose subjects by how long they survived, as exposure "
            "is measured during follow-up. Leave them out; to limit gaps, censor at a long one."
        )
    return histories.unread()


def time_axis(cohort: Cohort) -> tuple[list[Time], Floats]:
    """The times that curves are reported at, from the first reading to the last, and where."""
    measured = cohort.measured_times()
    if len(measured) < MIN_TIMES:
        raise InputError(
            f"A curve needs readings at {MIN_TIMES} times or more, but the cohort has "
            f"{len(measured)}. For a few visits, use LowFR."
        )
    first, last = cohort.times.index(measured[0]), cohort.times.index(measured[-1])
    times, grid = cohort.times[first : last + 1], time_positions(cohort.times)[first : last + 1]
    if (np.diff(grid) <= 0).any():
        raise InputError(f"Numeric times must be in increasing order, not {listed(times)}.")
    if len(times) <= MAX_TIMES:
        return list(times), grid
    if any(isinstance(time, str) for time in times):
        raise InputError(f"More than {MAX_TIMES:,} times must be numbers, not {listed(times)}.")
    grid = np.linspace(grid[0], grid[-1], EVEN_GRID)
    return [as_time(position) for position in grid], grid


def read_exits(model: BASOFR, cohort: Cohort) -> Floats | None:
    """When each subject's follow-up ends, if that is on the exposures' clock."""
    times = split_formula(model.plain_formula).times
    if not times or model.follow_up == "after":
        return None
    table = cohort.covariates(times[-1].columns)
    known = ~np.any([table.is_missing(name) for name in times[-1].columns], axis=0)
    exits = np.full(len(table), np.inf)
    if known.any():
        exits[known] = evaluate(times[-1], table.rows(known))
    return exits


def _check_design(model: BASOFR, cohort: Cohort) -> None:
    timed, concurrent = split_formula(model.plain_formula).times, model.follow_up != "after"
    if not timed and not concurrent:
        raise InputError("follow_up applies only to a Surv(...) outcome. Leave it out.")
    if cohort.series and (timed or model.strata or model.psu):
        raise InputError("The days of a series take no Surv(...), strata or psu. Leave those out.")
    if timed and concurrent and any(isinstance(time, str) for time in cohort.times):
        raise InputError(
            f"The times {listed(cohort.times)} are names, so follow-up cannot be set against them. "
            f"Number them on the clock of Surv(...). {AFTER}"
        )


def _timeline(study: CohortFrame, grid: Floats) -> Timeline | None:
    timeline, exit = Timeline.learn(grid, study.response), times_at_risk(study.response)[1]
    if timeline and (timeline.known[-1] < MIN_TIMES or exit.max() < np.median(grid)):
        raise InputError(
            f"Only exposure before each time at risk is used, but the exposures' times run from "
            f"{grid[0]:g} to {grid[-1]:g}, and most come after the events of {study.outcome_name}. "
            f"Put both in the same units, or keep the earlier times with select(times=...) "
            f"(--times). {AFTER}"
        )
    return timeline


def _check_clock(model: BASOFR, study: CohortFrame, positions: Floats, grid: Floats) -> None:
    """Months after birth are numbers just as weeks of pregnancy are, but seldom line up with them.

    Readings that stop at the events show that there is one clock, as does a time named gestation.
    """
    _, exit, events, _ = times_at_risk(study.response)
    ends = Histories.of(study.cohort, positions, (grid[0], grid[-1])).spans[:, 1].clip(max=grid[-1])
    step = 1.01 * np.diff(grid).max()
    early = (events > 0) & (np.minimum(exit, ends) < grid[-1] - step)
    together = early.any() and np.mean(np.abs(exit - ends)[early] <= step) >= 0.8
    if together or any(map(GESTATION.search, split_formula(model.plain_formula).times[-1].columns)):
        return
    if exit[events > 0].max() > grid[-1] + step:
        doubt = f"events go on to {exit[events > 0].max():g}"
    elif exit.max() < np.median(ends) - step and np.mean(ends < grid[-1]) > 1 / 4:
        doubt = f"subjects' readings end at times of their own, after all exits ({exit.max():g})"
    else:
        return
    raise InputError(
        f"The exposures' times run from {grid[0]:g} to {grid[-1]:g}, but {doubt}, so the times in "
        f"Surv(...) may be on another clock. {AFTER} If both count from the same start in the same "
        "units, give follow_up='concurrent'."
    )
