"""Weighted cross-products of subjects' columns, some of which count only in later periods.

With a timeline, a subject has a row in each period at risk. Those rows differ only in how many
doses they include, so their cross-products are the subject's own, each weighted by the periods
that include both doses. The rows are never made.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lifecourse.numerics.arrays import Floats, Integers

AT_ONCE = 60_000  # numbers in a batch of weighted rows, which stays in the processor's cache
ROUNDING = 1e-12  # of a Gram matrix, relative to its diagonal


class Weighted(NamedTuple):
    """The first two are subjects by periods, totalled over each period and all later ones."""

    weights: Floats
    pulls: Floats  # weight times response
    squares: float  # weight times squared response

    @classmethod
    def of(
        cls, weights: Floats, response: Floats, places: tuple[Integers, Integers] | None, size: int
    ) -> "Weighted":
        """From rows, whose `places` are their periods and their subjects among `size`."""
        pulls = weights * response
        if places is None:
            return cls(weights[:, None], pulls[:, None], pulls @ response)
        totals = np.zeros((2, places[1].max() + 1, size))
        totals[0, places[1], places[0]], totals[1, places[1], places[0]] = weights, pulls
        for period in range(totals.shape[1] - 1, 0, -1):
            totals[:, period - 1] += totals[:, period]
        return cls(totals[0].T, totals[1].T, pulls @ response)

    def take(self, subjects: Integers | slice) -> "Weighted":
        return Weighted(self.weights[subjects], self.pulls[subjects], self.squares)


class Columns(NamedTuple):
    early: Floats  # subjects by the columns that always count
    late: Floats
    since: Integers  # the first period in which each late one does

    def gram(self, weighted: Weighted) -> Floats:
        """Of the columns and then the response."""
        (early, late, since), size = self, self.early.shape[1]
        gram = np.zeros((size + since.size + 1, size + since.size + 1))
        roots, batch = np.sqrt(weighted.weights[:, :1]), max(AT_ONCE // (size + 1), 4 * size)
        if (roots == 1).all():
            gram[:size, :size] = early.T @ early
        else:
            for start in range(0, len(early), batch):
                rows = early[start : start + batch] * roots[start : start + batch]
                gram[:size, :size] += rows.T @ rows
        gram[-1, :size], gram[-1, -1] = weighted.pulls[:, 0] @ early, weighted.squares
        if since.size:
            rows = late * weighted.weights[:, since]
            gram[size:-1, :size], own = rows.T @ early, rows.T @ late
            gram[size:-1, size:-1] = np.where(since[:, None] >= since, own, own.T)
            gram[:size, size:-1] = gram[size:-1, :size].T
            gram[-1, size:-1] = (weighted.pulls.T @ late)[since, np.arange(since.size)]
        gram[:-1, -1] = gram[-1, :-1]
        return gram

    def sums(self, weighted: Weighted, clusters: sparse.csc_array) -> Floats:
        """Each cluster's weighted totals of the columns and the response."""
        early = clusters.multiply(weighted.weights[:, 0]).tocsr() @ self.early
        late = clusters @ (self.late * weighted.weights[:, self.since])
        return np.hstack([early, late, clusters @ weighted.pulls[:, :1]])

    def times(self, values: Floats, places: tuple[Integers, Integers] | None) -> Floats:
        """Each row's sum of its columns times `values`."""
        early, late = np.split(values, [self.early.shape[1]])
        if places is None:
            return self.early @ early
        counted = self.since[:, None] <= np.arange(places[1].max() + 1)
        return (self.late @ (late[:, None] * counted) + (self.early @ early)[:, None])[places]


def given_intercepts(gram: Floats, sums: Floats, weights: Floats, variances: Floats) -> Floats:
    """`gram` with the clusters' intercepts integrated out, from their sums and total weights."""
    shrunk = sums / np.sqrt(weights + 1 / variances)[:, None]
    return gram - shrunk.T @ shrunk


def ridged(gram: Floats) -> Floats:
    """With a ridge as large as its rounding errors, in place, so that it is never indefinite."""
    np.einsum("ii->i", gram)[:-1] *= 1 + ROUNDING
    return gram
