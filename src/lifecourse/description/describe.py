"""Describe a cohort or a table."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from lifecourse.arguments import checked
from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Source, Table, as_table
from lifecourse.description import advice, exposures
from lifecourse.description.columns import (
    MIN_VALUES,
    describe_columns,
    missing_patterns,
    rank_correlations,
)
from lifecourse.errors import listed
from lifecourse.numerics.arrays import Floats
from lifecourse.results.summary import Summary
from lifecourse.results.wording import counted

MAX_CORRELATED = 200
METHODS = (
    f"Percentiles need {MIN_VALUES} values. Non-detects rank below all detected values, there "
    "and in the rank correlations, which use the rows that have both values."
)


@checked
def describe(data: Cohort | Source, id: str | None = None) -> Summary:
    """Gaps, percent detected, percentiles, correlations, reliability, and the models that suit.

    `id` is a table's column of IDs, which is left out.
    """
    return _of_cohort(data) if isinstance(data, Cohort) else _of_table(as_table(data), id)


def _of_table(table: Table, id: str | None) -> Summary:
    ids = [table.column(id).name] if id else []
    names = [name for name in table.names if name not in ids]
    columns, measured, faults = describe_columns(table, names)
    size = f"{counted(len(table), 'row')} and {counted(len(table.names), 'column')}."
    lines, gaps = [size, *table.notes], {name: table.is_missing(name) for name in table.names}
    frames = {
        "columns": columns,
        "missing": missing_patterns(gaps, len(table)),
        "correlations": _correlations(measured, "numeric columns", lines),
        "models": advice.for_table(len(measured)),
    }
    found = _findings(frames, columns.set_index("column"), "rows", ()) + faults
    return Summary(f"Description of {table.source}", frames, lines, found, METHODS)


def _of_cohort(cohort: Cohort) -> Summary:
    cohort.check_readable(limits=False)
    table, taken = cohort.subjects, {cohort.id, *cohort.columns, *cohort.exposures, *cohort.varying}
    names = [name for name in table.names if name not in taken]
    columns, measured, faults = describe_columns(table, names)
    by_time, gaps = exposures.by_time(cohort)
    gaps = {name: table.is_missing(name) for name in names} | gaps
    readings = np.where(cohort.status > 0, -np.inf, cohort.readings)
    ranked = dict(zip(cohort.exposures, readings.T, strict=True))
    lines = [f"{cohort}.", *cohort.notes]
    frames = {
        "exposures": by_time,
        "missing": missing_patterns(gaps, len(table)),
        "correlations": _correlations(ranked, "exposures, over all visits", lines),
        "reliability": exposures.reliability(cohort),
        "columns": columns,
        "models": advice.for_cohort(cohort, len(measured)),
    }
    found = _findings(frames, by_time.set_index("exposure"), "subjects", cohort.logged) + faults
    if (icc := frames["reliability"]["icc"].dropna()).size:
        found.append(f"Reliability across visits runs from {icc.min():.2f} to {icc.max():.2f}.")
    how = f"{METHODS} Reliability is the one-way intraclass correlation, on the current scale."
    printed = ["exposures" if len(by_time) <= 40 else "reliability", "missing"]
    return Summary(f"Description of {table.source}", frames, lines, found, how, printed=printed)


def _correlations(values: dict[str, Floats], of: str, lines: list[str]) -> pd.DataFrame:
    if len(values) > MAX_CORRELATED:
        lines.append(f"Correlations are of the first {MAX_CORRELATED} of {len(values)} columns.")
    few = dict(list(values.items())[:MAX_CORRELATED]) if len(values) > 1 else {}
    return rank_correlations(few, f"Rank correlations of the {of}")


def _findings(
    frames: dict[str, pd.DataFrame], spreads: pd.DataFrame, rows: str, logged: Collection[str]
) -> list[str]:
    patterns, models = frames["missing"], frames["models"]
    whole = patterns.loc[patterns["missing"] == "nothing", "n"].sum()
    found = [f"{whole} of {patterns['n'].sum()} {rows} are missing nothing."] if whole else []
    if "p95" in spreads:
        if rare := listed(spreads.index[spreads["percent_detected"] < 50].unique()):
            found.append(f"Under half of the values are detected, at some time, for {rare}.")
        if (floored := spreads.index[spreads["tied_at_floor"] > 0]).size:
            found.append(
                f"Many values of {listed(floored.unique())} are tied at the floor, as non-detects "
                "are once filled in, so they are not counted as detected. A model takes them as "
                "measured unless it is given the detection limit."
            )
        spreads = spreads[~spreads.index.isin(list(logged))]
        lopsided = (spreads["p5"] > 0) & (
            spreads["p95"] - spreads["p50"] > 3 * (spreads["p50"] - spreads["p5"])
        )
        if (skewed := spreads.index[lopsided & (spreads["p50"] > spreads["p5"])]).size:
            found.append(f"Skewed to the right, so consider logs: {listed(skewed.unique())}.")
    if (pairs := frames["correlations"].dropna()).size:
        top = pairs.loc[pairs["correlation"].abs().idxmax()]
        found.append(
            f"The strongest correlation is {top['correlation']:.2f}, "
            f"of {top['first']} and {top['second']}."
        )
    suited = ", ".join(models.loc[models["suits"], "model"])
    return [*found, f"Models that suit this shape of data: {suited or 'none'}."]
