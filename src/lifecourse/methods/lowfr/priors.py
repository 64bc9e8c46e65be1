"""Every prior constant. Normal priors are given by variance, gamma priors by shape and rate."""

from dataclasses import dataclass, field

import numpy as np

from lifecourse.numerics.arrays import Floats
from lifecourse.sampling.outcome import OutcomePriors


@dataclass(frozen=True)
class Priors:
    loading_variance: float = 10.0
    coefficient_variance: float = 10.0
    unique: tuple[float, float] | None = None  # inverse-gamma; None is `unique_prior`'s own
    local_freedom: float = 3.0  # the same as gamma(1.5, 1.5) local precisions
    shape: tuple[float, float] = (2.0, 1.0)  # of the multipliers' gamma shapes
    direct_probability: float = 0.5
    direct_product_share: float = 0.5  # the chance of products, given any direct effects
    direct_freedom: tuple[float, float] = (2.0, 1.0)  # of main effects, and of products
    direct_main_scale: float = 0.04  # outcome SDs per exposure SD
    direct_product_scale: float = 0.006
    direct_timing_sd: float = 0.5  # relative to an equal weight
    correlated_variance: tuple[float, float] = (1.0, 1.0)  # inverse-gamma
    horseshoe_scale: float = 1.0
    outcome: OutcomePriors = field(default_factory=OutcomePriors)

    def unique_prior(self, covariance: Floats) -> tuple[float, Floats]:
        """The shape and each exposure's rate.

        By default the prior mean is half the exposure's variance given the others, which
        bounds its unique variance. The paper's rate of 1 swamps the small unique variances of
        standardised, highly correlated exposures.
        """
        if self.unique is None:
            return 2.5, 0.75 / np.diag(np.linalg.inv(covariance))
        return self.unique[0], np.full(len(covariance), self.unique[1])
