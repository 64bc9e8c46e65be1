"""A cohort: one row of outcomes and covariates per subject, plus exposures over time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse.arguments import checked
from lifecourse.data.dates import Clock
from lifecourse.data.ids import first_repeat, has_repeats, match_subjects
from lifecourse.data.laboratory import Laboratory
from lifecourse.data.records import BELOW, Cell
from lifecourse.data.series import in_order, lagged_rows, read_lags
from lifecourse.data.steps import recorded
from lifecourse.data.table import Source, Table, as_table
from lifecourse.data.times import Time, Times, as_time, bin_edges, read_times
from lifecourse.data.wide import match_columns, named_columns, order_times
from lifecourse.errors import InputError, listed
from lifecourse.numerics.batches import batches

MAX_CELLS = 500_000_000  # subjects by exposures by times, of a wide table


@dataclass(frozen=True, eq=False, repr=False)
class Cohort(Laboratory):
    """Build one with `from_table`, `from_wide` or `from_long`. Every step returns a new cohort."""

    @classmethod
    @checked
    @recorded
    def from_table(
        cls,
        table: Source,
        exposures: str | Sequence[str],
        id: str | None = None,
        *,
        decimal: str | None = None,
    ) -> "Cohort":
        """From a row per subject, with a column for each exposure. A name may hold a wildcard."""
        table = as_table(table, decimal)
        columns: dict[str, Cell] = {name: (name, 1) for name in named_columns(table, exposures, id)}
        return cls._of_columns(table, id, columns, (1,), {}, None)

    @classmethod
    @checked
    @recorded
    def from_wide(
        cls,
        table: Source,
        exposures: str,
        id: str | None = None,
        *,
        decimal: str | None = None,
        time_order: Times | None = None,
    ) -> "Cohort":
        """From a row per subject, with exposure columns named like "{exposure}_t{time}".

        `time_order` lists named times from first to last, where their names do not settle it.
        """
        table = as_table(table, decimal)
        columns = {name: cell for cell, name in match_columns(table, exposures, id).items()}
        times, faults = order_times(columns, time_order, table.source)
        return cls._of_columns(table, id, columns, times, faults, exposures)

    @classmethod
    def _of_columns(
        cls,
        table: Table,
        id: str | None,
        columns: dict[str, Cell],
        times: tuple[Time, ...],
        faults: dict[str, InputError],
        pattern: str | None,
    ) -> "Cohort":
        names = tuple(dict.fromkeys(exposure for exposure, _ in columns.values()))
        shape = len(table), len(times), len(names)
        if np.prod(shape, dtype=float) > MAX_CELLS:
            raise InputError(
                f"There are {len(names)} exposures at {len(times)} times for {len(table):,} "
                f"subjects, past the limit of {MAX_CELLS:,} cells. Name fewer."
            )
        repeated = id is not None and has_repeats(table, id, list(columns))
        place = {time: position for position, time in enumerate(times)}
        readings, status = np.full(shape, np.nan), np.zeros(shape, np.int8)
        for column, (exposure, time) in columns.items():
            cells = slice(None), place[time], names.index(exposure)
            try:
                readings[cells], below = table.readings(column)
                status[cells][below] = BELOW
            except InputError as error:
                faults[column] = error
        subjects, visits = np.indices(shape[:2], np.int32).reshape(2, -1)
        by_visit = readings.reshape(-1, len(names)), status.reshape(-1, len(names))
        wide: dict[str, Any] = {"columns": columns, "pattern": pattern, "faults": faults}
        cohort = cls(table, id, names, times, subjects, visits, *by_visit, **wide)
        return replace(cohort._read_from(table), repeated=repeated)

    @classmethod
    @checked
    @recorded
    def from_series(
        cls,
        table: Source,
        time: str,
        exposures: str | Sequence[str],
        lags: int | Sequence[int],
        *,
        dayfirst: bool | None = None,
        decimal: str | None = None,
    ) -> "Cohort":
        """From a row per day, or other even step. Days are the subjects, and lags their times.

        `lags` is the longest lag, or the first and the last. If `time` holds dates, the columns
        `day` and `weekday` are added for the formula, as in `ns(day, 28) + weekday`.
        """
        table, steps = in_order(as_table(table, decimal), time, dayfirst)
        names, times = tuple(named_columns(table, exposures, time)), read_lags(lags, len(table))
        days, places, earlier = lagged_rows(steps, times)
        readings, below = map(np.column_stack, zip(*map(table.readings, names), strict=True))
        by_visit = days, places, readings[earlier], below[earlier] * np.int8(BELOW)
        note = f"Each row is a step of {time}, and its exposures' times are lags."
        cohort = cls(table, time, names, tuple(times), *by_visit, series=time, notes=(note,))
        return cohort._read_from(table)

    def _read_from(self, *tables: Table) -> Self:
        """With the history of these tables, and the limits that their cells gave."""
        return replace(
            self,
            notes=(*(note for table in tables for note in table.notes), *self.notes),
            steps=tuple(each for table in tables for each in table.steps),
            titles={name: title for table in tables for name, title in table.titles.items()},
        )._levelling()

    @classmethod
    @checked
    @recorded
    def from_long(
        cls,
        table: Source,
        id: str,
        time: str,
        exposures: Sequence[str],
        subjects: Source | None = None,
        *,
        origin: str | None = None,
        unit: str = "days",
        dayfirst: bool | None = None,
        decimal: str | None = None,
        time_order: Times | None = None,
    ) -> "Cohort":
        """From a row per subject and time, with a column per exposure.

        Outcomes and covariates come from the table `subjects`, or else from the columns that
        are constant within each subject; `subjects` may have a row for each age at which an
        outcome was measured. If times are dates, they become the time in `unit`s
        since each subject's date in the column `origin`. `time_order` is as in `from_wide`.
        """
        table = as_table(table, decimal)
        names = tuple(named_columns(table, exposures, id))
        others = None if subjects is None else as_table(subjects, decimal)
        people, visit_subjects, varying = match_subjects(table, id, others)
        notes, clock, elapsed = tuple[str, ...](), None, None
        if origin is not None:
            if origin in varying:
                raise varying[origin]
            clock = Clock.of(origin, unit, dayfirst, [(table, time), (people, origin)])
            origins = clock.dates(people, origin)
            lacking = origins.isna() & np.isin(np.arange(len(people)), visit_subjects)
            problem = "the origin of the subject's times is missing. Fill it in."
            people.refuse(origin, lacking, problem)
            elapsed = clock.elapsed(table, time, origins.iloc[visit_subjects])
            notes = (f"Times are {unit} since {origin}.",)
        elif unit != "days" or dayfirst is not None:
            raise InputError("unit and dayfirst apply to dates, which need origin= (--origin).")
        times, visit_times = read_times(table, time, elapsed, time_order)
        visits = pd.Series(visit_subjects.astype(np.int64) * len(times) + visit_times)
        if repeat := first_repeat(table, id, visits):
            when = times[visit_times[repeat[0]]]
            raise InputError(f"{repeat[1]} at {time} {when}. Keep one row, or average them.")
        readings, below = map(np.column_stack, zip(*map(table.readings, names), strict=True))
        by_visit = visit_subjects, visit_times, readings, below * np.int8(BELOW)
        long: dict[str, Any] = {"visits": table, "varying": varying, "clock": clock}
        cohort = cls(people, id, names, times, *by_visit, **long, notes=notes)
        cohort = cohort._read_from(table, *[people] * (others is not None))
        return cohort._for_each_outcome() if others and has_repeats(others, id) else cohort

    def _for_each_outcome(self) -> Self:
        """Copy the visits of each subject's first row to the subject's other rows."""
        people = pd.factorize(self.subjects.labels(str(self.id)))[0]
        pairs = pd.DataFrame({"person": people}).reset_index(names="row")
        pairs = pairs.merge(pd.DataFrame({"person": people[self.visit_subjects]}).reset_index())
        copied = self._visits(pairs["index"].to_numpy())
        return replace(copied, visit_subjects=pairs["row"].to_numpy(), repeated=True)

    @checked
    @recorded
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
        if (faulty := starts >= ends).any():
            subject = int(faulty.argmax())
            raise InputError(
                f"{self.subjects.place(cohort.span_columns['end'], subject)}: the span ends at "
                f"{ends[subject]:g}, which is not after its start, {starts[subject]:g}. Correct it."
            )
        times = np.array(cohort.times, float)
        first = np.searchsorted(times, np.nan_to_num(starts, nan=-np.inf)).astype(np.int32)
        stop = np.searchsorted(times, np.nan_to_num(ends, nan=np.inf), "right").astype(np.int32)
        inside = np.empty(len(cohort.readings), bool)
        for part in batches(inside.size):
            subjects, visits = cohort.visit_subjects[part].astype(int), cohort.visit_times[part]
            inside[part] = (first[subjects] <= visits) & (visits < stop[subjects])
        outside = int(np.count_nonzero(~np.isnan(cohort.readings[~inside])))
        note = f"Readings set aside, as outside their spans: {outside}."
        return cohort._visits(inside)._noting(note) if outside else cohort

    @checked
    @recorded
    def bin_times(
        self,
        width: float | Sequence[float] | None = None,
        *,
        edges: Sequence[float] | None = None,
        labels: Sequence[str] | None = None,
    ) -> "Cohort":
        """Place times on a grid: bins of one `width` counted from zero, or between `edges`.

        A bin includes its start (the last of `edges` its end too). It is named by its middle, or
        by one of `labels`. A subject's readings in one bin are averaged. If any is a non-detect,
        so is the average: all that is known is that it lies under the average of limits and values.
        """
        if isinstance(width, Iterable) and edges is None:
            width, edges = None, width
        starts, ends = bin_edges(self.times, width, edges)
        middles, bins = np.unique(np.round((starts + ends) / 2, 10), return_inverse=True)
        times = tuple(as_time(middle) for middle in middles)
        if labels is not None:
            if edges is None or not len(set(labels)) == len(labels) == len(edges) - 1:
                raise InputError(
                    "labels needs edges, and a different name for each bin between them."
                )
            if self.span_columns:
                raise InputError("A cohort with spans needs numeric times. Leave the labels out.")
            times = tuple(as_time(labels[place]) for place in np.searchsorted(edges, middles) - 1)
        if self.status.any():
            self.check_readable()  # an unknown limit could not be given afterwards
        keys = self.visit_subjects.astype(np.int64) * len(middles) + bins[self.visit_times]
        subjects, visits = np.divmod(np.unique(keys), len(middles))
        moved = {old: times[new] for old, new in zip(self.times, bins, strict=True)}
        grid = (
            f"of width {width}"
            if edges is None
            else f"with edges {', '.join(f'{edge:g}' for edge in edges)}"
        )
        return self._changed(lambda x: pd.DataFrame(x).groupby(keys).mean().to_numpy())._noting(
            f"Readings were averaged in bins of time {grid}.",
            times=times,
            visit_subjects=subjects,
            visit_times=visits,
            status=pd.DataFrame(self.status).groupby(keys).max().to_numpy(),
            columns={name: (each, moved[time]) for name, (each, time) in self.columns.items()},
            visits=None,
            binned=True,
        )
