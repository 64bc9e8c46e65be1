"""The commands that fit one model to a file, or describe it."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from lifecourse.cli import fitting
from lifecourse.cli.analysis import Analysis
from lifecourse.cli.commands import COHORT, Variants
from lifecourse.cli.inputs import (
    build_cohort,
    build_model_and_data,
    missing_codes,
    read_files,
    set_up,
)
from lifecourse.cli.output import check_out, deliver
from lifecourse.cli.sources import Description, TableOne
from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Table
from lifecourse.description import subjects
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Flags
from lifecourse.regression.frame import own_columns
from lifecourse.requests import BaseRequests, EffectRequests
from lifecourse.results.fit import Fit
from lifecourse.results.summary import Summary
from lifecourse.tables import amended
from lifecourse.words import names

DESCRIPTION = ("exposures", "missing", "correlations", "reliability", "columns", "models")


def run(analysis: Analysis[BaseRequests], instead: Callable[..., None] | None = None) -> Fit:
    """Fit, and `deliver` the results, or pass them to a function `instead`."""
    table = read_files(analysis)
    model, data, used, run_fit, requested = fitting.prepare(analysis, table)
    check_out(analysis, [*model.result_type().TABLES, *analysis.own.TABLES, *subjects.TABLES])
    described = describe_subjects(analysis, model, data, table, used)
    fit = run_fit()
    options = analysis.own.table_options()
    tables = fit.tables(**options) | described
    try:
        for name, rows in requested(fit):  # which may add rows to a default one
            tables[name] = amended(rows, requested=max(len(rows) - len(tables.get(name, ())), 0))
    finally:  # a failed or interrupted request must not cost the fit
        (instead or deliver)(analysis, fit, tables, fit.summary(**options), **options)
    return fit


def mixture(analysis: Analysis[EffectRequests]) -> Summary:
    from lifecourse.jobs.job import Job
    from lifecourse.jobs.mixture.analysis import run
    from lifecourse.jobs.mixture.model import MEMBERS

    table, sets = read_files(analysis), None
    if fitting.imputes(analysis):
        model, data, job, sets = fitting.imputations(analysis, table)
    else:
        model, data = set_up(analysis, table)
        job = Job.of([model], analysis.running)
    check_out(analysis, [*model.result_type().TABLES, *subjects.TABLES], fit=False, saved=MEMBERS)
    used = model.observations(sets.completed(0)).used if sets else None
    described = describe_subjects(analysis, model, data, table, used)
    result = run(model, data, job, sets, described, analysis.own.per)
    deliver(analysis, result)
    return result


def describe_subjects(
    analysis: Analysis[Any],
    model: Any,
    data: Cohort | Table,
    table: Table,
    used: Flags | None = None,
) -> dict[str, pd.DataFrame]:
    """Table 1 and its companions. `table` is the one that `data` were made from."""
    asked, steps, measured = analysis.group(TableOne), analysis.preparation, None
    if isinstance(data, Cohort) and steps.select and steps.detection_flags:
        measured = build_cohort(analysis, table, own_columns(model), flagged=True)
    columns = names(asked.characteristics, table.names)
    return subjects.subject_tables(model, data, asked.table_by, columns, measured, used)


def scan_variants(analysis: Analysis[Variants]) -> Fit:
    from lifecourse.jobs.variants import scan

    options = dict(vars(analysis.own))
    if options.pop("no_kinship"):
        if options["kinship"]:
            raise InputError("--kinship and --no-kinship contradict each other. Leave one out.")
        options["kinship"] = False
    model, data = build_model_and_data(analysis)
    check_out(analysis, model.result_type().TABLES)
    options |= {"decimal": analysis.files.decimal, "missing": missing_codes(analysis.files)}
    result = scan.scan_variants(model, data, **options, **analysis.running)
    deliver(analysis, result)
    return result


def describe(analysis: Analysis[Description]) -> Summary:
    from lifecourse.cli.suggestion import first_command
    from lifecourse.description import describe

    analysis.check_needs()
    table = read_files(analysis)
    check_out(analysis, [*DESCRIPTION, *subjects.TABLES], fit=False)
    options = vars(analysis.own)
    options["columns"] = names(options["columns"], table.names)
    if analysis.arrangement.exposures:
        result = describe.describe(build_cohort(analysis, table, [], flagged=True), **options)
    else:
        analysis.refuse(COHORT[1:], "needs --exposures", but=["id"])
        result = describe.describe(table, analysis.arrangement.id, **options)
    deliver(analysis, result)
    print(f"\n{first_command(analysis, table)}")
    return result
