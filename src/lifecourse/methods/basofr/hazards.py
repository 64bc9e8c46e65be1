"""Survival on a timeline, where a subject's hazard follows the exposure so far."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from lifecourse.methods.basofr.posterior import Posterior
from lifecourse.methods.basofr.prediction import BATCH, Subjects
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.baseline import times_at_risk
from lifecourse.regression.families import Response


def survival(posterior: Posterior, subjects: Subjects, ends: Floats) -> Iterator[Floats]:
    """Batches of draws by subjects by `ends`."""
    predictive = posterior.predictive
    entry = predictive.entries(subjects.cohort.subjects)
    exits = np.broadcast_to(ends, (entry.size, ends.size))
    for _, totals, _ in _accumulate(posterior, subjects, entry, exits):
        yield predictive.survival(totals, 0.0)


def log_densities(posterior: Posterior, subjects: Subjects, response: Response) -> Iterator[Floats]:
    predictive, timeline = posterior.predictive, subjects.layout.timeline
    assert predictive.baseline
    assert timeline
    entry, exit, events, _ = times_at_risk(response)
    exit = predictive.baseline.event_times(entry, exit, events)
    for rows, totals, linear in _accumulate(posterior, subjects, entry, exit[:, None]):
        baseline = predictive.log_hazard(
            exit[rows].clip(timeline.bounds[0] + 1e-9, timeline.bounds[-1])
        )
        yield predictive.event_density(events[rows], baseline + linear, totals[..., 0], 0.0)


def _accumulate(
    posterior: Posterior, subjects: Subjects, entry: Floats, exits: Floats
) -> Iterator[tuple[slice, Floats, Floats]]:
    """By batches: the cumulative hazard up to each exit, and the linear predictor at the first."""
    layout, timeline = subjects.layout, subjects.layout.timeline
    assert timeline
    (early, late, since), mixing = layout.columns(subjects.cohort.subjects, subjects.histories)
    first, later = np.split(posterior.coefficients @ mixing.T, [early.shape[1]], axis=1)
    for start in range(0, len(early), BATCH):
        rows = slice(start, start + BATCH)
        linear, last = first @ early[rows].T, timeline.period_of(exits[rows, 0])
        totals, leaving = np.zeros((*linear.shape, exits.shape[1])), linear.copy()
        for period, bounds in enumerate(pairwise(timeline.bounds)):
            linear += later[:, since == period] @ late[rows, since == period].T
            at_risk = entry[rows, None].clip(*bounds), exits[rows].clip(*bounds)
            totals += np.exp(linear)[..., None] * posterior.predictive.totals(*at_risk)
            leaving[:, last == period] = linear[:, last == period]
        yield rows, totals, leaving
