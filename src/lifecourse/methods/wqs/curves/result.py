"""Curves over time and their windows: what the results of ReverseDLM and LaggedWQS share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from lifecourse.data.accepting import check_times, preparation, ready_to_predict, require_cohort
from lifecourse.data.cohort import Cohort
from lifecourse.data.design import Design
from lifecourse.data.reach import Reach
from lifecourse.data.repeating import repeat_steps
from lifecourse.data.table import Source
from lifecourse.methods.wqs.curves import wording
from lifecourse.methods.wqs.curves.mixed import holm
from lifecourse.methods.wqs.prediction import linear_predictor
from lifecourse.methods.wqs.wording import REFERENCES
from lifecourse.numerics.arrays import Arrays, Floats, Integers, divide
from lifecourse.plots.curves import curves
from lifecourse.regression import permutation
from lifecourse.regression.families import FAMILIES
from lifecourse.regression.intervals import t_multiplier
from lifecourse.regression.pooling import rubin
from lifecourse.results.fit import Fit
from lifecourse.tables import captioned, key_table

AT_PEAK = ["estimate", "sd", "lower", "upper", "missing_information"]


@dataclass(frozen=True, eq=False, repr=False)
class CurveFit(Fit):
    """Its arrays are times by series, a series being an exposure or a direction."""

    KEY: ClassVar[str]  # the column that names a series
    UNITS: ClassVar[str]
    DERIVED: ClassVar = ("curve", "windows", "window_weights")
    REFERENCES: ClassVar = REFERENCES
    PARTS: ClassVar = Fit.PARTS | {"bins": "data"}
    GLOSSARY: ClassVar = (
        "A window's estimate is that at its peak, with the simultaneous band as its interval."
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

    @property
    def _df(self) -> Floats:
        terms = len(self.facts["design"]["terms"])
        return self.arrays.get("df", np.maximum(self.arrays["subjects"] - terms - 1, 1))

    @classmethod
    def pool_arrays(cls, fits: Sequence[Self]) -> Arrays:
        estimate, sd = (np.array([fit.arrays[name] for fit in fits]) for name in ("estimate", "sd"))
        return super().pool_arrays(fits) | rubin(estimate, sd, fits[0]._df)._asdict()

    def _curve(self, level: float) -> pd.DataFrame:
        estimate, sd = self.arrays["estimate"], self.arrays["sd"]
        df = self._df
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
            **{name: self.arrays[name] for name in self.arrays.keys() & {"missing_information"}},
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
        table = table.assign(peak=peaks["time"], **peaks.filter(AT_PEAK))
        return table.assign(p_value=found["p_value"].min().to_numpy())

    def predict(self, data: Cohort | Source, *, level: float = 0.95) -> pd.DataFrame:
        """Each subject's expected outcome (or risk), in the input's order. No outcome is needed.

        A reading that is missing counts as typical of the subject's covariates.
        """
        design = Design.from_json(self.facts["design"])
        cohort, times = self._align(data, design.expression.columns)
        covariates = design.matrix(cohort.subjects) - self.facts["covariate_centre"]
        values, summary = self._values(cohort), np.zeros(len(cohort))
        for t in np.unique(times[times >= 0]):
            subjects = cohort.visit_subjects[times == t]
            adjusted = values[times == t] - covariates[subjects] @ self.arrays["adjusters"][t].T
            summary[subjects] += np.nan_to_num(adjusted) @ self.arrays["loadings"][t]
        linear, given = linear_predictor(self.arrays, np.column_stack([covariates, summary]))
        family, sd = FAMILIES[self.facts["family"]], np.sqrt(given + self.arrays["missed"])
        reach = t_multiplier(level, self.arrays["residual_freedom"]) * sd
        mean, lower, upper = (family.mean(linear + side * reach) for side in (0, -1, 1))
        columns = {
            "estimate": mean,
            "sd": sd * family.variance(mean),
            "lower": lower,
            "upper": upper,
        }
        table = pd.concat([cohort.keys(), pd.DataFrame(columns)], axis=1)
        found = captioned(table, f"Predicted {self.facts['outcome']}")
        return Reach.of(self.facts).mark_subjects(found, cohort)

    def _align(self, data: Cohort | Source, covariates: list[str]) -> tuple[Cohort, Integers]:
        """New subjects' exposures in the fit's order, and each visit's place among its times."""
        names, known = self.facts["exposures"], self.facts["times"]
        prepared = preparation(names, self.facts["logged"], self.facts["corrections"])
        exposures = require_cohort(repeat_steps(self.facts.get("steps", []), data)).without_columns(
            self.model.columns()
        )
        cohort = ready_to_predict(exposures, prepared, covariates, self.facts["outcome"])
        check_times(cohort, known)
        place = {time: position for position, time in enumerate(known)}
        return cohort, np.array([place.get(time, -1) for time in cohort.times])[cohort.visit_times]

    def _printed(self, **options: Any) -> list[pd.DataFrame]:
        windows = self.windows(**options)
        return [windows] if len(windows) else []

    verdict, findings = wording.verdict, wording.findings
