"""Chains with one coefficient per main effect and product: normal, correlated or horseshoe.

Each prior is a set of independent normal coefficients in *groups* that share a variance. The
correlated prior gets there by adding a predictor for the part that an exposure's (or a pair's)
coefficients have in common. Group variances move with the coefficients integrated out.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular

from lifecourse.methods.lowfr.chains import estimated_moments, start_outcome
from lifecourse.methods.lowfr.kernels.gaps import pool
from lifecourse.methods.lowfr.model import QuadraticRegression
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.sampling.outcome import update_outcome, whiten
from lifecourse.sampling.runner import Draw

SWEEPS_PER_DRAW = 2


@dataclass(frozen=True)
class Predictors:
    rows: Floats  # covariates, main effects, products, then any shared parts
    sizes: list[int]  # of the groups, in that order
    sharing: Integers  # for the correlated prior, each effect's shared predictor


def build_predictors(problem: Problem) -> Predictors:
    assert isinstance(problem.model, QuadraticRegression)
    layout, subjects = problem.layout, problem.outcome.size
    x = layout.smoother @ estimated_moments(problem).T
    first, second = np.triu_indices(len(x) if problem.model.interaction_rank else 0)
    products = np.empty((len(first), subjects))
    for row, (a, b) in enumerate(zip(first, second, strict=True)):
        pool(problem.gaps, x[a] * x[b], products[row])
    effects = np.vstack([x[:, :subjects], products])
    if problem.model.prior != "correlated":
        sizes = [len(problem.covariates), len(effects)]
        return Predictors(np.vstack([problem.covariates, effects]), sizes, np.empty(0, int))
    count, exposure = len(layout.exposures), np.arange(len(x)) // layout.basis.shape[1]
    pair = np.unique(exposure[first] * count + exposure[second], return_inverse=True)[1]
    sharing = np.append(exposure, count + pair)
    shared = np.zeros((sharing.max() + 1, subjects))
    np.add.at(shared, sharing, effects)
    sizes = [len(problem.covariates), len(x), len(products), count, len(shared) - count]
    return Predictors(np.vstack([problem.covariates, effects, shared]), sizes, sharing)


class DenseChain:
    def __init__(self, problem: Problem, predictors: Predictors, rng: Generator) -> None:
        assert isinstance(problem.model, QuadraticRegression)
        self.prior, self.priors = problem.model.prior, problem.priors
        self.predictors, self.rng, self.outcome = predictors, rng, start_outcome(problem)
        self.local = np.ones(len(predictors.rows))
        # The log variance of each group after the covariates.
        self.log_variances = rng.normal(-4, 1, len(predictors.sizes) - 1)
        if self.prior == "normal":
            self.log_variances[:] = math.log(self.priors.coefficient_variance)
        self.steps, self.sweeps = np.ones(self.log_variances.size), 0
        self.coefficients = np.zeros(len(predictors.rows))

    def compile(self) -> None:
        whiten(self.outcome, np.zeros((1, self.outcome.values.size)))

    def draw(self, tuning: bool) -> Draw:
        for _ in range(SWEEPS_PER_DRAW):
            self._sweep(tuning)
        first, sharing = self.predictors.sizes[0], self.predictors.sharing
        effects = self.coefficients[first:]
        if sharing.size:
            effects = effects[: sharing.size] + effects[sharing.size :][sharing]
        return {
            "coefficients": self.coefficients[:first].copy(),
            "effects": effects.copy(),
            "outcome": self.outcome.parameters.copy(),
        }

    def _sweep(self, tuning: bool) -> None:
        rng, sizes = self.rng, self.predictors.sizes
        rows = np.vstack([self.predictors.rows, self.outcome.response])
        whiten(self.outcome, rows)
        rows[:-1] *= np.sqrt(self.local)[:, None]
        block = _GaussianBlock(rows[:-1], rows[-1], sizes)
        density, root = self._score(block, self.log_variances)
        self.sweeps += 1
        for group in range(0 if self.prior == "normal" else self.steps.size):
            proposal = self.log_variances.copy()
            proposal[group] += self.steps[group] * rng.standard_normal()
            proposed, proposed_root = self._score(block, proposal)
            if accepted := proposed - density > -rng.standard_exponential():
                self.log_variances, density, root = proposal, proposed, proposed_root
            self.steps[group] *= math.exp(tuning * (accepted - 0.44) / math.sqrt(self.sweeps))
        draw = block.draw(rng, self._variances(self.log_variances), root)
        self.coefficients = draw * np.sqrt(self.local)
        if self.prior == "horseshoe":
            self._update_local_variances()
        update_outcome(rng, self.outcome, self.coefficients @ self.predictors.rows)

    def _variances(self, log_variances: Floats) -> Floats:
        return np.append(self.priors.coefficient_variance, np.exp(log_variances))

    def _score(self, block: "_GaussianBlock", log_variances: Floats) -> tuple[float, Floats]:
        """The log posterior of the groups' log variances, and the factorisation behind it."""
        evidence, root = block.evidence(self._variances(log_variances))
        if self.prior == "horseshoe":  # the square of a half-Cauchy
            relative = log_variances[0] - 2 * math.log(self.priors.horseshoe_scale)
            evidence += relative / 2 - np.logaddexp(0, relative)
        elif self.prior == "correlated":  # v (1 - psi) and v psi: v inverse-gamma, psi uniform
            shape, rate = self.priors.correlated_variance
            total = np.exp(log_variances[:2]) + np.exp(log_variances[2:])
            evidence += log_variances.sum() - ((shape + 2) * np.log(total) + rate / total).sum()
        return evidence, root

    def _update_local_variances(self) -> None:
        """Slice sampling of each half-Cauchy scale (Polson, Scott and Windle 2014)."""
        first = self.predictors.sizes[0]
        rate = self.coefficients[first:] ** 2 / (2 * math.exp(self.log_variances[0]))
        height, quantile = 1 - self.rng.random((2, rate.size))
        bound = (1 + 1 / self.local[first:]) / height - 1
        self.local[first:] = rate / -np.log1p(quantile * np.expm1(-rate * bound))


class _GaussianBlock:
    """Coefficients under unit noise, worked out among predictors or subjects: the fewer."""

    def __init__(self, rows: Floats, response: Floats, sizes: list[int]) -> None:
        self.rows, self.response, self.sizes = rows, response, sizes
        self.wide = len(rows) > response.size
        if self.wide:
            self.grams = np.array([part.T @ part for part in np.split(rows, np.cumsum(sizes)[:-1])])
        else:
            self.grams, self.cross = rows @ rows.T, rows @ response

    def evidence(self, variances: Floats) -> tuple[float, Floats]:
        scales = np.sqrt(np.repeat(variances, self.sizes))
        if self.wide:
            matrix, vector = np.tensordot(variances, self.grams, 1), self.response
        else:
            matrix, vector = self.grams * scales * scales[:, None], self.cross * scales
        matrix.flat[:: len(matrix) + 1] += 1
        try:
            root = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            return -math.inf, matrix
        solved = solve_triangular(root, vector, lower=True, check_finite=False)
        return (-0.5 if self.wide else 0.5) * (solved @ solved) - np.log(np.diag(root)).sum(), root

    def draw(self, rng: Generator, variances: Floats, root: Floats) -> Floats:
        """Correct a draw from the prior by what it leaves unexplained (Bhattacharya 2016)."""
        scales = np.sqrt(np.repeat(variances, self.sizes))
        prior = scales * rng.standard_normal(scales.size)
        miss = self.response - prior @ self.rows - rng.standard_normal(self.response.size)
        miss = miss if self.wide else scales * (self.rows @ miss)
        for transpose in "NT":
            miss = solve_triangular(root, miss, transpose, lower=True, check_finite=False)
        return prior + scales * (scales * (self.rows @ miss) if self.wide else miss)
