"""The columns of a table: who is missing what, and how the values are spread."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.data.codes import how_to_settle, suspected_codes, written
from lifecourse.data.table import Table
from lifecourse.description import figures
from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.tables import captioned

PERCENTILES = (5, 25, 50, 75, 95)
MIN_VALUES = 10  # values, for percentiles not to be individuals' own
PATTERNS = 15
MAX_FILLS = 5  # values that stand for non-detects, as a limit may change between batches
MIN_TIED = 4  # values at the very bottom, to suggest non-detects that were filled in


def spread(values: Floats, below: Flags) -> dict[str, float]:
    """Counts and percentiles. Non-detects rank lowest; a percentile among them is empty."""
    present = ~np.isnan(values)
    count, hidden = int(present.sum()), int(below.sum())
    points = np.full(len(PERCENTILES), np.nan)
    if count >= MIN_VALUES and hidden < count:
        ranks = np.array(PERCENTILES) / 100 * (count - 1) - hidden
        known = np.quantile(values[present & ~below], ranks.clip(0) / max(count - hidden - 1, 1))
        points = np.where(ranks >= 0, known, np.nan)
    tied = 0 if hidden else tied_at_floor(values[present])
    detected = 100 * (1 - (hidden + tied) / count) if count else np.nan
    return {"n": count, "percent_detected": detected, "tied_at_floor": tied} | {
        f"p{share}": point for share, point in zip(PERCENTILES, points, strict=True)
    }


def tied_at_floor(values: Floats) -> int:
    """How many share the lowest value, if far more than share the next few. Counts may well."""
    if (tied := int((values == values.min(initial=np.inf)).sum())) < MIN_TIED:
        return 0
    distinct, counts = np.unique(values, return_counts=True)
    heaped = distinct.size > 5 and tied > 3 * counts[1:6].mean()
    return tied if heaped and (distinct[0] > 1 or (distinct % 1).any()) else 0


def describe_columns(
    table: Table, names: list[str]
) -> tuple[pd.DataFrame, dict[str, Floats], list[str]]:
    """A row per column; the values of those that are measurements, non-detects lowest; faults."""
    rows, measured, faults, coded = [], {}, [], {}
    for name in names:
        missing = int(table.is_missing(name).sum())
        row: dict[str, Any] = {"column": name, "kind": "labels", "missing": missing, "distinct": 0}
        values = np.empty(0)
        if table.is_numeric(name):
            try:
                values, below = table.trusting([name]).readings(name)
            except InputError as error:  # said without the cell, as a stray one may hold anything
                row["kind"] = "unreadable"
                faults.append(f"Not all numbers: {str(error).split(': ')[0]}.")
            if name not in table.declared and (codes := suspected_codes(values)):
                coded[name] = codes
        row["distinct"] = (pd.Series(values) if values.size else table.labels(name)).nunique()
        if values.size and row["distinct"] == len(table) and (values % 1 == 0).all():
            row["kind"] = "unique codes"  # probably IDs, whose percentiles would be IDs too
        elif values.size:
            row |= {"kind": "numbers", **spread(values, below)}
            if row["distinct"] > 2:
                measured[name] = np.where(below, -np.inf, values)
        rows.append(row | {"n": len(table) - missing})
    if coded:
        first, *rest = (f"{k}, {' and '.join(map(written, v))}" for k, v in coded.items())
        advice = how_to_settle(*next(iter(coded.items())))
        likewise = f" Likewise in {'; '.join(rest)}." * bool(rest)
        faults.append(f"In {first} looks like a code for no answer. {advice}{likewise}")
    flags = flag_columns(table, measured)
    for row in rows:
        if row["column"] in flags:
            row |= spread(measured[row["column"]], table.try_numbers(flags[row["column"]])[0] == 1)
    if flags:
        faults.append(
            f"The columns {listed(flags.values(), 3)} seem to flag filled-in non-detects of "
            f"{listed(flags, 3)}, and are counted so here. Tell a model of them with "
            "with_detection_flags (--detection-flags)."
        )
    frame = pd.DataFrame(rows, columns=None if rows else ["column", "kind"])
    if table.titles.keys() & set(names):  # a report shows each title in the column's place
        frame.insert(1, "name", frame["column"])
    captioned(frame, "Each column; a percentile is empty if it is under the detection limit")
    return frame, measured, faults


def flag_columns(table: Table, measured: dict[str, Floats]) -> dict[str, str]:
    """For each measurement that has one, the column of 0 and 1 that marks just its lowest values.

    It is looked for next to the measurement, and among the names that start with its name.
    """
    found, following = {}, dict(pairwise(table.names))
    spare = set(table.names) - set(measured)
    for name, values in measured.items():
        for other in (
            each for each in spare if each.startswith(name) or each == following.get(name)
        ):
            if _marks_the_lowest(values, table.try_numbers(other)[0]):
                found[name] = other
    return found


def _marks_the_lowest(values: Floats, flags: Floats) -> bool:
    known = ~np.isnan(values)
    below, above = values[known & (flags == 1)], values[known & (flags == 0)]
    if not below.size or below.size + above.size < known.sum():
        return False
    few = np.unique(below).size <= MAX_FILLS < np.unique(above).size
    return bool(few and np.median(below) < np.quantile(above, 0.02))


def missing_patterns(gaps: dict[str, Flags], rows: int) -> pd.DataFrame:
    """The commonest sets of things that are missing together."""
    names = [name for name, lacking in gaps.items() if lacking.any()]
    packed = np.packbits(np.array([gaps[name] for name in names], bool).reshape(-1, rows), axis=0)
    keys = np.pad(packed, ((0, 1), (0, 0))).T.copy().view(f"V{len(packed) + 1}").ravel()
    _, examples, counts = np.unique(keys, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    found = []
    for place in order[:PATTERNS]:
        lacking = [name for name in names if gaps[name][examples[place]]]
        text = ", ".join(lacking[:8]) + f" and {len(lacking) - 8} more" * (len(lacking) > 8)
        found.append((text or "nothing", counts[place]))
    if rest := counts[order[PATTERNS:]].sum():
        found.append((f"{len(order) - PATTERNS} other patterns", rest))
    table = pd.DataFrame(found, columns=["missing", "n"])
    table["percent"] = 100 * table["n"] / rows
    return captioned(table, "Who is missing what")


def rank_correlations(values: dict[str, Floats], about: str) -> pd.DataFrame:
    """Of each two columns' ranks, over the rows that have both."""
    ranks = pd.DataFrame(values, dtype=float).rank(pct=True).to_numpy() - 0.5
    present = (~np.isnan(ranks)).astype(float)
    ranks = np.nan_to_num(ranks)
    counts, sums = present.T @ present, ranks.T @ present
    with np.errstate(divide="ignore", invalid="ignore"):
        variances = (ranks**2).T @ present - sums**2 / counts
        found = (ranks.T @ ranks - sums * sums.T / counts) / np.sqrt(variances * variances.T)
    first, second = np.triu_indices(len(values), 1)
    names = np.array(list(values), object)
    table = pd.DataFrame({"first": names[first], "second": names[second]})
    table["correlation"] = np.where(counts >= MIN_VALUES, found, np.nan)[first, second]
    table["n"] = counts[first, second].astype(int)
    return captioned(table, about, figures.correlations, shown=len(table) <= 45)
