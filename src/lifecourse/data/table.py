"""A table that remembers where it came from, so that errors can name the cell."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from lifecourse.data.numbers import AMBIGUOUS, find_decimal_mark, matches, parse_numbers
from lifecourse.data.text import read_cells
from lifecourse.errors import InputError, unknown
from lifecourse.numerics.arrays import Flags, Floats, Integers


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as they were given. A column is read as numbers or labels only when it is used."""

    frame: pd.DataFrame  # indexed by the rows' numbers or labels in the source
    source: str
    decimal: str | None = "."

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
        return values, np.isnan(values) & matches(column, r"\S")

    def numbers(self, name: str, advice: str = "") -> Floats:
        """A column as finite numbers, with NaN where missing."""
        values, text = self.try_numbers(name)
        for position in np.flatnonzero(text | np.isinf(values))[:1]:
            cell, place = self.column(name).iloc[[position]], self.place(name, position)
            if not text[position]:
                raise InputError(
                    f"{place}: the value is infinite. Correct it, or leave the cell empty if it "
                    "is missing. (The log of zero is a common cause.)"
                )
            if self.decimal is None and matches(cell, AMBIGUOUS)[0]:
                raise InputError(
                    f"{place}: {cell.iloc[0]!r} could be a fraction or thousands. Name the "
                    "decimal mark with decimal='.' or decimal=',' (--decimal in the command)."
                )
            raise InputError(
                f"{place}: {str(cell.iloc[0])!r} is not a number. Correct it, or leave the cell "
                f"empty if it is missing.{advice}"
            )
        return values

    def is_numeric(self, name: str) -> bool:
        """Whether a column is meant as numbers, even if a few of its cells are not."""
        column = self.column(name)
        if isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(column):
            return False
        values, text = self.try_numbers(name)
        doubtful = text.any() and self.decimal is None and matches(column, AMBIGUOUS).any()
        return bool(doubtful or text.sum() <= np.count_nonzero(~np.isnan(values)))

    def labels(self, name: str) -> pd.Series:
        """A column as text, with whole numbers written the same however they were stored."""
        column = self.column(name)
        if pd.api.types.is_float_dtype(column) and (column.dropna() % 1 == 0).all():
            column = column.astype("Int64")
        return column.astype("string[pyarrow]").str.normalize("NFC").str.strip().replace("", None)

    def typed(self) -> pd.DataFrame:
        """The frame with each column of numbers converted. Codes such as 007 stay text."""
        columns = {}
        for name in self.names:
            values, text = self.try_numbers(name)
            column = self.column(name)
            if column.dtype != "string" or text.any() or matches(column, r"^0\d|^\d{16,}$").any():
                columns[name] = column.array
            elif np.isnan(values).any() or not matches(column, r"^[-+]?\d+$").all():
                columns[name] = values
            else:
                columns[name] = values.astype(np.int64)
        return pd.DataFrame(columns)


def as_table(data: Any, decimal: str | None = None) -> Table:
    """A path to delimited text, or a pandas or polars frame."""
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike) and Path(data).suffix == ".parquet":
        table = Table(pd.read_parquet(data), Path(data).name, decimal or ".")
    elif isinstance(data, str | os.PathLike):
        frame, separator = read_cells(Path(data).expanduser())
        table = Table(frame, Path(data).name, decimal or find_decimal_mark(frame, separator))
    elif isinstance(data, pd.DataFrame) or hasattr(data, "to_pandas"):
        frame = data if isinstance(data, pd.DataFrame) else data.to_pandas()
        table = Table(frame.rename(columns=str).copy(), "the table", decimal or ".")
    else:
        raise InputError(f"Expected a file's path or a data frame, not {type(data).__name__}.")
    if not len(table):
        raise InputError(f"There are no rows of data in {table.source}.")
    return table


def read_table(path: Any, *, decimal: str | None = None) -> pd.DataFrame:
    """Read a CSV or TSV file, gzipped or not, into a pandas frame."""
    return as_table(path, decimal).typed()
