"""Survey-weighted means beside the model's, which is fitted without weights."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.methods.covreg.cells import combinations
from lifecourse.methods.covreg.comparison import hide_small, stacked
from lifecourse.methods.covreg.groups import pool_subjects
from lifecourse.methods.covreg.layout import Coded
from lifecourse.methods.covreg.quantities import Estimator
from lifecourse.methods.covreg.subjects import Subjects
from lifecourse.numerics.arrays import Floats, Integers


@dataclass(frozen=True)
class SurveyDesign:
    """Primary sampling units drawn with replacement within strata."""

    weights: Floats  # of the people used
    units: Integers  # likewise
    strata: Integers  # of every unit in the table, whether or not its people are used

    @classmethod
    def read(
        cls, subjects: Subjects, weights: str, strata: str | None, psu: str | None
    ) -> "SurveyDesign":
        table, used = subjects.source, subjects.used
        values = table.numbers(weights)
        if (wrong := used & ~(values >= 0)).any():
            raise InputError(
                f"{table.place(weights, int(wrong.argmax()))}: the weight is missing or negative. "
                "Give 0 to leave the person out of the weighted means."
            )
        if not values[used].any():
            raise InputError(f"Every weight in column {weights!r} is zero.")
        layer = _codes(table, strata, used) if strata else np.zeros(len(table), int)
        unit = _codes(table, psu, used) if psu else np.arange(len(table))
        known = np.flatnonzero((layer >= 0) & (unit >= 0))
        units, examples = combinations([layer[known], unit[known]], len(known))
        layers = np.unique(layer[known[examples]], return_inverse=True)[1]
        if (lonely := np.bincount(layers)[layers] < 2).any():
            row = known[examples[lonely.argmax()]]
            where = f"Stratum {table.labels(strata).iloc[row]!r}" if strata else table.source
            raise InputError(
                f"{where} has one sampling unit, so its variance cannot be estimated. Merge it "
                "with another stratum."
            )
        return cls(values[used], units[used[known]], layers)

    def mean(self, values: Floats, level: float) -> tuple[float, float, float]:
        """Of the values that are not NaN, with an interval by Taylor linearisation."""
        weights, values = self.weights * ~np.isnan(values), np.nan_to_num(values)
        if not weights.any():
            return np.nan, np.nan, np.nan
        mean = weights @ values / weights.sum()
        totals = np.bincount(self.units, weights * (values - mean), len(self.strata))
        sizes = np.bincount(self.strata)
        scores = totals - (np.bincount(self.strata, totals) / sizes)[self.strata]
        error = np.sqrt((sizes / (sizes - 1))[self.strata] @ scores**2) / weights.sum()
        if np.ptp(self.units[weights > 0]) == 0:  # one unit shows no variation
            error = np.nan
        reach = stdtrit(len(self.strata) - len(sizes), (1 + level) / 2) * error
        return mean, mean - reach, mean + reach


def survey_means(
    estimator: Estimator, coded: Coded, design: SurveyDesign, level: float
) -> pd.DataFrame:
    """For everyone, then for each level of each predictor."""
    layout, subjects = coded.layout, coded.subjects
    weights, parts = np.bincount(subjects.rows, design.weights), []
    for places in [[], *([place] for place in range(len(layout.predictors)))]:
        groups, numbers = pool_subjects(coded, places, weights)
        table = estimator.table("means", groups, level, checked=False)
        plain = pool_subjects(coded, places, subjects.counts * (numbers >= 0))[0]
        table["unweighted"] = estimator.table("means", plain, level, checked=False)["estimate"]
        member = np.where(design.weights > 0, numbers[subjects.rows], -1)
        domains = (
            np.where(member == group, column, np.nan)
            for group in range(len(groups.keys))
            for column in subjects.values.T
        )
        rows = [((~np.isnan(each)).sum(), *design.mean(each, level)) for each in domains]
        names = ["n", "survey", "survey_lower", "survey_upper"]
        for name, column in zip(names, zip(*rows, strict=True), strict=True):
            table.insert(table.columns.get_loc("estimate"), name, column)
        hide_small(table, ["outcome"], names[1:])
        name = layout.names[places[0]] if places else "everyone"
        parts.append(stacked(table if places else table.assign(everyone=""), name))
    table = pd.concat(parts, ignore_index=True)
    inside = table["estimate"].between(table["survey_lower"], table["survey_upper"])
    return table.assign(inside=inside.astype("boolean").mask(table["survey_lower"].isna()))


def _codes(table: Table, name: str, used: Floats) -> Integers:
    codes = pd.factorize(table.labels(name))[0]
    if (missing := used & (codes < 0)).any():
        raise InputError(
            f"{table.place(name, missing.argmax())}: the value is missing. Fill it in."
        )
    return codes
