"""Ratios in a table whose rows are effects on different outcomes."""

import numpy as np
import pandas as pd

from lifecourse.labels import Labels
from lifecourse.results.scales import EffectScale


def with_ratios(table: pd.DataFrame, key: str) -> pd.DataFrame:
    """Add the ratios of the rows whose outcome, in the column `key`, is a log. Others are blank."""
    effects = table[table["term"] != "Intercept"] if "term" in table else table
    parts = [
        EffectScale.of(str(outcome), "gaussian", None, Labels()).apply(rows)
        for outcome, rows in effects.groupby(key)
    ]
    added = pd.concat([table[:0], *parts]).drop(columns=table.columns).reindex(table.index)
    return table.assign(**{name: np.asarray(added[name], float) for name in added})
