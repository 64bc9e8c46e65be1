"""The one table of estimates behind every summary, CSV file, plot and report."""

from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.intervals import check_level
from lifecourse.results.summarised import keep
from lifecourse.sampling.diagnostics import diagnose
from lifecourse.tables import null_values

# That effects are `per`.
UNITS = {"sd": "SD", "unit": "unit", "iqr": "interquartile range", "doubling": "doubling"}


class Quantities(NamedTuple):
    keys: pd.DataFrame
    draws: Floats  # draws by keys


def labelled(tables: Iterable[tuple[str, Quantities]]) -> tuple[list[str], Floats]:
    """Each quantity's name, such as "curve[pm25, 3]", and all their draws side by side."""
    tables = list(tables)
    names = [
        f"{name}[{', '.join(map(str, key))}]"
        for name, table in tables
        for key in table.keys.to_numpy(object).tolist()
    ]
    return names, np.hstack([table.draws for _, table in tables])


def summarise(
    keys: pd.DataFrame | dict[str, Any],
    draws: Floats | Iterable[Floats],
    level: float,
    ratios: bool = False,
    shrunk: bool = False,
) -> pd.DataFrame:
    """A row per key: posterior mean, SD, interval, bulk ESS and R-hat.

    `draws` is chains by draws by keys, whole or in consecutive pieces. The estimates and limits
    of `ratios` are those of their logs, exponentiated: a mean of ratios would be too large.
    """
    check_level(level)
    pieces = []
    for piece in [draws] if isinstance(draws, np.ndarray) else draws:
        diagnostics = diagnose(piece, tails=False)
        checks = {"ess": diagnostics.ess_bulk, "r_hat": diagnostics.r_hat}
        pooled = np.concatenate(list(piece))
        table = describe(pooled, level, shrunk)
        if ratios:
            table.update(np.exp(describe(np.log(pooled), level).drop(columns="sd")))
        pieces.append(table.assign(**checks))
    return pd.concat([pd.DataFrame(keys), pd.concat(pieces, ignore_index=True)], axis=1)


def describe(draws: Floats, level: float, shrunk: bool = False) -> pd.DataFrame:
    """The estimate, SD and interval of each column of draws."""
    series = np.sort(np.ascontiguousarray(draws.T), axis=1)
    lower, upper = _limits(series, level, shrunk)
    sd = series.std(axis=1, ddof=1) if len(draws) > 1 else np.nan
    columns = {"estimate": series.mean(axis=1), "sd": sd, "lower": lower, "upper": upper}
    return keep(draws, pd.DataFrame(columns))


def _limits(series: Floats, level: float, shrunk: bool) -> Floats:
    """Of sorted rows. The tails are equal, unless a sparse prior has `shrunk` the effects.

    Real effects are then missed mostly on the side away from zero. So that tail is cut, by up to
    half as the sign becomes certain.
    """
    tail = (1 - level) / 2
    if not shrunk:
        return np.quantile(series, [tail, 1 - tail], axis=1)
    cuts = tail * np.sign(series).mean(axis=1) / 2
    places = np.array([tail + cuts.clip(max=0), 1 - tail + cuts.clip(0)]) * (series.shape[1] - 1)
    rows = np.arange(len(series))
    below, above = (series[rows, near(places).astype(int)] for near in (np.floor, np.ceil))
    return np.asarray(below + places % 1 * (above - below))


def simultaneous_band(draws: Floats, level: float, shrunk: bool = False) -> Floats:
    """Lower and upper limits that hold every column of a draw at once, with probability `level`.

    They stretch the pointwise intervals about the medians, and so keep their skew.
    """
    series = np.sort(draws.T, axis=1)
    (lower, upper), median = _limits(series, level, shrunk), np.median(series, axis=1)
    reach = np.where(draws > median, upper - median, lower - median)
    stretches = np.divide(draws - median, reach, out=np.zeros(draws.shape), where=reach != 0)
    stretch = max(1.0, np.quantile(stretches.max(axis=1), level))
    return median + stretch * (np.array([lower, upper]) - median)


def check_per(per: str) -> None:
    if per not in UNITS:
        raise InputError(f"per must be one of {listed(UNITS)}, not {per!r}.")


def per_steps(
    per: str, exposures: Sequence[str], logged: Container[str], *, sd: Floats, iqr: Floats
) -> Floats:
    """The rise in each exposure, on the scale that was fitted, that an effect is `per`."""
    check_per(per)
    if per == "doubling" and (plain := [name for name in exposures if name not in logged]):
        raise InputError(
            f"per='doubling' needs logged exposures, and {listed(plain)} "
            f"{'were' if len(plain) > 1 else 'was'} not. Give the values as measured and use the "
            "cohort's log() (--log), or choose another per."
        )
    steps = {"sd": sd, "iqr": iqr, "unit": 1.0, "doubling": np.log(2)}
    return np.broadcast_to(steps[per], np.shape(sd)).astype(float)


def check_spread(per: str, tied: Sequence[str]) -> None:
    """`tied` are the exposures whose quartiles are equal, as where most values are undetected."""
    if per == "iqr" and tied:
        raise InputError(
            f"The interquartile range of {listed(tied)} is zero, so no effect can be per that. "
            "Choose another per, or leave it out."
        )


def excludes(table: pd.DataFrame, null: float = 0.0) -> pd.Series:
    """Whether each interval leaves out `null`."""
    return (table["lower"] > null) | (table["upper"] < null)


def key_columns(table: pd.DataFrame) -> list[str]:
    """Those that say what each row estimates."""
    return list(table.columns[: list(table.columns).index("estimate")])


def conclusions(table: pd.DataFrame) -> pd.Series:
    """Each row's sign where it is clear, and otherwise 0: by its own 5% test, band or interval."""
    null = null_values(table)
    if "p_value" in table:
        clear = table["p_value"] <= 0.05
    else:
        lower, upper = ("band_lower", "band_upper") if "band_lower" in table else ("lower", "upper")
        clear = (table[lower] > null) | (table[upper] < null)
    return np.sign(table["estimate"] - null).where(clear, 0).astype(int)
