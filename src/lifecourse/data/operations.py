"""The operators and functions of conditions and derived columns.

Numbers are arrays with NaN where missing, and a condition is the number 1, 0 or NaN. Text is a
Series, or one quoted level. Each row's result depends on that row alone, so that new data get the
same. What cannot be worked out raises ValueError, with the reason.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from lifecourse.data.codes import written
from lifecourse.data.functions import CONTEXT, ELEMENTWISE
from lifecourse.errors import listed
from lifecourse.numerics.arrays import Floats

Value: TypeAlias = Floats | float | pd.Series | str | list[Any]


def number(value: Value) -> Floats:
    if isinstance(value, list):
        raise ValueError("a list such as c(1, 2) can only follow %in%, or give cut() its breaks")
    if not isinstance(value, pd.Series | str):
        return np.asarray(value, float)
    try:
        return np.asarray(value if isinstance(value, str) else value.astype("Float64"), float)
    except (ValueError, TypeError):
        if isinstance(value, str):
            raise ValueError(f"{value!r} is text, where a number is needed") from None
        raise ValueError(
            f"{value.name or 'part of it'} holds categories, not numbers. Test for one by its "
            f'name in quotes, as in {value.name or "x"} == "..."'
        ) from None


def truth(value: Value) -> Floats:
    values = number(value)
    if (values * (1 - values) != 0).any(where=~np.isnan(values)):
        raise ValueError("it takes a number as true or false. Compare it, as in age >= 20")
    return values


def as_level(value: Value) -> Any:
    """What a value is among categories."""
    if isinstance(value, pd.Series | str):
        return value
    if number(value).ndim:
        raise ValueError("it mixes categories with a column of numbers")
    return None if np.isnan(value) else written(float(number(value)))


def is_missing(value: Value) -> Floats:
    return np.asarray(pd.isna(value), float)


def _both(left: Value, right: Value) -> Floats:
    """One false side settles it, even if the other is missing."""
    first, second = truth(left), truth(right)
    return np.where((first == 0) | (second == 0), 0.0, first * second)


def _either(left: Value, right: Value) -> Floats:
    return 1 - _both(1 - truth(left), 1 - truth(right))


def _compare(test: Callable[[Any, Any], Any], left: Value, right: Value) -> Floats:
    sides = left, right
    if any(isinstance(side, float) and np.isnan(side) for side in sides):
        raise ValueError("nothing is equal to NA. Test for a missing value with is.na(x)")
    text = [side for side in sides if isinstance(side, pd.Series)]
    if text and test in (operator.eq, operator.ne):
        found = test(*(np.asarray(_filled(as_level(side)), object) for side in sides))
    elif text and _is_ordered(text[0]) and any(isinstance(side, str) for side in sides):
        found = test(left, right)
    else:
        found = test(*(sides := (number(left), number(right))))
    return np.where(is_missing(sides[0]) + is_missing(sides[1]), np.nan, found)


def _filled(text: Any) -> Any:
    return text.to_numpy(object, na_value="") if isinstance(text, pd.Series) else text


def _is_ordered(text: pd.Series) -> bool:
    return isinstance(text.dtype, pd.CategoricalDtype) and bool(text.cat.ordered)


def _among(value: Value, choices: Value) -> Floats:
    """As in R, a missing value is among them only if NA is."""
    choices = _flat(choices)
    if any(np.ndim(choice) for choice in choices):
        raise ValueError("%in% needs values, as in x %in% c(1, 2)")
    if isinstance(value, pd.Series):
        found = value.isin([as_level(choice) for choice in choices]).to_numpy(bool)
    else:
        found = np.isin(number(value), [number(choice) for choice in choices])
    return np.where(is_missing(value), float(any(map(pd.isna, choices))), found)


def _flat(*values: Value) -> list[Any]:
    return [each for value in values for each in (value if isinstance(value, list) else [value])]


def _if_else(test: Value, yes: Value, no: Value) -> Value:
    test = truth(test)
    if not any(isinstance(each, pd.Series | str) for each in (yes, no)):
        return np.where(np.isnan(test), np.nan, np.where(test == 1, number(yes), number(no)))
    chosen = np.where(test == 1, *(np.asarray(as_level(each), object) for each in (yes, no)))
    return pd.Series(np.where(np.isnan(test), np.array(None), chosen), dtype="string[pyarrow]")


def _coalesce(*values: Value) -> Value:
    """The first that is not missing."""
    return reduce(lambda first, other: _if_else(is_missing(first), other, first), values)


def _cut(
    value: Value,
    breaks: Value,
    labels: Value | None = None,
    right: float = 1,
    include_lowest: float = 0,
) -> pd.Series:
    edges, values = np.array([float(number(each)) for each in _flat(breaks)]), number(value)
    if edges.size < 2 or not (np.diff(edges) > 0).all():
        raise ValueError("cut() needs rising breaks, as in cut(age, c(20, 40, 60, Inf))")
    bins = np.searchsorted(edges, values, "left" if right else "right") - 1
    ends = [["(", "]"] if right else ["[", ")"] for _ in edges[1:]]
    if include_lowest:  # R's name for closing whichever outer end is open
        outer = 0 if right else -1
        bins[values == edges[outer]], ends[outer] = outer % len(ends), ["[", "]"]
    spans = [",".join(map(written, pair)).replace("inf", "Inf") for pair in pairwise(edges)]
    names = [span.join(end) for span, end in zip(spans, ends, strict=True)]
    names = names if labels is None else [as_level(label) for label in _flat(labels)]
    if not len(set(names)) == len(names) == len(ends):
        raise ValueError(f"cut() needs {len(ends)} different labels, one fewer than its breaks")
    codes = np.where(bins < len(names), bins, -1)
    return pd.Series(pd.Categorical.from_codes(codes, names, ordered=True))


def _factor(value: Value, levels: Value | None = None) -> pd.Series:
    if not isinstance(value, pd.Series):
        value = pd.Series(number(value)).astype("category").cat.rename_categories(written)
    if levels is None:
        return value
    order = [as_level(level) for level in _flat(levels)]
    if lacking := [level for level in value.dropna().unique() if level not in order]:
        raise ValueError(f"factor() must list every level, but lacks {listed(lacking)}")
    return value.astype(object).astype(pd.CategoricalDtype(order))


def _across(summary: str, *values: Value, na_rm: float = 0) -> Floats:
    """Of each row's values. A row with none is missing, where R's sum would be zero."""
    rows = pd.DataFrame(np.column_stack(np.broadcast_arrays(*map(number, _flat(*values)))))
    found = getattr(rows, summary)(axis=1, skipna=bool(na_rm))
    return np.where(rows.count(axis=1), found, np.nan)


def _of_numbers(function: Callable[..., Floats]) -> Callable[..., Floats]:
    return lambda *values, **options: function(*map(number, values), **options)


ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
ARITHMETIC |= {"%%": np.mod, "%/%": np.floor_divide}
TESTS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
SUMMARIES = {"rowMeans": "mean", "rowSums": "sum", "pmin": "min", "pmax": "max"}
OPERATIONS: dict[str, Callable[..., Value]] = {
    **{symbol: _of_numbers(function) for symbol, function in ARITHMETIC.items()},
    **{symbol: partial(_compare, getattr(operator, name)) for symbol, name in TESTS.items()},
    **{name: _of_numbers(CONTEXT[name]) for name in (*ELEMENTWISE, "ceiling", "log")},
    **{name: partial(_across, summary) for name, summary in SUMMARIES.items()},
    "^": _of_numbers(lambda x, power: np.where(np.isnan(x) | np.isnan(power), np.nan, x**power)),
    "&": _both,
    "|": _either,
    "!": lambda value: 1 - truth(value),
    "%in%": _among,
    "c": _flat,
    "cbind": _flat,
    "I": lambda value: value,
    "as.numeric": number,
    "as.integer": _of_numbers(CONTEXT["trunc"]),
    "round": lambda value, digits=0: np.round(number(value), int(digits)),
    "is.na": is_missing,
    "complete.cases": lambda *values: 1 - reduce(np.maximum, map(is_missing, _flat(*values))),
    "ifelse": _if_else,
    "coalesce": _coalesce,
    "cut": _cut,
    "factor": _factor,
    "as.factor": _factor,
}
