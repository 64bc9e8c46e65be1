"""The priors, for standardised exposures and an outcome whose SD on the link scale is `spread`."""

import numpy as np
from numpy.random import Generator
from scipy.special import betaln, comb

from lifecourse.methods.bkmr.kernels.density import Priors
from lifecourse.numerics.arrays import Flags, Floats, Integers

# Medians, and SDs of the logs.
EXPOSURE_R, MODIFIER_R, AMPLITUDE = (0.05, 1.3), (0.1, 1.3), (0.6, 0.7)
FEW = 8  # exposures
COEFFICIENT_SD = 10.0
# The paper's are not log-normal, so these only guide the start.
PUBLISHED_R, PUBLISHED_AMPLITUDE = (0.027, 1.0), (1.5, 0.8)
PUBLISHED_NOISE = 0.001, 0.001  # the shape and rate of its precision
FLAT_SD = 100.0


def exposure_r(cells: int) -> tuple[float, float]:
    """Many exposures, each as curved as one of a few may be, would add up to mere noise."""
    return EXPOSURE_R[0] * min(1, FEW / cells) ** 0.5, EXPOSURE_R[1]


def share_in(published: bool) -> tuple[float, float]:
    """The beta prior on the share of groups that are in."""
    return (1.0, 1.0) if published else (2.0, 3.0)


def prior_inclusion(group: Integers, sets: Flags, published: bool, one_member: bool) -> Floats:
    """The chance that any cell of each set is in. A set lies within one group."""
    (a, b), size = share_in(published), np.bincount(group)[group[sets.argmax(axis=1)]]
    chosen = sets.sum(axis=1)
    # If every number of members from none to all were equally likely, it would be k / (k + 1).
    within = chosen / size if one_member else chosen / (chosen + 1) * (size + 1) / size
    return a / (a + b) * within


def kernel_priors(
    group: Integers, modifiers: int, spread: float, published: bool, one_member: bool
) -> Priors:
    """Within a group that is in, every number of members is equally likely, unless it is one."""
    sizes, (a, b) = np.bincount(group), share_in(published)
    groups, members = np.arange(sizes.size + 1), np.arange(sizes.max() + 1)
    sets = comb(sizes[:, None], members)
    allowed = (sets > 0) & (members == 1 if one_member else members > 0)
    log_members = np.full(sets.shape, -np.inf)
    log_members[allowed] = -np.log((sets * allowed.sum(axis=1, keepdims=True))[allowed])
    log_members[:, 0] = 0
    slabs = [exposure_r(group.size)] * group.size + [MODIFIER_R] * modifiers + [AMPLITUDE]
    if published:
        slabs = [PUBLISHED_R] * (group.size + modifiers) + [PUBLISHED_AMPLITUDE]
    medians, spreads = np.array(slabs).T.copy()
    medians[-1] *= spread
    log_groups = betaln(a + groups, b + groups[::-1]) - betaln(a, b)
    return Priors(published, group, log_groups, log_members, np.log(medians), spreads)


def dispersed_shape(rng: Generator, priors: Priors, chance: float) -> Floats:
    """With each exposure in by this chance, as far as the prior allows."""
    logs = priors.centres + priors.spreads * rng.uniform(-1, 1, priors.centres.size) * 0.9
    shape, members = np.exp(logs), np.zeros(len(priors.log_members), int)
    for m in rng.permutation(priors.group.size):
        group = priors.group[m]
        if rng.random() < chance and priors.log_members[group, members[group] + 1] > -np.inf:
            members[group] += 1
        else:
            shape[m] = 0
    return shape
