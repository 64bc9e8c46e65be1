"""Reference ranges, the share of people that they cover, and the rule for separate ones."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

from lifecourse.methods.covreg.groups import Groups
from lifecourse.methods.covreg.measurement import Measurement
from lifecourse.methods.covreg.predictive import Distribution
from lifecourse.methods.covreg.quantities import Estimator, group_names
from lifecourse.methods.covreg.uncertainty import LOG
from lifecourse.numerics.arrays import Flags, Floats, Integers

SEPARATE = 1.5  # the ratio of SDs past which groups need their own ranges (Harris and Boyd 1990)
TAIL = 0.05  # the share of false verdicts that a robust fit allows
MAX_COMPARED = 500  # of the largest groups, for a floor under the largest ratio
ENDS = 0.1  # the share of people at each end whose SDs are averaged, for a steadier floor


def count_outside(
    distribution: Distribution,
    rows: Integers,
    values: Floats,
    located: Integers,
    groups: int,
    level: float,
) -> Floats:
    """Groups by outcomes by the people measured, those under the range, and those over it.

    Each person meets one of the distribution's `rows`, and is counted where they are `located`.
    """
    lower, upper = distribution.limits(level)
    counts = np.empty((groups, values.shape[1], 3))
    for place, column in enumerate(values.T):
        marks = ~np.isnan(column), column < lower[rows, place], column > upper[rows, place]
        counts[:, place] = np.transpose([np.bincount(located, m, len(counts)) for m in marks])
    return counts


def coverage(counts: Floats, measurements: list[Measurement]) -> pd.DataFrame:
    measured, under, over = np.moveaxis(counts, 2, 0)
    rising, subjects = [each.rising for each in measurements], np.where(measured, measured, np.nan)
    below, above = np.where(rising, under, over), np.where(rising, over, under)
    columns = {
        "measured": measured.astype(int),
        "covered": (measured - under - over) / subjects,
        "below": below / subjects,
        "above": above / subjects,
    }
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()})


def against_the_rest(estimator: Estimator, groups: Groups, robust: bool) -> pd.DataFrame:
    """Each group's SD over the pooled SD within all other groups, and the rule's verdict."""
    counts = groups.keys["n"].to_numpy(float)

    def batches() -> Iterator[tuple[Floats, Floats]]:
        start = 0
        for variances in estimator.values("variances", groups.profiles):
            yield counts[start : (start := start + len(variances)), None, None], variances

    everyone, parts = sum((n * variances).sum(axis=0) for n, variances in batches()), []
    for n, variances in batches():
        others = counts.sum() - n
        rest = np.where(others, (everyone - n * variances) / others.clip(1), variances)
        log_ratio, bound = 0.5 * np.log(variances / rest), math.log(SEPARATE)
        centre = estimator.uncertainty.centre(log_ratio).ravel()
        beyond = estimator.uncertainty.beyond(log_ratio, bound).ravel()
        columns = {"sd_ratio": np.exp(centre), "probability": beyond}
        size = np.abs(centre).reshape(len(n), -1)
        own = size > bound
        if robust:
            sd = estimator.uncertainty.sd(log_ratio)
            own = (size > -ndtri(TAIL) * sd) & _passes(size, sd, estimator)
        parts.append(pd.DataFrame(columns | {"own_range": own.ravel()}))
    return pd.concat(parts, ignore_index=True)


def extreme_ratios(
    estimator: Estimator, groups: Groups, level: float, robust: bool
) -> pd.DataFrame:
    """For each outcome, the SD of the group where it is largest over that where it is smallest."""
    groups = groups.take(np.flatnonzero(groups.keys["n"] > 0))
    batches = estimator.values("variances", groups.profiles)
    sizes = np.concatenate([estimator.uncertainty.centre(np.log(each)) for each in batches])
    widest, narrowest, own = sizes.argmax(axis=0), sizes.argmin(axis=0), np.arange(sizes.shape[1])
    top, bottom = (
        np.concatenate([*estimator.values("variances", groups.profiles.take(end))])[own, own]
        for end in (widest, narrowest)
    )
    table = estimator.uncertainty.summarise(np.sqrt(top / bottom), level, LOG)
    separate = table["estimate"] > SEPARATE
    if robust:
        size, sd = np.ptp(sizes, axis=0) / 2, estimator.uncertainty.sd(np.log(top / bottom) / 2)
        floor, sure = _floors(estimator, groups, [(1 + level) / 2, 1 - TAIL])
        table = table.assign(estimate=np.exp(size), lower=np.minimum(table["lower"], np.exp(floor)))
        separate = (sure > 0) & _passes(size, sd, estimator)
    table.insert(0, "outcome", list(estimator.outcomes))
    names, counts = np.array(group_names(groups)), groups.keys["n"].to_numpy()
    table = table.assign(separate=separate, widest=names[widest], n_widest=counts[widest])
    return table.assign(narrowest=names[narrowest], n_narrowest=counts[narrowest])


def _passes(size: Floats, sd: Floats, estimator: Estimator) -> Flags:
    """Whether log ratios of SDs pass the rule by the part of their error that heavy tails add.

    Harris and Boyd's rule is for normal data, where there is no such part.
    """
    added = sd * np.sqrt(1 - 1 / estimator.tails.stretch("variances") ** 2)
    return size + ndtri(TAIL) * added > math.log(SEPARATE)


def _floors(estimator: Estimator, groups: Groups, levels: list[float]) -> Floats:
    """Levels by outcomes: lower bounds on the log of the largest SD over the smallest.

    Chance alone parts the extremes of many groups, and the draws' own extremes show how far.
    Small groups make that a loose bound, so the span of the two ends' averages gives another.
    """
    groups = groups.take(np.argsort(-groups.keys["n"].to_numpy(), kind="stable")[:MAX_COMPARED])
    logs = np.log(np.concatenate([*estimator.values("variances", groups.profiles)])) / 2
    centre, draws = estimator.uncertainty.centre(logs), estimator.uncertainty.draws(logs)
    shares = groups.keys["n"].to_numpy() / groups.keys["n"].sum()
    bounds = [
        2 * _span(centre, shares, end) - np.quantile(_span(draws, shares, end), levels, axis=1)
        for end in (shares.min(), ENDS)
    ]
    return np.max(bounds, axis=0)


def _span(values: Floats, shares: Floats, end: float) -> Floats:
    """Over groups: the mean of the highest `end` of their people, less that of the lowest."""
    order = values.argsort(axis=0)
    shares, below = shares[order], shares[order].cumsum(axis=0)
    weights = (below - 1 + end).clip(0, shares) - (end - below + shares).clip(0, shares)
    return (weights * np.take_along_axis(values, order, 0)).sum(axis=0) / end
