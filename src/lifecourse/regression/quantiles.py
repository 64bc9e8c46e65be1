"""Quantile scores. A value's score is the number of cut points below it, so ties never split."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.records import DETECTED
from lifecourse.data.table import Table
from lifecourse.data.units import to_measured
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Arrays, Floats, Integers
from lifecourse.tables import captioned, key_table


class Scores(NamedTuple):
    values: Floats  # rows by exposures
    facts: dict[str, Any]  # for the fit to keep, as are the arrays
    arrays: Arrays


def score_exposures(
    data: Table | Cohort,
    names: Sequence[str],
    quantiles: int,
    weights: Floats | None = None,
    by_visit: bool = False,
) -> Scores:
    """Check and score the subjects analysed. A row that lacks any exposure has no scores.

    Rows are subjects, each measured once, or else a cohort's visits. With subjects, the arrays also
    hold the cut points moved down and up by two standard errors, and the scores' gain from the 25th
    to the 75th percentile.
    """
    if isinstance(data, Cohort):
        data = data.select(names)
        values, floors = _floored(data)
        below, highest, logged = data.below, dict(data.highest_limits), data.logged & set(names)
        values[np.isnan(data.readings).any(axis=1)] = np.nan
    else:
        readings, below = map(np.column_stack, zip(*map(data.readings, names), strict=True))
        limits = np.where(below & np.isfinite(readings), readings, -np.inf).max(axis=0)
        # Otherwise a batch with a high limit would rank below one with a low limit.
        under = readings < limits
        highest = {names[j]: float(limits[j]) for j in range(len(names)) if under[:, j].any()}
        values, logged = np.where(below | under, -np.inf, readings), frozenset()
        floors = np.full(len(names), np.inf)
    facts = {
        "exposures": list(names),
        "logged": sorted(logged),
        "highest_limits": highest,
        "non_detects": int((below & ~np.isnan(values)).sum()),
    }
    values = values if by_visit else _by_subject(data, values)
    whole = ~np.isnan(values).any(axis=1)
    given = values[whole], quantiles, None if weights is None else weights[whole]
    check_varied(given[0], names, highest)
    arrays = {"cuts": cut_points(*given), "floors": floors}
    if not by_visit:
        arrays["cut_margins"] = np.array([cut_points(*given, errors) for errors in (-2, 2)])
        quartiles = score(cut_points(given[0], 4, given[2]).T, arrays["cuts"])
        arrays["interquartile"] = quartiles[2] - quartiles[0]
    scores = score(values, arrays["cuts"])
    _check_distinct(scores, names)
    return Scores(scores, facts, arrays)


def new_values(
    data: Table | Cohort, names: Sequence[str], floors: Floats | float, by_visit: bool = False
) -> Floats:
    """Rows by exposures of any subjects, ready to `score` by a fit's cut points."""
    if isinstance(data, Cohort):
        data = data.select(names)
        readings, below = data.readings, data.below
    else:
        readings, below = map(np.column_stack, zip(*map(data.readings, names), strict=True))
    values = np.where(below & (readings <= floors), -np.inf, readings)
    return values if by_visit else _by_subject(data, values)


def cut_point_table(facts: Mapping[str, Any], arrays: Arrays) -> pd.DataFrame:
    cuts, names = arrays["cuts"], facts["exposures"]
    logged = np.isin(names, facts.get("logged", []))
    table = key_table(exposure=names, score=range(1, cuts.shape[1] + 1))
    about = "A value earns the highest score whose cut point it is above, and otherwise 0"
    if "earlier" in facts:
        about += ". Those of logged exposures are logs" * bool(logged.any())
    else:
        cuts = to_measured(cuts, logged[:, None])
    return captioned(table.assign(above=cuts.ravel()), about, shown=cuts.size <= 30)


def _by_subject(data: Table | Cohort, values: Floats) -> Floats:
    if isinstance(data, Table):
        return values
    found = np.full((len(data), values.shape[1]), np.nan)
    found[data.visit_subjects] = values
    return found


def _floored(cohort: Cohort) -> tuple[Floats, Floats]:
    """The readings under each exposure's highest limit, with -inf for those at that limit.

    Binning, sums and corrections for dilution leave some non-detects above it, and those keep
    their places. So this also gives the limit up to which a new non-detect goes to the floor.
    """
    values = cohort.levelled
    lowest = lowest_limits(values)
    under = (cohort.status > DETECTED) | (np.abs(values - cohort.readings) > 0)
    floors = np.where((under & (values > lowest)).any(axis=0), lowest, np.inf)
    return np.where(under & (values <= lowest), -np.inf, values), floors


def lowest_limits(values: Floats) -> Floats:
    """Each column's least value, with room for the rounding of averages."""
    lowest = np.fmin.reduce(values, axis=0, initial=np.inf)
    return lowest + 1e-9 * np.abs(lowest)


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


def _check_distinct(scores: Floats, names: Sequence[str]) -> None:
    seen: dict[bytes, str] = {}
    for name, column in zip(names, scores.T, strict=True):
        twin = seen.setdefault(column.astype(np.float32).tobytes(), name)
        if twin != name:
            raise InputError(
                f"The exposures {twin!r} and {name!r} have the same quantile scores, so their "
                "weights cannot be told apart. Leave one out."
            )
