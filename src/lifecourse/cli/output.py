"""What every command does with its result."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from lifecourse.cli import recipe
from lifecourse.cli.analysis import Analysis
from lifecourse.reporting.folder import check_folder, write_folder
from lifecourse.results.cells import leading_findings
from lifecourse.results.fit import Fit
from lifecourse.results.summary import Summary
from lifecourse.settings import available_cores


def check_out(
    analysis: Analysis[Any], tables: Iterable[str], fit: bool = True, saved: Iterable[str] = ()
) -> None:
    traces = ["trace"] * (fit and "chains" in analysis.command.options())
    check_folder(analysis.out, analysis.inputs, [*tables, *traces], fit, analysis.docx, saved)


def deliver(
    analysis: Analysis[Any],
    result: Fit | Summary,
    tables: Mapping[str, pd.DataFrame] | None = None,
    summary: str | None = None,
    texts: Mapping[str, str] | None = None,
    **options: Any,
) -> None:
    """Write the folder and print the summary; by default, the result's own tables and summary.

    `texts` are more files, by name. `options` are those that the tables were made with.
    """
    written = recipe.compose(analysis, result.seed)
    tables = result.tables() if tables is None else tables
    cores = analysis.running.get("cores") or available_cores()
    write_folder(
        result,
        options,
        tables,
        analysis.out,
        written,
        analysis.inputs,
        cores,
        analysis.docx,
        texts or {},
    )
    beside = (
        "".join(f"{name}.nc, " for name in result.saved())
        + "analysis.toml, the tables and their figures"
    )
    asked = [f"As requested: {line}\n" for line in leading_findings(tables)]
    print(*asked, summary or result.summary(), sep="\n")
    print(
        f"\nWrote {analysis.out / 'report.html'}, with {'report.docx, ' * analysis.docx}{beside}."
    )
