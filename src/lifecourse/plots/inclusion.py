"""Which exposures carry the effects."""

import numpy as np
import pandas as pd

from lifecourse.plots.forest import MAX_ROWS
from lifecourse.plots.style import COLOURS, Figure, caption, labels, legend_below, new_figure


def inclusion_bars(table: pd.DataFrame) -> Figure:
    """A bar for each probability, and a tick at its prior. A long table shows the likeliest."""
    shown = table.nlargest(MAX_ROWS, "probability").sort_index()
    figure, rows = new_figure(1.4 + 0.2 * len(shown)), range(len(shown))
    axes = figure.subplots()
    axes.barh(rows, shown["probability"], color=COLOURS[0], label="Given the data")
    axes.plot(shown["prior"], rows, "|", color="black", markersize=12, label="Prior")
    axes.set_yticks(rows, labels(shown.filter(["exposure", "time"])))
    axes.set(xlim=(0, 1), ylim=(len(shown) - 0.5, -0.5), xlabel=caption(table))
    if len(shown) < len(table):
        axes.set_title(f"The {len(shown)} likeliest of {len(table)}")
    legend_below(figure)
    return figure


def set_bars(table: pd.DataFrame) -> Figure:
    """A bar for each member, coloured by its set."""
    figure = new_figure(1.3 + 0.22 * (len(table) + table["set"].nunique()))
    axes, rows = figure.subplots(), 0.6 * table["set"] + np.arange(len(table))
    colours = [COLOURS[(number - 1) % len(COLOURS)] for number in table["set"]]
    bars = axes.barh(rows, table["probability"], color=colours)
    when = ("time " + table["time"]).replace("time all", "all times")
    axes.bar_label(bars, table["direction"] + ", " + when, padding=4)
    axes.set_yticks(rows, "Set " + table["set"].astype(str) + ": " + table["exposure"])
    axes.set(xlim=(0, 1.3), xticks=[0, 0.25, 0.5, 0.75, 1], xlabel=caption(table))
    axes.spines["bottom"].set_bounds(0, 1)
    axes.invert_yaxis()
    return figure
