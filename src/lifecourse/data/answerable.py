"""Data that cannot answer the question put to them, whatever the model."""

import re
from collections.abc import Container

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.table import ID_NAME, Table
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats, Integers

MIN_EVENTS = 5
MIN_TOGETHER = 5  # subjects with both of two exposures
MIN_DISTINCT = 20  # values, for their agreement not to be chance
SCREENED = 2_000  # visits, in which to look for pairs worth comparing in full
# As mice, SAS, SPSS and Stata name the column that numbers completed copies.
IMPUTATION = re.compile(r"(?i)\.imp|_imputation_|imputation_|_mi_m|_mj|_mult_")
COPY = re.compile(r"(?i)[._]*(m|mi|imp|imputation|imputed|copy)[._ ]?(no|num|number|id)?")
SUBJECT = re.compile(r"(?i)[._]*(id|seqn|(subject|participant|patient|person|child)[._ ]?(id)?)")


def check_events(name: str, outcome: Floats) -> None:
    """An outcome that nearly everyone shares leaves the answer to the prior, or to one subject."""
    others = outcome.size - np.unique(outcome, return_counts=True)[1].max()
    if others < MIN_EVENTS:
        raise InputError(
            f"The outcome {name!r} has one value in all but {others} subjects. A fit needs "
            f"{MIN_EVENTS} who differ."
        )


def check_unstacked(table: Table, grouping: Container[str] | None = ()) -> None:
    """Refuse copies of the same subjects, which would count as more people.

    `grouping` holds the columns that the model names; a subject may repeat within those. None
    says that rows are visits, so that only a column of imputations' numbers can tell.
    """
    for name in table.names:
        if IMPUTATION.fullmatch(name):
            copies = table.labels(name).nunique()
        elif COPY.fullmatch(name) and grouping is not None and name not in grouping:
            copies = _copies(table, _rows_by_level(table, name).T)
        else:
            continue
        if copies > 1:
            raise InputError(
                f"Column {name!r} of {table.source} numbers {copies} stacked imputations, whose "
                "rows would count as different people. Use lc.fit_imputed(..., imputations="
                f"{name!r}) (--impute {name})."
            )
    for name in filter(SUBJECT.fullmatch, table.names):
        if grouping is None or name in grouping:
            continue
        if (copies := _copies(table, _rows_by_level(table, name))) > 1:
            raise InputError(
                f"Each subject in column {name!r} of {table.source} has {copies} rows, as in "
                "stacked imputations or repeated visits, and they would count as different "
                f"people. Keep one row per subject, or give cluster={name!r} (--cluster {name})."
            )


def _rows_by_level(table: Table, name: str) -> Integers:
    """Levels by their rows' positions; empty unless each level has as many as the next."""
    levels = pd.factorize(table.column(name), use_na_sentinel=False)[0]
    sizes = np.bincount(levels)
    if sizes[0] == 1 or np.ptp(sizes):
        return np.empty((0, 0), int)
    return np.argsort(levels, kind="stable").reshape(sizes.size, -1)


def _copies(table: Table, rows: Integers) -> int:
    """Of the subjects by copies in `rows`. IDs that only start again at each site share nothing."""
    for name, column in table.frame.items() if rows.shape[1] > 1 else ():
        values = pd.factorize(column)[0][rows]
        varied = np.unique(values).size >= min(MIN_DISTINCT, len(rows) // 2 + 2)
        identifies = ID_NAME.search(name) or SUBJECT.fullmatch(name)
        if varied and not identifies and not np.ptp(values, axis=1).any():
            return int(rows.shape[1])
    return 1


def check_mixture(cohort: Cohort) -> None:
    """For models that adjust each exposure for the others."""
    names, source = cohort.exposures, cohort.subjects.source
    if len(names) < 2:
        return
    measured = np.zeros((len(cohort), len(names)), np.float32)
    for j, readings in enumerate(cohort.readings.T):
        measured[cohort.visit_subjects[~np.isnan(readings)], j] = 1
    both = measured.T @ measured
    enough = np.diag(both) >= MIN_TOGETHER  # the model has its own word for the rest
    if (apart := np.argwhere((both < MIN_TOGETHER) & np.outer(enough, enough))).size:
        first, second = apart[0]
        raise InputError(
            f"In {source}, {both[first, second]:.0f} subjects have both {names[first]!r} and "
            f"{names[second]!r}, so neither can be adjusted for the other. Fit each subsample's "
            "exposures by themselves, with select(...) (--select)."
        )
    some = slice(None, None, len(cohort.readings) // SCREENED + 1)
    ranks = pd.DataFrame(_detected(cohort, some, slice(None))).rank().corr().abs().to_numpy()
    for first, second in np.argwhere(np.triu(ranks > 0.95, 1)):
        if _alike(_detected(cohort, slice(None), [first, second]), cohort.visit_times):
            raise InputError(
                f"In {source}, the exposures {names[first]!r} and {names[second]!r} put the "
                "subjects in the same order, as one measurement in two units would, so their "
                "effects cannot be told apart. Leave one out with select(...) (--select)."
            )


def _detected(cohort: Cohort, visits: slice, exposures: slice | list[int]) -> Floats:
    status, readings = cohort.status[visits, exposures], cohort.readings[visits, exposures]
    return np.where(status > 0, np.nan, readings)


def _alike(pair: Floats, times: Integers) -> bool:
    """Whether ranks agree but for rounding, and not only through a shared trend over time."""
    ranks = pd.DataFrame(pair).set_index(times).dropna().rank()
    if ranks[0].nunique() < MIN_DISTINCT:
        return False
    for centre in (ranks.mean(), ranks.groupby(level=0).transform("mean").to_numpy()):
        first, second = (ranks - centre).to_numpy().T
        if abs(first @ second) < 0.9995 * np.sqrt((first @ first) * (second @ second)):
            return False
    return True
