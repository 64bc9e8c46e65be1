"""Weights in an index, components over time, and the subjects in each bin of time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lifecourse.plots.curves import _positions, panels
from lifecourse.plots.style import COLOURS, Drawing, caption, label, new_figure

MOST_BARS, MOST_PANELS = 20, 8


def weights(table: pd.DataFrame) -> Figure:
    """The largest weights with their intervals, a panel per direction or window."""
    keys = list(table.loc[:, :"exposure"].columns[:-1])
    groups = list(table.groupby(keys, sort=False))
    shown, columns = groups[:MOST_PANELS], min(len(groups), 2)
    rows, bars = -(-len(shown) // columns), min(MOST_BARS, table["exposure"].nunique())
    figure = new_figure(0.7 + rows * (0.7 + 0.19 * bars))
    for place, (key, part) in enumerate(shown, 1):
        axes, top = figure.add_subplot(rows, columns, place), part.dropna(subset="estimate")
        top = top.nlargest(MOST_BARS, "estimate")
        title = key[0] + (f", {label(key[1])} to {label(key[2])}" if len(key) > 1 else "")
        title += f" (the largest {len(top)} of {len(part)})" * (0 < len(top) < len(part))
        title += f" (of {len(groups)} windows)" * (len(groups) > len(shown))
        colour = COLOURS[key[0] == "negative"]
        axes.barh(range(len(top)), top["estimate"], color=colour, alpha=0.45)
        axes.hlines(range(len(top)), top["lower"], top["upper"], colors=colour)
        axes.set_yticks(range(len(top)), top["exposure"])
        axes.set(ylim=(bars - 0.5, -0.5), xlim=(0, None))
        axes.set_title(title + ": no resample found one" * top.empty, loc="left")
    figure.supxlabel(caption(table, 100), fontsize="medium")
    return figure


def components(table: pd.DataFrame) -> Figure:
    """A line per exposure. Those that are largest within the windows get the colours."""
    windows, times = table.attrs.get("windows", []), pd.Index(table["time"].unique())
    spans = [(w["direction"], *times.get_indexer([w["start"], w["end"]])) for w in windows]
    spans = [span for span in spans if min(span[1:]) >= 0]
    place, inside = times.get_indexer(table["time"]), np.zeros(len(table), bool)
    for direction, first, last in spans:
        own = table["direction"].isin([direction, "majority"])
        inside |= own.to_numpy() & (first <= place) & (place <= last)
    ranked = table[inside] if inside.any() else table
    sizes = ranked["estimate"].abs().groupby(ranked["exposure"]).mean()
    colours = dict(zip(sizes.nlargest(len(COLOURS)).index, COLOURS, strict=False))

    figure, found = panels(table[["direction", "time", "exposure", "estimate"]], "time")
    lines: dict[str, Any] = {}
    for axes, key, part in found:
        x = _positions(axes, times.to_series())
        half = np.diff(x).min() / 2 if len(x) > 1 else 0.5
        for name, rows in part.groupby("exposure"):
            style: dict[str, Any] = {
                "color": colours.get(name, "0.75"),
                "zorder": 2 + (name in colours),
            }
            at = x[times.get_indexer(rows["time"])]
            (line,) = axes.plot(at, rows["estimate"], ".-", markersize=2.5, linewidth=1, **style)
            lines[name if name in colours else "Others"] = line
        for direction, first, last in spans:
            if key["direction"] in (direction, "majority"):
                lines["Window"] = axes.axvspan(x[first] - half, x[last] + half, color="0.92")
        axes.set_xlim(x[0] - half, x[-1] + half)
    named = [name for name in dict.fromkeys([*colours, "Others", "Window"]) if name in lines]
    figure.legend([lines[name] for name in named], named, loc="outside lower center", ncols=5)
    figure.suptitle(caption(table, 100), fontsize="medium")
    return figure


def bins(table: pd.DataFrame) -> Figure:
    """Subjects over time (the fewest, if exposures differ), and the resamples' directions."""
    by_time = table.groupby("time", sort=False, as_index=False).min(numeric_only=True)
    shares = [name for name in ("share_positive", "share_negative") if name in table]
    figure = new_figure(3.8 if shares else 2.4)
    axes = figure.subplots(1 + bool(shares), sharex=True, squeeze=False)[:, 0]
    x = _positions(axes[-1], by_time["time"])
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
    if shares or not analysed.all():
        figure.legend(loc="outside lower center", ncols=3)
    return figure


FIGURES: dict[str, Drawing] = {"weights": weights, "components": components, "bins": bins}
