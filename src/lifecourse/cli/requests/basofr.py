"""Cumulative effects by group and by subject from `lifecourse basofr`."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from lifecourse.cli.requests import Add, Plan, Tables, add_per
from lifecourse.errors import InputError

if TYPE_CHECKING:
    from lifecourse.data.cohort import Cohort

TABLES = ("group_effects", "window_exposures", "subject_effects")


def add_arguments(add: Add) -> None:
    add_per(add)
    about = "summarise subjects' cumulative effects by this column, such as birth month"
    add("--effects-by", metavar="COLUMN", help=about)
    about = "write each subject's cumulative effect, with IDs, to a CSV file"
    add("--subject-effects", action="store_true", help=about)
    about = "the exposure that those effects are against (default: mean)"
    add("--baseline", choices=("mean", "zero"), help=about)


def plan(arguments: Namespace, model: Any, cohort: "Cohort") -> Plan:
    from lifecourse.methods.basofr.prediction import read_groups
    from lifecourse.methods.basofr.problem import pose

    by, baseline = arguments.effects_by, arguments.baseline or "mean"
    if by or arguments.subject_effects:
        cohort = pose(model, cohort).study.cohort
    elif arguments.baseline:
        raise InputError("--baseline applies only with --effects-by or --subject-effects.")
    if by:
        read_groups(cohort, by)

    def tables(fit: Any) -> Tables:
        if by:
            yield "group_effects", fit.group_effects(cohort, by, baseline=baseline)
            yield "window_exposures", fit.window_exposures(cohort, by)
        if arguments.subject_effects:
            table = fit.subject_effects(cohort, baseline=baseline)
            table.attrs["private"] = True
            yield "subject_effects", table

    return tables
