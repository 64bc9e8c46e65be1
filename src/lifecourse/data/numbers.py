"""Numbers written as text, with a decimal point or a decimal comma."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lifecourse.numerics.arrays import Flags, Floats

GROUPING = {".": ", \u00a0\u202f'", ",": ". \u00a0\u202f'"}
# Reads as a fraction under one decimal mark and as thousands under the other.
AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _pattern(decimal: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{GROUPING[decimal]}]\d{{3}})+)"
    return (
        rf"^[-+\x{{2212}}]?({whole}(\{decimal}\d*)?|\{decimal}\d+)([eE][-+]?\d+)?$|(?i)^[-+]?inf$"
    )


def _strings(cells: pd.Series) -> pa.Array:
    return pa.array(cells.astype("string[pyarrow]"))


def matches(cells: pd.Series, pattern: str) -> Flags:
    found = pc.match_substring_regex(_strings(cells), pattern).fill_null(False)
    return np.asarray(found)


def parse_numbers(cells: pd.Series, decimal: str | None) -> Floats:
    """Each cell's number, or NaN. With no known mark, ambiguous cells are NaN too."""
    text = pc.utf8_trim_whitespace(_strings(cells))
    if decimal == ".":
        try:
            return np.array(pc.cast(text, pa.float64()), float)
        except pa.ArrowInvalid:
            pass  # some cell is not plain, so check each one below
    mark = decimal or "."
    text = pc.if_else(pc.match_substring_regex(text, _pattern(mark)), text, None)
    if decimal is None:
        text = pc.if_else(pc.match_substring_regex(text, AMBIGUOUS), None, text)
    text = pc.replace_substring_regex(text, f"[{GROUPING[mark]}]", "")
    text = pc.replace_substring(pc.replace_substring(text, mark, "."), "\u2212", "-")
    return np.array(pc.cast(text, pa.float64()), float)


def find_decimal_mark(frame: pd.DataFrame, separator: str) -> str | None:
    """The mark that the table's unambiguous numbers use, or None if nothing settles it."""
    sample = pd.Series(frame.head(max(5, 50_000 // frame.shape[1])).to_numpy().ravel())
    point, comma = (matches(sample, _pattern(mark)) for mark in ".,")
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    if points or commas:
        return "." if points >= commas else ","
    doubtful = sample[matches(sample, AMBIGUOUS)]
    return None if matches(doubtful, "," if separator != ";" else "[.,]").any() else "."
