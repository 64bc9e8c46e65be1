"""Margins, new people and survey-weighted means from `lifecourse covreg`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lifecourse.cli.requests import Add, Plan, Tables
from lifecourse.cli.words import names
from lifecourse.errors import InputError, unknown

if TYPE_CHECKING:
    from lifecourse.data.table import Table

TABLES = (
    "marginal_means",
    "marginal_variances",
    "marginal_correlations",
    "marginal_ranges",
    "survey_means",
    "new_means",
    "new_variances",
    "new_correlations",
    "percentiles",
)


def add_arguments(add: Add) -> None:
    about = "also give margins: the groups of just these predictors"
    add("--by", nargs="+", action="extend", default=[], metavar="PREDICTOR", help=about)
    about = "new rows to estimate; if it has the outcomes, where each person's values fall"
    add("--new", type=Path, metavar="FILE", help=about)
    add("--weights", metavar="COLUMN", help="compare with survey-weighted means")
    add("--strata", metavar="COLUMN", help="the survey's strata")
    add("--psu", metavar="COLUMN", help="the survey's primary sampling units")


def plan(arguments: Namespace, model: Any, table: "Table") -> Plan:
    from lifecourse.cli.inputs import load_files
    from lifecourse.methods.covreg.problem import gather_subjects
    from lifecourse.methods.covreg.quantities import kinds
    from lifecourse.methods.covreg.survey import SurveyDesign

    by = names(arguments.by, model.predictors())
    for name in by:
        if name not in model.predictors():
            raise unknown("predictor", name, model.predictors(), "the formulas")
    design = {"weights": arguments.weights, "strata": arguments.strata, "psu": arguments.psu}
    if arguments.weights:
        SurveyDesign.read(gather_subjects(model, table), **design)
    elif any(design.values()):
        raise InputError("--strata and --psu have no effect without --weights.")
    new = load_files(arguments, [arguments.new]) if arguments.new else None
    measured = new is not None and _check_new(model, table, new)

    def tables(fit: Any) -> Tables:
        for kind in kinds(model.outcomes) if by else ():
            yield f"marginal_{kind}", fit.table(kind, by=by)
        if by:
            yield "marginal_ranges", _marginal_ranges(fit, by, table)
        if arguments.weights:
            yield "survey_means", fit.survey_means(table, **design)
        for kind in kinds(model.outcomes) if new is not None else ():
            yield f"new_{kind}", fit.table(kind, at=new)
        if measured:
            yield "percentiles", fit.percentiles(new)

    return tables


def _check_new(model: Any, table: "Table", new: "Table") -> bool:
    """Meet any fault in the new rows now, and say whether they have outcomes."""
    import numpy as np

    from lifecourse.methods.covreg.problem import gather_subjects
    from lifecourse.methods.covreg.subjects import complete_rows, read_outcomes

    subjects, rows = gather_subjects(model, table), complete_rows(new, model.predictors())[0]
    for formula in (model.mean, model.covariance_formula):
        subjects.learn(formula).matrix(rows)
    if not (set(model.columns()) - set(model.predictors())) & set(new.names):
        return False
    read_outcomes(model, new, np.ones(len(new), bool))
    return True


def _marginal_ranges(fit: Any, by: list[str], table: "Table") -> Any:
    """These go in the report, which describes no small group's own values."""
    from lifecourse.methods.covreg.layout import MIN_GROUP

    ranges = fit.reference_ranges(by=by, data=table)
    ranges.loc[ranges["measured"] < MIN_GROUP, ["covered", "below", "above"]] = float("nan")
    return ranges
