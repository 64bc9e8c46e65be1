"""The distribution of an outcome that is not normal, as the way to and from its normal scores.

The outcome is warped, centred and scaled by its predictors, and warped again. The first warp suits
an outcome that wants a log, and the second, errors of one shape that add to the mean. A third
is undone, for light tails. What is still not normal is put right by the scores' own quantiles.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from lifecourse.data.storable import Storable
from lifecourse.methods.covreg.layout import MIN_GROUP
from lifecourse.numerics.arrays import Floats

MIN_BLOCK = 2 * MIN_GROUP  # people in a knot's block
BLOCK_WIDTH = 0.4  # in normal scores
PRIOR_PEOPLE = 100  # the weight of no correction, as a small sample's quantiles are noisy
MAX_EXPONENT = 300.0


class Warp(NamedTuple):
    """Johnson's S_U transformation, with a slope of 1 at 0.

    With no tails it is log(1 + skew x) / skew, and with no skew, asinh(tails x) / tails.
    """

    skew: float
    tails: float | Floats  # above zero: one number, or one for each value

    def apply(self, x: Floats) -> Floats:
        rate, (skew, tails) = np.hypot(*self), self
        return (np.arcsinh((rate**2 * x + skew) / tails) - np.arcsinh(skew / tails)) / rate

    def undo(self, z: Floats) -> Floats:
        rate = np.hypot(*self)
        angle = (rate * z).clip(-MAX_EXPONENT, MAX_EXPONENT)
        return (np.sinh(angle) + self.skew / rate * (np.cosh(angle) - 1)) / rate

    def slope(self, x: Floats) -> Floats:
        return 1 / np.sqrt((1 + self.skew * x) ** 2 + (self.tails * x) ** 2)


class Knots(NamedTuple):
    """From roughly normal scores to normal ones. Each knot is a mean of several people."""

    found: Floats
    normal: Floats

    @classmethod
    def of(cls, scores: Floats) -> "Knots":
        count = len(scores)
        normal = ndtri(np.arange(1, count + 1) / (count + 1))
        found = np.sort(scores).clip(normal[0] - 1.5, normal[-1] + 1.5)
        starts: list[int] = []
        for start in (count * ndtr(BLOCK_WIDTH * np.arange(-9.5, 10))).round().astype(int):
            if max(starts, default=0) + MIN_BLOCK <= start <= count - MIN_BLOCK:
                starts.append(start)
        wild = min(2, count // MIN_BLOCK)  # at each end, where a held-out score overshoots
        blocks = list(pairwise([wild, *starts, count - wild]))
        found, normal = (
            np.array([each[a:b].mean() for a, b in blocks]) for each in (found, normal)
        )
        return cls((count * found + PRIOR_PEOPLE * normal) / (count + PRIOR_PEOPLE), normal)

    def apply(self, scores: Floats) -> Floats:
        return scores + np.interp(scores, self.found, self.normal - self.found)

    def undo(self, scores: Floats) -> Floats:
        return scores + np.interp(scores, self.normal, self.found - self.normal)


@dataclass(frozen=True)
class Shape(Storable):
    origin: float
    unit: float
    first: Warp
    location: Floats  # coefficients of the mean's terms
    spread: Floats  # of the log scale, on the second of `Rows.terms`
    errors: Floats  # the mean's terms times this have the squared length of a row's leverage
    second: Warp
    third: Warp  # with no skew
    knots: Knots

    def place(self, mean_terms: Floats, spread_terms: Floats) -> Floats:
        """Each row's centre, scale and second warp's tails.

        Where few people inform the centre the scale is wider and the tails heavier, much as
        Student's t is beside the normal.
        """
        leverage = ((mean_terms @ self.errors) ** 2).sum(axis=1)
        log_scale = (spread_terms @ self.spread).clip(-MAX_EXPONENT, MAX_EXPONENT)
        scale = np.exp(log_scale) * np.sqrt(1 + leverage)
        tails = np.sqrt(self.second.tails**2 + 2 * leverage.clip(max=0.5))
        return np.column_stack([mean_terms @ self.location, scale, tails])

    def score(self, values: Floats, places: Floats) -> Floats:
        centre, scale, tails = places.T
        warped = self.first.apply((values - self.origin) / self.unit)
        scores = Warp(self.second.skew, tails).apply((warped - centre) / scale)
        return self.knots.apply(self.third.undo(scores))

    def value(self, scores: Floats, places: Floats) -> Floats:
        centre, scale, tails = places.T
        scores = self.third.apply(self.knots.undo(scores))
        warped = centre + scale * Warp(self.second.skew, tails).undo(scores)
        return self.origin + self.unit * self.first.undo(warped)
