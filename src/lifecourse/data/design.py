"""Design matrices from formulas, repeatable on new rows."""

import json
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.errors import FormulaicError
from formulaic.transforms import TRANSFORMS, stateful_transform

from lifecourse.data.syntax import Expression, Variable, alias, parse
from lifecourse.data.table import Table
from lifecourse.data.times import natural_key
from lifecourse.errors import InputError, listed, unknown
from lifecourse.numerics.arrays import Floats

MAX_LEVELS = 500
AS_FACTOR = " If the column holds categories, write it as factor(...) in the formula."


@stateful_transform
def natural_spline(x: Any, df: int | None = None, knots: Any = None, _state: Any = None) -> Any:
    """R's ns(): natural cubic splines with knots at quantiles, and no intercept."""
    if knots is None and "knots" not in _state:
        knots = np.quantile(x, np.linspace(0, 1, (df or 1) + 1)[1:-1])
    knots = None if knots is None else np.atleast_1d(knots)
    return TRANSFORMS["cr"](x, knots=knots, constraints="center", _state=_state)


@stateful_transform
def b_spline(x: Any, *arguments: Any, _state: Any = None, **options: Any) -> Any:
    """As in R, the end pieces continue beyond the fitted range."""
    return TRANSFORMS["bs"](x, *arguments, _state=_state, **{"extrapolation": "extend"} | options)


def linear_spline(x: Any, knots: Any) -> dict[str, Any]:
    """A continuous broken line, whose coefficients are the slopes between the knots."""
    edges = np.unique(np.asarray(knots, float))
    pieces = {f"up to {edges[0]:g}": np.minimum(x, edges[0])}
    for start, end in pairwise(edges):
        pieces[f"{start:g} to {end:g}"] = np.clip(x, start, end) - start
    return pieces | {f"from {edges[-1]:g}": np.maximum(x - edges[-1], 0)}


CONTEXT = {
    "lspline": linear_spline,
    "bs": b_spline,
    "ns": natural_spline,
    "cr": natural_spline,
    "c": lambda *values: list(values),
    "sqrt": np.sqrt,
    "log1p": np.log1p,
    "abs": np.abs,
}


@dataclass(frozen=True)
class Design:
    """A formula's terms with all that was learned from the data, such as levels and knots."""

    expression: Expression
    levels: list[list[str] | None]  # per variable; None for a number
    state: dict[str, Any]
    terms: list[str]

    @classmethod
    def learn(cls, expression: Expression, table: Table) -> "Design":
        levels = [find_levels(table, variable) for variable in expression.variables]
        matrix = cls(expression, levels, {}, [])._evaluate(table)
        terms = [expression.restore(name) for name in matrix.model_spec.column_names]
        state = json.dumps(matrix.model_spec.transform_state, default=lambda each: each.tolist())
        return cls(expression, levels, json.loads(state), terms)

    def matrix(self, table: Table) -> Floats:
        """Rows by terms."""
        values = np.array(self._evaluate(table), float)
        for row, term in np.argwhere(~np.isfinite(values))[:1]:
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
        return cls(parse(saved["expression"]), saved["levels"], saved["state"], saved["terms"])

    def _evaluate(self, table: Table) -> Any:
        frame = pd.DataFrame(index=range(len(table)))
        for position, variable in enumerate(self.expression.variables):
            frame[alias(position)] = read_variable(table, variable.column, self.levels[position])
        state = json.loads(json.dumps(self.state), object_hook=_revive)
        spec = ModelSpec(
            self.expression.aliased, transform_state=state, na_action="ignore", output="numpy"
        )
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


def find_levels(table: Table, variable: Variable) -> list[str] | None:
    """A factor's levels, the reference first; None if the variable is a number."""
    name = variable.column
    if not variable.factor and table.is_numeric(name):
        return None
    column, labels = table.column(name), table.labels(name)
    levels = sorted(labels.dropna().unique(), key=natural_key)
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = list(labels.iloc[np.argsort(column.cat.codes, kind="stable")].dropna().unique())
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"Column {name!r} of {table.source} has {len(levels)} levels, such as {levels[0]!r}; "
            f"a factor may have {MAX_LEVELS}. Group them, or use the column as a cluster."
        )
    spellings: dict[str, str] = {}
    for level in levels:
        first = spellings.setdefault(normalize("NFKC", level).casefold().rstrip("."), level)
        if first != level:
            raise InputError(
                f"Column {name!r} of {table.source} has both {first!r} and {level!r}. Spell each "
                "level one way, or rename one if they differ."
            )
    if variable.reference is not None:
        if variable.reference not in levels:
            raise unknown("level", variable.reference, levels, f"column {name!r}")
        levels.sort(key=lambda level: level != variable.reference)
    return levels


def read_variable(table: Table, name: str, levels: list[str] | None) -> Floats | pd.Categorical:
    if levels is None:
        return table.numbers(name, AS_FACTOR)
    labels = table.labels(name)
    codes = pd.Index(levels).get_indexer(labels)
    for position in np.flatnonzero(codes < 0)[:1]:
        raise InputError(
            f"{table.place(name, position)}: the fit never saw the level "
            f"{labels.iloc[position]!r}. Use one of {listed(levels)}."
        )
    return pd.Categorical.from_codes(codes, levels)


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
    for position in np.flatnonzero(np.ptp(matrix[:, 1:], axis=0) == 0)[:1]:
        raise _constant(design.terms[position + 1])
    centred = matrix[:, 1:] - matrix[:, 1:].mean(axis=0)
    triangle = np.asarray(np.linalg.qr(centred / np.linalg.norm(centred, axis=0), mode="r"))
    for last in np.flatnonzero(np.abs(np.diag(triangle)) < 1e-7)[:1]:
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
