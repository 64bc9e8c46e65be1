"""A baseline hazard with a level for each piece of time, and the crude trend within it."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import exprel

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.families import Response
from lifecourse.regression.rates import TimeAtRisk, expected_events

MAX_PIECES, MAX_TILT = 50, 8.0
NONE = 0.1  # the events that a piece with none is given
AVERAGED = 5  # times in each edge, so that none is a subject's own


@dataclass(frozen=True)
class Baseline:
    edges: list[float]  # from zero to the end of follow-up; the last piece runs on past that
    masses: list[float]  # the crude cumulative hazard over each piece
    step: float  # of the grid that tied times lie on, or 0
    tilts: list[float] = field(default_factory=list)  # the log hazard's rise over each, if any

    @classmethod
    def learn(
        cls, entry: Floats, exit: Floats, events: Floats, weights: Floats, step: float | None = None
    ) -> Self:
        """Pieces with about as many events each, and two more for a quiet start and end."""
        times, step = np.sort(exit[events > 0]), tie_step(exit, events) if step is None else step
        count = min(math.isqrt(times.size), times.size // AVERAGED, MAX_PIECES)
        ranks = np.linspace(0, times.size - AVERAGED, (count + 1) * (count > 1)).astype(int)
        cuts, end = (
            [_mean(times[rank : rank + AVERAGED]) for rank in ranks],
            _mean(np.sort(exit)[-AVERAGED:]),
        )
        edges = np.unique([0.0, *(cut for cut in cuts if cut < end), end])
        rows = entry, exit, events, weights
        while True:
            baseline = cls(edges.tolist(), [1.0] * (edges.size - 1), step)
            counts, person_time = baseline._tally(*rows)
            empty = np.flatnonzero(person_time <= 1e-9)
            if not empty.size or edges.size == 2:
                break
            edges = np.delete(edges, min(empty[0] + 1, edges.size - 2))
        baseline = replace(baseline, tilts=baseline._trends(counts, person_time, entry.min()))
        return replace(baseline, masses=np.divide(*baseline._tally(*rows)).tolist())

    def _tally(
        self, entry: Floats, exit: Floats, events: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Each piece's events, and those that its mass leads one to expect."""
        at_risk = self.at_risk(entry, exit, events, weights)
        return at_risk.events.clip(NONE), expected_events(at_risk, weights, np.ones(exit.size))

    def _trends(self, counts: Floats, person_time: Floats, first_entry: float) -> list[float]:
        """Tilts, from the hazards of neighbouring pieces. The last has no end, and stays level.

        Were a long piece of age level, its rising hazard would go to exposures that rise with age.
        """
        edges, held = np.array(self.edges), counts > NONE
        if held.sum() < 2:
            return []
        widths, middles = np.diff(edges), (edges[:-1].clip(first_entry) + edges[1:]) / 2
        slopes = np.gradient(np.log(counts / person_time / widths)[held], middles[held])
        tilts = widths * np.interp(middles, middles[held], slopes) * (widths > 1.5 * self.step)
        return [*tilts[:-1].clip(-MAX_TILT, MAX_TILT).round(2).tolist(), 0.0]

    def event_times(self, entry: Floats, exit: Floats, events: Floats) -> Floats:
        """When each row leaves. On a grid, an event came at some time within its last step.

        Taking the middle of that step does for tied times what Efron's rule does.
        """
        return np.where(events > 0, np.maximum(exit - self.step / 2, (entry + exit) / 2), exit)

    def at_risk(self, entry: Floats, exit: Floats, events: Floats, weights: Floats) -> TimeAtRisk:
        spans = self.places(np.column_stack([entry, self.event_times(entry, exit, events)]))
        totals = np.bincount(self.piece_of(spans[:, 1]), weights * events, len(self.masses))
        return TimeAtRisk(spans, np.array(self.masses), totals, totals / (totals.sum() or 1))

    def places(self, times: Floats) -> Floats:
        """Each time's piece, plus the share of its mass gone by."""
        edges = np.array(self.edges)
        pieces = (np.searchsorted(edges, times) - 1).clip(0, edges.size - 2)
        shares, tilts = (times - edges[pieces]) / np.diff(edges)[pieces], self._tilts_of(pieces)
        return pieces + shares * exprel(tilts * shares) / exprel(tilts)

    def _tilts_of(self, pieces: Integers) -> Floats:
        return np.array(self.tilts or [0.0] * len(self.masses))[pieces]

    def piece_of(self, places: Floats) -> Integers:
        """A piece includes its end."""
        return (np.ceil(places).astype(int) - 1).clip(0, len(self.masses) - 1)

    def cumulative(self, log_hazards: Floats, places: Floats) -> Floats:
        """Draws by places: the cumulative hazard from time zero."""
        masses, pieces = np.exp(log_hazards) * self.masses, self.piece_of(places)
        return masses.cumsum(axis=1)[:, pieces] + (places - pieces - 1) * masses[:, pieces]

    def log_hazard(self, log_hazards: Floats, places: Floats) -> Floats:
        """Draws by places, per unit of time."""
        pieces = self.piece_of(places)
        tilts = self._tilts_of(pieces)
        trend = np.log(1 / exprel(tilts) + tilts * (places - pieces))
        return (log_hazards + np.log(self.masses / np.diff(self.edges)))[:, pieces] + trend


def _mean(times: Floats) -> float:
    """Exact if they are tied."""
    return float(times[0] + (times - times[0]).mean())


def tie_step(exit: Floats, events: Floats) -> float:
    """The step of the grid that times lie on, if any events share one, and otherwise 0."""
    gaps, tied = (
        np.diff(np.unique(exit)),
        np.unique(exit[events > 0]).size < np.count_nonzero(events),
    )
    return float(gaps.min()) if gaps.size and tied else 0.0


def times_at_risk(response: Response) -> tuple[Floats, Floats, Floats, Floats]:
    """A survival outcome's entries, exits, events and weights."""
    assert response.follow_up
    entry, exit, _ = response.follow_up
    return np.zeros(exit.size) if entry is None else entry, exit, response.values, response.weights
