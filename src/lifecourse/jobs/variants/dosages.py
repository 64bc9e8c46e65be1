"""Tables of dosages: a row per subject, a column of IDs, and a column per variant.

Such a file can be far larger than memory and is in the wrong order for a scan, so it is read once,
line by line, into a temporary binary file.
"""

import csv
import gzip
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_numeric_dtype

from lifecourse.data.files.sheet import MISSING
from lifecourse.data.files.text import PADDING, SEPARATORS
from lifecourse.data.ids import subject_ids
from lifecourse.data.numbers import parse_numbers
from lifecourse.data.table import Table
from lifecourse.errors import InputError, unknown
from lifecourse.jobs.variants.genotypes import Genotypes, Notation, Reader
from lifecourse.numerics.arrays import Floats, Integers

# What PLINK's .raw holds besides allele counts, and columns with no name, such as row numbers.
NOT_VARIANT = re.compile(
    r"(?i)#?[FIS]ID|[PM]AT|SEX|PHENO(TYPE|\d*)|.+_HET|\(column \d+\)|Unnamed: 0"
)
PLINK_IDS = ("IID", "#IID")
SHAPE = "A table of dosages has a row per subject, a column of IDs, and a column per variant."


@dataclass(frozen=True)
class InMemory:
    values: Floats

    def read(self, subjects: Integers, variants: range) -> Floats:
        columns = slice(variants.start, variants.stop, variants.step)
        return self.values[subjects, columns].astype(np.float32)


@dataclass(frozen=True)
class OnDisk:
    path: Path
    width: int

    def read(self, subjects: Integers, variants: range) -> Floats:
        values = np.empty((len(subjects), len(variants)), np.float32)
        span = np.empty(variants[-1] - variants.start + 1, np.float32)
        with self.path.open("rb", buffering=0) as file:
            for row, subject in zip(values, subjects.tolist(), strict=True):
                file.seek(values.itemsize * (subject * self.width + variants.start))
                file.readinto(span.data)
                row[:] = span[:: variants.step]
        return values


class Header(NamedTuple):
    names: list[str]
    id: str
    variants: Integers  # their places

    @classmethod
    def of(cls, names: list[str], id: str | None, default_id: str, source: str) -> "Header":
        if id is None:
            id = next((each for each in (default_id, *PLINK_IDS) if each in names), default_id)
        if id not in names:
            raise InputError(
                f"{unknown('column', id, names[:1000], source)} {SHAPE} Name its column of IDs "
                "with genotype_id (--genotype-id)."
            )
        if (twice := pd.Index(names).duplicated()).any():
            name = names[twice.argmax()]
            raise InputError(f"{source} has more than one column {name!r}. Rename one.")
        variants = np.flatnonzero(
            [each != id and not NOT_VARIANT.fullmatch(each) for each in names]
        )
        if not variants.size:
            raise InputError(f"There are no variants in {source}. {SHAPE}")
        return cls(names, id, variants)

    def genotypes(self, table: Table, reader: Reader) -> Genotypes:
        """`table` holds the IDs."""
        names = pd.Index(self.names)
        variants = pd.DataFrame({"variant": names[self.variants]})
        others = list(names.delete(self.variants).drop(self.id))
        return Genotypes(table.source, subject_ids(table, self.id), variants, reader, others)


def from_frame(
    data: object, id: str | None, default_id: str, notation: Notation, source: str = "the genotypes"
) -> Genotypes:
    if not (isinstance(data, pd.DataFrame) or hasattr(data, "to_pandas")):
        raise InputError(
            f"Expected genotypes as a path or a data frame, not {type(data).__name__}."
        )
    frame = data if isinstance(data, pd.DataFrame) else data.to_pandas()
    table = Table(frame.set_axis(list(map(str, frame.columns)), axis=1), source)
    header = Header.of(table.names, id, default_id, source)
    columns = table.frame.iloc[:, header.variants]
    text = [name for name, kind in columns.dtypes.items() if not is_numeric_dtype(kind)]
    values = _numbers(columns, text, notation, source)
    if np.fmin.reduce(values, None, initial=0) < 0 or np.fmax.reduce(values, None, initial=0) > 2:
        coded = columns.columns[((values < 0) | (values > 2)).any(axis=0)]
        values = _numbers(columns, list({*text, *coded}), notation, source)
        if (invalid := np.argwhere((values < 0) | (values > 2))).size:
            row, place = invalid[0]
            raise _not_a_dosage(table.place(columns.columns[place], row), f"{values[row, place]:g}")
    return header.genotypes(table, InMemory(values))


def _numbers(columns: pd.DataFrame, parsed: list[str], notation: Notation, source: str) -> Floats:
    """Only the `parsed` columns are searched for codes, as there may be a million others."""
    if parsed:  # an undeclared code is no allele count, and is refused as such
        table = notation.read(columns[parsed], source).trusting(parsed)
        columns = columns.assign(**{name: table.numbers(name, f" {SHAPE}") for name in parsed})
    small = all(kind in (np.int8, np.uint8) for kind in set(columns.dtypes))
    return columns.to_numpy() if small else columns.to_numpy(np.float32, na_value=np.nan)


def from_text(
    path: Path, id: str | None, default_id: str, notation: Notation, scratch: Path
) -> Genotypes:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file, scratch.open("wb") as out:
            top = next(file, "").rstrip("\n")
            separator = max([" ", *SEPARATORS], key=lambda each: top.count(each) * (each != " "))
            names = [name.strip() for name in _cells(_unpadded(top, separator), separator)]
            names = [name or f"(column {place + 1})" for place, name in enumerate(names)]
            header = Header.of(names, id, default_id, path.name)
            ids = _copy_rows(file, separator, header, notation, path.name, out)
    except (UnicodeError, csv.Error):
        raise InputError(f"{path} is not a text table. Save it as CSV (UTF-8).") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path} into a temporary file: {getattr(error, 'strerror', '') or error}."
        ) from None
    table = Table(pd.DataFrame({header.id: pd.Series(ids, dtype="string[pyarrow]")}), path.name)
    return header.genotypes(table, OnDisk(scratch, header.variants.size))


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _unpadded(line: str, separator: str) -> str:
    """Spaces may align the columns that they separate."""
    line = line.rstrip("\n")
    if separator != " ":
        return line
    return PADDING.sub(r"\1", line) if "  " in line else line.strip()


def _copy_rows(
    lines: Iterable[str],
    separator: str,
    header: Header,
    notation: Notation,
    source: str,
    out: BinaryIO,
) -> dict[int, str | None]:
    """Write each row's dosages to `out`, and return its ID by its row number."""
    ids, place, missing = {}, header.names.index(header.id), pa.array(MISSING)
    codes = pa.array(notation.missing.everywhere, pa.large_string())
    # No dosage has thousands, so a comma is a decimal mark unless it separates the cells.
    commas = (notation.decimal or ("." if separator == "," else ",")) == ","
    width, count = len(header.names), header.variants.size
    for row, padded in enumerate(lines, 2):
        line = _unpadded(padded, separator)
        if not line.strip(f" {separator}"):
            continue
        if header.variants[0] == width - count:  # all the other columns come first
            *first, rest = line.split(separator, width - count)
            counts = _hard_calls(rest, separator, count)
            if counts is not None and len(first) == width - count:
                ids[row] = None if first[place].strip('" ') in MISSING else first[place].strip('" ')
                out.write(counts.tobytes())
                continue
        cells = pc.split_pattern(pa.array([line], pa.large_string()), separator).values
        if len(cells) != width:  # a quoted ID may hold the separator
            cells = pa.array(_cells(line, separator), pa.large_string())
        if len(cells) != width:
            raise InputError(
                f"{source}, row {row}: expected {width} cells like the header, but found "
                f"{len(cells)}. Give it a cell for each column."
            )
        if '"' in line or " " in line:
            cells = pc.utf8_trim(cells, '" ')
        cells = pc.if_else(pc.is_in(cells, missing), None, cells)
        ids[row], cells = cells[place].as_py(), cells.take(header.variants)
        if len(codes):
            cells = pc.if_else(pc.is_in(cells, codes), None, cells)
        if commas and "," in line:
            cells = pc.replace_substring(cells, ",", ".")
        try:
            values = pc.cast(cells, pa.float32()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            values = parse_numbers(cells.to_pandas(), ".").astype(np.float32)
            values[np.isnan(values) & np.asarray(cells.is_valid())] = np.inf
        invalid = (values < 0) | (values > 2)
        for bad in np.flatnonzero(invalid).tolist():
            name, cell = header.names[header.variants[bad]], cells[bad].as_py()
            if not notation.is_code(cell, name):
                raise _not_a_dosage(f"{source}, column {name!r}, row {row}", cell)
        out.write(np.where(invalid, np.nan, values).tobytes())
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
        f"{place}: {value!r} is not an allele count from 0 to 2. Correct it, or if it is missing, "
        f"leave the cell empty or give the code in missing (--missing). {SHAPE}"
    )
