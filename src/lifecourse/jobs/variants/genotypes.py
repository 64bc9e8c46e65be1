"""Genotypes from any source, to be read a range of variants at a time."""

from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from lifecourse.numerics.arrays import Floats, Integers

TASK = 8_000_000  # genotypes read at a time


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
