"""R's expressions inside a formula's calls, as Python that means the same.

Columns are aliases by now. Python differs in its operators' spelling, in binding | and & tighter
than comparisons, and in adding two comparisons as "or".
"""

import ast
import re
from collections.abc import Callable, Container
from functools import reduce

STRING = r""""[^"]*"|'[^']*'"""
SPELLINGS = {"||": " or ", "|": " or ", "&&": " and ", "&": " and ", "!": " not "}
SPELLINGS |= {"%in%": " in ", "%%": "%", "%/%": "//"}
OPERATOR = re.compile(rf"{STRING}|!=|{'|'.join(map(re.escape, SPELLINGS))}")
AS_NUMBER = "number_"  # marks what is counted as 0 or 1; it is left out of terms' names


def in_calls(text: str, change: Callable[[str], str]) -> str:
    """Change each outermost call of a formula. Outside them, operators are the formula's own."""
    hidden = re.sub(STRING, lambda match: "_" * len(match[0]), text)
    pieces, done, depth = [], 0, 0
    for match in re.finditer(r"\w*\(|\)", hidden):
        if not depth and len(match[0]) > 1:
            pieces.append(text[done : match.start()])
            done, depth = match.start(), 1
        elif depth and not (depth := depth + (-1 if match[0] == ")" else 1)):
            pieces.append(change(text[done : match.end()]))
            done = match.end()
    return "".join(pieces) + text[done:]


def translate(call: str) -> str:
    respelled = OPERATOR.sub(lambda match: SPELLINGS.get(match[0], match[0]), call)
    return call if respelled == call else ast.unparse(_Logic().visit(ast.parse(respelled)))


class _Logic(ast.NodeTransformer):
    """Python's and, or, not and in have R's precedence, but take no arrays."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        joint = ast.BitOr() if isinstance(node.op, ast.Or) else ast.BitAnd()
        return _joined([_truth(self.visit(each)) for each in node.values], joint)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return ast.Compare(self.visit(node.operand), [ast.Eq()], [ast.Constant(0)])
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if [type(each) for each in node.ops] != [ast.In]:
            return node
        among = node.comparators[0]
        if not (isinstance(among, ast.Call) and ast.unparse(among.func) == "c" and among.args):
            raise ValueError("%in% needs c(...)")
        return _joined([ast.Compare(node.left, [ast.Eq()], [v]) for v in among.args], ast.BitOr())


def _joined(parts: list[ast.expr], joint: ast.operator) -> ast.expr:
    return reduce(lambda left, right: ast.BinOp(left, joint, right), parts)


def _is_logical(node: ast.AST) -> bool:
    joined = isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr | ast.BitAnd)
    return joined or isinstance(node, ast.Compare)


def _truth(node: ast.expr) -> ast.expr:
    return node if _is_logical(node) else ast.Compare(node, [ast.NotEq()], [ast.Constant(0)])


def counting(call: str, logical: Container[str]) -> str:
    """With comparisons in arithmetic as numbers, and likewise the `logical` columns."""
    tree = ast.parse(call)
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.BinOp) and not _is_logical(node):
            node.left, node.right = _counted(node.left), _counted(node.right)
        elif isinstance(node, ast.UnaryOp):
            node.operand = _counted(node.operand)
    worded = {id(name) for name, _ in compared_with_text(tree)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in logical and id(node) not in worded:
            node.id = AS_NUMBER + node.id
    return ast.unparse(tree)


def _counted(node: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(AS_NUMBER), [node], []) if _is_logical(node) else node


def compared_with_text(tree: ast.AST) -> list[tuple[ast.Name, ast.Constant]]:
    """Each column and the quoted level that it is tested for."""
    found = []
    for node in ast.walk(tree):
        match node:
            case ast.Compare(
                ast.Name() as name, [ast.Eq() | ast.NotEq()], [ast.Constant(str()) as level]
            ) | ast.Compare(
                ast.Constant(str()) as level, [ast.Eq() | ast.NotEq()], [ast.Name() as name]
            ):
                found.append((name, level))
    return found
