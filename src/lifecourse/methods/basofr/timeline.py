"""Follow-up on the exposures' own clock, so that a hazard depends only on exposure so far."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.baseline import Baseline, tie_step, times_at_risk
from lifecourse.regression.cox import FollowUp
from lifecourse.regression.families import Response
from lifecourse.regression.likelihood import Likelihood

MAX_PERIODS = 20
OPEN = 1e100  # the end of a last period that has none


class Timeline(NamedTuple):
    """Periods from the first event to the last. As in Cox's model, other times say nothing."""

    bounds: list[float]  # a period includes its end
    known: list[int]  # how many of the curves' times have passed, in each

    @classmethod
    def learn(cls, grid: Floats, response: Response) -> Self | None:
        """None if every event comes after the last reading."""
        _, exit, events, _ = times_at_risk(response)
        starts, step = grid, tie_step(exit, events)
        if step:  # an exit stands for the whole step before it, and has the reading at its end
            steps = np.ceil(np.round((grid - exit.min()) / step, 6)) - 1
            starts = np.round(exit.min() + steps * step, 9)
        times = exit[events > 0] - step / 2
        first, last = np.searchsorted(starts, [times.min(), times.max()])
        if first == grid.size:
            return None
        known = np.unique(np.r_[first, np.searchsorted(starts, starts[first:last], "right")])
        known = known[np.unique(np.linspace(0, known.size - 1, MAX_PERIODS).round().astype(int))]
        padded = np.r_[-OPEN, starts, OPEN]
        return cls(padded[[*known, last + 1]].clip(0).tolist(), known.tolist())

    @property
    def since(self) -> Integers:
        """For each time that is not known from the start, the first period in which it is."""
        return np.searchsorted(self.known, np.arange(self.known[0], self.known[-1]), "right")

    def confine(self, likelihood: Likelihood) -> Likelihood:
        """With follow-up, and so the baseline hazard, only within the periods."""
        entry, exit, events, weights = times_at_risk(likelihood.response)
        step = tie_step(exit, events)
        entry, exit = np.clip([entry, exit], self.bounds[0], self.bounds[-1])
        response = replace(likelihood.response, follow_up=FollowUp(entry, exit))
        baseline = Baseline.learn(entry, exit, events, weights, step)
        return replace(likelihood, response=response, baseline=baseline)

    def split(self, likelihood: Likelihood) -> tuple[Likelihood, tuple[Integers, Integers]]:
        """A row for each subject in each period at risk; and each row's subject and period."""
        assert likelihood.baseline
        entry, exit, events, _ = times_at_risk(likelihood.response)
        exit, bounds = likelihood.baseline.event_times(entry, exit, events), np.array(self.bounds)
        first, last = self.period_of(entry, "right"), self.period_of(exit)
        periods = np.arange(len(self.known))
        at_risk = (periods >= np.minimum(first, last)[:, None]) & (periods <= last[:, None])
        subject, period = np.nonzero(at_risk & ((exit > entry) | (events > 0))[:, None])
        times = np.clip([entry[subject], exit[subject]], bounds[period], bounds[period + 1])
        times[0] = np.minimum(times[0], times[1] - 1e-9)  # even an event at time zero was at risk
        rows, ends = likelihood.take(subject), period == last[subject]
        response = replace(rows.response, values=events[subject] * ends, follow_up=FollowUp(*times))
        baseline = replace(likelihood.baseline, step=0.0)
        return replace(rows, response=response, baseline=baseline), (subject, period)

    def period_of(self, times: Floats, side: str = "left") -> Integers:
        """The nearest, for a time in none. With the side "right", that of the instant after."""
        return np.searchsorted(self.bounds[1:-1], times, side)  # type: ignore[call-overload]
