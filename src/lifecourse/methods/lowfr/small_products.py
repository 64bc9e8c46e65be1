"""A small normal effect on every product, for the interactions that the sampler's model lacks.

A large study pins down low-rank and single products so well that their intervals would miss a
truth of any other form. So what each draw leaves is regressed on all the products, under one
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
from lifecourse.numerics.arrays import Floats, divide
from lifecourse.regression.augmentation import cluster_means
from lifecourse.regression.design_effects import row_scores
from lifecourse.sampling.runner import Draw

MIN_SUBJECTS, MAX_PRODUCTS = 1_000, 4_200
SCALES = np.geomspace(0.003, 30, 80)  # the grid of its posterior
# The share of their size that shows in the residuals, once the sampler has taken the clearest.
SEEN = 0.5, 0.23  # if few pairs interact, and if many do
SHARES = 0.2, 0.35  # of the pairs, which count as few and as many
FLAT = 1e-12  # of the largest information: a direction with less has none


def has_small_products(problem: Problem) -> bool:
    model, count = problem.model, math.comb(len(problem.layout.smoother) + 1, 2)
    wanted = model.has_single_effects and model.standardize and model.interaction_rank > 0
    return wanted and count <= MAX_PRODUCTS and problem.outcome.size >= max(MIN_SUBJECTS, 2 * count)


@dataclass(frozen=True)
class SmallProducts:
    """Their posterior, in which the `axes` are independent given the scale."""

    layout: Layout
    centre: Floats  # the mean fit's effects, at which the scores were taken
    units: Floats  # of each product's prior SD
    axes: Floats  # products by axes
    information: Floats  # by axis, like the next
    scores: Floats
    chances: Floats  # of `SCALES`
    overlaps: Floats  # the products' slopes on the covariates and the exposures, which give way

    @classmethod
    def given(cls, problem: Problem, polynomial: Polynomial, intercepts: Floats) -> Self:
        """The sampler's draws, and one draw of any clusters' `intercepts`."""
        layout, priors = problem.layout, problem.priors
        gram = _gram(problem, polynomial, intercepts)
        linear = len(problem.covariates) + len(layout.smoother)
        overlaps = np.linalg.lstsq(gram[:linear, :linear], gram[:linear, linear:], FLAT)[0]
        left = gram[linear:, linear:] - gram[linear:, :linear] @ overlaps
        centre = _effects(layout, polynomial).mean(axis=0)
        squares = _pair_squares(layout, centre)
        # Where many interact, the fit holds only the few sums of them that the data identify.
        share = squares.mean() ** 2 / (squares**2).mean()
        floor = np.interp(share, SHARES, np.sqrt(priors.small_products_floors)) ** 2
        units = np.sqrt(squares + floor * squares.mean())
        information, axes = np.linalg.eigh(left[1:, 1:] * units * units[:, None])
        heard = information > FLAT * information[-1]
        information, scores = information * heard, (left[0, 1:] * units) @ axes * heard
        # The sampler has already fitted the best informed axes, so they say nothing of the scale.
        fitted = min(priors.products.slots + problem.factors**2, units.size // 3)
        seen = (np.interp(share, SHARES, SEEN) * SCALES[:, None]) ** 2
        evidence = seen * scores**2 / (1 + seen * information) - np.log1p(seen * information)
        prior = SCALES / (priors.small_products_scale**2 + SCALES**2)
        chances = softmax(evidence[:, : units.size - fitted].sum(axis=1) / 2 + np.log(prior))
        return cls(layout, centre, units, axes, information, scores, chances, overlaps[:, 1:])

    def added_to(self, draws: Draw, polynomial: Polynomial, rng: Generator) -> Draw:
        """A draw given each of the sampler's, which are chains by draws by anything."""
        *shape, terms = draws["coefficients"].shape
        excess = (_effects(self.layout, polynomial) - self.centre) / self.units @ self.axes
        scales = rng.choice(SCALES, (math.prod(shape), 1), p=self.chances)
        variances = 1 / (scales**-2 + self.information)
        noise = rng.standard_normal(variances.shape) @ self.axes  # so their signs change no draw
        along = variances * (self.scores - self.information * excess) + np.sqrt(variances) * noise
        products = (along @ self.axes.T * self.units).reshape(*shape, -1)
        shifts, direct = products @ self.overlaps.T, draws["direct"].copy()
        direct[..., 0, self.layout.dictionary.timed] -= shifts[..., terms:]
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


def _effects(layout: Layout, polynomial: Polynomial) -> Floats:
    """Draws by products of two columns of the time basis, from the form's values at their sums."""
    columns = np.linalg.pinv(layout.smoother).T
    first, second = np.triu_indices(len(columns))
    values = polynomial.quadratic(columns[first] + columns[second])
    squares = values[:, first == second] / 4
    return np.asarray((values - squares[:, first] - squares[:, second]) / (1 + (first == second)))


def _pair_squares(layout: Layout, effects: Floats) -> Floats:
    """For each product, the mean square of the effects of all its two exposures' products."""
    first, second = np.array(np.triu_indices(len(layout.smoother))) // layout.basis.shape[1]
    pairs = np.unique(first * len(layout.exposures) + second, return_inverse=True)[1]
    return cluster_means(pairs, effects**2)[pairs]
