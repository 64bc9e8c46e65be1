"""Which rows an analysis uses, why it leaves the others out, and how they were sampled."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.data import expressions
from lifecourse.data.table import MIN_SUBJECTS, Table
from lifecourse.designs import StudyDesign
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.groups import combinations
from lifecourse.regression.variance import SampleDesign


@dataclass(frozen=True)
class Selection:
    used: Flags  # among all rows
    exclusions: dict[str, int]
    weights: Floats  # of the rows used, averaging one
    clusters: Integers  # likewise, from 0; empty if there are none
    sample: SampleDesign | None  # None for independent subjects of equal weight

    @property
    def surveyed(self) -> bool:
        return self.sample is not None and self.sample.surveyed

    @property
    def units(self) -> Integers:
        """For each row used, from 0: those of different units are independent."""
        if self.sample is None:
            return np.arange(self.weights.size)
        return np.unique(self.sample.units, return_inverse=True)[1]

    def covariance(self, influences: Floats) -> Floats:
        """From the rows used by estimates."""
        return self.sample.covariance(influences) if self.sample else influences.T @ influences

    def facts(self) -> dict[str, Any]:
        """What every fit keeps of its subjects."""
        return {
            "n_subjects": self.weights.size,
            "exclusions": self.exclusions,
            "clusters": int(self.clusters.max(initial=-1)) + 1,
            "survey": self.sample.facts() if self.sample and self.surveyed else None,
        }


def subset_columns(model: object) -> list[str]:
    conditions = StudyDesign.of(model).subset
    return list(dict.fromkeys(name for each in conditions for name in expressions.columns(each)))


def select(model: object, table: Table, reasons: Mapping[str, Flags]) -> Selection:
    """The rows that are in the model's sample and its subset, and meet none of `reasons`."""
    design, column = StudyDesign.of(model), StudyDesign.of(model).case_weights
    weights = read_weights(table, column) if column else np.ones(len(table))
    outside = {f"missing {column}": np.isnan(weights), "case weight of zero": weights == 0}
    outside |= outside_subset(model, table)
    if design.cluster:
        reasons = {**reasons, f"missing {design.cluster}": table.is_missing(design.cluster)}
    used, exclusions = screen(
        table, outside | {k: v for k, v in reasons.items() if k not in outside}
    )
    clusters = _codes(table.rows(used), design.cluster) if design.cluster else np.empty(0, np.int64)
    sample = None
    if design.surveyed:
        sampled = weights > 0
        unit = design.psu or design.cluster
        sample = read_sample(table.rows(sampled), used[sampled], design.strata, unit)
        if design.cluster:
            _check_nested(
                table.rows(used), design.cluster, clusters, sample.units, "PSUs or strata"
            )
    elif design.cluster:
        sample = SampleDesign(clusters, np.zeros(clusters.max() + 1, int), surveyed=False)
    if sample and sample.df < 1:
        unit = design.psu or design.cluster or design.strata
        raise InputError(
            f"Column {unit!r} of {table.source} leaves the subjects analysed with one cluster or "
            "sampling unit in each stratum, so no variance can be estimated. Check the column."
        )
    return Selection(used, exclusions, weights[used] / weights[used].mean(), clusters, sample)


def outside_subset(model: object, table: Table) -> dict[str, Flags]:
    """For each condition, the rows that fail it, and then those that a gap leaves undecided."""
    reasons = {}
    for condition in StudyDesign.of(model).subset:
        met, undecided = expressions.condition(condition, table)
        gaps = [n for n in expressions.columns(condition) if table.is_missing(n)[undecided].any()]
        cause = f", as {' or '.join(gaps)} is missing" * bool(gaps)
        reasons[f"did not meet {condition}"] = ~met & ~undecided
        reasons[f"cannot tell if {condition}{cause}"] = undecided
    return reasons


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
    units, examples = combinations([stratum[known], unit[known]], int(known.sum()))
    layers, labels = stratum[known][examples], unit[known][examples]
    # PSUs may be numbered afresh in each stratum. If few strata do that, it may be a slip.
    shared = pd.Series(np.bincount(labels)[labels] > 1).groupby(layers).mean()
    if psu and shared.median() < 0.5:
        _check_nested(table.rows(known), psu, unit[known], stratum[known], "strata")
    return SampleDesign(units[used[known]], np.unique(layers, return_inverse=True)[1])


def _check_nested(table: Table, column: str, inner: Integers, outer: Integers, kind: str) -> None:
    usual = pd.Series(outer).groupby(inner).transform("median").to_numpy()
    if (astray := outer != usual).any():
        row = int(astray.argmax())
        raise InputError(
            f"{table.place(column, row)}: this label is in two {kind}, "
            "and may be one group or two. Correct the row, or give each group its own label."
        )


def _codes(table: Table, column: str) -> Integers:
    return np.array(pd.factorize(table.labels(column))[0], np.int64)
