"""The figure that sets the factor model beside the data."""

import pandas as pd

from lifecourse.labels import labels_of
from lifecourse.plots.maps import correlation_map
from lifecourse.plots.style import Figure, labels, new_figure


def correlation_maps(table: pd.DataFrame) -> Figure:
    """Observed correlations beside the model's."""
    first, second = (labels(table[[f"exposure_{side}", f"time_{side}"]]) for side in "12")
    cells = pd.Index(dict.fromkeys(first + second))
    rows, columns = cells.get_indexer(first), cells.get_indexer(second)
    exposures = pd.unique(table[["exposure_1", "exposure_2"]].to_numpy().ravel("F"))
    figure = new_figure(3.6)
    pair = figure.subplots(1, 2, sharey=True)
    for axes, name in zip(pair, ("observed", "implied"), strict=True):
        image = correlation_map(
            axes, rows, columns, table[name], [*map(labels_of(table).of, exposures)], 20
        )
        axes.set_title(name.capitalize())
    figure.colorbar(
        image, ax=pair, label="Correlation (times run within each exposure)", shrink=0.9
    )
    return figure
