"""Delimited text, read as people really save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from lifecourse.data.files.sheet import OPENING_ROWS, Cells, assemble, header_position
from lifecourse.data.numbers import find_decimal_mark, holds_any, text_bytes
from lifecourse.errors import InputError, listed

SEPARATORS = ("\t", ";", ",", "|")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # most to least sure of being what was meant
OPENING_BYTES = 2_000_000
QUOTED_WORDS = re.compile(r'"[^"]*"( "[^"]*")+\s*')  # the header of R's write.table
PADDING = re.compile(r'("[^"\n]*")|^ +| +(?= |\r?$)', re.MULTILINE)


def read_text(raw: bytes, path: Path, blanks: Sequence[str]) -> Cells:
    telling = raw[:OPENING_BYTES] if raw.isascii() else raw
    readings = charset_normalizer.from_bytes(telling, cp_isolation=ENCODINGS, threshold=1.0)
    encoding = min((each.encoding for each in readings), key=ENCODINGS.index, default="")
    opening = raw[:OPENING_BYTES].decode(encoding, "ignore").lstrip("\ufeff") if encoding else "\0"
    if "\0" in opening:
        raise InputError(f"{path} is not a text table. Save it as CSV (UTF-8).")
    lines = list(islice(io.StringIO(opening, newline=""), 50 * OPENING_ROWS))
    separator = _separator(lines)
    if separator == " " and re.search(r"^ |  | \r?$", opening, re.MULTILINE):  # aligned columns
        raw, encoding = PADDING.sub(r"\1", raw.decode(encoding)).encode(), "utf_8"
        lines = [PADDING.sub(r"\1", line) for line in lines]
    top = _rows(lines, separator)
    skipped = header_position(top, path)
    header, body = top[skipped], [row for row in top[skipped + 1 :] if any(row)]
    row_names = False
    if {len(row) for row in body} == {len(header) + 1}:
        if row_names := _have_row_names(body, lines[skipped + 1 :], separator):
            header = ["", *header]
        elif not any(row[-1].strip() for row in body):  # each row ends with a separator
            header = [*header, ""]

    table, rows = _parse(raw, encoding, separator, len(header), skipped + 1, path, blanks)
    columns = [pd.array(_trimmed(column, blanks), "string[pyarrow]") for column in table.columns]
    if row_names and list(columns[0].fillna("")) == [str(row + 1) for row in range(len(rows))]:
        header, columns = header[1:], columns[1:]
    frame = assemble(header, columns, rows, path)
    notes = [f"The rows of {path.name} start with R's row names, which have no heading."]
    return Cells(frame, find_decimal_mark(frame, separator), notes * row_names)


def _separator(lines: list[str]) -> str:
    """Spaces abound within cells, so they separate only where nothing else does."""
    regularity = {each: _regularity(_rows(lines, each)) for each in (*SEPARATORS, " ")}
    best = max(SEPARATORS, key=lambda each: regularity[each])
    spaced = regularity[" "][0] > 2 * regularity[best][0]
    return " " if spaced or any(map(QUOTED_WORDS.fullmatch, lines[:1])) else best


def _have_row_names(body: list[list[str]], lines: list[str], separator: str) -> bool:
    """For rows with one cell more than the header, which an unquoted decimal comma also gives."""
    firsts = [row[0] for row in body]
    if len(set(firsts)) < len(firsts) or not any(row[-1].strip() for row in body):
        return False
    numbered = firsts == [str(row + 1) for row in range(len(body))]
    return lines[0].startswith('"') or (numbered and separator != ",")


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


def _trimmed(column: pa.ChunkedArray, blanks: Sequence[str]) -> pa.ChunkedArray:
    # As signed bytes, spaces of every kind are at most 32.
    if all(text_bytes(chunk).view(np.int8).min(initial=127) > 32 for chunk in column.chunks):
        return column
    if pc.any(pc.starts_with(column, " ")).as_py():  # Arrow keeps quotes that follow a space
        column = pc.replace_substring_regex(column, r'^ +"(.*)" *$', r"\1")
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(column, pa.array(blanks)), None, column)


def _parse(
    raw: bytes,
    encoding: str,
    separator: str,
    width: int,
    skipped: int,
    path: Path,
    blanks: Sequence[str],
) -> tuple[pa.Table, pd.Index]:
    """The cells below the header, and the number of each row."""
    passed: list[int] = []
    faults: list[arrow_csv.InvalidRow] = []
    names = [str(place) for place in range(width)]

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        harmless = row.number <= skipped or not row.text.replace(separator, "").strip()
        (passed.append(row.number) if harmless else faults.append(row))
        return "skip" if harmless else "error"

    def parse(handler: Callable[[arrow_csv.InvalidRow], str] | None) -> pa.Table:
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
                null_values=blanks,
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
        _check_quotes(raw, encoding, separator, width, path)
        if not faults:
            raise InputError(f"Cannot read {path} as a table: {error}.") from None
        row = faults[0]
        raise InputError(
            f"{path}, row {row.number}: expected {width} cells like the header, but found "
            f"{row.actual_columns} in {listed([row.text[:60]])}. Remove the row if it is a note; "
            f"otherwise give it a cell for each column, quoting any that hold {separator!r}."
        ) from None
    if b'"' in raw and any(holds_any(column, "\r\n") for column in table.columns):
        _check_quotes(raw, encoding, separator, width, path)
    rows = pd.RangeIndex(1, len(table) + len(passed) + 1).delete(np.array(passed, int) - 1)
    first = skipped - sum(number <= skipped for number in passed)
    return table.slice(first), rows[first:]


def _check_quotes(raw: bytes, encoding: str, separator: str, width: int, path: Path) -> None:
    """Arrow has no strict mode, and lets a stray quote swallow the rows that follow it."""
    lines = list(io.StringIO(raw.decode(encoding, "replace").lstrip("\ufeff"), newline=""))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    row = 0
    while (start := reader.line_num) < len(lines):
        row += 1
        try:
            next(reader)
            # A second stray quote closes the first; each line between is then a whole row.
            spanned = lines[start : reader.line_num]
            stray = width > 2 and all(line.count(separator) == width - 1 for line in spanned)
        except csv.Error:
            stray = True
        if stray and reader.line_num > start + 1:
            raise InputError(
                f"{path}, row {row}: a quote opens and is not closed on its line, so the rows "
                "after it would be lost inside one cell. Close the quote, or remove it."
            )
