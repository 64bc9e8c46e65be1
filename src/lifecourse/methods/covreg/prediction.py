"""Results for each person, which need the data and are never saved."""

import numpy as np
import pandas as pd
from scipy.special import chdtr, ndtr

from lifecourse.methods.covreg.groups import Groups
from lifecourse.methods.covreg.layout import Coded
from lifecourse.methods.covreg.measurement import Measurement, restored
from lifecourse.methods.covreg.parameters import Moments, Parameters, Profiles
from lifecourse.methods.covreg.predictive import Predictive
from lifecourse.methods.covreg.tails import Tails
from lifecourse.numerics.arrays import Floats
from lifecourse.settings import check_bytes


def log_densities(parameters: Parameters, coded: Coded) -> Floats:
    """Sets of parameters by people: the log density of the outcomes that each has."""
    subjects = coded.subjects
    what = f"{len(parameters)} draws for {len(subjects.rows)} people"
    check_bytes(8 * len(parameters) * len(subjects.rows), what, "Pass the rows in parts.")
    profiles = Profiles.points(*coded.designs)
    out, start = np.empty((len(subjects.rows), len(parameters))), 0
    for moments in parameters.moments(profiles, subjects.rows):
        part = slice(start, start := start + len(moments.means))
        out[part] = -0.5 * np.add(*moments.distances(subjects.values[part]))
    return out.T


def placements(
    parameters: Parameters,
    tails: Tails,
    groups: Groups,
    values: Floats,
    measurements: list[Measurement],
    level: float,
) -> pd.DataFrame:
    """A row per person and outcome: where the value falls among people with those predictors."""
    assert groups.rows is not None
    rows, size = groups.rows, len(measurements)
    predictive = Predictive.of(parameters, groups.profiles, tails.shapes)
    below = predictive.share_below(rows, values)
    below = np.where([each.rising for each in measurements], below, 1 - below).ravel()
    table = predictive.ranges(measurements, level)
    table = table.iloc[(rows[:, None] * size + np.arange(size)).ravel()].reset_index(drop=True)
    table.insert(0, "value", restored(measurements, values).ravel())
    joint = _joint(parameters, tails, groups, values)
    joint[np.isnan(values).all(axis=1)] = np.nan
    cases = [np.isnan(below), below < (1 - level) / 2, below > (1 + level) / 2]
    return table.assign(
        percentile=100 * below,
        position=np.select(cases, ["missing", "below", "above"], "within"),
        joint_percentile=np.repeat(100 * joint, size),
    )


def _joint(parameters: Parameters, tails: Tails, groups: Groups, values: Floats) -> Floats:
    """Of people with these predictors, the share nearer to the centre by Mahalanobis distance."""
    assert groups.rows is not None
    if tails.shapes:
        fitted = parameters.average(groups.profiles.centre, groups.profiles.spread[:, 0])
        return ndtr(tails.joint_scores(fitted, groups.rows, values))
    centres, spreads = [], []
    for means, covariances in parameters.moments(groups.profiles):
        centres.append(means.mean(axis=2, keepdims=True))
        errors = means - centres[-1]
        spreads.append(covariances.mean(axis=3) + errors @ errors.swapaxes(1, 2) / means.shape[2])
    centre, spread = (np.concatenate(each)[groups.rows] for each in (centres, spreads))
    distances = Moments(centre, spread[..., None]).distances(values)[0][:, 0]
    return chdtr((~np.isnan(values)).sum(axis=1).clip(1), distances)
