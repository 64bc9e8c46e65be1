"""Reference ranges, the share of people that they cover, and the rule for separate ones."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr, stdtrit

from lifecourse.methods.covreg.groups import Groups, Population
from lifecourse.methods.covreg.layout import Coded
from lifecourse.methods.covreg.measurement import Measurement
from lifecourse.methods.covreg.parameters import Parameters, Profiles
from lifecourse.methods.covreg.quantities import Estimator, group_names
from lifecourse.methods.covreg.uncertainty import LOG
from lifecourse.numerics.arrays import Floats

SEPARATE = 1.5  # the ratio of SDs past which groups need their own ranges (Harris and Boyd 1990)
PER_PERSON = 1_000  # the most draws behind the limits of each person, when all of them differ


class Predictive(NamedTuple):
    """A new person's outcomes, groups by outcomes.

    Over the draws that is a mixture of normals, for which this Student t has the same mean,
    variance and kurtosis. With a constant covariance the two are equal.
    """

    centre: Floats
    scale: Floats
    degrees: Floats

    @classmethod
    def of(cls, parameters: Parameters, profiles: Profiles) -> "Predictive":
        parts = []
        for moments in parameters.moments(profiles):
            centre, within = moments.means.mean(axis=2), moments.variances
            between = (moments.means - centre[:, :, None]) ** 2
            variance = (within + between).mean(axis=2)
            fourth = (between * (between + 6 * within) + 3 * within**2).mean(axis=2)
            degrees = 4 + 6 / (fourth / variance**2 - 3).clip(1e-9)
            parts.append((centre, np.sqrt(variance * (1 - 2 / degrees)), degrees))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def quantile(self, share: float) -> Floats:
        return self.centre + self.scale * stdtrit(self.degrees, share)

    def limits(self, level: float) -> tuple[Floats, Floats]:
        upper = self.quantile((1 + level) / 2)
        return 2 * self.centre - upper, upper

    def share_below(self, rows: Floats, values: Floats) -> Floats:
        return stdtr(self.degrees[rows], (values - self.centre[rows]) / self.scale[rows])

    def columns(self, measurements: list[Measurement] | None, level: float) -> pd.DataFrame:
        """A row per group and outcome, on the measurements' scales if they are given."""
        if measurements is None:
            sd = self.scale / np.sqrt(1 - 2 / self.degrees)
            estimate, (lower, upper) = self.centre, self.limits(level)
        else:
            estimate = restored(measurements, self.centre)
            near, (lower, upper) = (
                np.sort([restored(measurements, end) for end in self.limits(share)], axis=0)
                for share in (ndtr(1) - ndtr(-1), level)
            )
            sd = (near[1] - near[0]) / 2
        columns = {"estimate": estimate, "sd": sd, "lower": lower, "upper": upper}
        return pd.DataFrame({name: column.ravel() for name, column in columns.items()})


def restored(measurements: list[Measurement], values: Floats) -> Floats:
    pairs = zip(measurements, values.T, strict=True)
    return np.column_stack([measurement.restore(column) for measurement, column in pairs])


def tally(
    parameters: Parameters, population: Population, places: list[int], coded: Coded, level: float
) -> Floats:
    """Groups by outcomes by the people measured, those under the range, and those over it.

    With every predictor in `places`, people meet the range for their own exact predictors.
    """
    groups, layout, subjects = population.groups(places), coded.layout, coded.subjects
    located = population.locate(places, coded)[subjects.rows]
    rows, values, located = (
        each[located >= 0] for each in (subjects.rows, subjects.values, located)
    )
    profiles = groups.profiles
    if len(places) == len(layout.predictors) and any(p.continuous for p in layout.predictors):
        profiles = Profiles.points(*coded.designs)
        parameters = parameters.spaced(min(len(parameters), PER_PERSON))
    else:
        rows = located
    lower, upper = Predictive.of(parameters, profiles).limits(level)
    tallies = np.empty((len(groups.keys), values.shape[1], 3))
    for place, column in enumerate(values.T):
        marks = ~np.isnan(column), column < lower[rows, place], column > upper[rows, place]
        tallies[:, place] = np.transpose([np.bincount(located, m, len(tallies)) for m in marks])
    return tallies


def coverage(tallies: Floats, measurements: list[Measurement]) -> pd.DataFrame:
    measured, under, over = np.moveaxis(tallies, 2, 0)
    rising, subjects = [each.rising for each in measurements], np.where(measured, measured, np.nan)
    below, above = np.where(rising, under, over), np.where(rising, over, under)
    columns = {
        "measured": measured.astype(int),
        "covered": (measured - under - over) / subjects,
        "below": below / subjects,
        "above": above / subjects,
    }
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()})


def against_the_rest(estimator: Estimator, groups: Groups) -> pd.DataFrame:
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
        parts.append(pd.DataFrame(columns | {"own_range": np.abs(centre) > bound}))
    return pd.concat(parts, ignore_index=True)


def extreme_ratios(estimator: Estimator, groups: Groups, level: float) -> pd.DataFrame:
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
    table.insert(0, "outcome", list(estimator.outcomes))
    names, counts = np.array(group_names(groups)), groups.keys["n"].to_numpy()
    return table.assign(
        separate=table["estimate"] > SEPARATE,
        widest=names[widest],
        n_widest=counts[widest],
        narrowest=names[narrowest],
        n_narrowest=counts[narrowest],
    )
