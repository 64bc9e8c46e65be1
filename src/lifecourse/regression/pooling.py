"""Rubin's rules. Imputations lie along the first axis of each array."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, ndtri

from lifecourse.numerics.arrays import Floats

TINY = 1e-300


class Pooled(NamedTuple):
    estimate: Floats
    sd: Floats
    df: Floats
    between: Floats  # the variance that imputing adds
    missing_information: Floats


def rubin(estimate: Floats, sd: Floats, df: Floats | float) -> Pooled:
    """`df` is what complete data would have; Barnard and Rubin's (1999) is never more."""
    count, mean = len(estimate), estimate.mean(axis=0)
    within, complete = (sd**2).mean(axis=0), np.broadcast_to(df, estimate.shape).min(axis=0)
    if count == 1:
        return Pooled(mean, sd[0], complete, 0 * mean, 0 * mean)
    with np.errstate(invalid="ignore", divide="ignore"):
        between = (1 + 1 / count) * (estimate - estimate[0]).var(axis=0, ddof=1)
        share = between / np.maximum(within + between, TINY)
        observed = _efficiency(complete) * complete * np.maximum(1 - share, 1e-9)
        pooled_df = 1 / (share**2 / (count - 1) + 1 / observed)
    information = 1 - (1 - share) * _efficiency(pooled_df) / _efficiency(complete)
    return Pooled(mean, np.sqrt(within + between), pooled_df, between, information.clip(0))


def _efficiency(df: Floats) -> Floats:
    """The information in Student's t about its centre, as a share of the normal's."""
    return 1 - 2 / (df + 3)


def pool_p_values(p_values: Floats) -> Floats:
    """The D2 rule (Li, Meng, Raghunathan and Rubin 1991), for tests that are no estimate's t."""
    if (count := len(p_values)) == 1:
        return p_values[0]
    z = -ndtri(np.clip(p_values, TINY, 1) / 2)
    rise = (1 + 1 / count) * z.var(axis=0, ddof=1)
    statistic = ((z**2).mean(axis=0) - rise * (count + 1) / (count - 1)) / (1 + rise)
    df = (count - 1) * (1 + 1 / np.maximum(rise, 1e-4)) ** 2
    return fdtrc(1, df, np.maximum(statistic, 0))
