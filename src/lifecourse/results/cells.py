"""A table as a paper prints it, or as a sentence: labels, and "estimate (lower, upper)"."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from lifecourse.labels import labels_of
from lifecourse.results.estimates import key_columns
from lifecourse.results.wording import formatted, limits, rounded
from lifecourse.tables import as_read, info, null_values

MAX_STATED = 12  # rows
UNPRINTED = ["sd", "ess", "r_hat", "per"]  # the interval, the verdict and the caption say these
COUNTS = ("n", "left_out", "remaining", "subjects", "visits", "detected", "missing")
HEADINGS = {
    "n": "N",
    "p_value": "P",
    "q_value": "Q",
    "band": "Simultaneous band",
    "icc": "Intraclass correlation",
    "vif": "Variance inflation",
    "sd_ratio": "SD ratio",
}
# How a sentence brings in each key of a row, if not by its name.
BEFORE = dict.fromkeys(("exposure", "exposures", "term", "outcome", "scale"), "") | {
    "period": "in period",
    "time": "at time",
    "times": "at time",
    "level": "",
    "modifier": "where",
    "reference": "against",
}


def cells(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text, under the headings that people read."""
    labels, table = labels_of(table), as_read(table)
    about, shown = info(table), labels.table(table)
    if "estimate" in table:
        shown = shown.drop(columns=UNPRINTED, errors="ignore")
    if "converged" in table and table["converged"].all():
        shown = shown.drop(columns="converged")
    plain, columns = formatted(shown), []
    keys = key_columns(table) if "estimate" in table else ["time"]
    for name, column in shown.items():
        stem, _, end = str(name).rpartition("_")
        both = {f"{stem}_lower".lstrip("_"), f"{stem}_upper".lstrip("_")} <= set(table)
        heading = HEADINGS.get(str(name)) or labels.names.get(str(name)) or _heading(str(name))
        if name == "estimate" and {"lower", "upper"} <= set(table):
            kind = "lower, upper" if "measurement" in table else f"{100 * about.level:g}% CI"
            heading = f"{_heading(about.measure or name)} ({kind})"
            texts = [_bracketed(*each) for each in _estimates(table)]
        elif {f"{name}_lower", f"{name}_upper"} <= set(table):
            heading += " (lower, upper)"
            texts = _with_limits(table, str(name))
        elif end in ("lower", "upper") and both and (stem or "estimate") in table:
            continue
        elif re.search(r"^[pq]_|p_value$", str(name)) and column.dtype == float:
            texts = [_p(value) for value in column]
        elif pd.api.types.is_bool_dtype(column):
            texts = ["" if pd.isna(value) else "yes" if value else "no" for value in column]
        elif name in COUNTS and pd.api.types.is_integer_dtype(column):
            texts = [f"{value:,}" for value in column]
        elif re.search(r"probability$|^prior$|percent", str(name)) and column.dtype == float:
            places = 1 if "percent" in str(name) else 2
            texts = ["" if pd.isna(value) else f"{value:.{places}f}" for value in column]
            texts = [{"1.00": ">0.99", "0.00": "<0.01"}.get(text, text) for text in texts]
        elif pd.api.types.is_float_dtype(column) and name not in keys:
            texts = [_number(value) for value in column]
        else:
            texts = list(plain[name])
        if any(texts):
            columns.append(pd.Series(texts, name=heading, dtype=object))
    return pd.concat(columns, axis=1) if columns else pd.DataFrame()


def leading_findings(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Those in the tables that were asked for."""
    return [
        stated(table.tail(about.requested).reset_index(drop=True))
        for table in tables.values()
        if (about := info(table)).requested and about.shown and not about.private
        if {"estimate", "lower", "upper"} <= set(table)
    ]


def stated(table: pd.DataFrame) -> str:
    """The finding in a table of estimates: its caption, then a line for each row."""
    clarity = (table["estimate"] - null_values(table)).abs() / table.get("sd", 1)
    labels, table = labels_of(table), as_read(table)
    about, lines = info(table), [f"{info(table).about}:"]
    if len(table) > MAX_STATED:
        lines = [f"{about.about}; the {MAX_STATED // 2} clearest of {len(table)}:"]
        table = table[table.index.isin(clarity.nlargest(MAX_STATED // 2).index)]
    keys = formatted(labels.table(table[key_columns(table)])).drop(columns="n", errors="ignore")
    rows, unit = (
        keys.to_dict("records") or [{}] * len(table),
        "%" * bool(about.measure and not about.null),
    )
    for key, numbers, row in zip(rows, _estimates(table), table.to_dict("records"), strict=True):
        estimate, lower, upper = (each + unit for each in numbers)
        size = f"{estimate} ({about.level:.0%} interval {lower} to {upper})"
        caution = f", far outside the data: {row['outside']}" if row.get("outside") else ""
        line = f"{_phrase(key)}: {size if numbers[0] else 'no estimate'}{caution}."
        lines.append(line.removeprefix(": "))
    return labels.text("\n".join(lines))


def _phrase(key: dict[Any, str]) -> str:
    if "modifier" in key:
        key = {name: each for name, each in key.items() if name != "modifier"} | {
            "level": f"where {key['modifier']} is {key['level']}"
        }
        key = dict(sorted(key.items(), key=lambda item: item[0] in ("level", "reference")))
    words = (f"{BEFORE.get(name, name.replace('_', ' '))} {key[name]}".strip() for name in key)
    return " ".join(words).replace("at time all", "at all times")


def _estimates(table: pd.DataFrame) -> list[list[str]]:
    """Each row's estimate and limits, rounded as the findings round them."""
    rows = table[["estimate", "lower", "upper"]].to_numpy(float)
    # The width of a reference range is not an error to round by.
    if "measurement" in table:
        return [[rounded(each, each / 30) for each in row] for row in rows]
    errors = table["sd"] if "sd" in table else [None] * len(table)
    return [
        limits(row, ratio=bool(null)) if null or sd is None else [rounded(x, sd) for x in row]
        for row, null, sd in zip(rows, null_values(table), errors, strict=True)
    ]


def _with_limits(table: pd.DataFrame, name: str) -> list[str]:
    three = table[[name, f"{name}_lower", f"{name}_upper"]]
    if name in ("start", "end") or not pd.api.types.is_float_dtype(table[name]):
        return [_bracketed(*row) for row in formatted(three).to_numpy()]
    return [_bracketed(*limits(row)) for row in three.to_numpy(float)]


def _bracketed(estimate: str, lower: str, upper: str) -> str:
    return f"{estimate} ({lower}, {upper})" if estimate and (lower or upper) else estimate


def _number(value: float) -> str:
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.{3 + (abs(value) > 1)}g}"


def _p(value: float) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.1e}" if 0 < value < 0.001 else f"{value:.{2 if value >= 0.1 else 3}f}"


def _heading(name: str) -> str:
    if re.fullmatch(r"p\d?[05]", name):
        return f"{name[1:]}th percentile"
    words = name.replace("p_value", "P").replace("_", " ")
    return words[:1].upper() + words[1:]
