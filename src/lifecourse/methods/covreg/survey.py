"""Survey-weighted means beside the model's, which is fitted without weights."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse.errors import InputError
from lifecourse.methods.covreg.comparison import hide_small, stacked
from lifecourse.methods.covreg.groups import pool_subjects
from lifecourse.methods.covreg.layout import Coded
from lifecourse.methods.covreg.quantities import Estimator
from lifecourse.methods.covreg.subjects import Subjects
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.intervals import t_multiplier
from lifecourse.regression.selection import read_sample
from lifecourse.regression.variance import SampleDesign


@dataclass(frozen=True)
class SurveyDesign:
    weights: Floats  # of the people used
    sample: SampleDesign

    @classmethod
    def read(
        cls, subjects: Subjects, weights: str, strata: str | None, psu: str | None
    ) -> "SurveyDesign":
        table, used = subjects.source, subjects.used
        values = table.numbers(weights)
        advice = "Give 0 to leave the person out of the weighted means."
        table.refuse(weights, used & ~(values >= 0), f"the weight is missing or negative. {advice}")
        if not values[used].any():
            raise InputError(f"Every weight in column {weights!r} is zero.")
        return cls(values[used], read_sample(table, used, strata, psu))

    def mean(self, values: Floats, level: float) -> tuple[float, float, float]:
        """Of the values that are not NaN, with an interval by Taylor linearisation."""
        weights, values = self.weights * ~np.isnan(values), np.nan_to_num(values)
        if not weights.any():
            return np.nan, np.nan, np.nan
        mean = weights @ values / weights.sum()
        influences = (weights * (values - mean) / weights.sum())[:, None]
        error = np.sqrt(self.sample.covariance(influences).item())
        if np.ptp(self.sample.units[weights > 0]) == 0:  # one unit shows no variation
            error = np.nan
        reach = t_multiplier(level, self.sample.df).item() * error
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
