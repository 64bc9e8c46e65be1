"""Excel and OpenDocument workbooks."""

import io
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from lifecourse.data.files.sheet import MISSING, assemble, header_position
from lifecourse.data.numbers import find_decimal_mark
from lifecourse.errors import InputError, listed, unknown


def read_workbook(
    raw: bytes, path: Path, sheet: str | None, decimal: str | None
) -> tuple[pd.DataFrame, str | None]:
    """A sheet's cells, indexed by row; and the decimal mark of numbers typed as text."""
    try:
        cells = _cells(CalamineWorkbook.from_filelike(io.BytesIO(raw)), path, sheet)
    except CalamineError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}. Save it again.") from None
    skipped = header_position(cells, path) + 1
    body = np.array(cells[skipped:], object).reshape(-1, len(cells[0]))
    typed = [cell for cell in body.ravel() if isinstance(cell, str)]
    decimal = decimal or find_decimal_mark(pd.DataFrame({"typed": typed}))
    header = [_as_text(cell, ".") for cell in cells[skipped - 1]]
    columns = [_column(column, decimal) for column in body.T]
    return assemble(header, columns, pd.RangeIndex(skipped + 1, len(cells) + 1), path), decimal


def _cells(book: CalamineWorkbook, path: Path, sheet: str | None) -> list[list[Any]]:
    if sheet is not None and sheet not in book.sheet_names:
        raise unknown("sheet", sheet, book.sheet_names, str(path))
    names = book.sheet_names if sheet is None else [sheet]
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    tables = [name for name, each in sheets.items() if each.height > 1 and each.width > 1]
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on the sheets {listed(tables)}. Name one with "
            "read_table(..., sheet=) (--sheet)."
        )
    fullest = tables[0] if tables else max(sheets, key=lambda name: sheets[name].height)
    return sheets[fullest].to_python(skip_empty_area=False)


def _column(cells: np.ndarray, decimal: str | None) -> Any:
    """Numbers, if all its cells are, and otherwise text."""
    values = [None if isinstance(cell, str) and cell.strip() in MISSING else cell for cell in cells]
    if all(value is None or type(value) in (float, int) for value in values):
        numbers = np.array(values, float)
        return (
            numbers.astype(np.int64)
            if (numbers % 1 == 0).all() and np.abs(numbers).max(initial=0) < 2**53
            else numbers
        )
    text = [None if value is None else _as_text(value, decimal) for value in values]
    return pd.array(text, "string[pyarrow]")


def _as_text(cell: Any, decimal: str | None) -> str:
    if isinstance(cell, date):
        return str(cell).removesuffix(" 00:00:00")
    if not isinstance(cell, float):
        return str(cell).strip()
    text = repr(cell).removesuffix(".0")
    # With no mark known, a fourth decimal place keeps 1.234 from reading as thousands.
    return (
        text.replace(".", decimal)
        if decimal
        else text + "0" * (text[-4:-3] == "." and "e" not in text)
    )
