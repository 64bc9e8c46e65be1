"""Percentiles of a weighted sample."""

import numpy as np
from numpy.typing import ArrayLike

from lifecourse.numerics.arrays import Floats


def percentiles(values: Floats, shares: ArrayLike, weights: Floats) -> Floats:
    """A value stands mid-way in its weight. With equal weights these are R's type 7."""
    if np.ptp(weights):
        order = np.lexsort((weights, values))
        values, weights = values[order], weights[order]
    else:
        values = np.sort(values)
    middles = weights.cumsum() - weights / 2
    return np.interp(middles[0] + np.multiply(shares, np.ptp(middles)), middles, values)
