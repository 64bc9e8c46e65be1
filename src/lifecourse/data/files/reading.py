"""Choose a file's reader by its name."""

import gzip
import zlib
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from lifecourse.data.files.text import read_text
from lifecourse.data.numbers import find_decimal_mark
from lifecourse.errors import InputError

MAX_BYTES = 8_000_000_000  # of a file, once it is decompressed
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICAL = (".sas7bdat", ".xpt", ".dta", ".sav", ".zsav", ".por")


class Cells(NamedTuple):
    frame: pd.DataFrame
    decimal: str | None
    notes: list[str]


def read_file(path: Path, decimal: str | None, sheet: str | None, labels: bool) -> Cells:
    """Anything that is not named as another kind is delimited text."""
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if sheet is not None and kind not in WORKBOOKS:
        raise InputError(f"{path} is not a workbook, so it has no sheet {sheet!r}.")
    raw, notes = _contents(path), list[str]()
    if kind in WORKBOOKS:
        from lifecourse.data.files.workbook import read_workbook

        frame, found = read_workbook(raw, path, sheet, decimal)
    elif kind in STATISTICAL:
        from lifecourse.data.files.statistical import read_statistical

        frame, notes = read_statistical(raw, kind, path, labels)
        found = find_decimal_mark(frame)
    elif kind in (".parquet", ".pq"):
        frame = _read_parquet(raw, path)
        found = find_decimal_mark(frame)
    else:
        frame, found = read_text(raw, path)
    return Cells(frame, decimal or found, notes)


def _contents(path: Path) -> bytes:
    try:
        if path.stat().st_size <= MAX_BYTES:
            if path.suffix.lower() != ".gz":
                return path.read_bytes()
            with gzip.open(path) as file:
                pieces = [piece for _ in range(MAX_BYTES // 10**7) if (piece := file.read(10**7))]
                if not file.read(1):
                    return b"".join(pieces)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", "") or error
        raise InputError(f"Cannot read {path}: {reason}.") from None
    raise InputError(
        f"{path} holds more than {MAX_BYTES / 1e9:g} GB, which is the limit. Keep only the "
        "columns that you need."
    )


def _read_parquet(raw: bytes, path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(pa.BufferReader(raw)).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
    frame = table.to_pandas(split_blocks=True, self_destruct=True)
    pa.default_memory_pool().release_unused()
    frame = frame.reset_index(drop=not all(frame.index.names)).rename(columns=str)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
