"""The forest plot of the whole mixture, and the map of exposures by models."""

import pandas as pd

from lifecourse.jobs.mixture.wording import SHORT_NAMES
from lifecourse.plots.forest import forest
from lifecourse.plots.maps import heat_map
from lifecourse.plots.style import Figure


def overall(table: pd.DataFrame) -> Figure:
    return forest(_named(table, " "))


def by_exposure(table: pd.DataFrame) -> Figure:
    return heat_map(_named(table, "\n").dropna(subset="exposure"), across="model")


def _named(table: pd.DataFrame, gap: str) -> pd.DataFrame:
    """A model that cannot be trusted says so beside its name."""
    fault = table["failure"].map(lambda why: f"{gap}({'failed' if why else f'not{gap}converged'})")
    return table.assign(model=table["model"].map(SHORT_NAMES) + fault.mask(table["converged"], ""))
