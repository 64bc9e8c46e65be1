"""Means and quartiles of some subjects, weighted and with the errors of their sampling design."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lifecourse.data.table import FEW
from lifecourse.description.columns import MIN_VALUES
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.regression.intervals import t_multiplier
from lifecourse.regression.variance import SampleDesign

LEVEL = 0.95


@dataclass(frozen=True)
class Group:
    """Nothing is said of a group so small that its summary would be its members' own values."""

    rows: Integers  # among all the table's
    weights: Floats | None = None
    sample: SampleDesign | None = None

    def __len__(self) -> int:
        return self.rows.size

    def take(self, which: Flags) -> Self:
        weights = None if self.weights is None else self.weights[which]
        return type(self)(self.rows[which], weights, self.sample and self.sample.take(which))

    def having(self, values: Floats) -> Self:
        """Those with a value. Here and below, `values` are of all the table's rows."""
        return self.take(~np.isnan(values[self.rows]))

    def mean(self, values: Floats) -> dict[str, float]:
        """With its standard error `sd`, its limits, and the values' own SD, `spread`."""
        if (count := len(self)) < FEW:
            return dict.fromkeys(("estimate", "sd", "lower", "upper", "spread"), np.nan)
        shares = np.full(count, 1 / count) if self.weights is None else self.weights
        shares = shares / shares.sum()
        mean = shares @ values[self.rows]
        deviations = values[self.rows] - mean
        spread = np.sqrt(shares @ deviations**2 * count / (count - 1))
        error, df = spread / np.sqrt(count), count - 1
        if self.sample:
            error = np.sqrt(self.sample.covariance((shares * deviations)[:, None]).item())
            df = self.sample.df
        reach = t_multiplier(LEVEL, df) * error
        limits = {"lower": mean - reach, "upper": mean + reach}
        return {"estimate": mean, "sd": error, **limits, "spread": spread}

    def quartiles(self, values: Floats) -> dict[str, float]:
        """Weighted ones are the lowest values with that share at or below them, as in R."""
        found, shares = np.full(3, np.nan), [0.25, 0.5, 0.75]
        if len(self) >= MIN_VALUES and self.weights is None:
            with np.errstate(invalid="ignore"):  # between non-detects, which are -inf
                found = np.quantile(values[self.rows], shares)
        elif len(self) >= MIN_VALUES:
            found = np.quantile(
                values[self.rows], shares, method="inverted_cdf", weights=self.weights
            )
        return dict(
            zip(("p25", "p50", "p75"), np.where(np.isinf(found), np.nan, found), strict=True)
        )
