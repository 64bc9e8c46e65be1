"""The priors, for standardised exposures and an outcome whose SD on the link scale is `spread`."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from scipy.special import betaln, comb

from lifecourse.data.storable import Storable
from lifecourse.methods.bkmr.kernels.covariance import TERMS
from lifecourse.methods.bkmr.kernels.density import EVENNESS, POWER, Priors
from lifecourse.numerics.arrays import Flags, Floats, Integers

Pair = tuple[float, float]

SHARE = 12.0, 8.0  # were it lower, a weak effect's interval would too often stop at zero
# Medians, and SDs of the logs. The roughness is the sum of the exposures' r, since many that are
# each rough add up to mere noise. A product's prior SD, against a slope's, grows with the root of
# r, so a smaller one would shrink interactions more than their intervals admit.
ROUGHNESS, MODIFIER_R = (0.3, 0.55), (0.2, 1.1)
# The floor's slopes' variance, against the others' median, is about that of their estimates.
# Then the weights of the polynomial and of the bends.
TERM_SIZES = (0.05, 1.0), (1.0, 1.0), (1.0, 0.5)
# The slopes' median SD: so many standard errors, but at most this much of the outcome's SD. Larger
# studies look for smaller effects, which a prior too wide for them would leave out.
SLOPE_ERRORS, MAX_SLOPE = 4.0, 0.3
MOST_ERRORS = 5.0  # once warm-up has shown the noise
R_SPREAD, AMPLITUDE_SPREAD = 0.8, 0.5  # about what follows, for the start and the first proposals
COEFFICIENT_SD = 10.0
# The paper's are not log-normal, so these only guide the start.
PUBLISHED_R, PUBLISHED_AMPLITUDE = (0.027, 1.0), (1.5, 0.8)
PUBLISHED_NOISE = 0.001, 0.001  # the shape and rate of its precision
FLAT_SD = 100.0


@dataclass(frozen=True)
class Choices(Storable):
    """A fit records these, as its tables and its methods state them."""

    share: Pair  # the beta prior on the share of groups that are in
    r: Pair  # of the roughness if there is a `slope`, and else of each exposure
    amplitude: Pair | None = None
    roughness: float = 0.0  # in earlier fits, the SD of the log of a factor on every r
    slope: float | None = None  # the slopes' median SD, from which the amplitude follows
    terms: list[Pair] = field(default_factory=list)  # which earlier fits did not have
    concentrations: Pair = 2.0, 1.0  # `EVENNESS` and `POWER`, as they were in those

    @classmethod
    def default(cls, error: float, published: bool) -> Self:
        """`error` is the standard error of a slope, in SDs of the outcome."""
        if published:
            return cls((1.0, 1.0), PUBLISHED_R, PUBLISHED_AMPLITUDE)
        slope, terms = _rounded(min(SLOPE_ERRORS * error, MAX_SLOPE)), list(TERM_SIZES)
        return cls(SHARE, ROUGHNESS, None, 0.0, slope, terms, (EVENNESS, POWER))

    @classmethod
    def of(cls, facts: dict[str, Any], published: bool) -> Self:
        if "priors" in facts:
            return cls.from_json(facts["priors"])
        # Those of the earliest fits, which did not record them.
        r = 0.05 * min(1, 8 / len(facts["layout"]["cells"])) ** 0.5, 1.3
        return cls((1.0, 1.0) if published else (2.0, 3.0), r, (0.6, 0.7))

    def narrowed(self, error: float) -> Self:
        """Given a slope's standard error beside the noise that the whole model leaves.

        A prior that was many times wider would leave out clear effects, for the floor to carry.
        """
        return replace(self, slope=self.slope and min(self.slope, _rounded(MOST_ERRORS * error)))


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def prior_inclusion(group: Integers, sets: Flags, share: Pair, one_member: bool) -> Floats:
    """The chance that any cell of each set is in. A set lies within one group."""
    (a, b), size = share, np.bincount(group)[group[sets.argmax(axis=1)]]
    chosen = sets.sum(axis=1)
    # If every number of members from none to all were equally likely, it would be k / (k + 1).
    within = chosen / size if one_member else chosen / (chosen + 1) * (size + 1) / size
    return a / (a + b) * within


def kernel_priors(
    choices: Choices, group: Integers, modifiers: int, spread: float, one_member: bool
) -> Priors:
    """Within a group that is in, every number of members is equally likely, unless it is one."""
    (a, b), r, amplitude, slope = choices.share, choices.r, choices.amplitude, choices.slope
    published, roughness = slope is None, (np.log(r[0]), r[1])
    if slope is not None:
        r = r[0] / (group.size / 2 + 1), R_SPREAD
        amplitude = slope / np.sqrt(2 * r[0]), AMPLITUDE_SPREAD
    sizes = np.bincount(group)
    groups, members = np.arange(sizes.size + 1), np.arange(sizes.max() + 1)
    sets = comb(sizes[:, None], members)
    allowed = (sets > 0) & (members == 1 if one_member else members > 0)
    log_members = np.full(sets.shape, -np.inf)
    log_members[allowed] = -np.log((sets * allowed.sum(axis=1, keepdims=True))[allowed])
    log_members[:, 0] = 0
    (floor, floor_spread), *weights = TERM_SIZES
    slabs = [r] * group.size + [r if published else MODIFIER_R] * modifiers
    assert amplitude
    slabs += [(floor * r[0], floor_spread), *weights, amplitude]
    medians, spreads = np.array(slabs).T.copy()
    medians[-1] *= spread
    log_groups = betaln(a + groups, b + groups[::-1]) - betaln(a, b)
    return Priors(published, group, log_groups, log_members, np.log(medians), spreads, roughness)


def dispersed_shape(rng: Generator, priors: Priors, chance: float) -> Floats:
    """With each exposure in by this chance, as far as the prior allows."""
    logs = priors.centres + priors.spreads * rng.uniform(-1, 1, priors.centres.size) * 0.9
    shape, members = np.exp(logs), np.zeros(len(priors.log_members), int)
    shape[TERMS] *= not priors.published  # and no move makes a zero positive
    for m in rng.permutation(priors.group.size):
        group = priors.group[m]
        if rng.random() < chance and priors.log_members[group, members[group] + 1] > -np.inf:
            members[group] += 1
        else:
            shape[m] = 0
    return shape
