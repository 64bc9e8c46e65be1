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

from lifecourse.methods.lowfr.kernels.gaps import membership
from lifecourse.methods.lowfr.kernels.horseshoe import update_local_variances
from lifecourse.methods.lowfr.model import QuadraticRegression
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.methods.lowfr.start import start_outcome
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.augmentation import VARIANCE, update_outcome, whiten
from lifecourse.sampling.runner import Draw


@dataclass(frozen=True)
class Predictors:
    rows: Floats  # covariates, main effects, products, then any shared parts
    sizes: list[int]  # of the groups, in that order
    sharing: Integers  # for the correlated prior, each effect's shared predictor


def build_predictors(problem: Problem) -> Predictors:
    assert isinstance(problem.model, QuadraticRegression)
    layout, subjects = problem.layout, problem.outcome.size
    x = layout.smoother @ problem.moments.T
    first, second = np.triu_indices(len(x) if problem.model.interaction_rank else 0)
    products, counts_for = np.empty((len(first), subjects)), membership(problem.gaps)
    for row, (a, b) in enumerate(zip(first, second, strict=True)):
        products[row] = counts_for @ (x[a] * x[b])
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
        self.log_variances = rng.normal(-6, 1, len(predictors.sizes) - 1)
        self.log_variances[2:] += 4  # the correlated prior has a poor mode where little is shared
        if self.prior == "normal":
            self.log_variances[:] = math.log(self.priors.coefficient_variance)
        self.steps, self.sweeps = np.ones(self.log_variances.size + 1), 0
        self.moving = [] if self.prior == "normal" else list(range(self.log_variances.size))
        # With more predictors than subjects, the noise hardly moves given the coefficients.
        if not problem.study.family.ratio and not problem.model.cluster:
            self.moving.append(-1)
        self.coefficients = np.zeros(len(predictors.rows))

    def compile(self) -> None:
        whiten(self.outcome, np.zeros((1, self.outcome.values.size)))

    def draw(self, tuning: bool) -> Draw:
        for _ in range(2 if self.prior == "horseshoe" else 1):  # its local scales mix slowly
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

    def unpack(self, draws: Draw) -> Draw:
        return draws

    def _sweep(self, tuning: bool) -> None:
        rng, sizes = self.rng, self.predictors.sizes
        rows = np.vstack([self.predictors.rows, self.outcome.response])
        whiten(self.outcome, rows)
        block = _GaussianBlock(rows[:-1] * np.sqrt(self.local)[:, None], rows[-1], sizes)

        # The last of these is the log of a factor on the noise's variance.
        state = np.append(self.log_variances, 0.0)
        density, root = self._score(block, state)
        self.sweeps += 1
        for moved in self.moving:
            proposal = state.copy()
            proposal[moved] += self.steps[moved] * rng.standard_normal()
            proposed, proposed_root = self._score(block, proposal)
            if accepted := proposed - density > -rng.standard_exponential():
                state, density, root = proposal, proposed, proposed_root
            self.steps[moved] *= math.exp(tuning * (accepted - 0.44) / math.sqrt(self.sweeps))
        self.log_variances, noise = state[:-1], math.exp(state[-1])
        self.outcome.parameters[VARIANCE] *= noise
        self.outcome.weights[:] /= noise

        draw = block.draw(rng, self._variances(self.log_variances), noise, root)
        self.coefficients = draw * np.sqrt(self.local)
        if self.prior == "horseshoe":
            rows /= math.sqrt(noise)
            residuals = rows[-1] - self.coefficients @ rows[:-1]
            effects = slice(sizes[0], len(draw))
            values, shared = self.coefficients[effects], math.exp(self.log_variances[0])
            update_local_variances(
                rng, rows[effects], residuals, values, self.local[effects], shared
            )
        update_outcome(rng, self.outcome, self.coefficients @ self.predictors.rows)

    def _variances(self, log_variances: Floats) -> Floats:
        return np.append(self.priors.coefficient_variance, np.exp(log_variances))

    def _score(self, block: "_GaussianBlock", state: Floats) -> tuple[float, Floats]:
        """The log posterior of the log variances, and the factorisation behind it."""
        log_variances, noise, priors = state[:-1], math.exp(state[-1]), self.outcome.priors
        evidence, root = block.evidence(self._variances(log_variances), noise)
        variance = noise * self.outcome.parameters[VARIANCE]
        shape = priors.variance_shape + (self.outcome.case_weights - 1).sum() / 2
        evidence -= shape * state[-1] + priors.variance_rate / variance
        if self.prior == "horseshoe":  # the square of a half-Cauchy
            relative = log_variances[0] - 2 * math.log(self.priors.horseshoe_scale)
            evidence += relative / 2 - np.logaddexp(0, relative)
        elif self.prior == "correlated":  # v (1 - psi) and v psi: v inverse-gamma, psi uniform
            shape, rate = self.priors.correlated_variance
            total = np.exp(log_variances[:2]) + np.exp(log_variances[2:])
            evidence += log_variances.sum() - ((shape + 2) * np.log(total) + rate / total).sum()
        return evidence, root


class _GaussianBlock:
    """Coefficients under independent noise, worked out among predictors or subjects: the fewer."""

    def __init__(self, rows: Floats, response: Floats, sizes: list[int]) -> None:
        self.rows, self.response, self.sizes = rows, response, sizes
        self.wide = len(rows) > response.size
        if self.wide:
            self.grams = np.array([part.T @ part for part in np.split(rows, np.cumsum(sizes)[:-1])])
        else:
            self.grams, self.cross = rows @ rows.T, rows @ response

    def evidence(self, variances: Floats, noise: float) -> tuple[float, Floats]:
        variances = variances / noise
        if self.wide:
            matrix, vector = np.tensordot(variances, self.grams, 1), self.response
        else:
            scales = np.sqrt(np.repeat(variances, self.sizes))
            matrix, vector = self.grams * scales * scales[:, None], self.cross * scales
        matrix.flat[:: len(matrix) + 1] += 1
        try:
            root = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            return -math.inf, matrix
        solved = solve_triangular(root, vector, lower=True, check_finite=False)
        distance = solved @ solved if self.wide else self.response @ self.response - solved @ solved
        volume = np.log(np.diag(root)).sum() + 0.5 * self.response.size * math.log(noise)
        return -0.5 * distance / noise - volume, root

    def draw(self, rng: Generator, variances: Floats, noise: float, root: Floats) -> Floats:
        """Correct a draw from the prior by what it leaves unexplained."""
        scales, sd = np.sqrt(np.repeat(variances / noise, self.sizes)), math.sqrt(noise)
        prior = sd * scales * rng.standard_normal(scales.size)
        miss = self.response - prior @ self.rows - sd * rng.standard_normal(self.response.size)
        miss = miss if self.wide else scales * (self.rows @ miss)
        for transpose in "NT":
            miss = solve_triangular(root, miss, transpose, lower=True, check_finite=False)
        return prior + scales * (scales * (self.rows @ miss) if self.wide else miss)
