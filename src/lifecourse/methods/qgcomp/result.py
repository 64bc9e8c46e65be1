"""The result of quantile g-computation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Source
from lifecourse.errors import InputError
from lifecourse.methods.qgcomp import figures, wording
from lifecourse.methods.qgcomp.marginal import MEASURES
from lifecourse.methods.qgcomp.model import TERMS
from lifecourse.methods.qgcomp.scores import new_scores, powers
from lifecourse.numerics.arrays import Arrays
from lifecourse.plots.curves import curves
from lifecourse.regression.families import FAMILIES
from lifecourse.regression.intervals import Estimates
from lifecourse.regression.mixture import cell_keys
from lifecourse.regression.pooling import rubin
from lifecourse.regression.quantiles import cut_point_table
from lifecourse.regression.shares import Slopes, share_bounds
from lifecourse.results.mixture import MixtureFit
from lifecourse.results.regressed import Times
from lifecourse.tables import captioned

CLEAR = 3  # standard errors, past which an exposure's direction is beyond doubt


@dataclass(frozen=True, eq=False, repr=False)
class GComputationFit(MixtureFit):
    TABLES: ClassVar = (
        "mixture_effect",
        "modified_effects",
        "modifier_differences",
        "risks",
        "weights",
        "dose_response",
        "covariate_effects",
        "cut_points",
        "proportional_hazards",
    )
    EFFECTS_PER: ClassVar = "per quantile of every exposure at once"
    LEADING_FIGURE: ClassVar = "weights"
    DERIVED: ClassVar = ("weights",)  # as an exposure's direction may differ between imputations
    REFERENCES: ClassVar = MixtureFit.REFERENCES | wording.REFERENCES

    def _needs(self) -> dict[str, object]:
        return super()._needs() | {"risks": "risks" in self.arrays}

    @property
    def _terms(self) -> pd.DataFrame:
        return pd.DataFrame({"term": TERMS[: self.model.degree]})

    @property
    def _about(self) -> str:
        return f"Difference in {self.effect_scale.measure} {self.EFFECTS_PER}"

    def mixture_effect(self, *, level: float = 0.95) -> pd.DataFrame:
        """The sum of the exposures' coefficients, for each power of the scores."""
        return self.estimates(self._terms, self.arrays["mixture_effect"], level, self._about, None)

    def modified_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The `mixture_effect` at each level of each modifier."""
        return self._subgroups(self._terms, np.ones(self.model.degree), level, self._about)

    def modifier_differences(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each level's effect less the first level's. `p_interaction` tests all levels at once."""
        given = self._terms, np.ones(self.model.degree), level, self._about
        return self._subgroups(*given, differences=True)

    def risks(self, *, level: float = 0.95) -> pd.DataFrame:
        """The marginal odds ratio, risk ratio and risk difference per quantile."""
        if "risks" not in self.arrays:
            raise InputError("Only a binary outcome has risks.")
        keys = pd.DataFrame({"scale": list(MEASURES)}).merge(self._terms, how="cross")
        table = keys.join(Estimates(*self.arrays["risks"]).table(level))
        ratios, limits = table["scale"].str.endswith("ratio"), ["estimate", "lower", "upper"]
        table.loc[ratios, limits] = np.exp(table.loc[ratios, limits])
        table.loc[ratios, "sd"] *= table["estimate"]
        about = (
            f"Risk of {self.effect_scale.outcome} {self.EFFECTS_PER}, averaged over the subjects"
        )
        return captioned(table, about, level=level)

    def weights(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each exposure's signed share of the effects in its direction, which sum to 1 or -1.

        `coefficient` is its own effect per quantile. The interval allows for either direction.
        """
        slopes, sd, df, _ = self.arrays["slopes"]
        sizes, axes = np.linalg.eigh(self.arrays["slopes_covariance"])
        signed = np.array([slopes, -slopes])
        errors = (axes * np.sqrt(np.maximum(sizes, 0))).T
        least, most = share_bounds(Slopes(signed, errors, signed < -CLEAR * sd, df.min()), level)
        alike = np.sign(slopes)[:, None] == np.sign(slopes)
        totals = alike @ np.abs(slopes)
        shares = slopes / totals
        gradients = (np.eye(slopes.size) - np.abs(shares)[:, None] * alike) / totals[:, None]
        table = self._cells().assign(
            estimate=shares,
            sd=np.linalg.norm(gradients @ errors.T, axis=1),
            lower=np.minimum(np.where(least[0] > 0, least[0], -most[1]), shares),
            upper=np.maximum(np.where(least[1] > 0, -least[1], most[0]), shares),
            coefficient=slopes,
        )
        table.insert(0, "direction", np.where(slopes > 0, "positive", "negative"))
        table = table.sort_values("estimate", ascending=False, ignore_index=True)
        about = "Each exposure's share of the positive effects, or of the negative"
        return captioned(table, about, figures.weights, level=level)

    def dose_response(self, *, level: float = 0.95) -> pd.DataFrame:
        """The average outcome or risk with every exposure at each quantile, counted from 1.

        For survival it is the log hazard ratio against the lowest.
        """
        keys = pd.DataFrame({"quantile": np.arange(self.model.quantiles) + 1})
        values, family = self.arrays["dose_response"], FAMILIES[self.facts["family"]]
        if family.name == "survival":
            about = f"Difference in {self.effect_scale.measure} from the lowest quantile"
            return self.estimates(keys, values, level, about, curves)
        table = keys.join(Estimates(*values).table(level).drop(columns="p_value"))
        table[["estimate", "lower", "upper"]] = family.mean(table[["estimate", "lower", "upper"]])
        table["sd"] *= family.variance(table["estimate"].to_numpy())
        what = "Risk of" if family.name == "binary" else "Mean"
        about = f"{what} {self.facts['outcome']} with every exposure at one quantile"
        return captioned(table, about, curves, level=level, null=float(table["estimate"][0]))

    def interquartile_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Of moving "all" exposures, then each alone, from the 25th to the 75th percentile."""
        return self._interquartile(["all", *self.facts["exposures"]], level)

    def cut_points(self) -> pd.DataFrame:
        """The cut points that score these and any new subjects."""
        names = [cell.exposure for cell in self.cells]
        table = cut_point_table(self.facts | {"exposures": names}, self.arrays)
        if self.cells[0].time is not None:
            times = cell_keys(self.cells)["time"].repeat(self.model.quantiles - 1)
            table.insert(1, "time", times.to_numpy())
        return table

    def predict(
        self, data: Cohort | Source, *, times: Times = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Each subject's expected outcome, risk or count, or survival to each of `times`."""
        subjects = self._new_subjects(data, self.cells)
        scores = new_scores(subjects, self.cells, self.arrays)
        return self._predictions(subjects, powers(scores, self.model.degree), times, level)

    @classmethod
    def pool_arrays(cls, fits: Sequence[Self]) -> Arrays:
        arrays = super().pool_arrays(fits)
        slopes, sd, df, _ = np.stack([fit.arrays["slopes"] for fit in fits], axis=1)
        arrays["slopes"][:3] = rubin(slopes, sd, df)[:3]
        if (count := len(fits)) > 1:
            arrays["slopes_covariance"] += (1 + 1 / count) * np.cov(slopes.T)
        return arrays

    def _cells(self) -> pd.DataFrame:
        keys = cell_keys(self.cells)
        return keys.drop(columns="time") if self.cells[0].time is None else keys

    def subgroup_findings(self) -> list[str]:
        lines, name = [], "the mixture" + " ({0.term} term)" * (self.model.degree > 1)
        if self.model.degree == 1:
            lines = [
                wording.by_subgroup(self, rows)
                for _, rows in self.modified_effects().groupby("modifier", sort=False)
            ]
        return lines + self.modification(self.modifier_differences(), name.format)

    description, findings = wording.description, wording.findings
    model_methods = wording.model_methods
