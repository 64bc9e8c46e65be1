"""Dates, and the time since each subject's own origin."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from lifecourse.data.numbers import matches
from lifecourse.data.table import Table
from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Floats

DAYS = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
NUMERIC = r"^(\d{1,2})[-/.](\d{1,2})[-/.](?:\d{4}|\d\d)\b"
YEAR_FIRST = r"^\d{4}[-/.]\d"
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
TIME_ZONE = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|[-+]\d\d:?\d\d)$"
DAY = r"\d{1,2}(?:st|nd|rd|th)?"
NAMED_MONTH = (
    rf"(?i:^(?:[a-z]{{3,9}},? )?(?:{DAY}\W*(?:of )?{MONTH}\W*|{MONTH}\W+{DAY}\W+)\d{{2,4}}"
    rf"|^\d{{4}}\W*{MONTH}\W*\d)"
)
DATE = rf"{NUMERIC}|^\d{{4}}[-/.]\d\d?[-/.]\d|{NAMED_MONTH}"


def holds_dates(table: Table, name: str) -> bool:
    """Whether most of a column's values are dates or lengths of time, typed or as text."""
    if table.column(name).dtype.kind in "mM":
        return True
    written = table.labels(name).dropna().drop_duplicates()
    return bool(matches(written, DATE).sum() > len(written) / 2)


@dataclass(frozen=True)
class Clock:
    origin: str  # the column of each subject's first day
    unit: str
    dayfirst: bool | None

    @classmethod
    def of(
        cls, origin: str, unit: str, dayfirst: bool | None, columns: list[tuple[Table, str]]
    ) -> "Clock":
        """Without `dayfirst`, any date in `columns` with a day past 12 settles the order."""
        if unit not in DAYS:
            raise InputError(f"unit must be one of {listed(DAYS)}, not {unit!r}.")
        if dayfirst is None:
            written = pd.concat([table.labels(name).drop_duplicates() for table, name in columns])
            first, second = written.str.extract(NUMERIC).astype(float).max()
            dayfirst = None if (first > 12) == (second > 12) else bool(first > 12)
        return cls(origin, unit, dayfirst)

    def elapsed(self, table: Table, name: str, origins: pd.Series) -> Floats:
        days = (self.dates(table, name).array - origins.array) / pd.Timedelta(days=1)
        return np.asarray(days, float) / DAYS[self.unit]

    def dates(self, table: Table, name: str) -> pd.Series:
        column = table.column(name)
        if is_datetime64_any_dtype(column):
            return column.dt.tz_localize(None)
        codes, written = pd.factorize(table.labels(name))
        written = pd.Series(written)
        parts = written.str.extract(NUMERIC).astype(float)
        numeric = parts[0].notna()
        if self.dayfirst is None and (doubtful := numeric & (parts[0] != parts[1])).any():
            code = doubtful.argmax()
            problem = f"{written[code]!r} could have the day or the month first."
            advice = "Say which with dayfirst=True or False (--dayfirst, --no-dayfirst)."
            table.refuse(name, codes == code, f"{problem} {advice}")
        # pandas would swap a day and a month to make them fit.
        sound = numeric & (parts[1 if self.dayfirst else 0] <= 12)
        plain = matches(written, f"{YEAR_FIRST}|{NAMED_MONTH}")
        dates = pd.Series(pd.NaT, written.index, "datetime64[us]")
        for which, dayfirst in ((sound, bool(self.dayfirst)), (plain, False)):
            text = written[which].str.replace(TIME_ZONE, r"\1", regex=True)
            dates[which] = pd.to_datetime(
                text.astype(object), format="mixed", dayfirst=dayfirst, errors="coerce"
            )
        if dates.hasnans:
            code = dates.isna().argmax()
            raise InputError(
                f"{table.place(name, (codes == code).argmax())}: {written[code]!r} is not a date"
                f"{' in the order of the others' * bool(numeric[code])}. Write it as 2020-03-31."
            )
        return dates.reindex(codes)
