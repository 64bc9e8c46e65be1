"""The figure of each table, as files' contents."""

import io
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
from matplotlib import rc_context

from lifecourse.plots.choose import drawing_for
from lifecourse.plots.maps import heat_map
from lifecourse.plots.style import SETTINGS

DRAWINGS = {"main_effects": heat_map}
# Their rows are in different units, or say it all as numbers.
NO_FIGURE = ("covariate_effects", "parameters", "effective_rank", "interactions")
# Without a date or random names, the same table gives the same file.
FORMATS: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None, "Creator": None},
}
SVG = {"svg.fonttype": "none", "svg.hashsalt": "lifecourse"}
DPI = 150


def render(
    tables: Mapping[str, pd.DataFrame], formats: Sequence[str]
) -> Iterator[tuple[str, bytes]]:
    """Each file's name and contents. Tables about subjects are not drawn."""
    for name, table in tables.items():
        drawing = drawing_for(table)
        if drawing is None or name in NO_FIGURE or table.attrs.get("private"):
            continue
        with rc_context(SETTINGS | SVG):  # type: ignore[arg-type]
            figure = DRAWINGS.get(name, drawing)(table)
            # Laid out once here, it need not be drawn twice for each format.
            figure.set_dpi(DPI)
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
            figure.set_layout_engine(None)
            for kind in formats:
                buffer = io.BytesIO()
                figure.savefig(buffer, format=kind, dpi=DPI, metadata=FORMATS[kind])
                yield f"{name}.{kind}", buffer.getvalue()
