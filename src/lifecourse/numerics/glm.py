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


class Regression(NamedTuple):
    coefficients: Floats
    covariance: Floats
    linear: Floats  # the fitted values, on the link scale
    freedom: int  # of the residuals
    estimable: Flags  # False where the rows cannot tell a coefficient from the others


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
    """The fit, with jackknife (HC3) errors if `robust` and otherwise the family's own."""

    def solve(working: Floats, response: Floats) -> tuple[Floats, tuple[Floats, ...]]:
        root = np.sqrt(working)
        basis, back = decompose(root[:, None] * design)
        coefficients = back @ (basis @ (root * response))
        linear = design @ coefficients
        return linear, (coefficients, linear, basis, back, root, root * (response - linear))

    coefficients, linear, basis, back, root, residuals = reweighted(family, outcome, weights, solve)
    freedom = outcome.size - len(basis)
    dispersion = 1.0 if family == "binary" else residuals @ residuals / max(freedom, 1)
    if robust:
        slack = 1 - (basis**2).sum(axis=0)
        # A pinned row has no residual to go by, so it is given a typical one.
        errors = np.where(slack > PINNED, residuals / np.maximum(slack, PINNED), dispersion**0.5)
        influence = back @ (basis * errors)
        covariance = influence @ influence.T
    else:
        covariance = dispersion * back @ back.T
    recovered = np.einsum("jr,rj->j", back, basis @ (root[:, None] * design))
    return Regression(coefficients, covariance, linear, freedom, recovered > 1 - 1e-6)
