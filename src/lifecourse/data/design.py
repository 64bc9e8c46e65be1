"""Design matrices from formulas, repeatable on new rows."""

import ast
import json
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelMatrix, ModelSpec
from formulaic.errors import FormulaicError

from lifecourse.data.factors import find_levels, read_variable
from lifecourse.data.functions import CONTEXT
from lifecourse.data.rcode import AS_NUMBER, compared_with_text, counting, in_calls
from lifecourse.data.syntax import Expression, alias, parse
from lifecourse.data.table import FEW, Table
from lifecourse.errors import InputError, listed, unknown
from lifecourse.numerics.arrays import Floats
from lifecourse.settings import MAX_BYTES

MAX_TERMS = 2_000
BASES = ("bs", "cr", "ns", "poly")  # which make several columns


@dataclass(frozen=True)
class Design:
    """A formula's terms with all that was learned from the data, such as levels and knots."""

    expression: Expression
    levels: list[list[str] | None]  # per variable; None for a number
    state: dict[str, Any]
    terms: list[str]
    counts: bool = True  # in a sum of comparisons; fits saved in formats 1 and 2 took it as "or"

    @classmethod
    def learn(cls, expression: Expression, table: Table) -> "Design":
        levels = [find_levels(table, variable) for variable in expression.variables]
        draft = cls(expression, levels, {}, [])
        draft._check_terms(table)
        matrix = draft._evaluate(table)
        terms = [expression.restore(name) for name in matrix.model_spec.column_names]
        state = json.dumps(matrix.model_spec.transform_state, default=lambda each: each.tolist())
        learned = cls(expression, levels, json.loads(state), terms)
        table.memo["design"] = learned, matrix  # which is usually asked for next
        return learned

    def matrix(self, table: Table) -> Floats:
        """Rows by terms."""
        last, matrix = table.memo.pop("design", (None, None))
        values = np.array(matrix if last is self else self._evaluate(table), float)
        if not np.isfinite(values).all():
            row, term = np.argwhere(~np.isfinite(values))[0]
            raise InputError(
                f"{table.source}, row {table.frame.index[row]}: {self.terms[term]} is not a "
                "finite number. Correct the value, or change the formula."
            )
        return values

    def levels_of(self, column: str) -> list[str] | None:
        """None if the formula takes the column only as a number, or not at all."""
        known = zip(self.expression.variables, self.levels, strict=True)
        return next((levels for each, levels in known if each.column == column and levels), None)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"expression": self.expression.text}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Design":
        learned = saved["levels"], saved["state"], saved["terms"], saved.get("counts", False)
        return cls(parse(saved["expression"]), *learned)

    def _logical(self) -> list[str]:
        """The aliases of columns of TRUE and FALSE, which arithmetic takes as 1 and 0."""
        return [
            alias(position)
            for position, levels in enumerate(self.levels)
            if levels and {level.lower() for level in levels} <= {"true", "false"}
        ]

    def _check_terms(self, table: Table) -> None:
        """Before any is built, as an interaction's columns multiply."""
        sizes = {
            str(term): prod(self._width(factor.expr, table) for factor in term.factors)
            for term in Formula(self.expression.aliased)
        }
        limit = min(MAX_TERMS, MAX_BYTES // (8 * max(len(table), 1)))
        if sum(sizes.values()) > limit:
            widest = self.expression.restore(max(sizes, key=sizes.__getitem__))
            raise InputError(
                f"The formula makes about {sum(sizes.values()):,} terms, the most from {widest}, "
                f"and the limit for {len(table):,} rows is {limit:,}. Group levels, or leave "
                "that term out."
            )

    def _width(self, code: str, table: Table) -> int:
        """A factor's levels or a spline's columns, once sure that no factor is used as a number."""
        tree, places = ast.parse(code, mode="eval").body, range(len(self.levels))
        known = {alias(k): (self.expression.variables[k].column, self.levels[k]) for k in places}
        if isinstance(tree, ast.Name):
            return len(known[tree.id][1] or [0])
        tested = {id(name): level.value for name, level in compared_with_text(tree)}
        width = 1
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in known:
                column, levels = known[node.id]
                if id(node) in tested and tested[id(node)] not in (levels or []):
                    place = f"column {column!r}{'' if levels else ', which holds numbers'}"
                    raise unknown("level", tested[id(node)], levels or [], place)
                if levels and id(node) not in tested and node.id not in self._logical():
                    raise InputError(
                        f"Cannot work out {self.expression.restore(code)}: column {column!r} of "
                        f"{table.source} holds categories, not numbers. Test for one by its "
                        f'name in quotes, as in I({column} == "...").'
                    )
            elif isinstance(node, ast.Call) and ast.unparse(node.func) in BASES:
                sizes = [k.value for k in node.keywords if k.arg in ("df", "degree")]
                numbers = [k.value for k in node.args[1:] + sizes if isinstance(k, ast.Constant)]
                width = max([width, *(int(n) for n in numbers if isinstance(n, int | float))])
        return width

    def _evaluate(self, table: Table) -> ModelMatrix:
        columns, logical = {}, self._logical()
        for position, variable in enumerate(self.expression.variables):
            name = alias(position)
            columns[name] = values = read_variable(table, variable.column, self.levels[position])
            if name in logical:
                columns[AS_NUMBER + name] = 1.0 * (pd.Series(values).str.lower() == "true")
        frame = pd.DataFrame(columns, range(len(table)))
        state = json.loads(json.dumps(self.state), object_hook=_revive)
        code = self.expression.aliased
        if self.counts:
            code = in_calls(code, lambda call: counting(call, logical))
        spec = ModelSpec(code, transform_state=state, na_action="ignore", output="numpy")
        try:
            with np.errstate(all="ignore"):
                return spec.get_model_matrix(frame, context=CONTEXT)
        except (FormulaicError, ValueError, TypeError) as error:
            reason = self.expression.restore(str(error.__cause__ or error))
            raise InputError(
                f"Cannot work out {self.expression.text!r} on {table.source}: {reason}"
            ) from None


def _revive(saved: dict[str, Any]) -> dict[Any, Any]:
    """Undo what JSON does to formulaic's state: it has arrays, and integers as keys."""
    if isinstance(saved.get("constraints"), list):
        saved["constraints"] = np.array(saved["constraints"])
    return {int(key) if key.isdigit() else key: value for key, value in saved.items()}


def check_anonymous(design: Design, table: Table, subject: str | None = None) -> None:
    """Refuse a factor that nearly names people, as results and saved fits show its levels.

    `table` has a row for each person, or else for each visit of the people in column `subject`.
    """
    for name in design.expression.columns:
        if design.levels_of(name) is None:
            continue
        people = table.labels(subject) if subject else pd.Series(range(len(table)))
        sizes = people.groupby(table.labels(name).array).nunique()
        small = int((sizes < FEW).sum())
        if small >= 2 * FEW or (small >= FEW and small > len(sizes) / 2):
            raise InputError(
                f"Column {name!r} of {table.source} has {len(sizes)} levels, and {small} of them "
                f"hold fewer than {FEW} people, whom the results could identify. Group the "
                "levels, or use the column as a cluster."
            )


def check_identified(design: Design, matrix: Floats) -> None:
    """Refuse covariates whose effects the data cannot tell apart."""
    for variable, levels in zip(design.expression.variables, design.levels, strict=True):
        if levels is not None and len(levels) < 2:
            raise _constant(variable.column)
    if design.terms[:1] != ["Intercept"]:
        raise InputError("The model needs its intercept. Remove '0 +' or '- 1' from the formula.")
    if len(matrix) <= matrix.shape[1]:
        factors = zip(design.expression.variables, design.levels, strict=True)
        sizes = "".join(
            f"; {each.column!r} has {len(levels)} levels" for each, levels in factors if levels
        )
        raise InputError(
            f"{len(matrix)} subjects are too few for {matrix.shape[1]} covariate terms{sizes}. "
            "Simplify the formula."
        )
    if (constant := np.ptp(matrix[:, 1:], axis=0) == 0).any():
        raise _constant(design.terms[constant.argmax() + 1])
    centred = matrix[:, 1:] - matrix[:, 1:].mean(axis=0)
    triangle = np.asarray(np.linalg.qr(centred / np.linalg.norm(centred, axis=0), mode="r"))
    if (aliased := np.abs(np.diag(triangle)) < 1e-7).any():
        last = aliased.argmax()
        weights = np.linalg.solve(triangle[:last, :last], triangle[:last, last])
        partners = [design.terms[j + 1] for j in np.flatnonzero(np.abs(weights) > 1e-6)]
        raise InputError(
            f"The covariate {design.terms[last + 1]!r} is aliased with {listed(partners)}: one "
            "can be worked out from the rest, so their effects cannot be separated. Remove one "
            "from the formula."
        )


def _constant(name: str) -> InputError:
    return InputError(
        f"The covariate {name!r} is constant among the subjects analysed, so it is aliased with "
        "the intercept. Remove it from the formula."
    )
