"""The figure of the signed weights."""

import pandas as pd

from lifecourse.plots.forest import forest
from lifecourse.plots.style import Figure


def weights(table: pd.DataFrame) -> Figure:
    """An exposure's side of zero shows its direction."""
    return forest(table.drop(columns="direction"))
