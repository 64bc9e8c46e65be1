"""A paper's Table 1: each characteristic, in each group of subjects."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lifecourse.data.codes import suspected_codes, written
from lifecourse.data.dates import holds_dates
from lifecourse.data.table import FEW, Table
from lifecourse.data.times import natural_key
from lifecourse.description.means import Group
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats
from lifecourse.results.wording import rounded

MAX_LEVELS = 30
MAX_CODED = 5  # distinct whole numbers, that are shown one by one
COLUMNS = ["group", "characteristic", "level", "statistic", "n", "missing", "estimate", "sd"]
COLUMNS += ["lower", "upper", "spread", "p25", "p50", "p75", "summary"]


class Characteristic(NamedTuple):
    name: str
    values: Floats  # numbers, or places among the levels; NaN if missing
    levels: list[str] | None
    trusted: bool = True  # to hold no code for a missing value


def read_characteristic(table: Table, name: str, factor: bool = False) -> Characteristic:
    """Refused if it holds dates, or levels that would name people."""
    if table.is_numeric(name):
        values = table.trusting([name]).numbers(name)
        distinct = pd.unique(values[~np.isnan(values)])
        if not factor and (distinct.size > MAX_CODED or (distinct % 1).any()):
            return Characteristic(name, values, None, name in table.declared)
        labels = pd.Series(values).astype("category").cat.rename_categories(written)
    else:
        labels, column = table.labels(name), table.column(name)
        order = sorted(labels.dropna().unique(), key=natural_key)
        if isinstance(column.dtype, pd.CategoricalDtype):
            order = labels.iloc[np.argsort(column.cat.codes, kind="stable")].dropna().unique()
        labels = labels.astype(pd.CategoricalDtype(order))
    sizes = labels.value_counts()
    if len(sizes) > MAX_LEVELS or sizes.median() < FEW or (not factor and holds_dates(table, name)):
        raise InputError(
            f"Column {name!r} of {table.source} holds dates, or levels that are too many or too "
            "small to show, as they could identify people. Group them with recode or derive."
        )
    codes = labels.cat.codes.to_numpy()
    return Characteristic(name, np.where(codes < 0, np.nan, codes), list(labels.cat.categories))


def tabulate(characteristics: list[Characteristic], groups: Mapping[str, Group]) -> pd.DataFrame:
    """A row for each group's size, then for each characteristic or level of one in each group."""
    rows: list[dict[str, Any]] = [
        {"group": name, "characteristic": "N", "statistic": "count", "n": len(group)}
        | {"missing": 0, "summary": f"{len(group):,}"}
        for name, group in groups.items()
    ]
    for each in characteristics:
        found: list[dict[str, Any]] = []
        for name, group in groups.items():
            known = group.having(each.values)
            keys = {"group": name, "characteristic": each.name, "missing": len(group) - len(known)}
            found += [keys | row for row in (_levels if each.levels else _numbers)(each, known)]
        skewed = not each.levels and _is_skewed(found[0])
        rows += [row | {"summary": _summary(row, found[0], skewed)} for row in found]
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"n": "Int64"})
    return table.assign(level=table["level"].astype(object).fillna(""))


def _numbers(each: Characteristic, group: Group) -> Iterator[dict[str, Any]]:
    row = {"statistic": "mean", "n": len(group)}
    if not each.trusted and suspected_codes(each.values[group.rows]):
        group = group.take(np.zeros(len(group), bool))  # whose mean would be wrong
    yield row | group.mean(each.values) | group.quartiles(each.values)


def _levels(each: Characteristic, group: Group) -> Iterator[dict[str, Any]]:
    for place, level in enumerate(each.levels or ()):
        if each.levels == ["0", "1"] and level == "0":
            continue
        inside = each.values == place
        found = group.mean(100.0 * inside)
        found |= {end: np.clip(found[end], 0, 100) for end in ("lower", "upper")}
        count = inside[group.rows].sum() if len(group) >= FEW else None
        yield found | {"level": level, "statistic": "percent", "n": count, "spread": np.nan}


def _is_skewed(row: Mapping[str, float]) -> bool:
    """Whether the mean lies so far from the median that a paper would give the quartiles."""
    return abs(row["estimate"] - row["p50"]) > (row["p75"] - row["p25"]) / 3 > 0


def _summary(row: Mapping[str, Any], first: Mapping[str, float], skewed: bool) -> str:
    """Every group is rounded as the `first`."""
    if np.isnan(row["p50" if skewed else "estimate"]):
        return ""
    if row["statistic"] == "percent":
        return f"{row['n']:,} ({row['estimate']:.1f}%)"
    step = (first["p75"] - first["p25"] if skewed else first["spread"]) / 3
    low, middle, high, mean, spread = (
        rounded(row[name], step) for name in ("p25", "p50", "p75", "estimate", "spread")
    )
    return f"{middle} [{low}, {high}]" if skewed else f"{mean} ({spread})"
