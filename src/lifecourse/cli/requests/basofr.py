"""Cumulative effects by period, by group and by subject from `lifecourse basofr`."""

from argparse import Namespace
from functools import partial
from typing import TYPE_CHECKING, Any

from lifecourse.cli.requests import Add, Plan, Tables, add_per
from lifecourse.errors import InputError

if TYPE_CHECKING:
    from lifecourse.data.cohort import Cohort

TABLES = (
    "period_effects",
    "period_differences",
    "group_effects",
    "window_exposures",
    "subject_effects",
)


def add_arguments(add: Add) -> None:
    add_per(add)
    about = "also total the effect over this period, as in --period 'first trimester' 1 13"
    names = "NAME", "FIRST", "LAST"
    add("--period", nargs=3, action="append", default=[], metavar=names, help=about)
    about = "summarise subjects' cumulative effects by this column, such as birth month"
    add("--effects-by", metavar="COLUMN", help=about)
    about = "write each subject's cumulative effect, with IDs, to a CSV file"
    add("--subject-effects", action="store_true", help=about)
    about = "the exposure that those effects are against (default: mean)"
    add("--baseline", choices=("mean", "zero"), help=about)


def plan(arguments: Namespace, model: Any, cohort: "Cohort") -> Plan:
    from lifecourse.methods.basofr.periods import locate_periods
    from lifecourse.methods.basofr.prediction import read_groups
    from lifecourse.methods.basofr.problem import build_problem, time_axis

    by, baseline = arguments.effects_by, arguments.baseline or "mean"
    periods = {name: (first, last) for name, first, last in arguments.period}
    if len(periods) < len(arguments.period):
        raise InputError("Each --period needs its own name.")
    if periods:
        locate_periods(periods, time_axis(cohort)[0])
    if by or arguments.subject_effects:
        cohort = build_problem(model, cohort).study.cohort
    elif arguments.baseline:
        raise InputError("--baseline applies only with --effects-by or --subject-effects.")
    if by:
        read_groups(cohort, by)

    def tables(fit: Any) -> Tables:
        totals = partial(fit.cumulative_effects, times=periods, per=arguments.per)
        if periods:
            yield "period_effects", totals()
        if periods and model.modifier:
            yield "period_differences", totals(differences=True)
        if by:
            yield "group_effects", fit.group_effects(cohort, by, baseline=baseline)
            yield "window_exposures", fit.window_exposures(cohort, by)
        if arguments.subject_effects:
            yield "subject_effects", fit.subject_effects(cohort, baseline=baseline)

    return tables
