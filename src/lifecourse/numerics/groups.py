"""Numbering groups of rows, and summing within them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from lifecourse.numerics.arrays import Floats, Integers


def combinations(codes: Iterable[Integers], size: int) -> tuple[Integers, Integers]:
    """Number the distinct combinations of codes in sorted order, and find one row with each."""
    numbers, count = np.zeros(size, np.int64), 1
    for code in codes:
        if count * (int(code.max(initial=0)) + 1) >= 2**62:
            numbers, count = pd.factorize(numbers, sort=True)[0], size
        width = int(code.max(initial=0)) + 1
        numbers, count = numbers * width + code, count * width
    numbers, distinct = pd.factorize(numbers, sort=True)
    examples = np.empty(len(distinct), np.int64)
    examples[numbers[::-1]] = np.arange(size)[::-1]
    return numbers, examples


def summing(groups: Integers, weights: Floats | None = None) -> sparse.csc_array:
    """The matrix, groups by rows, that sums within each group."""
    weights = np.ones(groups.size) if weights is None else weights
    return sparse.csc_array((weights, groups, np.arange(groups.size + 1)))
