"""The figure of each table: for the user, or as files' contents."""

import io
import re
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib import import_module
from multiprocessing import get_context
from typing import Any, NamedTuple

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from lifecourse.arguments import checked
from lifecourse.errors import InputError, listed
from lifecourse.labels import labels_of
from lifecourse.options import check_value
from lifecourse.plots.finishing import finished
from lifecourse.plots.forest import forest
from lifecourse.plots.maps import heat_map
from lifecourse.plots.style import SETTINGS
from lifecourse.results.fit import Fit
from lifecourse.results.sampled import SampledFit
from lifecourse.results.summary import Summary
from lifecourse.tables import Drawing, info
from lifecourse.workers import lifeline

# A table may come from a file, so it can name only a drawing.
DRAWING = re.compile(r"(?!reporting)((?:plots|[\w.]+\.figures)[\w.]*):(\w+)")
# Without a date or random names, the same table gives the same file.
FORMATS: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": None}, "pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None, "Creator": None}},
}
SVG = {"svg.fonttype": "none", "svg.hashsalt": "lifecourse"}
PIXELS, PRINT_DPI = 1050, 300  # across a figure on the screen; and to an inch on paper


class Picture(NamedTuple):
    inches: tuple[float, float]
    files: dict[str, bytes]  # by format, or "print" for the Word file's


@checked
def plot(source: Fit | Summary | pd.DataFrame, name: str | None = None, **options: Any) -> Figure:
    """The figure of a fit's table, or of a table itself. `options` go to the table.

    Besides the tables' names, `name` may be "heat_map" (of the main effects) or "trace".
    """
    drawable = isinstance(source, Fit | Summary | pd.DataFrame)
    check_value("What is plotted", source, drawable, "a fit or one of its tables")
    with rc_context(SETTINGS):  # type: ignore[arg-type]
        if isinstance(source, pd.DataFrame):
            if options:
                raise InputError(f"Give {listed(options)} when making the table, not to plot.")
            if name not in (None, "heat_map"):
                raise InputError(f"A table has one figure. For {name!r}, plot the fit itself.")
            table = source
        elif name == "trace" and isinstance(source, SampledFit):
            table = source.trace(**options)
        else:
            wanted = name or source.LEADING_FIGURE or source.table_names()[0]
            table = source.table("main_effects" if name == "heat_map" else wanted, **options)
        if drawing := heat_map if name == "heat_map" else drawing_for(table):
            return finished(drawing(table), labels_of(table))
    raise InputError("This table has no figure. Plot a table of estimates.")


def drawing_for(table: pd.DataFrame) -> Drawing | None:
    named = DRAWING.fullmatch(info(table).figure or "")
    if table.empty or not named:
        return None
    drawing = getattr(import_module(f"lifecourse.{named[1]}"), named[2])
    if drawing is forest and "estimate" not in table:
        return None
    return partial(drawing, **info(table).figure_options)


def render(
    tables: Mapping[str, pd.DataFrame], formats: Sequence[str], cores: int = 1
) -> dict[str, Picture]:
    """The figure of each table that has one. Tables about subjects are not drawn.

    More `cores` are for a command, whose process is ours to fork. That is safe only on Linux, and
    a fresh process would take longer to start than to draw.
    """
    drawn = {
        name: table
        for name, table in tables.items()
        if drawing_for(table) and not info(table).private
    }
    work = partial(_picture, formats), drawn.values()
    if sys.platform != "linux" or (cores := min(cores, len(drawn))) < 2:
        return dict(zip(drawn, map(*work), strict=True))
    with lifeline() as follow, ProcessPoolExecutor(cores, get_context("fork"), follow) as pool:
        return dict(zip(drawn, pool.map(*work), strict=True))


def _picture(formats: Sequence[str], table: pd.DataFrame) -> Picture:
    drawing: Any = drawing_for(table)
    with rc_context(SETTINGS | SVG):  # type: ignore[arg-type]
        figure = _laid_out(finished(drawing(table), labels_of(table)))

        @cache  # a column's width is as fine on the screen as on paper
        def saved(kind: str, dpi: float) -> bytes:
            figure.savefig(contents := io.BytesIO(), format=kind, dpi=dpi, **FORMATS[kind])
            return contents.getvalue()

        files = {
            kind: saved("png", PRINT_DPI) if kind == "print" else saved(kind, figure.dpi)
            for kind in formats
        }
    return Picture((figure.get_figwidth(), figure.get_figheight()), files)


def _laid_out(figure: Figure) -> Figure:
    """Once, or each format would do it again."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if not axis.get_label_text():
            axis.set_label_coords(0.5, 0.5)  # to place it, every tick would be measured
    figure.set_dpi(PIXELS / figure.get_figwidth())
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    return figure
