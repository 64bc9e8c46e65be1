"""Groups' means, variances, correlations and reference ranges."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.methods.covreg.figures.panels import (
    MAX_NAMED,
    group_keys,
    heights,
    listed_panels,
    outcome_keys,
    outcome_panels,
)
from lifecourse.plots.style import COLOURS, Figure, label, legend_below

MIN_POINTS = 4  # of a curve
MAX_DIGITS = 9


def group_estimates(table: pd.DataFrame, by: bool = False) -> Figure:
    """Curves over a number, the paper's scatter plots for crossed factors, or else intervals."""
    keys = [key for key in group_keys(table) if table[key].nunique() > 1]
    if along := _curve_axis(table, keys):
        return _curves(table, along, keys)
    ordered = keys  # unless the user gave them, a predictor with two levels makes the best axes
    if not by:
        ordered = sorted(keys, key=lambda key: table[key].nunique() != 2)
    most = len(COLOURS) if keys and table.groupby(keys).ngroups > MAX_NAMED else 2
    if len(keys) > 1 and table[ordered[0]].nunique() <= most:
        paired = _paired(table, ordered[0])
        if len(paired) >= len(table) / 4:
            return _scatter(paired, table[ordered[0]].iloc[0], *ordered[:2])
    figure, panels = listed_panels(table)
    for axes, part in panels:
        axes.hlines(heights(part), part["lower"], part["upper"], colors=COLOURS[0], linewidth=1)
        axes.plot(part["estimate"], heights(part), "o", color=COLOURS[0], markersize=3)
    return figure


def reference_ranges(table: pd.DataFrame) -> Figure:
    """Each group's range, with the share that it covers beside it if there is room."""
    keys = [key for key in group_keys(table) if table[key].nunique() > 1]
    if along := _curve_axis(table, keys):
        return _curves(table, along, keys)
    figure, panels = listed_panels(table)
    for axes, part in panels:
        own = part.get("own_range", pd.Series(False, part.index)).to_numpy()
        places, few = heights(part), len(part) <= MAX_NAMED
        kinds = (~own, "SD like the other groups'"), (own, "SD differs by over 1.5 times")
        for colour, (which, name) in zip(COLOURS, kinds, strict=False):
            if which.any():
                ends = part["lower"][which], part["upper"][which]
                name = name if "own_range" in part else ""
                axes.hlines(places[which], *ends, colour, linewidth=2 if few else 0.7, label=name)
        axes.plot(part["estimate"], places, "|" if few else ",", color="black", markersize=4)
        if part["lower"].min() > 0 and 30 < part["upper"].max() / part["lower"].min() < np.inf:
            axes.set_xscale("log")
            axes.locator_params("x", numticks=4)
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        if few and "covered" in part:
            beside = {"transform": axes.get_yaxis_transform(), "va": "center", "fontsize": 7}
            for place, share in zip(places, part["covered"], strict=True):
                axes.text(1.02, place, "" if np.isnan(share) else f"{share:.0%}", beside)
    marked = few and "covered" in table
    legend_below(figure, "Beside each range: the share that it covers" if marked else None)
    return figure


def _curve_axis(table: pd.DataFrame, keys: list[str]) -> str | None:
    numbers = [key for key in keys if pd.api.types.is_numeric_dtype(table[key])]
    along = max(numbers, key=lambda key: table[key].nunique(), default=None)
    if along is None or table[along].nunique() < MIN_POINTS:
        return None
    others = [key for key in keys if key != along]
    return along if not others or table.groupby(others).ngroups <= len(COLOURS) else None


def _curves(table: pd.DataFrame, along: str, keys: list[str]) -> Figure:
    figure, panels = outcome_panels(table, 2.4, 3)
    others = [key for key in keys if key != along]
    names = pd.Series("", table.index)
    if others:
        names = table[others].map(label).agg(", ".join, axis=1)
    colours = dict(zip(names.unique(), COLOURS, strict=False))
    for axes, part in panels:
        for name, curve in part.sort_values(along).groupby(names, sort=False):
            x, colour = curve[along], colours[name]
            axes.fill_between(x, curve["lower"], curve["upper"], color=colour, alpha=0.18, lw=0)
            axes.plot(x, curve["estimate"], color=colour, label=name and f" {name}")
        axes.set_xlabel(along)
    legend_below(figure, ", ".join(others))
    return figure


def _paired(table: pd.DataFrame, first: str) -> pd.DataFrame:
    """Each group beside, as `base`, the group that differs only by having the first level."""
    same = [key for key in [*group_keys(table), *outcome_keys(table)] if key != first]
    at_base = table[first] == table[first].iloc[0]
    base = table.loc[at_base, [*same, "estimate"]].rename(columns={"estimate": "_base"})
    paired = table[~at_base].merge(base.drop_duplicates(same), on=same)
    paired.attrs = table.attrs
    return paired


def _scatter(paired: pd.DataFrame, base: object, first: str, second: str) -> Figure:
    """Figures 6 to 8 of the paper. A digit is the level of the second predictor."""
    figure, panels = outcome_panels(paired, 2.5, 3)
    others, marks = list(paired[first].unique()), list(paired[second].unique())
    for axes, part in panels:
        for (level, mark), points in part.groupby([first, second], sort=False):
            digit = marks.index(mark)
            colour = COLOURS[(others.index(level) if len(others) > 1 else digit) % len(COLOURS)]
            marker = _digit(digit + 1) if len(marks) <= MAX_DIGITS else "."
            name = f" {label(level)}" if len(others) > 1 else ""
            x, y = points["_base"], points["estimate"]
            axes.scatter(x, y, s=36, marker=marker, color=colour, linewidths=0.2)
            if name:
                axes.plot([], [], "s", color=colour, label=name)
        axes.axline((part["_base"].mean(),) * 2, slope=1, color="0.6", linewidth=0.8, zorder=0)
        axes.set_xlabel(f"{first} {label(base)}")
        axes.set_ylabel(f"{first} {label(others[0])}" if len(others) == 1 else f"other {first}")
        axes.locator_params(nbins=4)
    key = ", ".join(f"{digit} = {label(mark)}" for digit, mark in enumerate(marks, 1))
    key = textwrap.fill(f"{second}: {key}", 110) if len(marks) <= MAX_DIGITS else ""
    if len(others) > 1:
        legend_below(figure, key)
    else:
        figure.supxlabel(key, fontsize="medium")
    return figure


def _digit(number: int) -> Any:
    """As a marker, centred on its point."""
    from matplotlib.textpath import TextPath
    from matplotlib.transforms import Affine2D

    shape = TextPath((0, 0), str(number))
    box = shape.get_extents()
    return shape.transformed(Affine2D().translate(-(box.x0 + box.x1) / 2, -(box.y0 + box.y1) / 2))
