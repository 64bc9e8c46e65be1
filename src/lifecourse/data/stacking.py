"""Survey cycles or sites, one under another, with a note on each way in which they differ."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import combinations
from pathlib import Path

import pandas as pd
from pandas.api.types import is_numeric_dtype

from lifecourse.data.codes import written
from lifecourse.data.labels import UNLABELLED
from lifecourse.data.steps import step
from lifecourse.data.table import FEW, Source, Table
from lifecourse.data.times import natural_key
from lifecourse.data.titles import split_title
from lifecourse.errors import InputError, listed
from lifecourse.writing import wildcard

MAX_NAMED = 50  # columns that a file lacks
MAX_COMPARED = 12  # levels, of a column of words whose spellings are compared between files


def matching_files(source: Source) -> list[Source]:
    """Those that a wildcard names, gzipped or not. Any other source stands for itself."""
    if not isinstance(source, str | os.PathLike):
        return [source]
    if not (files := wildcard(Path(source))):
        raise InputError(f"No file matches {source}. Check the folder and the ending.")
    return sorted(files, key=lambda each: natural_key(str(each)))


def told_apart(tables: list[Table], files: list[Source], column: str | None) -> list[Table]:
    """Each with a name of its own, which also fills a new `column` if there is one."""
    names = [table.source for table in tables]
    if len(set(names)) < len(names):  # one name in several folders, or frames
        names = [
            "/".join(Path(file).parts[-2:]) if isinstance(file, str | Path) else f"frame {place}"
            for place, file in enumerate(files, 1)
        ]
    tables = [replace(table, source=name) for table, name in zip(tables, names, strict=True)]
    if column is None:
        return tables
    if any(column in table.names for table in tables):
        raise InputError(f"There is a column {column!r} already. Give file_column another name.")
    stems = (os.path.splitext(name.removesuffix(".gz"))[0] for name in names)
    return [replace(t, frame=t.frame.assign(**{column: next(stems)})) for t in tables]


def stack(tables: Sequence[Table], called: str) -> Table:
    if len(tables) == 1:
        return tables[0]
    tables = [table.typed() for table in tables]
    for first, second in combinations(tables, 2):
        if first.frame.equals(second.frame):
            raise InputError(
                f"{first.source} and {second.source} hold the same rows, which would count twice. "
                "Remove one, or narrow the wildcard."
            )
    names = list(dict.fromkeys(name for table in tables for name in table.names))
    sizes = ", ".join(f"{table.source} ({len(table)} rows)" for table in tables)
    notes = [*(note for table in tables for note in table.notes), f"Stacked {sizes}."]
    notes += _absent_columns(tables, names)
    columns, value_labels = {}, {}
    for name in names:
        having = [table for table in tables if name in table.frame]
        notes += [f"{name} differs between the files: {how}." for how in _differences(having, name)]
        columns[name] = _stacked(tables, name)
        if not _conflicts(having, name):
            labels = [table.value_labels.get(name, {}) for table in having]
            value_labels[name] = {code: label for each in labels for code, label in each.items()}
    rows = [table.frame.index.astype(str) + f" of {table.source}" for table in tables]
    files = [table.source for table in tables]
    return Table(
        pd.DataFrame(columns, copy=False).set_axis(rows[0].append(rows[1:])),
        called,
        notes=tuple(notes),
        titles={name: title for table in tables[::-1] for name, title in table.titles.items()},
        value_labels=value_labels,
        steps=(*tables[0].steps, step("stack", files=files)),
    ).trusting(name for table in tables for name in table.declared)


def _stacked(tables: Sequence[Table], name: str) -> pd.Series:
    """Labelled columns are matched by label, whatever their codes."""
    having = [table for table in tables if name in table.frame and table.column(name).count()]
    parts = {table: table.column(name) for table in having}
    kinds = {"number" if is_numeric_dtype(each) else str(each.dtype) for each in parts.values()}
    factors = [part for part in parts.values() if isinstance(part.dtype, pd.CategoricalDtype)]
    if factors or len(kinds) > 1:
        parts = {table: table.labels(name) for table in having}
    if factors:
        levels = [str(level).strip() for part in factors for level in part.cat.categories]
        for table in having:  # bare codes beside labels are refused if they are used
            if is_numeric_dtype(table.column(name)) and name not in table.declared:
                parts[table] = parts[table].where(
                    parts[table].isin(levels), parts[table] + UNLABELLED
                )
        levels += [level for part in parts.values() for level in part.dropna().unique()]
        kind = pd.CategoricalDtype(list(dict.fromkeys(levels)), factors[0].cat.ordered)
        parts = {table: part.astype(kind) for table, part in parts.items()}
    blank = next(iter(parts.values()), pd.Series(dtype=float)).iloc[:0]
    whole = [parts[t] if t in parts else blank.reindex(range(len(t))) for t in tables]
    return pd.concat(whole, ignore_index=True)


def _absent_columns(tables: Sequence[Table], names: list[str]) -> Iterator[str]:
    partial = [name for name in names if any(name not in table.frame for table in tables)]
    for table in tables:
        if lacking := [name for name in partial if name not in table.frame]:
            note = (
                f"{table.source} lacks {listed(lacking, MAX_NAMED)}, so its rows are missing there."
            )
            own = {name.casefold(): name for name in partial if name in table.frame}
            for name in lacking[:MAX_NAMED]:
                for near in get_close_matches(name.casefold(), own, 1, 0.8):
                    note += (
                        f" If its {own[near]!r} is {name!r}, derive one from both with coalesce()."
                    )
            yield note


def _differences(tables: Sequence[Table], name: str) -> Iterator[str]:
    def each(values: dict[str, str]) -> Iterator[str]:
        if len(set(values.values())) > 1:
            yield "; ".join(f"{value} in {source}" for source, value in values.items())

    units = {table.source: split_title(table.titles.get(name, ""))[1] for table in tables}
    yield from each(
        {source: f"its unit is {unit.lower()}" for source, unit in units.items() if unit}
    )
    tables = [table for table in tables if table.column(name).count()]
    for code in _conflicts(tables, name):
        meant = {table.source: table.value_labels.get(name, {}).get(code) for table in tables}
        yield from each({k: f"{written(code)} is {label!r}" for k, label in meant.items() if label})
    held = {table.source: _contents(table, name) for table in tables}
    if "" not in held.values():
        yield from each(held)


def _conflicts(tables: Sequence[Table], name: str) -> list[float | str]:
    """The codes that have different labels."""
    pairs = {pair for table in tables for pair in table.value_labels.get(name, {}).items()}
    uses = Counter(code for code, _ in pairs)
    return sorted((code for code, count in uses.items() if count > 1), key=natural_key)


def _contents(table: Table, name: str) -> str:
    """In words; nothing, for text so varied that it may be about single subjects."""
    if table.is_numeric(name):
        return "it has numbers"
    counts = table.labels(name).value_counts()
    few = len(counts) <= MAX_COMPARED and counts.mean() >= FEW
    return f"it has {listed(sorted(counts.index))}" if few else ""
