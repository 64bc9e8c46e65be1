"""Describe a cohort or a table."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lifecourse.arguments import checked
from lifecourse.data.answerable import SUBJECT
from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Source, Table, as_table
from lifecourse.description import advice, exposures
from lifecourse.description.characteristics import read_characteristic
from lifecourse.description.columns import (
    MIN_VALUES,
    describe_columns,
    missing_patterns,
    rank_correlations,
)
from lifecourse.description.subjects import paper_tables, readable
from lifecourse.designs import StudyDesign
from lifecourse.errors import as_list, listed
from lifecourse.labels import Labels
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.selection import select, subset_columns
from lifecourse.results.summary import Summary
from lifecourse.results.wording import counted

MAX_COLUMNS = 200  # that are correlated, or put in Table 1 unasked
METHODS = (
    f"Percentiles need {MIN_VALUES} values. Non-detects rank below all detected values, there "
    "and in the rank correlations, which use the rows that have both values."
)


@checked
def describe(
    data: Cohort | Source,
    id: str | None = None,
    *,
    by: str | None = None,
    columns: str | Sequence[str] | None = None,
    subset: str | Sequence[str] = (),
    case_weights: str | None = None,
    strata: str | None = None,
    psu: str | None = None,
    cluster: str | None = None,
) -> Summary:
    """Table 1, gaps, detection, percentiles, correlations, reliability, and the models that suit.

    `id` is a table's column of IDs, which is left out, as are any that are not among `columns`.
    Table 1, `characteristics`, is split `by` a column. The other options are a
    model's: every table is of the `subset`, and `characteristics` and `detection` are weighted.
    """
    design = StudyDesign(
        subset=subset, case_weights=case_weights, strata=strata, psu=psu, cluster=cluster
    )
    data = data if isinstance(data, Cohort) else as_table(data)
    table = data.subjects if isinstance(data, Cohort) else data
    taken = {table.column(id).name} if id else set()
    if isinstance(data, Cohort):
        data.check_readable(limits=False)
        data.covariates(
            [
                *subset_columns(design),
                *design.design_columns(),
                *filter(None, [by, *as_list(columns)]),
            ]
        )
        flags = [name for each in data.steps for name in each.get("flags", {}).values()]
        taken |= {data.id, *data.columns, *data.exposures, *data.varying, *flags}
    names = as_list(columns) if columns else [name for name in table.names if name not in taken]
    used, left_out = np.ones(len(table), bool), []
    if design != StudyDesign():
        selection = select(design, table, {})
        used = selection.used
        left_out = [f"Left out, {why}: {count}." for why, count in selection.exclusions.items()]
    if isinstance(data, Cohort):
        kept = data.take(used)
        summary = _of_cohort(kept.take(kept.first_rows()), names)
    else:
        summary = _of_table(table.rows(used), names)
    if columns:
        shown = [read_characteristic(table, name) for name in names]
    else:
        shown = readable(table, _characteristics(summary.frames["columns"], design))
    paper = paper_tables(data, design, used, shown, by)
    printed = ["characteristics"] * bool(by or columns) + (summary.printed or ["columns"])
    return replace(
        summary,
        frames=summary.frames | paper,
        lines=summary.lines + left_out,
        printed=printed,
        labels=Labels(dict(data.titles), list(getattr(data, "exposures", ()))),
    )


def _characteristics(columns: pd.DataFrame, design: StudyDesign) -> list[str]:
    """The columns that are neither IDs nor part of the design."""
    names = columns.loc[columns["kind"] != "unique codes", "column"]
    names = names[~names.isin(design.design_columns())]
    return [name for name in names if not SUBJECT.fullmatch(name)][:MAX_COLUMNS]


def _of_table(table: Table, names: list[str]) -> Summary:
    columns, measured, faults = describe_columns(table, names)
    size = f"{counted(len(table), 'row')} and {counted(len(table.names), 'column')}."
    lines, gaps = [size, *table.notes], {name: table.is_missing(name) for name in names}
    frames = {
        "columns": columns,
        "missing": missing_patterns(gaps, len(table)),
        "correlations": _correlations(measured, "numeric columns", lines),
        "models": advice.for_table(len(measured)),
    }
    found = _findings(frames, columns.set_index("column"), "rows", ()) + faults
    return Summary(f"Description of {table.source}", frames, lines, found, METHODS)


def _of_cohort(cohort: Cohort, names: list[str]) -> Summary:
    table = cohort.subjects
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
    if len(values) > MAX_COLUMNS:
        lines.append(f"Correlations are of the first {MAX_COLUMNS} of {len(values)} columns.")
    few = dict(list(values.items())[:MAX_COLUMNS]) if len(values) > 1 else {}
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
