"""The model's estimates beside those that each group's own sample gives."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri, stdtrit

from lifecourse.methods.covreg.cells import Cells, least_squares, products
from lifecourse.methods.covreg.groups import pool_subjects
from lifecourse.methods.covreg.layout import MIN_GROUP, Coded
from lifecourse.methods.covreg.quantities import Estimator, kinds, outcome_keys
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.groups import summing

LARGE = 21  # people, in the groups whose intervals the paper compares
SAMPLE = ["sample", "sample_lower", "sample_upper"]


class Sample(NamedTuple):
    """Groups by outcomes or pairs. A pair counts the people who have both."""

    n: Floats
    value: Floats
    lower: Floats
    upper: Floats


def sample_estimates(
    kind: str, cells: Cells, groups: Integers, level: float, stretch: Floats | float = 1.0
) -> Sample:
    """With Student's, the chi-squared and Fisher's intervals. `groups` has each cell's.

    `stretch` widens those that would hold if the weights counted independent, normal people.
    """
    p = cells.seen.shape[1]
    first, second = np.triu_indices(p, 1) if kind == "correlations" else np.diag_indices(p)
    both = cells.seen[:, first] & cells.seen[:, second]
    counts = cells.counts[:, None] * both
    members = summing(groups)
    n, total = members @ (cells.people[:, None] * both), (members @ counts).clip(1e-300)
    centres = [members @ (counts * cells.averages[:, k]) / total for k in (first, second)]
    x = cells.averages[:, first] - centres[0][groups]
    y = cells.averages[:, second] - centres[1][groups]
    xx, yy, xy = (
        members @ (counts * a * b + both * cells.scatter[:, i, j]) * (n / total)
        for a, b, i, j in ((x, x, first, first), (y, y, second, second), (x, y, first, second))
    )
    stretch = stretch * np.sqrt(n / total)
    with np.errstate(divide="ignore", invalid="ignore"):
        if kind == "means":
            reach = stretch * stdtrit(n - 1, (1 + level) / 2) * np.sqrt(xx / (n - 1) / n)
            centre = np.where(n, centres[0], np.nan)
            return Sample(n, centre, centre - reach, centre + reach)
        value = xx / (n - 1) if kind == "variances" else (xy / np.sqrt(xx * yy)).clip(-1, 1)
        return _interval(kind, n, np.where(n > 1, value, np.nan), n - 1, level, stretch)


def compare(
    estimator: Estimator, coded: Coded, kind: str, places: list[int], level: float
) -> pd.DataFrame:
    """The model's estimates are for exactly the people in each group."""
    groups, numbers = pool_subjects(coded, places, coded.subjects.totals)
    table = estimator.table(kind, groups, level, checked=False)
    cells, stretch = coded.subjects.cells, estimator.tails.stretch(kind, sample=True)
    if estimator.design:
        stretch = estimator.stretch(kind, groups.profiles, level)
    sample = sample_estimates(kind, cells, numbers[cells.rows], level, stretch)
    for name, column in zip(["n", *SAMPLE], sample, strict=True):
        table.insert(table.columns.get_loc("estimate"), name, column.ravel())
    table = table.astype({"n": int})
    table["overlap"] = _overlap(table, table["lower"], table["upper"])
    if kind != "means" and not estimator.design and len(places) == len(coded.layout.predictors):
        ends = np.tile(_constant(kind, coded, level, stretch)[2:], len(groups.keys))
        table["constant_overlap"] = _overlap(table, *ends)
    return table


def by_predictor(estimator: Estimator, coded: Coded, kind: str) -> pd.DataFrame:
    """Each level of each predictor, without what would describe fewer than a few people."""
    outcomes, parts = list(outcome_keys(kind, estimator.outcomes)), []
    for place, name in enumerate(coded.layout.names):
        part = stacked(compare(estimator, coded, kind, [place], 0.95), name)
        hide_small(part, outcomes, SAMPLE)
        parts.append(part.drop(columns=["overlap", "constant_overlap"], errors="ignore"))
    table, cells = pd.concat(parts, ignore_index=True), coded.subjects.cells
    everyone = sample_estimates(kind, cells, np.zeros_like(cells.rows), 0.95)
    pooled = np.where(everyone.n >= MIN_GROUP, everyone.value, np.nan)[0]
    return table.assign(everyone=np.resize(pooled, len(table)))


def hide_small(margin: pd.DataFrame, outcomes: list[str], columns: list[str]) -> None:
    """Blank small levels, and enough others that they cannot be worked out by subtraction."""
    hidden = margin.groupby(outcomes, sort=False)["n"].transform(_hidden).astype(bool)
    margin.loc[hidden, columns] = np.nan


def stacked(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """One predictor's margin, with key columns that any other's can go under."""
    keys = pd.DataFrame({"predictor": name, "group": table[name].astype(str)})
    return keys.join(table.drop(columns=name))


def interval_overlap(estimator: Estimator, coded: Coded) -> pd.DataFrame:
    """The share of large groups whose own interval meets the model's, and a constant model's."""
    places, rows = list(range(len(coded.layout.predictors))), []
    for kind in kinds(estimator.outcomes)[1:]:
        table = compare(estimator, coded, kind, places, 0.95)
        table = table[table["n"] >= LARGE]
        names = list(outcome_keys(kind, estimator.outcomes))
        for outcomes, part in table.groupby(names, sort=False):
            shares = part[["overlap", "constant_overlap"]].astype(float).mean()
            rows.append([kind[:-1], " and ".join(outcomes), len(part), *shares])
    return pd.DataFrame(rows, columns=["quantity", "outcomes", "groups", "model", "constant"])


def _interval(
    kind: str, n: Floats, value: Floats, degrees: Floats, level: float, stretch: Floats | float
) -> Sample:
    tail = (1 - level) / 2
    if kind == "variances":
        degrees = np.maximum(degrees / stretch**2, degrees.clip(max=2))  # so that it stays finite
        lower, upper = (value * degrees / chdtri(degrees, share) for share in (tail, 1 - tail))
    else:
        reach = -stretch * ndtri(tail) / np.sqrt(np.where(degrees > 2, degrees - 2, np.nan))
        lower, upper = (np.tanh(np.arctanh(value) + side * reach) for side in (-1, 1))
    return Sample(n, value, lower, upper)


def _constant(kind: str, coded: Coded, level: float, stretch: Floats) -> Sample:
    """The same means with one covariance for all, by least squares."""
    design = coded.designs[0]
    design = design / np.abs(design).max(axis=0).clip(1e-150)
    residuals = least_squares(coded.subjects.cells, design)[1]
    n, value, *_ = sample_estimates(kind, residuals, np.zeros_like(residuals.rows), level)
    degrees = np.where(n[0] > design.shape[1], n[0] - design.shape[1], np.nan)
    value = np.diag(products(residuals)) / degrees if kind == "variances" else value[0]
    return _interval(kind, n[0], value, degrees, level, stretch)


def _overlap(table: pd.DataFrame, lower: Floats, upper: Floats) -> pd.Series:
    meets = (table["sample_lower"] <= upper) & (lower <= table["sample_upper"])
    return meets.astype("boolean").mask(table["sample_lower"].isna())


def _hidden(counts: pd.Series) -> pd.Series:
    ordered = counts[counts > 0].sort_values(kind="stable")
    before = ordered.cumsum() - ordered
    hidden = (ordered < MIN_GROUP) | ((before > 0) & (before < MIN_GROUP))
    return hidden.reindex(counts.index, fill_value=True)
