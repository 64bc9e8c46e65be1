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
    # With direct effects. Sizes are the SD of an effect's part of the outcome, in outcome SDs.
    chain_scales: tuple[float, float] = (2e-4, 1.0)  # log-uniform, like the next
    small_scales: tuple[float, float] = (2e-3, 1.0)
    main_slots: int = 8
    main_rate: tuple[float, float] = (4.0, 4.0)  # beta, like the next
    product_slots: int = 16
    product_rate: tuple[float, float] = (1.5, 6.0)
    main_rivalry: tuple[float, float] = (0.01, 15.0)
    product_rivalry: tuple[float, float] = (0.01, 5.0)
    always: float = 0.4  # the chance that a main effect holds at all times, rather than at one
    kinds: tuple[float, ...] = (0.35, 0.25, 0.3, 0.1)  # Dirichlet, of the products' kinds
    large_slab: float = 0.3
    marginal_slab: float = 3.0  # in standard errors
    correlated_variance: tuple[float, float] = (1.0, 1.0)  # inverse-gamma
    horseshoe_scale: float = 1.0
    outcome: OutcomePriors = field(default_factory=OutcomePriors)

    def slots(self, exposures: int) -> int:
        """How many single effects the main effects may have, and likewise a modifier's."""
        return min(self.main_slots, exposures + 1)

    def slabs(self, standard_error: float) -> Floats:
        """The SDs of a single effect, from one that the study can just detect to a large one.

        Intervals are at most risk where an effect is marginal, whatever the size of the study.
        """
        ends = self.marginal_slab * standard_error, self.large_slab
        return np.geomspace(*ends, 2 if ends[1] < 3 * ends[0] else 3)

    def unique_prior(self, covariance: Floats) -> tuple[float, Floats]:
        """The shape and each exposure's rate.

        By default the prior mean is half the exposure's variance given the others, which
        bounds its unique variance. The paper's rate of 1 swamps the small unique variances of
        standardised, highly correlated exposures.
        """
        if self.unique is None:
            return 2.5, 0.75 / np.diag(np.linalg.inv(covariance))
        return self.unique[0], np.full(len(covariance), self.unique[1])
