"""A small normal effect on every product, for the interactions that the sampler's model lacks.

A large study pins down low-rank and single products so well that their intervals would miss a
truth of any other form. So what each draw leaves is regressed on the products, under one
learned scale, and the answer tends to least squares' where the data call for it. If the products
are too many, those of the pairs that interact most are taken.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.forms import Products
from lifecourse.methods.lowfr.layout import Layout
from lifecourse.methods.lowfr.polynomial import Polynomial
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.methods.lowfr.regressors import expected_products
from lifecourse.methods.lowfr.residuals import Ridge, mean_fit, regress
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.augmentation import cluster_means
from lifecourse.sampling.runner import Draw

MIN_SUBJECTS = 500
CLEAR = 30.0  # the chi-square of the fitted interactions, at which the prior has half its size
# The share of their size that shows in the residuals, once the sampler has taken the clearest.
SEEN = 0.5, 0.23  # if few pairs interact, and if many do
SHARES = 0.2, 0.35  # of the pairs, which count as few and as many


def has_small_products(problem: Problem) -> bool:
    model = problem.model
    wanted = model.has_single_effects and model.interaction_rank > 0
    return wanted and problem.outcome.size >= MIN_SUBJECTS


@dataclass(frozen=True)
class SmallProducts:
    layout: Layout
    places: Integers  # of the products, in the order of `np.triu_indices`
    centre: Floats  # the mean fit's effects, at which the scores were taken
    units: Floats  # of each product's prior SD
    ridge: Ridge
    overlaps: Floats  # the products' slopes on the covariates and the exposures, which give way

    @classmethod
    def given(cls, problem: Problem, polynomial: Polynomial, intercepts: Floats) -> "SmallProducts":
        """The sampler's draws, and one draw of any clusters' `intercepts`."""
        layout, priors, everyone = problem.layout, problem.priors, np.arange(problem.outcome.size)
        first, second = np.triu_indices(len(layout.smoother))
        inverse = np.linalg.pinv(layout.smoother)
        centre = (inverse.T @ polynomial.mean_gamma @ inverse)[first, second]
        centre *= 1 + (first != second)
        squares = _pair_squares(layout, centre)
        places = np.sort(np.argsort(-squares, kind="stable")[: everyone.size // 2])
        # Where many interact, the fit holds only the few sums of them that the data identify.
        share = squares.mean() ** 2 / (squares**2).mean()
        floor = np.interp(share, SHARES, np.sqrt(priors.small_products_floors)) ** 2
        sizes = np.sqrt(squares + floor * squares.mean())[places]
        # The sampler has already fitted the best informed axes, so they say nothing of the scale.
        taken = min(priors.products.slots + problem.factors**2, sizes.size // 3)
        prior = priors.small_products_scale, float(np.interp(share, SHARES, SEEN)), taken
        fitted, columns = mean_fit(problem, polynomial), problem.moments @ layout.smoother.T

        def newton_step(added: Floats | float) -> SmallProducts:
            products = expected_products(problem, columns, everyone, places)
            gram, scores, overlaps = regress(problem, products, fitted, intercepts, added)
            # A fit to noise is spread over many pairs too, and would widen every slope's interval.
            chi_square = centre[places] @ gram @ centre[places] + 1
            units = sizes * chi_square / (chi_square + CLEAR)
            ridge = Ridge.of(gram * units * units[:, None], scores * units, *prior)
            return cls(layout, places, centre[places], units, ridge, overlaps)

        found = newton_step(0.0)
        return newton_step(found._mean_part(problem)) if problem.study.family.ratio else found

    def added_to(self, draws: Draw, polynomial: Polynomial, rng: Generator) -> Draw:
        """A draw given each of the sampler's, which are chains by draws by anything."""
        *shape, terms = draws["coefficients"].shape
        excess = (self._effects(polynomial) - self.centre) / self.units
        products = (self.ridge.draw(excess, rng) * self.units).reshape(*shape, -1)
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
        products, smoother = self.ridge.mean() * self.units, self.layout.smoother
        shifts, terms = -self.overlaps @ products, len(problem.covariates)
        slopes = np.eye(len(problem.modifiers), 1) * (shifts[terms:] @ smoother)
        part = Products.of_columns(smoother, products[None], 1.0 * self.places[None])
        return mean_fit(problem, Polynomial(shifts[None, :terms], slopes[None], [part]))


def _pair_squares(layout: Layout, effects: Floats) -> Floats:
    """For each product, the mean square of the effects of all its two exposures' products."""
    first, second = np.array(np.triu_indices(len(layout.smoother))) // layout.basis.shape[1]
    pairs = np.unique(first * len(layout.exposures) + second, return_inverse=True)[1]
    return cluster_means(pairs, effects**2)[pairs]
