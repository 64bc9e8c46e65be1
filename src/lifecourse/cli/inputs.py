"""From arguments to a model and its data."""

import dataclasses
from argparse import Namespace
from pathlib import Path
from typing import Any

from lifecourse.catalog import MODELS
from lifecourse.cli.words import names, pairs
from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Table, as_table
from lifecourse.errors import InputError


def build_model(arguments: Namespace) -> Any:
    kind, options = MODELS[arguments.command], {}
    for field in dataclasses.fields(kind):
        if field.name in arguments:
            value = getattr(arguments, field.name)
            if field.default_factory is dict:
                value = {name: names([text]) for name, text in pairs(value, field.name).items()}
            options[field.name] = names(value) if field.metadata.get("many") else value
    return (kind.published if arguments.published else kind)(**options)


def build_data(arguments: Namespace, model: Any) -> Cohort | Table:
    if model.FITS_COHORT:
        return _build_cohort(arguments, model.columns())
    return as_table(arguments.data, arguments.decimal)


def _build_cohort(arguments: Namespace, named: list[str]) -> Cohort:
    """Read the file, then select, set spans, mark non-detects, take logs and bin, in that order."""
    cohort = _read(arguments).without_columns(named)
    if arguments.select or arguments.times:
        exposures = arguments.select and names(arguments.select, cohort.exposures)
        cohort = cohort.select(exposures, arguments.times and names(arguments.times))
    if arguments.span_start or arguments.span_end:
        cohort = cohort.with_spans(start=arguments.span_start, end=arguments.span_end)
    limits = {}
    for name, text in pairs(arguments.detection_limits or [], "detection-limits").items():
        try:
            limits[name] = float(text)
        except ValueError:
            raise InputError(f"--detection-limits: {text!r} is not a number.") from None
    cohort = cohort.with_detection_limits(limits)
    if arguments.log is not None:
        cohort = cohort.log(names(arguments.log, cohort.exposures) or None)
    if arguments.bin_width is not None or arguments.bin_edges:
        cohort = cohort.bin_times(arguments.bin_width, edges=arguments.bin_edges)
    return cohort


def fit_options(arguments: Namespace) -> dict[str, Any]:
    options = ("seed", "chains", "draws", "tune", "cores", "progress")
    return {name: getattr(arguments, name) for name in options if name in arguments}


def input_files(arguments: Namespace) -> list[Path]:
    return [
        value
        for name, value in vars(arguments).items()
        if isinstance(value, Path) and name != "out"
    ]


def _read(arguments: Namespace) -> Cohort:
    path, exposures, decimal = arguments.data, arguments.exposures, arguments.decimal
    if arguments.time is None:
        if len(exposures) > 1 or arguments.subjects:
            raise InputError(
                "Give --exposures one pattern, such as '{exposure}_t{time}'. For a file with a row "
                "per subject and time, add --id and --time."
            )
        return Cohort.from_wide(path, exposures[0], arguments.id, decimal=decimal)
    if arguments.id is None:
        raise InputError("A file with a row per subject and time needs --id as well as --time.")
    columns = names(exposures, exposures if len(exposures) > 1 else ())
    return Cohort.from_long(
        path, arguments.id, arguments.time, columns, arguments.subjects, decimal=decimal
    )
