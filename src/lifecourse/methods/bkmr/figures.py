"""The figures that readers of BKMR know."""

from collections.abc import Sequence

import pandas as pd

from lifecourse.plots.maps import around_null, colour_bar
from lifecourse.plots.style import (
    COLOURS,
    COLUMN,
    NEUTRAL,
    WIDTH,
    Figure,
    effect_axis,
    legend_below,
    log_axis,
    new_figure,
    series,
    titled,
)
from lifecourse.tables import as_read, info

ACROSS = 3  # panels


def overall(table: pd.DataFrame) -> Figure:
    """A point and its interval at each quantile."""
    table, figure = as_read(table), new_figure(3.0, COLUMN)
    axes, groups = figure.subplots(), list(table.groupby(series(table), sort=False))
    effect_axis(axes, "y", table)
    for place, (name, part) in enumerate(groups):
        x = part["quantile"] + 0.03 * (place - (len(groups) - 1) / 2) / len(groups)
        colour = COLOURS[place % len(COLOURS)] if name else NEUTRAL
        axes.vlines(x, part["lower"], part["upper"], colors=colour)
        axes.plot(x, part["estimate"], "osD^v"[place % 5], color=colour, markersize=4, label=name)
    axes.set_xlabel("Quantile of all exposures")
    legend_below(figure)
    return titled(figure, table)


def surfaces(table: pd.DataFrame, logged: Sequence[str] = ()) -> Figure:
    """A map for each pair, with a dot where the interval excludes no change."""
    table = as_read(table)
    pairs = list(table.groupby(["exposure_1", "exposure_2"], sort=False))
    null, along = info(table).null, "value" if "value_1" in table else "quantile"
    columns, rows = min(len(pairs), ACROSS), -(-len(pairs) // ACROSS)
    figure = new_figure(0.9 + 2.0 * rows, WIDTH if columns > 1 else COLUMN)
    for place, (names, part) in enumerate(pairs, 1):
        axes, side = figure.add_subplot(rows, columns, place), part["quantile_1"].nunique()
        x, y, heights = (
            part[name].to_numpy().reshape(side, side)
            for name in (f"{along}_1", f"{along}_2", "estimate")
        )
        image = axes.pcolormesh(
            x, y, heights, shading="gouraud", rasterized=True, **around_null(table)
        )
        clear = part[(part["lower"] > null) | (part["upper"] < null)]
        axes.plot(clear[f"{along}_1"], clear[f"{along}_2"], ".", color="black", markersize=2)
        for which, name in zip("xy", names, strict=True):
            axes.set(**{f"{which}label": name if along == "value" else f"{name}, quantile"})
            if along == "value" and name in logged:
                log_axis(axes, which)
    colour_bar(figure, image, table)
    figure.suptitle("A dot marks an interval that excludes no change", fontsize="medium")
    return figure
