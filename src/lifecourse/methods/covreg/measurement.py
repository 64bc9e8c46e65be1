"""The way from an outcome such as log(acr) back to the measurement inside it."""

import ast
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lifecourse.data.syntax import LEARNED, parse
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats

Step = Callable[[Floats], Floats]

INVERSES: dict[str, Step] = {
    "I": lambda y: y,
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda y: 10.0**y,
    "log1p": np.expm1,
    "sqrt": lambda y: y.clip(0) ** 2,
    "exp": lambda y: np.log(y.clip(0)),
}


@dataclass(frozen=True)
class Measurement:
    name: str
    steps: tuple[Step, ...]  # outermost first
    rising: bool  # whether the outcome rises with it

    @classmethod
    def inside(cls, outcome: str, positive: bool) -> "Measurement":
        """Undo functions and arithmetic with numbers, from the outside in, while that is possible.

        So the measurement in log(a / b) is a / b. Powers and reciprocals of a column can be
        undone only if it is `positive`.
        """
        expression = parse(outcome)
        node, steps, rising = ast.parse(expression.aliased, mode="eval").body, [], True
        while layer := _peel(node, positive):
            node, step, rises = layer
            steps.append(step)
            rising = rising == rises
        return cls(expression.restore(ast.unparse(node)), tuple(steps), rising)

    def restore(self, values: Floats) -> Floats:
        """A value that the outcome cannot reach maps to the end of the measurement's range."""
        with np.errstate(divide="ignore", over="ignore"):
            for step in self.steps:
                values = step(values)
        return values


def restored(measurements: list[Measurement], values: Floats) -> Floats:
    """`values` has a column per outcome."""
    pairs = zip(measurements, values.T, strict=True)
    return np.column_stack([measurement.restore(column) for measurement, column in pairs])


def check_outcome(outcome: str) -> None:
    """Refuse an outcome whose meaning would change from one table to the next."""
    expression = parse(outcome)
    try:
        nodes = list(ast.walk(ast.parse(expression.aliased, mode="eval")))
    except SyntaxError:
        nodes = []
    if not nodes or not expression.columns or any(each.factor for each in expression.variables):
        raise InputError(
            f"The outcome {outcome!r} must be a column of numbers or an expression such as log(y)."
        )
    if learned := LEARNED.search(expression.aliased):
        raise InputError(
            f"The outcome {outcome!r} uses {learned[1]}(), which depends on the other rows. "
            "Remove it: results do not depend on an outcome's origin or units."
        )


def _peel(node: ast.expr, positive: bool) -> tuple[ast.expr, Step, bool] | None:
    """What the outermost operation acts on, its inverse, and whether it rises."""
    match node:
        case ast.Call(ast.Name(name), [inner], []) if name in INVERSES:
            return inner, INVERSES[name], True
        case ast.UnaryOp(ast.USub(), inner):
            return inner, np.negative, False
        case ast.BinOp(left, operator, right):
            first, second = _number(left), _number(right)
            inner, c = (left, second) if first is None else (right, first)
            if not c:
                return None
            powers = positive and isinstance(inner, ast.Name)
            match operator:
                case ast.Add():
                    return inner, lambda y: y - c, True
                case ast.Sub() if first is None:
                    return inner, lambda y: y + c, True
                case ast.Sub():
                    return inner, lambda y: c - y, False
                case ast.Mult():
                    return inner, lambda y: y / c, c > 0
                case ast.Div() if first is None:
                    return inner, lambda y: y * c, c > 0
                case ast.Div() if powers:
                    return inner, lambda y: 1 / np.abs((y / c).clip(0)), c < 0
                case ast.Pow() if powers and first is None:
                    return inner, lambda y: y.clip(0) ** (1 / c), c > 0
    return None


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)):
            return float(value)
        case ast.UnaryOp(ast.USub(), inner) if number := _number(inner):
            return -number
        case ast.BinOp(left, ast.Div(), right) if (a := _number(left)) and (b := _number(right)):
            return a / b
    return None
