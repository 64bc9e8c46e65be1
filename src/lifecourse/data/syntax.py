"""Formula text, made safe to evaluate.

formulaic runs any Python it is given and confuses names such as `a b` and `a-b`. So each column
is first replaced by a plain alias, and each expression is checked against what a formula needs.
"""

import ast
import re
from dataclasses import dataclass
from typing import NamedTuple

from formulaic import Formula
from formulaic.errors import FormulaicError

from lifecourse.errors import InputError, unknown

FUNCTIONS = frozenset(
    {"I", "abs", "bs", "center", "cr", "exp", "log", "log10", "log1p", "log2", "ns", "poly"}
    | {"lspline", "scale", "sqrt", "factor", "C"}
)
# Their results depend on the other rows, so would change from one table to the next.
LEARNED = re.compile(r"\b(center|scale|poly|bs|ns|cr)\s*\(")
NODES = (ast.Expression, ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.List)
NODES += (ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop)  # type: ignore[assignment]

STRING, NAME = r""""[^"]*"|'[^']*'""", r"`[^`]+`|(?<![\w.])[^\W\d][\w.]*"
TOKEN = re.compile(
    rf"""(?P<string>{STRING})
    | (?:as\.factor|factor|relevel|C)\(\s*(?P<factor>{NAME})\s*
        (?:,\s*ref\s*=\s*(?P<reference>{STRING}|[-\d.]+)\s*)?\)
    | (?P<name>{NAME})(?P<role>\s*\(|\s*=(?!=))?
    | (?P<power>\^)""",
    re.VERBOSE,
)
ALIAS = re.compile(r"column_(\d+)_")


class Variable(NamedTuple):
    column: str
    label: str
    factor: bool  # said to be one in the formula
    reference: str | None


@dataclass(frozen=True)
class Expression:
    """One side of a formula."""

    text: str
    aliased: str
    variables: tuple[Variable, ...]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(variable.column for variable in self.variables))

    def restore(self, text: str) -> str:
        """Put the user's names back in place of the aliases."""
        return ALIAS.sub(lambda match: self.variables[int(match[1])].label, text)


def alias(position: int) -> str:
    return f"column_{position}_"


def split_formula(formula: str) -> tuple[Expression, Expression]:
    """The outcome and the covariates of "outcome ~ covariates"."""
    hidden = re.sub(rf"{STRING}|`[^`]+`", lambda match: "_" * len(match[0]), formula)
    left = hidden.partition("~")[0]
    if hidden.count("~") != 1 or not left.strip() or not hidden[len(left) + 1 :].strip():
        raise InputError(
            f"The formula {formula!r} must look like 'outcome ~ age + sex', or 'outcome ~ 1' "
            "with no covariates."
        )
    return parse(formula[: len(left)].strip()), parse(formula[len(left) + 1 :].strip())


def with_outcome(formula: str, column: str) -> str:
    """The formula for another outcome, which is transformed as the first was."""
    quoted = (
        column
        if re.fullmatch(r"[^\W\d][\w.]*", column) and column not in ("True", "False")
        else f"`{column}`"
    )
    if formula.lstrip().startswith("~"):
        return f"{quoted} {formula.lstrip()}"
    outcome, covariates = split_formula(formula)
    if len(outcome.columns) != 1:
        raise InputError(
            f"The outcome {outcome.text!r} must hold one column for others to replace."
        )
    old = re.escape(outcome.columns[0])
    left = re.sub(rf"""`{old}`|(?<![\w."']){old}(?![\w.("'])""", lambda _: quoted, outcome.text)
    return f"{left} ~ {covariates.text}"


def formula_columns(formula: str, *others: str | None) -> list[str]:
    """The columns that a formula names, then any `others` that are given."""
    named = [name for side in split_formula(formula) for name in side.columns]
    return list(dict.fromkeys([*named, *filter(None, others)]))


def parse(text: str) -> Expression:
    variables: dict[Variable, int] = {}

    def replace(match: re.Match[str]) -> str:
        name = match["factor"] or match["name"]
        if match["power"]:
            return "**"
        if match["string"] or name in ("True", "False"):
            return match[0]
        if match["role"] and not name.startswith("`"):
            function = name.removeprefix("np.")
            if "(" in match["role"] and function not in FUNCTIONS | {"c"}:
                raise unknown("function", name, sorted(FUNCTIONS), f"the formula {text!r}")
            return function + match["role"]
        column, reference = name.strip("`"), match["reference"]
        label = match[0] if match["factor"] else column
        variable = Variable(
            column, label, bool(match["factor"]), reference and reference.strip("\"'")
        )
        return alias(variables.setdefault(variable, len(variables))) + (match["role"] or "")

    expression = Expression(text, TOKEN.sub(replace, text), tuple(variables))
    try:
        for term in Formula(expression.aliased):
            for factor in term.factors:
                _check(ast.parse(factor.expr, mode="eval"))
    except (FormulaicError, SyntaxError, ValueError, AttributeError, KeyError):
        raise InputError(
            f"Cannot read {text!r} in the formula. Join terms with +, : or *; put arithmetic in "
            "I(...), factors as factor(x) or factor(x, ref='a'), and unusual names in `backticks`."
        ) from None
    return expression


def _check(tree: ast.AST) -> None:
    for node in ast.walk(tree):
        allowed = isinstance(node, NODES)
        if isinstance(node, ast.Name):
            allowed = node.id in (FUNCTIONS | {"c"}) - {"C", "factor"} or bool(
                ALIAS.fullmatch(node.id)
            )
        elif isinstance(node, ast.Call):
            allowed = isinstance(node.func, ast.Name)
        elif isinstance(node, ast.BinOp):  # 9**9**9 and "a" * 10**10 would never end
            sides = [ast.dump(node.left), ast.dump(node.right)]
            numbers = all(isinstance(each, ast.Constant) for each in (node.left, node.right))
            allowed = any(map(ALIAS.search, sides)) or (numbers and isinstance(node.op, ast.Div))
        if not allowed:
            raise ValueError(ast.dump(node))
