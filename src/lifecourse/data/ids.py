"""Subject identifiers, and the subjects behind the rows of a long table."""

from dataclasses import replace

import pandas as pd

from lifecourse.data.table import Table
from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Integers


def subject_ids(table: Table, id: str) -> pd.Series:
    ids = table.labels(id)
    if (faulty := ids.isna()).any():
        position = int(faulty.argmax())
        raise InputError(f"{table.place(id, position)}: the subject's ID is missing. Fill it in.")
    return ids


def check_unique(table: Table, id: str) -> None:
    ids = subject_ids(table, id)
    if (faulty := ids.duplicated()).any():
        second = int(faulty.argmax())
        first = table.frame.index[(ids == ids.iloc[second]).argmax()]
        raise InputError(
            f"{table.source}, rows {first} and {table.frame.index[second]}: subject "
            f"{ids.iloc[second]!r} is repeated in column {id!r}. Keep one row per subject, or "
            "read a table with a row per visit in long form."
        )


def match_subjects(
    visits: Table, id: str, subjects: Table | None
) -> tuple[Table, Integers, dict[str, InputError]]:
    """The subjects' table, each visit's row in it, and why any column cannot be a covariate."""
    ids = subject_ids(visits, id)
    if subjects is None:
        return _collapse(visits, ids)
    check_unique(subjects, id)
    rows = pd.Index(subject_ids(subjects, id)).get_indexer(ids)
    if (rows < 0).any():
        raise InputError(
            f"Subjects {listed(ids[rows < 0].unique())} have visits in {visits.source} but no "
            f"row in {subjects.source}. Add their rows, or remove their visits."
        )
    return subjects, rows, {}


def _collapse(visits: Table, ids: pd.Series) -> tuple[Table, Integers, dict[str, InputError]]:
    """One row per subject. A value written on only some of a subject's rows counts for all."""
    rows, distinct = pd.factorize(ids)
    groups = visits.frame.groupby(rows)
    subjects = groups.first()
    subjects.index = visits.frame.index[~ids.duplicated().to_numpy()]
    varying = {
        name: InputError(
            f"Column {name!r} of {visits.source} changes within subject "
            f"{distinct[changes.argmax()]!r}, so it cannot be an outcome or a covariate. Give it "
            "one value per subject."
        )
        for name, changes in (groups.nunique() > 1).items()
        if changes.any()
    }
    return replace(visits, frame=subjects), rows, varying
