"""Columns' titles and readable terms, put in place of their names wherever people read them.

Tables keep the names, for programs. Sentences, figures and reports pass through `Labels`.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib.resources import files
from typing import Self

import pandas as pd

from lifecourse.data.design import Design
from lifecourse.data.titles import split_title
from lifecourse.tables import info

# Our sentences use these words in their own sense. As a column's name, each is readable anyway.
# tests/test_prose.py derives the list from the source, and fails when it is incomplete.
PROSE = frozenset(files("lifecourse").joinpath("prose.txt").read_text("utf-8").split())
# Their cells are values, even if a column has the same name.
VALUES = ("level", "reference", "group", "direction", "time", "start", "end", "variant")
UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
ADVICE = r"\w=\{[^}]*\}|\(--[^)]*\)"  # what users are told to type keeps the names
BASIS = re.compile(r"(bs|cr|ns|poly)\(\s*([^,]+?)\s*(?:,.*)?\)\[(\w+)\]")


@dataclass(frozen=True)
class Labels:
    names: dict[str, str] = field(default_factory=dict)  # of columns, exposures and terms
    exposures: list[str] = field(default_factory=list)  # in the order that gives them colours

    @classmethod
    def learn(
        cls, titles: Mapping[str, str], designs: Iterable[Design], exposures: Iterable[str]
    ) -> Self:
        names, columns = dict(titles), cls(dict(titles))
        for design in designs:
            factors = {}
            for variable, levels in zip(design.expression.variables, design.levels, strict=True):
                factors[variable.label] = title = columns.of(variable.column)
                for level in levels or ():
                    factors[f"{variable.label}[{level}]"] = own = f"{title}: {level}"
                    factors[f"{variable.label}[T.{level}]"] = f"{own} vs {(levels or [])[0]}"
            names |= factors
            names |= {term: cls(factors).term(term) for term in design.terms}
        return cls({name: label for name, label in names.items() if name != label}, [*exposures])

    def of(self, name: str) -> str:
        """The label of a name, or of each in a list of them such as "mep, 2"."""
        if name in self.names:
            return self.names[name]
        return self._replaced(name, keep=lambda _: False)

    def text(self, sentences: str) -> str:
        """With each name replaced. Doing so twice changes nothing more."""
        return self._replaced(sentences, keep=_is_prose)

    def term(self, term: str) -> str:
        """Of a formula, or of its design."""
        parts = []
        for part in split_outside_brackets(term, ":"):
            if basis := BASIS.fullmatch(part):
                kind = "polynomial" if basis[1] == "poly" else "spline"
                part = f"{basis[2]}, {kind} term {basis[3]}"
            parts.append(self.of(re.sub(r"^I\((.*)\)(\[T\.True\])?$", r"\1", part)))
        return " × ".join(parts).replace(" ** ", "^")

    def table(self, table: pd.DataFrame) -> pd.DataFrame:
        """With labels in its cells of text."""
        labelled = table.copy(deep=False)
        for name in table.select_dtypes(exclude=["number", "bool"]):
            to_type = name == "name" and "column" in table  # it stands beside the title
            if name not in VALUES and name not in self.names and not to_type:
                cells = table[name].astype(object)
                known = {each: self.cell(each) for each in cells.unique() if isinstance(each, str)}
                labelled[name] = [known.get(each, each) for each in cells]
        return labelled

    def cell(self, text: str) -> str:
        """A name, several with commas between, or a phrase."""
        if text in self.names:
            return self.names[text]
        whole = self.text(text)
        if whole in self._labels:
            return whole
        return ", ".join(self.names.get(part, part) for part in whole.split(", "))

    @cached_property
    def json(self) -> str:
        """Text, which costs pandas nothing to copy with a table."""
        return json.dumps([self.names, self.exposures]) if self.names or self.exposures else ""

    @cached_property
    def _labels(self) -> dict[str, str]:
        whole = list(self.names.values())
        return {label: label for label in [*whole, *(split_title(each)[0] for each in whole)]}

    @cached_property
    def _known(self) -> dict[str, str]:
        """Labels stand for themselves, so that no name is found within one."""
        return self._labels | self.names

    def _replaced(self, text: str, keep: Callable[[str], object]) -> str:
        known = self._known
        present = [name for name in known if name in text and name and not keep(name)]
        if present:
            either = "|".join(map(re.escape, sorted(present, key=len, reverse=True)))
            whole = rf"{ADVICE}|(?<!\w)(?<!\w\.)(`?)({either})\1(?!\.?\w)"
            text = re.sub(whole, lambda match: known.get(match[2], match[0]), text)
        return re.sub(r"\[T\.(.*?)\]", r": \1", text)


def _is_prose(name: str) -> bool:
    return (name.lower() if name.istitle() else name) in PROSE or name.replace(".", "").isdigit()


def visible(text: str) -> str:
    """With escapes for control characters, which no page shows and a Word file cannot hold."""
    return UNSEEN.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def labels_of(table: pd.DataFrame) -> Labels:
    """Those of the fit that made it."""
    return _parsed(info(table).labels)


@lru_cache(maxsize=8)
def _parsed(text: str) -> Labels:
    return Labels(*json.loads(text or "[]"))


def split_outside_brackets(text: str, separator: str) -> list[str]:
    parts, depth, quote = [""], 0, ""
    for letter in text:
        if letter == separator and not depth and not quote:
            parts.append("")
            continue
        parts[-1] += letter
        if letter == "`":
            quote = "" if quote else letter
        elif not quote:
            depth += (letter in "([{") - (letter in ")]}")
    return [part.strip() for part in parts]
