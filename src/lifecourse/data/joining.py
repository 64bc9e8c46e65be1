"""One table from one or several files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from lifecourse.arguments import checked
from lifecourse.data.codes import Missing
from lifecourse.data.ids import subject_ids
from lifecourse.data.recoding import Recodes, prepare
from lifecourse.data.stacking import matching_files, stack, told_apart
from lifecourse.data.steps import step
from lifecourse.data.table import Source, Table, as_table
from lifecourse.errors import InputError, as_list, listed

Sources = Source | Sequence[Source]  # a table, or several to stack


@checked
def read_table(
    path: Source | Sequence[Sources],
    *,
    on: str | Sequence[str] | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    missing: Iterable[object] | Mapping[str, Iterable[object]] = (),
    labels: bool = True,
    file_column: str | None = None,
    recode: Recodes | None = None,
    derive: Mapping[str, str] | None = None,
    titles: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read a file into a pandas frame, or a list of files or frames joined `on` ID columns.

    A wildcard ("DEMO_*.xpt") or an inner list stacks its files, and `file_column` names a new
    column for which of the first stack's files each row is from. The first table's rows are kept.
    `missing` lists more codes for missing values, or maps columns to their own; a column so named
    has no others, so {"weight": []} keeps a real 999. `labels=False` keeps the codes of a SAS,
    Stata or SPSS file. Then `recode` maps columns' old values to new ones ({"sex": {1: "male"}}),
    `derive` adds columns ({"bmi": "weight / height^2"}), and `titles` names them in results.

    What was changed or unmatched is in `frame.attrs["lifecourse_notes"]`, and in the summary of
    any fit to the frame. That fit repeats the steps on new data.
    """
    sources = list(path) if isinstance(path, list | tuple) else [path]
    codes = Missing.given(missing)
    table = load_tables(sources, on, decimal, sheet, codes, labels, file_column)
    codes.check_names([*table.names, *table.declared])
    return prepare(table, recode, derive, titles).to_frame()


def load_tables(
    sources: Sequence[Sources],
    on: str | Sequence[str] | None,
    decimal: str | None,
    sheet: str | None,
    missing: Missing,
    labels: bool,
    file_column: str | None = None,
) -> Table:
    """`sheet` and `file_column` are the first table's."""
    keys = [] if on is None else as_list(on)
    if not sources or bool(keys) != (len(sources) > 1):
        raise InputError(
            "To join, give two or more tables and the ID column that they share: "
            "read_table([first, second], on='id'), or --join and --on. To stack files, give a "
            "wildcard such as 'site_*.csv', or a list within the list."
        )
    read = partial(as_table, decimal=decimal, labels=labels, missing=missing)
    tables = []
    for place, source in enumerate(sources):
        given = source if isinstance(source, list | tuple) and source else [source]
        files = [file for each in given for file in matching_files(each)]
        called = f"table {place + 1}" if keys else "the table"
        parts = [read(file, sheet=None if place else sheet, called=called) for file in files]
        parts = told_apart(parts, files, None if place else file_column)
        named = all(isinstance(each, str | Path) for each in given)
        tables.append(
            stack(parts, " + ".join(Path(str(x)).name for x in given) if named else called)
        )
    table = _join(tables, keys) if keys else tables[0]
    if missing == Missing() and labels:
        return table
    return replace(table, steps=(*table.steps, step("read", **vars(missing), labels=labels)))


def _join(tables: list[Table], keys: list[str]) -> Table:
    first, wanted = tables[0], _keys(tables[0], keys)
    notes = [note for table in tables for note in table.notes]
    parts = [(first.source, first.typed().frame)]
    for table in tables[1:]:
        offered = _keys(table, keys)
        rows = _match(first, wanted, table, offered)
        absent, unused = (rows < 0).sum(), len(offered) - np.unique(rows[rows >= 0]).size
        notes.append(
            f"Joined {table.source} on {' and '.join(keys)}: {absent} of {len(first)} rows have no "
            f"match in it, and {unused} of its {len(table)} rows match none and are not used."
        )
        frame = table.typed().frame.drop(columns=keys).reset_index(drop=True)
        parts.append((table.source, frame.reindex(rows).set_axis(first.frame.index)))
    frame, renamed = _side_by_side(parts)
    if renamed:
        notes.append(
            f"Columns {listed(renamed)} differ between tables, so each has its table's name."
        )
    declared = [(name, table.source) for table in tables for name in table.declared]
    joined = Table(
        frame,
        f"{first.source} (joined)",
        notes=tuple(notes),
        titles={k: v for t in tables[::-1] for k, v in t.titles.items() if k not in renamed},
        value_labels={k: v for t in tables[::-1] for k, v in t.value_labels.items()},
        steps=(*(each for table in tables for each in table.steps), step("join", on=keys)),
    )
    return joined.trusting(
        [name for name, _ in declared]
        + [f"{name} ({source})" for name, source in declared if name in renamed]
    )


def _keys(table: Table, keys: list[str]) -> pd.Index:
    parts = [subject_ids(table, key) for key in keys]
    return pd.Index(parts[0].str.cat(parts[1:], sep=", ") if parts[1:] else parts[0])


def _match(first: Table, wanted: pd.Index, table: Table, offered: pd.Index) -> np.ndarray:
    """The row of `table` for each of the first table's, or -1."""
    if (faulty := offered.duplicated()).any():
        second = int(faulty.argmax())
        raise InputError(
            f"{table.source}, row {table.frame.index[second]}: {offered[second]!r} is repeated, so "
            "it cannot be joined. Put the table with several rows per subject first, or join on "
            "the visit as well."
        )
    rows = offered.get_indexer(wanted)
    spare = offered.difference(wanted)
    loose = [
        ids.str.casefold().str.replace(r"\b0+(\d)", r"\1", regex=True)
        for ids in (wanted[rows < 0], spare)
    ]
    if (faulty := loose[0].isin(loose[1])).any():
        position = int(faulty.argmax())
        other = spare[(loose[1] == loose[0][position]).argmax()]
        raise InputError(
            f"{first.source} has the ID {wanted[rows < 0][position]!r} and {table.source} has "
            f"{other!r}. If they are one subject, write IDs the same way in both: a spreadsheet "
            "may have dropped leading zeros."
        )
    if (rows < 0).all():
        raise InputError(
            f"No ID in {first.source} (such as {wanted[0]!r}) is in {table.source} (such as "
            f"{offered[0]!r}). Check the column to join on. If they hold different subjects, "
            "stack them instead, with a wildcard (or --stack)."
        )
    return rows


def _side_by_side(parts: list[tuple[str, pd.DataFrame]]) -> tuple[pd.DataFrame, list[str]]:
    """A column in several tables is kept once if they agree wherever two have a value."""
    versions: dict[str, list[tuple[str, pd.Series]]] = {}
    for source, frame in parts:
        for name, column in frame.items():
            versions.setdefault(str(name), []).append((source, column.reset_index(drop=True)))
    columns, renamed = {}, []
    for name, found in versions.items():
        merged, agree = found[0][1], True
        for _, column in found[1:]:
            both = merged.notna() & column.notna()
            agree &= merged[both].tolist() == column[both].tolist()
            if agree and (merged.isna() & column.notna()).any():
                merged = merged.astype(object).fillna(column.astype(object)).infer_objects()
        if agree:
            columns[name] = merged
        else:
            columns |= {f"{name} ({source})": column for source, column in found}
            renamed.append(name)
    return pd.DataFrame(columns).set_axis(parts[0][1].index), renamed
