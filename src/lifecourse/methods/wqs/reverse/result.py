"""The result of ReverseDLM."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.methods.wqs import figures
from lifecourse.methods.wqs import wording as shared
from lifecourse.methods.wqs.curves import wording as curves
from lifecourse.methods.wqs.curves.result import CurveFit
from lifecourse.numerics.arrays import Floats
from lifecourse.regression import permutation
from lifecourse.regression.intervals import t_multiplier
from lifecourse.tables import captioned, key_table


@dataclass(frozen=True, eq=False, repr=False)
class ReverseFit(CurveFit):
    """Tables of estimates. They take `level`, the probability that an interval holds."""

    TABLES: ClassVar = ("curve", "windows", "bins")
    KEY: ClassVar = "exposure"
    UNITS: ClassVar = "SDs of exposure"

    @property
    def series(self) -> list[str]:
        return self.facts["exposures"]

    def bins(self) -> pd.DataFrame:
        """How many subjects have each exposure at each time, and whether that was enough."""
        table = key_table(exposure=self.series, time=self.facts["times"]).assign(
            subjects=self.arrays["subjects"].T.ravel(), analysed=self.arrays["usable"].T.ravel() > 0
        )
        return captioned(table, "Subjects at each time", figures.bins, shown=False)

    def _signed(self, t: Floats) -> Floats:
        return np.abs(t)

    def _multipliers(self, level: float, df: Floats) -> tuple[Floats, Floats, Floats]:
        band = permutation.multiplier(self.arrays["largest"], level, df)
        return t_multiplier(level, df), band, band

    def _values(self, cohort: Cohort) -> Floats:
        return (
            np.maximum(cohort.readings, self.arrays["floors"]) - self.arrays["centre"]
        ) / self.arrays["scale"]

    def description(self) -> list[str]:
        held = (
            f"{self.facts['non_detects']:,} non-detects are held at their limits, so a curve is "
            "that of the greater of the exposure and its limit."
        )
        alone = "Each exposure is analysed by itself, not adjusted for the others."
        lines = [*curves.description(self), alone, *([held] * bool(self.facts["non_detects"]))]
        return lines + shared.several_limits(self, "are held at it")

    def methods(self) -> str:
        response = "Each exposure, standardised over the whole record,"
        return (
            f"Reverse distributed lag models were fitted ({shared.PAPER}). "
            f"{curves.inference(self, response, 'exposures')} {shared.software(self)}"
        )
