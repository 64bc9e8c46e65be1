"""The look that all figures share."""

import textwrap
from typing import TYPE_CHECKING, Any

import pandas as pd

from lifecourse.tables import info

# Results name their drawings, so nothing here may load matplotlib until one is drawn.
if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
else:
    Axes = Figure = Any

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DIVERGING = "RdBu_r"
SETTINGS = {
    "text.parse_math": False,  # a `$` in a user's label is only a dollar sign
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # to find its own place, a title measures every tick
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.columnspacing": 1.4,
}
WIDTH = 7.0  # inches


def new_figure(height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure(figsize=(WIDTH, height), layout="constrained")


def legend_below(figure: Figure, title: str | None = None, columns: int = 4) -> None:
    found: dict[str, Any] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        found |= dict(zip(names, handles, strict=True))
    if found:
        names = [name.strip() for name in found]
        figure.legend(found.values(), names, loc="outside lower center", ncols=columns, title=title)


def caption(table: pd.DataFrame, width: int = 100) -> str:
    return textwrap.fill(info(table).about, width)


def titled(figure: Figure, table: pd.DataFrame, key: str = "") -> Figure:
    figure.suptitle(f"{caption(table)}\n{key}".strip(), fontsize="medium")
    return figure


def labels(table: pd.DataFrame) -> list[str]:
    """A label per row, from these key columns."""
    return [", ".join(map(label, row)) for row in table.itertuples(index=False)]


def label(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def series(table: pd.DataFrame) -> pd.Series:
    """Which subgroup each row is for; empty text if the table has none."""
    if "level" not in table:
        return pd.Series("", table.index)
    names = table["modifier"] + " " + table["level"].map(label)
    return names + " vs " + table["reference"].map(label) if "reference" in table else names
