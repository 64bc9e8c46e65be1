"""The fitted indices of all subjects, or of a subgroup: their effects and their weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lifecourse.methods.wqs.ensemble import SIGNS
from lifecourse.methods.wqs.model import DIRECTIONS, WQS
from lifecourse.methods.wqs.opposition import CLEAR
from lifecourse.methods.wqs.weights import CONTRIBUTIONS, describe_weights, mean_weights
from lifecourse.numerics.arrays import Arrays, Floats, divide
from lifecourse.regression import permutation
from lifecourse.regression.intervals import t_multiplier, t_p_values
from lifecourse.regression.pooling import rubin
from lifecourse.regression.shares import Slopes
from lifecourse.tables import key_table

HALVINGS = 30  # in the search for a difference's p-value


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: values for name, values in arrays.items()}


def within(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays that were `prefixed` so."""
    return {name[len(prefix) :]: each for name, each in arrays.items() if name.startswith(prefix)}


class Index(NamedTuple):
    """Its arrays, and what its methods give, start with the directions reported."""

    model: WQS
    facts: dict[str, Any]
    arrays: Arrays

    @property
    def directions(self) -> list[str]:
        return [DIRECTIONS[place] for place in self.arrays["directions"]]

    @property
    def signs(self) -> Floats:
        return SIGNS[self.arrays["directions"]]

    @property
    def mean_weights(self) -> Floats:
        return mean_weights(self.arrays[CONTRIBUTIONS])

    def effects(self, level: float) -> pd.DataFrame:
        estimate, sd, df = self.pooled()
        t = np.nan_to_num(self.signs * divide(estimate, sd))
        lower, upper = np.sort(self.signs * self.limits(level, "cancelled" in self.facts), axis=0)
        if self.model.calibrated:
            p_value = permutation.p_values(self.arrays["largest"], t, df)
        else:
            p_value = t_p_values(t, df)
        columns = {"estimate": estimate, "sd": sd, "lower": lower, "upper": upper}
        columns |= {"p_value": p_value, "share": self.arrays["shares"]}
        columns |= {name: self.arrays[name] for name in {"missing_information"} & set(self.arrays)}
        return key_table(direction=self.directions).assign(**columns)

    def weights(self, exposures: list[str], level: float) -> pd.DataFrame:
        table = key_table(direction=self.directions, exposure=exposures)
        table = table.assign(**describe_weights(self.arrays[CONTRIBUTIONS], self.slopes(), level))
        return table.sort_values(["direction", "estimate"], ascending=False, ignore_index=True)

    def pooled(self) -> Floats:
        """The estimates, their standard errors and their degrees of freedom."""
        return np.array([_pool(each) for each in self.arrays["effects"]]).T

    def limits(self, level: float, cancelled: bool) -> Floats:
        """The least and the greatest effect, signed by its direction.

        With `cancelled`, the greatest allows for opposite effects that were too weak to be found.
        """
        estimate, sd, df = self.pooled()
        if not self.model.calibrated:
            return self.signs * estimate + np.outer([-1, 1], t_multiplier(level, df) * sd)
        below, above = permutation.edges(self.arrays, np.ones(sd.size), level, df)
        near, far = self.signs * estimate + [-below * sd, above * sd]
        if slopes := self.slopes():
            # Weight on inert exposures changes the slope, so hold the exposures' own sum too.
            least, most = slopes.sum_bounds(level, cancelled)
            near = np.minimum(near, np.fmax(least, near / self.arrays["gains"]))
            far = np.where(most > far, most, far)
        return np.array([near, far])

    def slopes(self) -> Slopes | None:
        if "earlier" in self.facts:
            return None
        opposed, full = self.arrays["opposed"] == CLEAR, within("full_", self.arrays)
        if not full:
            unknown = np.full(opposed.shape, np.nan)
            return Slopes(unknown, unknown[:, None], opposed, 1)
        last = slice(-opposed.shape[1], None)
        sizes, axes = np.linalg.eigh(full["covariance"][last, last])
        errors = (axes * np.sqrt(np.maximum(sizes, 0))).T
        values = self.signs[:, None] * full["coefficients"][last]
        return Slopes(values, errors, opposed, full["residual_freedom"][0])

    def reaches(self, level: float) -> Floats:
        """For comparing subgroups: the signed effect, and how far it may be below and above that.

        An index that is absent, or slopes the wrong way, leaves room for an effect of zero.
        """
        estimate, (near, far) = self.signs * self.pooled()[0], self.limits(level, cancelled=False)
        slopes, absent = self.slopes(), np.isnan(estimate)
        assert slopes
        far = np.where(absent, slopes.sum_bounds(level, cancelled=False)[1], far)
        estimate, near = np.where(absent, 0, [estimate, near])
        return np.array([estimate, estimate - near, np.maximum(far, 0) - estimate])


def _pool(effects: Floats) -> tuple[float, float, float]:
    """One estimate, standard error and degrees of freedom from the splits that had an index.

    The splits share their subjects, so their spread adds to the sampling error and cannot stand
    in for it.
    """
    estimates, variances, df = effects[~np.isnan(effects[:, 0])].T
    if not estimates.size:
        return np.nan, np.nan, 1.0
    return estimates.mean(), np.sqrt(variances.mean() + estimates.var()), df.min()


def over_imputations(indices: Sequence[Index]) -> Arrays:
    """The arrays that Rubin's rules pool, where a mean would not do."""
    estimate, sd, df, _, information = rubin(*np.stack([each.pooled() for each in indices], axis=1))
    effects = np.column_stack([estimate, sd**2, df])[:, None]
    arrays = {"effects": effects, "missing_information": information}
    fulls = [full for each in indices if (full := within("full_", each.arrays))]
    if len(fulls) > 1:
        between = np.cov([full["coefficients"] for full in fulls], rowvar=False)
        mean = np.mean([full["covariance"] for full in fulls], axis=0)
        arrays["full_covariance"] = mean + (1 + 1 / len(fulls)) * between
    return arrays


def difference(one: Index, reference: Index, correlation: Floats, level: float) -> pd.DataFrame:
    """Of two subgroups' effects, with limits recovered from theirs (Zou and Donner's MOVER).

    The p-value is the least error rate at which those limits exclude zero.
    """

    def combined(a: Floats, b: Floats) -> Floats:
        return np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, 0))

    def limits(level: float) -> Floats:
        (a, below_a, above_a), (b, below_b, above_b) = one.reaches(level), reference.reaches(level)
        return a - b + [0 * a, -combined(below_a, above_b), combined(above_a, below_b)]

    def p_value(row: int) -> float:
        low, high = 1 / (one.model.permutations + 1) if one.model.calibrated else 1e-15, 1.0
        for _ in range(HALVINGS):
            _, least, most = limits(1 - (middle := np.sqrt(low * high)))[:, row]
            low, high = (low, middle) if least > 0 or most < 0 else (middle, high)
        return float(f"{high:.5g}")

    estimate, *ends = one.signs * limits(level)
    lower, upper = np.sort(ends, axis=0)
    sd = combined(*(np.nan_to_num(each.pooled()[1]) for each in (one, reference)))
    columns = {"estimate": estimate, "sd": sd, "lower": lower, "upper": upper}
    table = key_table(direction=one.directions).assign(
        **columns, p_value=[*map(p_value, range(sd.size))]
    )
    table.loc[(sd == 0) | np.isnan(lower + upper), "estimate":] = np.nan
    return table
