"""The commands that fit one model to a file, or describe it."""

from typing import Any

from lifecourse.cli.analysis import Analysis
from lifecourse.cli.commands import COHORT, Variants
from lifecourse.cli.inputs import build_cohort, build_model_and_data, load_files, read_files
from lifecourse.cli.output import check_out, deliver
from lifecourse.errors import InputError
from lifecourse.model import SampledModel
from lifecourse.reporting.ownership import UNFINISHED
from lifecourse.requests import BaseRequests
from lifecourse.results.fit import Fit
from lifecourse.results.summary import Summary
from lifecourse.settings import Settings
from lifecourse.tables import amended

DESCRIPTION = ("exposures", "missing", "correlations", "reliability", "columns", "models")


def run(analysis: Analysis[BaseRequests]) -> Fit:
    model, data = build_model_and_data(analysis)
    requested = analysis.own.plan(model, data, lambda path: load_files(analysis, [path]))
    check_out(analysis, [*model.result_type().TABLES, *analysis.own.TABLES])

    # Unlike `fit`, this keeps the checkpoint, in case the results cannot be written.
    checkpoint = analysis.out / UNFINISHED / "chains" if isinstance(model, SampledModel) else None
    fit = model.run(data, Settings(**analysis.running), checkpoint)
    options = analysis.own.table_options()
    tables = fit.tables(**options)
    try:
        for name, table in requested(fit):  # which may add rows to a default one
            tables[name] = amended(table, requested=max(len(table) - len(tables.get(name, ())), 0))
    finally:  # a failed or interrupted request must not cost the fit
        deliver(analysis, fit, tables, fit.summary(**options), **options)
    return fit


def scan_variants(analysis: Analysis[Variants]) -> Fit:
    from lifecourse.jobs.variants import scan

    options = dict(vars(analysis.own))
    if options.pop("no_kinship"):
        if options["kinship"]:
            raise InputError("--kinship and --no-kinship contradict each other. Leave one out.")
        options["kinship"] = False
    model, data = build_model_and_data(analysis)
    check_out(analysis, model.result_type().TABLES)
    result = scan.scan_variants(model, data, **options, **analysis.running)
    deliver(analysis, result)
    return result


def describe(analysis: Analysis[Any]) -> Summary:
    from lifecourse.description import describe

    analysis.check_needs()
    table = read_files(analysis)
    check_out(analysis, DESCRIPTION, fit=False)
    if analysis.arrangement.exposures:
        result = describe.describe(build_cohort(analysis, table, []))
    else:
        analysis.refuse(COHORT[1:], "needs --exposures", but=["id"])
        result = describe.describe(table, analysis.arrangement.id)
    deliver(analysis, result)
    return result
