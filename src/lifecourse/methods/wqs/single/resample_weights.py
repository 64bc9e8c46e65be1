"""Each resample's own regression of the outcome on covariates and sign-constrained scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lifecourse.methods.wqs.ensemble import SIGNS, Ensemble, ResampleWeights, t_squared
from lifecourse.methods.wqs.nnls import solve_exactly
from lifecourse.methods.wqs.single.problem import Problem
from lifecourse.methods.wqs.slopes import adjust_scores
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.families import TINY, Response
from lifecourse.regression.glm import MAX_STEPS, decompose, descend

RIDGE = 1e-12  # lets a resample lack every subject at some level of a factor


def fit_weights(sides: Sequence[Problem], ensemble: Ensemble) -> tuple[ResampleWeights, Floats]:
    """The weights in both directions, and the fits' t squared up to a constant.

    `sides` holds each direction's problem; they differ only in their covariates.
    """
    found = [_fits(side, ensemble, sign) for side, sign in zip(sides, SIGNS, strict=True)]
    slopes, squares = (np.stack(each, axis=-1) for each in zip(*found, strict=True))
    return ensemble.to_weights(slopes, squares), squares


def _fits(problem: Problem, ensemble: Ensemble, sign: float) -> list[Floats]:
    basis, found = decompose(problem.covariates)[0], []
    for rows, counts, subsets in ensemble.samples(sign * adjust_scores(problem.scores, basis)):
        response = problem.response.take(rows)
        response = replace(response, weights=counts * response.weights)
        given = basis[:, rows], problem.null.linear[rows]
        found += [_constrained(response, scores, *given) for scores in subsets]
    return [np.array(each) for each in zip(*found, strict=True)]


def _constrained(
    response: Response, scores: Floats, covariates: Floats, linear: Floats
) -> tuple[Floats, float]:
    """The non-negative slopes of the `scores`, and their Wald statistic up to a constant.

    Newton's method starts from `linear`, a fit to the covariates alone.
    """
    family, terms, sizes = response.family, len(covariates), np.zeros(len(scores))
    if not response.values.any():
        return sizes, 0.0
    design, loss = np.vstack([covariates, scores]).T, response.loss(linear)
    for _ in range(MAX_STEPS):
        step, explained = _newton_step(*response.derivatives(design, linear), sizes)
        share, settled = 1.0, True
        if family.ratio:
            share, loss, settled = descend(response, linear, loss, design @ step)
        linear, sizes = linear + share * (design @ step), sizes + share * step[terms:]
        if settled:
            break
    if not family.has_dispersion:
        return sizes, explained
    mean = response.expected(linear)
    left = response.weights @ ((response.values - mean) ** 2 / family.variance(mean))
    return sizes, float(t_squared(np.array(explained), left + explained))


def _newton_step(gradient: Floats, information: Floats, sizes: Floats) -> tuple[Floats, float]:
    """The best step that keeps the last coefficients non-negative, and what they then explain."""
    free, held = slice(-sizes.size), slice(-sizes.size, None)
    both, own = np.column_stack([information[:, held], gradient]), information[free, free]
    fitted = np.linalg.solve(own + (RIDGE * own.trace() + TINY**2) * np.eye(len(own)), both[free])
    left = both[held] - information[held, free] @ fitted
    left[left.diagonal() <= 1e-9 * information.diagonal()[held]] = 0
    product = left[:, :-1] @ sizes + left[:, -1]
    best = solve_exactly(left[None, :, :-1].copy(), product[None, :, None].copy()).ravel()
    others = fitted[:, -1] - fitted[:, :-1] @ (best - sizes)
    return np.concatenate([others, best - sizes]), max(best @ product, 0)
