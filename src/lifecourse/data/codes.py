"""Codes that stand for no value: those that users declare, and those that give themselves away."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from numbers import Real

import numpy as np

from lifecourse.errors import InputError, as_list, unknown
from lifecourse.numerics.arrays import Floats, Integers

Code = float | str  # as a file stores an answer

SPREADSHEET_ERRORS = ["#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!"]
# With Stata's and SAS's lettered missing values, as they are exported to text.
MARKERS = [*SPREADSHEET_ERRORS, "._", *(f".{chr(a + k)}" for a in b"aA" for k in range(26))]
# 7 to 9; 77, 88, 97, 998, 99.9 and their longer forms; and any of those or -1 to -6 below zero.
SURVEY_CODE = re.compile(r"-[1-6]|-?([789]|66+6|77+|88+|9+[6-9]|99+\.9+)")
MIN_OTHERS = 8  # values, for a code to stand out from
MAX_CODES = 6  # at either end of a column


@dataclass(frozen=True)
class Missing:
    """The codes of every column, and of columns by name or by a pattern such as "bpa_*"."""

    everywhere: tuple[str, ...] = ()
    by_column: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def given(cls, missing: object) -> "Missing":
        if isinstance(missing, Mapping):
            return cls((), {str(name): _words(codes) for name, codes in missing.items()})
        return cls(_words(missing))

    def declared(self, name: str) -> tuple[str, ...] | None:
        """A column's own codes; None if nothing was said of it."""
        found = [codes for key, codes in self.by_column.items() if _names(key, name)]
        return sum(found, ()) if found else None

    def of(self, name: str) -> tuple[str, ...]:
        return self.everywhere + (self.declared(name) or ())

    def check_names(self, columns: list[str]) -> None:
        for key in self.by_column:
            if not any(_names(key, name) for name in columns):
                raise unknown("column", key, columns, "the data, for its missing codes")


def _names(key: str, name: str) -> bool:
    return key == name or ("*" in key and fnmatchcase(name, key))


def _words(codes: object) -> tuple[str, ...]:
    codes = [] if codes is None else as_list(codes)
    if not all(isinstance(code, str | Real) for code in codes):
        raise InputError(
            "missing takes codes, such as [-99], or codes by column, such as {'bmi': [999]}, "
            f"not {codes!r}."
        )
    return tuple(str(code).strip() for code in codes)


def written(number: Code) -> str:
    return number if isinstance(number, str) else f"{number:.15g}"


def how_to_settle(name: str, codes: Iterable[Code]) -> str:
    words = [written(code) for code in codes]
    return (
        f"If that means missing, read the data with lc.read_table(..., missing={{{name!r}: "
        f"[{', '.join(words)}]}}) (--missing {name}={','.join(words)}). If it is a real value, "
        f"give the column no codes: missing={{{name!r}: []}} (--missing {name}=)."
    )


def is_survey_code(number: float) -> bool:
    """To single precision, in which 99.9 is not quite that."""
    text = f"{number:.0f}" if float(number).is_integer() else f"{number:.7g}"
    return bool(SURVEY_CODE.fullmatch(text))


def suspected_codes(values: Floats) -> list[float]:
    """The customary codes for no answer that lie well apart from a column's other values."""
    if values.size <= MIN_OTHERS:
        return []
    if not any(is_survey_code(end.reduce(values)) for end in (np.fmin, np.fmax)):
        return []
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if np.array_equal(distinct, -distinct[::-1]):  # a contrast, or a scale from -2 to 2
        return []
    low, high = (_codes_at_end(side) for side in (distinct, distinct[::-1]))
    # Codes at one end would widen the range that those at the other are judged by.
    choices = [(a, b) for a in range(low + 1) for b in range(high + 1)]
    for below, above in sorted(choices, key=sum, reverse=True)[:-1]:
        stop = distinct.size - above
        others, sizes = distinct[below:stop], counts[below:stop]
        if stop - below < 2 or sizes.sum() < MIN_OTHERS:
            continue
        ends = [(below - 1, counts[:below].sum())] * bool(below)
        ends += [(stop, counts[stop:].sum())] * bool(above)
        if all(_stands_apart(distinct[place], times, others, sizes) for place, times in ends):
            return [*distinct[:below], *distinct[stop:]]
    return []


def _codes_at_end(values: Floats) -> int:
    return [*map(is_survey_code, values[:MAX_CODES]), False].index(False)


def _stands_apart(code: float, times: int, others: Floats, counts: Integers) -> bool:
    """Whether `code`, seen so many `times`, is not just the tail of the sorted `others`."""
    low, high, total = others[0], others[-1], counts.sum()
    gap, width = max(low - code, code - high), high - low
    median = others[np.searchsorted(counts.cumsum(), total / 2)]
    whole = not (others % 1).any()
    heaped = times >= 3 and (whole or counts.max() < times or times > 2 * counts[-3:].max())
    if code < 0 <= low:
        return bool(code <= -7 or (gap > 1 and gap > median - low) or (heaped and not whole))
    if abs(code) < 10:
        if not whole:
            return bool(heaped and gap > width / 2)
        # Answers are numbered without gaps and stop short; counts tail off.
        numbered = code > high and low in (0, 1) and width == others.size - 1 and gap >= 2
        stops_short = counts[-1] >= max(MIN_OTHERS, total / (10 if low else 5))
        return bool(numbered and (gap >= 3 * width or stops_short) and times < total / 2)
    if heaped and code > high:
        return bool(gap > width / 4)
    # A skewed count's largest value may be some times the next.
    skewed = whole and code > high > median > 0 and code / high < np.sqrt(high / median)
    return bool(gap > width and not skewed)
