"""The values that a fit has seen, so that answers far beyond them can be marked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Table
from lifecourse.data.units import from_measured, to_measured
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.tables import amended, info

MARGIN = 0.25  # of a range's width: new subjects seldom fall further outside it


@dataclass(frozen=True)
class Reach:
    """Each exposure's and numeric covariate's range, in measured units.

    The ends are rounded outwards to two digits, so that they do not single anyone out.
    """

    ranges: dict[str, list[float]]
    logged: list[str]

    @classmethod
    def learn(cls, data: Cohort | Table, columns: Iterable[str] = ()) -> "Reach":
        """From the subjects analysed: a cohort's exposures, and the numbers among `columns`."""
        logged = sorted(data.logged & set(data.exposures)) if isinstance(data, Cohort) else []
        ranges = {}
        for name, (values, _, _) in _values(data, columns).items():
            known = values < np.inf  # a non-detect's limit may not be
            low, high = values[known].min(initial=np.inf), values[known].max(initial=-np.inf)
            if low < high:
                low, high = to_measured([low, high], name in logged)
                ranges[name] = [_rounded(low, high - low, -1), _rounded(high, high - low, 1)]
        return cls(ranges, logged)

    def to_json(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> "Reach":
        """From a fit's facts. One saved without its ranges marks nothing."""
        return cls(**facts.get("reach", {"ranges": {}, "logged": []}))

    def mark_subjects(self, table: pd.DataFrame, data: Cohort | Table) -> pd.DataFrame:
        """`table` has a row for each of the subjects (or the table's rows) in `data`."""
        exposures = data.exposures if isinstance(data, Cohort) else ()
        present = data.subjects.names if isinstance(data, Cohort) else data.names
        columns = [name for name in self.ranges if name in present and name not in exposures]
        far = {
            name: rows[self._is_far(name, values) & ~below]
            for name, (values, below, rows) in _values(data, columns).items()
            if name in self.ranges
        }
        return self._marked(table, far)

    def mark_levels(self, table: pd.DataFrame, levels: Mapping[str, ArrayLike]) -> pd.DataFrame:
        """`levels` has, by name, the values that each row of `table` sets: rows by any number.

        They are on the model's scale (logs, if logged), and NaN where a row sets none.
        """
        far = {
            name: np.nonzero(self._is_far(name, np.asarray(values, float)))[0]
            for name, values in levels.items()
            if name in self.ranges
        }
        return self._marked(table, far)

    def _is_far(self, name: str, values: Floats) -> Flags:
        low, high = from_measured(self.ranges[name], name in self.logged)
        margin = MARGIN * (high - low)
        return (values < low - margin) | (values > high + margin)

    def _marked(self, table: pd.DataFrame, far: Mapping[str, Integers]) -> pd.DataFrame:
        """With the column `outside`, which names what is far out in each row, and its range."""
        if not self.ranges:
            return table
        marks = np.full(len(table), "", object)
        for name, rows in far.items():
            low, high = self.ranges[name]
            marks[np.unique(rows)] += f"; {name} (fitted {low:g} to {high:g})"
        marked = table.assign(outside=[mark[2:] for mark in marks])
        if (count := np.count_nonzero(marks != "")) and (about := info(table).about):
            caution = f". Far outside the fitted data, so not to be trusted: {count} of these rows"
            amended(marked, about=about + caution)
        return marked


def _values(
    data: Cohort | Table, columns: Iterable[str]
) -> dict[str, tuple[Floats, Flags, Integers]]:
    """By name: the values, which are non-detects, and whose each is."""
    table = data.subjects if isinstance(data, Cohort) else data
    rows = np.arange(len(table))
    found = {name: (*table.readings(name), rows) for name in columns if table.is_numeric(name)}
    if isinstance(data, Cohort):
        for j, name in enumerate(data.exposures):
            found[name] = data.readings[:, j], data.below[:, j], data.visit_subjects
    return found


def _rounded(end: float, width: float, outwards: int) -> float:
    """To the second digit of the end, or of the range's width if that is finer."""
    places = 1 - int(np.floor(np.log10(min(abs(end), width) or width)))
    return round(float(outwards * np.ceil(outwards * end * 10.0**places) / 10.0**places), places)
