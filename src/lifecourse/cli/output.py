"""What every command does with its result."""

from argparse import Namespace
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from lifecourse.cli import recipe
from lifecourse.cli.requests import TABLE_OPTIONS
from lifecourse.reporting.folder import check_folder, write_folder
from lifecourse.results.fit import Fit
from lifecourse.results.summary import Summary
from lifecourse.settings import available_cores


def check_out(arguments: Namespace, tables: Iterable[str], fit: bool = True) -> None:
    traces = ["trace"] * (fit and "chains" in arguments)
    check_folder(arguments.out, recipe.input_files(arguments), [*tables, *traces], fit)


def table_options(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in TABLE_OPTIONS if name in arguments}


def deliver(
    arguments: Namespace,
    result: Fit | Summary,
    tables: Mapping[str, pd.DataFrame] | None = None,
    summary: str | None = None,
) -> None:
    """Write the folder and print the summary; by default, the result's own tables and summary."""
    written = recipe.compose(arguments, result.seed)
    tables = result.tables() if tables is None else tables
    cores = getattr(arguments, "cores", None) or available_cores()
    findings, inputs = result.findings_for(table_options(arguments)), recipe.input_files(arguments)
    write_folder(result, findings, tables, arguments.out, written, inputs, cores)
    beside = f"{'fit.nc, ' * isinstance(result, Fit)}analysis.toml, the tables and their figures"
    print(summary or result.summary())
    print(f"\nWrote {arguments.out / 'report.html'}, with {beside}.")
