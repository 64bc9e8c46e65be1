"""Quantile scores. A value's score is the number of cut points below it, so ties never split."""

from collections.abc import Sequence

import numpy as np

from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats


def cut_points(values: Floats, names: Sequence[str], quantiles: int) -> Floats:
    """Exposures by cuts, from `values` as rows by exposures, with -inf for a non-detect.

    The cuts are R's type 7 quantiles. Those that coincide all count, so the values above a tied
    floor keep the scores of their ranks.
    """
    if quantiles > len(values):
        raise InputError(f"quantiles={quantiles} is more than the {len(values)} values to score.")
    check_varied(values, names)
    low, part = np.divmod((len(values) - 1) * np.arange(1, quantiles), quantiles)
    cuts = np.empty((len(names), quantiles - 1))
    for j, column in enumerate(values.T):
        ordered = np.sort(column)
        ordered = np.maximum(ordered, _just_below(ordered[ordered > -np.inf][0]))
        below, above = ordered[low], ordered[low + 1]
        between = np.minimum(below + part / quantiles * (above - below), _just_below(above))
        # A cut on a tied ceiling would have nothing above it.
        cuts[j] = np.minimum(np.maximum(between, below), ordered[ordered < ordered[-1]][-1])
    return cuts


def _just_below(values: Floats) -> Floats:
    return values - np.maximum(np.spacing(np.abs(values)), 1e-300)


def score(values: Floats, cuts: Floats) -> Floats:
    """Rows by exposures, from 0 up. A missing value stays missing."""
    scores = np.empty(values.shape)
    for j, column in enumerate(values.T):
        scores[:, j] = np.where(np.isnan(column), np.nan, np.searchsorted(cuts[j], column))
    return scores


def check_varied(values: Floats, names: Sequence[str]) -> None:
    for name, column in zip(names, values.T, strict=True):
        seen = column[~np.isnan(column)]
        if not seen.size or seen.min() == seen.max():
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
