"""Subject identifiers, and the subjects behind the rows of a long table."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from lifecourse.data.table import Table
from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Integers


def subject_ids(table: Table, id: str) -> pd.Series:
    ids = table.labels(id)
    table.refuse(id, ids.isna(), "the subject's ID is missing. Fill it in.")
    return ids


def first_repeat(table: Table, id: str, keys: pd.Series) -> tuple[int, str] | None:
    """The first row whose key an earlier row has, and the start of a message that names both."""
    if not (repeats := keys.duplicated() & keys.notna()).any():
        return None
    second = int(repeats.argmax())
    rows = table.frame.index[[keys.isin([keys.iloc[second]]).argmax(), second]]
    subject = table.labels(id).iloc[second]
    return second, f"{table.source}, rows {rows[0]} and {rows[1]}: subject {subject!r} is repeated"


def check_unique(table: Table, id: str) -> None:
    if repeat := first_repeat(table, id, subject_ids(table, id)):
        raise InputError(
            f"{repeat[1]} in column {id!r}. Keep one row per subject, or read a table with a row "
            "per visit in long form."
        )


def has_repeats(table: Table, id: str, exposures: Sequence[str] = ()) -> bool:
    """Whether subjects have a row for each of several outcomes. Other repeats are refused."""
    ids = subject_ids(table, id)
    if ids.is_unique:
        return False
    rows = table.frame.set_axis(ids.array)
    differing = rows[list(exposures)].groupby(level=0).transform("nunique", dropna=False) > 1
    if exposures and (repeat := first_repeat(table, id, ids.where(differing.any(axis=1).array))):
        raise InputError(
            f"{repeat[1]} in column {id!r}, with different exposures. Keep one row per subject, or "
            "read a table with a row per visit in long form (--time). If each row has an outcome "
            f"of its own, as for several births, give no ID but cluster={id!r} (--cluster {id})."
        )
    if rows.duplicated().sum() == ids.duplicated().sum():  # nothing but copies
        check_unique(table, id)
    return True


def match_subjects(
    visits: Table, id: str, subjects: Table | None
) -> tuple[Table, Integers, dict[str, InputError]]:
    """The subjects' table, each visit's row in it, and why any column cannot be a covariate."""
    ids = subject_ids(visits, id)
    if subjects is None:
        return _collapse(visits, ids)
    firsts = subject_ids(subjects, id).reset_index(drop=True).drop_duplicates()
    rows = pd.Index(firsts).get_indexer(ids)
    if (rows < 0).any():
        raise InputError(
            f"Subjects {listed(ids[rows < 0].unique())} have visits in {visits.source} but no "
            f"row in {subjects.source}. Add their rows, or remove their visits."
        )
    return subjects, firsts.index.to_numpy()[rows], {}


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
