"""From parameters to the means and covariances of groups."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lifecourse.numerics.arrays import Flags, Floats, Integers

AT_ONCE = 1_000_000  # numbers in a batch of groups


class Profiles(NamedTuple):
    """What the moments of each group need of its people's design rows."""

    centre: Floats  # groups by terms: the average row of the mean's design
    between: Floats  # groups by any number by terms: a root of those rows' covariance
    spread: Floats  # likewise, a root of the mean square of the covariance's design

    @classmethod
    def points(cls, mean: Floats, covariance: Floats) -> "Profiles":
        """A group per row."""
        return cls(mean, mean[:, None][:, :0], covariance[:, None])

    @classmethod
    def pooled(
        cls, mean: Floats, covariance: Floats, weights: Floats, groups: Integers
    ) -> "Profiles":
        """Mixtures of rows. `groups` numbers them from zero, and each has some weight."""
        members = np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])
        size = max(map(len, members))
        shapes = [(len(members), min(size, q), q) for q in (mean.shape[1], covariance.shape[1])]
        out = cls(np.empty((len(members), mean.shape[1])), *map(np.zeros, shapes))
        for group, rows in enumerate(members):
            shares = weights[rows] / weights[rows].sum()
            out.centre[group] = shares @ mean[rows]
            parts = mean[rows] - out.centre[group], covariance[rows]
            for roots, part in zip(out[1:], parts, strict=True):
                root = np.linalg.qr(part * np.sqrt(shares)[:, None], mode="r")
                roots[group, : len(root)] = root
        return out

    def take(self, which: Flags | Integers | slice) -> "Profiles":
        return Profiles(*(each[which] for each in self))


class Moments(NamedTuple):
    """Draws run along the last axis."""

    means: Floats  # groups by outcomes
    covariances: Floats  # groups by outcomes by outcomes

    @property
    def variances(self) -> Floats:
        return np.einsum("giid->gid", self.covariances)

    @property
    def correlations(self) -> Floats:
        """Groups by pairs."""
        first, second = np.triu_indices(self.means.shape[1], 1)
        sds = np.sqrt(self.variances)
        return self.covariances[:, first, second] / (sds[:, first] * sds[:, second])

    def distances(self, values: Floats) -> tuple[Floats, Floats]:
        """The squared Mahalanobis distance and log |2 pi S|, conditioning on each outcome in turn.

        `values` has a row per group, with NaN where missing. The covariances are overwritten.
        """
        seen, covariances = ~np.isnan(values)[:, :, None], self.covariances
        residuals = np.nan_to_num(values)[:, :, None] - self.means
        distance, volume = np.zeros((2, len(values), residuals.shape[2]))
        for k in range(values.shape[1]):
            variance, rest = covariances[:, k, k], slice(k + 1, None)
            distance += seen[:, k] * residuals[:, k] ** 2 / variance
            volume += seen[:, k] * np.log(2 * math.pi * variance)
            slopes = covariances[:, rest, k] * (seen[:, k] / variance)[:, None]
            residuals[:, rest] -= slopes * residuals[:, k, None]
            covariances[:, rest, rest] -= slopes[:, :, None] * covariances[:, None, k, rest]
        return distance, volume


class Rows(NamedTuple):
    """Rows of the designs, with their moments averaged over the draws."""

    mean_terms: Floats
    covariance_terms: Floats  # only the intercept, if the covariance is constant
    means: Floats  # rows by outcomes
    sds: Floats
    correlations: Floats  # rows by outcomes by outcomes

    def terms(self, outcome: int) -> tuple[Floats, Floats]:
        """What a shape's centre and log scale are linear in."""
        own = np.log(self.sds[:, outcome])
        return self.mean_terms, np.column_stack([self.covariance_terms, own])


@dataclass(frozen=True)
class Parameters:
    """Sets of parameters, such as posterior draws, along the first axis."""

    coefficients: Floats  # terms by outcomes
    loadings: Floats  # terms by rank by outcomes
    baseline: Floats  # outcomes by outcomes

    @classmethod
    def of(cls, arrays: Mapping[str, Floats], terms: int) -> "Parameters":
        """Pool any leading axes. A constant covariance has no loadings."""
        shape = arrays["coefficients"].shape[-2:]
        coefficients = arrays["coefficients"].reshape(-1, *shape)
        size, outcomes = len(coefficients), shape[1]
        loadings = arrays.get("loadings", np.empty(0))
        rank = loadings.size // (size * terms * outcomes)
        baseline = arrays["baseline"].reshape(size, outcomes, outcomes)
        return cls(coefficients, loadings.reshape(size, terms, rank, outcomes), baseline)

    def __len__(self) -> int:
        return len(self.baseline)

    def take(self, which: Integers | slice) -> "Parameters":
        return Parameters(self.coefficients[which], self.loadings[which], self.baseline[which])

    def spaced(self, count: int) -> "Parameters":
        """This many sets, evenly spaced, and repeated if there are too few."""
        return self.take(np.arange(count) * len(self) // count)

    def moments(self, profiles: Profiles, rows: Integers | None = None) -> Iterator[Moments]:
        """Of all groups or these `rows`, in batches. A mixture's covariance includes its means'."""
        coefficients, loadings, baseline = self._sets_last
        outcomes, rank = self.loadings.shape[3], self.loadings.shape[2]
        width = outcomes + profiles.between.shape[1] + rank * profiles.spread.shape[1]
        size = max(1, AT_ONCE // (len(self) * outcomes * width))
        rows = np.arange(len(profiles.centre)) if rows is None else rows
        for start in range(0, len(rows), size):
            centre, between, spread = profiles.take(rows[start : start + size])
            covariances = np.repeat(baseline[None], len(centre), axis=0)
            for roots, matrix in ((between, coefficients), (spread, loadings)):
                if roots.size and matrix.size:
                    vectors = roots.reshape(-1, len(matrix)) @ matrix
                    vectors = vectors.reshape(len(centre), -1, outcomes, len(self))
                    covariances += np.einsum("gkid,gkjd->gijd", vectors, vectors)
            yield Moments((centre @ coefficients).reshape(len(centre), outcomes, -1), covariances)

    def average(self, mean: Floats, covariance: Floats) -> Rows:
        """At these rows of the designs. The cost does not grow with the number of sets."""
        _, terms, rank, outcomes = self.loadings.shape
        vectors = self.loadings.swapaxes(1, 2).reshape(-1, terms * outcomes)
        squares = (vectors.T @ vectors / len(self)).reshape(terms, outcomes, terms, outcomes)
        parts = (covariance @ squares[:, i].reshape(terms, -1) for i in range(outcomes))
        covariances = self.baseline.mean(axis=0) + np.stack(
            [np.einsum("gaj,ga->gj", x.reshape(-1, terms, outcomes), covariance) for x in parts], 1
        )
        sds = np.sqrt(np.einsum("gii->gi", covariances))
        return Rows(
            mean,
            covariance if rank else covariance[:, :1],
            mean @ self.coefficients.mean(axis=0),
            sds,
            covariances / (sds[:, :, None] * sds[:, None]),
        )

    @cached_property
    def _sets_last(self) -> tuple[Floats, Floats, Floats]:
        arrays = self.coefficients, self.loadings, self.baseline
        coefficients, loadings, baseline = (np.moveaxis(each, 0, -1).copy() for each in arrays)
        flat = loadings.reshape(len(loadings), loadings[0].size)
        return coefficients.reshape(len(coefficients), -1), flat, baseline
