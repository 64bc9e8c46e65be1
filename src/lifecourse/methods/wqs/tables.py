"""The pieces of the three models' tables."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from lifecourse.data.times import natural_key
from lifecourse.data.units import to_measured
from lifecourse.results.fit import Fit
from lifecourse.tables import captioned, key_table


def by_name(exposures: Iterable[str]) -> list[str]:
    """The order of exposures in every fit, so that a file's own order changes no resample."""
    return sorted(sorted(exposures), key=natural_key)


def cut_point_table(fit: Fit) -> pd.DataFrame:
    cuts, names = fit.arrays["cuts"], fit.facts["exposures"]
    logged = np.isin(names, fit.facts.get("logged", []))
    table = key_table(exposure=names, score=range(1, cuts.shape[1] + 1))
    about = "A value earns the highest score whose cut point it is above, and otherwise 0"
    if "earlier" in fit.facts:
        about += ". Those of logged exposures are logs" * bool(logged.any())
    else:
        cuts = to_measured(cuts, logged[:, None])
    return captioned(table.assign(above=cuts.ravel()), about, shown=cuts.size <= 30)
