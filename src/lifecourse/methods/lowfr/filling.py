"""What a gap is expected to hold, given the subject's other exposures and covariates.

A wrong guess at a gap biases the effects. Real exposures differ in how they persist, and sites
differ both in exposure and in which visits they miss.
"""

from typing import NamedTuple, Self

import numpy as np

from lifecourse.methods.lowfr.kernels.gaps import Gaps, expect
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.anonymous import anonymous_projection

MAX_PASSES, SETTLED = 100, 2e-3


class Filling(NamedTuple):
    """A normal regression of the standardised exposures on the covariates."""

    slopes: Floats  # terms by cells
    covariance: Floats

    @classmethod
    def learn(cls, gaps: Gaps, covariates: Floats, weights: Floats, separable: Floats) -> Self:
        """By expectation-maximisation, starting from the `separable` covariance."""
        (subjects, size), terms = gaps.observed.shape, len(covariates)
        projection = anonymous_projection(covariates, weights)
        found = cls(np.zeros((terms, size)), separable)
        for _ in range(MAX_PASSES):
            moments = found.moments(gaps, covariates).copy()
            slopes = projection @ moments[:subjects]
            moments[:subjects] -= covariates.T @ slopes
            scatter = mean_products(gaps, weights, moments) * subjects / (subjects - terms)
            before, found = found, cls(slopes, shrunk(scatter, separable, subjects))
            change = max(np.abs(new - old).max() for new, old in zip(found, before, strict=True))
            if not gaps.cells.size or change < SETTLED * separable.max():
                break
        return found

    def moments(self, gaps: Gaps, covariates: Floats) -> Floats:
        """As `expect` gives them. `covariates` is terms by subjects."""
        if not gaps.cells.size:
            return gaps.observed
        # A limit is measured from what its cell holds, so it needs no shift.
        means, precision = covariates.T @ self.slopes, np.linalg.inv(self.covariance)
        around = gaps._replace(observed=np.ascontiguousarray(gaps.observed - means))
        moments = expect(around, np.ascontiguousarray(precision))
        moments[: len(means)] += means
        return moments


def shrunk(scatter: Floats, separable: Floats, subjects: int) -> Floats:
    """An unstructured covariance, as if two more subjects per cell had shown the separable one."""
    share = subjects / (subjects + 2 * len(scatter))
    return share * scatter + (1 - share) * separable


def mean_products(gaps: Gaps, weights: Floats, moments: Floats) -> Floats:
    """The expected mean of x x' over the subjects, whose `weights` average 1."""
    groups = np.diff(np.append(0, weights[gaps.members].cumsum())[gaps.member_starts])
    sharing = np.append(weights, np.repeat(groups, np.diff(gaps.cell_starts)))
    weighted = moments * np.sqrt(sharing)[:, None]
    return weighted.T @ weighted / weights.size
