"""The result of WQS."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lifecourse.data.study import require_table
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.methods.wqs import permutation, quantiles
from lifecourse.methods.wqs.ensemble import SIGNS, divide
from lifecourse.methods.wqs.model import DIRECTIONS
from lifecourse.methods.wqs.prediction import covariate_matrix, predictions
from lifecourse.methods.wqs.single import wording
from lifecourse.methods.wqs.single.problem import read_exposures
from lifecourse.methods.wqs.tables import cut_point_table, keys
from lifecourse.methods.wqs.weights import describe_weights, mean_weights
from lifecourse.methods.wqs.wording import READING_WEIGHTS
from lifecourse.numerics.arrays import Floats
from lifecourse.results.fit import Fit
from lifecourse.results.wording import captioned


@dataclass(frozen=True, eq=False, repr=False)
class WQSFit(Fit):
    """Tables of estimates. They take `level`, the probability that an interval holds."""

    TABLES: ClassVar = (
        "mixture_effect",
        "weights",
        "covariate_effects",
        "cut_points",
    )

    @property
    def directions(self) -> list[str]:
        return [DIRECTIONS[place] for place in self.arrays["directions"]]

    def mixture_effect(self, *, level: float = 0.95) -> pd.DataFrame:
        """The slope on each direction's index. `p_value` allows for trying both directions.

        `share` is that of the resamples that fit better in this direction than in the other.
        """
        estimate, sd, freedom = np.array([_pool(each) for each in self.arrays["effects"]]).T
        signs = SIGNS[self.arrays["directions"]]
        t = np.nan_to_num(signs * divide(estimate, sd))
        if self.model.calibrated:
            below, above = permutation.edges(self.arrays, signs, level, freedom)
            p_value = permutation.p_values(self.arrays["largest"], t, freedom)
        else:
            below = above = permutation.t_multiplier(level, freedom)
            p_value = permutation.t_p_values(t, freedom)
        table = keys(direction=self.directions).assign(
            estimate=estimate,
            sd=sd,
            lower=estimate - below * sd,
            upper=estimate + above * sd,
            p_value=p_value,
            share=self.arrays["shares"],
        )
        return captioned(
            table, f"Difference in {wording.scale(self)} per quantile of the index", "forest"
        )

    def weights(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each exposure's share of an index, largest first, with its spread over resamples."""
        table = keys(direction=self.directions, exposure=self.facts["exposures"])
        table = table.assign(**describe_weights(self.arrays["tallies"], level))
        table = table.sort_values(["direction", "estimate"], ascending=False, ignore_index=True)
        return captioned(table, f"Shares of the index. {READING_WEIGHTS}", "weights")

    def covariate_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The covariates' coefficients, beside all of the fit's indices."""
        terms = self.facts["design"]["terms"]
        known = np.where(self.arrays["estimable"], 1, np.nan)
        estimate = (known * self.arrays["coefficients"])[: len(terms)]
        sd = (known * np.sqrt(self.arrays["covariance"].diagonal()))[: len(terms)]
        reach = permutation.t_multiplier(level, self.arrays["residual_freedom"]) * sd
        table = keys(term=terms).assign(
            estimate=estimate, sd=sd, lower=estimate - reach, upper=estimate + reach
        )
        return captioned(table, f"Difference in {wording.scale(self)} per unit of each term")

    def cut_points(self) -> pd.DataFrame:
        """The cut points that score these and any new subjects."""
        return cut_point_table(self)

    def subject_index(self, data: Any) -> pd.DataFrame:
        """Each row's index, a column per direction; blank if an exposure is missing.

        It is not for testing on the fitted subjects.
        """
        table, found = require_table(data), self.arrays["tallies"].any(axis=(1, 2))
        indices = np.where(found, self._indices(table), np.nan)
        columns = {"row": table.frame.index, **dict(zip(self.directions, indices.T, strict=True))}
        return captioned(pd.DataFrame(columns), "The index, in quantiles", private=True)

    def predict(self, data: Any, *, level: float = 0.95) -> pd.DataFrame:
        """Each row's expected outcome (or risk), in the input's order. No outcome is needed."""
        table = require_table(data)
        indices = self._indices(table)
        for row in np.flatnonzero(np.isnan(indices).any(axis=1))[:1]:
            names = self.facts["exposures"]
            name = names[np.isnan(read_exposures(table, names)[row]).argmax()]
            raise InputError(
                f"{table.place(name, row)}: the exposure is missing, so this subject cannot be "
                "predicted. Fill it in, or remove the row."
            )
        return predictions(self, covariate_matrix(self, table), indices, level)

    def _indices(self, table: Table) -> Floats:
        scores = quantiles.score(
            read_exposures(table, self.facts["exposures"]), self.arrays["cuts"]
        )
        return scores @ mean_weights(self.arrays["tallies"]).T

    verdict, description = wording.verdict, wording.description
    findings, methods = wording.findings, wording.methods


def _pool(effects: Floats) -> tuple[float, float, float]:
    """One estimate, standard error and degrees of freedom from the splits that had an index.

    The splits share their subjects, so their spread adds to the sampling error and cannot stand
    in for it.
    """
    estimates, variances, freedom = effects[~np.isnan(effects[:, 0])].T
    if not estimates.size:
        return np.nan, np.nan, 1.0
    return estimates.mean(), np.sqrt(variances.mean() + estimates.var()), freedom.min()
