"""Contrasts, surfaces and checks from `lifecourse lowfr` and `lifecourse quadratic`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from lifecourse.errors import InputError, check_known
from lifecourse.options import option
from lifecourse.requests import EffectRequests, Plan, Reader, Tables
from lifecourse.words import names

if TYPE_CHECKING:
    from lifecourse.data.cohort import Cohort

Cells = tuple[list[str], list[str] | None]  # exposures or groups, and times


@dataclass(frozen=True)
class Requests(EffectRequests):
    TABLES: ClassVar = ("calibration", r"surface_\d+")

    contrast: Sequence[str] = option(
        (),
        "more contrasts; a set is exposures or groups joined by commas, then @ and times if not "
        "all, as in mbp,mcpp@1,2",
        metavar="SET",
    )
    levels: tuple[float, float] = option((-1, 1), "of contrasts", metavar="FROM TO")
    surface: Sequence[tuple[str, str]] = option((), "a surface over two sets", metavar="SET SET")
    checks: bool = option(False, "add held-out checks, which refit ten times")

    def table_options(self) -> dict[str, Any]:
        return {"per": self.per, "levels": self.levels}

    def plan(self, model: Any, cohort: "Cohort", read: Reader) -> Plan:
        import pandas as pd

        from lifecourse.results.checks import calibration

        contrasts = [_cells(text, model, cohort) for text in self.contrast]
        surfaces = [_axes(pair, model, cohort) for pair in self.surface]
        if not all(map(math.isfinite, self.levels)):
            raise InputError("--levels must be two finite numbers.")

        def tables(fit: Any) -> Tables:
            if contrasts:
                rows = [
                    fit.contrast(*cells, levels=self.levels, per=self.per)
                    for cells in [(None, None), *contrasts]
                ]
                yield "contrast", pd.concat(rows, ignore_index=True)
            for number, (x, y) in enumerate(surfaces, 1):
                yield f"surface_{number}", fit.surface(x, y, per=self.per)
            if self.checks and not fit.interrupted:
                yield "calibration", calibration(fit.predictive_checks(cohort))

        return tables


def _cells(text: str, model: Any, cohort: "Cohort") -> Cells:
    """Read "mbp,mcpp@1,2", checking its names now and not after sampling."""
    known = [*cohort.exposures, *model.groups]
    listed, _, when = (text, "", "") if text in known or "@" not in text else text.rpartition("@")
    exposures, times = names([listed], known), names([when]) or None
    check_known("exposure or group", exposures or [text], known)
    _places(times, cohort)
    return exposures, times


def _axes(pair: Sequence[str], model: Any, cohort: "Cohort") -> list[Cells]:
    axes = [_cells(text, model, cohort) for text in pair]
    members = [{m for name in each for m in model.groups.get(name, [name])} for each, _ in axes]
    places = [_places(times, cohort) for _, times in axes]
    if members[0] & members[1] and places[0] & places[1]:
        raise InputError(f"--surface {' '.join(pair)}: both axes hold the same exposure and time.")
    return axes


def _places(times: list[str] | None, cohort: "Cohort") -> set[int]:
    from lifecourse.data.times import locate

    return set(locate("time", times, cohort.times))
