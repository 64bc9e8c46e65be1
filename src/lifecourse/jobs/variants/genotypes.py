"""Genotypes from any source, to be read a range of variants at a time."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import pandas as pd

from lifecourse.data.codes import Missing, is_numeral
from lifecourse.data.table import Table, as_table
from lifecourse.numerics.arrays import Floats, Integers

TASK = 8_000_000  # genotypes read at a time


class Notation(NamedTuple):
    """How a scan's own tables write their numbers and their gaps."""

    decimal: str | None = None
    missing: Missing = Missing()

    @classmethod
    def given(cls, decimal: str | None, missing: object) -> "Notation":
        """A code that is also an allele count is meant for the phenotypes, so it is left out."""
        codes = missing if isinstance(missing, Missing) else Missing.given(missing)

        def usable(words: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(each for each in words if not (is_numeral(each) and 0 <= float(each) <= 2))

        by_column = {name: usable(words) for name, words in codes.by_column.items()}
        return cls(decimal, Missing(usable(codes.everywhere), by_column))

    def read(self, source: object, called: str = "the table") -> Table:
        return as_table(source, self.decimal, missing=self.missing, called=called)

    def is_code(self, cell: str, column: str) -> bool:
        return any(
            code == cell or (is_numeral(code) and is_numeral(cell) and float(code) == float(cell))
            for code in self.missing.of(column)
        )


class Reader(Protocol):
    """It can be pickled, and holds no open file."""

    def read(self, subjects: Integers, variants: range) -> Floats:
        """Allele counts, as subjects by variants, with NaN where missing."""


@dataclass(frozen=True)
class Genotypes:
    source: str
    ids: pd.Series  # as text, in the source's order
    variants: pd.DataFrame  # variant, and where known its chromosome, position and allele
    reader: Reader
    others: list[str]  # a table's columns that are neither variants nor its IDs


def pieces(variants: range, subjects: int) -> list[range]:
    size = max(TASK // subjects, 1)
    return [variants[start : start + size] for start in range(0, len(variants), size)]
