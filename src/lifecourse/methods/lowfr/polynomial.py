"""Posterior draws of the outcome's mean, as a quadratic polynomial in standardised exposures.

The matrix Gamma of Corollary 3.2 is kept as a sum of parts, and formed only in pieces.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lifecourse.methods.lowfr.forms import Form, Products
from lifecourse.methods.lowfr.kernels.gaps import Gaps, each_group, membership
from lifecourse.methods.lowfr.layout import Layout
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.batches import batches


@dataclass(frozen=True)
class Polynomial:
    coefficients: Floats  # draws by covariate terms
    slopes: Floats  # draws by (main effects, then modifier columns) by cells
    parts: list[Form | Products]
    # For the latent likelihood: the factors' slopes, the projection and form of their part, and
    # the two sides of `kronecker_sum` that give their variance given the exposures.
    latent: tuple[Floats, ...] | None = None

    def __len__(self) -> int:
        return len(self.slopes)

    def quadratic(self, points: Floats) -> Floats:
        """x' Gamma x for each row x of `points`, as draws by points."""
        nothing = np.zeros((len(self), len(points)))
        return sum((part.at(points) for part in self.parts), nothing)

    def products(self, first: Integers, second: Integers) -> Floats:
        """The coefficient of each product of two cells, as draws by pairs."""
        entries = np.zeros((len(self), len(first)))
        for part in self.parts:
            part.add_entries(first, second, entries)
        entries *= np.where(first == second, 1, 2)
        return entries

    def mean(self, covariates: Floats, modifiers: Floats, gaps: Gaps, moments: Floats) -> Floats:
        """Each subject's expected linear predictor given what was measured; draws by subjects."""
        subjects = covariates.shape[1]
        values, quadratic = self.coefficients @ covariates, self.quadratic(moments)
        if len(moments) > subjects:
            quadratic = quadratic @ membership(gaps).T
        for column, multiplier in enumerate(modifiers):
            values += self.slopes[:, column] @ moments[:subjects].T * multiplier
        return values + quadratic

    @cached_property
    def mean_gamma(self) -> Floats:
        return sum((part.mean() for part in self.parts), np.zeros((self.slopes.shape[2],) * 2))

    def gap_variance(self, modifiers: Floats, gaps: Gaps, moments: Floats) -> Floats:
        """What each subject's gaps add to the linear predictor's variance, at mean effects."""
        variance, slopes = np.zeros(len(gaps.observed)), self.slopes.mean(axis=0)
        for members, root in each_group(gaps, moments):
            mixed = root @ self.mean_gamma
            gradient = root @ slopes.T @ modifiers[:, members] + 2 * mixed @ moments[members].T
            variance[members] += (gradient**2).sum(axis=0) + 2 * ((mixed @ root.T) ** 2).sum()
        return variance

    def latent_variance(self, modifiers: Floats, x: Floats) -> Floats:
        """The variance that the unseen factors add, given the exposures, averaged over draws."""
        variance, kept = np.zeros(len(x)), range(0, len(self), max(1, len(self) // 50))
        if self.latent is not None:
            for draw in kept:
                slopes, projection, form, *sides = (a[draw] for a in self.latent)
                hidden = kronecker_sum(*(side[None] for side in sides))[0]
                gradient = slopes.T @ modifiers + 2 * form @ projection @ x.T
                variance += (gradient * (hidden @ gradient)).sum(axis=0)
                variance += 2 * (form @ hidden * (hidden @ form)).sum()
        return variance / len(kept)


def kronecker_sum(left: Floats, right: Floats) -> Floats:
    """For each draw, the sum over the second axis of left kron right."""
    (draws, terms, rows, columns), (down, across) = left.shape, right.shape[2:]
    size = rows * columns * down * across
    places = np.arange(size).reshape(rows, columns, down, across).swapaxes(1, 2)
    left, right = left.reshape(draws, terms, -1).mT, right.reshape(draws, terms, -1)
    out = np.empty((draws, *places.shape))
    for some in batches(draws, size):
        out[some] = (left[some] @ right[some]).reshape(-1, size).take(places, axis=1)
    return out.reshape(draws, rows * down, columns * across)


def from_draws(draws: dict[str, Floats], layout: Layout, over_time: Floats | None) -> Polynomial:
    """From draws with the chains joined. `over_time` is Phi under the latent likelihood."""
    coefficients, smoother = draws["coefficients"], layout.smoother
    count = len(coefficients)
    projection = np.broadcast_to(smoother, (count, *smoother.shape))
    parts: list[Form | Products] = []
    if "effects" in draws:
        size = len(smoother)
        slopes, products = draws["effects"][:, None, :size] @ smoother, draws["effects"][:, size:]
        if products.size:
            parts.append(Products.of_columns(smoother, products))
        return Polynomial(coefficients, slopes, parts)

    if "weights" in draws:
        projection = kronecker_sum(draws["weights"], draws["maps"])
    terms = draws["factor_vectors"][..., None] * draws["time_vectors"][:, :, None]
    terms = terms.reshape(count, -1, projection.shape[1])
    main = terms.shape[1] - sum(len(modifier.centre) for modifier in layout.modifiers)
    terms = np.concatenate([terms[:, :main].sum(axis=1, keepdims=True), terms[:, main:]], axis=1)
    form = np.zeros((count, terms.shape[2], terms.shape[2]))
    if quadratic := "factor_matrices" in draws:
        factor, time = draws["factor_matrices"] / 2, draws["time_matrices"]
        form = kronecker_sum(np.hstack([factor, factor.mT]), np.hstack([time, time.mT]))
    slopes, latent = terms @ projection, None
    parts.append(Form(projection, form))

    if over_time is not None:
        over_time, factors = over_time[:, None], draws["loadings"].shape[2]
        whole = np.broadcast_to(np.eye(factors), (count, 1, factors, factors))
        explained = draws["weights"] @ draws["loadings"][:, None]
        hidden = np.hstack([whole, -explained]), np.hstack([over_time, draws["maps"] @ over_time])
        coefficients, latent = coefficients.copy(), (terms, projection, form, *hidden)
        if quadratic:  # the trace of the form times that variance, one side at a time
            sides = zip((2 * factor, time), hidden, strict=True)
            left, right = (np.einsum("dtab,duab->dtu", *each) for each in sides)
            coefficients[:, 0] += (left * right).sum(axis=(1, 2))
    if "direct" in draws:
        slopes += draws["direct"] @ layout.dictionary.directions
    if "rough_slopes" in draws:
        slopes[:, 0] += draws["rough_slopes"]
    if "products" in draws:
        parts.append(Products.of(layout.dictionary, draws["products"], draws["product_sizes"]))
    if "small_products" in draws:
        places = draws.get("small_product_places")
        parts.append(Products.of_columns(smoother, draws["small_products"], places))
    if "diffuse" in draws:
        parts.append(Form(draws["diffuse"], np.broadcast_to((1 - np.eye(2)) / 2, (count, 2, 2))))
    return Polynomial(coefficients, slopes, parts, latent)
