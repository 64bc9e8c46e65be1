"""Estimates and intervals, a row each."""

import textwrap

import numpy as np
import pandas as pd

from lifecourse.labels import labels_of, visible
from lifecourse.plots.style import (
    COLUMN,
    WIDTH,
    Axes,
    Figure,
    caption,
    effect_axis,
    labels,
    legend_below,
    new_figure,
    row_colours,
    series,
)
from lifecourse.tables import as_read, null_values

MAX_ROWS, MAX_LETTERS = 60, 30
NOT_LABELS = ("modifier", "level", "reference", "scale", "from", "to", "n")
MARKERS = "osD^vP<>"


def forest(table: pd.DataFrame, by: str | None = None) -> Figure:
    """A long table shows the rows furthest from no effect. Each scale gets its own panel.

    Subgroups, or else the values of the column `by`, share a row and differ by their markers.
    """
    strength = (table["estimate"] - null_values(table)).abs() / table.get("sd", 1)
    table = as_read(table)
    rows, title = _row_names(table, by), ""
    if rows.nunique() > MAX_ROWS:
        title = f"The {MAX_ROWS // 2} clearest of {rows.nunique()}"
        table = table[rows.isin(strength.groupby(rows).max().nlargest(MAX_ROWS // 2).index)]
    groups = series(table) if by is None else table[by].astype(str)
    names = list(rows[table.index].unique())
    table = table.assign(_row=pd.Index(names).get_indexer(rows[table.index]), _group=groups)
    panels = list(table.groupby("scale", sort=False)) if "scale" in table else [(title, table)]
    names = [
        textwrap.fill(visible(name), MAX_LETTERS, max_lines=3, placeholder="…") for name in names
    ]
    lines, count = max((name.count("\n") + 1 for name in names), default=1), groups.nunique()
    height = len(names) * (0.08 + max(0.11 * count, 0.115 * lines)) + 0.25 * any(groups)
    figure = new_figure(1.0 + height, COLUMN if len(panels) == 1 else WIDTH)
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for panel, (name, part) in zip(axes, panels, strict=True):
        _intervals(panel, part, list(groups.unique()))
        panel.set_title(str(name).replace("_", " ").capitalize())
    axes[0].set_yticks(range(len(names)), names)
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    legend_below(figure, side="upper")
    figure.supxlabel(caption(table), fontsize="medium")
    return figure


def _row_names(table: pd.DataFrame, by: str | None) -> pd.Series:
    keys = table.loc[:, :"estimate"].iloc[:, :-1].drop(columns=[*NOT_LABELS, by], errors="ignore")
    for name in keys.columns.intersection(["time", "times"]):
        if len(keys.columns) > 1 and keys[name].nunique() <= 1:
            keys = keys.drop(columns=name)
    return pd.Series(labels(labels_of(table).table(keys)) or "", table.index)


def _intervals(axes: Axes, table: pd.DataFrame, groups: list[str]) -> None:
    effect_axis(axes, "x", table)
    offsets = 0.7 * (np.arange(len(groups)) - (len(groups) - 1) / 2) / len(groups)
    for place, name in enumerate(groups):
        part, marker = table[table["_group"] == name], MARKERS[place % len(MARKERS)]
        colours, height = (
            row_colours(part, place if len(groups) > 1 else None),
            part["_row"] + offsets[place],
        )
        faces = "white" if place % 2 else colours
        axes.hlines(height, part["lower"], part["upper"], colors=colours)
        axes.scatter(
            part["estimate"], height, 16, faces, marker=marker, edgecolors=colours, zorder=3
        )
        if name:
            key = colours[0] if len(set(colours)) == 1 else "0.25"
            axes.plot(
                [], [], marker, color=key, mfc="white" if place % 2 else key, ms=4, label=name
            )
