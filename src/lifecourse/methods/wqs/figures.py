"""Weights in an index, components over time, and the subjects in each bin of time."""

from typing import Any

import numpy as np
import pandas as pd

from lifecourse.methods.wqs.curves.smoothing import chosen_bandwidth, gaussian_kernel
from lifecourse.numerics.arrays import Floats
from lifecourse.plots.curves import panels, positions
from lifecourse.plots.style import (
    COLOURS,
    COLUMN,
    WIDTH,
    Figure,
    caption,
    exposure_colours,
    label,
    legend_below,
    new_figure,
    row_colours,
    titled,
)

MAX_BARS, MAX_PANELS = 20, 8


def weights(table: pd.DataFrame) -> Figure:
    """The largest weights with their intervals, a panel per direction, window or subgroup."""
    keys = list(table.loc[:, :"exposure"].columns[:-1])
    groups = list(table.groupby(keys, sort=False))
    shown, columns = groups[:MAX_PANELS], min(len(groups), 2)
    rows, bars = -(-len(shown) // columns), min(MAX_BARS, table["exposure"].nunique())
    figure = new_figure(0.7 + rows * (0.7 + 0.19 * bars), WIDTH if columns > 1 else COLUMN)
    reach = 1.03 * table[["estimate", "upper"]].fillna(0).max(axis=None) or 1
    for place, (key, part) in enumerate(shown, 1):
        axes, top = figure.add_subplot(rows, columns, place), part.dropna(subset="estimate")
        top = top.nlargest(MAX_BARS, "estimate")
        named = dict(zip(keys, key, strict=True))
        title = named["direction"]
        if "start" in named:
            title += f", {label(named['start'])} to {label(named['end'])}"
        if "modifier" in named:
            title += f", {named['modifier']}: {named['level']}"
        title += f" (the largest {len(top)} of {len(part)})" * (0 < len(top) < len(part))
        title += f" (of {len(groups)} panels)" * (len(groups) > len(shown))
        colour = row_colours(top, int(named["direction"] == "negative"))
        axes.barh(range(len(top)), top["estimate"], color=colour, alpha=0.45)
        axes.hlines(range(len(top)), top["lower"], top["upper"], colors=colour)
        axes.set_yticks(range(len(top)), top["exposure"])
        axes.set(ylim=(bars - 0.5, -0.5), xlim=(0, reach))
        axes.set_title(title + ": no resample found one" * top.empty, loc="left")
    figure.supxlabel(caption(table), fontsize="medium")
    return figure


def components(
    table: pd.DataFrame, windows: list[dict[str, Any]], leading: list[str], rough: bool
) -> Figure:
    """A line per exposure, coloured if it is among the first of `leading`.

    If `rough`, the values are dots, and the line is a smooth of them.
    """
    times, present = pd.Index(table["time"].unique()), list(table["exposure"].unique())
    leading = [name for name in leading if name in present]
    own = exposure_colours(table)
    colours = {name: own.get(name, other) for name, other in zip(leading, COLOURS, strict=False)}
    figure, found = panels(table[["direction", "time", "exposure", "estimate"]], "time")
    handles: dict[str, Any] = {}
    for axes, key, part in found:
        x = positions(axes, times.to_series())
        half = np.diff(x).min() / 2 if len(x) > 1 else 0.5
        for name, rows in part.groupby("exposure"):
            style: dict[str, Any] = {"color": colours.get(name, "0.75"), "markersize": 2.5}
            style["zorder"] = 2 + (name in colours)
            at, values = x[times.get_indexer(rows["time"])], rows["estimate"].to_numpy()
            axes.plot(at, values, ".", alpha=0.5, **style)
            line = _smooth(at, values) if rough else values
            (handles[name if name in colours else "Others"],) = axes.plot(at, line, **style)
        for window in windows:
            first, last = times.get_indexer([window["start"], window["end"]])
            if window["direction"] == key["direction"] and min(first, last) >= 0:
                handles["Window"] = axes.axvspan(x[first] - half, x[last] + half, color="0.92")
        axes.set_xlim(x[0] - half, x[-1] + half)
    named = [name for name in dict.fromkeys([*colours, "Others", "Window"]) if name in handles]
    figure.legend([handles[name] for name in named], named, loc="outside lower center", ncols=5)
    return titled(figure, table)


def _smooth(x: Floats, values: Floats) -> Floats:
    known = ~np.isnan(values)
    kernel = gaussian_kernel(x, chosen_bandwidth("auto", x))[known][:, known]
    smooth = np.full(x.size, np.nan)
    smooth[known] = kernel @ values[known] / kernel.sum(axis=1)
    return smooth


def bins(table: pd.DataFrame) -> Figure:
    """Subjects over time (the fewest, if exposures differ), and the resamples' directions."""
    by_time = table.groupby("time", sort=False, as_index=False).min(numeric_only=True)
    shares = [name for name in ("share_positive", "share_negative") if name in table]
    figure = new_figure(3.8 if shares else 2.4)
    axes = figure.subplots(1 + bool(shares), sharex=True, squeeze=False)[:, 0]
    x = positions(axes[-1], by_time["time"])
    width, analysed = 0.85 * (np.diff(x).min() if len(x) > 1 else 1), by_time["analysed"]
    axes[0].bar(x, by_time["subjects"], width, color="0.65")
    if not analysed.all():
        thin = x[~analysed], by_time["subjects"][~analysed]
        axes[0].plot(*thin, "x", color=COLOURS[1], clip_on=False, label="Not analysed")
    axes[0].set_ylabel("Subjects" if shares else "Fewest subjects")
    for name, colour in zip(shares, COLOURS, strict=False):
        axes[1].plot(x, by_time[name], ".-", color=colour, label=name.removeprefix("share_"))
        axes[1].set(ylabel="Share of resamples", ylim=(-0.03, 1.03))
    axes[-1].set_xlabel("Time")
    legend_below(figure)
    return figure
