"""Numbers written as text: with a decimal point or comma, or as a laboratory's non-detect."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from lifecourse.numerics.arrays import Flags, Floats, Integers

GROUPING = {".": ", \u00a0\u202f'", ",": ". \u00a0\u202f'"}
# Reads as a fraction under one decimal mark and as thousands under the other.
AMBIGUOUS = r"^[-+<=≤ ]*[1-9]\d{0,2}[.,]\d{3}$"
_LIMIT = r"(l?l\.?o\.?[dq]\.?|m?dl|m?ql|m?rl|detection limit)"
_NONE_FOUND = r"n[./]?d\.?|non[- ]?detect(ed)?|not detected|undetectable|blq"
_WORDS = rf"((<=?|≤|b|below|under)\s*{_LIMIT}|{_NONE_FOUND})"
NON_DETECT = rf"(?i)^\s*({_WORDS}|<=?\s*[\d.,]|≤\s*[\d.,])"
UNKNOWN_LIMIT = np.inf  # all that is known of such a reading is that it is a non-detect
SAS_ZERO = 16.0**-65  # which is how pandas reads a zero in a SAS transport file
SAMPLE = 1_000  # of each column's cells that hold a point or a comma


def _pattern(decimal: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{GROUPING[decimal]}]\d{{3}})+)"
    return (
        rf"^[-+\x{{2212}}]?({whole}(\{decimal}\d*)?|\{decimal}\d+)([eE][-+]?\d+)?$|(?i)^[-+]?inf$"
    )


def is_text(cells: pd.Series) -> bool:
    return isinstance(cells.dtype, pd.StringDtype)


def strings(cells: pd.Series) -> pa.ChunkedArray:
    if cells.dtype == object and infer_dtype(cells) == "bytes":  # as pandas leaves SAS's text
        cells = cells.str.decode("latin-1")
    text = pa.array(cells.array if is_text(cells) else cells.astype("string[pyarrow]"))
    return pa.chunked_array(getattr(text, "chunks", [text]), text.type).cast(pa.large_string())


def text_bytes(chunk: pa.LargeStringArray) -> Integers:
    """The chunk's cells run together, which can be scanned far faster than cell by cell."""
    offsets = _offsets(chunk)
    return np.frombuffer(chunk.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]


def _offsets(chunk: pa.LargeStringArray) -> Integers:
    return np.frombuffer(chunk.buffers()[1], np.int64)[chunk.offset :][: len(chunk) + 1]


def holds_any(text: pa.ChunkedArray, characters: str) -> bool:
    return any(
        (text_bytes(chunk) == code).any() for chunk in text.chunks for code in characters.encode()
    )


def _with_points(chunk: pa.LargeStringArray) -> pa.Array:
    *layout, characters = chunk.buffers()
    swapped = pa.py_buffer(bytes(characters or b"").replace(b",", b"."))
    return pa.Array.from_buffers(chunk.type, len(chunk), [*layout, swapped], offset=chunk.offset)


def matches(cells: pd.Series, pattern: str) -> Flags:
    found = pc.match_substring_regex(strings(cells), pattern).fill_null(False)
    return np.asarray(found)


def parse_numbers(cells: pd.Series, decimal: str | None) -> Floats:
    """Each cell's number, or NaN. With no known mark, ambiguous cells are NaN too."""
    text = strings(cells)
    if decimal and (plain := _plain_numbers(text, decimal)) is not None:
        return plain
    coded = text.combine_chunks().dictionary_encode()  # other columns repeat their few values
    text, mark = pc.utf8_trim_whitespace(coded.dictionary), decimal or "."
    text = pc.if_else(pc.match_substring_regex(text, _pattern(mark)), text, None)
    if decimal is None:
        text = pc.if_else(pc.match_substring_regex(text, AMBIGUOUS), None, text)
    text = pc.replace_substring_regex(text, f"[{GROUPING[mark]}]", "")
    text = pc.replace_substring(pc.replace_substring(text, mark, "."), "\u2212", "-")
    return np.array(pc.cast(text, pa.float64()).take(coded.indices), float)


def _plain_numbers(text: pa.ChunkedArray, decimal: str) -> Floats | None:
    if decimal == ",":
        if holds_any(text, "."):
            return None
        text = pa.chunked_array(map(_with_points, text.chunks), text.type)
    try:
        pc.cast(text[:100], pa.float64())  # Arrow is slow to give up on a column of words
        chunks = pc.cast(text, pa.float64()).chunks
        return np.concatenate([np.empty(0), *(each.to_numpy(False) for each in chunks)])
    except pa.ArrowInvalid:
        return None


def with_sas_zeros(values: Floats) -> Floats:
    """To the two digits, 5.4e-79, that such a zero may keep once it is saved as text."""
    zeros = (values > 0.999 * SAS_ZERO) & (values < 1.001 * SAS_ZERO)
    return np.where(zeros, 0.0, values) if zeros.any() else values


def parse_non_detects(cells: pd.Series, decimal: str | None) -> Floats:
    """The limit in each cell such as "<0.05" or "ND (0.05)"; NaN in cells of any other kind."""
    words = cells.astype("string[pyarrow]").str.strip()
    limits = words.str.replace(rf"(?i)^{_WORDS}[\s:=(<]*|^(<=?|≤)\s*|\s*\)$", "", regex=True)
    values = np.where(matches(limits, "^$"), UNKNOWN_LIMIT, parse_numbers(limits, decimal))
    return np.where(matches(words, NON_DETECT), values, np.nan)


def holds_codes(cells: pd.Series) -> bool:
    """Whether any cell would lose something as a number: a leading zero, or its last digits."""
    for chunk in strings(cells).chunks:
        offsets, characters = _offsets(chunk), np.frombuffer(chunk.buffers()[2] or b"", np.uint8)
        if characters.size < 2:
            continue
        first, second = (characters[skip:].take(offsets[:-1], mode="clip") for skip in (0, 1))
        padded = np.flatnonzero((first == ord("0")) & (second - np.uint8(ord("0")) < 10))
        if (offsets[padded + 1] - offsets[padded] > 1).any():
            return True
    return False


def find_decimal_mark(frame: pd.DataFrame, separator: str = ",") -> str | None:
    """The mark that the table's unambiguous numbers use, or None if nothing settles it."""
    cells = [pa.array([], pa.large_string())]
    for _, column in frame.select_dtypes(["object", "string"]).items():
        if column.dtype == object:
            column = column[[isinstance(cell, str) for cell in column]]
        if holds_any(text := strings(column), ".,"):
            text = text[:SAMPLE] if holds_any(text[:SAMPLE], ".,") else text
            cells += text.filter(pc.match_substring_regex(text, "[.,]"))[:SAMPLE].chunks
    distinct = pc.unique(pa.chunked_array(cells))
    sample = pd.Series(pd.array(distinct, "string[pyarrow]")).str.strip().str.lstrip("<=≤ ")
    point, comma = (matches(sample, _pattern(mark)) for mark in ".,")
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    if points or commas:
        return "." if points >= commas else ","
    doubtful = sample[matches(sample, AMBIGUOUS)]
    return None if matches(doubtful, "," if separator != ";" else "[.,]").any() else "."
