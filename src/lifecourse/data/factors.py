"""A factor's levels, and the columns that must not become one."""

from unicodedata import normalize

import numpy as np
import pandas as pd

from lifecourse.data.codes import how_to_settle
from lifecourse.data.dates import holds_dates
from lifecourse.data.files.sheet import MISSING
from lifecourse.data.labels import UNLABELLED
from lifecourse.data.syntax import Variable
from lifecourse.data.table import Table
from lifecourse.data.times import natural_key
from lifecourse.errors import InputError, listed, unknown
from lifecourse.numerics.arrays import Floats

MAX_LEVELS = 500
AS_FACTOR = " If the column holds categories, write it as factor(...) in the formula."


def find_levels(table: Table, variable: Variable) -> list[str] | None:
    """A factor's levels, the reference first; None if the variable is a number."""
    name = variable.column
    if not variable.factor and table.is_numeric(name):
        return None
    column, labels = table.column(name), table.labels(name)
    place = f"Column {name!r} of {table.source}"
    if not variable.factor and holds_dates(table, name):
        raise InputError(
            f"{place} holds dates or lengths of time, which as categories could identify people. "
            "Make a number of them, such as an age or the days since the study began."
        )
    levels = sorted(labels.dropna().unique(), key=natural_key)
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = list(labels.iloc[np.argsort(column.cat.codes, kind="stable")].dropna().unique())
    _check_levels(name, levels, place)
    if variable.order:
        if lacking := [level for level in levels if level not in variable.order]:
            raise InputError(
                f"{place} also has {listed(lacking)}. List every level in the formula."
            )
        levels.sort(key=variable.order.index)
    if (reference := variable.reference) is not None:
        if isinstance(reference, int) and 1 <= reference <= len(levels):
            reference = levels[reference - 1]
        elif reference in ("TRUE", "FALSE"):
            reference = next((level for level in levels if level.upper() == reference), reference)
        if reference in MISSING and reference not in levels:
            raise InputError(
                f"{place} has no level {reference!r}, as a file's {reference} is read as missing. "
                f"To keep NA as a level, use lc.read_table(..., missing={{{name!r}: []}}) "
                f"(--missing {name}=)."
            )
        if reference not in levels:
            raise unknown("level", reference, levels, f"column {name!r}")
        levels.sort(key=lambda level: level != reference)
    return levels


def _check_levels(name: str, levels: list[str], place: str) -> None:
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"{place} has {len(levels)} levels, and a factor may have {MAX_LEVELS}. Group them, or "
            "use the column as a cluster."
        )
    if strays := [each.removesuffix(UNLABELLED) for each in levels if each.endswith(UNLABELLED)]:
        raise InputError(
            f"{place} has the code {' and '.join(strays)} with no label, though its other values "
            f"have labels. {how_to_settle(name, strays)}"
        )
    spellings: dict[str, str] = {}
    for level in levels:
        first = spellings.setdefault(normalize("NFKC", level).casefold().rstrip("."), level)
        if first != level:
            raise InputError(
                f"{place} has both {first!r} and {level!r}. Spell each level one way, or rename "
                "one if they differ."
            )


def read_variable(table: Table, name: str, levels: list[str] | None) -> Floats | pd.Categorical:
    if levels is None:
        return table.numbers(name, AS_FACTOR)
    labels = table.labels(name)
    codes = pd.Index(levels).get_indexer(labels)
    if (codes < 0).any():
        unseen = f"the fit never saw the level {labels.iloc[codes.argmin()]!r}."
        table.refuse(name, codes < 0, f"{unseen} Use one of {listed(levels)}.")
    return pd.Categorical.from_codes(codes, levels)
