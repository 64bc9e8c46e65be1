"""One table from the same table of several imputations."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_integer_dtype, is_numeric_dtype, is_string_dtype
from scipy.special import ndtri, stdtridf

from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.regression.intervals import q_values, t_multiplier, t_p_values
from lifecourse.regression.pooling import pool_p_values, rubin
from lifecourse.results.estimates import describe
from lifecourse.results.summarised import Summarised
from lifecourse.tables import amended, info

ESTIMATES = ["estimate", "sd", "lower", "upper"]
NORMAL = 1e7  # degrees of freedom, past which an interval is taken as normal

Stacked = Mapping[str, Floats]  # each numeric column, as imputations by rows


def pool_tables(
    tables: Sequence[pd.DataFrame], level: float, draws: Sequence[Summarised] = ()
) -> pd.DataFrame:
    """Rows are matched by their keys. `draws` are those that each table was made from."""
    aligned, lost = _aligned(tables)
    table = aligned[0].copy()
    table.attrs = tables[0].attrs
    numeric = [name for name in table if _is_number(table[name])]
    each = {
        name: np.array([t[name].to_numpy(float, na_value=np.nan) for t in aligned])
        for name in numeric
    }
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        for name in table:
            if not all(table[name].equals(other[name]) for other in aligned[1:]):
                table[name] = _typical(name, [other[name] for other in aligned], each)
        if set(ESTIMATES) <= each.keys():
            table = table.assign(**_estimates(each, level, draws))
            table = table.assign(**_consequences(table, each))
    if lost:
        note = f"Rows that only some imputations have are left out: {lost}"
        amended(table, about=f"{info(table).about.rstrip('.')}. {note}")
    return _reordered(table, tables)


def _is_number(column: pd.Series) -> bool:
    return is_numeric_dtype(column) and not is_bool_dtype(column)


def _keys(tables: Sequence[pd.DataFrame]) -> list[str]:
    """The leading columns of labels, and of numbers that are the same in each table."""
    found = []
    for name in tables[0]:
        columns = [table[name] for table in tables]
        if name == "estimate" or is_bool_dtype(columns[0]):
            break
        if _is_number(columns[0]) and len({frozenset(each.dropna()) for each in columns}) > 1:
            break
        found.append(name)
    return found


def _aligned(tables: Sequence[pd.DataFrame]) -> tuple[list[pd.DataFrame], int]:
    """The rows that all have, in the first one's order, and the number of the others."""
    columns = [name for name in tables[0] if all(name in table for table in tables)]
    # Without their attrs, which pandas would copy at every step.
    tables = [pd.DataFrame(table)[columns].reset_index(drop=True) for table in tables]
    _label_alike(tables)
    keys = _keys(tables)
    if all(table[keys].equals(tables[0][keys]) for table in tables):
        return tables, 0
    labels = []
    for table in tables:
        text = table[keys].astype(str).assign(**{"": ""})
        repeat = text.groupby(list(text), dropna=False).cumcount()
        labels.append(pd.MultiIndex.from_frame(text.assign(**{"": repeat})))
    shared = labels[0][np.all([labels[0].isin(each) for each in labels], axis=0)]
    rows = [table.iloc[own.get_indexer(shared)] for table, own in zip(tables, labels, strict=True)]
    lost = len(set().union(*labels)) - len(shared)
    return [table.reset_index(drop=True) for table in rows], lost


def _label_alike(tables: Sequence[pd.DataFrame]) -> None:
    """An imputed modifier's quartiles differ a little each time. Give every table their means."""
    if "modifier" not in tables[0] or not is_string_dtype(tables[0].get("level")):
        return
    if len({tuple(pd.factorize(table["level"])[0]) for table in tables}) > 1:
        return  # they differ in more than their labels
    for name in tables[0].columns.intersection(["level", "reference"]):
        labels = pd.concat([table[name] for table in tables], axis=1, ignore_index=True)
        moved = labels[labels.ne(labels[0], axis=0).any(axis=1)]
        numbers = moved.apply(pd.to_numeric, errors="coerce").astype(float)
        means = numbers.mean(axis=1, skipna=False).dropna()
        for table in tables if len(means) else ():
            table.loc[means.index, name] = means.map("{:g}".format)


def _typical(name: str, columns: list[pd.Series], each: Stacked) -> pd.Series | Floats:
    """Of a column that differs between imputations."""
    if name not in each:
        commonest = pd.concat(columns, axis=1).astype(object).mode(axis=1, dropna=False)[0]
        return commonest.astype(columns[0].dtype)
    values = each[name]
    if name.startswith("ess"):
        return values.sum(axis=0)
    if name == "r_hat":
        return values.max(axis=0)
    if name.startswith("p_") or name.endswith("p_value"):
        return pool_p_values(values)
    if name == "bayes_factor":  # averaged as a probability, at even prior odds
        return (1 / (1 + 1 / values)).mean(axis=0) / (1 / (1 + values)).mean(axis=0)
    mean = values.mean(axis=0)
    return mean.round().astype(int) if all(map(is_integer_dtype, columns)) else mean


def _estimates(each: Stacked, level: float, draws: Sequence[Summarised]) -> dict[str, Floats]:
    """By the pooled draws, or else by Rubin's rules.

    Those widen an interval that is not Student's, but not beyond the imputations' own limits.
    """
    estimate, sd, lower, upper = (each[name] for name in ESTIMATES)
    df, student = _degrees_of_freedom(each, level)
    mean, total, pooled_df, between, information = rubin(
        estimate, sd, np.where(student, df, np.inf)
    )
    multiplier = t_multiplier(level, pooled_df)
    found = {"estimate": mean, "sd": total, "missing_information": information}
    for name, side, limits in (("lower", -1, lower), ("upper", 1, upper)):
        reach = (side * (limits - estimate)).mean(axis=0)
        widened = mean + side * np.sign(reach) * np.sqrt(reach**2 + multiplier**2 * between)
        widened = np.clip(widened, limits.min(axis=0), limits.max(axis=0))
        found[name] = np.where(student, mean + side * multiplier * total, widened)
    if "p_value" in each:
        tested = t_p_values(np.abs(mean) / total, pooled_df)
        own = np.isclose(each["p_value"], t_p_values(np.abs(estimate) / sd, df), 1e-3, 1e-300)
        found["p_value"] = np.where(student & own.all(0), tested, pool_p_values(each["p_value"]))
    if "df" in each:
        found["df"] = np.where(student, pooled_df, each["df"].min(axis=0))
    rows, pooled = _pooled_draws(each, draws)
    if rows:
        for name, values in describe(pooled, level)[["sd", "lower", "upper"]].items():
            found[str(name)] = found[str(name)].copy()
            found[str(name)][rows] = values
    return found


def _degrees_of_freedom(each: Stacked, level: float) -> tuple[Floats, Flags]:
    """Those that each interval implies, and the rows whose intervals are Student's."""
    estimate, sd, lower, upper = (each[name] for name in ESTIMATES)
    multiplier, normal = (upper - lower) / (2 * sd), ndtri((1 + level) / 2)
    student = np.isclose((upper - estimate) / sd, multiplier, 1e-6) & (multiplier > normal - 1e-6)
    student &= np.isfinite(multiplier)
    df, heavy = np.full(sd.shape, np.inf), student & (multiplier > t_multiplier(level, NORMAL))
    distinct, places = np.unique(multiplier[heavy].round(11), return_inverse=True)
    df[heavy] = stdtridf((1 + level) / 2, distinct)[places]
    return df, student.all(axis=0)


def _pooled_draws(each: Stacked, draws: Sequence[Summarised]) -> tuple[list[int], Floats]:
    """The rows whose draws are known, and those draws, with each imputation weighing the same."""
    rows, pooled = [], []
    for row in range(each["sd"].shape[1] if draws else 0):
        series = [
            own.find(each["sd"][k, row], each["upper"][k, row]) for k, own in enumerate(draws)
        ]
        if all(each is not None for each in series):
            rows.append(row)
            pooled.append(series)
    if not rows:
        return rows, np.empty(0)
    parts = [np.array(part).T for part in zip(*pooled, strict=True)]
    return rows, np.concatenate([evenly(part, max(map(len, parts))) for part in parts])


def evenly(draws: Floats, count: int) -> Floats:
    """So many along the first axis, by dropping or repeating evenly spaced ones."""
    return draws[((np.arange(count) + 0.5) * len(draws) / count).astype(int)]


def _consequences(table: pd.DataFrame, each: Stacked) -> dict[str, Floats]:
    """The columns that follow from the estimates and their intervals."""
    found, estimate = {}, table["estimate"].to_numpy()
    for side in ("lower", "upper"):
        if (band := f"band_{side}") in each:
            reaches = ((each[name] - each["estimate"]).mean(axis=0) for name in (band, side))
            stretch = np.fmax(np.divide(*reaches), 1)
            widened = estimate + stretch * (table[side].to_numpy() - estimate)
            found[band] = np.where(np.isfinite(stretch), widened, table[band])
    base = reading[2] if (reading := info(table).reading) else np.e
    for name, end in {"estimate": "", "lower": "_lower", "upper": "_upper"}.items():
        if np.allclose(each.get(f"ratio{end}", -1), base ** each[name], equal_nan=True):
            ratios = base ** table[name].to_numpy()
            both = {f"ratio{end}": ratios, f"percent{end}": 100 * (ratios - 1)}
            found |= {column: values for column, values in both.items() if column in each}
    if "q_value" in each and "p_value" in each:
        found["q_value"] = q_values(table["p_value"]).to_numpy()
    return found


def _reordered(table: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Largest first within each group, if that is how each imputation's rows were put in order."""
    keys = _keys(tables)
    size = next((name for name in ("estimate", "probability") if name in table), None)
    if not keys or size is None or all(each[keys].equals(tables[0][keys]) for each in tables):
        return table
    groups = table.groupby(keys[:-1], sort=False, dropna=False).ngroup() if keys[:-1] else 0
    order = table[[size]].assign(group=groups).sort_values(["group", size], ascending=[True, False])
    return table.loc[order.index].reset_index(drop=True)
