"""The result of ExposureRegression."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Source
from lifecourse.data.units import to_measured
from lifecourse.errors import InputError
from lifecourse.methods.exposure import wording
from lifecourse.methods.exposure.shapes import Shape
from lifecourse.numerics.arrays import Floats
from lifecourse.plots.curves import curves
from lifecourse.regression.intervals import q_values
from lifecourse.regression.mixture import cell_keys, cell_readings
from lifecourse.results.estimates import check_spread, per_steps
from lifecourse.results.mixture import MixtureFit
from lifecourse.results.regressed import Times
from lifecourse.tables import captioned


@dataclass(frozen=True, eq=False, repr=False)
class ExposureFit(MixtureFit):
    """Effects are `per` "sd", "unit", "iqr" or "doubling" of the exposure at that time."""

    TABLES: ClassVar = (
        "effects",
        "modified_effects",
        "modifier_differences",
        "time_differences",
        "dose_response",
        "covariate_effects",
        "proportional_hazards",
    )
    REFERENCES: ClassVar = MixtureFit.REFERENCES | wording.REFERENCES

    @cached_property
    def shapes(self) -> list[Shape]:
        return [Shape(**each) for each in self.facts["shapes"]]

    def _needs(self) -> dict[str, object]:
        return super()._needs() | {
            "time_differences": self.facts["time_tests"],
            "dose_response": self.model.shape != "linear",
        }

    def effects(self, *, per: str = "sd", level: float = 0.95) -> pd.DataFrame:
        """Each exposure's slope: for quantiles the trend, and for a spline that between quartiles.

        `q_value` is the false discovery rate over all rows. A spline's `p_value` tests its whole
        curve, and `p_nonlinear` its bends. `vif` is the variance inflation factor.
        """
        values = self._scaled(self.arrays["effects"], self._steps(per))
        table = self.estimates(cell_keys(self.cells), values, level, self._about(per))
        whole, bends = self.arrays.get("tests", (None, None))
        if self.model.shape == "spline":
            table["p_value"] = whole
        table.insert(list(table).index("p_value") + 1, "q_value", q_values(table["p_value"]))
        extra = {"spline": {"p_nonlinear": bends}, "quantiles": {"p_any_difference": whole}}
        table = table.assign(**extra.get(self.model.shape, {}), n=self.arrays["counts"])
        if self.model.mutual:
            table["vif"] = self.arrays["vif"]
        return table.assign(per=self._per(per))

    def modified_effects(self, *, per: str = "sd", level: float = 0.95) -> pd.DataFrame:
        """The `effects` at each level of each modifier."""
        return self._subgroups(cell_keys(self.cells), self._steps(per), level, self._about(per))

    def modifier_differences(self, *, per: str = "sd", level: float = 0.95) -> pd.DataFrame:
        """Each level's effect less the first level's. `p_interaction` tests all levels at once."""
        given = cell_keys(self.cells), self._steps(per), level, self._about(per)
        return self._subgroups(*given, differences=True)

    def time_differences(self) -> pd.DataFrame:
        """The test that an exposure's effect, per unit or quantile, is the same at every time."""
        tests = self.facts["time_tests"]
        table = pd.DataFrame(
            {"exposure": list(tests), "p_value": np.array([*tests.values()], float)}
        )
        about = "Tests that an exposure's effect is the same at every time"
        return captioned(table.assign(q_value=q_values(table["p_value"])), about)

    def dose_response(self, *, level: float = 0.95) -> pd.DataFrame:
        """Against each exposure's median, or its lowest quantile. `value` is as measured."""
        sizes = [len(shape.grid) for shape in self.shapes]
        keys = cell_keys(self.cells).loc[np.repeat(np.arange(len(sizes)), sizes)]
        grid = np.concatenate([shape.grid for shape in self.shapes])
        keys["value"] = to_measured(grid, keys["exposure"].isin(self.facts["logged"]))
        stepped = self.model.shape == "quantiles"
        if stepped:
            keys["quantile"] = (
                np.concatenate([shape.levels for shape in self.shapes]).astype(int) + 1
            )
        against = "lowest quantile, at each one's median" if stepped else "median"
        about = f"Difference in {self.effect_scale.measure} from the exposure's {against}"
        keys = keys.drop(columns="time") if self.cells[0].time is None else keys
        figure = partial(curves, logged=self.facts["logged"])
        return self.estimates(
            keys, self.arrays["dose_response"], level, about, figure, shown=stepped
        )

    def interquartile_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Of moving each exposure from its 25th to its 75th percentile; if mutual, "all" first."""
        names = (
            ["all", *self.facts["exposures"]] if self.model.mutual else list(map(str, self.cells))
        )
        return self._interquartile(names, level)

    def covariate_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The covariates' coefficients; if there are several regressions, in each."""
        several = len(self.cells) > 1 and not self.model.mutual
        return self._covariate_effects(cell_keys(self.cells) if several else None, level)

    def predict(
        self, data: Cohort | Source, *, times: Times = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Each subject's expected outcome, risk or count, or survival to each of `times`.

        Of several regressions, that of the clearest exposure predicts.
        """
        places = self.facts["predictors"]
        subjects = self._new_subjects(data, [self.cells[j] for j in places])
        values, below = cell_readings(subjects, [self.cells[j] for j in places])
        columns = [self.shapes[j].columns(values[:, k], below[:, k]) for k, j in enumerate(places)]
        source = f", from {self.cells[places[0]]} alone" * (len(places) < len(self.cells))
        return self._predictions(subjects, np.hstack(columns), times, level, source)

    def _steps(self, per: str) -> Floats:
        if self.model.shape == "quantiles":
            if per != "sd":
                raise InputError("With shape='quantiles', effects are per quantile. Leave out per.")
            return np.ones(len(self.cells))
        sd, iqr = np.array([(shape.sd, shape.iqr) for shape in self.shapes]).T
        names = [cell.exposure for cell in self.cells]
        check_spread(per, [str(self.cells[j]) for j in np.flatnonzero(iqr == 0)])
        return per_steps(per, names, set(self.facts["logged"]), sd=sd, iqr=iqr)

    def _per(self, per: str) -> str:
        return "quantile" if self.model.shape == "quantiles" else per

    def _about(self, per: str) -> str:
        beside = "adjusted for the others" if self.model.mutual else "one at a time"
        return f"Difference in {self.effect_scale.measure} {wording.unit(self, per)}, {beside}"

    def _effects(self, per: str) -> list[str]:
        return [f"Effects are {self.effect_scale.plural}, {wording.unit(self, per)}."]

    def subgroup_findings(self, *, per: str = "sd") -> list[str]:
        return self.modification(self.modifier_differences(per=per), wording.name)

    description, findings = wording.description, wording.findings
    model_methods = wording.model_methods
