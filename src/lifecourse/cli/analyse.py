"""The commands that fit one model to a file, or describe it."""

from argparse import Namespace

from lifecourse.cli.inputs import (
    build_cohort,
    build_model_and_data,
    fit_options,
    read_files,
    refuse_data_flags,
)
from lifecourse.cli.output import check_out, deliver, table_options
from lifecourse.model import SampledModel, Settings
from lifecourse.reporting.ownership import UNFINISHED
from lifecourse.results.fit import Fit
from lifecourse.results.summary import Summary

DESCRIPTION = ("exposures", "missing", "correlations", "reliability", "columns", "models")


def run(arguments: Namespace) -> Fit:
    model, data = build_model_and_data(arguments)
    requested = arguments.requests.plan(arguments, model, data)
    check_out(arguments, [*model.result_type().TABLES, *arguments.requests.TABLES])

    # Unlike `fit`, this keeps the checkpoint, in case the results cannot be written.
    checkpoint = arguments.out / UNFINISHED / "chains" if isinstance(model, SampledModel) else None
    fit = model.run(data, Settings(**fit_options(arguments)), checkpoint)
    options = table_options(arguments)
    tables = fit.tables(**options)
    try:
        tables.update(requested(fit))
    finally:  # a failed or interrupted request must not cost the fit
        deliver(arguments, fit, tables, fit.summary(**options))
    return fit


def describe(arguments: Namespace) -> Summary:
    from lifecourse.description import describe

    table = read_files(arguments)
    check_out(arguments, DESCRIPTION, fit=False)
    if arguments.exposures:
        result = describe.describe(build_cohort(arguments, table, []))
    else:
        refuse_data_flags(arguments, "time", "needs --exposures")
        result = describe.describe(table, arguments.id)
    deliver(arguments, result)
    return result
