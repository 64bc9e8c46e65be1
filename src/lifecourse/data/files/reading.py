"""Choose a file's reader by its name."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import BinaryIO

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
    with _opened(path) as file:
        if kind in (".parquet", ".pq"):
            return _read_parquet(file, path)  # by columns, so that the file is never held whole
        raw = file.read()
    if kind in WORKBOOKS:
        from lifecourse.data.files.workbook import read_workbook

        return read_workbook(raw, kind, path, sheet, decimal, blanks)
    if kind in STATISTICAL:
        from lifecourse.data.files.statistical import read_statistical

        return read_statistical(raw, kind, path)
    return read_text(raw, path, blanks)


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    beside = [] if os.path.exists(path) else [each.name for each in path.parent.glob("*")]
    advice = "".join(f"Did you mean {each}?" for each in get_close_matches(path.name, beside, 1))
    with refusing(f"Cannot read {path}", OSError, EOFError, zlib.error, advice=advice):
        _check_size(path, path.stat().st_size)
        with _unzipped(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file


def _unzipped(path: Path) -> BinaryIO:
    contents = io.BytesIO()
    with gzip.open(path) as file:
        while contents.write(file.read(10**7)):
            _check_size(path, contents.tell())
    contents.seek(0)
    return contents


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_BYTES / 1e9:g} GB, which is the limit. Keep only the "
            "columns that you need."
        )


def _read_parquet(file: BinaryIO, path: Path) -> Cells:
    from pyarrow import parquet

    with refusing(f"Cannot read {path} as Parquet", pa.ArrowException, OSError):
        table = parquet.ParquetFile(file, pre_buffer=False).read()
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
