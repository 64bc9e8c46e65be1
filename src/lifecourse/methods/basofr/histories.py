"""Subjects' exposure histories: their spans, their gaps, and their integrals."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lifecourse.data.cohort import Cohort
from lifecourse.errors import InputError
from lifecourse.methods.basofr.kernels.integration import (
    Visits,
    integrate,
    measure_gaps,
    total_at_knots,
    total_readings,
)
from lifecourse.methods.basofr.persistence import JOINED, Persistence
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.splines import b_splines

AT_ONCE = 1_000_000  # numbers in a batch of doses
ENOUGH = 200, 5_000  # subjects to learn from: if only others' gaps will be filled, and if theirs
MEAN_SPLINES = 8
NEAR = 0.02  # of the record: a reading this close speaks for a time, however dense the rest
NOT_KEPT = np.zeros(0, np.float32)


@dataclass(frozen=True)
class Histories:
    """A view of a cohort's readings, which are too large to copy for each choice of subjects."""

    exposures: tuple[str, ...]
    times: Floats
    places: Integers  # each visit's time, among `times`
    readings: Floats
    first: Integers  # each subject's visits run from here up to `stop`
    stop: Integers
    spans: Floats  # subjects by start and end
    counts: Floats  # exposures by subjects
    gaps: Floats  # the longest stretch without a reading, as a share of the span
    possible: Integers  # the times in each span
    shifts: Floats  # exposures by subjects by knots, if any: what is expected, less the mean

    @classmethod
    def of(
        cls, cohort: Cohort, times: Floats, record: tuple[float, float], exits: Floats | None = None
    ) -> "Histories":
        """Without a column to say so, a span starts with the record and ends at a last reading.

        Readings after a subject's exit, if those are given, are never looked at.
        """
        if cohort.status.any() and cohort.below.any():
            name = cohort.exposures[cohort.below.any(axis=0).argmax()]
            raise InputError(
                f"The exposure {name!r} has non-detects, and a curve needs values to integrate. "
                "Give them values with substitute_non_detects() (--substitute)."
            )
        subjects, places, readings = cohort.visit_subjects, cohort.visit_times, cohort.readings
        same = subjects[1:] == subjects[:-1]
        if (subjects[1:] < subjects[:-1]).any() or (same & (places[1:] < places[:-1])).any():
            order = np.argsort(subjects.astype(np.int64) * len(times) + places)
            subjects, places, readings = subjects[order], places[order], readings[order]
        places = np.require(places, np.int32, ["C", "W"])
        readings = np.require(readings, float, ["C", "W"])
        edges = np.searchsorted(subjects, np.arange(len(cohort) + 1, dtype=subjects.dtype))
        first, stop = edges[:-1], edges[1:]
        if exits is not None:
            before = times[places] <= exits[subjects]
            stop = first + np.bincount(subjects[before], minlength=first.size)
        found = np.empty((len(cohort.exposures), 4, len(cohort)))
        for exposure, out in enumerate(found):
            measure_gaps(first, stop, places, times, readings, exposure, out)
        counts, earliest, latest, longest = found.transpose(1, 0, 2)
        start, end = cohort.spans()
        start = np.where(np.isinf(start), record[0], start)
        last = record[1] if cohort.series else np.fmax.reduce(latest)
        if exits is not None:
            last = np.where(exits <= record[1], exits, last)
        end = np.minimum(np.where(np.isinf(end), last, end), np.inf if exits is None else exits)
        low, high = np.clip([start, end], *record)
        longest = np.max([longest, earliest - low, high - latest], axis=0)
        gaps = np.divide(longest, high - low, out=np.ones(longest.shape), where=high > low)
        passed = np.searchsorted(times, end, "right")
        possible = passed - np.searchsorted(times, start)
        if exits is not None:  # so that a dose before an exit does not show that the exit is next
            end = np.where(passed >= np.searchsorted(times, exits, "right"), record[1], end)
        visits, spans = (times, places, readings, first, stop), np.column_stack([start, end])
        shifts = np.zeros((*counts.shape, 0))
        return cls(cohort.exposures, *visits, spans, counts, gaps, possible, shifts)

    def __len__(self) -> int:
        return len(self.first)

    def take(self, which: Flags) -> "Histories":
        names = "first", "stop", "spans", "possible"
        kept = {name: getattr(self, name)[which] for name in names}
        kept |= {name: getattr(self, name)[:, which] for name in ("counts", "gaps", "shifts")}
        return replace(self, **kept)

    @property
    def with_gaps(self) -> Flags:
        return np.asarray((self.counts < self.possible).any(axis=0))

    def shortcomings(self, min_readings: int, max_gap: float) -> dict[str, Flags]:
        """Why some subjects' histories cannot be integrated."""
        reasons = {}
        for name, counts, gaps in zip(self.exposures, self.counts, self.gaps, strict=True):
            reasons[f"fewer than {min_readings} readings of {name}"] = counts < min_readings
            reasons[f"a gap in {name} over {max_gap:.0%} of the span"] = gaps > max_gap
        return reasons

    def unread(self) -> dict[str, Flags]:
        """The only reason during follow-up, as any other would choose subjects by survival."""
        none = (self.counts == 0) & (self.possible > 0)
        return {f"no reading of {name}": none[j] for j, name in enumerate(self.exposures)}

    def profile(self, exposure: int) -> tuple[Floats, float, float]:
        """The mean at each time, and the SD and interquartile range around those means.

        Where fewer than half of the subjects are measured, the mean is a smooth curve's.
        """
        counts, sums, _ = self._plain_totals[exposure]
        means, sparse = sums / np.maximum(counts, 1), counts < len(self) / 2
        if sparse.any():
            basis, roots = b_splines(self.times, MEAN_SPLINES), np.sqrt(counts)
            smooth = basis @ np.linalg.lstsq(basis * roots[:, None], means * roots, rcond=1e-6)[0]
            means[sparse] = smooth[sparse]
        deviations = np.empty(int(counts.sum()), np.float32)
        squares = self._totals(exposure, self.times, means, deviations)[2].sum()
        low, high = (_quantile(deviations, share) for share in (0.25, 0.75))
        sd = np.sqrt(squares / max(deviations.size - (~sparse).sum(), 1))
        return means, float(sd), float(high - low)

    @cached_property
    def _plain_totals(self) -> list[Floats]:
        return [self._totals(j, self.times, 0 * self.times) for j in range(len(self.exposures))]

    def _totals(
        self, exposure: int, grid: Floats, centres: Floats, each: Floats = NOT_KEPT
    ) -> Floats:
        totals = np.zeros((3, self.times.size))
        total_readings(self._visits(slice(None), exposure, grid, centres), totals, each)
        return totals

    def at_knots(self, exposure: int, grid: Floats, means: Floats, knots: int) -> Floats:
        """Knots by subjects: how many readings are near, and then their mean departure."""
        counts, sums = np.zeros((2, len(self), knots))
        total_at_knots(self._visits(slice(None), exposure, grid, means), counts, sums)
        return np.array([counts.T, (sums / counts.clip(1e-9)).T])

    def unmeasured(self, exposure: int, grid: Floats) -> Flags:
        """The times that are beyond all of an exposure's readings, or unusually far from any."""
        times = self.times[self._plain_totals[exposure][0] > 0]
        usual = max(np.median(np.diff(times)) if times.size > 1 else 0, NEAR * np.ptp(grid))
        after = np.searchsorted(times, grid).clip(max=times.size - 1)
        distances = np.minimum(abs(times[after] - grid), abs(grid - times[after - 1]))
        beyond = np.maximum(times[0] - grid, grid - times[-1])
        return (distances > 1.01 * usual) | (beyond > 0.5 * usual)

    def persistence(self, exposure: int, grid: Floats, means: Floats, knots: int) -> Persistence:
        every = -(-len(self) // ENOUGH[bool(self.with_gaps.any())])
        some = self.take(np.arange(len(self)) % every == 0)
        return Persistence.learn(some._visits(slice(None), exposure, grid, means), grid.size, knots)

    def doses(
        self,
        rows: slice,
        exposure: int,
        grid: Floats,
        centre: Floats,
        overhang: float = 0.0,
        persistence: Persistence = JOINED,
    ) -> Floats:
        """Subjects by grid: times a curve on the grid, each subject's integral of the two."""
        spans = np.clip(self.spans[rows], grid[0], grid[-1])
        visits = self._visits(rows, exposure, grid, centre)
        covered = np.searchsorted(grid, spans[:, 1], "right") - np.searchsorted(grid, spans[:, 0])
        visits = persistence.with_paths(visits, self.counts[exposure, rows] < covered)
        doses = np.zeros((len(spans), grid.size))
        integrate(visits, persistence.reach, spans, overhang, grid, doses)
        return doses

    def _visits(self, rows: slice, exposure: int, grid: Floats, centre: Floats) -> Visits:
        own = self.first[rows], self.stop[rows], self.places, self.times, self.readings
        shifts, record = np.ascontiguousarray(self.shifts[exposure, rows]), (grid[0], grid[-1])
        return Visits(*own, exposure, np.interp(self.times, grid, centre), shifts, record)


def _quantile(values: Floats, share: float) -> float:
    """NumPy's own is five times as slow, as it partitions at several places. Reorders `values`."""
    below, rest = divmod(share * (values.size - 1), 1)
    values.partition(place := int(below))
    return (1 - rest) * float(values[place]) + rest * float(values[place + (rest > 0) :].min())
