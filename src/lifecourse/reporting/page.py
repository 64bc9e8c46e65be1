"""The report: one HTML file that needs nothing else. Its sections follow the fit's tables."""

import base64
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader

from lifecourse.arguments import checked
from lifecourse.data.cohort import Cohort
from lifecourse.errors import InputError
from lifecourse.options import check_value
from lifecourse.reporting.figures import render
from lifecourse.results.checks import calibration
from lifecourse.results.fit import Fit
from lifecourse.results.sampled import SampledFit
from lifecourse.results.summary import Summary
from lifecourse.results.wording import formatted
from lifecourse.tables import amended, info, null_values
from lifecourse.writing import replacing

MAX_ROWS, SHORT = 150, 20
HEADINGS = {"sd_ratios": "SD ratios", "trace": "Chains", "qq": "Quantile plot"}


class Section(NamedTuple):
    heading: str
    about: str
    image: str | None
    cells: pd.DataFrame | None
    note: str


@checked
def report(
    fit: Fit | Summary | pd.DataFrame,
    path: str | os.PathLike[str],
    *,
    data: Cohort | None = None,
    **options: Any,
) -> None:
    """Write the report. With `data` it includes held-out predictive checks, in bins of subjects.

    `options`, such as `per`, go to the findings and to each table that takes them.
    """
    fit = Summary.of(fit) if isinstance(fit, pd.DataFrame) else fit
    check_value("fit", fit, isinstance(fit, Fit | Summary), "the result of a fit or of a job")
    if "level" in options:
        raise InputError("A report's intervals are 95% ones. For others, use tables(level=).")
    tables = fit.tables(**options)
    if data is not None:
        if not hasattr(fit, "predictive_checks"):
            raise InputError("Only LowFR and QuadraticRegression take data for their report.")
        tables["calibration"] = calibration(fit.table("predictive_checks", data=data))
    tables = as_reported(fit, tables)
    write_report(fit, fit.findings_for(options), tables, render(tables, ["png"]), path)


def as_reported(fit: Fit | Summary, tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """With the report's own choice of figures, and the chains."""
    reported = dict(tables)
    for name in reported.keys() & fit.REPORT_FIGURES:
        reported[name] = amended(tables[name].copy(deep=False), figure=fit.REPORT_FIGURES[name])
    return reported | {"trace": fit.trace()} if isinstance(fit, SampledFit) else reported


def write_report(
    fit: Fit | Summary,
    findings: list[str],
    tables: Mapping[str, pd.DataFrame],
    images: Mapping[str, bytes],
    path: str | os.PathLike[str],
) -> None:
    sections = [
        _section(name, table, images.get(f"{name}.png"))
        for name, table in tables.items()
        if not info(table).private
    ]
    environment = Environment(loader=PackageLoader("lifecourse", "reporting"), autoescape=True)
    template = environment.get_template("page.html")
    with replacing(path) as scratch:
        scratch.write_text(template.render(fit=fit, findings=findings, sections=sections), "utf-8")


def _section(name: str, table: pd.DataFrame, png: bytes | None) -> Section:
    image = f"data:image/png;base64,{base64.b64encode(png).decode()}" if png else None
    shown, note = _shortened(table)
    if image is None and len(shown) == 0 and len(table):
        note = f"Its {len(table)} rows are in the table {name}."
    heading = HEADINGS.get(name, name.replace("_", " ").capitalize())
    about = info(table).about
    cells = formatted(shown.drop(columns="per", errors="ignore"))  # the caption says it
    return Section(heading, about.rstrip("."), image, cells if len(cells) else None, note)


def _shortened(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The rows that the page shows, and a note if they are not all."""
    if table.empty:
        return table, "None."
    if not info(table).shown:
        return table.head(0), ""
    if len(table) <= MAX_ROWS:
        return table, ""
    if "implied" in table:
        size, which = (table["observed"] - table["implied"]).abs(), "that the model fits worst"
    elif {"estimate", "sd"} <= set(table):
        size = ((table["estimate"] - null_values(table)) / table["sd"]).abs()
        which = "furthest from no association, in SDs"
    else:
        return table.head(SHORT), f"These are the first {SHORT} of {len(table)} rows."
    shown = table.loc[size.nlargest(SHORT).index]
    return shown, f"These are the {len(shown)} of {len(table)} rows {which}."
