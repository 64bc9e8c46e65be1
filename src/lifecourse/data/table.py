"""A table that remembers where it came from, so that errors can name the cell."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api.types import is_bool_dtype, is_float_dtype, is_numeric_dtype

from lifecourse.data.files.reading import read_file
from lifecourse.data.numbers import (
    AMBIGUOUS,
    NON_DETECT,
    find_decimal_mark,
    holds_any,
    holds_codes,
    matches,
    parse_non_detects,
    parse_numbers,
    strings,
    text_bytes,
)
from lifecourse.errors import InputError, listed, unknown
from lifecourse.model import available_cores
from lifecourse.numerics.arrays import Flags, Floats, Integers

EXACT = 1e15  # whole numbers from here up lose digits as floats


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as they were given. A column is read as numbers or labels only when it is used."""

    frame: pd.DataFrame  # indexed by the rows' numbers or labels in the source
    source: str
    decimal: str | None = "."
    notes: tuple[str, ...] = ()  # on what reading and joining changed, for every summary

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def column(self, name: str) -> pd.Series:
        if name not in self.frame.columns:
            raise unknown("column", name, self.names, self.source)
        column = self.frame[name]
        if isinstance(column, pd.DataFrame):
            raise InputError(f"{self.source} has more than one column {name!r}. Rename one.")
        return column

    def rows(self, which: Flags | Integers) -> "Table":
        if which.dtype == bool and which.all():
            return self
        return replace(self, frame=self.frame.iloc[which])

    def place(self, name: str, position: int) -> str:
        return f"{self.source}, column {name!r}, row {self.frame.index[position]}"

    def try_numbers(self, name: str) -> tuple[Floats, Flags]:
        """A column's numbers, and which cells hold something else."""
        column = self.column(name)
        if is_numeric_dtype(column):
            return column.to_numpy(float, na_value=np.nan), np.zeros(len(column), bool)
        values = parse_numbers(column, self.decimal)
        if column.dtype == object:  # its numbers, unlike its text, have no decimal mark
            real = column.map(lambda cell: isinstance(cell, float)).to_numpy(bool)
            values[real] = column[real]
        text = np.isnan(values)
        if text.any() and (text := text & column.notna().to_numpy()).any():
            text[text] = ~matches(column[text], r"^\s*(NaN|nan)?\s*$")
        return values, text

    def numbers(self, name: str, advice: str = "") -> Floats:
        """A column as finite numbers, with NaN where missing."""
        values, text = self.try_numbers(name)
        self._refuse(name, text, np.isinf(values), advice)
        return values

    def readings(self, name: str) -> tuple[Floats, Flags]:
        """As `numbers`, but with each non-detect's limit, and which cells those are."""
        values, text = self.try_numbers(name)
        infinite, below = np.isinf(values), np.zeros(len(values), bool)
        if text.any():
            values[text] = parse_non_detects(self.column(name)[text], self.decimal)
            below = text & ~np.isnan(values)
        self._refuse(name, text & ~below, infinite, "")
        return values, below

    def _refuse(self, name: str, text: Flags, infinite: Flags, advice: str) -> None:
        for position in np.flatnonzero(text | infinite)[:1]:
            cell, place = self.column(name).iloc[[position]], self.place(name, position)
            shown = repr(str(cell.iloc[0]))
            if not text[position]:
                raise InputError(
                    f"{place}: the value is infinite. Correct it, or leave the cell empty if it "
                    "is missing. (The log of zero is a common cause.)"
                )
            if self.decimal is None and matches(cell, AMBIGUOUS)[0]:
                raise InputError(
                    f"{place}: {shown} could be a fraction or thousands. Name the decimal mark "
                    "with decimal='.' or decimal=',' (--decimal in the command)."
                )
            if not np.isnan(parse_non_detects(cell, self.decimal)[0]):
                raise InputError(
                    f"{place}: {shown} is a non-detect, which only an exposure can be. Give it a "
                    "value, or leave the column out."
                )
            raise InputError(
                f"{place}: {shown} is not a number. Correct it, or leave the cell empty if it is "
                f"missing.{advice}"
            )

    def is_numeric(self, name: str) -> bool:
        """Whether a column is meant as numbers, even if a few of its cells are not."""
        column = self.column(name)
        if isinstance(column.dtype, pd.CategoricalDtype) or is_bool_dtype(column):
            return False
        return self._mostly_numbers(name, *self.try_numbers(name))

    def _mostly_numbers(self, name: str, values: Floats, text: Flags) -> bool:
        numbers, words = np.count_nonzero(~np.isnan(values)), self.column(name)[text]
        if self.decimal is None and matches(words, AMBIGUOUS).any():
            return True
        return bool(len(words) - (numbers and matches(words, NON_DETECT).sum()) <= numbers)

    def labels(self, name: str) -> pd.Series:
        """A column as text, with whole numbers written the same however they were stored."""
        column = self.column(name)
        if is_float_dtype(column) and (column.dropna() % 1 == 0).all():
            column = column.astype("Int64")
        text = pc.utf8_trim_whitespace(strings(column))
        if any(text_bytes(chunk).max(initial=0) > 127 for chunk in text.chunks):
            text = pc.utf8_normalize(text, "NFC")
        text = pc.if_else(pc.equal(text, ""), None, text)
        return pd.Series(pd.array(text, "string[pyarrow]"), column.index, name=column.name)

    def is_missing(self, name: str) -> Flags:
        column = self.column(name)
        return (column if is_numeric_dtype(column) else self.labels(name)).isna().to_numpy()

    def with_missing(self, codes: Iterable[object]) -> "Table":
        """Read cells that equal any of `codes`, as numbers or as text, as missing."""
        words = [str(code).strip() for code in codes]
        numbers = parse_numbers(pd.Series(words), ".")
        frame, counts = self.frame.copy(deep=False), {}
        for name in self.names:
            coded = self.labels(name).isin(words).to_numpy(bool)
            if (coded := coded | np.isin(self.try_numbers(name)[0], numbers)).any():
                frame[name], counts[name] = frame[name].mask(coded), coded.sum()
        where = ", ".join(f"{name}: {count}" for name, count in counts.items()) or "none found"
        note = f"In {self.source}, {listed(words)} meant missing ({where})."
        return replace(self, frame=frame, notes=(*self.notes, note))

    def typed(self) -> "Table":
        """With each column of numbers converted. Codes such as 007 stay text."""
        with ThreadPoolExecutor(available_cores()) as threads:
            columns = dict(zip(self.names, threads.map(self._typed, self.names), strict=True))
        return replace(self, frame=pd.DataFrame(columns, self.frame.index, copy=False), decimal=".")

    def _typed(self, name: str) -> Any:
        column = self.column(name)
        if column.dtype != "string":
            return column.array
        if self.decimal == "." and Table(column.head(50).to_frame(), "").try_numbers(name)[1].any():
            return column.array
        values, text = self.try_numbers(name)
        if text.any():
            if self.decimal == "." or not self._mostly_numbers(name, values, text):
                return column.array
            if self.decimal is None:
                self._refuse(name, matches(column, AMBIGUOUS), np.zeros_like(text), "")
                return column.array
            # The numbers among the words will next be read with a decimal point.
            numeric = ~text | matches(column, NON_DETECT)
            return column.mask(
                numeric, column.str.replace(r"\.(\d{3})", r"\1", regex=True).str.replace(",", ".")
            ).array
        whole = not holds_any(strings(column), f"{self.decimal or '.,'}eEiI")
        if holds_codes(column) or (whole and np.nanmax(np.abs(values), initial=0) >= EXACT):
            return column.array
        return values.astype(np.int64) if whole and not np.isnan(values).any() else values


def as_table(
    data: Any, decimal: str | None = None, *, sheet: str | None = None, labels: bool = True
) -> Table:
    """A file's path, or a pandas or polars frame."""
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        frame, decimal, notes = read_file(Path(data).expanduser(), decimal, sheet, labels)
        table = Table(frame, Path(data).name, decimal, tuple(notes))
    elif isinstance(data, pd.DataFrame) or hasattr(data, "to_pandas"):
        frame = (data if isinstance(data, pd.DataFrame) else data.to_pandas()).rename(columns=str)
        notes, frame.attrs = frame.attrs.get("lifecourse_notes", []), {}
        table = Table(frame, "the table", decimal or find_decimal_mark(frame), tuple(notes))
    else:
        raise InputError(f"Expected a file's path or a data frame, not {type(data).__name__}.")
    if not len(table):
        raise InputError(f"There are no rows of data in {table.source}.")
    return table
