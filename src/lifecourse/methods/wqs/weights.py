"""Weights and their uncertainty.

A resample's *contribution* is its weights times their strength. The last axes of an array of
contributions are resamples and exposures.
"""

import numpy as np

from lifecourse.numerics.arrays import Floats, divide
from lifecourse.regression.intervals import check_level
from lifecourse.regression.shares import Slopes, share_bounds

CONTRIBUTIONS = "tallies"  # their name in saved fits


def mean_weights(contributions: Floats) -> Floats:
    """They sum to one, or are all zero if no resample found anything."""
    totals = contributions.sum(axis=-2)
    return divide(totals, totals.sum(axis=-1, keepdims=True))


def describe_weights(
    contributions: Floats, slopes: Slopes | None, level: float
) -> dict[str, Floats]:
    """Flat columns of the mean and SD over resamples, counted by strength, and the interval.

    The interval is from the `slopes`, as the resamples lean towards inert exposures.
    A mean needs one resample that found something, and a spread needs two. A fit saved without
    `slopes` has the resamples' percentiles.
    """
    check_level(level)
    strengths = contributions.sum(axis=-1, keepdims=True)
    shares = divide(strengths, strengths.sum(axis=-2, keepdims=True))
    weights, mean = divide(contributions, strengths), mean_weights(contributions)
    squares = (shares * (weights - mean[..., None, :]) ** 2).sum(axis=-2)
    columns = {"estimate": mean, "sd": np.sqrt(divide(squares, 1 - (shares**2).sum(axis=-2)))}
    if slopes is None:
        tails = (1 - level) / 2, (1 + level) / 2
        lower, upper = (_percentile(weights, shares, tail) for tail in tails)
    else:
        lower, upper = share_bounds(slopes, level)
        lower, upper = np.minimum(lower, mean), np.maximum(upper, mean)
    columns |= {"lower": lower, "upper": upper}
    finding = (strengths > 0).sum(axis=-2)
    return {
        name: np.where(finding >= (1 if name == "estimate" else 2), values, np.nan).ravel()
        for name, values in columns.items()
    }


def _percentile(weights: Floats, shares: Floats, tail: float) -> Floats:
    order = np.argsort(weights, axis=-2)
    reached = np.take_along_axis(shares, order, axis=-2).cumsum(axis=-2)
    place = np.take_along_axis(order, (reached >= tail).argmax(axis=-2, keepdims=True), -2)
    return np.take_along_axis(weights, place, axis=-2)[..., 0, :]
