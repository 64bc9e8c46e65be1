"""The report: one HTML file that needs nothing else. Its sections follow the fit's tables."""

import base64
import io
import os
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from lifecourse.data.cohort import Cohort
from lifecourse.plots.choose import plot
from lifecourse.results.checks import calibration
from lifecourse.results.fit import Fit
from lifecourse.results.storage import replacing
from lifecourse.results.wording import formatted

MOST_ROWS = 150
FIGURES = {"main_effects": "heat_map"}
# Their rows are in different units, or say it all as numbers.
NO_FIGURE = ("covariate_effects", "parameters", "effective_rank", "interactions")


@dataclass(frozen=True)
class Section:
    heading: str
    about: str
    image: str | None
    cells: pd.DataFrame | None
    note: str


def report(fit: Fit, path: str | os.PathLike[str], *, data: Cohort | None = None) -> None:
    """Write the report. With `data` it includes held-out predictive checks, in bins of subjects."""
    tables = fit.tables()
    if data is not None:
        tables["calibration"] = calibration(fit.table("predictive_checks", data=data))
    write_report(fit, tables, path)


def write_report(
    fit: Fit, tables: Mapping[str, pd.DataFrame], path: str | os.PathLike[str]
) -> None:
    sections = [_section(name, table) for name, table in tables.items()]
    traces = _image(plot(fit, "trace"))
    sections.append(Section("Chains", "The quantities that mixed most slowly", traces, None, ""))
    environment = Environment(loader=PackageLoader("lifecourse", "reporting"), autoescape=True)
    page = environment.get_template("page.html").render(fit=fit, sections=sections)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _section(name: str, table: pd.DataFrame) -> Section:
    image = None if name in NO_FIGURE else _image(plot(table, FIGURES.get(name)))
    shown, note = table, ""
    if "masked" in table:
        shown = table.head(0)
    elif len(table) > MOST_ROWS:
        if "implied" in table:
            size, which = (table["observed"] - table["implied"]).abs(), "that the model fits worst"
        else:
            size, which = (table["estimate"] / table["sd"]).abs(), "furthest from zero, in SDs"
        shown = table.loc[size.nlargest(20).index]
        note = f"These are the {len(shown)} of {len(table)} rows {which}."
    heading, about = name.replace("_", " ").capitalize(), table.attrs.get("about", "")
    cells = formatted(shown.drop(columns="per", errors="ignore"))  # the caption says it
    return Section(heading, about, image, cells if len(cells) else None, note)


def _image(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
