"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from lifecourse.data.files.sheet import Cells, assemble, header_position
from lifecourse.data.numbers import find_decimal_mark
from lifecourse.errors import InputError, listed, refusing, unknown

Range = tuple[tuple[int, int], tuple[int, int]]  # the first and last cells' rows and columns
HEADER_ROWS = 3  # at most
ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_workbook(
    raw: bytes, kind: str, path: Path, sheet: str | None, decimal: str | None, blanks: Sequence[str]
) -> Cells:
    with refusing(f"Cannot read {path} as a workbook", CalamineError, advice="Save it again."):
        found = _sheet(CalamineWorkbook.from_filelike(io.BytesIO(raw)), path, sheet, kind != ".ods")
        rows = found.to_python(skip_empty_area=False, preserve_errors=True)
    header, cells = header_position(rows, path), np.array(rows, object)
    merged = list(_ods_merges(raw, found.name)) if kind == ".ods" else found.merged_cell_ranges
    # Names merged downwards reach the foot of a header that has several rows.
    feet = [end for (start, _), (end, _) in merged if start <= header < end < len(cells) - 1]
    header = max([header, *(end for end in feet if end < header + HEADER_ROWS)])
    notes = _unmerge(cells, merged, header, path)
    body = cells[header + 1 :]
    typed = [cell for cell in body.ravel() if isinstance(cell, str)]
    decimal = decimal or find_decimal_mark(pd.DataFrame({"typed": typed}))
    names = [_as_text(cell, ".") for cell in cells[header]]
    columns = [_column(column, decimal, blanks) for column in body.T]
    frame = assemble(names, columns, pd.RangeIndex(header + 2, len(cells) + 1), path)
    return Cells(frame, decimal, notes)


def _unmerge(cells: np.ndarray, merged: list[Range], header: int, path: Path) -> list[str]:
    """Give a value merged down a column to each of its rows."""
    filled = 0
    for (top, left), (bottom, right) in merged:
        if top >= len(cells) or left >= cells.shape[1] or cells[top, left] == "":
            continue
        if top > header and right > left:
            raise InputError(
                f"{path}, row {top + 1}: columns {left + 1} to {right + 1} are merged. Unmerge "
                "them and give each its value, or remove the row if it is a note."
            )
        cells[top : bottom + 1, left] = cells[top, left]
        filled += (bottom - top) * (top > header)
    return [f"In {path.name}, {filled} merged cells took the value above them."] * bool(filled)


def _ods_merges(raw: bytes, sheet: str) -> Iterator[Range]:
    """Calamine reports them only for Excel."""
    content = ZipFile(io.BytesIO(raw)).read("content.xml")
    if b"-spanned=" not in content:
        return
    tables = ElementTree.fromstring(content).iter(f"{ODS}table")
    top = 0
    for row in next(t for t in tables if t.get(f"{ODS}name") == sheet).iter(f"{ODS}table-row"):
        left = 0
        for cell in row:
            down, across = (
                int(cell.get(f"{ODS}number-{n}-spanned", 1)) for n in ("rows", "columns")
            )
            if down * across > 1:
                yield (top, left), (top + down - 1, left + across - 1)
            left += int(cell.get(f"{ODS}number-columns-repeated", 1))
        top += int(row.get(f"{ODS}number-rows-repeated", 1))


def _sheet(book: CalamineWorkbook, path: Path, sheet: str | None, merges: bool) -> CalamineSheet:
    if sheet is not None and sheet not in book.sheet_names:
        raise unknown("sheet", sheet, book.sheet_names, str(path))
    names = book.sheet_names if sheet is None else [sheet]
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merges) for name in names}
    tables = [name for name, each in sheets.items() if each.height > 1 and each.width > 1]
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on the sheets {listed(tables)}. Name one with "
            "read_table(..., sheet=) (--sheet)."
        )
    fullest = tables[0] if tables else max(sheets, key=lambda name: sheets[name].height)
    return sheets[fullest]


def _column(cells: np.ndarray, decimal: str | None, blanks: Sequence[str]) -> ArrayLike:
    """Numbers, if all its cells are, and otherwise text."""
    values = [cell.value if isinstance(cell, CellError) else cell for cell in cells]
    values = [None if isinstance(cell, str) and cell.strip() in blanks else cell for cell in values]
    if all(value is None or type(value) in (float, int) for value in values):
        numbers = np.array(values, float)
        whole = (numbers % 1 == 0).all() and np.abs(numbers).max(initial=0) < 2**53
        return numbers.astype(np.int64) if whole else numbers
    text = [None if value is None else _as_text(value, decimal) for value in values]
    return pd.array(text, "string[pyarrow]")


def _as_text(cell: object, decimal: str | None) -> str:
    if isinstance(cell, date):
        return str(cell).removesuffix(" 00:00:00")
    if not isinstance(cell, float):
        return str(cell).strip()
    text = repr(cell).removesuffix(".0")
    # With no mark known, a fourth decimal place keeps 1.234 from reading as thousands.
    ambiguous = text[-4:-3] == "." and "e" not in text
    return text.replace(".", decimal) if decimal else text + "0" * ambiguous
