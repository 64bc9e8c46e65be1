"""From an analysis to its model and data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from lifecourse.cli.analysis import Analysis
from lifecourse.cli.sources import Files, Preparation
from lifecourse.data.codes import Missing
from lifecourse.data.cohort import Cohort
from lifecourse.data.joining import load_tables
from lifecourse.data.syntax import with_outcome
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.words import names, pairs


def build_model_and_data(analysis: Analysis[Any]) -> tuple[Any, Cohort | Table]:
    return set_up(analysis, read_files(analysis))


def set_up(
    analysis: Analysis[Any], table: Table, scanning: bool = False
) -> tuple[Any, Cohort | Table]:
    """When `scanning`, the formula's outcome only holds the place of others."""
    analysis.check_needs()
    named = model = analysis.model(table.names)
    if model.DECLARED.takes == "table":
        return model, table
    if scanning:
        named = replace(model, formula=with_outcome(model.formula, "\0"))
    return model, build_cohort(analysis, table, named.columns())


def read_files(analysis: Analysis[Any]) -> Table:
    files, subject = analysis.files, analysis.arrangement.id or analysis.given.get("subject")
    on = names(files.on) or (subject if files.join else None)
    table = load_files(analysis, [files.data, *files.join], on, files.sheet)
    if not analysis.arrangement.subjects:
        _missing(files).check_names([*table.names, *table.declared])
    return table


def load_files(
    analysis: Analysis[Any],
    paths: list[Path],
    on: str | list[str] | None = None,
    sheet: str | None = None,
) -> Table:
    files = analysis.files
    return load_tables(paths, on, files.decimal, sheet, _missing(files), files.labels)


def _missing(files: Files) -> Missing:
    """Each word is a code of every column, or is COLUMN=CODE,CODE."""
    own = pairs([word for word in files.missing if "=" in word], "--missing")
    by_column = {name: tuple(names([codes])) for name, codes in own.items()}
    return Missing(tuple(word.strip() for word in files.missing if "=" not in word), by_column)


def build_cohort(analysis: Analysis[Any], table: Table, named: list[str]) -> Cohort:
    """`named` are the columns that the model uses, which are not exposures."""
    steps, cohort = analysis.preparation, _arrange(analysis, table).without_columns(named)
    sums = {name: names(parts, cohort.exposures) for name, parts in steps.sums.items()}
    chosen = names(steps.select, [*cohort.exposures, *sums]) or None
    parts = chosen and [part for name in [*chosen, *sums] for part in sums.get(name, [name])]
    cohort = cohort.select(parts, names(steps.times) or None)
    if steps.span_start or steps.span_end:
        cohort = cohort.with_spans(start=steps.span_start, end=steps.span_end)
    cohort = _correct(steps, cohort)
    if sums:
        masses: Any = steps.molar_masses  # which refuses a word
        cohort = cohort.sum_exposures(sums, molar_masses=masses).select(chosen)
    if steps.log:
        cohort = cohort.log(None if steps.log is True else names(steps.log, cohort.exposures))
    if steps.bin_width is not None or steps.bin_edges:
        edges, labels = steps.bin_edges or None, names(steps.bin_labels) or None
        cohort = cohort.bin_times(steps.bin_width, edges=edges, labels=labels)
    return cohort


def _correct(steps: Preparation, cohort: Cohort) -> Cohort:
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
        if len(shape.exposures) > 1:
            raise InputError(
                "Give --exposures one pattern, such as '{exposure}_t{time}'. For a file with a row "
                "per subject and time, add --id and --time."
            )
        return Cohort.from_wide(table, shape.exposures[0], shape.id, time_order=order)
    if shape.id is None:
        raise InputError("A file with a row per subject and time needs --id as well as --time.")
    subjects = load_files(analysis, [shape.subjects]) if shape.subjects else None
    if subjects:
        _missing(analysis.files).check_names([*table.names, *table.declared, *subjects.names])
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
