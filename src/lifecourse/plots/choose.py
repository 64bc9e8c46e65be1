"""Pick the figure for a table."""

from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from lifecourse.arguments import checked
from lifecourse.errors import InputError, listed
from lifecourse.options import check_value
from lifecourse.plots import basofr, curves, description, inclusion, jobs, latent, wqs
from lifecourse.plots.checks import calibration_curve, held_out, traces
from lifecourse.plots.covreg import checks as covreg_checks
from lifecourse.plots.covreg import groups as covreg_groups
from lifecourse.plots.forest import forest
from lifecourse.plots.maps import correlation_maps, heat_map, surface_map
from lifecourse.plots.style import SETTINGS, Drawing
from lifecourse.results.fit import Fit
from lifecourse.results.sampled import SampledFit
from lifecourse.results.summary import Summary

# A table names its figure in `attrs["figure"]`.
FIGURES: dict[str, Drawing] = {
    **curves.FIGURES,
    **jobs.FIGURES,
    **description.FIGURES,
    "forest": forest,
    "trace": traces,
    "heat_map": heat_map,
    **covreg_groups.FIGURES,
    **covreg_checks.FIGURES,
    **wqs.FIGURES,
    **latent.FIGURES,
    **basofr.FIGURES,
    **inclusion.FIGURES,
}
# Or else it gets the first figure whose column it has.
BY_COLUMN: dict[str, Drawing] = {
    "masked": surface_map,
    "implied": correlation_maps,
    "replicate": held_out,
    "coverage": calibration_curve,
    "estimate": forest,
}


@checked
def plot(source: Fit | Summary | pd.DataFrame, name: str | None = None, **options: Any) -> Figure:
    """The figure of a fit's table, or of a table itself. `options` go to the table.

    Besides the tables' names, `name` may be "heat_map" (of the main effects) or "trace".
    """
    drawable = isinstance(source, Fit | Summary | pd.DataFrame)
    check_value("What is plotted", source, drawable, "a fit or one of its tables")
    with rc_context(SETTINGS):  # type: ignore[arg-type]
        if isinstance(source, pd.DataFrame):
            if options:
                raise InputError(f"Give {listed(options)} when making the table, not to plot.")
            if name not in (None, "heat_map"):
                raise InputError(f"A table has one figure. For {name!r}, plot the fit itself.")
            table = source
        elif name == "trace" and isinstance(source, SampledFit):
            return traces(source.trace(**options))
        else:
            wanted = name or source.LEADING_FIGURE or source.table_names()[0]
            table = source.table("main_effects" if name == "heat_map" else wanted, **options)
        if drawing := heat_map if name == "heat_map" else drawing_for(table):
            return drawing(table)
    raise InputError("This table has no figure. Plot a table of estimates.")


def drawing_for(table: pd.DataFrame) -> Drawing | None:
    if table.empty:
        return None
    if "figure" in table.attrs:
        return FIGURES.get(table.attrs["figure"])
    return next((drawing for column, drawing in BY_COLUMN.items() if column in table), None)
