"""Regressions of what the sampler's draws leave, on effects that its model lacks."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from lifecourse.methods.lowfr.forms import Form
from lifecourse.methods.lowfr.polynomial import Polynomial
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.methods.lowfr.regressors import weighted_gram
from lifecourse.numerics.arrays import Floats, Integers, divide
from lifecourse.regression.design_effects import row_scores

SCALES = np.geomspace(0.003, 30, 80)  # the grid of a scale's posterior
FLAT = 1e-12  # of the largest information: a direction with less has none


class Ridge(NamedTuple):
    """The posterior of effects that are normal with one half-Cauchy scale."""

    axes: Floats  # effects by axes, which are independent given the scale
    information: Floats  # by axis, like the next
    scores: Floats
    chances: Floats  # of `SCALES`

    @classmethod
    def of(
        cls, gram: Floats, scores: Floats, median: float, seen: float = 1.0, fitted: int = 0
    ) -> Self:
        """Residuals show the share `seen` of their size, and none on the best `fitted` axes."""
        information, axes = np.linalg.eigh(gram)
        heard = information > FLAT * information[-1]
        information, scores = information * heard, scores @ axes * heard
        shown = (seen * SCALES[:, None]) ** 2
        evidence = shown * scores**2 / (1 + shown * information) - np.log1p(shown * information)
        evidence = evidence[:, : scores.size - fitted].sum(axis=1) / 2
        chances = softmax(evidence + np.log(SCALES / (median**2 + SCALES**2)))
        return cls(axes, information, scores, chances)

    def mean(self) -> Floats:
        along = self.scores / (SCALES[:, None] ** -2 + self.information)
        return np.asarray(self.axes @ (self.chances @ along))

    def draw(self, excess: Floats, rng: Generator) -> Floats:
        """A row for each of `excess`, by which a draw of the sampler's exceeds their mean."""
        scales = rng.choice(SCALES, (len(excess), 1), p=self.chances)
        variances = 1 / (scales**-2 + self.information)
        noise = rng.standard_normal(variances.shape) @ self.axes  # so their signs change no draw
        means = variances * (self.scores - self.information * (excess @ self.axes))
        return np.asarray((means + np.sqrt(variances) * noise) @ self.axes.T)


def mean_fit(problem: Problem, polynomial: Polynomial) -> Floats:
    """Each subject's part of the linear predictor, averaged over the draws."""
    gamma = polynomial.mean_gamma
    average = Polynomial(
        polynomial.coefficients.mean(axis=0, keepdims=True),
        polynomial.slopes.mean(axis=0, keepdims=True),
        [Form(np.eye(len(gamma))[None], gamma[None])],
    )
    return average.mean(problem.covariates, problem.modifiers, problem.gaps, problem.moments)[0]


def regress(
    problem: Problem,
    predictors: Iterable[tuple[Integers, Floats]],
    fitted: Floats,
    intercepts: Floats,
    added: Floats | float = 0.0,
) -> tuple[Floats, Floats, Floats]:
    """The predictors' Gram matrix and scores, and their slopes on what gives way to them.

    That is the covariates, and the exposures in the time basis. The `predictors` come in batches
    of subjects. The `intercepts` are any clusters', and a link is linearised `added` past `fitted`.
    """
    likelihood, response = problem.likelihood, problem.likelihood.response
    if not response.family.ratio:
        response = replace(response, values=problem.outcome, offset=None)
    linear = fitted + added + likelihood.centre
    linear += intercepts[likelihood.clusters] if intercepts.size else 0
    scores, weights = row_scores(response, response.expected(linear))
    exposures = problem.moments[: fitted.size] @ problem.layout.smoother.T
    rows = np.column_stack([problem.covariates.T, exposures, divide(scores, weights) + added])
    grams = (weighted_gram(np.c_[rows[some], each], weights[some]) for some, each in predictors)
    gram, given = np.asarray(sum(grams)), rows.shape[1] - 1
    sizes = np.sqrt(gram.diagonal()[:given, None]) + FLAT  # for unstandardised data
    scaled = gram[:given] / sizes
    slopes = np.linalg.lstsq(scaled[:, :given] / sizes.T, scaled[:, given:], FLAT)[0] / sizes
    left = gram[given:, given:] - gram[given:, :given] @ slopes
    return left[1:, 1:], left[0, 1:], slopes[:, 1:]
