"""From arguments to a model and its data."""

import dataclasses
from argparse import Namespace
from collections.abc import Container
from typing import Any

from lifecourse.cli.words import names, number_or_word, pairs
from lifecourse.data.codes import Missing
from lifecourse.data.cohort import Cohort
from lifecourse.data.joining import load_tables
from lifecourse.data.syntax import with_outcome
from lifecourse.data.table import Table
from lifecourse.errors import InputError

FIT_FLAGS = ("seed", "chains", "draws", "tune", "cores", "client", "progress")
# A flag that means nothing without one of these.
NEEDS = {
    "gravity_reference": ["specific_gravity"],
    "corrected": ["specific_gravity", "creatinine"],
    "molar_masses": ["sums"],
    "bin_labels": ["bin_edges"],
    **{name: ["time"] for name in ("subjects", "origin")},
    **{name: ["origin"] for name in ("unit", "dayfirst")},
}


def build_model_and_data(arguments: Namespace) -> tuple[Any, Cohort | Table]:
    return set_up(arguments, read_files(arguments))


def set_up(
    arguments: Namespace, table: Table, scanning: bool = False
) -> tuple[Any, Cohort | Table]:
    """When `scanning`, the formula's outcome only holds the place of others."""
    named = model = build_model(arguments, table.names)
    if scanning:
        named = dataclasses.replace(model, formula=with_outcome(model.formula, "\0"))
    return model, build_cohort(
        arguments, table, named.columns()
    ) if model.DECLARED.takes == "cohort" else table


def build_model(arguments: Namespace, columns: Container[str] = ()) -> Any:
    kind, options = arguments.model_type, {}
    for field in dataclasses.fields(kind):
        if field.name in arguments:
            value = getattr(arguments, field.name)
            if field.default_factory is dict:
                value = {name: names([text]) for name, text in pairs(value, field.name).items()}
            options[field.name] = names(value, columns) if field.metadata.get("many") else value
    return (kind.published if arguments.published else kind)(**options)


def fit_options(arguments: Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name, None) for name in FIT_FLAGS}
    return {name: value for name, value in given.items() if value is not None}


def refuse_data_flags(arguments: Namespace, first: str, reason: str) -> None:
    """From `first` up to the results' flags, any that was given would be ignored."""
    flags = arguments.parser.flags()
    order = list(flags)
    for name in order[order.index(first) : order.index("out")]:
        if getattr(arguments, name) != flags[name].default:
            raise InputError(f"--{name.replace('_', '-')} {reason}.")


def read_files(arguments: Namespace) -> Table:
    subject = getattr(arguments, "id", None) or getattr(arguments, "subject", None)
    on = names(arguments.on) if arguments.on else subject if arguments.join else None
    table = load_files(arguments, [arguments.data, *(arguments.join or [])], on, arguments.sheet)
    if not getattr(arguments, "subjects", None):
        _missing(arguments).check_names([*table.names, *table.declared])
    return table


def load_files(arguments: Namespace, paths: list[Any], on: Any = None, sheet: Any = None) -> Table:
    return load_tables(paths, on, arguments.decimal, sheet, _missing(arguments), arguments.labels)


def _missing(arguments: Namespace) -> Missing:
    """Each word is a code of every column, or is COLUMN=CODE,CODE."""
    words = arguments.missing or []
    own = pairs([word for word in words if "=" in word], "missing")
    by_column = {name: tuple(names([codes])) for name, codes in own.items()}
    return Missing(tuple(word.strip() for word in words if "=" not in word), by_column)


def build_cohort(arguments: Namespace, table: Table, named: list[str]) -> Cohort:
    """`named` are the columns that the model uses, which are not exposures."""
    for name, needed in NEEDS.items():
        if getattr(arguments, name) is not None and not any(
            getattr(arguments, each) for each in needed
        ):
            others = " or ".join(f"--{each}" for each in needed)
            raise InputError(f"--{name} has no effect without {others}.".replace("_", "-"))
    cohort = _arrange(arguments, table).without_columns(named)
    sums = {
        name: names([text], cohort.exposures)
        for name, text in pairs(arguments.sums or [], "sums").items()
    }
    chosen = names(arguments.select, [*cohort.exposures, *sums]) if arguments.select else None
    parts = chosen and [part for name in [*chosen, *sums] for part in sums.get(name, [name])]
    cohort = cohort.select(parts, arguments.times and names(arguments.times))
    if arguments.span_start or arguments.span_end:
        cohort = cohort.with_spans(start=arguments.span_start, end=arguments.span_end)
    cohort = _correct(arguments, cohort)
    if sums:
        masses: Any = _numbers(arguments.molar_masses, "molar-masses")
        cohort = cohort.sum_exposures(sums, molar_masses=masses).select(chosen)
    if arguments.log is not None:
        cohort = cohort.log(names(arguments.log, cohort.exposures) or None)
    if arguments.bin_width is not None or arguments.bin_edges:
        labels = arguments.bin_labels and names(arguments.bin_labels)
        cohort = cohort.bin_times(arguments.bin_width, edges=arguments.bin_edges, labels=labels)
    return cohort


def _correct(arguments: Namespace, cohort: Cohort) -> Cohort:
    cohort = cohort.with_detection_limits(_numbers(arguments.detection_limits, "detection-limits"))
    corrected = arguments.corrected and names(arguments.corrected, cohort.exposures)
    if column := arguments.specific_gravity:
        cohort = cohort.correct_specific_gravity(
            column, corrected, reference=arguments.gravity_reference
        )
    if arguments.creatinine:
        cohort = cohort.correct_creatinine(arguments.creatinine, corrected)
    return cohort.substitute_non_detects(arguments.substitute) if arguments.substitute else cohort


def _numbers(words: list[str] | None, option: str) -> dict[str, float | str]:
    return {name: number_or_word(text) for name, text in pairs(words or [], option).items()}


def _arrange(arguments: Namespace, table: Table) -> Cohort:
    order = arguments.time_order and names(arguments.time_order)
    if arguments.time is None:
        if len(arguments.exposures) > 1:
            raise InputError(
                "Give --exposures one pattern, such as '{exposure}_t{time}'. For a file with a row "
                "per subject and time, add --id and --time."
            )
        return Cohort.from_wide(table, arguments.exposures[0], arguments.id, time_order=order)
    if arguments.id is None:
        raise InputError("A file with a row per subject and time needs --id as well as --time.")
    subjects = arguments.subjects and load_files(arguments, [arguments.subjects])
    if subjects:
        _missing(arguments).check_names([*table.names, *table.declared, *subjects.names])
    return Cohort.from_long(
        table,
        arguments.id,
        arguments.time,
        names(arguments.exposures, table.names),
        subjects,
        origin=arguments.origin,
        unit=arguments.unit or "days",
        dayfirst=arguments.dayfirst,
        time_order=order,
    )
