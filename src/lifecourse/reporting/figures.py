"""The figure of each table, as files' contents."""

import io
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from lifecourse.plots.choose import drawing_for
from lifecourse.plots.maps import heat_map
from lifecourse.plots.style import SETTINGS
from lifecourse.workers import lifeline

DRAWINGS = {"main_effects": heat_map}
# Their rows are in different units, or say it all as numbers.
NO_FIGURE = ("covariate_effects", "parameters", "effective_rank", "interactions")
# Without a date or random names, the same table gives the same file.
FORMATS: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": None}, "pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None, "Creator": None}},
}
SVG = {"svg.fonttype": "none", "svg.hashsalt": "lifecourse"}
DPI = 150


def render(
    tables: Mapping[str, pd.DataFrame], formats: Sequence[str], cores: int = 1
) -> dict[str, bytes]:
    """Each file's contents by its name. Tables about subjects are not drawn.

    More `cores` are for a command, whose process is ours to fork. That is safe only on Linux, and
    a fresh process would take longer to start than to draw.
    """
    drawn = {
        name: table
        for name, table in tables.items()
        if drawing_for(table) and name not in NO_FIGURE and not table.attrs.get("private")
    }
    work = partial(_files, formats), drawn, drawn.values()
    if sys.platform != "linux" or (cores := min(cores, len(drawn))) < 2:
        return dict(file for files in map(*work) for file in files)
    with lifeline() as follow, ProcessPoolExecutor(cores, get_context("fork"), follow) as pool:
        return dict(file for files in pool.map(*work) for file in files)


def _files(formats: Sequence[str], name: str, table: pd.DataFrame) -> list[tuple[str, bytes]]:
    drawing: Any = DRAWINGS.get(name) or drawing_for(table)
    buffers = {kind: io.BytesIO() for kind in formats}
    with rc_context(SETTINGS | SVG):  # type: ignore[arg-type]
        figure = _laid_out(drawing(table))
        for kind, buffer in buffers.items():
            figure.savefig(buffer, format=kind, dpi=DPI, **FORMATS[kind])
    return [(f"{name}.{kind}", buffer.getvalue()) for kind, buffer in buffers.items()]


def _laid_out(figure: Figure) -> Figure:
    """Once, or each format would do it again."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if not axis.get_label_text():
            axis.set_label_coords(0.5, 0.5)  # to place it, every tick would be measured
    figure.set_dpi(DPI)
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    return figure
