"""The one table of estimates behind every summary, CSV file, plot and report."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats
from lifecourse.sampling.diagnostics import diagnose


def summarise(
    keys: pd.DataFrame | dict[str, Any], draws: Floats | Iterable[Floats], level: float
) -> pd.DataFrame:
    """A row per key: posterior mean, SD, equal-tailed interval, bulk ESS and R-hat.

    `draws` is chains by draws by keys, whole or in consecutive pieces.
    """
    check_level(level)
    pieces = []
    for piece in [draws] if isinstance(draws, np.ndarray) else draws:
        diagnostics = diagnose(piece)
        checks = {"ess": diagnostics.ess_bulk, "r_hat": diagnostics.r_hat}
        pieces.append(describe(piece.reshape(-1, piece.shape[2]), level).assign(**checks))
    return pd.concat([pd.DataFrame(keys), pd.concat(pieces, ignore_index=True)], axis=1)


def describe(draws: Floats, level: float) -> pd.DataFrame:
    """The estimate, SD and interval of each column of draws."""
    series = np.sort(np.ascontiguousarray(draws.T), axis=1)
    lower, upper = np.quantile(series, [(1 - level) / 2, (1 + level) / 2], axis=1)
    sd = series.std(axis=1, ddof=1) if len(draws) > 1 else np.nan
    return pd.DataFrame({"estimate": series.mean(axis=1), "sd": sd, "lower": lower, "upper": upper})


def check_level(level: float) -> None:
    if not isinstance(level, int | float) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def excludes(table: pd.DataFrame, null: float = 0.0) -> pd.Series:
    """Whether each interval leaves out `null`."""
    return (table["lower"] > null) | (table["upper"] < null)


def null_values(table: pd.DataFrame) -> pd.Series:
    """Each row's value under no association: 1 for a ratio, and otherwise 0."""
    if "scale" in table:
        return table["scale"].str.endswith("ratio").astype(float)
    return pd.Series(table.attrs.get("null", 0.0), table.index)
