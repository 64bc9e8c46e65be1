"""Steps that change readings: limits, dilution, substitution, sums and logs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lifecourse.arguments import checked
from lifecourse.data.detection import check_flags, read_flags
from lifecourse.data.numbers import UNKNOWN_LIMIT
from lifecourse.data.records import BELOW, DETECTED, SUBSTITUTED, Records
from lifecourse.data.steps import recorded
from lifecourse.data.table import Table
from lifecourse.data.times import Time, locate
from lifecourse.data.titles import split_title
from lifecourse.data.units import to_measured
from lifecourse.data.wide import find_columns
from lifecourse.errors import InputError, Names, check_known, listed, unknown
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.options import is_number

Reader = Callable[[Table, str], Floats]  # of a column

SUBSTITUTES = {"sqrt2": 2**-0.5, "half": 0.5, "limit": 1.0}  # shares of the limit
SINGLE = 2.0**-23  # the rounding of single precision, in which 0.7 is just under 0.7
GRAVITY = 1.0, 1.1  # urine's specific gravity lies between these


@dataclass(frozen=True, eq=False, repr=False)
class Laboratory(Records):
    """A non-detect stays one through every step, and its limit changes as a value would.

    Where a step takes a `column`, that may be a column of a long table, a name that fills a wide
    table's pattern ("sg" for sg_t1 and sg_t2), a pattern such as "sg{time}", or a column with
    one value per subject. It stops being an exposure.
    """

    @checked
    @recorded
    def with_detection_limits(self, limits: Mapping[str, float | str]) -> Self:
        """Make each value under its exposure's limit, in the current units, a non-detect.

        A limit is a number, or a column if it varies. Cells such as "<LOD" take it too.
        """
        part = self
        for name, limit in limits.items():
            values, part = part._visit_values(limit) if isinstance(limit, str) else (limit, part)
            if not isinstance(limit, str) and not is_number(limit):
                raise InputError(f"The limit for {name!r} must be a finite number, not {limit!r}.")
            (j,) = locate("exposure", name, part.exposures)
            readings, status = part.readings.copy(), part.status.copy()
            under = (readings[:, j] < values - SINGLE * np.abs(values)) | (
                np.isinf(readings[:, j]) & ~np.isnan(values)
            )
            readings[under, j] = np.broadcast_to(values, under.shape)[under]
            status[under, j] = BELOW
            note = (
                f"Detection limit of {name}: {limit}{', on the log scale' * (name in self.logged)}."
            )
            if unchecked := np.sum(
                np.isnan(values) & (status[:, j] == DETECTED) & ~np.isnan(readings[:, j])
            ):
                note += f" It is missing for {unchecked} readings, which count as detected."
            highest = readings[under, j].max(initial=-np.inf)
            if (earlier := part.levelled[part.below[:, j] & ~under, j]).size:
                highest = max(highest, np.nan_to_num(earlier.min(), posinf=-np.inf))
            part = part._noting(note, readings=readings, status=status)._level(j, highest)
        return part

    @checked
    @recorded
    def with_detection_flags(self, flags: Mapping[str, str]) -> Self:
        """Count as non-detects the values that a laboratory filled in, by each exposure's column
        of flags (1, yes, U or <LOD). They keep those values, as if they had been substituted.
        """
        part, counts = self, []
        for name, column in flags.items():
            marks, part = part._visit_values(column, read_flags)
            (j,) = locate("exposure", name, part.exposures)
            readings, status, flagged = part.readings.copy(), part.status.copy(), marks == 1
            check_flags(name, column, readings[:, j], marks)
            status[flagged & (status[:, j] == DETECTED), j] = SUBSTITUTED
            empty = flagged & np.isnan(readings[:, j])  # a non-detect is not missing
            readings[empty, j], status[empty, j] = UNKNOWN_LIMIT, BELOW
            unflagged = np.sum(
                np.isnan(marks) & (status[:, j] == DETECTED) & ~np.isnan(readings[:, j])
            )
            counts += [
                f"{name}: {flagged.sum()}" + f", and {unflagged} with no flag" * bool(unflagged)
            ]
            raised = (
                None if part.raised is None else np.where(np.isinf(readings), readings, part.raised)
            )
            part = replace(part, readings=readings, status=status, raised=raised)
        return part._noting(f"Non-detects by their flags ({'; '.join(counts)}).") if flags else self

    def _levelling(self) -> Self:
        """Note the highest limits of readings as they were read, such as "<3"."""
        part = self
        for j in np.flatnonzero(self.below.any(axis=0)).tolist() if self.status.any() else ():
            limits = self.readings[self.below[:, j], j]
            part = part._level(j, limits[np.isfinite(limits)].max(initial=-np.inf))
        return part

    def _level(self, j: int, highest: float) -> Self:
        """Raise exposure `j` to this limit in `levelled`."""
        least = highest - SINGLE * abs(highest)
        lower, name = self.readings[:, j] < least, self.exposures[j]
        if self.raised is None and not lower.any():
            return self
        raised = np.where(np.isinf(self.levelled), self.readings, self.levelled)
        raised[raised[:, j] < least, j] = highest
        limit = float(to_measured(highest, name in self.logged))
        noted = {name: max(limit, self.highest_limits.get(name, limit))} if lower.any() else {}
        return replace(self, raised=raised, highest_limits={**self.highest_limits, **noted})

    @checked
    @recorded
    def correct_specific_gravity(
        self, column: str, exposures: Names | None = None, *, reference: float | None = None
    ) -> Self:
        """Multiply by (reference - 1) / (gravity - 1). The reference is by default the median."""
        gravity, part = self._visit_values(column)
        bounds = f"a specific gravity lies between {GRAVITY[0]:g} and {GRAVITY[1]:g}, as 1.015 does"
        part._refuse_values(
            column, gravity, (gravity <= GRAVITY[0]) | (gravity > GRAVITY[1]), bounds
        )
        if reference is None:
            median = round(float(np.nanmedian(gravity)), 6)
            return self.correct_specific_gravity(column, exposures, reference=median)
        if not is_number(reference) or not GRAVITY[0] < reference <= GRAVITY[1]:
            raise InputError(f"The reference cannot be {reference!r}: {bounds}.")
        how = f"corrected to a specific gravity of {reference:.7g}"
        return part._corrected(exposures, (reference - 1) / (gravity - 1), how, column)

    @checked
    @recorded
    def correct_creatinine(self, column: str, exposures: Names | None = None) -> Self:
        """Divide by creatinine, in whatever units it has."""
        creatinine, part = self._visit_values(column)
        part._refuse_values(column, creatinine, creatinine <= 0, "creatinine must be above zero")
        part = part._corrected(exposures, 1 / creatinine, "divided by creatinine", column)
        per, titles = split_title(self.titles.get(column, ""))[1] or "unit", dict(self.titles)
        for name in part.corrections.keys() - self.corrections.keys():
            label, unit = split_title(titles.get(name, ""))
            if unit and "creat" not in unit.lower():
                titles[name] = f"{label} ({unit} per {per} of creatinine)"
        return replace(part, titles=titles)

    @checked
    @recorded
    def substitute_non_detects(self, rule: str = "sqrt2", exposures: Names | None = None) -> Self:
        """Give each non-detect its limit over root two ("sqrt2"), "half" of it, or the "limit".

        Models then take these as known values. They are still counted as non-detects.
        """
        check_known("rule", [rule], SUBSTITUTES)
        places = locate("exposure", exposures, self.exposures)
        self.select(exposures).check_readable()
        readings, status, share = self.readings.copy(), self.status.copy(), SUBSTITUTES[rule]
        raised = None if self.raised is None else self.raised.copy()
        for j in places:
            limits = readings[self.below[:, j], j]
            logged = self.exposures[j] in self.logged
            if not logged and share < 1 and (limits <= 0).any():
                raise InputError(
                    f"A limit of {self.exposures[j]!r} is {limits.min():g}, so a share of it is "
                    "not below it. Give concentrations, and take logs with log()."
                )
            readings[self.below[:, j], j] = limits + np.log(share) if logged else limits * share
            status[self.below[:, j], j] = SUBSTITUTED
            if raised is not None:
                under = self.below[:, j] | (self.readings[:, j] < raised[:, j]), j
                raised[under] = raised[under] + np.log(share) if logged else raised[under] * share
        note = f"Non-detects given {share:.3g} times their limit: {(status != self.status).sum()}."
        return self._noting(note, readings=readings, status=status, raised=raised)

    @checked
    @recorded
    def sum_exposures(
        self,
        sums: Mapping[str, Sequence[str]],
        *,
        molar_masses: Mapping[str, float] | None = None,
        keep: bool = False,
    ) -> Self:
        """Replace each group of exposures by its sum, or with `molar_masses` by its molar sum.

        With `keep`, the parts stay beside it.
        A sum is missing if any part is. It is a non-detect if any part is, because all that is
        known is that it lies under the sum of values and limits; substitute first to avoid that.
        """
        groups = {name: locate("exposure", parts, self.exposures) for name, parts in sums.items()}
        used = [self.exposures[j] for j in sorted({j for each in groups.values() for j in each})]
        kept = {name: [j] for j, name in enumerate(self.exposures) if keep or name not in used}
        self._check_sums(groups, used, list(kept), molar_masses)
        masses = np.array([(molar_masses or {}).get(name, 1.0) for name in self.exposures])
        everything = kept | groups

        def summed(values: Floats) -> Floats:
            totals = [(values[:, js] / masses[js]).sum(axis=1) for js in groups.values()]
            return np.column_stack([*(values[:, js] for js in kept.values()), *totals])

        part = self._changed(summed)
        # Once they have values, the other parts may well put a sum far above its lowest.
        status = np.column_stack([self.status[:, js].min(axis=1) for js in everything.values()])
        status[summed(self.below.astype(float)) > 0] = BELOW
        status[np.isnan(part.readings)] = DETECTED
        parts = [(self.exposures[j], name) for name, js in everything.items() for j in js]
        renamed, limits, hows = dict(parts[::-1]), self.highest_limits, self.corrections
        said = [
            f"{name} = {' + '.join(self.exposures[j] for j in js)}" for name, js in groups.items()
        ]
        return part._noting(
            f"{'Molar sums' if molar_masses else 'Sums'}: {'; '.join(said)}.",
            exposures=tuple(everything),
            status=status,
            highest_limits={name: limits[old] for old, name in parts if old in limits},
            columns={name: (renamed[each], time) for name, (each, time) in self.columns.items()},
            corrections={name: hows[old] for old, name in parts if old in hows},
        )

    @recorded
    def log(self, exposures: Names | None = None) -> Self:
        """Take natural logs of these exposures (by default all), and of their limits."""
        places = locate("exposure", exposures, self.exposures)
        if twice := [self.exposures[j] for j in places if self.exposures[j] in self.logged]:
            raise InputError(f"{listed(twice)} are logs already. Take logs once.")
        chosen = np.isin(range(len(self.exposures)), places)
        if (faulty := (self.readings <= 0) & chosen).any():
            j, visit = np.argwhere(faulty.T)[0]
            raise InputError(
                f"{self.describe_reading(visit, j)}: cannot take the log of "
                f"{self.readings[visit, j]:g}. If it is a non-detect, give the detection limit "
                "before taking logs: with_detection_limits(...) (--detection-limits)."
            )
        logged = self.logged | {self.exposures[j] for j in places}
        return self._changed(lambda x: np.log(x, out=x.copy(), where=chosen), logged=logged)

    def _corrected(self, exposures: Names | None, factors: Floats, how: str, column: str) -> Self:
        places = locate("exposure", exposures, self.exposures)
        names = [self.exposures[j] for j in places]
        self._check_concentrations(names, "correcting for dilution")
        if twice := [name for name in names if name in self.corrections]:
            raise InputError(f"{listed(twice)} are already corrected for dilution. Choose one way.")
        chosen = np.isin(self.exposures, names)
        part = self._changed(lambda x: np.where(chosen, x * factors[:, None], x))
        gaps, note = np.isnan(part.readings), f"{', '.join(names)}: {how}."
        if lost := gaps.sum() - np.isnan(self.readings).sum():
            note += f" {lost} readings have no {column}, and so became missing."
        corrections = {**self.corrections, **dict.fromkeys(names, how)}
        status = np.where(gaps, DETECTED, self.status)
        return part._noting(note, status=status, corrections=corrections)

    def _visit_values(self, column: str, read: Reader = Table.numbers) -> tuple[Floats, Self]:
        """A column's value at each visit, and the cohort without it among the exposures."""
        if column in self.subjects.names and column not in self.varying and self.visits is None:
            return self._by_subject(dict.fromkeys(self.times, column), read)
        if self.binned:
            raise InputError(f"Use {column!r} before binning times, as it belongs to each visit.")
        if self.visits is not None and column in self.visits.names:
            part = self.select([name for name in self.exposures if name != column])
            return read(self.visits, column), part
        if self.pattern is None:
            return self._by_subject(dict.fromkeys(self.times, column), read)
        pattern = column if "{time}" in column else self.pattern.replace("{exposure}", column)
        found = {time: name for _, time, name in find_columns(self.subjects, pattern)}
        if not found or (pattern == self.pattern and pattern != column):
            sought = pattern if "{exposure}" in self.pattern else column
            raise unknown("column", sought, self.subjects.names, self.subjects.source)
        return self._by_subject(found, read)

    def _by_subject(self, columns: Mapping[Time, str], read: Reader) -> tuple[Floats, Self]:
        part = self.without_columns(columns.values())
        found = {name: read(part.covariates([name]), name) for name in set(columns.values())}
        absent = np.full(len(part), np.nan)
        by_time = np.array([found.get(columns.get(time, ""), absent) for time in part.times])
        return by_time[part.visit_times, part.visit_subjects], part

    def _refuse_values(self, column: str, values: Floats, wrong: Flags, rule: str) -> None:
        if np.isnan(values).all():
            raise InputError(f"{column!r} has no values at the cohort's visits.")
        if wrong.any():
            visit = int(wrong.argmax())
            when = f" at time {self.times[self.visit_times[visit]]}" * (not self.timeless)
            raise InputError(
                f"{self.describe_subject(self.visit_subjects[visit])}: {column}{when} is "
                f"{values[visit]:g}, but {rule}. Correct it, or leave the cell empty."
            )

    def _check_concentrations(self, names: list[str], doing: str) -> None:
        if logged := [name for name in names if name in self.logged]:
            raise InputError(f"{listed(logged)} are logs. Take logs after {doing}.")
        self.select(names).check_readable()

    def _check_sums(
        self,
        groups: Mapping[str, list[int]],
        used: list[str],
        kept: list[str],
        masses: Mapping[str, float] | None,
    ) -> None:
        for name, places in groups.items():
            if name in kept or not places:
                raise InputError(f"The sum {name!r} needs parts, and a name that no exposure has.")
            if len({self.corrections.get(self.exposures[j]) for j in places}) > 1:
                raise InputError(f"Only some parts of {name!r} are corrected for dilution.")
        self._check_concentrations(used, "summing")
        if masses and (
            set(masses) != set(used) or not all(is_number(m) and m > 0 for m in masses.values())
        ):
            raise InputError(
                f"molar_masses needs a positive number for each of {listed(used)}, and no other."
            )
