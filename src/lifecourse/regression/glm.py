"""Maximum likelihood for any family, with each row's influence on the coefficients."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.regression.families import TINY, Response

Found = TypeVar("Found")

MAX_STEPS, MAX_HALVINGS, SETTLED, STILL = 40, 20, 1e-8, 1e-7
PINNED = 1e-4  # a row this close to a leverage of one fixes a coefficient by itself
DRIFT = 0.1  # no linear predictor moves this far in a further step, if the maximum is finite


class Regression(NamedTuple):
    coefficients: Floats
    covariance: Floats
    linear: Floats  # the fitted values, on the link scale
    df: int  # of the residuals
    estimable: Flags  # False where the rows cannot tell a coefficient from the others
    separated: Flags  # the rows that maximum likelihood would fit ever more exactly
    unbounded: Floats  # 1 or -1 where it would send a coefficient to that infinity, and otherwise 0


def decompose(design: Floats) -> tuple[Floats, Floats]:
    """Orthonormal rows U that span the design's columns, and B with design B = U'."""
    scale = np.linalg.norm(design, axis=0)
    scale[scale == 0] = 1
    left, sizes, right = np.linalg.svd(design / scale, full_matrices=False)
    kept = sizes > TINY * sizes[0]
    return np.ascontiguousarray(left[:, kept].T), right[kept].T / sizes[kept] / scale[:, None]


def regress(response: Response, design: Floats, robust: bool = True) -> Regression:
    """The fit, with jackknife (HC3) errors if `robust` and otherwise the family's own.

    Where the likelihood has no maximum, as for a level with no events, it has Firth's penalty.
    """
    family, weights = response.family, response.weights
    back = decompose(np.sqrt(weights)[:, None] * design)[1]
    columns = design @ back
    linear, inverse, further = _maximise(response, columns)
    separated, unbounded = np.abs(columns @ further) > DRIFT, np.zeros(len(back))
    if separated.any():
        separated |= family.variance(response.expected(linear)) <= TINY
        drifts = back @ further * np.abs(design).max(axis=0)
        unbounded = np.sign(drifts) * (np.abs(drifts) > DRIFT / 2)
        response, linear, inverse = _penalise(response, columns)
    mean, df = response.expected(linear), len(design) - columns.shape[1]
    root = np.sqrt(response.weights * family.variance(mean))
    residuals = response.weights * (response.values - mean) / root
    dispersion = residuals @ residuals / max(df, 1) if family.has_dispersion else 1.0
    covariance = dispersion * back @ inverse @ back.T
    if robust:
        slack = 1 - root**2 * np.vecdot(columns @ inverse, columns)
        # A pinned or separated row has no residual to go by, so it is given a typical one.
        typical, own = np.sqrt(dispersion * weights), residuals / np.maximum(slack, PINNED)
        scores = columns * (root * np.where(separated | (slack <= PINNED), typical, own))[:, None]
        influence = scores @ (inverse @ back.T)
        covariance = influence.T @ influence
    estimable = np.vecdot(back, (design.T * weights) @ columns) > 1 - 1e-6
    coefficients = back @ ((weights * linear) @ columns)
    return Regression(coefficients, covariance, linear, df, estimable, separated, unbounded)


def reweighted(
    response: Response, solve: Callable[[Floats, Floats], tuple[Floats, Found]]
) -> Found:
    """Maximise the likelihood over a convex set of linear predictors that holds the constants.

    `solve(weights, response)` gives the least-squares fitted values in that set, and whatever
    else is wanted of the last step.
    """
    if not response.family.ratio:
        return solve(response.weights, response.values)[1]
    linear = response.start()
    loss = response.loss(linear)
    for _ in range(MAX_STEPS):
        mean = response.expected(linear)
        slope = response.family.variance(mean)
        proposal, found = solve(response.weights * slope, linear + (response.values - mean) / slope)
        linear, loss, settled = _descend(response, linear, loss, proposal - linear)
        if settled:
            break
    return found


def _descend(
    response: Response, linear: Floats, loss: float, move: Floats
) -> tuple[Floats, float, bool]:
    """As much of the move as does not raise the loss; the loss there; and if that has settled."""
    enough = SETTLED * response.weights.sum()
    for _ in range(MAX_HALVINGS):
        if (after := response.loss(linear + move)) <= loss + enough:
            break
        move = move / 2
    return linear + move, after, loss - after <= enough


def _maximise(response: Response, columns: Floats) -> tuple[Floats, Floats, Floats]:
    """By Newton's method: the linear predictor, the inverse information, and a further step."""
    if not response.family.ratio:  # the columns are orthonormal
        position, unit = (response.weights * response.values) @ columns, np.eye(columns.shape[1])
        return columns @ position, unit, 0 * position
    linear, settled = response.start(), False
    loss = response.loss(linear)
    for _ in range(MAX_STEPS):
        gradient, information = response.derivatives(columns, linear)
        inverse = np.linalg.pinv(information, rtol=1e-13, hermitian=True)
        move = columns @ (step := inverse @ gradient)
        if (reach := np.abs(move).max()) < STILL or (settled and reach > DRIFT):
            break
        linear, loss, settled = _descend(response, linear, loss, move)
    return linear, inverse, step


def _penalise(response: Response, columns: Floats) -> tuple[Response, Floats, Floats]:
    """Firth (1993): each row gains half its leverage in events and, if binary, in non-events."""
    family, weights, linear = response.family, response.weights, np.zeros(len(columns))
    for _ in range(MAX_STEPS):
        root = np.sqrt(weights * family.variance(response.expected(linear)))
        leverage = (decompose(root[:, None] * columns)[0] ** 2).sum(axis=0)
        trials = weights + leverage * (family.name == "binary")
        values = (weights * response.values + leverage / 2) / trials
        before, penalised = linear, replace(response, values=values, weights=trials)
        linear, inverse, _ = _maximise(penalised, columns)
        if np.abs(linear - before).max() < 1e-3:
            break
    return penalised, linear, inverse
