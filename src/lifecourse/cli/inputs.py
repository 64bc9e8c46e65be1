"""From arguments to a model and a cohort."""

import dataclasses
from argparse import Namespace
from collections.abc import Container
from typing import Any

from lifecourse.catalog import MODELS
from lifecourse.data.cohort import Cohort
from lifecourse.data.syntax import split_formula
from lifecourse.errors import InputError


def build_model(arguments: Namespace) -> Any:
    kind, options = MODELS[arguments.command], {}
    for field in dataclasses.fields(kind):
        if field.name in arguments:
            value = getattr(arguments, field.name)
            if field.default_factory is dict:
                value = {name: names([text]) for name, text in _pairs(value, field.name).items()}
            options[field.name] = names(value) if field.default == () else value
    return (kind.published if arguments.published else kind)(**options)


def build_cohort(arguments: Namespace, formula: str) -> Cohort:
    """Read the file, then select, mark non-detects, take logs and bin, in that order."""
    cohort = _read(arguments)
    cohort = cohort.without_columns(
        name for side in split_formula(formula) for name in side.columns
    )
    if arguments.select or arguments.times:
        exposures = arguments.select and names(arguments.select, cohort.exposures)
        cohort = cohort.select(exposures, arguments.times and names(arguments.times))
    limits = {}
    for name, text in _pairs(arguments.detection_limits or [], "detection-limits").items():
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


def sampling_options(arguments: Namespace) -> dict[str, Any]:
    return {
        name: getattr(arguments, name)
        for name in ("seed", "chains", "draws", "tune", "cores", "progress")
    }


def names(words: list[str], whole: Container[str] = ()) -> list[str]:
    """Names given apart or joined by commas. Those in `whole` have commas of their own."""
    parts = (part for word in words for part in ([word] if word in whole else word.split(",")))
    return [part.strip() for part in parts if part.strip()]


def _pairs(words: list[str], option: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for word in words:
        name, equals, value = word.rpartition("=")
        if not equals or name in pairs:
            raise InputError(f"--{option} takes NAME=VALUE, once for each name, not {word!r}.")
        pairs[name] = value
    return pairs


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
