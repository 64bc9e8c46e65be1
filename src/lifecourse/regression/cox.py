"""Cox's partial likelihood, with Efron's treatment of ties."""

from typing import NamedTuple

import numpy as np

from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.groups import summing


class FollowUp(NamedTuple):
    """A row is at risk after its entry, up to and including its exit."""

    entry: Floats | None  # None if all are at risk from the start
    exit: Floats
    strata: Integers | None = None  # each has a baseline hazard of its own

    def take(self, rows: Flags | Integers) -> "FollowUp":
        entry, strata = (None if each is None else each[rows] for each in (self.entry, self.strata))
        return FollowUp(entry, self.exit[rows], strata)


class RiskSets:
    """Who is at risk at each time with an event. Strata follow one another on one axis."""

    def __init__(self, follow_up: FollowUp, events: Floats, weights: Floats) -> None:
        entry, exit, strata = follow_up
        self.weights, self.dead = weights, np.flatnonzero((events > 0) & (weights > 0))
        times = np.unique(exit[self.dead])
        shift = np.zeros(exit.size, int) if strata is None else strata * (times.size + 1)
        stop = shift + np.searchsorted(times, exit, "right")
        start = shift if entry is None else shift + np.searchsorted(times, entry, "right")
        axis = np.unique(stop[self.dead])
        # Row i is at risk at the places from first[i] up to, but not including, stop[i].
        self.first, self.stop = (np.searchsorted(axis, each, "right") for each in (start, stop))
        self.dead = self.dead[np.argsort(self.stop[self.dead], kind="stable")]
        self.place = self.stop[self.dead] - 1  # of each event
        self.times = exit[self.dead]
        self.ties = np.bincount(self.place)
        self.tied, self.leaving = summing(self.place), summing(self.stop)
        self.entering = summing(self.first)
        # Efron takes tied events in turn, each time with a further share of them all removed.
        turn = np.arange(self.dead.size) - (self.ties.cumsum() - self.ties)[self.place]
        self.removed = (turn / self.ties[self.place])[:, None]
        self.mass = (self.tied @ weights[self.dead] / self.ties)[self.place]

    def at(self, linear: Floats) -> "Hazards":
        return Hazards(self, linear - linear.max())

    def at_risk(self, rows: Floats) -> Floats:
        """Places by columns: the sums over the rows at risk."""
        changes, entering = self.leaving @ rows, self.entering @ rows
        changes[: len(entering)] -= entering[: len(changes)]
        return changes[::-1].cumsum(axis=0)[-2::-1]

    def over_risk_sets(self, rows: Floats) -> Floats:
        """Events by columns: the sums over each event's risk set."""
        tied = self.tied @ rows[self.dead]
        return self.at_risk(rows)[self.place] - self.removed * tied[self.place]

    def over_follow_up(self, by_event: Floats) -> Floats:
        """Rows by columns: the sums over the events for which each row was at risk."""
        running = np.vstack([0 * by_event[:1], (self.tied @ by_event).cumsum(axis=0)])
        sums = running[self.stop] - running[self.first]
        sums[self.dead] -= (self.tied @ (self.removed * by_event))[self.place]
        return sums


class Hazards:
    """The risk sets at one linear predictor.

    `timing` multiplies each event's term, as for a covariate times a function of time.
    """

    def __init__(self, sets: RiskSets, linear: Floats) -> None:
        self.sets, self.linear = sets, linear
        self.relative = np.exp(np.maximum(linear, -600))[:, None]
        self.risks = sets.weights[:, None] * self.relative
        self.totals = np.maximum(sets.over_risk_sets(self.risks), 1e-300)
        self.steps = sets.mass[:, None] / self.totals  # of the baseline's cumulative hazard

    def loss(self) -> float:
        sets = self.sets
        gain = sets.weights[sets.dead] @ self.linear[sets.dead]
        return float(sets.mass @ np.log(self.totals[:, 0]) - gain)

    def expected(self, timing: Floats | float = 1.0) -> Floats:
        steps = self.steps * np.reshape(timing, (-1, 1))
        return (self.relative * self.sets.over_follow_up(steps))[:, 0]

    def means(self, design: Floats) -> Floats:
        """Of the covariates, in each event's risk set."""
        return self.sets.over_risk_sets(self.risks * design) / self.totals

    def centred(self, design: Floats) -> Floats:
        """Each row less the mean of those it was at risk with, as only that contrast informs."""
        means = self.sets.over_follow_up(self.steps * self.means(design))
        return design - means / np.maximum(self.sets.over_follow_up(self.steps), 1e-300)

    def derivatives(self, design: Floats, timing: Floats | float = 1.0) -> tuple[Floats, Floats]:
        sets, means = self.sets, self.means(design)
        mass, expected = sets.mass * timing, sets.weights * self.expected(timing)
        gradient = (sets.weights[sets.dead] * timing) @ design[sets.dead] - mass @ means
        return gradient, (design.T * expected) @ design - (means.T * mass) @ means

    def scores(self, design: Floats, timing: Floats | float = 1.0) -> Floats:
        sets, means, factors = self.sets, self.means(design), np.reshape(timing, (-1, 1))
        scores = self.relative * sets.over_follow_up(factors * self.steps * means)
        scores -= self.expected(timing)[:, None] * design
        typical = (sets.tied @ means / sets.ties[:, None])[sets.place]
        scores[sets.dead] += factors * (design[sets.dead] - typical)
        return sets.weights[:, None] * scores
