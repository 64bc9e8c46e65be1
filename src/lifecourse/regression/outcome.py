"""The outcome of a formula, as numbers."""

from dataclasses import replace

import numpy as np

from lifecourse.data.design import Design
from lifecourse.data.factors import find_levels
from lifecourse.data.syntax import Expression, alias, parse
from lifecourse.data.table import Table
from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Floats

NON_EVENTS = frozenset({"no", "n", "false", "f", "control", "negative", "absent", "none", "never"})


def read_outcome(expression: Expression, table: Table, family: str) -> tuple[Floats, str | None]:
    """The values, and the level coded as 1 if the outcome is binary.

    With the family "auto", an outcome that takes two values is binary.
    """
    name = expression.text
    levels = find_levels(table, expression.variables[0]) if expression.aliased == alias(0) else None
    if levels is None:
        values = evaluate(expression, table)
        levels = [f"{value:g}" for value in np.unique(values)[:3]]
    elif len(levels) > 2:
        raise InputError(
            f"The outcome {name!r} holds text ({listed(levels)}). It must be numbers, or have "
            "just two levels."
        )
    else:
        if expression.variables[0].reference is None:
            levels.sort(key=lambda level: level.casefold() not in NON_EVENTS)
        values = (table.labels(expression.columns[0]) == levels[-1]).to_numpy(float)
        if family not in ("auto", "binary"):
            raise InputError(f"The outcome {name!r} holds text, so its family must be 'binary'.")
    if len(levels) < 2:
        raise InputError(f"The outcome {name!r} is constant, so there is nothing to explain.")
    if family == "binary" and len(levels) > 2:
        raise InputError(
            f"A binary outcome takes two values, but {name!r} takes {np.unique(values).size}, "
            f"such as {', '.join(levels)}. Recode it, or choose another family."
        )
    uncountable = (family == "count") & ((values < 0) | (values % 1 != 0))
    if uncountable.any():
        position = int(uncountable.argmax())
        raise InputError(
            f"{table.source}, row {table.frame.index[position]}: the outcome {name!r} is "
            f"{values[position]:g}, which is not a count. Correct it, or choose another family."
        )
    if len(levels) == 2 and family in ("auto", "binary"):
        return (values == values.max()).astype(float), levels[-1]
    return values, None


def evaluate(expression: Expression, table: Table) -> Floats:
    """One column, or one expression such as log(y)."""
    if expression.aliased == alias(0):
        return table.numbers(expression.columns[0])
    design = Design.learn(parse(f"0 + I({expression.text})"), table)
    if len(design.terms) != 1 or not expression.variables:
        raise InputError(
            f"The outcome {expression.text!r} must be one column or one expression, such as "
            "log(y) or I(a - b). Put an unusual name in `backticks`."
        )
    return replace(design, terms=[expression.text]).matrix(table)[:, 0]
