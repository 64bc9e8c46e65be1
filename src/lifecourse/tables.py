"""What a table says of itself, for its summary, its figure and the report."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

# From a table and its `figure_options` to a figure. A `partial` gives those, which must be JSON.
Drawing = Callable[..., Any]


class Narrative(NamedTuple):
    """What a report says of a job of many fits, whose whole result is one table."""

    title: str
    lines: list[str]  # on the data
    findings: list[str]
    methods: str
    verdict: str
    converged: bool
    seed: int | None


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
    p_value: float | None = None  # of the table as a whole
    narrative: Narrative | None = None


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


def key_table(**levels: Any) -> pd.DataFrame:
    """Every combination of these key columns' values, with the last varying fastest."""
    return pd.MultiIndex.from_product([*levels.values()], names=[*levels]).to_frame(index=False)


def null_values(table: pd.DataFrame) -> pd.Series:
    """Each row's value under no association: 1 for a ratio, and otherwise 0."""
    if "scale" in table:
        return table["scale"].str.endswith("ratio").astype(float)
    return pd.Series(info(table).null, table.index)
