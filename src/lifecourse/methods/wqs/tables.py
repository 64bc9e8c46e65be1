"""The pieces of the three models' tables."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from lifecourse.data.times import natural_key


def by_name(exposures: Iterable[str]) -> list[str]:
    """The order of exposures in every fit, so that a file's own order changes no resample."""
    return sorted(sorted(exposures), key=natural_key)


def keys(**levels: Any) -> pd.DataFrame:
    """Every combination, with the last varying fastest."""
    return pd.MultiIndex.from_product([*levels.values()], names=[*levels]).to_frame(index=False)
