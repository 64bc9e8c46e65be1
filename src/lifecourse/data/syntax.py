"""Formula text, made safe to evaluate.

formulaic runs any Python it is given and confuses names such as `a b` and `a-b`. So each column
is first replaced by a plain alias, and each expression is checked against what a formula needs.
"""

import ast
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from formulaic import Formula
from formulaic.errors import FormulaicError

from lifecourse.data.functions import CONTEXT
from lifecourse.data.rcode import AS_NUMBER, STRING, compared_with_text, in_calls, translate
from lifecourse.errors import InputError, unknown

FUNCTIONS = frozenset({*CONTEXT, "I", "center", "poly", "scale"} - {AS_NUMBER})
FACTORS = ("factor", "as.factor", "relevel", "C")
SYNONYMS = {"as.numeric": "I", "as.integer": "trunc"}
LOGICAL = {"TRUE": "True", "FALSE": "False", "True": "True", "False": "False"}
# Their results depend on the other rows, so would change from one table to the next.
LEARNED = re.compile(r"\b(center|scale|poly|bs|ns|cr)\s*\(")
NODES = (ast.Expression, ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.List)
NODES += (ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop)  # type: ignore[assignment]
ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}

NAME = r"`[^`]+`|(?<![\w.])[^\W\d][\w.]*"
FACTOR, LEVEL = r"(?:as\.factor|factor|C)\(\s*", rf"{STRING}|[-\d.]+|TRUE|FALSE"
TOKEN = re.compile(
    rf"""(?P<plain>{STRING}|%in%)
    | {FACTOR}(?P<factor>{NAME})\s*(?:,\s*ref\s*=\s*(?P<reference>{LEVEL})\s*
        | ,\s*(?:levels\s*=\s*)?c\((?P<order>(?:\s*(?:{LEVEL})\s*,)*\s*(?:{LEVEL})\s*)\)\s*)?\)
    | relevel\(\s*(?P<inner>{FACTOR})?(?P<relevelled>{NAME})\s*(?(inner)\)\s*)
        (?:,\s*(?:ref\s*=\s*)?(?P<first>{LEVEL})\s*)?\)
    | (?P<switch>\b(?:raw|center|scale)\s*=\s*[TF])(?=\s*[,)])
    | (?:splines::)?(?P<name>{NAME})(?P<role>\s*\(|\s*=(?!=))?
    | (?P<symbol>[\^{{}}]|(?<=\d)L\b)""",
    re.VERBOSE,
)
SYMBOLS = {"^": "**", "{": "I(", "}": ")", "L": ""}
UNREADABLE = SyntaxError, ValueError, ArithmeticError, AttributeError, KeyError, RecursionError
ALIAS = re.compile(r"column_(\d+)_")


class Variable(NamedTuple):
    column: str
    label: str
    factor: bool  # said to be one in the formula
    reference: str | int | None  # a level, or as in R's relevel its place among them
    order: tuple[str, ...] = ()  # of all the levels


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
        return ALIAS.sub(
            lambda match: self.variables[int(match[1])].label, text.replace(AS_NUMBER, "")
        )


def alias(position: int) -> str:
    return f"column_{position}_"


def parse(text: str) -> Expression:
    variables: dict[Variable, int] = {}

    def replace(match: re.Match[str]) -> str:
        factor = match["factor"] or match["relevelled"]
        name, role = factor or match["name"], match["role"] or ""
        if match["switch"]:
            return match[0] + ("rue" if match[0].endswith("T") else "alse")
        if not name:
            return SYMBOLS.get(match[0], match[0])
        if name in LOGICAL:
            return LOGICAL[name] + role
        if role and not name.startswith("`"):
            function = SYNONYMS.get(name, name.removeprefix("np."))
            if "(" in role and function not in (*FUNCTIONS, *FACTORS):
                known = sorted({*FUNCTIONS, "factor", "relevel"} - {"c"})
                raise InputError(
                    f"{unknown('function', name, known, f'the formula {text!r}')} A column's name "
                    "with brackets needs `backticks`, and derive (--derive) has more functions."
                )
            return function + role.lstrip()
        column, level = name.strip("`"), match["reference"] or match["first"]
        reference = (
            int(level) if match["first"] and level.isdigit() else level and level.strip("\"'")
        )
        order = tuple(each.strip("\"'") for each in re.findall(LEVEL, match["order"] or ""))
        variable = Variable(column, match[0] if factor else column, bool(factor), reference, order)
        return alias(variables.setdefault(variable, len(variables))) + role

    aliased = TOKEN.sub(replace, text)
    try:
        aliased = in_calls(aliased, translate)
        for term in Formula(aliased):
            for factor in term.factors:
                _check(ast.parse(factor.expr, mode="eval"))
    except (FormulaicError, *UNREADABLE):
        raise InputError(
            f"Cannot read {text!r} in the formula. Join terms with +, : or *; put arithmetic and "
            "comparisons in I(...), factors as factor(x) or factor(x, ref='a'), and unusual names "
            "in `backticks`."
        ) from None
    return Expression(text, aliased, tuple(variables))


def _check(tree: ast.Expression) -> None:
    text = {id(level) for _, level in compared_with_text(tree)}
    text |= {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.keyword)}
    for node in ast.walk(tree):
        allowed = isinstance(node, NODES)
        if isinstance(node, ast.Name):
            allowed = bool(ALIAS.fullmatch(node.id)) or (
                node.id in FUNCTIONS and node is not tree.body
            )
        elif isinstance(node, ast.Call):
            allowed = isinstance(node.func, ast.Name)
        elif isinstance(node, ast.Constant):
            allowed = isinstance(node.value, int | float) or id(node) in text
        elif isinstance(node, ast.BinOp):  # 9**9**9 and c(1) * 10**10 would never end
            allowed = not any(re.match(r"\[|c\(", ast.unparse(s)) for s in (node.left, node.right))
            if not ALIAS.search(ast.dump(node)):
                _constant(node)
        if not allowed:
            raise ValueError(ast.dump(node))


def _constant(node: ast.expr) -> float:
    """Arithmetic on numbers alone, in floats, which overflow at once where integers would grow."""
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.UnaryOp(ast.USub(), operand):
            return -_constant(operand)
        case ast.BinOp(left, joint, right) if type(joint) in ARITHMETIC:
            return ARITHMETIC[type(joint)](_constant(left), _constant(right))
    raise ValueError(ast.dump(node))
