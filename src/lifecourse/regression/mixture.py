"""Exposures as columns of a regression: a table's named columns, or a cohort's at each time."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.formula import split_formula
from lifecourse.data.table import Table
from lifecourse.data.times import Time
from lifecourse.errors import InputError, unknown
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.regression.frame import (
    Formulated,
    ModelFrame,
    cohort_frame,
    own_columns,
    table_frame,
)


class MixtureModel(Formulated, Protocol):
    @property
    def exposures(self) -> Sequence[str]: ...


class Cell(NamedTuple):
    exposure: str
    time: Time | None  # None if exposures were measured once

    def __str__(self) -> str:
        return self.exposure if self.time is None else f"{self.exposure} at time {self.time}"


def cell_keys(cells: Sequence[Cell]) -> pd.DataFrame:
    return pd.DataFrame(cells, columns=["exposure", "time"]).fillna({"time": ""})


def exposure_totals(cells: Sequence[Cell]) -> Floats:
    """Rows that sum over all the cells, and then over each exposure's."""
    exposures = pd.factorize(np.array([cell.exposure for cell in cells]))[0]
    return np.vstack([np.ones(len(cells)), np.eye(exposures.max() + 1)[:, exposures]])


def find_cells(model: MixtureModel, data: Table | Cohort) -> list[Cell]:
    """Those that anyone has. A model that names no exposures takes all of a cohort's."""
    if both := [name for name in model.exposures if name in split_formula(model.formula).columns]:
        raise InputError(f"{both[0]!r} is both an exposure and in the formula. Remove it from one.")
    if isinstance(data, Table):
        if not model.exposures:
            raise InputError("Name the table's columns of exposures, in exposures (--exposures).")
        return [Cell(name, None) for name in model.exposures]
    cohort = _chosen(model, data)
    if len(cohort.times) == 1:
        return [Cell(name, None) for name in cohort.exposures]
    seen = pd.DataFrame(~np.isnan(cohort.readings)).groupby(cohort.visit_times).any()
    return [
        Cell(name, cohort.times[time])
        for j, name in enumerate(cohort.exposures)
        for time in seen.index[seen[j]]
    ]


def cell_readings(data: Table | Cohort, cells: Sequence[Cell]) -> tuple[Floats, Flags]:
    """Subjects by cells: the values, with its limit for a non-detect, and which those are."""
    if isinstance(data, Table):
        readings, below = zip(*(data.readings(cell.exposure) for cell in cells), strict=True)
        return np.array(readings).T, np.array(below).T
    cohort = data.select(list(dict.fromkeys(cell.exposure for cell in cells)))
    if cells[0].time is None and len(cohort.times) > 1:
        raise InputError("The fit has exposures at one time. Keep one with select(times=...).")
    times = {None: 0} | {time: place for place, time in enumerate(cohort.times)}
    if absent := [cell.time for cell in cells if cell.time not in times]:
        raise unknown("time", absent[0], cohort.times, cohort.subjects.source)
    exposures = {name: place for place, name in enumerate(cohort.exposures)}
    rows, columns = np.array([(exposures[name], times[time]) for name, time in cells]).T
    shape = len(cohort), len(exposures), len(cohort.times)
    values, flags = np.full(shape, np.nan), np.zeros(shape, bool)
    values[cohort.visit_subjects, :, cohort.visit_times] = cohort.readings
    flags[cohort.visit_subjects, :, cohort.visit_times] = cohort.below
    return values[:, rows, columns], flags[:, rows, columns]


def mixture_frame(
    model: MixtureModel, data: Table | Cohort, joint: bool = True
) -> tuple[ModelFrame, list[Cell]]:
    """For the subjects with every cell, or with any unless the regression is `joint`.

    A joint one leaves out a sum whose parts it has. `frame.data` holds those subjects' data.
    """
    cells = find_cells(model, data)
    data = data if isinstance(data, Table) else _chosen(model, data)
    if joint and isinstance(data, Cohort):
        sums = data.composites
        cells = [cell for cell in cells if cell.exposure not in sums]
    gaps = np.isnan(cell_readings(data, cells)[0])
    reasons = {"no exposure measured": np.asarray(gaps.all(axis=1))}
    if joint:
        reasons = {f"missing {cell}": gaps[:, j] for j, cell in enumerate(cells)}
    if isinstance(data, Table):
        return table_frame(model, data, reasons), cells
    if joint:
        data.check_whole_spans()
    return cohort_frame(model, data, lambda _: reasons), cells


def mixture_facts(frame: ModelFrame, cells: Sequence[Cell]) -> dict[str, Any]:
    data, names = frame.data, list(dict.fromkeys(cell.exposure for cell in cells))
    facts = frame.facts() | {"exposures": names, "cells": list(map(list, cells))}
    if isinstance(data, Table):
        return facts | {"logged": [], "reach": frame.reach(names).to_json()}
    left_out = [name for name in data.composites if name not in names]
    return facts | {"logged": sorted(data.logged & set(names)), "sums_left_out": left_out}


def _chosen(model: MixtureModel, cohort: Cohort) -> Cohort:
    return cohort.without_columns(own_columns(model)).select(model.exposures or None)
