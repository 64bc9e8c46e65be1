"""Which rows an analysis uses, why it leaves the others out, and how they were sampled."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse.data.table import MIN_SUBJECTS, Table
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.regression.variance import SampleDesign


@dataclass(frozen=True)
class Selection:
    used: Flags  # among all rows
    exclusions: dict[str, int]
    weights: Floats  # of the rows used, averaging one
    clusters: Integers  # likewise, from 0; empty if there are none


def select(model: object, table: Table, reasons: Mapping[str, Flags]) -> Selection:
    """The rows that suit the model's design and meet none of `reasons`."""
    column, cluster = (getattr(model, name, None) for name in ("case_weights", "cluster"))
    weights = read_weights(table, column) if column else np.ones(len(table))
    unweighted = {f"missing {column}": np.isnan(weights), "case weight of zero": weights == 0}
    used, exclusions = screen(table, {**reasons, **unweighted})
    clusters = _codes(table.rows(used), cluster) if cluster else np.empty(0, np.int64)
    return Selection(used, exclusions, weights[used] / weights[used].mean(), clusters)


def screen(table: Table, reasons: Mapping[str, Flags]) -> tuple[Flags, dict[str, int]]:
    """The rows that meet no reason, and the rest counted under the first that applies."""
    used, exclusions = np.ones(len(table), bool), {}
    for reason, lacking in reasons.items():
        if count := int((used & lacking).sum()):
            exclusions[reason] = count
        used &= ~lacking
    if used.sum() < MIN_SUBJECTS:
        left_out = "".join(f"; {reason}: {count}" for reason, count in exclusions.items())
        raise InputError(
            f"Only {used.sum()} of {len(table)} subjects in {table.source} can be used{left_out}. "
            f"A fit needs at least {MIN_SUBJECTS}."
        )
    return used, exclusions


def read_weights(table: Table, column: str) -> Floats:
    weights = table.numbers(column)
    if (negative := weights < 0).any():
        place = table.place(column, int(negative.argmax()))
        raise InputError(f"{place}: a case weight cannot be negative.")
    return weights


def read_sample(table: Table, used: Flags, strata: str | None, psu: str | None) -> SampleDesign:
    """Every row of the table counts in the design, whether or not it is `used`."""
    stratum = _codes(table, strata) if strata else np.zeros(len(table), int)
    unit = _codes(table, psu) if psu else np.arange(len(table))
    for name, codes in {strata: stratum, psu: unit}.items():
        if name and (missing := used & (codes < 0)).any():
            place = table.place(name, int(missing.argmax()))
            raise InputError(f"{place}: the value is missing. Fill it in.")
    known = (stratum >= 0) & (unit >= 0)
    pairs, units = np.unique((stratum * len(table) + unit)[known], return_inverse=True)
    return SampleDesign(units[used[known]], np.unique(pairs // len(table), return_inverse=True)[1])


def _codes(table: Table, column: str) -> Integers:
    return np.array(pd.factorize(table.labels(column))[0], np.int64)
