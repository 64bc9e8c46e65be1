"""Conditions and derived columns, worked out on a table. Nothing but `OPERATIONS` is ever run."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from lifecourse.data.codes import is_numeral, suspected_codes
from lifecourse.data.dates import Clock, holds_dates
from lifecourse.data.factors import check_levels
from lifecourse.data.grammar import Call, Column, Node, read_tree, walk
from lifecourse.data.labels import UNLABELLED
from lifecourse.data.operations import OPERATIONS, TESTS, Value, as_level, number
from lifecourse.data.table import Table
from lifecourse.errors import InputError, unknown
from lifecourse.numerics.arrays import Flags

OF_ALL_ROWS = ("mean", "median", "sd", "quantile", "min", "max", "sum", "scale", "center", "rank")
MAX_SHOWN = 50  # levels, past which they may be people's names
EPOCH, DAY = pd.Timestamp(0), pd.Timedelta(days=1)


def columns(text: str) -> list[str]:
    """Those that the expression names, once sure that it can be read."""
    try:
        nodes = list(walk(read_tree(text)))
    except RecursionError:
        raise InputError(f"{text[:40]!r}... is too long. Derive it in several steps.") from None
    for function in (node.function for node in nodes if isinstance(node, Call)):
        if function in OF_ALL_ROWS:
            raise InputError(
                f"In {text!r}, {function}() would depend on the other rows, and so change with new "
                "data. Write its value, or use rowMeans, rowSums, pmin or pmax across columns."
            )
        if function not in OPERATIONS:
            known = sorted(name for name in OPERATIONS if name[0].isalpha())
            raise unknown("function", function, known, repr(text))
    return list(dict.fromkeys(node.name for node in nodes if isinstance(node, Column)))


def evaluate(text: str, table: Table, repeating: bool = False) -> pd.Series:
    """A column of numbers or of categories. A condition gives 1, 0 or missing.

    When `repeating` it for new data, a level that they lack is no sign of a misspelling.
    """
    evaluation = _Evaluation(text, table, columns(text), repeating)
    found = evaluation.result(read_tree(text))
    evaluation.check_codes(found.notna().to_numpy())
    return found


def condition(text: str, table: Table) -> tuple[Flags, Flags]:
    """The rows where it is true, and those where a missing value leaves it undecided."""
    evaluation = _Evaluation(text, table, columns(text), table.accepted)
    if not evaluation.names:
        raise InputError(f"The condition {text!r} names no column. Write it like age >= 20.")
    found = evaluation.result(Call("&", (read_tree(text), 1.0))).to_numpy()
    evaluation.check_codes(found == 1)
    return found == 1, np.isnan(found)


@dataclass(frozen=True)
class _Evaluation:
    text: str
    table: Table
    names: list[str]
    may_lack_levels: bool

    def result(self, tree: Node) -> pd.Series:
        try:
            with np.errstate(all="ignore"):
                value = self.value(tree)
            if not isinstance(value, pd.Series | str):
                value = np.broadcast_to(number(value), len(self.table)).copy()
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            raise InputError(f"Cannot work out {self.text!r}: {error}.") from None
        return pd.Series(getattr(value, "array", value), self.table.frame.index)

    def value(self, node: Node) -> Value:
        match node:
            case Column(name):
                return self.column(name)
            case Call("is.na", (Column(name),)):  # of a non-detect or a stray word too
                return self.table.is_missing(name).astype(float)
            case Call(function, arguments, keywords):
                values = [self.value(each) for each in arguments]
                if function in (*TESTS, "%in%"):
                    values = [self.beside(*values), self.beside(*values[::-1])]
                options = {name.replace(".", "_"): self.value(each) for name, each in keywords}
                try:
                    return OPERATIONS[function](*values, **options)
                except (TypeError, OverflowError):
                    raise ValueError(f"{function}() cannot take these arguments") from None
        return node

    def column(self, name: str) -> Value:
        """Dates are days since 1970, so that their differences are days."""
        table = self.table
        if name not in table.names and re.search(rf"(=|\bin\b.*)\s*{re.escape(name)}", self.text):
            error = unknown("column", name, table.names, table.source)
            example = f"""'... == "{name}"'"""  # a shell removes the outer ones
            raise InputError(f"{error} If it is a level, put it in quotes, as in {example}.")
        column = table.column(name)
        if column.dtype.kind == "m":
            return (column / DAY).to_numpy(float)
        if column.dtype.kind != "M" and table.is_numeric(name):
            return table.trusting([name]).numbers(name)
        if holds_dates(table, name):
            dated = [(table, each) for each in self.names if holds_dates(table, each)]
            dates = Clock.of(name, "days", None, dated).dates(table, name)
            return ((dates - EPOCH) / DAY).to_numpy(float)
        labels = table.labels(name).reset_index(drop=True)
        if set(labels.dropna().drop_duplicates().str.lower()) <= {"true", "false"}:
            return (labels.str.lower() == "true").to_numpy(float, na_value=np.nan)
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = Table(column.cat.categories.to_frame(name=name), "").labels(name)
            return labels.astype(pd.CategoricalDtype(levels.dropna().unique(), column.cat.ordered))
        return labels

    def beside(self, value: Value, other: Value) -> Value:
        """What is compared with `other`: a quoted date as days, and a level only if it exists."""
        if isinstance(value, list):
            return [self.beside(each, other) for each in value]
        if isinstance(other, np.ndarray) and isinstance(value, str):
            if re.fullmatch(r"\d{4}-\d\d-\d\d", value):
                return (pd.Timestamp(value) - EPOCH) / DAY
            absent = not is_numeral(value) and (self.may_lack_levels or np.isnan(other).all())
            return {"true": 1.0, "false": 0.0}.get(value.lower(), np.inf if absent else value)
        if isinstance(other, pd.Series) and other.name and isinstance(value, str | float):
            levels, level = list(other.astype("category").cat.categories), as_level(value)
            numbered = isinstance(value, float) and all(map(is_numeral, levels))
            alike = [each for each in levels if each.casefold() == str(level).casefold()]
            check_levels(other.name, alike, f"Column {other.name!r} of {self.table.source}")
            if level not in [None, *levels] and not numbered and not self.may_lack_levels:
                shown = levels if len(levels) <= MAX_SHOWN else get_close_matches(level, levels)
                raise unknown("level", level, shown, f"column {other.name!r}")
        return value

    def check_codes(self, counted: Flags) -> None:
        """Refuse what looks like a code for no answer, unless the expression deals with it."""
        mentioned = {node for node in walk(read_tree(self.text)) if isinstance(node, float)}
        for name in self.names:
            if isinstance(self.table.column(name).dtype, pd.CategoricalDtype):
                levels = self.table.labels(name)[counted].dropna().unique()
                strays = [level for level in levels if level.endswith(UNLABELLED)]
                check_levels(name, strays, f"Column {name!r} of {self.table.source}")
            elif name not in self.table.declared and self.table.is_numeric(name):
                values = self.table.try_numbers(name)[0]
                if np.isin(values[counted], [*set(suspected_codes(values)) - mentioned]).any():
                    self.table.numbers(name)
