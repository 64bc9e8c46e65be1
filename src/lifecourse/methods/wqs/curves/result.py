"""Curves over time and their windows: what the results of ReverseDLM and LaggedWQS share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lifecourse.data.accepting import check_times, preparation, ready_to_predict, require_cohort
from lifecourse.data.cohort import Cohort
from lifecourse.data.design import Design
from lifecourse.data.reach import Reach
from lifecourse.methods.wqs.curves import wording
from lifecourse.methods.wqs.curves.mixed import holm
from lifecourse.methods.wqs.ensemble import divide
from lifecourse.methods.wqs.prediction import covariate_matrix, linear_predictor, predictions
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.plots.curves import curves
from lifecourse.regression import permutation
from lifecourse.regression.intervals import t_multiplier
from lifecourse.results.fit import Fit
from lifecourse.tables import captioned, key_table

AT_PEAK = ["estimate", "sd", "lower", "upper"]


@dataclass(frozen=True, eq=False, repr=False)
class CurveFit(Fit):
    """Its arrays are times by series, a series being an exposure or a direction."""

    KEY: ClassVar[str]  # the column that names a series
    UNITS: ClassVar[str]
    GLOSSARY: ClassVar = (
        "In the tables, sd is the standard error, and lower and upper bound a 95% interval. A "
        "window's estimate is that at its peak, with the simultaneous band as its interval."
    )

    @property
    @abstractmethod
    def series(self) -> list[str]: ...

    @abstractmethod
    def _signed(self, t: Floats) -> Floats:
        """The statistics, positive where they point the way that the series seeks."""

    @abstractmethod
    def _multipliers(self, level: float, df: Floats) -> tuple[Floats, Floats, Floats]:
        """Standard errors in a pointwise interval, then below and above in the band."""

    @abstractmethod
    def _values(self, cohort: Cohort) -> Floats:
        """A cohort's visits by exposures, on the scale that was fitted."""

    def curve(self, *, level: float = 0.95) -> pd.DataFrame:
        """The association at each time, with a pointwise interval and a simultaneous band.

        `p_value` is adjusted as the band is. A time that could not be analysed is left blank.
        """
        table = self._curve(level)
        figure = partial(curves, windows=self._shaded(table, level))
        return captioned(table, wording.units(self), figure, shown=False)

    def _shaded(self, curve: pd.DataFrame, level: float) -> list[dict[str, Any]]:
        windows = self._windows(curve, level)[[self.KEY, "start", "end"]]
        if len(self.series) == 1:  # a majority's windows are named by their own directions
            windows = windows.assign(**{self.KEY: self.series[0]})
        return windows.to_dict("records")

    def windows(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each run of times at which the band excludes zero, with its peak and adjusted p-value.

        `attrs["p_value"]` is the smallest over all times, whether or not there is a window.
        """
        curve = self._curve(level)
        about = f"Windows, and the association at each peak. {wording.units(self)}"
        smallest = float(curve["p_value"].fillna(1).min())
        return captioned(self._windows(curve, level), about, p_value=smallest)

    def _curve(self, level: float) -> pd.DataFrame:
        estimate, sd = self.arrays["estimate"], self.arrays["sd"]
        terms = len(self.facts["design"]["terms"])
        df = np.maximum(self.arrays["subjects"] - terms - 1, 1)
        t = np.where(np.isnan(estimate), np.nan, divide(estimate, sd))
        if self.model.calibrated:
            pointwise, below, above = self._multipliers(level, df)
            p_value = permutation.p_values(self.arrays["largest"], self._signed(t), df)
        else:
            pointwise = t_multiplier(level, self.n_subjects - 1)
            tests = np.array([holm(each, self.n_subjects - 1, level) for each in t.T])
            p_value, below = tests.transpose(1, 2, 0)
            above = below
            p_value = np.where(self._signed(t) < 0, 1, p_value)
        columns = {
            "estimate": estimate,
            "sd": sd,
            "lower": estimate - pointwise * sd,
            "upper": estimate + pointwise * sd,
            "band_lower": estimate - below * sd,
            "band_upper": estimate + above * sd,
            "p_value": p_value,
        }
        table = key_table(**{self.KEY: self.series, "time": self.facts["times"]})
        return table.assign(**{name: values.T.ravel() for name, values in columns.items()})

    def _windows(self, curve: pd.DataFrame, level: float) -> pd.DataFrame:
        signs = np.sign(curve["estimate"]).where(curve["p_value"] <= 1 - level + 1e-12, 0)
        runs = ((signs != signs.shift()) | (curve[self.KEY] != curve[self.KEY].shift())).cumsum()
        found = curve.assign(
            size=curve["estimate"].abs(), lower=curve["band_lower"], upper=curve["band_upper"]
        )[signs != 0].groupby(runs)
        peaks = found.obj.loc[found["size"].idxmax()].reset_index(drop=True)
        table = peaks[[self.KEY]].assign(
            start=found["time"].first().to_numpy(), end=found["time"].last().to_numpy()
        )
        if "direction" not in table or self.series == ["majority"]:
            table["direction"] = np.where(peaks["estimate"] > 0, "positive", "negative")
        table = table.assign(peak=peaks["time"], **peaks[AT_PEAK])
        return table.assign(p_value=found["p_value"].min().to_numpy())

    def predict(self, data: Cohort, *, level: float = 0.95) -> pd.DataFrame:
        """Each subject's expected outcome (or risk), in the input's order. No outcome is needed.

        A reading that is missing counts as typical of the subject's covariates.
        """
        cohort, times = self._align(data, Design.from_json(self.facts["design"]).expression.columns)
        covariates = covariate_matrix(self, cohort.subjects) - self.facts["covariate_centre"]
        values, summary = self._values(cohort), np.zeros(len(cohort))
        for t in np.unique(times[times >= 0]):
            subjects = cohort.visit_subjects[times == t]
            adjusted = values[times == t] - covariates[subjects] @ self.arrays["adjusters"][t].T
            summary[subjects] += np.nan_to_num(adjusted) @ self.arrays["loadings"][t]
        linear, given = linear_predictor(self.arrays, np.column_stack([covariates, summary]))
        found = predictions(self, linear, given + self.arrays["missed"], level)
        for name, ids in cohort.keys().items():
            found.insert(0, name, ids, allow_duplicates=True)
        return Reach.of(self.facts).mark_subjects(found, cohort)

    def _align(self, data: object, covariates: list[str]) -> tuple[Cohort, Integers]:
        """New subjects' exposures in the fit's order, and each visit's place among its times."""
        names, known = self.facts["exposures"], self.facts["times"]
        prepared = preparation(names, self.facts["logged"], self.facts["corrections"])
        exposures = require_cohort(data).without_columns(self.model.columns())
        cohort = ready_to_predict(exposures, prepared, covariates, self.facts["outcome"])
        check_times(cohort, known)
        place = {time: position for position, time in enumerate(known)}
        return cohort, np.array([place.get(time, -1) for time in cohort.times])[cohort.visit_times]

    def _printed(self, **options: Any) -> list[pd.DataFrame]:
        windows = self.windows(**options)
        return [windows] if len(windows) else []

    verdict, findings = wording.verdict, wording.findings
