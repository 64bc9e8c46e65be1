"""A smooth, increasing change of scale that draws in an exposure's long tails.

The kernel is equally smooth everywhere. On a skewed scale most subjects are bunched together, so it
must be rough to tell them apart, and then it follows the noise among the few who are far out.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from lifecourse.data.storable import Storable
from lifecourse.numerics.arrays import Floats

ORIGINS = (0.01, 0.25, 0.5, 0.75, 0.99)  # quantiles
WIDTHS = 2.0 ** np.arange(2, -10, -0.5)  # SDs
# Of the variance of normal scores. Stopping short of normal keeps a truth that is straight on the
# given scale within reach, as well as one that is straight in the log.
TOLERANCE = 0.04
# SDs from the mean. With a later end, a few outliers would weigh against their exposure's being in.
TAIL_START, TAIL_END = 1.5, 4.0


@dataclass(frozen=True)
class Warp(Storable):
    """An inverse hyperbolic sine: straight within `width` of the `origin`, and then like a log."""

    origin: float
    width: float
    centre: float
    sd: float

    @classmethod
    def learn(cls, values: Floats) -> Self | None:
        """The mildest that is about as near to normal scores as any. That is often none."""
        scores = ndtri(pd.Series(values).rank().to_numpy() / (values.size + 1))
        if (plain := _misfit(values, scores)) <= TOLERANCE:
            return None
        origins = np.quantile(values, ORIGINS)
        misfits = np.array(
            [
                [_misfit(np.arcsinh((values - at) / width), scores) for at in origins]
                for width in WIDTHS
            ]
        )
        if plain <= (enough := misfits.min() + TOLERANCE):
            return None
        widest = np.argmax(misfits.min(axis=1) <= enough)
        origin, width = origins[misfits[widest].argmin()], WIDTHS[widest]
        warped = np.arcsinh((values - origin) / width)
        return cls(origin, width, warped.mean(), warped.std(ddof=1))

    def __call__(self, values: Floats) -> Floats:
        return (np.arcsinh((values - self.origin) / self.width) - self.centre) / self.sd


def features(points: Floats) -> Floats:
    """Two blocks of rows that the surface has slopes on: the exposures, bounded, and their tails.

    A tail is zero up to a high level, and then exponential. An effect that is straight in a
    concentration is ever steeper in its log, or once warped. The other terms would fall short of
    it among the most exposed, and be sure of that.
    """
    bounded = points.clip(-TAIL_END, TAIL_END)
    beyond = (bounded - TAIL_START).clip(0)
    return np.vstack([bounded, np.expm1(beyond) - beyond])


def _misfit(values: Floats, scores: Floats) -> float:
    return float(1 - np.corrcoef(values, scores)[0, 1] ** 2)
