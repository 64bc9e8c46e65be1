"""Weights and their uncertainty.

A resample's *contribution* is its weights times their strength. The last axes of an array of
contributions are resamples and exposures.
"""

from typing import NamedTuple

import numpy as np

from lifecourse.methods.wqs.ensemble import divide
from lifecourse.methods.wqs.opposition import CLEAR
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.regression.intervals import check_level, t_multiplier

CONTRIBUTIONS = "tallies"  # their name in saved fits


class Slopes(NamedTuple):
    """Of a regression on all the exposures, signed by an index's direction; NaN if it has none.

    The resamples' weights lean towards inert exposures, and these slopes do not.
    """

    values: Floats  # exposures are the last axis
    errors: Floats  # rows whose cross-products are the slopes' covariance, by exposures
    opposed: Integers  # how surely each exposure acts the other way
    df: float

    def sum_bounds(self, level: float) -> tuple[Floats, Floats]:
        """The interval for the sum of those that do not clearly act the other way."""
        members = self.opposed < CLEAR
        sd = np.linalg.norm(np.vecdot(self.errors, members[..., None, :]), axis=-1)
        total, reach = np.vecdot(self.values, members), t_multiplier(level, self.df) * sd
        return total - reach, total + reach


def mean_weights(contributions: Floats) -> Floats:
    """They sum to one, or are all zero if no resample found anything."""
    totals = contributions.sum(axis=-2)
    return divide(totals, totals.sum(axis=-1, keepdims=True))


def describe_weights(
    contributions: Floats, slopes: Slopes | None, level: float
) -> dict[str, Floats]:
    """Flat columns of the mean and SD over resamples, counted by strength, and the interval.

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


def share_bounds(slopes: Slopes, level: float) -> tuple[Floats, Floats]:
    """Fieller's interval for each slope's share of the sum, kept within 0 and 1."""
    t = t_multiplier(level, slopes.df)
    reach = t * np.linalg.norm(slopes.errors, axis=-2)
    own = slopes.values, slopes.errors

    def others(among: Flags) -> tuple[Floats, Floats]:
        parts = slopes.values * among, slopes.errors * among[..., None, :]
        values, errors = (part.sum(axis=-1, keepdims=True) - part for part in parts)
        return values, errors

    # The sum leaves out what acts the other way. Where that is in doubt, each end errs outwards.
    least, most = others(slopes.opposed < CLEAR), others(slopes.values > -reach)
    # Many inert exposures can drown the sum in noise; it is still at least that of the clear ones.
    clear = others(slopes.values > 2 * reach)
    # A slope that strays below zero is no evidence for a tighter bound than zero gives.
    given = np.maximum(slopes.values, 0), slopes.errors, t
    taken = np.maximum(_least_share(*least, *given), _least_share(*clear, *given))
    upper = np.where(slopes.values < -2 * reach, 0, 1 - taken)
    return _least_share(*own, *most, t), upper


def _least_share(
    part: Floats, part_errors: Floats, rest: Floats, rest_errors: Floats, t: Floats
) -> Floats:
    """The least w at which part - w (part + rest) is within t standard errors of zero."""
    total, total_errors = part + rest, part_errors + rest_errors
    a = total**2 - t**2 * (total_errors**2).sum(axis=-2)
    b = part * total - t**2 * (part_errors * total_errors).sum(axis=-2)
    c = part**2 - t**2 * (part_errors**2).sum(axis=-2)
    root = divide(c, b + np.sqrt(np.maximum(b**2 - a * c, 0)))
    return np.where((part > 0) & (c > 0), np.minimum(root, 1), 0)


def _percentile(weights: Floats, shares: Floats, tail: float) -> Floats:
    order = np.argsort(weights, axis=-2)
    reached = np.take_along_axis(shares, order, axis=-2).cumsum(axis=-2)
    place = np.take_along_axis(order, (reached >= tail).argmax(axis=-2, keepdims=True), -2)
    return np.take_along_axis(weights, place, axis=-2)[..., 0, :]
