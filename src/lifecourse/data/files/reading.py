"""Choose a file's reader by its name."""

import gzip
import zlib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from lifecourse.data.files.sheet import MISSING, Cells
from lifecourse.data.files.text import read_text
from lifecourse.data.numbers import find_decimal_mark
from lifecourse.errors import InputError, refusing

MAX_BYTES = 8_000_000_000  # of a file, once it is decompressed
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICAL = (".sas7bdat", ".xpt", ".dta", ".sav", ".zsav", ".por")


def read_file(
    path: Path, decimal: str | None, sheet: str | None, blanks: Sequence[str] = MISSING
) -> Cells:
    """Anything that is not named as another kind is delimited text.

    `blanks` are the words that text and workbooks have for a missing value.
    """
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if sheet is not None and kind not in WORKBOOKS:
        raise InputError(f"{path} is not a workbook, so it has no sheet {sheet!r}.")
    raw = _contents(path)
    if kind in WORKBOOKS:
        from lifecourse.data.files.workbook import read_workbook

        return read_workbook(raw, kind, path, sheet, decimal, blanks)
    if kind in STATISTICAL:
        from lifecourse.data.files.statistical import read_statistical

        return read_statistical(raw, kind, path)
    if kind in (".parquet", ".pq"):
        return _read_parquet(raw, path)
    return read_text(raw, path, blanks)


def _contents(path: Path) -> bytes:
    with refusing(f"Cannot read {path}", OSError, EOFError, zlib.error):
        if path.stat().st_size <= MAX_BYTES:
            if path.suffix.lower() != ".gz":
                return path.read_bytes()
            with gzip.open(path) as file:
                pieces = [piece for _ in range(MAX_BYTES // 10**7) if (piece := file.read(10**7))]
                if not file.read(1):
                    return b"".join(pieces)
    raise InputError(
        f"{path} holds more than {MAX_BYTES / 1e9:g} GB, which is the limit. Keep only the "
        "columns that you need."
    )


def _read_parquet(raw: bytes, path: Path) -> Cells:
    from pyarrow import parquet

    with refusing(f"Cannot read {path} as Parquet", pa.ArrowException, OSError):
        table = parquet.ParquetFile(pa.BufferReader(raw)).read()
    frame = table.to_pandas(split_blocks=True, self_destruct=True)
    pa.default_memory_pool().release_unused()
    index = frame.index.to_frame(index=False) if all(frame.index.names) else pd.DataFrame()
    frame = frame.reset_index(drop=True)
    for name, values in reversed(list(index.items())):
        if name not in frame:
            frame.insert(0, name, values)
        elif values.tolist() != frame[name].tolist():
            frame.insert(0, f"{name} (index)", values)
    frame = frame.rename(columns=str).set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Cells(frame, find_decimal_mark(frame))
