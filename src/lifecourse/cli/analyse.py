"""A model's command: fit a file, print the summary, and write the results."""

from argparse import Namespace
from inspect import signature

from lifecourse.cli.inputs import build_data, build_model, fit_options, input_files
from lifecourse.cli.requests import TABLE_OPTIONS
from lifecourse.reporting.folder import check_folder, write_folder
from lifecourse.results.fit import Fit


def run(arguments: Namespace) -> Fit:
    model = build_model(arguments)
    data = build_data(arguments, model)
    requested = arguments.requests.plan(arguments, model, data)
    check_folder(arguments.out, input_files(arguments), model.result_type().TABLES)

    fit = model.fit(data, **fit_options(arguments))
    options = {name: getattr(arguments, name) for name in TABLE_OPTIONS if name in arguments}
    tables = fit.tables(**options)
    try:
        tables.update(requested(fit))
    finally:  # a failed or interrupted request must not cost the fit
        write_folder(fit, tables, arguments.out)
        leading = signature(getattr(fit, fit.table_names()[0])).parameters
        print(fit.summary(**{name: options[name] for name in options if name in leading}))
        print(f"\nWrote {arguments.out / 'report.html'}, with fit.nc and a CSV file per table.")
    return fit
