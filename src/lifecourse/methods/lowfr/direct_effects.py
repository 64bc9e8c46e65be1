"""The direct effects' priors, scaled to these data, and their starting state."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.diffuse import diffuse_root, doubt
from lifecourse.methods.lowfr.kernels.direct import Direct, Singles
from lifecourse.methods.lowfr.kernels.terms import Terms
from lifecourse.methods.lowfr.priors import Count
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.methods.lowfr.regressors import Regressors
from lifecourse.methods.lowfr.start import start_outcome
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import LOGISTIC_VARIANCE
from lifecourse.regression.single_effects import OFF, Atoms


class Spreads(NamedTuple):
    """What the direct effects' priors are scaled by. They are empty if there are none."""

    atoms: Floats  # variances, like the next
    products: Floats
    outcome_sd: float  # around the covariates
    error: float  # of a lone slope, over that
    diffuse_root: Floats  # under a weak signal


def measure_spreads(problem: Problem) -> Spreads:
    if not problem.model.has_single_effects:
        return Spreads(np.empty(0), np.empty(0), 1.0, 1.0, np.empty((0, 0)))
    atoms = problem.directions @ problem.moments[: problem.outcome.size].T
    variances, of_products = problem.layout.dictionary.variances(atoms)
    sd, likelihood, root = _adjusted_sd(problem), problem.likelihood, np.empty((0, 0))
    error = likelihood.response.weights.sum() ** -0.5
    if problem.study.family.ratio:
        error = likelihood.error / sd
    if problem.model.interaction_rank:
        share = doubt(problem, start_outcome(problem), atoms, of_products)
        size = share * problem.priors.diffuse * error * sd
        root = math.sqrt(size) * diffuse_root(problem, atoms, variances)
    return Spreads(variances, of_products, sd, error, root)


def _adjusted_sd(problem: Problem) -> float:
    if problem.layout.family == "binary":
        return math.sqrt(LOGISTIC_VARIANCE)
    if problem.study.family.ratio:
        return problem.likelihood.spread
    return math.sqrt(problem.leftover.around_covariates)


def start_direct(
    problem: Problem, regressors: Regressors, spreads: Spreads, terms: Terms, rng: Generator
) -> Direct:
    """All single effects start off, and small effects free, under the priors of a weak signal."""
    dictionary, priors, sd = problem.layout.dictionary, problem.priors, spreads.outcome_sd
    groups, size = len(problem.modifiers), spreads.atoms.size
    (main_count, product_count), slabs = count_priors(problem), priors.slabs(spreads.error)
    pairs = dictionary.products if product_count.slots else np.empty((0, 4), np.int64)
    of_products = spreads.products[: len(pairs)]
    # Too little makes a product look promising, and so gets corrected.
    guesses = np.outer([1 / 4, 1 / 8], of_products)
    if regressors.response is not None:
        guesses *= problem.likelihood.response.weights.sum() / regressors.response.size

    def all_off(variances: Floats, count: Count, groups: int) -> Singles:
        prior = Atoms(np.empty(variances.size), sd / np.sqrt(variances), slabs)
        off = np.full((groups, count.slots), OFF)
        return Singles(prior, np.empty(count.slots), off, 0 * off, np.zeros(off.shape))

    direct = Direct(
        directions=problem.directions[:size],
        multipliers=regressors.modifiers / problem.modifier_spreads[:, None],
        chains=np.unique(terms.chain_starts),
        small=np.zeros((groups, size)),
        small_sds=np.empty(size),
        scales=priors.small_scales[1] * rng.uniform(0.05, 0.5, groups),
        scale_range=np.array(priors.small_scales),
        mains=all_off(spreads.atoms, main_count, groups),
        products=all_off(of_products, product_count, 1),
        pairs=pairs,
        kinds=np.empty(pairs[:, 3].max(initial=-1) + 1),
        guesses=guesses,
        settled=np.zeros(len(pairs), bool),
        diffuse=rng.standard_normal((2, len(spreads.diffuse_root))),
        diffuse_root=spreads.diffuse_root.copy(),
    )
    if size:
        set_direct_priors(problem, spreads, direct, 0.0)
    return direct


def set_direct_priors(problem: Problem, spreads: Spreads, direct: Direct, strength: float) -> None:
    """Those that depend on the signal's strength."""
    dictionary, priors = problem.layout.dictionary, problem.priors
    for singles, count in zip((direct.mains, direct.products), count_priors(problem), strict=True):
        singles.chances_on[:] = count.chances_on(strength)
    own, common = dictionary.chances(priors.always), common_chance(problem, strength)
    shared = own[: spreads.atoms.size - own.size] * dictionary.exposures
    direct.mains.prior.chances[:] = np.append(own * (1 - common), shared * common)
    direct.small_sds[:] = spreads.outcome_sd * dictionary.even_sds(spreads.atoms)
    direct.small_sds[own.size :] *= math.sqrt(common / priors.common_chance(0.0))
    if direct.pairs.size:
        direct.kinds[:] = priors.kinds(strength)[: direct.kinds.size]
        direct.products.prior.chances[:] = dictionary.product_chances(direct.kinds)
        direct.diffuse_root[:] = spreads.diffuse_root * math.sqrt(1 - strength)


def common_chance(problem: Problem, strength: float) -> float:
    """The prior's, if the exposures' first component is among the atoms."""
    return problem.priors.common_chance(strength) * (len(problem.blends) > problem.blends.shape[1])


def count_priors(problem: Problem) -> tuple[Count, Count]:
    """The priors of the number of single effects in a group, and among the products."""
    model, priors, dictionary = problem.model, problem.priors, problem.layout.dictionary
    mains = (dictionary.exposures + 1) * model.has_single_effects
    products = len(dictionary.products) if mains and model.interaction_rank else 0
    return priors.mains.at_most(mains), priors.products.at_most(products)
