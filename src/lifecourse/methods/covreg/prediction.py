"""Results for each person, which need the data and are never saved."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtr

from lifecourse.errors import InputError
from lifecourse.methods.covreg.groups import Groups
from lifecourse.methods.covreg.layout import Coded
from lifecourse.methods.covreg.measurement import Measurement
from lifecourse.methods.covreg.parameters import Moments, Parameters, Profiles
from lifecourse.methods.covreg.ranges import Predictive, restored
from lifecourse.model import MAX_BYTES
from lifecourse.numerics.arrays import Floats, Integers

BATCH = 20_000  # people


def log_densities(parameters: Parameters, coded: Coded) -> Floats:
    """Sets of parameters by people: the log density of the outcomes that each has."""
    subjects = coded.subjects
    if (needed := 8 * len(parameters) * len(subjects.rows)) > MAX_BYTES:
        raise InputError(
            f"{len(parameters)} draws for {len(subjects.rows)} people would need "
            f"{needed / 1e9:.1f} GB, and the limit is {MAX_BYTES / 1e9:g}. Pass the rows in parts."
        )
    profiles = Profiles.points(*coded.designs)
    out, start = np.empty((len(subjects.rows), len(parameters))), 0
    for moments in _each_person(parameters, profiles, subjects.rows):
        part = slice(start, start := start + len(moments.means))
        out[part] = -0.5 * np.add(*_distances(moments, subjects.values[part]))
    return out.T


def placements(
    parameters: Parameters,
    groups: Groups,
    values: Floats,
    measurements: list[Measurement],
    level: float,
) -> pd.DataFrame:
    """A row per person and outcome: where the value falls among people with those predictors."""
    assert groups.rows is not None
    rows, size = groups.rows, len(measurements)
    predictive = Predictive.of(parameters, groups.profiles)
    below = predictive.share_below(rows, values)
    below = np.where([each.rising for each in measurements], below, 1 - below).ravel()
    table = predictive.columns(measurements, level)
    table = table.iloc[(rows[:, None] * size + np.arange(size)).ravel()].reset_index(drop=True)
    table.insert(0, "value", restored(measurements, values).ravel())
    cases = [np.isnan(below), below < (1 - level) / 2, below > (1 + level) / 2]
    return table.assign(
        percentile=100 * below,
        position=np.select(cases, ["missing", "below", "above"], "within"),
        joint_percentile=np.repeat(100 * _joint_share(parameters, groups, values), size),
    )


def _joint_share(parameters: Parameters, groups: Groups, values: Floats) -> Floats:
    """Of people with these predictors, the share nearer to the centre by Mahalanobis distance."""
    centres, spreads = [], []
    for means, covariances in parameters.moments(groups.profiles):
        centres.append(means.mean(axis=2, keepdims=True))
        errors = means - centres[-1]
        spreads.append(covariances.mean(axis=3) + errors @ errors.swapaxes(1, 2) / means.shape[2])
    centre, spread = (np.concatenate(each)[groups.rows] for each in (centres, spreads))
    distances = _distances(Moments(centre, spread[..., None]), values)[0][:, 0]
    measured = (~np.isnan(values)).sum(axis=1)
    return np.where(measured, chdtr(measured.clip(1), distances), np.nan)


def _each_person(parameters: Parameters, profiles: Profiles, rows: Integers) -> Iterator[Moments]:
    for start in range(0, len(rows), BATCH):
        yield from parameters.moments(profiles.take(rows[start : start + BATCH]))


def _distances(moments: Moments, values: Floats) -> tuple[Floats, Floats]:
    """The squared Mahalanobis distance and log |2 pi S|, by conditioning on each outcome in turn.

    `moments` is overwritten.
    """
    seen, covariances = ~np.isnan(values)[:, :, None], moments.covariances
    residuals = np.nan_to_num(values)[:, :, None] - moments.means
    distance, volume = np.zeros((2, len(values), residuals.shape[2]))
    for k in range(values.shape[1]):
        variance, rest = covariances[:, k, k], slice(k + 1, None)
        distance += seen[:, k] * residuals[:, k] ** 2 / variance
        volume += seen[:, k] * np.log(2 * math.pi * variance)
        slopes = covariances[:, rest, k] * (seen[:, k] / variance)[:, None]
        residuals[:, rest] -= slopes * residuals[:, k, None]
        covariances[:, rest, rest] -= slopes[:, :, None] * covariances[:, None, k, rest]
    return distance, volume
