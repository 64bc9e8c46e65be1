"""Figures of the data themselves."""

import pandas as pd

from lifecourse.labels import labels_of
from lifecourse.plots.curves import panels, positions
from lifecourse.plots.maps import correlation_map
from lifecourse.plots.style import COLOURS, Figure, caption, new_figure


def percentiles(table: pd.DataFrame) -> Figure:
    figure, found = panels(table, "time", 1.4)
    for axes, _, part in found:
        x = positions(axes, part["time"])
        for low, high in (("p5", "p95"), ("p25", "p75")):
            axes.fill_between(x, part[low], part[high], color=COLOURS[0], alpha=0.2, linewidth=0)
        axes.plot(x, part["p50"], color=COLOURS[0], marker="." if len(x) < 20 else "")
    figure.suptitle("Medians, with the middle 50% and 90% of values", fontsize="medium")
    return figure


def correlations(table: pd.DataFrame) -> Figure:
    names = pd.Index(pd.unique(table[["first", "second"]].to_numpy().ravel("F")))
    first, second = names.get_indexer(table["first"]), names.get_indexer(table["second"])
    figure = new_figure(5.8 if len(names) > 12 else 4.0)
    axes = figure.subplots()
    image = correlation_map(
        axes, first, second, table["correlation"], [*map(labels_of(table).cell, names)], 48
    )
    axes.tick_params(labelsize=7 if len(names) > 25 else None)
    figure.colorbar(image, label=caption(table), shrink=0.8)
    return figure
