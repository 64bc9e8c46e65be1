"""Delimited text, read as people really save it."""

import csv
import io
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from lifecourse.data.files.sheet import MISSING, OPENING_ROWS, assemble, header_position
from lifecourse.data.numbers import find_decimal_mark, text_bytes
from lifecourse.errors import InputError, listed

SEPARATORS = ("\t", ";", ",", "|")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # most to least sure of being what was meant
OPENING_BYTES = 2_000_000


def read_text(raw: bytes, path: Path) -> tuple[pd.DataFrame, str | None]:
    """Trimmed cells, indexed by row as a spreadsheet shows it; and the decimal mark, if clear."""
    telling = raw[:OPENING_BYTES] if raw.isascii() else raw
    readings = charset_normalizer.from_bytes(telling, cp_isolation=ENCODINGS, threshold=1.0)
    encoding = min((each.encoding for each in readings), key=ENCODINGS.index, default="")
    opening = raw[:OPENING_BYTES].decode(encoding, "ignore").lstrip("\ufeff") if encoding else "\0"
    if "\0" in opening:
        raise InputError(f"{path} is not a text table. Save it as CSV (UTF-8).")
    lines = list(islice(io.StringIO(opening, newline=""), 50 * OPENING_ROWS))
    openings = {each: _rows(lines, each) for each in SEPARATORS}
    separator = max(SEPARATORS, key=lambda each: _regularity(openings[each]))
    skipped = header_position(openings[separator], path)
    header = openings[separator][skipped]

    table, rows = _parse(raw, encoding, separator, len(header), skipped + 1, path)
    columns = [pd.array(_trimmed(column), "string[pyarrow]") for column in table.columns]
    frame = assemble(header, columns, rows, path)
    return frame, find_decimal_mark(frame, separator)


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return list(islice(reader, OPENING_ROWS))
    except csv.Error:
        return []


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    # As signed bytes, spaces of every kind are at most 32.
    if all(text_bytes(chunk).view(np.int8).min(initial=127) > 32 for chunk in column.chunks):
        return column
    if pc.any(pc.starts_with(column, " ")).as_py():  # Arrow keeps quotes that follow a space
        column = pc.replace_substring_regex(column, r'^ +"(.*)" *$', r"\1")
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(column, pa.array(MISSING)), None, column)


def _parse(
    raw: bytes, encoding: str, separator: str, width: int, skipped: int, path: Path
) -> tuple[pa.Table, pd.Index]:
    """The cells below the header, and the number of each row."""
    passed: list[int] = []
    faults: list[arrow_csv.InvalidRow] = []
    names = [str(place) for place in range(width)]

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        harmless = row.number <= skipped or not row.text.replace(separator, "").strip()
        (passed.append(row.number) if harmless else faults.append(row))
        return "skip" if harmless else "error"

    def parse(handler: Any) -> pa.Table:
        return arrow_csv.read_csv(
            pa.BufferReader(raw),
            arrow_csv.ReadOptions(
                column_names=names,
                use_threads=handler is None,
                block_size=2**22 if handler is None else 2**24,
                encoding=encoding.replace("utf_8", "utf8"),
            ),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in raw,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=MISSING,
                strings_can_be_null=True,
                check_utf8=False,  # choosing the encoding has
            ),
        )

    try:
        try:
            table = parse(None)
        except pa.ArrowInvalid:  # only on one thread does Arrow number its ragged rows
            table = parse(on_ragged)
    except (pa.ArrowInvalid, UnicodeError) as error:
        if not faults:
            raise InputError(f"Cannot read {path} as a table: {error}.") from None
        row = faults[0]
        raise InputError(
            f"{path}, row {row.number}: expected {width} cells like the header, but found "
            f"{row.actual_columns} in {listed([row.text[:60]])}. Remove the row if it is a note; "
            f"otherwise give it a cell for each column, quoting any that hold {separator!r}."
        ) from None
    rows = pd.RangeIndex(1, len(table) + len(passed) + 1).delete(np.array(passed, int) - 1)
    first = skipped - sum(number <= skipped for number in passed)
    return table.slice(first), rows[first:]
