"""The flow chart of subjects, from the data to the analysis."""

import textwrap
from typing import Any

import pandas as pd

from lifecourse.labels import labels_of
from lifecourse.plots.finishing import LABELLED
from lifecourse.plots.style import COLUMN, Figure, new_figure

LINE = 0.135  # inches


def flow_chart(table: pd.DataFrame) -> Figure:
    """A box for those who remain at each step, and beside the way down one for those left out."""
    # Gaps in one column after another share a box.
    lacking = table["step"].str.startswith("missing ")
    boxes = (~(lacking & lacking.shift(fill_value=False))).cumsum()
    first, *steps = (rows for _, rows in table.groupby(boxes))
    reasons = [_reasons(rows) for rows in steps]
    gaps = [len(lines) + 1.4 for lines in reasons]
    total = sum(gaps) + 2 * len(steps) + 3
    figure = new_figure(total * LINE + 0.1, COLUMN)
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(total - 1.5, -1.5))
    axes.set_axis_off()
    box: dict[str, Any] = {"boxstyle": "square,pad=0.45", "fc": "white", "ec": "0.2", "lw": 0.7}
    arrow: dict[str, Any] = {"arrowstyle": "-|>", "color": "0.2", "lw": 0.7, "shrinkA": 0}
    text: dict[str, Any] = {"va": "center", "fontsize": 8, "in_layout": False, "gid": LABELLED}

    def remaining(height: float, rows: pd.DataFrame, words: str) -> None:
        count = rows["remaining"].iloc[-1]
        axes.text(0.22, height, f"{count:,} {words}", ha="center", bbox=box, **text)

    remaining(top := 0.0, first, "in the data" if steps else "analysed")
    for step, lines, gap in zip(steps, reasons, gaps, strict=True):
        middle, bottom = top + gap / 2 + 1, top + gap + 2
        axes.annotate("", (0.22, bottom - 0.75), (0.22, top + 0.85), arrowprops=arrow)
        axes.annotate("", (0.32, middle), (0.22, middle), arrowprops=arrow)
        axes.text(0.335, middle, "\n".join(lines), bbox=box | {"fc": "0.95"}, **text)
        remaining(top := bottom, step, "analysed" if step is steps[-1] else "remain")
    return figure


def _reasons(rows: pd.DataFrame) -> list[str]:
    lines, several = [f"{rows['left_out'].sum():,} left out:"], len(rows) > 1
    for reason, count in zip(rows["step"], rows["left_out"], strict=True):
        words = f"{count:,} " * several + labels_of(rows).text(reason)
        lines += textwrap.wrap(words, 36, subsequent_indent="   " * several)
    return lines
