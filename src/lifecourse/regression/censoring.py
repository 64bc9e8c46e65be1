"""Values for non-detects, in a regression that needs a number for each."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from lifecourse.numerics.arrays import Flags, Floats

MIN_DETECTED = 5
MAX_STEPS = 500


class Censored(NamedTuple):
    """An exposure's distribution: normal, or log-normal if it is `skewed`."""

    mean: float
    sd: float
    skewed: bool

    @classmethod
    def fit(cls, readings: Floats, below: Flags, logged: bool) -> "Censored":
        """By maximum likelihood, through EM. Readings that are `below` are their limits."""
        skewed = not logged and bool((readings > 0).all())
        values = np.log(readings) if skewed else readings
        (limits, counts), seen = np.unique(values[below], return_counts=True), values[~below]
        mean, sd = values.mean(), values.std()
        total, squares = (seen - mean).sum(), ((seen - mean) ** 2).sum()
        origin = mean
        for _ in range(MAX_STEPS):
            z, shift = (limits - mean) / sd, mean - origin
            ratio = _mills(z)
            first = shift - sd * ratio
            second = first**2 + sd**2 * (1 - z * ratio - ratio**2)
            shift = (total + counts @ first) / values.size
            before = mean, sd
            mean, sd = origin + shift, np.sqrt((squares + counts @ second) / values.size - shift**2)
            if abs(mean - before[0]) + abs(sd - before[1]) < 1e-8 * sd:
                break
        return cls(float(mean), float(sd), skewed)

    def filled(self, readings: Floats, below: Flags) -> Floats:
        """Each non-detect gets the mean of the values under its limit.

        Unlike a fixed share of the limit, that leaves a linear slope unbiased.
        """
        filled, limits = readings.copy(), readings[below]
        z = ((np.log(limits) if self.skewed else limits) - self.mean) / self.sd
        if self.skewed:
            share = log_ndtr(z - self.sd) - log_ndtr(z)
            filled[below] = np.exp(self.mean + self.sd**2 / 2 + share)
        else:
            filled[below] = self.mean - self.sd * _mills(z)
        return filled


def _mills(z: Floats) -> Floats:
    return np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
