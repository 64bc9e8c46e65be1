"""`lifecourse.report`: a result's tables and figures, written as a page or as a Word file."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from lifecourse.arguments import checked
from lifecourse.errors import InputError
from lifecourse.options import check_value
from lifecourse.reporting.figures import Picture, render
from lifecourse.reporting.outline import as_reported, outline
from lifecourse.reporting.page import as_page
from lifecourse.results.checks import calibration
from lifecourse.results.fit import Fit
from lifecourse.results.summary import Summary
from lifecourse.tables import amended
from lifecourse.writing import as_path, replacing


@checked
def report(
    fit: Fit | Summary | pd.DataFrame,
    path: str | os.PathLike[str],
    *,
    data: Any = None,
    tables: Mapping[str, pd.DataFrame] | None = None,
    **options: Any,
) -> None:
    """Write the report: for Word if `path` ends in .docx, and otherwise as HTML.

    With `data` it includes held-out predictive checks, in bins of subjects. `tables` are more
    results by name, such as contrasts, which lead the findings. `options`, such as `per`, go to
    the findings, the methods and each table that takes them.
    """
    fit = Summary.of(fit) if isinstance(fit, pd.DataFrame) else fit
    check_value("fit", fit, isinstance(fit, Fit | Summary), "the result of a fit or of a job")
    if (suffix := as_path("path", path).suffix.lower()) in (".doc", ".odt", ".pdf", ".rtf"):
        raise InputError(f"A report cannot be a {suffix} file. End its name in .docx or .html.")
    if "level" in options:
        raise InputError("A report's intervals are 95% ones. For others, use tables(level=).")
    every = fit.tables(**options)
    for name, table in (tables or {}).items():
        check_value(f"tables[{name!r}]", table, isinstance(table, pd.DataFrame), "a table")
        every[str(name)] = amended(table.copy(deep=False), requested=len(table))
    if data is not None:
        if not hasattr(fit, "predictive_checks"):
            raise InputError("Only LowFR and QuadraticRegression take data for their report.")
        every["calibration"] = calibration(fit.table("predictive_checks", data=data))
    every, word = as_reported(fit, every), suffix == ".docx"
    pictures = render(every, ["print" if word else "png"])
    with replacing(path) as scratch:
        scratch.write_bytes(written(fit, every, pictures, options, word))


def written(
    fit: Fit | Summary,
    tables: Mapping[str, pd.DataFrame],
    pictures: Mapping[str, Picture],
    options: Mapping[str, Any],
    word: bool,
) -> bytes:
    contents = outline(fit, tables, pictures, options)
    if not word:
        return as_page(contents)
    from lifecourse.reporting.word import as_document

    return as_document(contents)
