"""The look that all figures share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from lifecourse.labels import labels_of
from lifecourse.tables import info, null_values

# Results name their drawings, so nothing here may load matplotlib until one is drawn.
if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
else:
    Axes = Figure = Any

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# For exposures: those, and then others that are dark enough for a thin line.
PALETTE = (
    *COLOURS[:6],
    *("#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#8C510A", "#117733", "#EE6677"),
    *("#6699CC", "#661100", "#7570B3", "#66A61E", "#E7298A", "#01665E"),
)
NEUTRAL = "#1F3A5F"
DIVERGING = "RdBu_r"
SETTINGS = {
    "text.parse_math": False,  # a `$` in a user's label is only a dollar sign
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titley": 1.0,  # to find its own place, a title measures every tick
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.columnspacing": 1.4,
}
WIDTH, COLUMN = 7.0, 3.5  # inches: a journal's page, and one of its two columns


def new_figure(height: float, width: float = WIDTH) -> Figure:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def legend_below(
    figure: Figure, title: str | None = None, columns: int = 4, side: str = "lower"
) -> None:
    found: dict[str, Any] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        found |= dict(zip(names, handles, strict=True))
    if found:
        names = [name.strip() for name in found]
        longest = min(max(map(len, names)), 32)
        columns = max(1, min(columns, int(figure.get_figwidth() / (0.45 + longest / 16))))
        place: Any = f"outside {side} center"
        figure.legend(found.values(), names, loc=place, ncols=columns, title=title)


def caption(table: pd.DataFrame) -> str:
    return info(table).about


def exposure_colours(table: pd.DataFrame) -> dict[str, str]:
    """The same in all of a fit's figures. With more exposures than colours, none has its own."""
    names = labels_of(table).exposures or list(table.get("exposure", pd.Series()).unique())
    return dict(zip(names, PALETTE, strict=False)) if len(names) <= len(PALETTE) else {}


def row_colours(table: pd.DataFrame, otherwise: int | None = None) -> list[str]:
    """Each row's exposure's colour. Rows about no one exposure get that numbered `otherwise`."""
    colours = exposure_colours(table)
    if "exposure" in table and colours:
        return [colours.get(name, NEUTRAL) for name in table["exposure"]]
    if otherwise is None and colours:
        return [NEUTRAL] * len(table)
    return [COLOURS[(otherwise or 0) % len(COLOURS)]] * len(table)


def effect_axis(axes: Axes, which: str, table: pd.DataFrame) -> None:
    """Mark no association. Ratios get a log scale, on which a half is as far from it as a two."""
    null = null_values(table).iloc[0] if len(table) else 0
    (axes.axvline if which == "x" else axes.axhline)(null, color="0.6", linewidth=0.8)
    if null == 1:
        log_axis(axes, which)
    else:
        axes.locator_params(which, nbins=5)  # type: ignore[arg-type]


def log_axis(axes: Axes, which: str) -> None:
    from lifecourse.plots.ticks import RoundNumbers

    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_locator(RoundNumbers())
    axis.set_major_formatter("{x:g}")
    axis.set_ticks([], minor=True)


def titled(figure: Figure, table: pd.DataFrame, key: str = "") -> Figure:
    figure.suptitle(f"{caption(table)}\n{key}".strip(), fontsize="medium")
    return figure


def labels(table: pd.DataFrame) -> list[str]:
    """A label per row, from these key columns."""
    return [row_name(row) for row in table.itertuples(index=False)]


def row_name(keys: Iterable[object]) -> str:
    return ", ".join(filter(None, map(label, keys)))


def label(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def series(table: pd.DataFrame) -> pd.Series:
    """Which subgroup each row is for; empty text if the table has none."""
    if "level" not in table:
        return pd.Series("", table.index)
    names = table["modifier"].map(labels_of(table).of) + ": " + table["level"].map(label)
    return names + " vs " + table["reference"].map(label) if "reference" in table else names
