"""From the cells that a reader found to values and gaps, with a note on each change."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from lifecourse.data.codes import MARKERS, Code, Missing
from lifecourse.data.files.sheet import Cells
from lifecourse.data.labels import apply_labels
from lifecourse.data.numbers import is_text, parse_numbers, strings, text_bytes
from lifecourse.errors import listed
from lifecourse.numerics.arrays import Flags

# Among these, NA is North America; among countries' codes, it is Namibia.
REGIONS = frozenset({"AF", "AS", "EU", "OC", "SA", "APAC", "EMEA", "LATAM"})
COUNTRY = re.compile(r"(?i)country|continent|(\b|_)iso")


def mark_gaps(cells: Cells, source: str, missing: Missing, labels: bool) -> Cells:
    """Codes go before labels, so that they mean the same in a column with labels or without."""
    frame, notes = cells.frame.copy(deep=False), list(cells.notes)
    marked, coded = dict[str, int](), dict[tuple[str, ...], dict[str, int]]()
    for place, (name, original) in enumerate(cells.frame.items()):
        column, codes, meanings = original, missing.of(name), cells.labels.get(name, {})
        if (gaps := _markers(column)).any():
            column, marked[name] = column.mask(gaps), int(gaps.sum())
        if codes:
            counts = coded.setdefault(codes, {})
            if (gaps := _coded(column, codes, meanings, cells.decimal)).any():
                column, counts[name] = column.mask(gaps), int(gaps.sum())
        if meanings and labels:
            column, note = apply_labels(column, meanings, missing.declared(name) is not None)
            notes += [note] if note else []
        if column is not original:
            frame.isetitem(place, column)
    if marked:
        kinds = "error cells such as #DIV/0! and marks such as .a"
        notes.append(f"In {source}, {kinds} were read as missing ({_counted(marked)}).")
    for codes, counts in coded.items():
        notes.append(f"In {source}, {listed(codes)} meant missing ({_counted(counts)}).")
    return cells._replace(frame=frame, notes=notes)


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name}: {count}" for name, count in counts.items()) or "none found"


def _markers(column: pd.Series) -> Flags:
    if column.dtype == object or is_text(column):
        text = strings(column)
        characters = (text_bytes(chunk) for chunk in text.chunks)
        if any(((each > ord("9")) | (each == ord("#"))).any() for each in characters):
            return _among(text, MARKERS)
    return np.zeros(len(column), bool)


def _among(text: pa.ChunkedArray, words: Sequence[str]) -> Flags:
    return np.asarray(pc.is_in(text, strings(pd.Series(words)).combine_chunks()))


def _coded(
    column: pd.Series, codes: Sequence[str], meanings: Mapping[Code, str], decimal: str | None
) -> Flags:
    """The cells that equal any of `codes`: as numbers, as text, or by their labels."""
    gaps = column.isin([code for code, label in meanings.items() if label.strip() in codes])
    numbers = parse_numbers(pd.Series(codes), ".")
    if is_numeric_dtype(column) and not is_bool_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
    else:
        values = parse_numbers(column, decimal)
        gaps |= _among(pc.utf8_trim_whitespace(strings(column)), codes)
    fractions = numbers[numbers % 1 > 0].astype(np.float32)  # as single precision stores them
    return gaps.to_numpy() | np.isin(values, [*numbers, *fractions])


def keep_na(cells: Cells, missing: Missing, as_written: Callable[[], Cells]) -> Cells:
    """Put the word NA back where it is a category. `as_written` reads the file again."""
    frame, notes, written = cells.frame, list(cells.notes), None
    for place, (name, column) in enumerate(list(frame.items())):
        if not is_text(column) or "NA" in missing.of(name):
            continue
        if column.hasnans and _na_is_a_level(column, missing.declared(name) == ()):
            written = as_written().frame if written is None else written
            kept = (written[[name]].iloc[:, 0] == "NA").reindex(frame.index).fillna(False)
            if kept.any():
                frame.isetitem(place, column.mask(kept, "NA"))
                notes.append(
                    f"In {name}, NA is a level ({kept.sum()} rows). If it means missing, give "
                    f"missing={{{name!r}: ['NA']}} (--missing {name}=NA)."
                )
    return cells._replace(notes=notes)


def _na_is_a_level(column: pd.Series, has_no_codes: bool) -> bool:
    sample = column.head(1_000).dropna()
    if has_no_codes:
        return bool(
            np.isnan(parse_numbers(sample, ".")).all() and not sample.str.contains(r"^\W*\d").all()
        )
    if not len(sample) or not re.fullmatch("[A-Z]{2,5}", sample.iloc[0]):
        return False
    levels = set(sample)
    if COUNTRY.search(str(column.name)):
        return all(len(level) == 2 for level in levels)
    return len(levels & REGIONS) > len(levels) / 2
