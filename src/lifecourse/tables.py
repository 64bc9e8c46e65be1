"""What a table says of itself, for its summary, its figure and the report."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# From a table and its `figure_options` to a figure. A `partial` gives those, which must be JSON.
Drawing = Callable[..., Any]
INDENT = "\N{NO-BREAK SPACE}" * 3
ESTIMATES = ["estimate", "lower", "upper", "band_lower", "band_upper", "step", "masked"]


class Narrative(NamedTuple):
    """What a report says of a job of many fits, whose whole result is one table."""

    title: str
    lines: list[str]  # on the data
    findings: list[str]
    methods: str
    verdict: str
    converged: bool
    seed: int | None


class Reading(NamedTuple):
    """How people read estimates that are logs."""

    name: str  # such as "odds ratio"
    about: str  # the caption, for those
    base: float
    percent: bool


@dataclass(frozen=True)
class TableInfo:
    """It is kept in the table's `attrs` as plain JSON, which pandas copies, compares and saves."""

    about: str = ""  # the caption
    title: str = ""  # a shorter one
    figure: str | None = "plots.forest:forest"
    figure_options: dict[str, Any] = field(default_factory=dict)
    level: float = 0.95  # of the intervals
    null: float = 0.0  # the estimate under no association
    shown: bool = True  # False if only its figure makes it readable
    private: bool = False  # it is about subjects, and stays out of the report
    requested: int = 0  # how many of its last rows the user asked for; they lead the findings
    p_value: float | None = None  # of the table as a whole
    narrative: Narrative | None = None
    reading: Reading | None = None
    measure: str = ""  # what the estimates are, if a reading has made them ratios or percents
    across: str | None = None  # a column whose values each get a printed column, of `summary`
    labels: str = ""  # the fit's `Labels`


DEFAULTS = vars(TableInfo())


def info(table: pd.DataFrame) -> TableInfo:
    return TableInfo(**{name: table.attrs[name] for name in DEFAULTS if name in table.attrs})


def captioned(
    table: pd.DataFrame, about: str, figure: Drawing | None = None, **fields: Any
) -> pd.DataFrame:
    """Describe the table afresh: its caption, its drawing, and other `fields` of `TableInfo`."""
    table.attrs = {}
    return amended(table, about=about, figure=figure, **fields)


def amended(table: pd.DataFrame, **fields: Any) -> pd.DataFrame:
    """Change some `fields` of the table's `TableInfo`, in place."""
    if isinstance(drawing := fields.get("figure"), partial):
        fields["figure_options"], drawing = drawing.keywords, drawing.func
    if drawing:
        fields["figure"] = f"{drawing.__module__.removeprefix('lifecourse.')}:{drawing.__name__}"
    changed = vars(replace(info(table), **fields))
    table.attrs = {name: value for name, value in changed.items() if value != DEFAULTS[name]}
    return table


def as_read(table: pd.DataFrame) -> pd.DataFrame:
    """With ratios or percent differences in place of estimates that are logs."""
    if (across := info(table).across) and {across, "summary"} <= set(table):
        return _side_by_side(table, across)
    if not (reading := info(table).reading):
        return table
    name, about, base, percent = reading
    table = table.drop(columns=table.filter(regex="^(ratio|percent)(_lower|_upper)?$").columns)
    if "term" in table:
        table = table[table["term"] != "Intercept"]  # which compares nothing
    with np.errstate(over="ignore"):
        ratios = base ** table.filter(ESTIMATES).astype(float)
    table = table.assign(**(100 * (ratios - 1) if percent else ratios))
    table = table.drop(columns="sd", errors="ignore")
    return amended(table, about=about, reading=None, measure=name, null=float(not percent))


def _side_by_side(table: pd.DataFrame, across: str) -> pd.DataFrame:
    """Table 1 as papers print it: under each characteristic, its levels and its count of gaps."""
    rows: list[tuple[str, dict[str, str]]] = []
    for name, part in table.groupby("characteristic", sort=False):
        lines = {
            level: dict(zip(each[across], each["summary"], strict=True))
            for level, each in part.groupby("level", sort=False)
        }
        if part["missing"].any():
            lines["(missing)"] = dict(
                zip(part[across], map("{:,}".format, part["missing"]), strict=True)
            )
        rows.append((name, lines.pop("", {})))
        rows += [(f"{INDENT}{level}", cells) for level, cells in lines.items()]
    groups = list(table[across].unique())
    wide = pd.DataFrame(
        [[name, *(cells.get(group, "") for group in groups)] for name, cells in rows],
        columns=["characteristic", *groups],
    )
    wide.attrs = table.attrs
    return amended(wide, across=None)


def key_table(**levels: Any) -> pd.DataFrame:
    """Every combination of these key columns' values, with the last varying fastest."""
    return pd.MultiIndex.from_product([*levels.values()], names=[*levels]).to_frame(index=False)


def null_values(table: pd.DataFrame) -> pd.Series:
    """Each row's value under no association: 1 for a ratio, and otherwise 0."""
    if "scale" in table:
        return table["scale"].str.endswith("ratio").astype(float)
    return pd.Series(info(table).null, table.index)
