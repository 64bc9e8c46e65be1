"""Least-squares slopes with robust errors, many at once. Subjects are the last axis."""

import numpy as np

from lifecourse.numerics.arrays import Floats, Integers, divide
from lifecourse.regression.glm import PINNED


def adjust(values: Floats, basis: Floats) -> Floats:
    """What the covariates, whose orthonormal rows are `basis`, leave unexplained."""
    basis = basis.astype(values.dtype, copy=False)
    return values - np.dot(values @ basis.T, basis)


def adjust_scores(scores: Floats, basis: Floats) -> Floats:
    """As `adjust`, but a row that they explain fully becomes zeros, and not rounding error."""
    left = adjust(scores, basis)
    return left * ((left**2).sum(axis=1) > 1e-16 * (scores**2).sum(axis=1))[:, None]


def slopes(predictor: Floats, response: Floats) -> tuple[Floats, Floats, Floats]:
    """The slopes on an adjusted predictor, and each subject's influence and leverage."""
    pulls = divide(predictor, (predictor**2).sum(axis=-1, keepdims=True))
    slope = np.vecdot(pulls, response)
    influence = response - slope[..., None] * predictor
    influence *= pulls
    return slope, influence, pulls * predictor


def jackknifed(
    predictor: Floats, response: Floats, basis: Floats, starts: Integers | None = None
) -> tuple[Floats, Floats]:
    """The slopes, and how far each falls without a subject, or the cluster that `starts` there."""
    slope, influence, own = slopes(predictor, response)
    if starts is None:
        slack = 1 - (basis**2).sum(axis=0).astype(own.dtype) - own
    else:
        influence, own, sums = (np.add.reduceat(a, starts, -1) for a in (influence, own, basis))
        shared = divide((sums**2).sum(axis=0), np.add.reduceat(basis.any(axis=0), starts))
        slack = (1 - shared.astype(own.dtype)) * (1 - own)
    influence /= np.maximum(slack, PINNED)
    # Without a subject who alone fixes the slope, there is none.
    if (alone := (slack < PINNED) & (own > 10 * PINNED)).any():
        influence = np.where(alone, slope[..., None], influence)
    return slope, influence


def standard_errors(influence: Floats) -> Floats:
    return np.sqrt(np.vecdot(influence, influence))
