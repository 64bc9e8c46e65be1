"""The two ways to an interval: from posterior draws, or by the delta method.

Both take quantities by sets of parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from lifecourse.numerics.arrays import Floats
from lifecourse.results.estimates import describe, summarise


class Link(NamedTuple):
    """To and from the scale on which an estimate is closest to normal."""

    there: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]


PLAIN, LOG, FISHER = Link(np.asarray, np.asarray), Link(np.log, np.exp), Link(np.arctanh, np.tanh)


@dataclass(frozen=True)
class Drawn:
    chains: int

    def centre(self, values: Floats) -> Floats:
        return values.mean(axis=-1)

    def describe(self, values: Floats, level: float, link: Link) -> pd.DataFrame:
        return describe(values.T, level)

    def summarise(self, values: Floats, level: float, link: Link) -> pd.DataFrame:
        """With convergence diagnostics."""
        return summarise({}, values.T.reshape(self.chains, -1, len(values)), level)

    def beyond(self, values: Floats, bound: float) -> Floats:
        """The probability of being further than `bound` from zero."""
        return (np.abs(values) > bound).mean(axis=-1)


@dataclass(frozen=True)
class Linearised:
    """The sets are those of `likelihood.maximise`."""

    errors: Floats

    def centre(self, values: Floats) -> Floats:
        return values[..., 0]

    def describe(self, values: Floats, level: float, link: Link) -> pd.DataFrame:
        linked = link.there(values)
        reach = ndtri((1 + level) / 2) * self._sd(linked)
        with np.errstate(over="ignore"):
            lower, upper = (link.back(linked[:, 0] + side * reach) for side in (-1, 1))
        columns = {"estimate": values[:, 0], "sd": self._sd(values), "lower": lower, "upper": upper}
        return pd.DataFrame(columns)

    summarise = describe

    def beyond(self, values: Floats, bound: float) -> Floats:
        centre, sd = values[..., 0], self._sd(values).clip(1e-12)
        return ndtr((centre - bound) / sd) + ndtr((-centre - bound) / sd)

    def _sd(self, values: Floats) -> Floats:
        forth, back = np.split(values[..., 1:], 2, axis=-1)
        return np.linalg.norm((forth - back) * self.errors, axis=-1)
