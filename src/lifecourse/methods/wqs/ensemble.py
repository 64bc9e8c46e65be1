"""The resamples, the weights that they fit, and the index of the subjects they left out.

A resample draws subjects, or whole clusters, with replacement. It splits the exposures into
subsets, each of which is a *fit*; the plain bootstrap has one. Subjects are the last axis of every
array, and a *lane* is one direction for one outcome, real or shuffled.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.errors import InputError
from lifecourse.methods.wqs.kernels import from_blocks, in_bag_products, out_of_bag_means, to_blocks
from lifecourse.methods.wqs.model import IndexModel
from lifecourse.methods.wqs.nnls import solve_exactly, solve_many
from lifecourse.numerics.arrays import Floats, Integers, divide
from lifecourse.regression.variance import SampleDesign

SIGNS = np.array([1, -1], np.float32)  # of DIRECTIONS
POWERS = {"t2": 1.0, "t": 0.5, "equal": 0.0}  # of t squared


class ResampleWeights(NamedTuple):
    weighted: Floats  # fits by members by lanes: each fit's weights times its strength
    strengths: Floats  # fits by lanes; zero where a fit finds nothing in the lane's direction


def subset_shape(model: IndexModel, exposures: int) -> tuple[int, int]:
    """How many subsets a resample has, and the size of the largest."""
    if model.ensemble == "bootstrap":
        return 1, exposures
    size = model.subset_size
    size = max(2, round(math.sqrt(exposures))) if isinstance(size, str) else size
    if size >= exposures:
        raise InputError(
            f"Subsets of {size} would hold all {exposures} exposures. Use ensemble='bootstrap', "
            "or a smaller subset_size."
        )
    subsets = math.ceil(exposures / size)
    return subsets, math.ceil(exposures / subsets)


@dataclass(frozen=True)
class Ensemble:
    counts: Floats  # resamples by subjects
    members: Integers  # resamples by subsets by places; `exposures` marks an empty place
    exposures: int
    averaging: str

    @classmethod
    def draw(
        cls,
        model: IndexModel,
        subjects: int,
        exposures: int,
        rng: Generator,
        sample: SampleDesign | None = None,
    ) -> "Ensemble":
        counts = np.empty((model.resamples, subjects), np.float32)
        for row in counts:
            if sample:
                row[:] = _resample_units(sample, rng)
            else:
                row[:] = np.bincount(rng.integers(subjects, size=subjects), minlength=subjects)
        subsets, size = subset_shape(model, exposures)
        order = np.tile(np.minimum(np.arange(subsets * size), exposures), (model.resamples, 1))
        if subsets > 1:
            order[:, :exposures] = rng.permuted(order[:, :exposures], axis=1)
        members = np.ascontiguousarray(order.reshape(-1, size, subsets).transpose(0, 2, 1))
        return cls(counts, members, exposures, model.averaging)

    def per_fit(self, values: Floats) -> Floats:
        """Repeat each resample's row for each of its subsets."""
        return np.repeat(values, self.members.shape[1], axis=0)

    def samples(self, scores: Floats) -> Iterator[tuple[Integers, Floats, Floats]]:
        """Each resample's subjects, their counts, and their scores as subsets by members."""
        padded = np.vstack([scores, np.zeros_like(scores[:1])])
        for counts, members in zip(self.counts, self.members, strict=True):
            rows = np.flatnonzero(counts)
            yield rows, counts[rows].astype(float), padded[:, rows][members]

    def grams(self, scores: Floats) -> Floats:
        """Q'Q, as fits by members by members."""
        if self.members.shape[1] > 1:
            samples = self.samples(scores)
            return np.vstack([(part * counts) @ part.swapaxes(1, 2) for _, counts, part in samples])
        grams = np.empty((len(self.counts), self.exposures, self.exposures))
        for j, row in enumerate(scores):
            grams[:, j, j:] = grams[:, j:, j] = self.multipliers @ (row * scores[j:]).T
        return grams

    def cross(self, rows: Floats, outcomes: Floats) -> Floats:
        """Resamples by `rows` by outcomes. Single precision is for many outcomes at once."""
        if outcomes.dtype == np.float32:
            blocks = in_bag_products(_by_subject(rows), to_blocks(outcomes.T), self.counts)
            return from_blocks(blocks, len(outcomes))
        return np.dstack([self.multipliers @ (rows * each).T for each in outcomes])

    def products(self, scores: Floats, outcomes: Floats) -> Floats:
        """Q'y, as fits by members by outcomes."""
        products = self.cross(scores, outcomes)
        if self.members.shape[1] == 1:
            return products
        padded = np.concatenate([products, np.zeros_like(products[:, :1])], axis=1)
        return padded[self._places].reshape(-1, self.members.shape[2], len(outcomes))

    def fit(
        self, grams: Floats, products: Floats, totals: Floats, directions: Sequence[int]
    ) -> tuple[ResampleWeights, Floats]:
        """Solve each fit in each direction. Also gives its t squared, up to a constant.

        `totals` is y'y, as resamples by outcomes. Single precision picks the quicker solver.
        """
        solve = solve_many if products.dtype == np.float32 else solve_exactly
        signed = products[:, :, None, :] * SIGNS[directions, None]
        signed = signed.reshape(*grams.shape[:2], -1)
        slopes = solve(grams.astype(products.dtype, copy=False), signed)
        explained = np.einsum("fml,fml->fl", slopes, signed)
        totals = np.tile(self.per_fit(totals), len(directions))
        squares = t_squared(explained, totals)
        return self.to_weights(slopes, squares), squares

    def to_weights(self, slopes: Floats, squares: Floats) -> ResampleWeights:
        """Turn the fits' slopes, which are overwritten, into weights that count by their t."""
        sizes = slopes.sum(axis=1)
        strengths = (sizes > 0) * squares ** POWERS[self.averaging]
        slopes *= divide(strengths, sizes)[:, None]
        return ResampleWeights(slopes, strengths)

    def favoured(self, squares: Floats) -> Floats:
        """The share of resamples that fit better in each of the two directions than the other."""
        totals = squares.reshape(len(self.counts), -1, 2).sum(axis=1)
        return (totals > totals[:, ::-1]).mean(axis=0)

    def contributions(self, fitted: ResampleWeights) -> Floats:
        """Each resample's weights times their strength, as lanes by resamples by exposures."""
        weighted = fitted.weighted.reshape(len(self.counts), -1, fitted.strengths.shape[1])
        if self.members.shape[1] > 1:
            shape = len(weighted), self.exposures + 1, weighted.shape[2]
            padded = np.zeros(shape, weighted.dtype)
            padded[self._places] = weighted
            weighted = padded[:, :-1]
        return weighted.transpose(2, 0, 1)

    def out_of_bag(self, scores: Floats, fitted: ResampleWeights) -> Floats:
        """Each subject's index by the resamples that left it out, as lanes by subjects.

        It is zero, the mean of the adjusted `scores`, if none of those found anything.
        """
        weights = self.contributions(fitted)
        strengths = fitted.strengths.reshape(len(self.counts), -1, len(weights)).sum(axis=1)
        if weights.dtype == np.float32:
            indices = np.empty((len(weights), scores.shape[1]), np.float32)
            given = to_blocks(weights.transpose(1, 2, 0)), to_blocks(strengths)
            out_of_bag_means(_by_subject(scores), *given, self.counts, indices)
            return indices
        sums = np.array([((each.T @ self._absent) * scores).sum(axis=0) for each in weights])
        return divide(sums, strengths.T @ self._absent)

    @cached_property
    def multipliers(self) -> Floats:
        """The counts in double precision."""
        return self.counts.astype(float)

    @cached_property
    def _absent(self) -> Floats:
        return (self.counts == 0).astype(float)

    @property
    def _places(self) -> tuple[Integers, Integers]:
        """Of each resample's members, in an array of resamples by exposures."""
        return np.arange(len(self.counts))[:, None], self.members.reshape(len(self.counts), -1)


def _resample_units(sample: SampleDesign, rng: Generator) -> Floats:
    """Each row's multiplier in Rao and Wu's bootstrap: all but one unit a stratum, scaled up.

    The units are in order of stratum. A lone one is paired with an empty one.
    """
    sizes = np.maximum(np.bincount(sample.strata), 2)
    starts, layers = sizes.cumsum() - sizes, np.repeat(np.arange(sizes.size), sizes - 1)
    drawn = starts[layers] + rng.integers(sizes[layers])
    multipliers = np.bincount(drawn, (sizes / (sizes - 1))[layers], sizes.sum())
    strata = sample.strata[sample.units]
    return multipliers[starts[strata] + sample.units - np.searchsorted(sample.strata, strata)]


def _by_subject(scores: Floats) -> Floats:
    return np.ascontiguousarray(scores.T, np.float32)


def t_squared(explained: Floats, totals: Floats) -> Floats:
    """Explained over residual squares. The floor keeps a perfect fit's strength finite."""
    return divide(np.maximum(explained, 0), np.maximum(totals - explained, 1e-4 * totals))
