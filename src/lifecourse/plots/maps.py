"""Values over two axes: effects by exposure and time, surfaces, and correlations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.labels import labels_of
from lifecourse.numerics.arrays import Integers
from lifecourse.plots.style import (
    DIVERGING,
    WIDTH,
    Axes,
    Figure,
    caption,
    label,
    log_axis,
    new_figure,
    series,
)
from lifecourse.tables import as_read, info

MAX_UPRIGHT = 12  # letters; longer names are given once, at the side, with numbers


def heat_map(table: pd.DataFrame, across: str = "time") -> Figure:
    """Exposures by times, with a dot where the interval excludes no change."""
    table = as_read(table)
    exposures, times, null = table["exposure"].unique(), table[across].unique(), info(table).null
    longest = max(len(labels_of(table).of(name)) for name in exposures)
    width = min(1.9 + longest / 16 + 0.85 * len(times) * series(table).nunique(), WIDTH)
    figure = new_figure(max(2.4, 1.0 + 0.2 * len(exposures)), width)
    colours, cells = around_null(table), pd.MultiIndex.from_product([exposures, times])
    for axes, part in _panels(figure, table):
        shape, part = (
            (len(exposures), len(times)),
            part.set_index(["exposure", across]).reindex(cells),
        )
        image = axes.pcolormesh(part["estimate"].to_numpy().reshape(shape), **colours)
        row, column = np.nonzero(
            ((part["lower"] > null) | (part["upper"] < null)).to_numpy().reshape(shape)
        )
        axes.plot(column + 0.5, row + 0.5, "o", color="black", mec="white", markersize=4.5)
        label_cells(axes.xaxis, [label(time) for time in times], 12)
        label_cells(axes.yaxis, list(exposures), len(exposures))
        axes.set(
            xlabel=f"{across.capitalize()} (a dot marks an interval that excludes no change)",
            ylim=(len(exposures), 0),
            facecolor="0.85",
        )
    colour_bar(figure, image, table)
    return figure


def surface_map(table: pd.DataFrame, x: str, y: str) -> Figure:
    """A two-way surface, left grey where the interval covers no change."""
    figure, table = new_figure(4.5), as_read(table)
    colours = around_null(table)
    for axes, part in _panels(figure, table):
        grid = part.pivot(index="y", columns="x", values="masked")
        image = axes.pcolormesh(grid.columns, grid.index, grid, **colours)
        axes.set(xlabel=x, ylabel=y, facecolor="0.85")
    colour_bar(figure, image, table)
    figure.suptitle("Grey: the interval covers no change", fontsize="medium")
    return figure


def correlation_map(
    axes: Axes, rows: Integers, columns: Integers, values: pd.Series, names: list[str], most: int
) -> Any:
    """The image of a matrix given by its pairs. The `names` share out each axis equally."""
    matrix = np.eye(max(rows.max(), columns.max()) + 1)
    matrix[rows, columns] = matrix[columns, rows] = values
    extent = 0, len(names), len(names), 0
    image = axes.imshow(matrix, DIVERGING, vmin=-1, vmax=1, extent=extent, interpolation="none")
    long = max(map(len, names)) > MAX_UPRIGHT
    numbers = [str(number) for number in range(1, len(names) + 1)]
    label_cells(axes.xaxis, numbers if long else names, most)
    numbered = [f"{name}  {number}" for name, number in zip(names, numbers, strict=True)]
    label_cells(axes.yaxis, numbered if long else names, most)
    axes.tick_params("x", rotation=0 if long and len(names) < 15 else 90)
    return image


def around_null(table: pd.DataFrame) -> dict[str, Any]:
    """Colours that are as strong on either side of no change."""
    if info(table).null == 1:
        reach = np.exp(np.log(table["estimate"]).abs().max() or 1)
        return {"cmap": DIVERGING, "norm": "log", "vmin": 1 / reach, "vmax": reach}
    reach = table["estimate"].abs().max() or 1
    return {"cmap": DIVERGING, "vmin": -reach, "vmax": reach}


def colour_bar(figure: Figure, image: Any, table: pd.DataFrame) -> None:
    bar = figure.colorbar(image, ax=figure.axes, label=caption(table))
    if info(table).null == 1:
        log_axis(bar.ax, "y")


def _panels(figure: Figure, table: pd.DataFrame) -> list[tuple[Axes, pd.DataFrame]]:
    groups = list(table.groupby(series(table), sort=False))
    row = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (name, _) in zip(row, groups, strict=True):
        axes.set_title(str(name))
    return [(axes, part) for axes, (_, part) in zip(row, groups, strict=True)]


def label_cells(axis: Any, names: Sequence[str], most: int) -> None:
    step = -(-len(names) // most)
    axis.set_ticks(np.arange(len(names))[::step] + 0.5, names[::step])
