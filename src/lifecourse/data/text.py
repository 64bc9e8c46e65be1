"""Delimited text files, read as people really save them."""

import csv
import gzip
import io
from collections import Counter
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from lifecourse.errors import InputError, listed

SEPARATORS = ("\t", ";", ",", "|")
OPENING_ROWS = 60  # enough to get past any title and see the table's shape
SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
MISSING = ["", ".", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"]


def read_cells(path: Path) -> tuple[pd.DataFrame, str]:
    """The file's cells as trimmed text, indexed by row as a spreadsheet shows it; its separator."""
    text = _decode(path)
    openings = {each: _rows(text[:4_000_000], each, OPENING_ROWS) for each in SEPARATORS}
    separator = max(SEPARATORS, key=lambda each: _regularity(openings[each]))
    skipped = _header_position(openings[separator], path)
    names = [name.strip() for name in openings[separator][skipped]]

    table, rows = _parse(text, separator, skipped + 1, len(names), path)
    columns = table.columns
    if f'{separator} "' in text:  # Arrow takes quotes after a space for part of the cell
        columns = [pc.replace_substring_regex(each, r'^ +"(.*)" *$', r"\1") for each in columns]
    columns = [pc.utf8_trim_whitespace(column) for column in columns]
    missing = pa.array(MISSING)
    columns = [pc.if_else(pc.is_in(column, missing), None, column) for column in columns]
    names = [name or f"(column {place})" for place, name in enumerate(names, 1)]
    used = [
        place
        for place, column in enumerate(columns)
        if column.null_count < len(column) or names[place] != f"(column {place + 1})"
    ]
    frame = pd.DataFrame({place: pd.array(columns[place], "string[pyarrow]") for place in used})
    frame.columns, frame.index = [names[place] for place in used], rows
    frame = frame.dropna(how="all")
    _refuse_summary_row(frame, path)
    return frame, separator


def _refuse_summary_row(frame: pd.DataFrame, path: Path) -> None:
    """A spreadsheet's closing row of totals would otherwise pass for a subject."""
    for row, cells in frame.tail(1).iterrows():
        place = int(cells.notna().argmax())
        label = cells.iloc[place]
        if label.casefold().rstrip(":") in SUMMARIES and (frame.iloc[:, place] == label).sum() == 1:
            raise InputError(
                f"{path}, row {row}: {label!r} is a summary, not data. Remove the row."
            )


def _decode(path: Path) -> str:
    try:
        raw = path.read_bytes()
        raw = gzip.decompress(raw) if path.suffix.lower() == ".gz" else raw
    except (OSError, EOFError) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', '') or error}."
        ) from None
    encodings = ["utf_8", "utf_16", "cp1252"]  # most to least sure of being what was meant
    readings = charset_normalizer.from_bytes(raw, cp_isolation=encodings, threshold=1.0)
    decoded = min(readings, key=lambda reading: encodings.index(reading.encoding), default=None)
    if decoded is None or "\0" in str(decoded):
        raise InputError(f"{path} is not a text table. Save it as CSV (UTF-8).")
    return str(decoded)


def _rows(text: str, separator: str, count: int) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        return list(islice(reader, count))
    except csv.Error:
        return []


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _header_position(rows: list[list[str]], path: Path) -> int:
    """The first row that is nearly as full as the fullest; titles and notes are sparser."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError(f"{path} is empty. It needs a row of column names, then the data.")
    fullest = max(filled)
    return next(
        place
        for place, count in enumerate(filled)
        if count > fullest / 2 and (count >= fullest - 1 or len(rows[place]) >= fullest)
    )


def _parse(
    text: str, separator: str, skipped: int, width: int, path: Path
) -> tuple[pa.Table, np.ndarray]:
    """The cells below the header, and the number of each row."""
    passed: list[int] = []
    faults: list[arrow_csv.InvalidRow] = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        harmless = row.number <= skipped or not row.text.replace(separator, "").strip()
        (passed.append(row.number) if harmless else faults.append(row))
        return "skip" if harmless else "error"

    names = [str(place) for place in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not faults:
            raise InputError(f"Cannot read {path} as a table: {error}.") from None
        row = faults[0]
        raise InputError(
            f"{path}, row {row.number}: expected {width} cells like the header, but found "
            f"{row.actual_columns} in {listed([row.text[:60]])}. Remove the row if it is a note; "
            f"otherwise give it a cell for each column, quoting any that hold {separator!r}."
        ) from None
    rows = np.setdiff1d(np.arange(1, len(table) + len(passed) + 1), passed, assume_unique=True)
    first = int(np.searchsorted(rows, skipped, side="right"))
    return table.slice(first), rows[first:]
