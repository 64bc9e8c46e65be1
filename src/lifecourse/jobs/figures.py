"""Overviews of many fits."""

from typing import Any

import numpy as np
import pandas as pd

from lifecourse.plots.curves import panels, positions
from lifecourse.plots.maps import label_cells
from lifecourse.plots.style import (
    COLOURS,
    Figure,
    effect_axis,
    labels,
    legend_below,
    new_figure,
    titled,
)
from lifecourse.results.estimates import key_columns
from lifecourse.tables import as_read

MAX_NAMED, MAX_PANELS = 6, 24
SIGNS = {"positive": COLOURS[1], "negative": COLOURS[0], "unclear": "0.55"}


def outcomes(table: pd.DataFrame, fdr: float) -> Figure:
    """Every test's evidence, by exposure, with the strongest discoveries named."""
    table = table.dropna(subset="p_value")
    keys = [key for key in key_columns(table) if key not in ("outcome", "time")]
    rows, names = pd.factorize(pd.Series(labels(table[keys])))
    places = pd.factorize(table["outcome"])[0]
    heights = rows + 0.2 + 0.6 * (places + 0.5) / (places.max() + 1)
    strength = np.sign(table["estimate"]) * -np.log10(table["p_value"].clip(1e-30))
    signs = np.where(strength > 0, SIGNS["positive"], SIGNS["negative"])
    colours = np.where(table["discovery"], signs, "0.7")
    figure = new_figure(min(1.6 + 0.35 * len(names), 12))
    axes = figure.subplots()
    axes.axvline(0, color="0.6", linewidth=0.8)
    axes.scatter(strength, heights, s=7, c=colours, linewidths=0)
    points = table.assign(x=strength, y=heights, row=rows)[table["discovery"]]
    strongest = points.sort_values("x", key=abs, ascending=False).drop_duplicates("row")
    above: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "fontsize": 7}
    for point in strongest.head(MAX_NAMED).itertuples():
        axes.annotate(point.outcome, (point.x, point.y), (0, 4), **above)
    label_cells(axes.yaxis, list(names), 60)
    axes.margins(x=0.1)
    axes.set(ylim=(len(names), 0), xlabel="-log10 p, with the estimate's sign; a dot per outcome")
    axes.set_title(f"Coloured: discoveries at a false discovery rate of {fdr:g}")
    return figure


def sensitivity(table: pd.DataFrame) -> Figure:
    """A panel per quantity, those whose conclusion changes first."""
    table = as_read(table.dropna(subset="conclusion"))
    keys = [key for key in key_columns(table) if key != "analysis"]
    if "band_lower" in table:
        return _curves(table[[*keys, "estimate", "analysis"]])
    keys = [key for key in keys if table[key].notna().any()]
    groups = sorted(
        table.groupby(keys, sort=False, dropna=False), key=lambda each: not each[1]["changed"].any()
    )
    shown, analyses = groups[:MAX_PANELS], pd.Index(table["analysis"].unique())
    columns = min(len(shown), 4)
    rows = -(-len(shown) // columns)
    figure = new_figure(min(0.9 + rows * (0.7 + 0.16 * len(analyses)), 40))
    for place, (_, part) in enumerate(shown):
        axes = figure.add_subplot(rows, columns, place + 1)
        heights = analyses.get_indexer(part["analysis"])
        effect_axis(axes, "x", part)
        axes.hlines(heights, part["lower"], part["upper"], colors=part["conclusion"].map(SIGNS))
        axes.scatter(part["estimate"], heights, s=12, c=part["conclusion"].map(SIGNS))
        ticks = [name[:60] if place % columns == 0 else "" for name in analyses]
        axes.set_yticks(range(len(analyses)), ticks, fontsize=7)
        axes.set(title=labels(part[keys].head(1))[0], ylim=(len(analyses) - 0.5, -0.5))
    cut = f" ({len(shown)} of {len(groups)} shown)" * (len(shown) < len(groups))
    return titled(figure, table, f"Grey: no clear association{cut}")


def _curves(table: pd.DataFrame) -> Figure:
    figure, found = panels(table, "time")
    analyses = list(table["analysis"].unique())
    for axes, _, part in found:
        effect_axis(axes, "y", table)
        for name, curve in part.groupby("analysis", sort=False):
            style, colour = divmod(analyses.index(name), len(COLOURS))
            times, dashes = positions(axes, curve["time"]), ["-", "--", ":"][style % 3]
            axes.plot(times, curve["estimate"], dashes, color=COLOURS[colour], label=name)
    legend_below(figure, columns=2)
    return titled(figure, table)


def _bars(names: list[str], centres: pd.Series, errors: pd.Series, title: str) -> Figure:
    figure = new_figure(1.2 + 0.25 * len(names))
    axes = figure.subplots()
    axes.errorbar(centres, range(len(names)), xerr=1.96 * errors, fmt="o", color=COLOURS[0])
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=title, ylim=(len(names) - 0.5, -0.5))
    return figure


def comparison(table: pd.DataFrame) -> Figure:
    title = f"Difference in {table.columns[1]} from the best, with its 95% interval"
    return _bars(list(table["model"]), table["difference"], table["difference_se"], title)


def study(table: pd.DataFrame) -> Figure:
    """The measures that are shares, which can have one axis."""
    shown = table[(table["quantity"] == "all") & ~table["measure"].isin(["bias", "rmse"])]
    names = labels(shown[["model", "table", "measure"]])
    return _bars(names, shown["estimate"], shown["mc_error"], "With 95% Monte Carlo intervals")
