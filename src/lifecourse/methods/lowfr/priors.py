"""Every prior constant. Normal priors are given by variance, gamma priors by shape and rate."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, binom

from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import OutcomePriors


class Count(NamedTuple):
    """The beta-binomial prior of how many single effects are on."""

    slots: int
    weak: tuple[float, float]  # the beta's shapes at `strength` 0
    strong: tuple[float, float]  # and at 1

    def probabilities(self, strength: float) -> Floats:
        on, (a, b) = np.arange(self.slots + 1), self._shapes(strength)
        return binom(self.slots, on) * np.exp(betaln(a + on, b + self.slots - on) - betaln(a, b))

    def chances_on(self, strength: float) -> Floats:
        """Of one slot, by how many of the others are on."""
        a, b = self._shapes(strength)
        return (a + np.arange(self.slots)) / (a + b + self.slots - 1)

    def at_most(self, slots: int) -> "Count":
        return self._replace(slots=min(self.slots, slots))

    def _shapes(self, strength: float) -> Floats:
        return _between(self.weak, self.strong, strength)


def _between(weak: ArrayLike, strong: ArrayLike, strength: float) -> Floats:
    """Geometrically, from one at `strength` 0 to the other at 1."""
    return np.power(weak, 1 - strength) * np.power(strong, strength)


MAINS, PRODUCTS = Count(8, (7.0, 3.3), (0.12, 0.6)), Count(16, (2.5, 3.0), (0.25, 1.2))


def signal_strength(explained: float) -> float:
    """From 0 to 1, as the exposures go from explaining little of the variance to most of it.

    With a weak signal, intervals hold only if the prior is generous with single effects. A strong
    one can call for those that it needs, and the rest would only add error.
    """
    explained = min(max(explained, 0.0), 1.0)
    return explained**3 / (explained**3 + (1 - explained) ** 3)


@dataclass(frozen=True)
class Priors:
    loading_variance: float = 10.0
    coefficient_variance: float = 10.0
    unique: tuple[float, float] | None = None  # inverse-gamma; None is `unique_prior`'s own
    local_df: float = 3.0  # the same as gamma(1.5, 1.5) local precisions
    shape: tuple[float, float] = (2.0, 1.0)  # of the multipliers' gamma shapes
    correlated_variance: tuple[float, float] = (1.0, 1.0)  # inverse-gamma
    horseshoe_scale: float = 1.0
    outcome: OutcomePriors = field(default_factory=OutcomePriors)

    # With direct effects. A size is the SD of an effect's part of the outcome, over the outcome's.
    chain_scales: tuple[float, float] = (1e-5, 1.0)  # log-uniform, like the next
    small_scales: tuple[float, float] = (2e-3, 1.0)
    strong_least_scales: tuple[float, float] = (0.035, 0.02)  # see `least_scales`
    # For independent exposures, where a factor would be one exposure and mask its own effect.
    vanished_scale: float = 1e-7
    mains: Count = MAINS
    products: Count = PRODUCTS
    always: float = 0.45  # the chance that a main effect holds at all times, rather than at one
    common_chances: tuple[float, float] = (0.2, 0.001)  # weak, then strong
    weak_kinds: tuple[float, ...] = (0.25, 0.3, 0.6, 0.1)  # Dirichlet, of the products' kinds
    strong_kinds: tuple[float, ...] = (0.55, 0.3, 0.3, 0.1)
    diffuse: float = 3.5  # the diffuse product's largest size, in standard errors
    # A small product's SD is a half-Cauchy scale with this median, times its pair's fitted size.
    small_products_scale: float = 0.3
    # Every pair's squared size gains so much of the mean one, if few interact and if many do.
    small_products_floors: tuple[float, float] = (0.06, 40.0)
    rough_slopes_scale: float = 2.0  # half-Cauchy too, times the fitted slope
    large_slab: float = 0.3
    marginal_slab: float = 3.5  # in standard errors

    def slabs(self, standard_error: float) -> Floats:
        """The SDs of a single effect, from one that the study can just detect to a large one.

        Intervals are at most risk where an effect is marginal, whatever the size of the study.
        """
        marginal = self.marginal_slab * standard_error
        return np.geomspace(marginal, self.large_slab, 2 if self.large_slab < 3 * marginal else 3)

    def common_chance(self, strength: float) -> float:
        """That a single main effect is of the exposures' first component, rather than of one.

        A weak effect that they share would otherwise go to whichever the noise favours. The
        factors find a strong one.
        """
        return float(_between(*self.common_chances, strength))

    def kinds(self, strength: float) -> Floats:
        """The Dirichlet prior of how products follow time, in the order of `atoms`."""
        return _between(self.weak_kinds, self.strong_kinds, strength)

    def least_scales(self, strength: float, outcome_sd: float) -> Floats:
        """Of the main and the quadratic chain.

        Under a strong signal, many single effects could stand in for a chain that had vanished,
        and the sampler would be slow to leave that state.
        """
        strong = np.multiply(outcome_sd, self.strong_least_scales)
        return _between(self.chain_scales[0], strong, strength)

    def unique_prior(self, covariance: Floats) -> tuple[float, Floats]:
        """The shape and each exposure's rate.

        By default the prior mean is half the exposure's variance given the others, which
        bounds its unique variance. The paper's rate of 1 swamps the small unique variances of
        standardised, highly correlated exposures.
        """
        if self.unique is None:
            return 2.5, 0.75 / np.diag(np.linalg.inv(covariance))
        return self.unique[0], np.full(len(covariance), self.unique[1])
