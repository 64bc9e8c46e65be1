"""Student's intervals and tests."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats


def check_level(level: float) -> None:
    if not isinstance(level, int | float) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def t_multiplier(level: float, df: Floats | float) -> Floats:
    check_level(level)
    return stdtrit(df, (1 + level) / 2)


def t_p_values(statistics: Floats, df: Floats | float) -> Floats:
    """Twice the upper tail: two-sided, or one-sided and doubled for the two directions."""
    return np.minimum(1, 2 * stdtr(df, -statistics))


def joint_p_value(estimates: Floats, covariance: Floats, df: float, sandwich: bool) -> float:
    """Wald's test that all the estimates are zero.

    A `sandwich` covariance is itself estimated in every direction, so it has Hotelling's test.
    """
    scale = np.sqrt(np.maximum(covariance.diagonal(), 0))
    if not np.isfinite(estimates + scale).all() or not scale.any():
        return np.nan
    scale[scale == 0] = np.inf
    sizes, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
    kept = sizes > 1e-9 * sizes[-1]
    squares, count = ((estimates / scale @ axes)[kept] ** 2 / sizes[kept]).sum(), kept.sum()
    if np.isinf(df):
        return float(chdtrc(count, squares))
    left = df - (count - 1) * sandwich
    return float(fdtrc(count, left, squares * left / df / count)) if left > 0 else np.nan


def q_values(p_values: pd.Series) -> pd.Series:
    """Benjamini and Hochberg's false discovery rate at each p-value that is not NaN."""
    falling = p_values.dropna().sort_values(ascending=False)
    rates = falling * len(falling) / np.arange(len(falling), 0, -1)
    return rates.cummin().reindex(p_values.index)


class Estimates(NamedTuple):
    """With their standard errors and degrees of freedom, from which any interval follows."""

    estimate: Floats
    sd: Floats
    df: Floats
    unbounded: Floats  # 1 or -1 where the data set no bound on that side, and otherwise 0

    def table(self, level: float) -> pd.DataFrame:
        estimate, sd, df, unbounded = self
        reach = t_multiplier(level, df) * sd
        with np.errstate(invalid="ignore", divide="ignore"):
            p_value = t_p_values(np.abs(estimate) / sd, df)
        limits = {
            "lower": np.where(unbounded < 0, -np.inf, estimate - reach),
            "upper": np.where(unbounded > 0, np.inf, estimate + reach),
        }
        return pd.DataFrame({"estimate": estimate, "sd": sd, **limits, "p_value": p_value})
