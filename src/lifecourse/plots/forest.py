"""Estimates and intervals, a row each."""

import numpy as np
import pandas as pd

from lifecourse.plots.style import COLOURS, Axes, Figure, caption, labels, new_figure, series
from lifecourse.tables import null_values

MAX_ROWS = 60
NOT_LABELS = ("modifier", "level", "reference", "scale", "from", "to")


def forest(table: pd.DataFrame) -> Figure:
    """A long table shows the rows furthest from no effect. Each scale gets its own panel."""
    keys = [name for name in table.loc[:, :"estimate"].columns[:-1] if name not in NOT_LABELS]
    if "times" in keys and (table["times"] == "all").all():
        keys.remove("times")
    rows, title = pd.Series(labels(table[keys]), table.index), ""
    if rows.nunique() > MAX_ROWS:
        strength = (table["estimate"] - null_values(table)).abs() / table["sd"]
        title = f"The {MAX_ROWS // 2} clearest of {rows.nunique()}"
        table = table[rows.isin(strength.groupby(rows).max().nlargest(MAX_ROWS // 2).index)]
    panels = list(table.groupby("scale", sort=False)) if "scale" in table else [(title, table)]
    names = list(rows[table.index].unique())
    figure = new_figure(1.1 + len(names) * (0.12 + 0.1 * series(table).nunique()))
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for panel, (name, part) in zip(axes, panels, strict=True):
        null = null_values(part).iloc[0]
        _intervals(panel, part.assign(row=pd.Index(names).get_indexer(rows[part.index])), null)
        panel.set_title(str(name).replace("_", " "))
    axes[0].set_yticks(range(len(names)), names)
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    figure.supxlabel(caption(table), fontsize="medium")
    return figure


def _intervals(axes: Axes, table: pd.DataFrame, null: float) -> None:
    groups = list(table.groupby(series(table), sort=False))
    offsets = 0.7 * (np.arange(len(groups)) - (len(groups) - 1) / 2) / len(groups)
    axes.axvline(null, color="0.6", linewidth=0.8)
    for position, (name, part) in enumerate(groups):
        colour, height = COLOURS[position % len(COLOURS)], part["row"] + offsets[position]
        axes.hlines(height, part["lower"], part["upper"], colors=colour)
        axes.plot(part["estimate"], height, "osD^v"[position % 5], color=colour, ms=4, label=name)
    if groups[0][0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
