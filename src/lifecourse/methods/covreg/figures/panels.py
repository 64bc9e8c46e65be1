"""A panel for each outcome or pair of outcomes, with groups along one axis."""

import math
import textwrap

import numpy as np
import pandas as pd

from lifecourse.numerics.arrays import Floats
from lifecourse.plots.style import Axes, Figure, labels, new_figure
from lifecourse.tables import info

MAX_NAMED = 40  # groups along an axis
MAX_PANELS = 15

Panels = list[tuple[Axes, pd.DataFrame]]


def group_keys(table: pd.DataFrame) -> list[str]:
    """The columns before the outcome's."""
    return [key for key in table.loc[:, : outcome_keys(table)[0]].columns[:-1] if key != "row"]


def outcome_panels(table: pd.DataFrame, height: float, across: int) -> tuple[Figure, Panels]:
    parts = list(table.groupby(outcome_keys(table), sort=False))
    figure, row = grid(min(len(parts), MAX_PANELS), height, across)
    title = info(table).title
    if len(parts) > MAX_PANELS:
        title += f" (the first {MAX_PANELS} of {len(parts)} panels)"
    figure.suptitle(title, fontsize="medium")
    for axes, (names, part) in zip(row, parts, strict=False):
        names = [part["measurement"].iloc[0]] if "measurement" in part else names
        axes.set_title(textwrap.fill(" and ".join(names), 90 // min(across, len(row))))
    return figure, [(axes, part) for axes, (_, part) in zip(row, parts, strict=False)]


def grid(count: int, height: float, across: int) -> tuple[Figure, list[Axes]]:
    across = 2 if (count, across) == (4, 3) else min(across, count)
    down = math.ceil(count / across)
    figure = new_figure(0.8 + down * height)
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def listed_panels(table: pd.DataFrame) -> tuple[Figure, Panels]:
    """Panels with a line per group, which `heights` places. Only the left ones name them."""
    count = len(table) // table.groupby(outcome_keys(table)).ngroups
    height = 0.7 + 0.15 * count if count <= MAX_NAMED else 3.0
    outcomes = len(table) // max(count, 1)
    figure, panels = outcome_panels(table, height, 3 if outcomes in (5, 6) else 4)
    for axes, part in panels:
        places = heights(part)
        if len(part) <= MAX_NAMED:
            across_panel = axes.get_yaxis_transform()
            axes.hlines(places, 0, 1, "0.93", linewidth=0.6, transform=across_panel, zorder=0)
        if len(part) <= MAX_NAMED and axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_yticks(places, _names(part), fontsize=7.5)
        else:
            axes.set_yticks([])
        axes.set_ylim(places.max() + 1, -1)
        axes.tick_params("x", labelsize=7.5)
        axes.locator_params("x", nbins=4)
    if count > MAX_NAMED:
        figure.supylabel(f"{count} groups, in the table's order", fontsize="medium")
    return figure, panels


def heights(part: pd.DataFrame) -> Floats:
    """A line each, with a gap between predictors."""
    gaps = 0.6 * pd.factorize(part["predictor"])[0] if "predictor" in part else 0.0
    return np.arange(len(part)) + gaps


def _names(part: pd.DataFrame) -> list[str]:
    if "predictor" in part:
        names = list((part["predictor"] + " " + part["group"]).str.strip())
    else:
        names = labels(part[group_keys(part)]) or ["everyone"]
    return [name if len(name) <= 36 else f"{name[:35]}…" for name in names]


def outcome_keys(table: pd.DataFrame) -> list[str]:
    return ["outcome"] if "outcome" in table else ["outcome_1", "outcome_2"]
