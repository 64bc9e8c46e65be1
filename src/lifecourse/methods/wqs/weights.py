"""Weights and their uncertainty, from tallies whose last axes are resamples and exposures."""

import numpy as np

from lifecourse.methods.wqs.ensemble import divide
from lifecourse.numerics.arrays import Floats
from lifecourse.results.estimates import check_level


def mean_weights(tallies: Floats) -> Floats:
    """They sum to one, or are all zero if no resample found anything."""
    totals = tallies.sum(axis=-2)
    return divide(totals, totals.sum(axis=-1, keepdims=True))


def describe_weights(tallies: Floats, level: float) -> dict[str, Floats]:
    """Flat columns of the mean, SD and percentile interval over resamples, counted by strength.

    A mean needs one resample that found something, and a spread needs two.
    """
    check_level(level)
    strengths = tallies.sum(axis=-1, keepdims=True)
    shares = divide(strengths, strengths.sum(axis=-2, keepdims=True))
    weights, mean = divide(tallies, strengths), mean_weights(tallies)
    squares = (shares * (weights - mean[..., None, :]) ** 2).sum(axis=-2)
    columns = {"estimate": mean, "sd": np.sqrt(divide(squares, 1 - (shares**2).sum(axis=-2)))}
    order = np.argsort(weights, axis=-2)
    reached = np.take_along_axis(shares, order, axis=-2).cumsum(axis=-2)
    for name, share in {"lower": (1 - level) / 2, "upper": (1 + level) / 2}.items():
        place = np.take_along_axis(order, (reached >= share).argmax(axis=-2, keepdims=True), -2)
        columns[name] = np.take_along_axis(weights, place, axis=-2)[..., 0, :]
    voters = (strengths > 0).sum(axis=-2)
    return {
        name: np.where(voters >= (1 if name == "estimate" else 2), values, np.nan).ravel()
        for name, values in columns.items()
    }
