"""What a report says, in order, whichever kind of file it is written as."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import pandas as pd

from lifecourse.labels import visible
from lifecourse.reporting.figures import Picture
from lifecourse.results.cells import cells, leading_findings
from lifecourse.results.fit import Fit
from lifecourse.results.sampled import SampledFit
from lifecourse.results.summary import Summary
from lifecourse.tables import amended, as_read, info, null_values

MAX_ROWS, SHORT, MAX_HEADING = 150, 20, 60
HEADINGS = {"sd_ratios": "SD ratios", "qq": "Quantile plot"}


class Illustration(NamedTuple):
    number: int
    caption: str
    picture: Picture


class Grid(NamedTuple):
    number: int
    caption: str
    headings: list[str]
    rows: list[list[str]]
    numeric: list[bool]  # of each column


class Section(NamedTuple):
    anchor: str
    heading: str
    figure: Illustration | None
    table: Grid | None
    note: str
    points: Sequence[str] = ()


class Part(NamedTuple):
    anchor: str
    heading: str
    points: list[str]
    paragraphs: list[str]
    sections: list[Section]


@dataclass(frozen=True)
class Outline:
    title: str
    verdict: str
    converged: bool
    findings: list[str]
    figure: Illustration | None  # the main one
    parts: list[Part]


def as_reported(fit: Fit | Summary, tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """With the flow chart and the chains, and with the report's own choice of figures."""
    every = dict(tables)
    if isinstance(fit, Fit):
        every["flow"] = fit.flow()
    if isinstance(fit, SampledFit):
        every["trace"] = fit.trace()
    for name, table in every.items():
        own = {"figure": fit.REPORT_FIGURES[name]} if name in fit.REPORT_FIGURES else {}
        every[name] = amended(table.copy(deep=False), labels=fit.labels.json, **own)
    return every


def outline(
    fit: Fit | Summary,
    tables: Mapping[str, pd.DataFrame],
    pictures: Mapping[str, Picture],
    options: Mapping[str, Any],
) -> Outline:
    """`tables` are `as_reported`, and were made with `options`."""
    figures, grids = count(1), count(1)
    shown = [name for name in tables if not info(tables[name]).private]
    if "flow" in shown and len(tables["flow"]) == 1:  # no one was left out
        shown.remove("flow")
    results = [name for name in shown if fit.PARTS.get(name, "results") == "results"]
    results.sort(key=lambda name: not info(tables[name]).requested)
    candidates = (fit.LEADING_FIGURE, *fit.table_names(), *results)
    main = next((name for name in candidates if name in pictures and name in results), None)

    def say(text: str) -> str:
        return visible(fit.labels.text(text))

    def caption(name: str) -> str:
        return say(info(as_read(tables[name])).about or _heading(name, tables[name])).rstrip(".")

    def illustration(name: str) -> Illustration:
        return Illustration(next(figures), caption(name), pictures[name])

    def section(name: str) -> Section:
        rows, note = _shortened(tables[name])
        figure = illustration(name) if name in pictures and name != main else None
        grid = _grid(next(grids), caption(name), cells(rows)) if len(rows) else None
        if grid is None and tables[name].empty:
            note = f"{caption(name)}: none."
        elif grid is None and figure is None:
            where = "Figure 1, and in the" if name == main else "the"
            note = f"{caption(name)}. Its {len(tables[name]):,} rows are in {where} table {name}."
        return Section(f"table-{name}", say(_heading(name, tables[name])), figure, grid, note)

    def sections(part: str) -> list[Section]:
        return [section(name) for name in fit.PARTS if fit.PARTS[name] == part and name in shown]

    figure = illustration(main) if main else None
    methods = fit.methods(**{name: options[name] for name in options.keys() & {"per"}})
    steps = [*map(say, fit.log)]
    log = [Section("log", "Reading and preparing the data", None, None, "", steps)] * bool(steps)
    parts = [
        Part("data", "Data", [*map(say, fit.in_brief())], [], sections("data")),
        Part(
            "results", "Results", [], [fit.GLOSSARY] * bool(fit.GLOSSARY), [*map(section, results)]
        ),
        Part("methods", "Methods", [], [say(methods)] * bool(methods), []),
        Part("references", "References", [*map(visible, fit.references())], [], []),
        Part("diagnostics", "Diagnostics", [], [], [*log, *sections("checks")]),
    ]
    findings = [*map(say, [*leading_findings(tables), *fit.findings_for(options)])]
    parts = [part for part in parts if part.points or part.paragraphs or part.sections]
    return Outline(say(fit.headline), say(fit.verdict()), fit.converged, findings, figure, parts)


def _heading(name: str, table: pd.DataFrame) -> str:
    title = own if len(own := info(table).title) <= MAX_HEADING else ""
    return HEADINGS.get(name) or title or name.replace("_", " ").capitalize()


def _grid(number: int, caption: str, texts: pd.DataFrame) -> Grid:
    rows = [[visible(cell) for cell in row] for row in texts.to_numpy()]
    numeric = [
        all(cell.lstrip("-<>")[:1].isdigit() for cell in column if cell)
        for column in zip(*rows, strict=True)
    ]
    return Grid(number, caption, [visible(name) for name in texts], rows, numeric)


def _shortened(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The rows that the report shows, and a note if they are not all."""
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
