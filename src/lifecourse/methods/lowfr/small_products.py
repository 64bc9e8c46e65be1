"""A small normal effect on every product, for the interactions that the sampler's model lacks.

A large study pins down low-rank and single products so well that their intervals would miss a
truth of any other form. So what the mean fit leaves is regressed on all the products, under one
learned scale, and the answer tends to least squares' where the data call for it.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from lifecourse.methods.lowfr.forms import Form
from lifecourse.methods.lowfr.layout import Layout
from lifecourse.methods.lowfr.polynomial import Polynomial
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.methods.lowfr.regressors import expected_products, weighted_gram
from lifecourse.numerics.arrays import Floats, Integers, divide
from lifecourse.regression.design_effects import row_scores
from lifecourse.sampling.runner import Draw

MIN_SUBJECTS, MAX_PRODUCTS = 1_000, 4_200
SCALES = np.geomspace(0.003, 30, 80)  # the grid of its posterior
SEEN = 0.5  # of their size, in the residuals: single products have taken the clearest already
FLAT = 1e-12  # of the largest information: a direction with less has none


def has_small_products(problem: Problem) -> bool:
    model, count = problem.model, math.comb(len(problem.layout.smoother) + 1, 2)
    wanted = model.has_single_effects and model.standardize and model.interaction_rank > 0
    return wanted and count <= MAX_PRODUCTS and problem.outcome.size >= max(MIN_SUBJECTS, 2 * count)


@dataclass(frozen=True)
class SmallProducts:
    """Their posterior, in which the `axes` are independent given the scale."""

    units: Floats  # of each product's prior SD
    axes: Floats  # products by axes
    information: Floats  # by axis, like the next
    scores: Floats
    chances: Floats  # of `SCALES`
    overlaps: Floats  # the products' slopes on the covariates and the exposures, which give way
    timed: Integers  # those exposures' places among the direct effects

    @classmethod
    def given(cls, problem: Problem, polynomial: Polynomial, intercepts: Floats) -> Self:
        """The sampler's draws, and one draw of any clusters' `intercepts`."""
        layout, priors = problem.layout, problem.priors
        gram = _gram(problem, polynomial, intercepts)
        linear = len(problem.covariates) + len(layout.smoother)
        overlaps = np.linalg.lstsq(gram[:linear, :linear], gram[:linear, linear:], FLAT)[0]
        left = gram[linear:, linear:] - gram[linear:, :linear] @ overlaps
        squares = _pair_squares(layout, polynomial.mean_gamma)
        units = np.sqrt(squares + priors.small_products_floor * squares.mean())
        information, axes = np.linalg.eigh(left[1:, 1:] * units * units[:, None])
        heard = information > FLAT * information[-1]
        information, scores = information * heard, (left[0, 1:] * units) @ axes * heard
        # The sampler has already fitted the best informed axes, so they say nothing of the scale.
        fitted = min(priors.products.slots + problem.factors**2, units.size // 3)
        seen = (SEEN * SCALES[:, None]) ** 2
        evidence = seen * scores**2 / (1 + seen * information) - np.log1p(seen * information)
        prior = SCALES / (priors.small_products_scale**2 + SCALES**2)
        chances = softmax(evidence[:, : units.size - fitted].sum(axis=1) / 2 + np.log(prior))
        found = units, axes, information, scores, chances
        return cls(*found, overlaps[:, 1:], layout.dictionary.timed)

    def added_to(self, draws: Draw, rng: Generator) -> Draw:
        """`draws` are chains by draws by anything."""
        *shape, terms = draws["coefficients"].shape
        variances = 1 / (rng.choice(SCALES, (*shape, 1), p=self.chances) ** -2 + self.information)
        noise = rng.standard_normal(variances.shape) @ self.axes  # so their signs change no draw
        products = (variances * self.scores + np.sqrt(variances) * noise) @ self.axes.T * self.units
        shifts, direct = products @ self.overlaps.T, draws["direct"].copy()
        direct[..., 0, self.timed] -= shifts[..., terms:]
        coefficients = draws["coefficients"] - shifts[..., :terms]
        return draws | {"coefficients": coefficients, "direct": direct, "small_products": products}


def _gram(problem: Problem, polynomial: Polynomial, intercepts: Floats) -> Floats:
    """Of the covariates, the exposures, the mean fit's working residual, and the products."""
    likelihood, gamma = problem.likelihood, polynomial.mean_gamma
    average = Polynomial(
        polynomial.coefficients.mean(axis=0, keepdims=True),
        polynomial.slopes.mean(axis=0, keepdims=True),
        [Form(np.eye(len(gamma))[None], gamma[None])],
    )
    fitted = average.mean(problem.covariates, problem.modifiers, problem.gaps, problem.moments)[0]
    fitted += likelihood.centre + (intercepts[likelihood.clusters] if intercepts.size else 0)
    response = likelihood.response
    if not response.family.ratio:
        response = replace(response, values=problem.outcome, offset=None)
    scores, weights = row_scores(response, response.expected(fitted))
    columns = problem.moments @ problem.layout.smoother.T
    rows = np.column_stack([problem.covariates.T, columns[: fitted.size], divide(scores, weights)])
    batches = expected_products(problem, columns, np.arange(fitted.size))
    grams = (weighted_gram(np.hstack([rows[some], each]), weights[some]) for some, each in batches)
    return np.asarray(sum(grams))


def _pair_squares(layout: Layout, gamma: Floats) -> Floats:
    """For each product, the mean square of the effects of all its two exposures' products."""
    size, columns = len(layout.exposures), layout.basis.shape[1]
    back = np.linalg.pinv(layout.smoother)
    effects = (back.T @ gamma @ back) * (2 - np.eye(size * columns))
    squares = (effects**2).reshape(size, columns, size, columns).mean(axis=(1, 3))
    first, second = np.triu_indices(size * columns)
    return np.asarray(squares[first // columns, second // columns])
