"""`lifecourse.report`: a result's tables and figures, written as a page or as a Word file."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from lifecourse.arguments import checked
from lifecourse.description.subjects import subject_tables
from lifecourse.errors import InputError
from lifecourse.jobs.imputation.made import Imputer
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
    by: str | None = None,
    tables: Mapping[str, pd.DataFrame] | None = None,
    **options: Any,
) -> None:
    """Write the report: for Word if `path` ends in .docx, and otherwise as HTML.

    With the `data` that were fitted it describes the subjects, in a Table 1 split `by` a column,
    and has any held-out checks that the model offers. `tables` are more results by name, such as
    contrasts, which lead the findings. `options`, such as `per`, go to the findings, the methods
    and each table that takes them.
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
    if data is None and by is not None:
        raise InputError("by splits Table 1, which needs the data. Give data= too.")
    if data is not None:
        every |= _from_data(fit, data, by)
    every, word = as_reported(fit, every), suffix == ".docx"
    pictures = render(every, ["print" if word else "png"])
    with replacing(path) as scratch:
        scratch.write_bytes(written(fit, every, pictures, options, word))


def _from_data(fit: Fit | Summary, data: Any, by: str | None) -> dict[str, pd.DataFrame]:
    if not isinstance(fit, Fit):
        raise InputError("Only the report of one fit takes data.")
    data, tables = fit.model.accept(data), {}
    if hasattr(fit, "predictive_checks"):
        tables["calibration"] = calibration(fit.table("predictive_checks", data=data))
    filled = Imputer.of(fit.model, data, []).completed(0) if "imputation" in fit.facts else data
    seen = fit.model.observations(filled)
    if (count := seen.subjects) == fit.n_subjects:
        return tables | subject_tables(fit.model, data, by, used=seen.used)
    if by or not tables:
        raise InputError(
            f"The fit is of {fit.n_subjects} subjects, but these data would give {count}. For "
            "Table 1, give the data that were fitted."
        )
    return tables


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
