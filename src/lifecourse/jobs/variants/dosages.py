"""Tables of dosages: a row per subject, a column of IDs, and a column per variant.

Such a file can be far larger than memory and is in the wrong order for a scan, so it is read once,
line by line, into a temporary binary file.
"""

import csv
import gzip
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_numeric_dtype

from lifecourse.data.files.sheet import MISSING
from lifecourse.data.files.text import SEPARATORS
from lifecourse.data.ids import subject_ids
from lifecourse.data.numbers import parse_numbers
from lifecourse.data.table import Table
from lifecourse.errors import InputError, unknown
from lifecourse.jobs.variants.genotypes import Genotypes
from lifecourse.numerics.arrays import Floats, Integers

SHAPE = "A table of dosages has a row per subject, a column of IDs, and a column per variant."


@dataclass(frozen=True)
class InMemory:
    values: Floats

    def read(self, subjects: Integers, variants: range) -> Floats:
        return self.values[subjects, variants.start : variants.stop].astype(np.float32)


@dataclass(frozen=True)
class OnDisk:
    path: Path
    width: int

    def read(self, subjects: Integers, variants: range) -> Floats:
        values = np.empty((len(subjects), len(variants)), np.float32)
        with self.path.open("rb", buffering=0) as file:
            for row, subject in zip(values, subjects.tolist(), strict=True):
                file.seek(values.itemsize * (subject * self.width + variants.start))
                file.readinto(row.data)
        return values


def from_frame(data: Any, id: str) -> Genotypes:
    if not (isinstance(data, pd.DataFrame) or hasattr(data, "to_pandas")):
        raise InputError(
            f"Expected genotypes as a path or a data frame, not {type(data).__name__}."
        )
    frame = data if isinstance(data, pd.DataFrame) else data.to_pandas()
    table = Table(frame.set_axis(list(map(str, frame.columns)), axis=1), "the genotypes")
    names = _variant_names(table.names, id, table.source)
    columns = table.frame.drop(columns=id)
    text = [name for name, kind in columns.dtypes.items() if not is_numeric_dtype(kind)]
    columns = columns.assign(**{name: table.numbers(name, f" {SHAPE}") for name in text})
    small = all(kind in (np.int8, np.uint8) for kind in set(columns.dtypes))
    values = columns.to_numpy() if small else columns.to_numpy(np.float32, na_value=np.nan)
    for row, place in np.argwhere((values < 0) | (values > 2))[:1]:
        raise _not_a_dosage(table.place(names[place], row), f"{values[row, place]:g}")
    variants = pd.DataFrame({"variant": names})
    return Genotypes(table.source, subject_ids(table, id), variants, InMemory(values))


def from_text(path: Path, id: str, scratch: Path) -> Genotypes:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as lines, scratch.open("wb") as out:
            header = next(lines, "").rstrip("\n")
            separator = max([" ", *SEPARATORS], key=lambda each: header.count(each) * (each != " "))
            columns = [name.strip() for name in next(csv.reader([header], delimiter=separator))]
            names = _variant_names(columns, id, path.name)
            ids = _copy_rows(lines, separator, columns, id, path.name, out)
    except (UnicodeError, csv.Error):
        raise InputError(f"{path} is not a text table. Save it as CSV (UTF-8).") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path} into a temporary file: {getattr(error, 'strerror', '') or error}."
        ) from None
    table = Table(pd.DataFrame({id: pd.Series(ids, dtype="string[pyarrow]")}), path.name)
    variants = pd.DataFrame({"variant": names})
    return Genotypes(path.name, subject_ids(table, id), variants, OnDisk(scratch, len(names)))


def _variant_names(columns: Sequence[str], id: str, source: str) -> list[str]:
    if id not in columns:
        raise InputError(
            f"{unknown('column', id, columns[:1000], source)} {SHAPE} Name its column of IDs with "
            "genotype_id (--genotype-id)."
        )
    names = pd.Index(columns)
    for name in names[names.duplicated()][:1]:
        raise InputError(f"{source} has more than one column {name!r}. Rename one.")
    if len(names) == 1:
        raise InputError(f"There are no variants in {source}. {SHAPE}")
    return list(names.drop(id))


def _copy_rows(
    lines: Iterable[str], separator: str, columns: list[str], id: str, source: str, out: BinaryIO
) -> dict[int, str | None]:
    """Write each row's dosages to `out`, and return its ID by its row number."""
    ids, place, missing = {}, columns.index(id), pa.array(MISSING)
    for row, line in enumerate(lines, 2):
        if not line.strip(f" \n{separator}"):
            continue
        first, _, rest = line.rstrip("\n").partition(separator)
        if place == 0 and (counts := _hard_calls(rest, separator, len(columns) - 1)) is not None:
            ids[row] = None if first.strip('" ') in MISSING else first.strip('" ')
            out.write(counts.tobytes())
            continue
        cells = pc.split_pattern(pa.array([line.rstrip("\n")], pa.large_string()), separator).values
        if len(cells) != len(columns):  # a quoted ID may hold the separator
            cells = pa.array(next(csv.reader([line], delimiter=separator)), pa.large_string())
        if len(cells) != len(columns):
            raise InputError(
                f"{source}, row {row}: expected {len(columns)} cells like the header, but found "
                f"{len(cells)}. Give it a cell for each column."
            )
        if '"' in line or " " in line:
            cells = pc.utf8_trim(cells, '" ')
        cells = pc.if_else(pc.is_in(cells, missing), None, cells)
        ids[row] = cells[place].as_py()
        cells = pa.concat_arrays([cells[:place], cells[place + 1 :]])
        if separator != "," and "," in line:  # no dosage has thousands, so these are decimals
            cells = pc.replace_substring(cells, ",", ".")
        try:
            values = pc.cast(cells, pa.float32()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            values = parse_numbers(cells.to_pandas(), ".").astype(np.float32)
            values[np.isnan(values) & np.asarray(cells.is_valid())] = np.inf
        for bad in np.flatnonzero((values < 0) | (values > 2))[:1]:
            where = f"{source}, column {columns[bad + (bad >= place)]!r}, row {row}"
            raise _not_a_dosage(where, cells[bad].as_py())
        out.write(values.tobytes())
    return ids


def _hard_calls(text: str, separator: str, count: int) -> Floats | None:
    """The usual row, of nothing but 0, 1 and 2, is read from its bytes. Any other gives None."""
    if len(text) != 2 * count - 1:
        return None
    codes = np.frombuffer(text.encode(), np.uint8)
    counts = codes[::2] - np.uint8(ord("0"))
    plain = (counts <= 2).all() and (codes[1::2] == ord(separator)).all()
    return counts.astype(np.float32) if plain else None


def _not_a_dosage(place: str, value: str) -> InputError:
    return InputError(
        f"{place}: {value!r} is not an allele count from 0 to 2. Correct it, or leave the cell "
        f"empty if it is missing. {SHAPE}"
    )
