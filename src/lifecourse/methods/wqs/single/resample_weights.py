"""Each resample's own regression of the outcome on covariates and sign-constrained scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lifecourse.methods.wqs.ensemble import SIGNS, Ensemble, ResampleWeights, t_squared
from lifecourse.methods.wqs.nnls import solve_exactly
from lifecourse.methods.wqs.single.problem import Problem
from lifecourse.methods.wqs.slopes import adjust_scores
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.families import Response
from lifecourse.regression.glm import decompose, reweighted

RIDGE = 1e-12  # lets a resample lack every subject at some level of a factor


def fit_weights(sides: Sequence[Problem], ensemble: Ensemble) -> tuple[ResampleWeights, Floats]:
    """The weights in both directions, and the fits' t squared up to a constant.

    `sides` holds each direction's problem; they differ only in their covariates.
    """
    found = [_fits(side, ensemble, sign) for side, sign in zip(sides, SIGNS, strict=True)]
    slopes, explained, totals = (np.stack(each, axis=-1) for each in zip(*found, strict=True))
    dispersed = sides[0].response.family.has_dispersion
    squares = t_squared(explained, totals) if dispersed else explained
    return ensemble.to_weights(slopes, squares), squares


def _fits(problem: Problem, ensemble: Ensemble, sign: float) -> list[Floats]:
    basis = decompose(problem.covariates)[0]
    response, outcome = problem.response, problem.response.values
    if not response.family.ratio:
        response = replace(response, values=(outcome - outcome.mean()) / (outcome.std() or 1))
    found = []
    for rows, counts, subsets in ensemble.samples(adjust_scores(problem.scores, basis)):
        drawn = replace(response.take(rows), weights=counts * response.weights[rows])
        for scores in subsets:
            columns = np.vstack([basis[:, rows], scores, drawn.values])
            found.append(_constrained(drawn, columns, len(basis), sign))
    return [np.array(each) for each in zip(*found, strict=True)]


def _constrained(
    drawn: Response, columns: Floats, terms: int, sign: float
) -> tuple[Floats, float, float]:
    """The sizes of the scores' slopes, the squares they explain, and the squares there were.

    `columns` holds a row per covariate term, then per score, then one for the working response.
    """

    def solve(working: Floats, response: Floats) -> tuple[Floats, tuple[Floats, float, float]]:
        columns[-1] = response
        scaled = columns * np.sqrt(working)
        gram = scaled @ scaled.T
        covariates = gram[:terms, :terms] + RIDGE * gram[:terms, :terms].trace() * np.eye(terms)
        fitted = np.linalg.solve(covariates, gram[:terms, terms:])
        left = gram[terms:, terms:] - gram[terms:, :terms] @ fitted
        left[left.diagonal() <= 1e-9 * gram.diagonal()[terms:]] = 0
        product = sign * left[:-1, -1]
        sizes = solve_exactly(left[None, :-1, :-1].copy(), product[None, :, None].copy()).ravel()
        others = fitted[:, -1] - fitted[:, :-1] @ (sign * sizes)
        linear = np.concatenate([others, sign * sizes]) @ columns[:-1]
        return linear, (sizes, max(sizes @ product, 0), left[-1, -1])

    return reweighted(drawn, solve)
