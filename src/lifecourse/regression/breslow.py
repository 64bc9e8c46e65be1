"""The baseline hazard of a Cox regression, at round times that single no one out."""

import numpy as np

from lifecourse.numerics.arrays import Arrays, Floats
from lifecourse.regression.cox import FollowUp
from lifecourse.regression.families import Response
from lifecourse.regression.glm import Regression
from lifecourse.regression.variance import SampleDesign

KNOTS = 30


def baseline_arrays(response: Response, design: Floats, found: Regression) -> Arrays:
    """The cumulative hazard at a linear predictor of zero, at each of some knots.

    The covariance is that of the coefficients and then those hazards.
    """
    assert response.follow_up
    assert response.risk_sets
    sets, hazards = response.risk_sets, response.risk_sets.at(found.linear)
    knots = _knots(sets.times, response.follow_up)
    steps = hazards.steps * np.exp(-found.linear.max()) * (sets.times[:, None] <= knots[1:])
    influence = -hazards.risks * sets.over_follow_up(steps / hazards.totals)
    influence[sets.dead] += steps * (sets.weights[sets.dead] / sets.mass)[:, None]
    influence -= found.influence @ (hazards.means(design).T @ steps)
    both = np.hstack([found.influence, np.zeros((len(design), 1)), influence])
    sample = found.errors if isinstance(found.errors, SampleDesign) else None
    return {
        "baseline_times": knots,
        "baseline": np.r_[0, steps.sum(axis=0)],
        "baseline_covariance": sample.covariance(both) if sample else both.T @ both,
    }


def log_cumulative_hazard(
    arrays: Arrays, design: Floats, entry: Floats, time: float
) -> tuple[Floats, Floats]:
    """Each row's, from its entry to this time, and its variance. It is linear between knots."""
    knots = arrays["baseline_times"]
    shares = np.clip((np.maximum(time, entry)[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    shares -= np.clip((entry[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    places = shares @ np.diff(np.eye(knots.size), axis=0)
    total = np.maximum(places @ arrays["baseline"], 1e-300)
    gradient = np.hstack([design, places / np.maximum(total, 1e-100)[:, None]])
    variances = np.vecdot(gradient @ arrays["baseline_covariance"], gradient)
    return design @ arrays["coefficients"] + np.log(total), np.maximum(variances, 0)


def _knots(events: Floats, follow_up: FollowUp) -> Floats:
    start = 0.0 if follow_up.entry is None else follow_up.entry.min()
    step = 10.0 ** np.floor(np.log10(max(events.max() - start, 1e-9) / 10))
    later = np.ceil(np.quantile(events, np.linspace(0, 1, KNOTS)) / step - 1e-9) * step
    first, last = np.floor(np.array([start, follow_up.exit.max()]) / step + 1e-9) * step
    later = np.r_[later, max(last, later[-1])]  # follow-up may outlast the events
    return np.unique(np.r_[first, np.maximum(later, first + step)].round(12))
