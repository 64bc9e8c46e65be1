"""Figures that show whether a fit can be trusted."""

from itertools import cycle

import numpy as np
import pandas as pd

from lifecourse.plots.style import COLOURS, Figure, new_figure, titled


def traces(table: pd.DataFrame) -> Figure:
    names = table.columns.drop(["chain", "draw"])
    figure = new_figure(0.5 + 1.1 * len(names))
    column = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    for axes, name in zip(column, names, strict=True):
        for colour, (_, chain) in zip(cycle(COLOURS), table.groupby("chain")):
            axes.plot(chain["draw"], chain[name], color=colour, linewidth=0.5, alpha=0.7)
        table_name, _, keys = name.removesuffix("]").partition("[")
        axes.set_title(f"{table_name.replace('_', ' ').capitalize()}: {keys}", loc="left")
    column[-1].set_xlabel("Draw (a colour per chain)")
    return figure


def held_out(table: pd.DataFrame) -> Figure:
    """Each subject's prediction against the outcome, and the outcome's spread beside replicas."""
    figure = new_figure(3.4)
    scatter, spread = figure.subplots(1, 2)
    scatter.vlines(table["observed"], table["lower"], table["upper"], colors="0.8", linewidth=0.5)
    scatter.plot(table["observed"], table["estimate"], ".", color=COLOURS[0], markersize=3)
    scatter.axline((table["observed"].mean(),) * 2, slope=1, color="0.3", linewidth=0.8)
    scatter.set(xlabel="Observed", ylabel="Predicted, with its interval")
    edges = np.histogram_bin_edges(table[["observed", "replicate"]], 25)
    for name, colour in zip(("observed", "replicate"), COLOURS, strict=False):
        spread.hist(table[name], edges, histtype="step", color=colour, label=name.capitalize())
    spread.set(xlabel="Outcome", ylabel="Subjects")
    spread.legend()
    return titled(figure, table)


def calibration_curve(table: pd.DataFrame) -> Figure:
    figure = new_figure(3.4)
    axes = figure.subplots()
    predicted, reach = table["predicted"], 1.96 * table["standard_error"]
    axes.errorbar(predicted, table["observed"], reach, fmt="o", color=COLOURS[0])
    axes.axline((predicted.mean(),) * 2, slope=1, color="0.3", linewidth=0.8)
    axes.set_xlabel("Mean held-out prediction in each bin of subjects")
    axes.set_ylabel("Mean outcome, with 95% interval")
    return figure
