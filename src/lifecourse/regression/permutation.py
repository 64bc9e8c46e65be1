"""Outcomes with no association, and the tests and intervals that they calibrate.

Independent subjects have their residuals shuffled (Freedman and Lane). Clusters of unequal sizes
cannot swap residuals, nor can unequal follow-ups, so there each unit's residuals flip their sign.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Arrays, Floats, Integers
from lifecourse.regression.families import Response
from lifecourse.regression.glm import regress
from lifecourse.regression.intervals import t_multiplier, t_p_values
from lifecourse.regression.variance import SampleDesign
from lifecourse.sampling.progress import progress_bar
from lifecourse.settings import MAX_BYTES, Settings, available_cores

WORKING_BYTES = 600_000_000  # of the permutations in progress, on all cores together
LEAST_BATCH, MAX_BATCH = 32, 128  # permutations; fewer would leave vector registers idle
FAR = 1.15  # stretches a band's far edge, so that it takes the smaller share of the misses


@dataclass(frozen=True, eq=False)
class NullModel:
    """The outcome given its covariates alone."""

    pearson: Floats  # residuals of equal variance, which can be shuffled
    spread: Floats  # each subject's SD, up to a constant
    exact: bool  # whether the covariates leave nothing to explain
    linear: Floats
    units: Integers | None  # whose signs flip; None to shuffle

    @classmethod
    def fit(
        cls, response: Response, covariates: Floats, sample: SampleDesign | None = None
    ) -> "NullModel":
        found, outcome = regress(response, covariates, "model"), response.values
        mean, scale = response.expected(found.linear), outcome.std() or 1.0
        exact = found.separated.all() or np.abs(outcome - mean).max() < 1e-6 * scale
        spread = np.sqrt(response.family.variance(mean))
        units = sample.units if sample else np.arange(outcome.size) if response.follow_up else None
        return cls((outcome - mean) / spread / scale, spread, bool(exact), found.linear, units)

    def check(self) -> None:
        if self.exact:
            raise InputError(
                "The covariates predict the outcome exactly, which leaves nothing for the "
                "exposures to explain. Remove the covariate that is made from it."
            )

    def draw(self, count: int, rng: Generator) -> Floats:
        """So many rows of Pearson residuals, in single precision."""
        pearson = self.pearson.astype(np.float32)
        if self.units is None:
            return rng.permuted(np.tile(pearson, (count, 1)), axis=1)
        signs = 2 * rng.integers(2, size=(count, self.units.max() + 1), dtype=np.int8) - 1
        return pearson * signs[:, self.units]


def canonical_order(
    keys: Floats, response: Response, covariates: Floats, sample: SampleDesign | None
) -> tuple[Integers, SampleDesign | None]:
    """An order of subjects set by their data, so that a file's order changes no resample.

    Also the design of the subjects in that order, which keeps each unit and stratum together.
    """
    parts = [keys, response.values, response.weights, covariates.T, response.offset]
    parts += response.follow_up[:2] if response.follow_up else []
    rows = np.vstack([part for part in parts if part is not None])
    order = np.lexsort(rows[::-1])
    if sample is None:
        return order, None
    ranks = np.r_[False, np.diff(rows[:, order]).any(axis=0)].cumsum()
    marks = np.bincount(sample.units[order], np.sqrt(2 + ranks), sample.strata.size)
    layers = np.lexsort((np.bincount(sample.strata), np.bincount(sample.strata, marks).round(6)))
    strata = layers.argsort()[sample.strata]
    units = np.lexsort((marks, strata)).argsort()[sample.units[order]]
    grouped = units.argsort(kind="stable")
    return order[grouped], replace(sample, units=units[grouped], strata=np.sort(strata))


def permute(
    statistic: Callable[[Generator, int], Floats],
    count: int,
    bytes_each: int,
    rng: Generator,
    settings: Settings,
) -> Floats:
    """`statistic` of `count` outcomes that it draws in batches, joined along its first axis.

    Batches depend only on the job's size, so the number of cores changes nothing.
    """
    size = int(np.clip(WORKING_BYTES // 2 // bytes_each, 1, MAX_BATCH))
    if LEAST_BATCH * bytes_each <= MAX_BYTES // 2:
        size = LEAST_BATCH * max(1, size // LEAST_BATCH)
    sizes = [min(size, count - start) for start in range(0, count, size)]
    workers = min(settings.cores or available_cores(), max(1, WORKING_BYTES // (size * bytes_each)))
    found = []
    with progress_bar(settings.progress) as report, ThreadPoolExecutor(workers) as threads:
        report("Permuting", 0, len(sizes))
        for result in threads.map(statistic, rng.spawn(len(sizes)), sizes):
            found.append(result)
            report("Permuting", len(found), len(sizes))
    return np.concatenate(found)


def multiplier(largest: Floats, level: float, df: Floats | float) -> Floats:
    """How many standard errors reach `level`, given each permutation's `largest` statistic.

    It is never under Student's, so an interval excludes zero just when `p_values` says so.
    """
    least = t_multiplier(level, df)
    beyond = math.floor((1 - level) * (largest.size + 1) + 1e-9)
    if beyond < 1:
        raise InputError(
            f"level={level} needs at least {math.ceil(1 / (1 - level) - 1 - 1e-9)} permutations, "
            f"and this fit has {largest.size}. Lower the level, or fit again with more."
        )
    return np.maximum(np.sort(largest)[-min(beyond, largest.size)], least)


def edges(arrays: Arrays, signs: Floats, level: float, df: Floats | float) -> tuple[Floats, Floats]:
    """The multipliers below and above an index's slope, whose direction has these `signs`.

    An out-of-bag t strays further against its direction than with it, so the edge that the test
    does not use follows the permutations' `opposite` tail.
    """
    near = multiplier(arrays["largest"], level, df)
    far = np.maximum(near, multiplier(arrays["opposite"], level, df))
    return np.where(signs > 0, near, far), np.where(signs > 0, far, near)


def extremes(statistics: Floats) -> Arrays:
    """Each permutation's furthest signed t, with and against its direction, ignoring NaN."""
    rows = statistics.reshape(len(statistics), -1)
    tails = {"largest": rows, "opposite": -rows}
    return {name: np.fmax.reduce(tail, axis=1, initial=0) for name, tail in tails.items()}


def both_edges(tails: Arrays) -> Arrays:
    """`extremes` as one statistic on two scales, so that `edges` hold together at their level."""
    near, far = tails["largest"], tails["opposite"]
    ratio = max(1.0, FAR * math.sqrt(far @ far / (near @ near or math.inf)))
    either = np.maximum(near, far / ratio)
    return {"largest": either, "opposite": ratio * either}


def p_values(largest: Floats, statistics: Floats, df: Floats | float) -> Floats:
    """The share of outcomes, the real one included, whose largest statistic is as large."""
    as_large = largest.size - np.searchsorted(np.sort(largest), statistics)
    return np.maximum((1 + as_large) / (1 + largest.size), t_p_values(statistics, df))
