"""The prior of the diffuse product, which keeps open the interactions that data cannot rule out.

Products of correlated exposures stand in for one another. Where dozens fit alike, each has too
little probability for its interval to reach the value that it would have, under any sparse prior.
The diffuse product's sides are random in whitened exposures, as in Zellner's g-prior. So it adds
too little to the outcome to be detected, and most to the coefficients that are least identified.
"""

import numpy as np
from scipy.special import expit, logsumexp, softmax

from lifecourse.methods.lowfr.problem import Problem
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import Outcome

RIDGE = 0.01  # added to the correlation matrix, which can be singular
CERTAIN = 0.05  # with less than this left for the other products, the likeliest is the one


def diffuse_root(problem: Problem, atoms: Floats, variances: Floats) -> Floats:
    """From standard normals to the atoms' weights in a side, for a product of variance 1."""
    timed = problem.layout.dictionary.timed
    sds = np.sqrt(variances[timed])
    correlation = np.atleast_2d(np.cov(atoms[timed])) / sds / sds[:, None]
    values, vectors = np.linalg.eigh(correlation)
    root = np.zeros((timed.size, len(atoms)))
    root[:, timed] = (vectors / np.sqrt(values + RIDGE)) @ vectors.T / sds
    return root / np.sqrt(np.sum(values / (values + RIDGE)))


def doubt(problem: Problem, outcome: Outcome, atoms: Floats, variances: Floats) -> float:
    """From 0 to 1: how far the data suggest that a pair interacts, without saying which.

    It comes from each product's score test against a linear fit, at even odds that there is one.
    `variances` are the products'. With no such doubt, the diffuse product would only add width.
    """
    dictionary, priors, weights = problem.layout.dictionary, problem.priors, outcome.weights
    linear = np.vstack([problem.covariates, atoms[dictionary.timed]])
    gram = (linear * weights) @ linear.T
    gram += np.diag(np.diag(gram)) * RIDGE * len(gram) / weights.size
    slopes = np.linalg.lstsq(gram, linear @ (weights * outcome.response))[0]
    pulls = weights * (outcome.response - slopes @ linear)
    pulls -= weights * pulls.sum() / weights.sum()
    scores = dictionary.product_sums((atoms * pulls) @ atoms.T)
    squares, slab = scores**2 / (variances * (pulls @ pulls) + 1e-300), priors.marginal_slab**2
    evidence = (squares * slab / (1 + slab) - np.log1p(slab)) / 2
    chances = dictionary.product_chances(priors.kinds(0.0))
    evidence += np.log(chances)
    others = 1 - softmax(evidence).max()
    return float(expit(logsumexp(evidence)) * min(others / CERTAIN, 1))
