"""From an analysis to its model and data."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from lifecourse.cli.analysis import Analysis
from lifecourse.cli.sources import Arrangement, Files, Preparation
from lifecourse.data.codes import Missing
from lifecourse.data.cohort import Cohort
from lifecourse.data.expressions import columns
from lifecourse.data.formula import with_outcome
from lifecourse.data.joining import load_tables
from lifecourse.data.recoding import prepare
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.regression.frame import own_columns
from lifecourse.words import names, pairs


def build_model_and_data(analysis: Analysis[Any]) -> tuple[Any, Cohort | Table]:
    return set_up(analysis, read_files(analysis))


def set_up(
    analysis: Analysis[Any], table: Table, scanning: bool = False
) -> tuple[Any, Cohort | Table]:
    """When `scanning`, the formula's outcome only holds the place of others."""
    analysis.check_needs()
    named = model = analysis.model(table.names)
    if not wants_cohort(analysis, model.DECLARED.takes):
        return model, table
    if scanning:
        named = replace(model, formula=with_outcome(model.formula, "\0"))
    cohort = build_cohort(analysis, table, own_columns(named))
    listed = getattr(model, "exposures", ())
    return replace(model, exposures=cohort.exposures) if listed else model, cohort


def wants_cohort(analysis: Analysis[Any], takes: str) -> bool:
    """A model that takes either is given the table, unless an option says more than its names."""
    if takes != "either":
        return takes == "cohort"
    shape = analysis.arrangement
    patterned = any({"{", "*"} & set(each) for each in shape.exposures)
    plain = Arrangement(exposures=shape.exposures), Preparation()
    return patterned or (shape, analysis.preparation) != plain


def read_files(analysis: Analysis[Any]) -> Table:
    """With `--subjects`, columns are prepared only once both tables are read."""
    files, subject = analysis.files, analysis.arrangement.id or analysis.given.get("subject")
    on = names(files.on) or (subject if files.join else None)
    sources = [[files.data, *files.stack], *files.join]
    reading = files.decimal, files.sheet, missing_codes(files), files.labels, files.file_column
    table = load_tables(sources, on, *reading)
    return table if analysis.arrangement.subjects else _prepared(analysis, table)[0]


def load_files(analysis: Analysis[Any], paths: list[Path]) -> Table:
    files = analysis.files
    return load_tables(paths, None, files.decimal, None, missing_codes(files), files.labels)


def _prepared(analysis: Analysis[Any], *given: Table) -> list[Table]:
    """Each step goes to the tables that have its columns, or else fails on the first."""
    files, tables = analysis.files, list(given)
    missing_codes(files).check_names([name for t in tables for name in (*t.names, *t.declared)])

    def apply(needed: list[str], **step: Any) -> None:
        having = [k for k, table in enumerate(tables) if set(needed) <= set(table.names)]
        for place in having or [0]:
            tables[place] = prepare(tables[place], **step)

    for name, levels in files.recode.items():
        apply([name], recode={name: levels})
    for name, text in files.derive.items():
        apply(columns(text), derive={name: text})
    for name, title in files.titles.items():
        if name not in analysis.preparation.sums:
            apply([name], titles={name: title})
    return tables


def missing_codes(files: Files) -> Missing:
    """Each word is a code of every column, or is COLUMN=CODE,CODE."""
    own = pairs([word for word in files.missing if "=" in word], "--missing")
    by_column = {name: tuple(names([codes])) for name, codes in own.items()}
    return Missing(tuple(word.strip() for word in files.missing if "=" not in word), by_column)


def build_cohort(
    analysis: Analysis[Any], table: Table, named: list[str], flagged: bool = False
) -> Cohort:
    """`named` are the columns that the model uses, which are not exposures.

    With `flagged`, exposures that have detection flags stay, even if they are not selected.
    """
    steps, cohort = analysis.preparation, _arrange(analysis, table).without_columns(named)
    sums = {name: names(parts, cohort.exposures) for name, parts in steps.sums.items()}
    chosen = names(steps.select, [*cohort.exposures, *sums]) or None
    needed = [*(chosen or ()), *sums, *steps.detection_flags]
    parts = chosen and [part for name in needed for part in sums.get(name, [name])]
    cohort = cohort.select(parts, names(steps.times) or None)
    if steps.span_start or steps.span_end:
        cohort = cohort.with_spans(start=steps.span_start, end=steps.span_end)
    cohort = _correct(steps, cohort)
    if sums:
        masses: Any = steps.molar_masses  # which refuses a word
        cohort = cohort.sum_exposures(sums, molar_masses=masses, keep=steps.keep_parts)
        cohort = cohort.with_titles({k: v for k, v in analysis.files.titles.items() if k in sums})
    if chosen:
        others = [name for name in steps.detection_flags if flagged and name in cohort.exposures]
        cohort = cohort.select([*chosen, *others])
    if steps.log:
        cohort = cohort.log(None if steps.log is True else names(steps.log, cohort.exposures))
    if steps.bin_width is not None or steps.bin_edges:
        edges, labels = steps.bin_edges or None, names(steps.bin_labels) or None
        cohort = cohort.bin_times(steps.bin_width, edges=edges, labels=labels)
    return cohort


def _correct(steps: Preparation, cohort: Cohort) -> Cohort:
    cohort = cohort.with_detection_flags(steps.detection_flags)
    cohort = cohort.with_detection_limits(steps.detection_limits)
    corrected = names(steps.corrected, cohort.exposures) or None
    if column := steps.specific_gravity:
        cohort = cohort.correct_specific_gravity(
            column, corrected, reference=steps.gravity_reference
        )
    if steps.creatinine:
        cohort = cohort.correct_creatinine(steps.creatinine, corrected)
    return cohort.substitute_non_detects(steps.substitute) if steps.substitute else cohort


def _arrange(analysis: Analysis[Any], table: Table) -> Cohort:
    shape = analysis.arrangement
    order = names(shape.time_order) or None
    if shape.time is None:
        if not any(re.search("{(exposure|time)}", each) for each in shape.exposures):
            if order:
                raise InputError("--time-order needs a pattern for --exposures, or --time.")
            return Cohort.from_table(table, names(shape.exposures, table.names), shape.id)
        if len(shape.exposures) > 1:
            raise InputError("Give --exposures one pattern, such as '{exposure}_t{time}'.")
        return Cohort.from_wide(table, shape.exposures[0], shape.id, time_order=order)
    if shape.lags:
        if shape.id or shape.subjects or shape.origin or order:
            raise InputError("A series has no --id, --subjects, --origin or --time-order.")
        lags = shape.lags if shape.lags[1:] else shape.lags[0]
        exposures = names(shape.exposures, table.names)
        return Cohort.from_series(table, shape.time, exposures, lags, dayfirst=shape.dayfirst)
    if shape.id is None:
        raise InputError(
            "A file with a row per subject and time needs --id as well as --time. One with a row "
            "per day needs --lags."
        )
    subjects = None
    if shape.subjects:
        table, subjects = _prepared(analysis, table, load_files(analysis, [shape.subjects]))
    return Cohort.from_long(
        table,
        shape.id,
        shape.time,
        names(shape.exposures, table.names),
        subjects,
        origin=shape.origin,
        unit=shape.unit,
        dayfirst=shape.dayfirst,
        time_order=order,
    )
