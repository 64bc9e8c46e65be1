"""The user's own imputations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.repeating import repeat_steps
from lifecourse.data.table import Table, as_table
from lifecourse.errors import InputError
from lifecourse.jobs.imputation.made import subjects_of


def unstacked(data: Any, column: str) -> list[Any]:
    """The rows of each imputation. Number 0 is the data as they were, as in mice and Stata."""
    table = subjects_of(data, [column])
    table.refuse(column, table.is_missing(column), "the imputation's number is missing.")
    numbers = table.labels(column)
    labels = [each for each in numbers.unique() if each != "0"]
    sizes = numbers.value_counts()[labels]
    if len(labels) < 2 or sizes.nunique() > 1:
        each = f", of {sizes.min()} to {sizes.max()} rows" if labels else ""
        raise InputError(
            f"Column {column!r} of {table.source} must number two or more imputations of the same "
            f"rows, but it has {len(labels)} besides 0{each}."
        )
    take = data.take if isinstance(data, Cohort) else data.rows
    return [take((numbers == label).to_numpy(bool)) for label in labels]


def prepared(data: Cohort | Table | None, completed: Any) -> Any:
    """A completed table, as `data` was prepared. It may be only a cohort's table of subjects."""
    if data is None or isinstance(completed, Cohort | Table):
        return completed
    if not isinstance(data, Cohort):
        return repeat_steps(data.steps, completed)
    if set(data.columns or data.exposures) & set(as_table(completed).names):
        return repeat_steps(data.steps, completed)
    table = subjects_of(repeat_steps(data.subjects.steps, completed))
    frame = table.frame.iloc[_matching(data, table)].set_axis(data.subjects.frame.index)
    kept = data.subjects.frame.drop(columns=table.names, errors="ignore")
    return replace(data, subjects=replace(table, frame=pd.concat([kept, frame], axis=1)))


def check_alike(sets: Sequence[Cohort | Table]) -> None:
    if len(sets) < 2:
        raise InputError("Pooling needs at least two imputations.")
    if len(sizes := sorted(set(map(len, sets)))) > 1:
        raise InputError(
            f"The imputations have from {sizes[0]} to {sizes[-1]} rows. Each must be a completed "
            "copy of the same table."
        )


def _matching(cohort: Cohort, table: Table) -> Any:
    """Each of the cohort's subjects' row in the table."""
    if cohort.id in table.names and table.labels(cohort.id).is_unique:
        rows = pd.Index(table.labels(cohort.id)).get_indexer(cohort.subjects.labels(cohort.id))
        cohort.subjects.refuse(cohort.id, rows < 0, "this subject is not in an imputation.")
        return rows
    if len(table) != len(cohort):
        raise InputError(
            f"An imputation has {len(table)} rows, and the cohort {len(cohort)} subjects. Give "
            "each subject one row, with the ID or else in the same order."
        )
    return np.arange(len(table))
