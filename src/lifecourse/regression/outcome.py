"""The outcome of a formula, as numbers, with its offset and its times at risk."""

import re
from collections.abc import Container, Sequence

import numpy as np
import pandas as pd

from lifecourse.data.dates import holds_dates
from lifecourse.data.design import Design
from lifecourse.data.factors import find_levels
from lifecourse.data.formula import ModelFormula
from lifecourse.data.syntax import Expression, alias, parse
from lifecourse.data.table import Table
from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.numerics.groups import combinations
from lifecourse.options import is_number
from lifecourse.regression.cox import FollowUp
from lifecourse.regression.families import FAMILIES, Response

NON_EVENTS = frozenset(
    {"no", "n", "false", "f", "control", "negative", "absent", "none", "never"}
    | {"censored", "alive", "living", "survived", "no event"}
)
# Words in the label of an event, and those that deny it, as in "not dead" or "event-free".
EVENTS = frozenset({"1", "true", "t", "yes", "y", "event", "dead", "death", "died", "deceased"})
DENIALS = NON_EVENTS | {"0", "not", "non", "free", "censor"}
MAX_OFFSET_RANGE = 50  # on the log scale

Times = float | Sequence[float] | None


def choose_family(formula: ModelFormula, asked: str, offered: Container[str], model: str) -> str:
    """The family that the formula calls for, or else the one asked for."""
    needed = "survival" if formula.times else "count" if formula.offsets else asked
    cause = "Surv(...)" if formula.times else "offset(...)"
    if needed not in offered:
        raise InputError(f"{model} takes no {needed} outcome, so its formula cannot hold {cause}.")
    if asked not in ("auto", needed):
        raise InputError(f"{cause} goes with family={needed!r}, not {asked!r}. Change one of them.")
    if formula.times and formula.offsets:
        raise InputError("A survival outcome takes no offset(...): Surv(...) has the time at risk.")
    if not formula.times and (asked == "survival" or formula.strata):
        raise InputError(
            "A survival outcome is written Surv(time, event), and only that takes strata(...). "
            "For a survey's strata, give strata= (--strata)."
        )
    return needed


def read_response(
    formula: ModelFormula, table: Table, family: str, weights: Floats
) -> tuple[Response, str | None]:
    """The response, and the level coded as 1 if the outcome is binary or an event."""
    event: str | None
    if family == "survival":
        values, event = _read_events(formula.outcome, table)
    else:
        values, event = read_outcome(formula.outcome, table, family)
        family = "binary" if event else family.replace("auto", "gaussian")
    given = read_offset(formula, table), read_follow_up(formula, table)
    return Response(FAMILIES[family], values, weights, *given), event


def read_new_response(
    formula: ModelFormula, table: Table, family: str, event: str | None
) -> Response:
    """Of any rows, however few, coded as a fit with this family and event coded its own."""
    outcome = formula.outcome
    if event is None:
        values = evaluate(outcome, table)
    elif outcome.aliased == alias(0) and find_levels(table, outcome.variables[0]):
        values = (table.labels(outcome.columns[0]) == event).to_numpy(float)
    else:
        values = 1.0 * np.array([f"{value:g}" == event for value in evaluate(outcome, table)])
    given = read_offset(formula, table), read_follow_up(formula, table)
    return Response(FAMILIES[family], values, np.ones(values.size), *given)


def survival_times(times: Times, end: float) -> Floats:
    """Those to predict survival to; by default the `end` of follow-up."""
    listed = [end] if times is None else np.ravel(np.array(times, object)).tolist()
    if not listed or not all(is_number(t) and 0 <= t <= end * (1 + 1e-9) for t in listed):
        raise InputError(
            f"times must be numbers from 0 to {end:g}, the end of follow-up, not {times!r}."
        )
    return np.array(listed, float)


def read_offset(formula: ModelFormula, table: Table) -> Floats | None:
    if not formula.offsets:
        return None
    offset = np.sum([evaluate(each, table) for each in formula.offsets], axis=0)
    if np.ptp(offset) > MAX_OFFSET_RANGE:
        raise InputError(
            f"{table.source}, row {table.frame.index[offset.argmax()]}: the offset is "
            f"{offset.max():g}, which is no log. Write offset(log({formula.offsets[0].text}))."
        )
    return offset


def read_follow_up(formula: ModelFormula, table: Table) -> FollowUp | None:
    if not formula.times:
        return None
    if dated := [
        name for each in formula.times for name in each.columns if holds_dates(table, name)
    ]:
        raise InputError(
            f"Column {dated[0]!r} of {table.source} holds dates, and Surv(...) takes numbers. "
            "Subtract one date from another to count the days, as in "
            "lc.read_table(..., derive={'days': 'end - start'}) (--derive)."
        )
    *entry, exit = times = [evaluate(each, table) for each in formula.times]
    faults = [
        (values < 0, f"the time {each.text!r} is negative")
        for each, values in zip(formula.times, times, strict=True)
    ]
    if entry:
        first, last = (each.text for each in formula.times)
        faults.append((exit <= entry[0], f"the exit {last!r} is not after the entry {first!r}"))
    for wrong, fault in faults:
        if wrong.any():
            raise InputError(
                f"{table.source}, row {table.frame.index[wrong.argmax()]}: {fault}. Correct it, or "
                "leave such rows out with subset= (--subset)."
            )
    codes = [pd.factorize(_labels(each, table), sort=True)[0] for each in formula.strata]
    strata = combinations(codes, len(table))[0] if codes else None
    return FollowUp(entry[0] if entry else None, exit, strata)


def _labels(expression: Expression, table: Table) -> Floats | pd.Series:
    plain = expression.aliased == alias(0)
    return table.labels(expression.columns[0]) if plain else evaluate(expression, table)


def _read_events(expression: Expression, table: Table) -> tuple[Floats, str]:
    """Everyone may have the event, but not no one."""
    cells = pd.Series(np.asarray(_labels(expression, table)))
    kinds = sorted(f"{each:g}" if isinstance(each, float) else each for each in cells.unique())
    if len(kinds) > 2:
        row = table.frame.index[cells.drop_duplicates().index[2]]
        raise InputError(
            f"{table.source}, row {row}: the event {expression.text!r} takes a third value (it has "
            f"{listed(kinds)}). Say which is the event, as in Surv(time, {expression.text} == "
            f"{kinds[-1] if kinds[-1].isdigit() else repr(kinds[-1])})."
        )
    if len(kinds) == 2:
        values, event = read_outcome(expression, table, "binary")
        numbered = pd.to_numeric(pd.Series(kinds), errors="coerce").notna().all()
        if numbered or expression.variables[0].reference is not None:
            return values, str(event)
        other = kinds[kinds[0] == event]
        if not (lead := _eventful(str(event)) - _eventful(other)):
            raise InputError(
                f"The event {expression.text!r} is {kinds[0]!r} or {kinds[1]!r}. Say which is the "
                f"event, as in Surv(time, {expression.text} == {kinds[0]!r})."
            )
        return (values, str(event)) if lead > 0 else (1 - values, other)
    if _eventful(kinds[0]) < 1:
        raise InputError(
            f"{table.source} has no events: {expression.text!r} is {kinds[0]} in every row "
            f"analysed, from row {table.frame.index[0]} on. Check its coding."
        )
    return np.ones(len(table)), kinds[0]


def check_not_all_censored(event: Expression, table: Table, used: Flags) -> None:
    """Where events are coded 1 and 2, rows that all have a 1 have no events, not all."""
    codes = table.try_numbers(event.columns[0])[0] if event.aliased == alias(0) else np.empty(0)
    if set(codes[~np.isnan(codes)]) == {1, 2} and (codes[used] == 1).all():
        raise InputError(
            f"{table.source} has no events among the subjects analysed: {event.text!r} is coded 1 "
            f"or 2, and they all have 1. If that is the event, write {event.text} == 1."
        )


def _eventful(label: str) -> int:
    """1 if it names an event, -1 if it names the lack of one, and 0 if it could be either."""
    words = set(re.split(r"[\W_]+", label.casefold()))
    return -1 if words & DENIALS else int(bool(words & EVENTS))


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
    design.terms[0] = expression.text  # for any message
    return design.matrix(table)[:, 0]
