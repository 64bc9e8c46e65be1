"""A cohort: one row of outcomes and covariates per subject, plus exposures over time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.data.ids import check_unique, match_subjects, subject_ids
from lifecourse.data.table import Table, as_table
from lifecourse.data.times import Time, as_time, bin_edges, locate, natural_key, read_times
from lifecourse.data.wide import match_columns
from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Flags, Floats, Integers

Cell = tuple[str, Time]


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Build one with `from_wide` or `from_long`. Every step returns a new cohort.

    Exposures are held by *visit* (one subject at one time), so irregular times cost no more
    than regular ones. A reading is NaN if missing, and is the detection limit if `below`.
    """

    subjects: Table
    id: str | None
    exposures: tuple[str, ...]
    times: tuple[Time, ...]
    visit_subjects: Integers
    visit_times: Integers
    readings: Floats  # visits by exposures
    below: Flags
    columns: Mapping[str, Cell] = field(default_factory=dict)  # of a wide table
    # A column that cannot be read is an error only once it is used as an exposure.
    faults: Mapping[str, InputError] = field(default_factory=dict)
    varying: Mapping[str, InputError] = field(default_factory=dict)  # unfit as covariates
    logged: frozenset[str] = frozenset()
    span_columns: Mapping[str, str] = field(default_factory=dict)  # of the start and the end
    set_aside: int = 0  # readings that lay outside their subjects' spans

    @classmethod
    def from_wide(
        cls, table: Any, exposures: str, id: str | None = None, *, decimal: str | None = None
    ) -> "Cohort":
        """From a row per subject, with exposure columns named like "{exposure}_t{time}"."""
        table = as_table(table, decimal)
        if id is not None:
            check_unique(table, id)
        columns = {name: cell for cell, name in match_columns(table, exposures, id).items()}
        names = tuple(dict.fromkeys(exposure for exposure, _ in columns.values()))
        times = tuple(sorted({time for _, time in columns.values()}, key=natural_key))
        place = {time: position for position, time in enumerate(times)}
        readings, faults = np.full((len(table), len(times), len(names)), np.nan), {}
        for column, (exposure, time) in columns.items():
            try:
                readings[:, place[time], names.index(exposure)] = table.numbers(column)
            except InputError as error:
                faults[column] = error
        subjects, visits = np.indices(readings.shape[:2], np.int32).reshape(2, -1)
        by_visit = readings.reshape(-1, len(names))
        below = np.zeros(by_visit.shape, bool)
        return cls(table, id, names, times, subjects, visits, by_visit, below, columns, faults)

    @classmethod
    def from_long(
        cls,
        table: Any,
        id: str,
        time: str,
        exposures: Sequence[str],
        subjects: Any = None,
        *,
        decimal: str | None = None,
    ) -> "Cohort":
        """From a row per subject and time, with a column per exposure.

        Outcomes and covariates come from the table `subjects`, or else from the columns that
        are constant within each subject.
        """
        table = as_table(table, decimal)
        names = tuple(dict.fromkeys([exposures] if isinstance(exposures, str) else exposures))
        if not names:
            raise InputError("exposures is empty. Name at least one column.")
        ids, (times, visit_times) = subject_ids(table, id), read_times(table, time)
        others = None if subjects is None else as_table(subjects, decimal)
        people, visit_subjects, varying = match_subjects(table, id, others)
        visits = pd.Series(visit_subjects.astype(np.int64) * len(times) + visit_times)
        for second in np.flatnonzero(visits.duplicated())[:1]:
            first = table.frame.index[(visits == visits[second]).argmax()]
            raise InputError(
                f"{table.source}, rows {first} and {table.frame.index[second]}: subject "
                f"{ids.iloc[second]!r} is repeated at {time} {times[visit_times[second]]}. "
                "Keep one row, or average them."
            )
        readings = np.column_stack([table.numbers(name) for name in names])
        below = np.zeros(readings.shape, bool)
        return cls(
            people, id, names, times, visit_subjects, visit_times, readings, below, varying=varying
        )

    def __len__(self) -> int:
        return len(self.subjects)

    def __repr__(self) -> str:
        return (
            f"Cohort of {len(self)} subjects; exposures {listed(self.exposures)}; "
            f"times {listed(self.times)}"
        )

    def select(self, exposures: Any = None, times: Any = None) -> "Cohort":
        """Keep only these exposures and times."""
        columns = locate("exposure", exposures, self.exposures)
        places = sorted(locate("time", times, self.times))
        if not columns or not places:
            raise InputError("The selection is empty. Keep at least one exposure and one time.")
        names, kept = [self.exposures[j] for j in columns], [self.times[t] for t in places]
        if tuple(names) == self.exposures and tuple(kept) == self.times:
            return self
        visits = np.flatnonzero(np.isin(self.visit_times, places))
        return replace(
            self,
            exposures=tuple(names),
            times=tuple(kept),
            visit_subjects=self.visit_subjects[visits],
            visit_times=np.searchsorted(places, self.visit_times[visits]),
            readings=self.readings[visits[:, None], columns],
            below=self.below[visits[:, None], columns],
            columns={k: (e, t) for k, (e, t) in self.columns.items() if e in names and t in kept},
        )

    def without_columns(self, names: Iterable[str]) -> "Cohort":
        """Stop treating these columns of a wide table as exposures; a formula names them."""
        taken = set(names) & set(self.columns)
        if not taken:
            return self
        columns = {name: cell for name, cell in self.columns.items() if name not in taken}
        if not columns:
            raise InputError("The formula names every exposure column, so none is left to study.")
        readings, below = self.readings.copy(), self.below.copy()
        for exposure, time in {self.columns[name] for name in taken} - set(columns.values()):
            cell = self.visit_times == self.times.index(time), self.exposures.index(exposure)
            readings[cell], below[cell] = np.nan, False
        exposures, times = zip(*columns.values(), strict=True)
        cohort = replace(self, readings=readings, below=below, columns=columns)
        return cohort.select([name for name in self.exposures if name in exposures], times)

    def take(self, which: Flags) -> "Cohort":
        """Keep only the subjects flagged in `which`."""
        if which.all():
            return self
        cohort = self._visits(which[self.visit_subjects])
        renumbered = (np.cumsum(which) - 1)[cohort.visit_subjects]
        return replace(cohort, subjects=self.subjects.rows(which), visit_subjects=renumbered)

    def log(self, exposures: Any = None) -> "Cohort":
        """Take natural logs of these exposures (by default all), and of their limits."""
        readings, places = self.readings.copy(), locate("exposure", exposures, self.exposures)
        for j in places:
            for visit in np.flatnonzero(readings[:, j] <= 0)[:1]:
                raise InputError(
                    f"{self._place(visit, j)}: cannot take the log of {readings[visit, j]:g}. If "
                    "it is a non-detect, give the detection limit before taking logs."
                )
            readings[:, j] = np.log(readings[:, j])
        logged = self.logged | {self.exposures[j] for j in places}
        return replace(self, readings=readings, logged=logged)

    def with_detection_limits(self, limits: Mapping[str, float]) -> "Cohort":
        """Make each value under its exposure's limit, in the current units, a non-detect."""
        readings, below = self.readings.copy(), self.below.copy()
        for name, limit in limits.items():
            (j,) = locate("exposure", name, self.exposures)
            if not isinstance(limit, Real) or not np.isfinite(float(limit)):
                raise InputError(f"The limit for {name!r} must be a finite number, not {limit!r}.")
            under = readings[:, j] < limit
            readings[under, j], below[under, j] = limit, True
        return replace(self, readings=readings, below=below)

    def bin_times(self, width: Any = None, *, edges: Any = None) -> "Cohort":
        """Place times on a grid: bins of one `width` counted from zero, or between `edges`.

        A bin includes its start (the last of `edges` its end too) and is named by its middle.
        A subject's readings in one bin are averaged. If any is a non-detect, so is the
        average: all that is known is that it lies under the average of limits and values.
        """
        starts, ends = bin_edges(self.times, width, edges)
        middles, bins = np.unique(np.round((starts + ends) / 2, 10), return_inverse=True)
        keys = self.visit_subjects.astype(np.int64) * len(middles) + bins[self.visit_times]
        readings = pd.DataFrame(self.readings).groupby(keys).mean()
        subjects, visits = np.divmod(readings.index.to_numpy(), len(middles))
        times = tuple(as_time(middle) for middle in middles)
        moved = {old: times[new] for old, new in zip(self.times, bins, strict=True)}
        return replace(
            self,
            times=times,
            visit_subjects=subjects,
            visit_times=visits,
            readings=readings.to_numpy(),
            below=pd.DataFrame(self.below).groupby(keys).any().to_numpy(),
            columns={name: (each, moved[time]) for name, (each, time) in self.columns.items()},
        )

    def with_spans(self, *, start: str | None = None, end: str | None = None) -> "Cohort":
        """Give each subject a span of time, from columns such as the length of gestation.

        Times outside it are not missing: they do not exist. Readings there are set aside.
        """
        named = {edge: name for edge, name in {"start": start, "end": end}.items() if name}
        if labels := [time for time in self.times if isinstance(time, str)]:
            raise InputError(f"Spans need numeric times, not {listed(labels)}.")
        cohort = replace(
            self.without_columns(named.values()), span_columns={**self.span_columns, **named}
        )
        starts, ends = cohort.spans()
        for subject in np.flatnonzero(starts >= ends)[:1]:
            raise InputError(
                f"{self.subjects.place(cohort.span_columns['end'], subject)}: the span ends at "
                f"{ends[subject]:g}, which is not after its start, {starts[subject]:g}. Correct it."
            )
        times = np.array(cohort.times, float)
        first = np.searchsorted(times, np.nan_to_num(starts, nan=-np.inf)).astype(np.int32)
        stop = np.searchsorted(times, np.nan_to_num(ends, nan=np.inf), "right").astype(np.int32)
        inside = cohort.visit_times >= first[cohort.visit_subjects]
        inside &= cohort.visit_times < stop[cohort.visit_subjects]
        outside = int(np.count_nonzero(~np.isnan(cohort.readings[~inside])))
        if not outside:
            return cohort
        return replace(cohort._visits(inside), set_aside=cohort.set_aside + outside)

    def spans(self) -> tuple[Floats, Floats]:
        """Each subject's start and end: NaN if missing, and infinite if no column gives it."""
        table = self.covariates(self.span_columns.values())
        start, end = (
            table.numbers(self.span_columns[edge])
            if edge in self.span_columns
            else np.full(len(self), open_end)
            for edge, open_end in (("start", -np.inf), ("end", np.inf))
        )
        return start, end

    def check_whole_spans(self) -> None:
        """For models that fill gaps in, and so would invent exposures outside a span."""
        if not self.span_columns:
            return
        starts, ends = self.spans()
        for subject in np.flatnonzero((starts > self.times[0]) | (ends < self.times[-1]))[:1]:
            raise InputError(
                f"{self.describe_subject(subject)}: the span does not cover times {self.times[0]} "
                f"to {self.times[-1]}, and this model would treat the rest as missing. Keep the "
                "times that all subjects share with select(times=...) (--times), or use BASOFR."
            )

    def check_readable(self) -> None:
        for name in self.columns:
            if name in self.faults:
                raise self.faults[name]

    def grid(self) -> tuple[Floats, Flags]:
        """Readings and non-detect flags, as subjects by exposures by times."""
        self.check_readable()
        shape = len(self), len(self.exposures), len(self.times)
        readings, below = np.full(shape, np.nan), np.zeros(shape, bool)
        readings[self.visit_subjects, :, self.visit_times] = self.readings
        below[self.visit_subjects, :, self.visit_times] = self.below
        return readings, below

    def covariates(self, names: Iterable[str]) -> Table:
        """The subjects' table, once sure that these columns have one value per subject."""
        for name in names:
            if name in self.varying:
                raise self.varying[name]
        return self.subjects

    def measured_times(self) -> list[Time]:
        """Those at which anyone has a reading."""
        measured = np.zeros(len(self.times), bool)
        measured[self.visit_times[~np.isnan(self.readings).all(axis=1)]] = True
        return list(compress(self.times, measured))

    def keys(self) -> pd.DataFrame:
        """A row per subject, with the ID if there is one."""
        ids = {self.id: self.subjects.column(self.id).to_numpy()} if self.id else {}
        return pd.DataFrame(ids, index=range(len(self)))

    def describe_subject(self, subject: int) -> str:
        where = [self.subjects.source]
        where += [f"row {self.subjects.frame.index[subject]}"] if self.columns else []
        where += [f"subject {self.subjects.labels(self.id).iloc[subject]!r}"] if self.id else []
        return ", ".join(where)

    def describe_cell(self, exposure: str, time: Time) -> str:
        columns = [name for name, cell in self.columns.items() if cell == (exposure, time)]
        source = f" (column {columns[0]!r})" if len(columns) == 1 else ""
        return f"exposure {exposure!r} at time {time}{source}"

    def _visits(self, which: Flags) -> "Cohort":
        return replace(
            self,
            visit_subjects=self.visit_subjects[which],
            visit_times=self.visit_times[which],
            readings=self.readings[which],
            below=self.below[which],
        )

    def _place(self, visit: int, exposure: int) -> str:
        cell = self.describe_cell(self.exposures[exposure], self.times[self.visit_times[visit]])
        return f"{self.describe_subject(self.visit_subjects[visit])}, {cell}"
