"""Estimates over time, or over a covariate: a panel per curve."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.plots.style import (
    COLUMN,
    NEUTRAL,
    WIDTH,
    Axes,
    Figure,
    effect_axis,
    label,
    legend_below,
    log_axis,
    new_figure,
    row_colours,
    titled,
)
from lifecourse.tables import as_read

MAX_PANELS = 48
BAND, INTERVAL = "Simultaneous band", "Pointwise interval"
SHADES = {BAND: 0.13, INTERVAL: 0.28, "Estimate": 1.0}


def curves(
    table: pd.DataFrame, windows: Sequence[dict[str, Any]] = (), logged: Sequence[str] = ()
) -> Figure:
    """Each curve with its intervals, and any band, step function and `windows`.

    The values of `logged` exposures go on a log axis.
    """
    table = as_read(table)
    across = next(name for name in ("value", "quantile", "time") if name in table)
    own_units = "per" in table and (table["per"] == "unit").all() and "exposure" in table
    figure, found = panels(table, across, share=not own_units or table["exposure"].nunique() == 1)
    for axes, key, part in found:
        x, colour = positions(axes, part[across]), row_colours(part.head(1))[0]
        place = dict(zip(part[across], x, strict=True))
        effect_axis(axes, "y", part)
        if across == "value" and key.get("exposure") in logged:
            log_axis(axes, "x")
        shade: dict[str, Any] = {"color": colour, "linewidth": 0}
        if "band_lower" in part:
            band = part["band_lower"], part["band_upper"]
            axes.fill_between(x, *band, alpha=SHADES[BAND], label=BAND, **shade)
        bounds = part["lower"], part["upper"]
        axes.fill_between(x, *bounds, alpha=SHADES[INTERVAL], label=INTERVAL, **shade)
        axes.plot(x, part["estimate"], color=colour, label="Estimate")
        if "step" in part:
            axes.step(
                x, part["step"], where="mid", color="black", linewidth=0.9, label="Step summary"
            )
        half = np.diff(x).min() / 2 if len(x) > 1 else 0.5
        for window in windows:
            if all(window.get(name, value) == value for name, value in key.items()):
                start, end = (place.get(window[edge], window[edge]) for edge in ("start", "end"))
                axes.axvspan(start - half, end + half, color="0.92", zorder=0, label="Window")
                if "start_lower" in window:
                    _edges(axes, window, place, half)
    edges = any("start_lower" in window for window in windows)
    legend_below(figure, columns=3 if edges else 5)
    if len(set(row_colours(table))) > 1:  # the key is to all of them
        (legend,) = figure.legends
        for handle, text in zip(legend.legend_handles, legend.texts, strict=True):
            if handle and (alpha := SHADES.get(text.get_text())):
                handle.set(color=NEUTRAL, alpha=alpha)
    return titled(figure, table)


def _edges(axes: Axes, window: dict[str, Any], place: dict[Any, float], half: float) -> None:
    """The intervals of a window's start and end, along the foot of the panel."""
    style: dict[str, Any] = {"color": "0.25", "transform": axes.get_xaxis_transform()}
    for edge, shift, height in (("start", -half, 0.03), ("end", half, 0.07)):
        times = window[f"{edge}_lower"], window[f"{edge}_upper"]
        ends = [place.get(time, time) + shift for time in times]
        axes.plot(ends, [height] * 2, "|-", label="Interval of an edge", **style)


def panels(
    table: pd.DataFrame, across: str, height: float = 2.0, share: bool = False
) -> tuple[Figure, Iterator[tuple[Axes, dict[str, Any], pd.DataFrame]]]:
    """A titled panel for each value of the columns before `across`, with its key and rows.

    Panels that `share` their vertical axis can be compared. One alone fits a column.
    """
    keys = list(table.loc[:, :across].columns[:-1])
    groups = list(table.groupby(keys, sort=False)) if keys else [((), table)]
    shown = groups[:MAX_PANELS]
    columns = 1 if len(shown) < 3 - share else 2 if len(shown) in (2, 4) else 3
    rows = -(-len(shown) // columns)
    figure = new_figure(
        1.0 + height * rows * (1.0 if rows == 1 else 0.8),
        COLUMN if share and columns == 1 else WIDTH,
    )
    found: list[tuple[Axes, dict[str, Any], pd.DataFrame]] = []
    for place, (values, part) in enumerate(shown, 1):
        key, first = dict(zip(keys, values, strict=True)), found[0][0] if found and share else None
        axes = figure.add_subplot(rows, columns, place, sharey=first)
        axes.tick_params(labelleft=not share or (place - 1) % columns == 0)
        title = _title(key)
        if place == 1 and len(groups) > len(shown):
            title += f" (the first {len(shown)} of {len(groups)} are shown)"
        if across == "value":
            axes.set_xlabel(title)
        else:
            axes.set_title(title, loc="left")
            axes.set_xlabel(across.capitalize() if place > len(shown) - columns else "")
        found.append((axes, key, part))
    return figure, iter(found)


def _title(key: dict[str, Any]) -> str:
    words = [label(key[name]) for name in key if name not in ("modifier", "level", "reference")]
    if "level" in key:
        against = f" vs {label(key['reference'])}" if "reference" in key else ""
        words.append(f"{key['modifier']}: {label(key['level'])}{against}")
    return ", ".join(words)


def positions(axes: Axes, values: pd.Series) -> np.ndarray:
    """Numbers are their own positions. Labels are equally spaced, and name the ticks."""
    if pd.api.types.is_numeric_dtype(values):
        axes.locator_params("x", integer=pd.api.types.is_integer_dtype(values))
        return values.to_numpy(float)
    x, step = np.arange(len(values), dtype=float), -(-len(values) // 8)
    axes.set_xticks(x[::step], [label(value) for value in values[::step]])
    return x
