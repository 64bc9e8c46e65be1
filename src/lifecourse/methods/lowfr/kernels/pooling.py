"""From a quadratic form's values on the rows of moments to its mean for each observation.

The first rows are the observations' own expected exposures, and each counts for its observation.
The rest carry what those leave out, either by groups or through a dense matrix.
"""

from typing import NamedTuple

import numpy as np

from lifecourse.numerics import lapack
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper
from lifecourse.numerics.lapack import NO
from lifecourse.numerics.linalg import add_scaled, dot, zeros

FEW_FORMS = 8  # up to which loops beat BLAS, which first copies the matrix


class Pooling(NamedTuple):
    observations: int
    row_starts: Integers  # each group's further rows count for all of its members
    members: Integers
    member_starts: Integers
    matrix: Floats  # further rows by observations; empty if there are groups instead


@helper
def pooled(pooling: Pooling, values: Floats) -> Floats:
    """Forms by observations, from forms by rows of moments."""
    (forms, rows), own, matrix = values.shape, pooling.observations, pooling.matrix
    if rows == own:
        return values
    out = np.empty((forms, own))
    for form in range(forms):
        for i in range(own):
            out[form, i] = values[form, i]
        for g in range(pooling.row_starts.size - 1):
            trace = 0.0
            for row in range(pooling.row_starts[g], pooling.row_starts[g + 1]):
                trace += values[form, own + row]
            for member in range(pooling.member_starts[g], pooling.member_starts[g + 1]):
                out[form, pooling.members[member]] += trace
    if matrix.size and forms > FEW_FORMS:
        further = values[0, own:]
        lapack.dgemm(
            (NO, NO, own, forms, rows - own, 1.0, matrix, own, further, rows, 1.0, out, own)
        )
        return out
    for row in range(matrix.shape[0]):
        for form in range(forms):
            if values[form, own + row]:  # a product of two atoms is zero on most
                add_scaled(out[form], values[form, own + row], matrix[row])
    return out


@helper
def spread_out(pooling: Pooling, pull: Floats, rows: int) -> Floats:
    """The transpose of `pooled`: each row's total of its observations' `pull`."""
    own = pooling.observations
    if rows == own:
        return pull
    out = zeros(1, rows)[0]
    add_scaled(out[:own], 1.0, pull)
    for g in range(pooling.row_starts.size - 1):
        total = 0.0
        for member in range(pooling.member_starts[g], pooling.member_starts[g + 1]):
            total += pull[pooling.members[member]]
        for row in range(pooling.row_starts[g], pooling.row_starts[g + 1]):
            out[own + row] = total
    for row in range(pooling.matrix.shape[0]):
        out[own + row] = dot(pull, pooling.matrix[row])
    return out
