"""Cumulative effects by period, by group and by subject from `lifecourse basofr`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from lifecourse.errors import InputError
from lifecourse.options import option
from lifecourse.requests import EffectRequests, Plan, Reader, Tables

if TYPE_CHECKING:
    from lifecourse.data.cohort import Cohort
    from lifecourse.methods.basofr.model import BASOFR
    from lifecourse.methods.basofr.result import FunctionalFit


@dataclass(frozen=True)
class Requests(EffectRequests):
    TABLES: ClassVar = (
        "period_effects",
        "period_differences",
        "group_effects",
        "window_exposures",
        "subject_effects",
    )

    period: Sequence[tuple[str, str, str]] = option(
        (),
        "also total the effect over this period, as in --period 'first trimester' 1 13",
        metavar="NAME FIRST LAST",
    )
    effects_by: str | None = option(
        None,
        "summarise subjects' cumulative effects by this column, such as birth month",
        metavar="COLUMN",
    )
    subject_effects: bool = option(
        False, "write each subject's cumulative effect, with IDs, to a CSV file"
    )
    baseline: str = option(
        "mean",
        "the exposure that those effects are against",
        words=("mean", "zero"),
        needs="effects_by subject_effects",
    )

    def plan(self, model: "BASOFR", cohort: "Cohort", read: Reader) -> Plan:
        from lifecourse.methods.basofr.periods import locate_periods
        from lifecourse.methods.basofr.prediction import read_groups
        from lifecourse.methods.basofr.subjects import gather_subjects, time_axis

        by, baseline = self.effects_by, self.baseline
        periods = {name: (first, last) for name, first, last in self.period}
        if len(periods) < len(self.period):
            raise InputError("Each --period needs its own name.")
        if periods:
            locate_periods(periods, time_axis(cohort)[0])
        if by or self.subject_effects:
            cohort = gather_subjects(model, cohort).study.cohort
        if by:
            read_groups(cohort, by)

        def tables(fit: "FunctionalFit") -> Tables:
            totals = partial(fit.cumulative_effects, times=periods, per=self.per)
            if periods:
                yield "period_effects", totals()
            if periods and model.modifier:
                yield "period_differences", totals(differences=True)
            if by:
                yield "group_effects", fit.group_effects(cohort, by, baseline=baseline)
                yield "window_exposures", fit.window_exposures(cohort, by)
            if self.subject_effects:
                yield "subject_effects", fit.subject_effects(cohort, baseline=baseline)

        return tables
