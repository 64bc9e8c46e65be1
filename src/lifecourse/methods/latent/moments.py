"""Plain statistics of the phenotypes, which need no fit."""

import numpy as np
from scipy.special import ndtri

from lifecourse.methods.latent.layout import Rows
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.groups import summing

PROBIT_VARIANCE = 2.0  # a typical one, with the trait and subject effects
ROUNDS = 30


class Residuals:
    """What least squares on all the covariates leaves of values with the data's gaps, or else 0."""

    def __init__(self, rows: Rows) -> None:
        self.observed = np.isfinite(rows.values)
        self.design = np.hstack([rows.covariates.direct, rows.covariates.latent])
        grams = [self.design[seen].T @ self.design[seen] for seen in self.observed.T]
        self.inverses = np.linalg.pinv(grams, hermitian=True)

    def of(self, values: Floats) -> Floats:
        values = np.where(self.observed, values, 0)
        slopes = np.einsum("jkm,mj->kj", self.inverses, self.design.T @ values)
        return np.asarray((values - self.design @ slopes) * self.observed)

    def correlations(self, values: Floats) -> Floats:
        """At the visits that have both phenotypes."""
        left = self.of(values)
        sizes = np.sqrt(np.square(left).T @ self.observed) + 1e-100
        return np.asarray(left.T @ left / (sizes * sizes.T))


def own_cluster_variances(rows: Rows, continuous: int) -> Floats:
    """What relatives share in each phenotype beyond the trait, in the phenotype's fitted units."""
    residuals = Residuals(rows)
    left, by_subject = residuals.of(rows.values), summing(rows.subject)
    sds = np.sqrt(np.square(left).sum(axis=0) / residuals.observed.sum(axis=0)) + 1e-100
    counts = by_subject @ residuals.observed
    means, seen = by_subject @ left / (sds * np.maximum(counts, 1)), 1.0 * (counts > 0)

    def between_relatives(values: Floats) -> Floats:
        sums = summing(rows.cluster) @ values
        return np.asarray(sums.T @ sums - values.T @ values)

    shared = between_relatives(means) / np.maximum(between_relatives(seen), 1)
    pattern = _one_factor(residuals.correlations(rows.values))
    upper = np.triu(pattern, 1)
    through = (shared * upper).sum().clip(0) / (np.vdot(upper, upper) + 1e-9)
    events = np.nanmean(rows.values[:, continuous:], axis=0)
    sds[continuous:] *= np.sqrt(2 * np.pi * PROBIT_VARIANCE) * np.exp(ndtri(events) ** 2 / 2)
    return np.asarray(np.diag(shared - through * pattern).clip(1e-4, 1) * sds**2)


def _one_factor(correlations: Floats) -> Floats:
    """The products of loadings, by iterated principal axes."""
    reduced = correlations.copy()
    for _ in range(ROUNDS):
        values, vectors = np.linalg.eigh(reduced)
        pattern = values[-1] * np.outer(vectors[:, -1], vectors[:, -1])
        np.fill_diagonal(reduced, np.diag(pattern).clip(max=1))
    return pattern
