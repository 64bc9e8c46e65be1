"""The table within a sheet of cells that people laid out: its header, its gaps and its foot."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from lifecourse.data.codes import Code
from lifecourse.errors import InputError

OPENING_ROWS = 60  # enough to get past any title and see the table's shape
SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
MISSING = ["", ".", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"]


class Cells(NamedTuple):
    """What a reader finds."""

    frame: pd.DataFrame  # indexed by row, as a spreadsheet numbers them
    decimal: str | None  # the mark of numbers written as text, if it is clear
    notes: Sequence[str] = ()
    labels: Mapping[str, Mapping[Code, str]] = {}  # of each column's codes


def header_position(rows: Sequence[Sequence[object]], path: Path) -> int:
    """The first row that is nearly as full as the fullest; titles and notes are sparser."""
    filled = [[k for k, cell in enumerate(row) if str(cell).strip()] for row in rows[:OPENING_ROWS]]
    if not any(filled):
        raise InputError(f"{path} is empty. It needs a row of column names, then the data.")
    fullest = max(map(len, filled))
    first = next(
        place
        for place, count in enumerate(map(len, filled))
        if count > fullest / 2 and (count >= fullest - 1 or len(rows[place]) >= fullest)
    )
    # A narrow table's header is sparse too, if the columns that label its rows have no names.
    named = filled[first - 1] if first else []
    if named and named == filled[first][-len(named) :]:
        numbers = any(re.fullmatch(r"[-\d.,]+", str(cell).strip()) for cell in rows[first])
        return first - (numbers or fullest == 2)
    return first


def assemble(
    header: list[str], columns: list[ArrayLike], rows: pd.Index, path: Path
) -> pd.DataFrame:
    """Without empty rows, or columns that have neither a name nor a value."""
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(rows)
    used = [place for place, name in enumerate(header) if name.strip() or frame[place].count()]
    names = [header[place].strip() or f"(column {place + 1})" for place in used]
    frame = frame[used].set_axis(names, axis=1)
    if all(column.hasnans for _, column in frame.items()):
        frame = frame.dropna(how="all")
    _refuse_summary_row(frame, path)
    return frame


def _refuse_summary_row(frame: pd.DataFrame, path: Path) -> None:
    """A spreadsheet's closing row of totals would otherwise pass for a subject."""
    if frame.empty:
        return
    row, place = frame.index[-1], int(frame.iloc[-1].notna().argmax())
    label = str(frame.iloc[-1, place])
    if label.casefold().rstrip(":") in SUMMARIES and (frame.iloc[:, place] == label).sum() == 1:
        raise InputError(f"{path}, row {row}: {label!r} is a summary, not data. Remove the row.")
