"""The two ways to an interval: from posterior draws, or by the delta method.

Both take quantities by sets of parameters.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from lifecourse.numerics.arrays import Floats
from lifecourse.results.estimates import describe, summarise
from lifecourse.sampling.diagnostics import diagnose


class Link(NamedTuple):
    """To and from the scale on which an estimate is closest to normal."""

    there: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]


PLAIN, LOG, FISHER = Link(np.asarray, np.asarray), Link(np.log, np.exp), Link(np.arctanh, np.tanh)
SIMULATED = 2_000  # draws that stand for the errors of a maximum


@dataclass(frozen=True)
class Drawn:
    chains: int

    def centre(self, values: Floats) -> Floats:
        return values.mean(axis=-1)

    def sd(self, values: Floats) -> Floats:
        return values.std(axis=-1)

    def draws(self, values: Floats) -> Floats:
        return values

    def describe(self, values: Floats, level: float, link: Link) -> pd.DataFrame:
        return describe(values.T, level)

    def summarise(self, values: Floats, level: float, link: Link) -> pd.DataFrame:
        """With convergence diagnostics."""
        return summarise({}, values.T.reshape(self.chains, -1, len(values)), level)

    def mixing(self, parts: Iterable[Iterable[Floats]]) -> pd.DataFrame:
        """The worst diagnostics over several quantities, which come in matching batches."""
        worst = []
        for batch in zip(*parts, strict=True):
            series = (each.reshape(-1, each.shape[-1]) for each in batch)
            by_chain = (x.T.reshape(self.chains, -1, len(x)) for x in series)
            found = np.array([diagnose(each, False) for each in by_chain])
            worst.append(np.column_stack([found[:, 1].min(axis=0), found[:, 0].max(axis=0)]))
        return pd.DataFrame(np.concatenate(worst), columns=["ess", "r_hat"])

    def beyond(self, values: Floats, bound: float) -> Floats:
        """The probability of being further than `bound` from zero."""
        return (np.abs(values) > bound).mean(axis=-1)


@dataclass(frozen=True)
class Linearised:
    """The sets are those of `likelihood.maximise`."""

    errors: Floats

    def centre(self, values: Floats) -> Floats:
        return values[..., 0]

    def draws(self, values: Floats) -> Floats:
        """From the normal approximation, with the same random numbers for every quantity."""
        return values[..., :1] + self._slopes(values) @ self._noise

    def describe(self, values: Floats, level: float, link: Link) -> pd.DataFrame:
        linked = link.there(values)
        reach = ndtri((1 + level) / 2) * self.sd(linked)
        with np.errstate(over="ignore"):
            lower, upper = (link.back(linked[:, 0] + side * reach) for side in (-1, 1))
        columns = {"estimate": values[:, 0], "sd": self.sd(values), "lower": lower, "upper": upper}
        return pd.DataFrame(columns)

    summarise = describe

    def mixing(self, parts: Iterable[Iterable[Floats]]) -> None:
        """There are no chains to diagnose."""

    def beyond(self, values: Floats, bound: float) -> Floats:
        centre, sd = values[..., 0], self.sd(values).clip(1e-12)
        return ndtr((centre - bound) / sd) + ndtr((-centre - bound) / sd)

    def sd(self, values: Floats) -> Floats:
        return np.linalg.norm(self._slopes(values), axis=-1)

    def _slopes(self, values: Floats) -> Floats:
        forth, back = np.split(values[..., 1:], 2, axis=-1)
        return (forth - back) * self.errors

    @cached_property
    def _noise(self) -> Floats:
        return np.random.default_rng(0).standard_normal((len(self.errors), SIMULATED))
