"""The figures behind a curve's windows, and of subjects' cumulative effects."""

import pandas as pd

from lifecourse.plots.curves import panels
from lifecourse.plots.style import COLOURS, Figure, caption, label, new_figure, titled


def acceptable_family(table: pd.DataFrame) -> Figure:
    """A step function is acceptable where its interval reaches zero."""
    figure, found = panels(table, "levels")
    for axes, _, part in found:
        colours = part["acceptable"].map({True: COLOURS[0], False: "0.6"})
        chosen = part[part["simplest"]]
        axes.axhline(0, color="0.6", linewidth=0.8)
        axes.vlines(part["levels"], part["excess_lower"], part["excess_upper"], colors=colours)
        axes.scatter(part["levels"], part["excess"], s=9, c=colours)
        axes.plot(chosen["levels"], chosen["excess"], "D", color=COLOURS[1])
        axes.set_ylabel("Excess loss (%)")
        if part["excess"].max() > 100:
            axes.set_yscale("symlog", linthresh=10)
            axes.yaxis.set_major_formatter("{x:g}")
    return titled(figure, table, "Blue: acceptable. Diamond: the simplest of those.")


def window_exposures(table: pd.DataFrame, by: str) -> Figure:
    figure, found = panels(table, "start")
    for axes, _, part in found:
        for place, ((start, end), window) in enumerate(part.groupby(["start", "end"], sort=False)):
            style = f"{'osD^v'[place % 5]}-"
            name, colour = f"{label(start)} to {label(end)}", COLOURS[place % len(COLOURS)]
            axes.plot(
                window["group"], window["mean"], style, color=colour, markersize=4, label=name
            )
        axes.set(xlabel=by, ylabel="Mean exposure")
        axes.legend(title="Window", loc="upper left", bbox_to_anchor=(1, 1))
    return titled(figure, table)


def spread(table: pd.DataFrame) -> Figure:
    """The distribution of an estimate over subjects."""
    figure = new_figure(3.0)
    axes = figure.subplots()
    axes.hist(table["estimate"], 40, color=COLOURS[0])
    axes.axvline(0, color="0.3", linewidth=0.8)
    axes.set(xlabel=caption(table), ylabel="Subjects")
    return figure
