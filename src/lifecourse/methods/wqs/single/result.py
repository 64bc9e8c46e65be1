"""The result of WQS."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lifecourse.data.accepting import require_table
from lifecourse.data.reach import Reach
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.methods.wqs import figures
from lifecourse.methods.wqs.ensemble import SIGNS, divide
from lifecourse.methods.wqs.model import DIRECTIONS
from lifecourse.methods.wqs.prediction import covariate_matrix, linear_predictor, predictions
from lifecourse.methods.wqs.single import wording
from lifecourse.methods.wqs.tables import cut_point_table
from lifecourse.methods.wqs.weights import Slopes, describe_weights, mean_weights
from lifecourse.methods.wqs.wording import reading_weights
from lifecourse.numerics.arrays import Floats
from lifecourse.plots.forest import forest
from lifecourse.regression import permutation, quantiles
from lifecourse.regression.intervals import t_multiplier, t_p_values
from lifecourse.results.fit import Fit
from lifecourse.tables import captioned, key_table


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
        estimate, sd, df = np.array([_pool(each) for each in self.arrays["effects"]]).T
        signs = SIGNS[self.arrays["directions"]]
        t = np.nan_to_num(signs * divide(estimate, sd))
        if self.model.calibrated:
            below, above = permutation.edges(self.arrays, signs, level, df)
            p_value = permutation.p_values(self.arrays["largest"], t, df)
        else:
            below = above = t_multiplier(level, df)
            p_value = t_p_values(t, df)
        lower, upper = estimate - below * sd, estimate + above * sd
        if self.model.calibrated and (slopes := self._slopes()):
            # Weight on inert exposures changes the slope, so hold the exposures' own sum too.
            least, most = slopes.sum_bounds(level)
            near, far = np.sort(signs * [lower, upper], axis=0)
            near = np.minimum(near, np.fmax(least, near / self.arrays["gains"]))
            lower, upper = np.sort(signs * [near, np.where(most > far, most, far)], axis=0)
        table = key_table(direction=self.directions).assign(
            estimate=estimate,
            sd=sd,
            lower=lower,
            upper=upper,
            p_value=p_value,
            share=self.arrays["shares"],
        )
        return captioned(
            table, f"Difference in {wording.scale(self)} per quantile of the index", forest
        )

    def weights(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each exposure's share of an index, largest first; `sd` is over the resamples."""
        table = key_table(direction=self.directions, exposure=self.facts["exposures"])
        table = table.assign(**describe_weights(self.arrays["tallies"], self._slopes(), level))
        table = table.sort_values(["direction", "estimate"], ascending=False, ignore_index=True)
        return captioned(table, f"Shares of the index. {reading_weights(self)}", figures.weights)

    def covariate_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The covariates' coefficients, beside all of the fit's indices.

        An interval is open on the side where the data set no bound, as for a level with no events.
        """
        terms = self.facts["design"]["terms"]
        known = np.where(self.arrays["estimable"], 1, np.nan)
        estimate = (known * self.arrays["coefficients"])[: len(terms)]
        sd = (known * np.sqrt(self.arrays["covariance"].diagonal()))[: len(terms)]
        reach = t_multiplier(level, self.arrays["residual_freedom"]) * sd
        unbounded = self.arrays["unbounded"][: len(terms)]
        table = key_table(term=terms).assign(
            estimate=estimate,
            sd=sd,
            lower=np.where(unbounded < 0, -np.inf, estimate - reach),
            upper=np.where(unbounded > 0, np.inf, estimate + reach),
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
        indices = np.where(
            found, self._indices(quantiles.score(self._values(table), self.arrays["cuts"])), np.nan
        )
        columns = {"row": table.frame.index, **dict(zip(self.directions, indices.T, strict=True))}
        return captioned(pd.DataFrame(columns), "The index, in quantiles", private=True)

    def predict(self, data: Any, *, level: float = 0.95) -> pd.DataFrame:
        """Each row's expected outcome (or risk), in the input's order. No outcome is needed."""
        table = require_table(data)
        values = self._values(table)
        scores = quantiles.score(values, self.arrays["cuts"])
        if (gaps := np.argwhere(np.isnan(scores))).size:
            row, j = gaps[0]
            raise InputError(
                f"{table.place(self.facts['exposures'][j], row)}: the exposure is missing, so this "
                "subject cannot be predicted. Fill it in, or remove the row."
            )
        covariates = covariate_matrix(self, table)
        linear, variances = linear_predictor(self.arrays, np.c_[covariates, self._indices(scores)])
        full = linear
        if "missed" in self.arrays:
            variances += self.arrays["missed"]
        else:
            full, variances = linear_predictor(self.arrays, np.c_[covariates, scores], "full_")
        # A value near a cut point might have earned the next score in another sample.
        most, least = (quantiles.score(values, cuts) for cuts in self.arrays["cut_margins"])
        slopes = self.arrays["coefficients"][covariates.shape[1] :] @ mean_weights(
            self.arrays["tallies"]
        )
        variances += ((most - least) / 2) ** 2 @ slopes**2
        found = predictions(self, linear, variances, level, full)
        return Reach.of(self.facts).mark_subjects(found, table)

    def _values(self, table: Table) -> Floats:
        readings = map(table.readings, self.facts["exposures"])
        return np.column_stack([np.where(below, -np.inf, each) for each, below in readings])

    def _indices(self, scores: Floats) -> Floats:
        return scores @ mean_weights(self.arrays["tallies"]).T

    def _slopes(self) -> Slopes | None:
        if "earlier" in self.facts:
            return None
        opposed = self.arrays["opposed"]
        if "missed" in self.arrays:
            unknown = np.full(opposed.shape, np.nan)
            return Slopes(unknown, unknown[:, None], opposed, 1)
        last = slice(-opposed.shape[1], None)
        values = SIGNS[self.arrays["directions"], None] * self.arrays["full_coefficients"][last]
        sizes, axes = np.linalg.eigh(self.arrays["full_covariance"][last, last])
        errors = (axes * np.sqrt(np.maximum(sizes, 0))).T
        return Slopes(values, errors, opposed, self.arrays["full_residual_freedom"][0])

    verdict, description = wording.verdict, wording.description
    findings, methods = wording.findings, wording.methods


def _pool(effects: Floats) -> tuple[float, float, float]:
    """One estimate, standard error and degrees of freedom from the splits that had an index.

    The splits share their subjects, so their spread adds to the sampling error and cannot stand
    in for it.
    """
    estimates, variances, df = effects[~np.isnan(effects[:, 0])].T
    if not estimates.size:
        return np.nan, np.nan, 1.0
    return estimates.mean(), np.sqrt(variances.mean() + estimates.var()), df.min()
