"""A table that remembers where it came from, so that errors can name the cell."""

import os
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray
from pandas.api.types import is_bool_dtype, is_float_dtype, is_numeric_dtype

from lifecourse.data.codes import Code, Missing, how_to_settle, suspected_codes, written
from lifecourse.data.files.reading import read_file
from lifecourse.data.files.sheet import Cells
from lifecourse.data.gaps import keep_na, mark_gaps
from lifecourse.data.labels import NO_ANSWER
from lifecourse.data.numbers import (
    AMBIGUOUS,
    NON_DETECT,
    find_decimal_mark,
    holds_any,
    holds_codes,
    is_text,
    matches,
    parse_non_detects,
    parse_numbers,
    strings,
    text_bytes,
    with_sas_zeros,
)
from lifecourse.data.steps import Step
from lifecourse.data.titles import distinct
from lifecourse.errors import InputError, unknown
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.settings import available_cores

MIN_SUBJECTS = 10  # for any fit
FEW = 5  # people, under which a level may single one out
EXACT = 1e15  # whole numbers from here up lose digits as floats
MIN_NUMBERS = 5  # distinct ones, that show a column of mostly words to be a measurement
CARRIED = {"notes": list, "declared": list, "steps": list, "titles": dict}
ID_NAME = re.compile(
    r"(?i:(\b|_)(id|code|no|subject|participant|patient|sample|family|household)(\b|_))|[a-z]I[Dd]$"
)


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as they were given. A column is read as numbers or labels only when it is used."""

    frame: pd.DataFrame  # indexed by the rows' numbers or labels in the source
    source: str
    decimal: str | None = "."
    notes: tuple[str, ...] = ()  # on what reading and joining changed, for every summary
    declared: tuple[str, ...] = ()  # columns whose missing codes are known: the rest are values
    titles: Mapping[str, str] = field(default_factory=dict)  # such as "Lead (µg/dL)", by column
    value_labels: Mapping[str, Mapping[Code, str]] = field(default_factory=dict)  # the file's own
    steps: tuple[Step, ...] = ()  # of its preparation, to repeat on new data

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def accepted(self) -> bool:
        """Whether every column is trusted, as in a part of data that a model has accepted."""
        return set(self.names) <= set(self.declared)

    @cached_property
    def memo(self) -> dict[object, Any]:
        """What took a pass over the rows to work out, and may be asked for again."""
        return {}

    def column(self, name: str) -> pd.Series:
        if not isinstance(name, str) or name not in self.frame.columns:
            raise unknown("column", name, self.names, self.source)
        column = self.frame[name]
        if isinstance(column, pd.DataFrame):
            raise InputError(f"{self.source} has more than one column {name!r}. Rename one.")
        return column

    def rows(self, which: Flags | Integers) -> "Table":
        if which.dtype == bool and which.all():
            return self
        return replace(self, frame=self.frame.iloc[which])

    def trusting(self, names: Iterable[str]) -> "Table":
        """Taking these columns' numbers as values, even those that look like codes."""
        return replace(self, declared=tuple(dict.fromkeys([*self.declared, *names])))

    def place(self, name: str, position: int) -> str:
        return f"{self.source}, column {name!r}, row {self.frame.index[position]}"

    def refuse(self, name: str, faulty: Flags | pd.Series, problem: str) -> None:
        """Stop at the first of a column's `faulty` cells, if there is one."""
        if faulty.any():
            raise InputError(f"{self.place(name, int(faulty.argmax()))}: {problem}")

    def try_numbers(self, name: str) -> tuple[Floats, Flags]:
        """A column's numbers, and which cells hold something else."""
        column = self.column(name)
        if is_numeric_dtype(column):
            values = with_sas_zeros(column.to_numpy(float, na_value=np.nan))
            return values, np.zeros(len(column), bool)
        values = parse_numbers(column, self.decimal)
        if column.dtype == object:  # its numbers, unlike its text, have no decimal mark
            real = column.map(lambda cell: isinstance(cell, float)).to_numpy(bool)
            values[real] = column[real]
        text = np.isnan(values)
        if text.any() and (text := text & column.notna().to_numpy()).any():
            text[text] = ~matches(column[text], r"^\s*(NaN|nan)?\s*$")
        return with_sas_zeros(values), text

    def numbers(self, name: str, advice: str = "") -> Floats:
        """A column as finite numbers, with NaN where missing."""
        values, text = self.try_numbers(name)
        self._check_cells(name, text, np.isinf(values), advice)
        self._check_codes(name, values)
        return values

    def readings(self, name: str) -> tuple[Floats, Flags]:
        """As `numbers`, but with each non-detect's limit, and which cells those are."""
        values, text = self.try_numbers(name)
        infinite, below = np.isinf(values), np.zeros(len(values), bool)
        self._check_codes(name, values)
        if text.any():
            values[text] = parse_non_detects(self.column(name)[text], self.decimal)
            below = text & ~np.isnan(values)
        self._check_cells(name, text & ~below, infinite, "")
        return values, below

    def _check_codes(self, name: str, values: Floats) -> None:
        if name in self.declared or not (codes := suspected_codes(values)):
            return
        coded = np.isin(values, codes)
        low, high = np.nanmin(values[~coded]), np.nanmax(values[~coded])
        raise InputError(
            f"{self.place(name, int(coded.argmax()))}: {' and '.join(map(written, codes))}, in "
            f"{coded.sum()} of its rows, looks like a code for no answer, as the other values run "
            f"from {low:g} to {high:g}. {how_to_settle(name, codes)}"
        )

    def _check_cells(self, name: str, text: Flags, infinite: Flags, advice: str) -> None:
        if not (wrong := text | infinite).any():
            return
        cell = self.column(name).iloc[[int(wrong.argmax())]]
        shown = repr(str(cell.iloc[0]))
        if not text[wrong.argmax()]:
            problem = (
                "the value is infinite. Correct it, or leave the cell empty if it is missing. "
                "(The log of zero is a common cause.)"
            )
        elif self.decimal is None and matches(cell, AMBIGUOUS)[0]:
            problem = (
                f"{shown} could be a fraction or thousands. Name the decimal mark with "
                "decimal='.' or decimal=',' (--decimal in the command)."
            )
        elif not np.isnan(parse_non_detects(cell, self.decimal)[0]):
            problem = (
                f"{shown} is a non-detect, which only an exposure can be. Give it a value, or "
                "leave the column out."
            )
        else:
            problem = (
                f"{shown} is not a number. Correct it, or leave the cell empty if it is missing; "
                f"lc.read_table(..., missing=[{shown}]) (--missing) does that.{advice}"
            )
        self.refuse(name, wrong, problem)

    def is_numeric(self, name: str) -> bool:
        """Whether a column is meant as numbers, even if a few of its cells are not."""
        column = self.column(name)
        if isinstance(column.dtype, pd.CategoricalDtype) or is_bool_dtype(column):
            return False
        if (key := ("numeric", name)) not in self.memo:
            self.memo[key] = self._mostly_numbers(name, *self.try_numbers(name))
        return self.memo[key]

    def _mostly_numbers(self, name: str, values: Floats, text: Flags) -> bool:
        if not text.any():
            return True
        numbers, words = np.count_nonzero(~np.isnan(values)), self.column(name)[text]
        if self.decimal is None and matches(words, AMBIGUOUS).any():
            return True
        if len(words) - (numbers and matches(words, NON_DETECT).sum()) <= numbers:
            return True
        if not numbers:
            return False
        # However common they are, a few words for a gap do not make a measurement a factor.
        kinds = words.astype(str).unique()
        if np.unique(values[~np.isnan(values)]).size >= max(MIN_NUMBERS, len(kinds) + 1):
            return True
        return all(NO_ANSWER.fullmatch(word) or re.fullmatch(r"\W+", word) for word in kinds)

    def labels(self, name: str) -> pd.Series:
        """A column as text, with whole numbers written the same however they were stored."""
        column = self.column(name)
        if is_float_dtype(column):
            numbers = pd.Series(self.try_numbers(name)[0], column.index, name=name)
            if (numbers.dropna() % 1 == 0).all() and not numbers.abs().max() >= 2**63:
                column = numbers.astype("Int64")
        text = pc.utf8_trim_whitespace(strings(column))
        if any(text_bytes(chunk).max(initial=0) > 127 for chunk in text.chunks):
            text = pc.utf8_normalize(text, "NFC")
        text = pc.if_else(pc.equal(text, ""), None, text)
        return pd.Series(pd.array(text, "string[pyarrow]"), column.index, name=column.name)

    def is_missing(self, name: str) -> Flags:
        column = self.column(name)
        return (column if is_numeric_dtype(column) else self.labels(name)).isna().to_numpy()

    def typed(self) -> "Table":
        """With each column of numbers converted. Codes such as 007 stay text."""
        with ThreadPoolExecutor(available_cores()) as threads:
            columns = dict(zip(self.names, threads.map(self._typed, self.names), strict=True))
        return replace(self, frame=pd.DataFrame(columns, self.frame.index, copy=False), decimal=".")

    def to_frame(self) -> pd.DataFrame:
        """For users, with what `as_table` needs to know of its history in `attrs`."""
        frame = self.typed().frame.reset_index(drop=True)
        kept = {key: getattr(self, key) for key in CARRIED if getattr(self, key)}
        frame.attrs = {f"lifecourse_{key}": CARRIED[key](each) for key, each in kept.items()}
        return frame

    def _typed(self, name: str) -> ExtensionArray | Floats | Integers:
        column = self.column(name)
        if not is_text(column):
            return column.array
        if self.decimal == "." and Table(column.head(50).to_frame(), "").try_numbers(name)[1].any():
            return column.array
        values, text = self.try_numbers(name)
        if text.any():
            if self.decimal == "." or not self._mostly_numbers(name, values, text):
                return column.array
            if self.decimal is None:
                self._check_cells(name, matches(column, AMBIGUOUS), np.zeros_like(text), "")
                return column.array
            # The numbers among the words will next be read with a decimal point.
            numeric = ~text | matches(column, NON_DETECT)
            return column.mask(
                numeric, column.str.replace(r"\.(\d{3})", r"\1", regex=True).str.replace(",", ".")
            ).array
        whole = not holds_any(strings(column), f"{self.decimal or '.,'}eEiI")
        if holds_codes(column) or (whole and np.nanmax(np.abs(values), initial=0) >= EXACT):
            return column.array
        if not whole and not np.isinf(values).any() and _holds_decimal_ids(column, values):
            return column.array
        return values.astype(np.int64) if whole and not np.isnan(values).any() else values


class PolarsFrame(Protocol):
    def to_pandas(self) -> pd.DataFrame: ...


Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | PolarsFrame | Table


def as_table(
    data: Source,
    decimal: str | None = None,
    *,
    sheet: str | None = None,
    labels: bool = True,
    missing: Missing | None = None,
    called: str = "the table",
) -> Table:
    """A file's path, or a pandas or polars frame, which messages refer to as `called`."""
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    if isinstance(data, Table):
        return data
    missing, known = missing or Missing(), {}
    if isinstance(data, str | os.PathLike):
        path = Path(os.path.expanduser(data))
        cells, called = read_file(path, decimal, sheet), path.name
        cells = keep_na(cells, missing, lambda: read_file(path, decimal, sheet, [""]))
    else:
        frame = data.to_pandas() if hasattr(data, "to_pandas") else data
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"Expected a file's path or a data frame, not {type(data).__name__}.")
        frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
        known = {key: frame.attrs.get(f"lifecourse_{key}", ()) for key in CARRIED}
        frame.attrs = {}
        decimal = decimal or find_decimal_mark(frame)
        cells = Cells(frame, decimal, known["notes"], titles=dict(known["titles"]))
    if not len(cells.frame):
        raise InputError(f"There are no rows of data in {called}.")
    cells = mark_gaps(cells._replace(decimal=decimal or cells.decimal), called, missing, labels)
    declared = [name for name in cells.frame if missing.declared(name) is not None]
    return Table(
        cells.frame,
        called,
        cells.decimal,
        tuple(cells.notes),
        titles=distinct(cells.titles),
        value_labels=cells.labels,
        steps=tuple(known.get("steps", ())),
    ).trusting([*known.get("declared", ()), *declared])


def _holds_decimal_ids(column: pd.Series, values: Floats) -> bool:
    """Whether cells such as 12.1 and 12.10 are the first and tenth member of a family."""
    if ID_NAME.search(str(column.name)):
        return bool(matches(column, r"^\d+(\.\d*[1-9]0+|[eE]\d+)$").any())
    # Members count from one, whereas a tenth of measurements have a zero after the point.
    if (values[:1000] % 1 < 0.099).any() or not matches(column.dropna(), r"^\d+\.[1-9]\d*$").all():
        return False
    return bool(column.nunique() > pd.Series(values).nunique() >= 10)
