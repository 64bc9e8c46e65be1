"""Quantile scores. A value's score is the number of cut points below it, so ties never split."""

from collections.abc import Mapping, Sequence

import numpy as np

from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Flags, Floats, Integers


def under_one_limit(readings: Floats, below: Flags) -> tuple[Floats, float | None]:
    """One exposure with -inf for all that is under its highest limit; and that, if it has several.

    Otherwise a batch with a high limit would rank below one with a low limit.
    """
    limits = readings[below & np.isfinite(readings)]
    highest = limits.max(initial=-np.inf)
    under = readings < highest
    return np.where(below | under, -np.inf, readings), float(highest) if under.any() else None


def cut_points(
    values: Floats, quantiles: int, weights: Floats | None = None, errors: float = 0
) -> Floats:
    """Exposures by cuts, from `values` as rows by exposures, with -inf for a non-detect.

    With equal weights the cuts are R's type 7 quantiles. Those that coincide all count, so the
    values above a tied floor keep the scores of their ranks. Each is moved by so many standard
    `errors`.
    """
    if quantiles > len(values):
        raise InputError(f"quantiles={quantiles} is more than the {len(values)} values to score.")
    cuts = np.empty((values.shape[1], quantiles - 1))
    for j, column in enumerate(values.T):
        masses = np.ones(column.size) if weights is None else weights[np.lexsort((weights, column))]
        low, part = _places(masses, quantiles, errors)
        ordered = np.sort(column)
        ordered = np.maximum(ordered, _just_below(ordered[ordered > -np.inf][0]))
        below, above = ordered[low], ordered[low + 1]
        between = np.minimum(below + part * (above - below), _just_below(above))
        # A cut on a tied ceiling would have nothing above it.
        cuts[j] = np.minimum(np.maximum(between, below), ordered[ordered < ordered[-1]][-1])
    return cuts


def _places(masses: Floats, quantiles: int, errors: float) -> tuple[Integers, Floats]:
    """The rank below each cut, and the way to the next. A value stands mid-way in its weight."""
    middles = masses.cumsum() - masses / 2
    shares = np.arange(1, quantiles) / quantiles
    shares += errors * np.sqrt(shares * (1 - shares) * (masses @ masses)) / masses.sum()
    places = np.interp(middles[0] + shares * np.ptp(middles), middles, np.arange(masses.size))
    low = np.minimum(places + 1e-7, masses.size - 2).astype(int)
    return low, np.maximum(places - low, 0)


def _just_below(values: Floats) -> Floats:
    return values - np.maximum(np.spacing(np.abs(values)), 1e-300)


def score(values: Floats, cuts: Floats) -> Floats:
    """Rows by exposures, from 0 up. A missing value stays missing."""
    scores = np.empty(values.shape)
    for j, column in enumerate(values.T):
        scores[:, j] = np.where(np.isnan(column), np.nan, np.searchsorted(cuts[j], column))
    return scores


def check_varied(values: Floats, names: Sequence[str], highest: Mapping[str, float]) -> None:
    """`highest` holds the limit that each exposure with several was levelled to."""
    for name, column in zip(names, values.T, strict=True):
        seen = column[~np.isnan(column)]
        if not seen.size or seen.min() == seen.max():
            if name in highest:
                raise InputError(
                    f"No value of {name!r} is above its highest detection limit, "
                    f"{highest[name]:g}, so none can be ranked. Leave it out, or make the "
                    "readings with that limit missing."
                )
            raise InputError(
                f"The exposure {name!r} is constant, or never detected, among the subjects "
                "analysed, so it says nothing about the outcome. Leave it out."
            )


def check_distinct(scores: Floats, names: Sequence[str]) -> None:
    seen: dict[bytes, str] = {}
    for name, column in zip(names, scores.T, strict=True):
        twin = seen.setdefault(column.astype(np.float32).tobytes(), name)
        if twin != name:
            raise InputError(
                f"The exposures {twin!r} and {name!r} have the same quantile scores, so their "
                "weights cannot be told apart. Leave one out."
            )
