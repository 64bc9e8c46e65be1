"""Contrasts, surfaces and checks from `lifecourse lowfr` and `lifecourse quadratic`."""

import math
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from lifecourse.cli.requests import Add, Plan, Tables, add_per
from lifecourse.cli.words import names
from lifecourse.errors import InputError, unknown

if TYPE_CHECKING:
    from lifecourse.data.cohort import Cohort

TABLES = ("calibration", r"surface_\d+")

Cells = tuple[list[str], list[str] | None]  # exposures or groups, and times


def add_arguments(add: Add) -> None:
    add_per(add)
    sets: dict[str, Any] = {"default": [], "metavar": "SET"}
    cells = "exposures or groups joined by commas, then @ and times if not all, as in mbp,mcpp@1,2"
    add("--contrast", nargs="+", action="extend", **sets, help=f"more contrasts; a set is {cells}")
    add(
        "--levels",
        nargs=2,
        type=float,
        default=(-1, 1),
        metavar=("FROM", "TO"),
        help="of contrasts (default: -1 1)",
    )
    add("--surface", nargs=2, action="append", **sets, help="a surface over two sets")
    add("--checks", action="store_true", help="add held-out checks, which refit ten times")


def plan(arguments: Namespace, model: Any, cohort: "Cohort") -> Plan:
    import pandas as pd

    from lifecourse.results.checks import calibration

    contrasts = [_cells(text, model, cohort) for text in arguments.contrast]
    surfaces = [_axes(pair, model, cohort) for pair in arguments.surface]
    if not all(map(math.isfinite, arguments.levels)):
        raise InputError("--levels must be two finite numbers.")

    def tables(fit: Any) -> Tables:
        if contrasts:
            rows = [
                fit.contrast(*cells, levels=arguments.levels, per=arguments.per)
                for cells in [(None, None), *contrasts]
            ]
            yield "contrast", pd.concat(rows, ignore_index=True)
        for number, (x, y) in enumerate(surfaces, 1):
            yield f"surface_{number}", fit.surface(x, y, per=arguments.per)
        if arguments.checks and not fit.interrupted:
            yield "calibration", calibration(fit.predictive_checks(cohort))

    return tables


def _cells(text: str, model: Any, cohort: "Cohort") -> Cells:
    """Read "mbp,mcpp@1,2", checking its names now and not after sampling."""
    known = [*cohort.exposures, *model.groups]
    listed, _, when = (text, "", "") if text in known or "@" not in text else text.rpartition("@")
    exposures, times = names([listed], known), names([when]) or None
    for name in exposures or [text]:
        if name not in known:
            raise unknown("exposure or group", name, known)
    _places(times, cohort)
    return exposures, times


def _axes(pair: list[str], model: Any, cohort: "Cohort") -> list[Cells]:
    axes = [_cells(text, model, cohort) for text in pair]
    members = [{m for name in each for m in model.groups.get(name, [name])} for each, _ in axes]
    places = [_places(times, cohort) for _, times in axes]
    if members[0] & members[1] and places[0] & places[1]:
        raise InputError(f"--surface {' '.join(pair)}: both axes hold the same exposure and time.")
    return axes


def _places(times: list[str] | None, cohort: "Cohort") -> set[int]:
    from lifecourse.data.times import locate

    return set(locate("time", times, cohort.times))
