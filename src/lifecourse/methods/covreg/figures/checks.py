"""Figures that set a covariance regression beside the data."""

import pandas as pd

from lifecourse.methods.covreg.figures.panels import MAX_NAMED, grid, heights, listed_panels
from lifecourse.plots.style import COLOURS, Figure, legend_below, titled


def beside_the_sample(table: pd.DataFrame) -> Figure:
    """Figures 1 to 3 of the paper, with the model's intervals under the sample's."""
    own = "survey" if "survey" in table else "sample"
    figure, panels = listed_panels(table)
    for axes, part in panels:
        series = (
            (own.capitalize(), [own, f"{own}_lower", f"{own}_upper"], "0.25", -0.17),
            ("Model", ["estimate", "lower", "upper"], COLOURS[0], 0.17),
        )
        for name, columns, colour, offset in series:
            centre, lower, upper = (part[column] for column in columns)
            places, few = heights(part) + offset, len(part) <= MAX_NAMED
            axes.hlines(places, lower, upper, colors=colour, linewidth=0.9 if few else 0.4)
            axes.plot(centre, places, "o", color=colour, markersize=2.2 if few else 1, label=name)
        if "everyone" in part:
            axes.axvline(part["everyone"].iloc[0], color="0.5", ls=":", label="Whole sample")
        if "outcome_1" in part:
            axes.axvline(0, color="0.8", linewidth=0.8, zorder=0)
    legend_below(figure)
    return figure


def heterogeneity_checks(table: pd.DataFrame, histograms: dict[str, list[list[float]]]) -> Figure:
    """Figures 4 and 5 of the paper: each pair's replicated statistics, and the observed one."""
    figure, panels = grid(len(table), 1.9, 3)
    for axes, row in zip(panels, table.itertuples(), strict=True):
        counts, edges = histograms[f"{row.factor_1} {row.factor_2}"]
        axes.stairs(counts, edges, fill=True, color="0.75", label="Replicated")
        colour, name = (COLOURS[0], "Observed") if row.fits else (COLOURS[1], "Observed, in a tail")
        axes.axvline(row.observed, color=colour, label=name)
        axes.set(title=" and ".join(filter(None, [row.factor_1, row.factor_2])), yticks=[])
        axes.spines["left"].set_visible(False)
    legend_below(figure)
    return titled(figure, table)
