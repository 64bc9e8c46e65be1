"""The text of a condition or a derived column, as a tree. Operators bind as they do in R."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from lifecourse.data.rcode import STRING
from lifecourse.data.syntax import NAME
from lifecourse.errors import InputError

MAX_TOKENS = 2_000
MAX_RANGE = 10_000  # numbers in one such as 1:5
TOKEN = re.compile(
    rf"""\s*(?:(?P<text>{STRING}|[“‘][^”’]*[”’])
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)L?
    | (?P<symbol>%in%|%%|%/%|&&|\|\||\*\*|[<>=!~]=|<>|(?i:not\s+in)\b|[-+*/^<>=!&|(),:\[\]≤≥≠−])
    | (?P<name>{NAME}) | (?P<stray>\S))""",
    re.VERBOSE,
)
# As people type them in Python, SAS, Stata and Word.
SPELLINGS = {"and": "&", "&&": "&", "or": "|", "||": "|", "not": "!", "in": "%in%", "**": "^"}
SPELLINGS |= {"<>": "!=", "~=": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "−": "-"}
CONSTANTS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0, "NA": float("nan")}
CONSTANTS |= {"Inf": float("inf")}
KEYWORDS = ("na.rm", "breaks", "labels", "levels", "right", "include.lowest", "digits", "base")
COMPARISONS = ("==", "=", "!=", "<", "<=", ">", ">=")
# From the loosest to the tightest.
ORDER = [["|"], ["&"], ["!"], COMPARISONS, ["+", "-"], ["*", "/"], ["%in%", "not in", "%%", "%/%"]]
ORDER += [[":"], ["sign"], ["^"]]
BINDING = {symbol: place for place, symbols in enumerate(ORDER) for symbol in symbols}


@dataclass(frozen=True)
class Column:
    name: str


@dataclass(frozen=True)
class Call:
    function: str  # or an operator
    arguments: tuple["Node", ...]
    keywords: tuple[tuple[str, "Node"], ...] = ()


Node = Call | Column | float | str


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Call):
        for part in (*node.arguments, *dict(node.keywords).values()):
            yield from walk(part)


@lru_cache(256)
def read_tree(text: str) -> Node:
    parser = _Parser(text)
    tree = parser.expression()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        found = [(str(match.lastgroup), match) for match in TOKEN.finditer(text)]
        if len(found) > MAX_TOKENS:
            raise InputError(f"{text[:40]!r}... is too long. Derive it in several steps.")
        # The next token is the last.
        self.tokens = [("symbol", ""), *(_token(kind, each[kind]) for kind, each in found[::-1])]

    def expression(self, loosest: int = 0) -> Node:
        left, compared = self.operand(), None
        while BINDING.get(symbol := self.next_symbol(), -1) >= loosest and symbol != "!":
            self.tokens.pop()
            right = self.expression(BINDING[symbol] + (symbol != "^"))
            if symbol in COMPARISONS and compared is not None:  # 20 <= age < 60
                left = Call("&", (left, self.joined(symbol, compared, right)))
            else:
                left = self.joined(symbol, left, right)
            compared = right if symbol in COMPARISONS else None
        return left

    def joined(self, symbol: str, left: Node, right: Node) -> Node:
        if symbol == "not in":
            return Call("!", (Call("%in%", (left, right)),))
        if symbol != ":":
            return Call("==" if symbol == "=" else symbol, (left, right))
        if not (isinstance(left, float) and isinstance(right, float)):
            raise self.fault("a range needs two numbers, as in 1:5")
        if not 0 <= right - left < MAX_RANGE:
            raise self.fault(f"a range must rise, by less than {MAX_RANGE:,}")
        return Call("c", tuple(left + step for step in range(int(right - left) + 1)))

    def operand(self) -> Node:
        kind, word = self.tokens.pop()
        if kind in ("text", "number"):
            return word[1:-1] if kind == "text" else float(word)
        if kind == "name" and self.next_symbol() == "(":
            self.tokens.pop()
            return self.call(word.removeprefix("np."), ")")
        if kind == "name":
            return CONSTANTS.get(word, Column(word.strip("`")))
        if word == "!":
            return Call("!", (self.expression(BINDING["!"]),))
        if word in ("+", "-"):
            value, sign = self.expression(BINDING["sign"]), float(f"{word}1")
            return sign * value if isinstance(value, float) else Call("*", (sign, value))
        if word not in ("(", "["):
            raise self.fault(f"{word!r} is out of place" if word else "it ends too soon")
        several = self.call("c", ")" if word == "(" else "]")
        return several.arguments[0] if len(several.arguments) == 1 else several

    def call(self, function: str, closing: str) -> Call:
        arguments, keywords = list[Node](), []
        while self.next_symbol() != closing:
            if self.tokens[-1][1] in KEYWORDS and self.tokens[-2][1] == "=" and arguments:
                (_, keyword), _ = self.tokens.pop(), self.tokens.pop()
                keywords.append((keyword, self.expression()))
            else:
                arguments.append(self.expression())
            if self.next_symbol() != ",":
                break
            self.tokens.pop()
        self.expect(closing)
        return Call(function, tuple(arguments), tuple(keywords))

    def next_symbol(self) -> str:
        kind, word = self.tokens[-1]
        return word if kind == "symbol" else kind

    def expect(self, symbol: str) -> None:
        if self.next_symbol() != symbol:
            word = self.tokens[-1][1]
            raise self.fault(f"{word!r} is out of place" if word else f"it lacks a {symbol!r}")
        self.tokens.pop()

    def fault(self, problem: str) -> InputError:
        return InputError(
            f'Cannot read {self.text!r}: {problem}. Write it like age >= 20 & sex == "female", '
            "with levels in quotes and unusual names in `backticks`."
        )


def _token(kind: str, word: str) -> tuple[str, str]:
    plain = " ".join(word.lower().split())
    if kind == "symbol" or (kind == "name" and plain in SPELLINGS):
        return "symbol", SPELLINGS.get(plain, plain)
    return kind, word
