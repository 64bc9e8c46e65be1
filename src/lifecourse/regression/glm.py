"""Gaussian, binary (logit link) and count (log link) regression by reweighted least squares."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import expit, logit

from lifecourse.numerics.arrays import Flags, Floats

Found = TypeVar("Found")

MAX_STEPS, MAX_HALVINGS, SETTLED = 40, 20, 1e-8
TINY = 1e-10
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


class Step(NamedTuple):
    """One weighted least-squares fit. `basis` and `back` decompose the design times `root`."""

    coefficients: Floats
    linear: Floats
    basis: Floats
    back: Floats
    root: Floats
    residuals: Floats


def inverse_link(family: str, linear: Floats) -> Floats:
    if family == "gaussian":
        return linear
    return expit(linear) if family == "binary" else np.exp(np.minimum(linear, 100))


def variance(family: str, mean: Floats) -> Floats:
    """The outcome's variance up to its dispersion, which is also the inverse link's slope."""
    if family == "gaussian":
        return np.ones_like(mean)
    return np.maximum(mean * (1 - mean) if family == "binary" else mean, TINY)


def reweighted(
    family: str,
    outcome: Floats,
    weights: Floats,
    solve: Callable[[Floats, Floats], tuple[Floats, Found]],
) -> Found:
    """Maximise the likelihood over a convex set of linear predictors that holds the constants.

    `solve(weights, response)` gives the least-squares fitted values in that set, and whatever
    else is wanted of the last step.
    """
    if family == "gaussian":
        return solve(weights, outcome)[1]

    def loss(linear: Floats) -> float:
        total = np.logaddexp(0, linear) if family == "binary" else inverse_link(family, linear)
        return float(weights @ (total - outcome * linear))

    average = max(weights @ outcome / weights.sum(), TINY)
    start = logit(min(average, 1 - TINY)) if family == "binary" else np.log(average)
    linear = np.full(outcome.size, start)
    before = loss(linear)
    for _ in range(MAX_STEPS):
        mean = inverse_link(family, linear)
        slope = variance(family, mean)
        proposal, found = solve(weights * slope, linear + (outcome - mean) / slope)
        enough = SETTLED * weights.sum()
        for _ in range(MAX_HALVINGS):
            if (after := loss(proposal)) <= before + enough:
                break
            proposal = (proposal + linear) / 2
        if before - after <= enough:
            break
        linear, before = proposal, after
    return found


def decompose(design: Floats) -> tuple[Floats, Floats]:
    """Orthonormal rows U that span the design's columns, and B with design B = U'."""
    scale = np.linalg.norm(design, axis=0)
    scale[scale == 0] = 1
    left, sizes, right = np.linalg.svd(design / scale, full_matrices=False)
    kept = sizes > TINY * sizes[0]
    return np.ascontiguousarray(left[:, kept].T), right[kept].T / sizes[kept] / scale[:, None]


def regress(
    family: str, design: Floats, outcome: Floats, weights: Floats, robust: bool = True
) -> Regression:
    """The fit, with jackknife (HC3) errors if `robust` and otherwise the family's own.

    Where the likelihood has no maximum, as for a level with no events, it has Firth's penalty.
    """
    step = _maximise(family, design, outcome, weights)
    separated, unbounded = _separation(family, design, outcome, weights, step.linear)
    if separated.any():
        step = _penalise(family, design, outcome, weights)
    coefficients, linear, basis, back, root, residuals = step
    df = outcome.size - len(basis)
    dispersion = 1.0 if family == "binary" else residuals @ residuals / max(df, 1)
    if robust:
        slack = 1 - (basis**2).sum(axis=0)
        # A pinned or separated row has no residual to go by, so it is given a typical one.
        typical, own = np.sqrt(dispersion * weights), residuals / np.maximum(slack, PINNED)
        influence = back @ (basis * np.where(separated | (slack <= PINNED), typical, own))
        covariance = influence @ influence.T
    else:
        covariance = dispersion * back @ back.T
    estimable = np.einsum("jr,rj->j", back, basis @ (root[:, None] * design)) > 1 - 1e-6
    return Regression(coefficients, covariance, linear, df, estimable, separated, unbounded)


def _least_squares(design: Floats, weights: Floats, response: Floats) -> Step:
    root = np.sqrt(weights)
    basis, back = decompose(root[:, None] * design)
    coefficients = back @ (basis @ (root * response))
    linear = design @ coefficients
    return Step(coefficients, linear, basis, back, root, root * (response - linear))


def _maximise(family: str, design: Floats, outcome: Floats, weights: Floats) -> Step:
    def solve(working: Floats, response: Floats) -> tuple[Floats, Step]:
        step = _least_squares(design, working, response)
        return step.linear, step

    return reweighted(family, outcome, weights, solve)


def _separation(
    family: str, design: Floats, outcome: Floats, weights: Floats, linear: Floats
) -> tuple[Flags, Floats]:
    """The rows and coefficients that Newton's method still moves, once the loss has settled."""
    if family != "gaussian":
        mean = inverse_link(family, linear)
        slope = variance(family, mean)
        further = _least_squares(design, weights * slope, (outcome - mean) / slope)
        if (moved := np.abs(further.linear) > DRIFT).any():
            drifts = np.abs(further.coefficients) * np.abs(design).max(axis=0) > DRIFT / 2
            return moved | (slope <= TINY), np.sign(further.coefficients) * drifts
    return np.zeros(outcome.size, bool), np.zeros(design.shape[1])


def _penalise(family: str, design: Floats, outcome: Floats, weights: Floats) -> Step:
    """Firth (1993): each row gains half its leverage in events and, if binary, in non-events."""
    linear = np.zeros(outcome.size)
    for _ in range(MAX_STEPS):
        root = np.sqrt(weights * variance(family, inverse_link(family, linear)))
        leverage = (decompose(root[:, None] * design)[0] ** 2).sum(axis=0)
        trials = weights + leverage * (family == "binary")
        step = _maximise(family, design, (weights * outcome + leverage / 2) / trials, trials)
        if np.abs(step.linear - linear).max() < 1e-3:
            break
        linear = step.linear
    return step
