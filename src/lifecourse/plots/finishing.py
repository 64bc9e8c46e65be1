"""The last step of every figure: labels in place of names, and text that fits its room."""

import textwrap
from typing import Any

from lifecourse.labels import Labels, visible
from lifecourse.plots.style import Axes, Figure

LETTERS = 16  # to an inch
MAX_TICK = 34  # letters
LABELLED = "labelled"  # the gid of text that has been labelled and wrapped already


def finished(figure: Figure, labels: Labels) -> Figure:
    def rewrite(text: Any, inches: float = 99) -> None:
        lines = visible(labels.cell(text.get_text())).split("\n")
        width = max(int(inches * LETTERS), 14)
        text.set_text("\n".join(textwrap.fill(line, width) for line in lines))

    width, height = figure.get_size_inches()
    margin = 0.0
    for axes in figure.axes:
        margin = max(margin, _ticks(axes, labels) / LETTERS)
    for axes in figure.axes:
        place = axes.get_subplotspec()
        rows, columns = place.get_topmost_subplotspec().get_geometry()[:2] if place else (1, 1)
        for text in (axes.title, axes._left_title, axes.xaxis.label):  # type: ignore[attr-defined]
            rewrite(text, (width - margin - 0.3) / columns - 0.2)
        rewrite(axes.yaxis.label, (height - 0.6) / rows)
        for text in axes.texts:
            if text.get_gid() != LABELLED:
                rewrite(text)
    for text in figure.texts:
        rewrite(text, (height if text.get_rotation() else width) - 0.2)
    for legend in filter(None, [*figure.legends, *(axes.get_legend() for axes in figure.axes)]):
        rewrite(legend.get_title(), width - 0.2)
        for text in legend.get_texts():
            rewrite(text, 2.0)
    return figure


def _ticks(axes: Axes, labels: Labels) -> int:
    """Relabel the ticks that are names, and count the letters of the longest at the side."""
    before = _names(axes.xaxis), _names(axes.yaxis)
    across, down = (
        [visible(name if "\n" in name else _shortened(labels.cell(name))) for name in names]
        for names in before
    )
    for axis, old, new in zip((axes.xaxis, axes.yaxis), before, (across, down), strict=True):
        if new != old:
            axis.set_ticks(axis.get_majorticklocs(), new)
    return max((len(line) for name in down for line in name.split("\n")), default=0)


def _names(axis: Any) -> list[str]:
    from matplotlib.ticker import FixedLocator

    fixed = isinstance(locator := axis.get_major_locator(), FixedLocator)
    return axis.get_major_formatter().format_ticks(locator()) if fixed else []


def _shortened(name: str) -> str:
    """In the middle, as names that start alike often end differently."""
    limit = 2 * MAX_TICK
    return name if len(name) <= limit else f"{name[: MAX_TICK - 1]}…{name[-MAX_TICK:]}"
