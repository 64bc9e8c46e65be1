"""The result of WQS."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lifecourse.data.study import require_table
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.methods.wqs import permutation, quantiles, wording
from lifecourse.methods.wqs.ensemble import SIGNS, divide
from lifecourse.methods.wqs.model import DIRECTIONS
from lifecourse.methods.wqs.prediction import covariate_matrix, predictions
from lifecourse.methods.wqs.single.problem import read_exposures
from lifecourse.methods.wqs.tables import cut_point_table, keys
from lifecourse.methods.wqs.weights import describe_weights, mean_weights
from lifecourse.numerics.arrays import Floats
from lifecourse.results.fit import Fit
from lifecourse.results.wording import captioned, counted, interval

SCALES = {"gaussian": "{}", "binary": "the log odds of {}", "count": "the log mean of {}"}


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
        return captioned(table, f"Difference in {self._scale} per quantile of the index", "forest")

    def weights(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each exposure's share of an index, largest first, with its spread over resamples."""
        table = keys(direction=self.directions, exposure=self.facts["exposures"])
        table = table.assign(**describe_weights(self.arrays["tallies"], level))
        table = table.sort_values(["direction", "estimate"], ascending=False, ignore_index=True)
        return captioned(table, f"Shares of the index. {wording.READING_WEIGHTS}", "weights")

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
        return captioned(table, f"Difference in {self._scale} per unit of each term")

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

    @property
    def _scale(self) -> str:
        outcome, event = self.facts["outcome"], self.facts["event"]
        return SCALES[self.facts["family"]].format(f"{outcome} = {event}" if event else outcome)

    def verdict(self) -> str:
        model = self.model
        if model.calibrated:
            return (
                "Each subject was scored only by resamples that left it out, and the test was "
                f"calibrated on {model.permutations} permutations (seed {self.seed})."
            )
        if not model.holdout:
            return (
                "The error rate is NOT controlled: the weights were fitted and tested on the same "
                "subjects, so the effect is overstated and its p-value too small. Use "
                f"holdout='out-of-bag' for a valid test (seed {self.seed})."
            )
        return (
            f"The index was tested on {model.holdout:.0%} of subjects, held out from the fitting "
            f"of its weights, in {counted(model.splits, 'split')} (seed {self.seed})."
        )

    def description(self) -> list[str]:
        lines = [wording.scoring(self), *wording.non_detects(self), wording.adjustment(self)]
        if self.model.case_weights:
            lines.append(f"Subjects count by the sampling weights in {self.model.case_weights}.")
        for direction, effects in zip(self.directions, self.arrays["effects"], strict=True):
            if 0 < (lost := np.isnan(effects[:, 0]).sum()) < len(effects):
                lines.append(f"{lost} of {len(effects)} splits gave no {direction} index to test.")
        return lines

    def findings(self) -> list[str]:
        lines, weights = [], self.weights()
        for row in self.mixture_effect().itertuples():
            if np.isnan(row.estimate):
                lines.append(f"The resamples gave no {row.direction} index to test.")
            elif (row.estimate > 0) != (row.direction == "positive"):
                lines.append(
                    f"There is no sign of a {row.direction} association: even the index built to "
                    "show one slopes the other way. Its weights should not be interpreted."
                )
            elif row.p_value > 0.05:
                lines.append(
                    f"There is no clear {row.direction} association (p = {row.p_value:.2g}), so "
                    f"the {row.direction} weights should not be interpreted."
                )
            else:
                lines.append(
                    f"A quantile more of the {row.direction} index goes with a difference in "
                    f"{self._scale} of {interval(row)}; p = {row.p_value:.2g}. "
                    + wording.heaviest(weights[weights["direction"] == row.direction])
                )
        return lines

    def methods(self) -> str:
        model = self.model
        link = {"gaussian": "linear", "binary": "logistic", "count": "log-linear"}
        if model.calibrated:
            test = (
                "Each subject's index came from the resamples that left it out. Its slope has a "
                f"jackknife (HC3) standard error. {model.permutations} Freedman-Lane permutations "
                "of the whole procedure gave the p-value and the interval's multiplier, from the "
                "largest t over the directions sought."
            )
        elif model.splits > 1:
            test = (
                f"The index was tested on {model.holdout:.0%} of subjects, held out, in each of "
                f"{model.splits} splits. The estimate is the splits' mean; its variance is their "
                "mean variance plus the variance between them."
            )
        elif model.holdout:
            test = f"The index was tested on {model.holdout:.0%} of subjects, held out."
        else:
            test = (
                "The index was tested on the same subjects, which does not control the error rate."
            )
        return (
            f"Weighted quantile sum regression ({wording.PAPER}) was fitted as a "
            f"{link[self.facts['family']]} model. {wording.scoring(self)} "
            f"{wording.ensemble(self)} {test} {wording.software(self)}"
        )


def _pool(effects: Floats) -> tuple[float, float, float]:
    """One estimate, standard error and degrees of freedom from the splits that had an index.

    The splits share their subjects, so their spread adds to the sampling error and cannot stand
    in for it.
    """
    estimates, variances, freedom = effects[~np.isnan(effects[:, 0])].T
    if not estimates.size:
        return np.nan, np.nan, 1.0
    return estimates.mean(), np.sqrt(variances.mean() + estimates.var()), freedom.min()
