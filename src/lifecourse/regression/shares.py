"""Intervals for the sum of the slopes that act one way, and for each one's share of it."""

from typing import NamedTuple

import numpy as np

from lifecourse.numerics.arrays import Flags, Floats, divide
from lifecourse.regression.intervals import t_multiplier

# Standard errors. At this cut, an inert exposure adds as much to the sum of the slopes that are
# kept as the worst opposite effect takes from it.
LEANING = 1.2


class Slopes(NamedTuple):
    """Of a regression on all the exposures, signed by one direction; NaN if it has none."""

    values: Floats  # exposures are the last axis
    errors: Floats  # rows whose cross-products are the slopes' covariance, by exposures
    opposed: Flags  # the exposures that clearly act the other way
    df: float

    def sum_bounds(self, level: float, cancelled: bool = True) -> tuple[Floats, Floats]:
        """The interval for the sum of those that act in this direction.

        Opposite effects too weak to be clear would have `cancelled` part of it, so the upper end
        also leaves out every slope that leans well the other way.
        """
        leaning = cancelled & (self.values < -LEANING * np.linalg.norm(self.errors, axis=-2))
        sets = np.array([~self.opposed, ~self.opposed & ~leaning])
        sd = np.linalg.norm(np.vecdot(self.errors, sets[..., None, :]), axis=-1)
        totals, reach = np.vecdot(self.values, sets), t_multiplier(level, self.df) * sd
        return totals[0] - reach[0], (totals + reach).max(axis=0)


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
    least, most = others(~slopes.opposed), others(slopes.values > -reach)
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
