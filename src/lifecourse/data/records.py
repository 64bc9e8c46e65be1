"""What a cohort holds, and the ways to look at it or keep a part of it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse.arguments import checked
from lifecourse.data.dates import Clock
from lifecourse.data.ids import first_repeat
from lifecourse.data.steps import Step, recorded
from lifecourse.data.table import Table
from lifecourse.data.times import Time, Times, locate
from lifecourse.data.titles import retitled
from lifecourse.errors import InputError, Names, as_list, listed
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.batches import batches

Cell = tuple[str, Time]
# A reading's status. An average takes the largest of its parts'.
DETECTED, SUBSTITUTED, BELOW = range(3)


@dataclass(frozen=True, eq=False, repr=False)
class Records:
    """Exposures are held by *visit* (one subject at one time), so irregular times cost no more
    than regular ones. A reading is NaN if missing, and is the detection limit if `below`.
    """

    subjects: Table
    id: str | None
    exposures: tuple[str, ...]
    times: tuple[Time, ...]
    visit_subjects: Integers
    visit_times: Integers
    readings: Floats  # visits by exposures
    status: Integers
    columns: Mapping[str, Cell] = field(default_factory=dict)  # of a wide table
    pattern: str | None = None  # that named those
    visits: Table | None = None  # a long table's rows
    binned: bool = False
    # A column that cannot be read is an error only once it is used as an exposure.
    faults: Mapping[str, InputError] = field(default_factory=dict)
    varying: Mapping[str, InputError] = field(default_factory=dict)  # unfit as covariates
    logged: frozenset[str] = frozenset()
    corrections: Mapping[str, str] = field(default_factory=dict)  # by exposure
    # Of exposures with several limits; later steps blur those, so `raised` goes through them too.
    highest_limits: Mapping[str, float] = field(default_factory=dict)
    raised: Floats | None = None
    clock: Clock | None = None
    span_columns: Mapping[str, str] = field(default_factory=dict)  # of the start and the end
    notes: tuple[str, ...] = ()  # on how it was read and prepared, for every summary
    titles: Mapping[str, str] = field(default_factory=dict)  # of columns and exposures
    steps: tuple[Step, ...] = ()  # to repeat on new data
    series: str | None = None  # the column of days, if subjects are the days of one series
    repeated: bool = False  # whether a subject has several rows, as for an outcome at several ages

    def __len__(self) -> int:
        return len(self.subjects)

    def __repr__(self) -> str:
        rows = f" in {len(self)} rows" * self.repeated
        times = f"; times {listed(self.times)}" * (not self.timeless)
        size = self.first_rows().sum()
        return f"Cohort of {size} subjects{rows}; exposures {listed(self.exposures)}{times}"

    @property
    def timeless(self) -> bool:
        """Whether its exposures were given as plain columns, with no time."""
        return bool(self.columns) and self.pattern is None

    @property
    def composites(self) -> list[str]:
        """The sums that stand beside any of their own parts."""
        sums = {name: parts for each in self.steps for name, parts in each.get("sums", {}).items()}
        present = set(self.exposures)
        return [
            name for name in self.exposures if present & {*as_list(sums.get(name, ()))} - {name}
        ]

    @cached_property
    def below(self) -> Flags:
        return self.status == BELOW

    @property
    def levelled(self) -> Floats:
        """The readings as they would be had each exposure's highest limit applied to everyone."""
        return self.readings if self.raised is None else self.raised

    def _changed(self, step: Callable[[Floats], Floats], **changes: Any) -> Self:
        """With the readings put through `step`, levelled or not."""
        raised = None if self.raised is None else step(self.raised)
        return replace(self, readings=step(self.readings), raised=raised, **changes)

    @recorded
    def select(self, exposures: Names | None = None, times: Times | None = None) -> Self:
        """Keep only these exposures and times."""
        columns = locate("exposure", exposures, self.exposures)
        places = sorted(locate("time", times, self.times))
        if not columns or not places:
            raise InputError("The selection is empty. Keep at least one exposure and one time.")
        names, kept = tuple(self.exposures[j] for j in columns), {self.times[t] for t in places}
        part = self
        if len(kept) < len(self.times):
            part = self._visits(np.isin(self.visit_times, places))
            part = replace(part, visit_times=np.searchsorted(places, part.visit_times))
        if names != self.exposures:
            part = part._changed(
                lambda values: values.take(columns, 1),
                status=part.status.take(columns, 1),
                highest_limits={k: v for k, v in self.highest_limits.items() if k in names},
            )
        return replace(
            part,
            exposures=names,
            times=tuple(self.times[t] for t in places),
            columns={k: (e, t) for k, (e, t) in self.columns.items() if e in names and t in kept},
        )

    @recorded
    def without_columns(self, names: Iterable[str]) -> Self:
        """Stop treating these columns of a wide table as exposures; a formula names them."""
        taken = set(names) & set(self.columns)
        if not taken:
            return self
        columns = {name: cell for name, cell in self.columns.items() if name not in taken}
        if not columns:
            raise InputError("The formula names every exposure column, so none is left to study.")
        gone = np.zeros(self.readings.shape, bool)
        for exposure, time in {self.columns[name] for name in taken} - set(columns.values()):
            gone[self.visit_times == self.times.index(time), self.exposures.index(exposure)] = True
        exposures, times = zip(*columns.values(), strict=True)
        lost = {self.columns[name][0] for name in taken} - set(exposures)
        status = np.where(gone, DETECTED, self.status)
        part = self._changed(lambda x: np.where(gone, np.nan, x), status=status, columns=columns)
        return part.select([name for name in self.exposures if name not in lost], times)

    @checked
    def with_titles(self, titles: Mapping[str, str]) -> Self:
        """Name exposures, sums or columns in results, as in {"mbp": "MnBP (ng/mL)"}."""
        names = [*self.exposures, *self.subjects.names]
        return replace(self, titles=retitled(self.titles, titles, names))

    def first_rows(self) -> Flags:
        """Those that are the first of their subject's."""
        if not self.repeated:
            return np.ones(len(self), bool)
        return ~self.subjects.labels(str(self.id)).duplicated().to_numpy()

    def check_repeats(self, cluster: str | None) -> None:
        """A subject's rows are not independent, so they must share a cluster."""
        if not self.repeated or not self.id:
            return
        ids = self.subjects.labels(self.id)
        if cluster and self.subjects.labels(cluster).groupby(ids.array).nunique().max() < 2:
            return
        if repeat := first_repeat(self.subjects, self.id, ids):
            raise InputError(
                f"{repeat[1]} in column {self.id!r}. If those are outcomes at several ages, give "
                f"cluster={self.id!r} (--cluster {self.id}); otherwise keep one row per subject."
            )

    def take(self, which: Flags) -> Self:
        """Keep only the subjects flagged in `which`."""
        if which.all():
            return self
        part = self._visits(which[self.visit_subjects])
        renumbered = (np.cumsum(which) - 1)[part.visit_subjects]
        return replace(part, subjects=self.subjects.rows(which), visit_subjects=renumbered)

    def spans(self) -> tuple[Floats, Floats]:
        """Each subject's start and end: NaN if missing, and infinite if no column gives it."""
        table, clock = self.covariates(self.span_columns.values()), self.clock

        def read(name: str) -> Floats:
            if clock is None or table.is_numeric(name):
                return table.numbers(name)
            return clock.elapsed(table, name, clock.dates(table, clock.origin))

        start, end = (
            read(self.span_columns[edge])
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
        if (faulty := (starts > self.times[0]) | (ends < self.times[-1])).any():
            subject = int(faulty.argmax())
            raise InputError(
                f"{self.describe_subject(subject)}: the span does not cover times {self.times[0]} "
                f"to {self.times[-1]}, and this model would treat the rest as missing. Keep the "
                "times that all subjects share with select(times=...) (--times), or use BASOFR."
            )

    def check_readable(self, limits: bool = True) -> None:
        """With `limits`, every non-detect must have one."""
        for name in self.columns:
            if name in self.faults:
                raise self.faults[name]
        if limits and self.status.any() and np.isinf(self.readings).any():
            visit, exposure = np.argwhere(np.isinf(self.readings))[0]
            raise InputError(
                f"{self.describe_reading(visit, exposure)}: this non-detect has no limit. Give "
                "one with with_detection_limits(...) (--detection-limits)."
            )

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
        return list(compress(self.times, self.measured[1]))

    @cached_property
    def measured(self) -> tuple[Flags, Flags]:
        """Which subjects have any reading, and which times."""
        subjects, times = np.zeros(len(self), bool), np.zeros(len(self.times), bool)
        for part in batches(*self.readings.shape):
            seen = ~np.isnan(self.readings[part]).all(axis=1)
            subjects[self.visit_subjects[part][seen]] = times[self.visit_times[part][seen]] = True
        return subjects, times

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
        if self.timeless:
            return f"exposure {exposure!r}"
        columns = [name for name, cell in self.columns.items() if cell == (exposure, time)]
        source = f" (column {columns[0]!r})" if len(columns) == 1 else ""
        return f"exposure {exposure!r} at time {time}{source}"

    def describe_reading(self, visit: int, exposure: int) -> str:
        where = self.describe_subject(self.visit_subjects[visit])
        if self.visits is not None:
            subject = self.visits.labels(str(self.id)).iloc[visit]
            where = (
                f"{self.visits.source}, row {self.visits.frame.index[visit]}, subject {subject!r}"
            )
        time = self.times[self.visit_times[visit]]
        return f"{where}, {self.describe_cell(self.exposures[exposure], time)}"

    def _visits(self, which: Flags | Integers) -> Self:
        return self._changed(
            lambda values: values[which],
            visit_subjects=self.visit_subjects[which],
            visit_times=self.visit_times[which],
            status=self.status[which],
            visits=None if self.visits is None else self.visits.rows(which),
        )

    def _noting(self, note: str, **changes: Any) -> Self:
        return replace(self, notes=(*self.notes, note), **changes)
