"""A model's exposures, whether the user gave a cohort or named a table's columns."""

from typing import NamedTuple

import numpy as np

from lifecourse.data.cohort import Cohort
from lifecourse.data.records import DETECTED
from lifecourse.data.table import Source
from lifecourse.errors import InputError, Names, as_list, listed
from lifecourse.numerics.arrays import Flags, Floats


class Exposures(NamedTuple):
    """Measured once. The arrays are subjects by exposures, on the scale that models see."""

    cohort: Cohort
    names: list[str]
    values: Floats  # NaN if missing, and the limit if `below`
    below: Flags  # non-detects that have no value
    undetected: Flags  # those, and the non-detects that were given one
    levelled: Floats  # the values, had each exposure's highest limit applied to everyone
    logged: Flags  # by exposure


def as_cohort(data: Cohort | Source, names: Names | None = None) -> Cohort:
    """With no `names`, a cohort keeps all its exposures."""
    if isinstance(data, Cohort):
        return data.select(names) if names else data
    if not names:
        raise InputError(
            "Name the table's columns of exposures with exposures=[...] (--exposures)."
        )
    return Cohort.from_table(data, as_list(names))


def measured_once(data: Cohort | Source, names: Names | None = None) -> Exposures:
    cohort = as_cohort(data, names)
    if len(cohort.times) > 1:
        raise InputError(
            f"This model takes exposures at one time, and the cohort has {listed(cohort.times)}. "
            "Keep one with select(times=...) (--times), or average them with bin_times "
            "(--bin-edges)."
        )
    cohort.check_readable()

    def by_subject(by_visit: np.ndarray, absent: float) -> np.ndarray:
        found = np.full((len(cohort), len(cohort.exposures)), absent, by_visit.dtype)
        found[cohort.visit_subjects] = by_visit
        return found

    return Exposures(
        cohort,
        list(cohort.exposures),
        by_subject(cohort.readings, np.nan),
        by_subject(cohort.below, False),
        by_subject(cohort.status != DETECTED, False),
        by_subject(cohort.levelled, np.nan),
        np.isin(cohort.exposures, list(cohort.logged)),
    )
