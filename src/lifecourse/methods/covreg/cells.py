"""People reduced to cells, which is all that the likelihood needs.

A cell is the people who share their predictors and the same outcomes measured.
"""

from typing import NamedTuple

import numpy as np

from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.groups import combinations


class Cells(NamedTuple):
    rows: Integers  # each cell's row of the design matrices
    people: Integers
    counts: Floats  # their weights' sum
    seen: Flags  # cells by outcomes
    averages: Floats  # zero where not seen
    scatter: Floats  # cells by outcomes by outcomes, about the averages

    def take(self, which: Flags | Integers) -> "Cells":
        return Cells(*(each[which] for each in self))

    def having(self, outcomes: list[int] | slice) -> "Cells":
        """These outcomes, in the cells that have them all."""
        cells = self.take(np.flatnonzero(self.seen[:, outcomes].all(axis=1)))
        seen, averages = cells.seen[:, outcomes], cells.averages[:, outcomes]
        scatter = cells.scatter[:, outcomes][..., outcomes]
        return cells._replace(seen=seen, averages=averages, scatter=scatter)


def collapse(rows: Integers, values: Floats, weights: Floats | None = None) -> Cells:
    """The cells of people with these design rows and outcomes, NaN where missing."""
    seen = ~np.isnan(values)
    cell, examples = combinations([rows, *seen.T], len(rows))
    weights = np.ones(len(rows)) if weights is None else weights
    counts = np.bincount(cell, weights)
    filled = np.where(seen, values, 0.0).T.copy()
    averages = np.array([np.bincount(cell, weights * column) / counts for column in filled])
    filled -= averages[:, cell]
    filled *= np.sqrt(weights)
    scatter = np.empty((len(counts), len(filled), len(filled)))
    for i, j in zip(*np.tril_indices(len(filled)), strict=True):
        scatter[:, i, j] = scatter[:, j, i] = np.bincount(cell, filled[i] * filled[j])
    return Cells(rows[examples], np.bincount(cell), counts, seen[examples], averages.T, scatter)


def least_squares(cells: Cells, design: Floats) -> tuple[Floats, Cells]:
    """Each outcome's coefficients among those who have it, and the cells of the residuals."""
    matrix, columns = design[cells.rows], []
    for seen, averages in zip(cells.seen.T, cells.averages.T, strict=True):
        weights = np.sqrt(cells.counts * seen)
        columns.append(np.linalg.lstsq(matrix * weights[:, None], averages * weights)[0])
    coefficients = np.column_stack(columns)
    residuals = (cells.averages - matrix @ coefficients) * cells.seen
    return coefficients, cells._replace(averages=residuals)


def products(cells: Cells) -> Floats:
    """The sums of squares and products about zero. A missing value adds nothing."""
    return cells.scatter.sum(axis=0) + (cells.averages.T * cells.counts) @ cells.averages


def whitening(design: Floats, counts: Floats) -> Floats:
    """The matrix that makes the design's columns uncorrelated, with mean squares of one."""
    triangle = np.linalg.qr(design * np.sqrt(counts / counts.sum())[:, None], mode="r")
    return np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None])
