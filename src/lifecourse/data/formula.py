"""A model's formula: its outcome, any times at risk, offset and strata, and its covariates."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from lifecourse.data.rcode import STRING
from lifecourse.data.syntax import LOGICAL, Expression, alias, parse
from lifecourse.errors import InputError

SURV = re.compile(r"(?:survival::)?Surv\s*\((.*)\)", re.DOTALL)
SPECIAL = re.compile(r"\s*(offset|strata|cluster)\s*\((.*)\)\s*", re.DOTALL)
SURV_ARGUMENTS = {"time": 0, "time2": 1, "event": 2}


class ModelFormula(NamedTuple):
    left: str  # as it was written
    right: str
    outcome: Expression  # for survival, the event
    times: list[Expression]  # none, the exit, or the entry and the exit
    covariates: Expression
    offsets: list[Expression]
    strata: list[Expression]

    @property
    def outcome_columns(self) -> list[str]:
        return _columns(*self.times, self.outcome)

    @property
    def columns(self) -> list[str]:
        return _columns(*self.times, self.outcome, self.covariates, *self.offsets, *self.strata)


def _columns(*expressions: Expression) -> list[str]:
    return list(dict.fromkeys(name for each in expressions for name in each.columns))


@lru_cache(maxsize=16)
def split_formula(formula: str) -> ModelFormula:
    sides = [side.strip() for side in _split(formula, "~", nested=True)]
    if len(sides) != 2 or not all(sides):
        raise InputError(
            f"The formula {formula!r} must look like 'outcome ~ age + sex', or 'outcome ~ 1' "
            "with no covariates."
        )
    left, right = sides
    special: dict[str, list[Expression]] = {"offset": [], "strata": []}
    terms = []
    for term in _split(right, "+"):
        if not (match := SPECIAL.fullmatch(term)) or not _balanced(match[2]):
            terms.append(term)
        elif match[1] == "cluster":
            raise InputError(
                f"Take {term.strip()} out of the formula, and give cluster={match[2].strip()!r} "
                "(--cluster)."
            )
        else:
            special[match[1]] += [_argument(each) for each in _split(match[2], ",")]
    *times, outcome = _outcome_parts(left)
    covariates = parse("+".join(terms).strip() or "1")
    return ModelFormula(left, right, outcome, times, covariates, *special.values())


def with_outcome(formula: str, column: str) -> str:
    """The formula for another outcome, which is transformed as the first was.

    A survival outcome has its event replaced, unless `column` is a whole Surv(...).
    """
    new = column if SURV.fullmatch(column) else quoted(column)
    if formula.lstrip().startswith("~"):
        return f"{new} {formula.lstrip()}"
    parts = split_formula(formula)
    if SURV.fullmatch(column):
        return f"{column} ~ {parts.right}"
    if len(parts.outcome.columns) != 1:
        raise InputError(
            f"The outcome {parts.outcome.text!r} must hold one column for others to replace."
        )
    old = re.escape(parts.outcome.columns[0])
    name = rf"""`{old}`|(?<![\w."']){old}(?![\w.("']|\s*=[^=])"""
    return f"{re.sub(name, lambda _: new, parts.left)} ~ {parts.right}"


def quoted(column: str) -> str:
    """As a formula names it."""
    plain = re.fullmatch(r"[^\W\d][\w.]*", column) and column not in LOGICAL
    return column if plain else f"`{column}`"


def formula_columns(formula: str, *others: str | None) -> list[str]:
    """The columns that a formula names, then any `others` that are given."""
    return list(dict.fromkeys([*split_formula(formula).columns, *filter(None, others)]))


def _outcome_parts(left: str) -> list[Expression]:
    if not (match := SURV.fullmatch(left)):
        return [parse(left)]
    named, unnamed = {}, []
    for argument in _split(match[1], ","):
        if given := re.fullmatch(r"\s*(\w+)\s*=(?!=)(.*)", argument, re.DOTALL):
            named[SURV_ARGUMENTS.get(given[1], -1)] = given[2]
        else:
            unnamed.append(argument)
    free = [place for place in range(3) if place not in named]
    if -1 in named or len(named) + len(unnamed) not in (2, 3):
        raise InputError(f"{left!r} must be Surv(time, event), or Surv(entry, exit, event).")
    placed = sorted([*named.items(), *zip(free, unnamed, strict=False)])
    return [_argument(part) for _, part in placed]


def _argument(text: str) -> Expression:
    """Within a call, as within I(...), the operators are those of arithmetic."""
    found = parse(f"I({text})")
    return (
        parse(text.strip())
        if found.aliased.replace(" ", "") == f"I({alias(0)})"
        else replace(found, text=text.strip())
    )


def _depths(text: str) -> Iterator[tuple[str, int]]:
    """Each character and its depth in brackets, with those of quoted text hidden."""
    depth = 0
    for letter in re.sub(rf"{STRING}|`[^`]+`", lambda match: "_" * len(match[0]), text):
        depth += (letter in "({[") - (letter in ")}]")
        yield letter, depth


def _balanced(text: str) -> bool:
    return all(depth >= 0 for _, depth in _depths(text))


def _split(text: str, mark: str, nested: bool = False) -> list[str]:
    """At each mark outside quotes and, unless `nested`, outside brackets."""
    marks = enumerate(_depths(text))
    cuts = [place for place, (letter, depth) in marks if letter == mark and (nested or not depth)]
    return [text[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(text)], strict=True)]
