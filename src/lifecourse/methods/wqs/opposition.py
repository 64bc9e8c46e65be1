"""The exposures that each direction is adjusted for, because they clearly act in the other.

Left out, such an exposure cancels any that it is correlated with. Adjusting for every exposure
that leans the other way would cost most of an index's power, so they are chosen by backward
elimination from a regression whose slopes may take either sign.
"""

import math

import numpy as np
from scipy.special import stdtrit

from lifecourse.methods.wqs.ensemble import SIGNS
from lifecourse.methods.wqs.slopes import adjust
from lifecourse.numerics.arrays import Floats, Integers, divide
from lifecourse.regression.glm import PINNED
from lifecourse.regression.variance import SampleDesign

# The chances that noise makes any exposure probable, or clear. All exposures and times share them.
CHANCES = np.array([0.1, 0.01])
USEFUL = 2.0  # the t that is enough once both directions are in play
RIDGE = 1e-8  # lets exposures be collinear
LIKELY, CLEAR = 1, 2  # how surely an exposure acts the other way


def opposed(
    scores: Floats,
    outcome: Floats,
    weights: Floats,
    basis: Floats,
    sample: SampleDesign | None = None,
    times: int = 1,
) -> Integers:
    """Directions by exposures: CLEAR or LIKELY for those that act the other way, and otherwise 0.

    Scores and outcome are scaled by the roots of the `weights`, and `basis` spans the covariates.
    A direction with a clear exposure of its own has no false finding at stake, so if the other
    has a probable one, weaker exposures count too.
    """
    scores, outcome = adjust(scores, basis), adjust(outcome, basis)
    room = max(2, (outcome.size - len(basis)) // 2)
    signs = np.zeros((3, len(scores)))
    for group in _groups(scores, room):
        df = max(1, outcome.size - len(basis) - group.size)
        least = -stdtrit(
            min(df, max(sample.df, 1)) if sample else df, CHANCES / (2 * len(scores) * times)
        )
        fitted = _regress(scores[group], outcome, weights, basis, df, sample)
        signs[:, group] = _eliminate(*fitted, [USEFUL, *least])
    useful, probable, clear = signs[:, None] == -SIGNS[:, None]
    both = clear[::-1].any(axis=1) & probable.any(axis=1) & (len(scores) <= room)
    return np.where(clear, CLEAR, LIKELY * useful * both[:, None]).astype(np.int8)


def _groups(scores: Floats, room: int) -> list[Integers]:
    """Few enough exposures for a regression, with the most correlated together."""
    if len(scores) <= room:
        return [np.arange(len(scores))]
    from scipy.cluster.hierarchy import leaves_list, linkage

    order = leaves_list(linkage(divide(scores, np.linalg.norm(scores, axis=1)[:, None]), "average"))
    return np.array_split(order, math.ceil(len(scores) / room))


def _regress(
    scores: Floats,
    outcome: Floats,
    weights: Floats,
    basis: Floats,
    df: int,
    sample: SampleDesign | None,
) -> tuple[Floats, Floats, Floats]:
    """The slopes, the inverse Gram matrix, and two covariances: robust (HC2) and the model's."""
    scores = divide(scores, np.linalg.norm(scores, axis=1)[:, None])
    inverse = np.linalg.inv(scores @ scores.T + RIDGE * np.eye(len(scores)))
    pulls = inverse @ scores
    slopes = pulls @ outcome
    residuals = outcome - slopes @ scores
    slack = np.maximum(1 - (basis**2).sum(axis=0) - (pulls * scores).sum(axis=0), PINNED)
    influence = (pulls * residuals / np.sqrt(slack)).T
    robust = sample.covariance(influence) if sample else influence.T @ influence
    variances = weights / weights.mean() * (residuals @ residuals) / df
    return slopes, inverse, np.array([robust, (pulls * variances) @ pulls.T])


def _eliminate(
    slopes: Floats, inverse: Floats, covariances: Floats, thresholds: list[float]
) -> list[Floats]:
    """Drop the weakest slope until every t passes a threshold; the signs left at each."""
    kept, signs = np.ones(slopes.size, bool), []
    for threshold in thresholds:
        while kept.any():
            squares = divide(slopes**2, np.einsum("cjj->cj", covariances).max(axis=0))
            j = np.where(kept, squares, np.inf).argmin()
            if squares[j] >= threshold**2:
                break
            kept[j], shift = False, inverse[j] / inverse[j, j]
            slopes, inverse = slopes - shift * slopes[j], inverse - np.outer(shift, inverse[j])
            covariances = covariances - shift[:, None] * covariances[:, [j]]
            covariances = covariances - covariances[:, :, [j]] * shift
        signs.append(np.sign(slopes) * kept)
    return signs
