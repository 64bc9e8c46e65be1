"""A small normal effect on every product, for the interactions that the sampler's model lacks.

A large study pins down low-rank and single products so well that their intervals would miss a
truth of any other form. So what each draw leaves is regressed on the products, under one
learned scale, and the answer tends to least squares' where the data call for it. If the products
are too many, those of the pairs that interact most are taken.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from lifecourse.methods.lowfr.forms import Form, Products
from lifecourse.methods.lowfr.layout import Layout
from lifecourse.methods.lowfr.polynomial import Polynomial
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.methods.lowfr.regressors import expected_products, weighted_gram
from lifecourse.numerics.arrays import Floats, Integers, divide
from lifecourse.regression.augmentation import cluster_means
from lifecourse.regression.design_effects import row_scores
from lifecourse.sampling.runner import Draw

MIN_SUBJECTS, MAX_PRODUCTS = 500, 8_000
SCALES = np.geomspace(0.003, 30, 80)  # the grid of its posterior
# The share of their size that shows in the residuals, once the sampler has taken the clearest.
SEEN = 0.5, 0.23  # if few pairs interact, and if many do
SHARES = 0.2, 0.35  # of the pairs, which count as few and as many
FLAT = 1e-12  # of the largest information: a direction with less has none


def has_small_products(problem: Problem) -> bool:
    model = problem.model
    wanted = model.has_single_effects and model.interaction_rank > 0
    return wanted and problem.outcome.size >= MIN_SUBJECTS


@dataclass(frozen=True)
class SmallProducts:
    """Their posterior, in which the `axes` are independent given the scale."""

    layout: Layout
    places: Integers  # of the products, in the order of `np.triu_indices`
    centre: Floats  # the mean fit's effects, at which the scores were taken
    units: Floats  # of each product's prior SD
    axes: Floats  # products by axes
    information: Floats  # by axis, like the next
    scores: Floats
    chances: Floats  # of `SCALES`
    overlaps: Floats  # the products' slopes on the covariates and the exposures, which give way

    @classmethod
    def given(cls, problem: Problem, polynomial: Polynomial, intercepts: Floats) -> "SmallProducts":
        """The sampler's draws, and one draw of any clusters' `intercepts`."""
        layout, priors, likelihood = problem.layout, problem.priors, problem.likelihood
        first, second = np.triu_indices(len(layout.smoother))
        inverse = np.linalg.pinv(layout.smoother)
        centre = (inverse.T @ polynomial.mean_gamma @ inverse)[first, second]
        centre *= 1 + (first != second)
        squares = _pair_squares(layout, centre)
        count = min(MAX_PRODUCTS, problem.outcome.size // 2)
        places = np.sort(np.argsort(-squares, kind="stable")[:count])
        # Where many interact, the fit holds only the few sums of them that the data identify.
        share = squares.mean() ** 2 / (squares**2).mean()
        floor = np.interp(share, SHARES, np.sqrt(priors.small_products_floors)) ** 2
        units = np.sqrt(squares + floor * squares.mean())[places]
        # The sampler has already fitted the best informed axes, so they say nothing of the scale.
        rest = units.size - min(priors.products.slots + problem.factors**2, units.size // 3)
        seen = (np.interp(share, SHARES, SEEN) * SCALES[:, None]) ** 2
        prior = np.log(SCALES / (priors.small_products_scale**2 + SCALES**2))
        fitted = _mean(problem, _average(polynomial)) + likelihood.centre
        fitted += intercepts[likelihood.clusters] if intercepts.size else 0

        def newton_step(added: Floats) -> SmallProducts:
            left, overlaps = _regress(problem, places, fitted, added)
            information, axes = np.linalg.eigh(left[1:, 1:] * units * units[:, None])
            heard = information > FLAT * information[-1]
            information, scores = information * heard, (left[0, 1:] * units) @ axes * heard
            evidence = seen * scores**2 / (1 + seen * information) - np.log1p(seen * information)
            chances = softmax(evidence[:, :rest].sum(axis=1) / 2 + prior)
            found = axes, information, scores, chances, overlaps[:, 1:]
            return cls(layout, places, centre[places], units, *found)

        found = newton_step(0 * fitted)
        return newton_step(found._mean_part(problem)) if problem.study.family.ratio else found

    def added_to(self, draws: Draw, polynomial: Polynomial, rng: Generator) -> Draw:
        """A draw given each of the sampler's, which are chains by draws by anything."""
        *shape, terms = draws["coefficients"].shape
        excess = (self._effects(polynomial) - self.centre) / self.units @ self.axes
        scales = rng.choice(SCALES, (math.prod(shape), 1), p=self.chances)
        variances = 1 / (scales**-2 + self.information)
        noise = rng.standard_normal(variances.shape) @ self.axes  # so their signs change no draw
        along = variances * (self.scores - self.information * excess) + np.sqrt(variances) * noise
        products = (along @ self.axes.T * self.units).reshape(*shape, -1)
        shifts, direct = products @ self.overlaps.T, draws["direct"].copy()
        direct[..., 0, self.layout.dictionary.timed] -= shifts[..., terms:]
        coefficients = draws["coefficients"] - shifts[..., :terms]
        draws = draws | {"coefficients": coefficients, "direct": direct, "small_products": products}
        if self.places.size < math.comb(len(self.layout.smoother) + 1, 2):
            draws["small_product_places"] = np.broadcast_to(1.0 * self.places, products.shape)
        return draws

    def _effects(self, polynomial: Polynomial) -> Floats:
        """Draws by products of two columns of the time basis, from the form at their sums."""
        columns = np.linalg.pinv(self.layout.smoother).T
        first, second = np.array(np.triu_indices(len(columns)))[:, self.places]
        sums, squares = map(polynomial.quadratic, (columns[first] + columns[second], columns))
        return np.asarray((sums - squares[:, first] - squares[:, second]) / (1 + (first == second)))

    def _mean_part(self, problem: Problem) -> Floats:
        """What they add to each subject's linear predictor, at the mean fit."""
        along = self.chances @ (self.scores / (SCALES[:, None] ** -2 + self.information))
        products, smoother = self.axes @ along * self.units, self.layout.smoother
        shifts, terms = -self.overlaps @ products, len(problem.covariates)
        slopes = np.eye(len(problem.modifiers), 1) * (shifts[terms:] @ smoother)
        part = Products.of_columns(smoother, products[None], 1.0 * self.places[None])
        return _mean(problem, Polynomial(shifts[None, :terms], slopes[None], [part]))


def _average(polynomial: Polynomial) -> Polynomial:
    gamma = polynomial.mean_gamma
    return Polynomial(
        polynomial.coefficients.mean(axis=0, keepdims=True),
        polynomial.slopes.mean(axis=0, keepdims=True),
        [Form(np.eye(len(gamma))[None], gamma[None])],
    )


def _mean(problem: Problem, polynomial: Polynomial) -> Floats:
    return polynomial.mean(problem.covariates, problem.modifiers, problem.gaps, problem.moments)[0]


def _regress(
    problem: Problem, places: Integers, fitted: Floats, added: Floats
) -> tuple[Floats, Floats]:
    """The working residual from `fitted`, and the products, on the covariates and the exposures.

    Returns the Gram matrix of what is left, and the slopes. A link is linearised `added` beyond.
    """
    response = problem.likelihood.response
    if not response.family.ratio:
        response = replace(response, values=problem.outcome, offset=None)
    scores, weights = row_scores(response, response.expected(fitted + added))
    columns = problem.moments @ problem.layout.smoother.T
    residuals = divide(scores, weights) + added
    rows = np.column_stack([problem.covariates.T, columns[: fitted.size], residuals])
    batches = expected_products(problem, columns, np.arange(fitted.size), places)
    grams = (weighted_gram(np.hstack([rows[some], each]), weights[some]) for some, each in batches)
    gram, linear = np.asarray(sum(grams)), rows.shape[1] - 1
    sizes = np.sqrt(gram.diagonal()[:linear, None]) + FLAT  # for unstandardised data
    scaled = gram[:linear] / sizes
    slopes = np.linalg.lstsq(scaled[:, :linear] / sizes.T, scaled[:, linear:], FLAT)[0] / sizes
    return gram[linear:, linear:] - gram[linear:, :linear] @ slopes, slopes


def _pair_squares(layout: Layout, effects: Floats) -> Floats:
    """For each product, the mean square of the effects of all its two exposures' products."""
    first, second = np.array(np.triu_indices(len(layout.smoother))) // layout.basis.shape[1]
    pairs = np.unique(first * len(layout.exposures) + second, return_inverse=True)[1]
    return cluster_means(pairs, effects**2)[pairs]
