"""A cohort's exposures: by time, and from one visit to the next."""

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.units import to_measured
from lifecourse.description import figures
from lifecourse.description.columns import spread
from lifecourse.numerics.arrays import Flags
from lifecourse.tables import captioned

MAX_TIMES = 1_000  # past this many, or where visits are irregular, times are pooled


def is_regular(cohort: Cohort) -> bool:
    """Whether subjects share their times, rather than each having their own."""
    seen = (~np.isnan(cohort.readings).all(axis=1)).sum()
    return len(cohort.times) <= MAX_TIMES and seen >= len(cohort) * len(cohort.times) / 4


def _within_spans(cohort: Cohort, time: int) -> Flags:
    if not cohort.span_columns:
        return np.ones(len(cohort), bool)
    starts, ends = cohort.spans()
    return ~((starts > cohort.times[time]) | (ends < cohort.times[time]))


def by_time(cohort: Cohort) -> tuple[pd.DataFrame, dict[str, Flags]]:
    """A row per exposure and time, or per exposure; and the subjects who lack each."""
    regular, rows, gaps = is_regular(cohort), [], {}
    order = np.argsort(cohort.visit_times, kind="stable")
    ends = np.cumsum(np.bincount(cohort.visit_times, minlength=len(cohort.times)))
    for time, visits in enumerate(np.split(order, ends[:-1] if regular else [])):
        inside = _within_spans(cohort, time) if regular else np.ones(len(cohort), bool)
        label, lacking = cohort.times[time] if regular else "all", {}
        for j, name in enumerate(cohort.exposures):
            values = cohort.readings[visits, j]
            lacking[f"{name} at {label}" if regular else name] = gap = inside.copy()
            gap[cohort.visit_subjects[visits[~np.isnan(values)]]] = False
            counts = {"missing": gap.sum(), "outside_span": (~inside).sum()}
            found = spread(to_measured(values, name in cohort.logged), cohort.status[visits, j] > 0)
            rows.append({"order": j, "exposure": name, "time": label, **counts, **found})
        everything = np.logical_and.reduce(list(lacking.values()))
        gaps[f"the visit at {label}" if regular else "every exposure"] = everything
        gaps |= {name: gap & ~everything for name, gap in lacking.items()}
    table = pd.DataFrame(rows).sort_values("order", kind="stable", ignore_index=True)
    table = table.drop(columns=["order"] + ["outside_span"] * (not cohort.span_columns))
    about = "Each exposure, never as logs; a percentile under the detection limit is empty"
    figure = figures.percentiles if regular and len(cohort.times) > 1 else None
    return captioned(table, about, figure), gaps


def reliability(cohort: Cohort) -> pd.DataFrame:
    """Each exposure's one-way intraclass correlation, around each time's mean if visits share them.

    Non-detects count at their limits, and are left out if those are unknown.
    """
    rows, regular = [], is_regular(cohort)
    for name, column in zip(cohort.exposures, cohort.readings.T, strict=True):
        used = np.isfinite(column)
        values, subjects = column[used], cohort.visit_subjects[used]
        if regular:
            times = cohort.visit_times[used]
            values = values - (np.bincount(times, values) / np.bincount(times).clip(1))[times]
        sizes, sums = np.bincount(subjects), np.bincount(subjects, values)
        sums, sizes = sums[sizes > 0], sizes[sizes > 0]
        total, groups, correlation = values.size, sizes.size, np.nan
        if 1 < groups < total and np.ptp(values):
            explained = (sums**2 / sizes).sum()
            between = (explained - sums.sum() ** 2 / total) / (groups - 1)
            within = (values @ values - explained) / (total - groups)
            typical = (total - sizes @ sizes / total) / (groups - 1)
            correlation = (between - within) / (between + (typical - 1) * within)
        rows.append((name, correlation, (sizes > 1).sum()))
    table = pd.DataFrame(rows, columns=["exposure", "icc", "subjects_with_repeats"])
    return captioned(table, "The share of each exposure's variance that lies between subjects")
