"""Values over two axes: effects by exposure and time, surfaces, and correlations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from lifecourse.plots.style import DIVERGING, caption, label, labels, new_figure, series
from lifecourse.results.estimates import excludes


def heat_map(table: pd.DataFrame) -> Figure:
    """Exposures by times, with a dot where the interval excludes zero."""
    exposures, times = table["exposure"].unique(), table["time"].unique()
    figure = new_figure(max(2.6, 1.2 + 0.22 * len(exposures)))
    norm = CenteredNorm(0, table["estimate"].abs().max() or 1)
    for axes, part in _panels(figure, table):
        shape = len(exposures), len(times)
        image = axes.pcolormesh(
            part["estimate"].to_numpy().reshape(shape), cmap=DIVERGING, norm=norm
        )
        row, column = np.nonzero(excludes(part).to_numpy().reshape(shape))
        axes.plot(
            column + 0.5, row + 0.5, "o", color="black", markeredgecolor="white", markersize=4.5
        )
        label_cells(axes.xaxis, [label(time) for time in times], 12)
        label_cells(axes.yaxis, list(exposures), len(exposures))
        axes.set(
            xlabel="Time (a dot marks an interval that excludes zero)", ylim=(len(exposures), 0)
        )
    figure.colorbar(image, ax=figure.axes, label=caption(table, 36))
    return figure


def surface_map(table: pd.DataFrame) -> Figure:
    """A two-way surface, left grey where the interval covers no change."""
    figure, null = new_figure(4.5), table.attrs.get("null", 0)
    norm = CenteredNorm(null, (table["estimate"] - null).abs().max() or 1)
    for axes, part in _panels(figure, table):
        grid = part.pivot(index="y", columns="x", values="masked")
        image = axes.pcolormesh(grid.columns, grid.index, grid, cmap=DIVERGING, norm=norm)
        axes.set(xlabel=table.attrs.get("x"), ylabel=table.attrs.get("y"), facecolor="0.85")
    figure.colorbar(image, ax=figure.axes, label=caption(table, 60))
    figure.suptitle("Grey: the interval covers no change", fontsize="medium")
    return figure


def correlation_maps(table: pd.DataFrame) -> Figure:
    """Observed correlations beside the model's."""
    first, second = (labels(table[[f"exposure_{side}", f"time_{side}"]]) for side in "12")
    cells = pd.Index(dict.fromkeys(first + second))
    rows, columns = cells.get_indexer(first), cells.get_indexer(second)
    exposures = pd.unique(table[["exposure_1", "exposure_2"]].to_numpy().ravel("F"))
    figure = new_figure(3.6)
    pair = figure.subplots(1, 2, sharey=True)
    for axes, name in zip(pair, ("observed", "implied"), strict=True):
        matrix = np.eye(len(cells))
        matrix[rows, columns] = matrix[columns, rows] = table[name]
        extent = (0, len(exposures), len(exposures), 0)
        image = axes.imshow(
            matrix, cmap=DIVERGING, vmin=-1, vmax=1, extent=extent, interpolation="none"
        )
        axes.set_title(name.capitalize())
        for axis in (axes.xaxis, axes.yaxis):
            label_cells(axis, list(exposures), 20)
        axes.tick_params("x", rotation=90)
    figure.colorbar(
        image, ax=pair, label="Correlation (times run within each exposure)", shrink=0.9
    )
    return figure


def _panels(figure: Figure, table: pd.DataFrame) -> list[tuple[Axes, pd.DataFrame]]:
    groups = list(table.groupby(series(table), sort=False))
    row = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (name, _) in zip(row, groups, strict=True):
        axes.set_title(str(name))
    return [(axes, part) for axes, (_, part) in zip(row, groups, strict=True)]


def label_cells(axis: Any, names: Sequence[str], most: int) -> None:
    step = -(-len(names) // most)
    axis.set_ticks(np.arange(len(names))[::step] + 0.5, names[::step])
