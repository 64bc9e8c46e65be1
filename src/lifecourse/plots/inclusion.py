"""Which exposures carry the effects."""

import numpy as np
import pandas as pd

from lifecourse.labels import labels_of
from lifecourse.plots.forest import MAX_ROWS
from lifecourse.plots.style import (
    COLUMN,
    WIDTH,
    Figure,
    caption,
    labels,
    legend_below,
    new_figure,
    row_colours,
)


def inclusion_bars(table: pd.DataFrame) -> Figure:
    """A bar for each probability, and a tick at its prior. A long table shows the likeliest."""
    shown = table.nlargest(MAX_ROWS, "probability").sort_index()
    figure, rows = new_figure(1.3 + 0.18 * len(shown), _width(shown)), range(len(shown))
    axes = figure.subplots()
    axes.barh(rows, shown["probability"], color=row_colours(shown))
    if "prior" in shown:
        axes.plot(
            shown["prior"], rows, "|", color="black", markersize=12, label="Prior probability"
        )
    axes.set_yticks(rows, labels(shown.filter(["exposure", "time"])))
    axes.set(xlim=(0, 1), ylim=(len(shown) - 0.5, -0.5), xlabel=caption(table))
    if len(shown) < len(table):
        axes.set_title(f"The {len(shown)} likeliest of {len(table)}")
    legend_below(figure)
    return figure


def _width(table: pd.DataFrame) -> float:
    names = table["exposure"].map(labels_of(table).of)
    return COLUMN if names.str.len().max() <= 24 else WIDTH


def set_bars(table: pd.DataFrame) -> Figure:
    """A bar for each member, set by set."""
    figure = new_figure(1.3 + 0.22 * (len(table) + table["set"].nunique()))
    axes, rows = figure.subplots(), 0.6 * table["set"] + np.arange(len(table))
    bars = axes.barh(rows, table["probability"], color=row_colours(table))
    when = ("time " + table["time"]).replace("time all", "all times")
    axes.bar_label(bars, table["direction"] + ", " + when, padding=4)
    axes.set_yticks(rows, "Set " + table["set"].astype(str) + ": " + table["exposure"])
    axes.set(xlim=(0, 1.4), xticks=[0, 0.25, 0.5, 0.75, 1], xlabel=caption(table))
    axes.spines["bottom"].set_bounds(0, 1)
    axes.invert_yaxis()
    return figure
