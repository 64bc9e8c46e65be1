"""Changes of the factors' basis, which the factor side of the effects follows."""

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.shrinkage import log_prior, update_shrinkage
from lifecourse.methods.lowfr.kernels.terms import Side, Terms, assign_side, term_entries
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import (
    assign,
    blend,
    divide,
    identity,
    reshaped,
    times,
    times_transposed,
    transposed_times,
)
from lifecourse.numerics.variates import accept, normal, uniform

ROUNDS = 5  # these moves cost little beside those that read the data, and would lag behind them


@helper
def rotate_factors(rng: Generator, terms: Terms, loadings: Floats, scores: Floats) -> None:
    """Givens rotations of the factors, accepted on the effects' prior, in turn with its shrinkage.

    The likelihood cannot see a rotation R, as the loadings L become L R and the scores f R' f.
    """
    size = terms.factor.vectors.shape[1]
    total = identity(size)
    for _ in range(ROUNDS):
        update_shrinkage(rng, terms)
        density = log_prior(terms, terms.factor, True)
        for _ in range(2 * (size - 1)):
            a = int(uniform(rng) * size)
            b = (a + 1 + int(uniform(rng) * (size - 1))) % size
            tangent = 0.25 * normal(rng)  # of half the angle
            sine = 2.0 * tangent / (1.0 + tangent * tangent)
            cosine = 1.0 - tangent * sine
            _turn_side(terms.factor, a, b, cosine, sine)
            proposed = log_prior(terms, terms.factor, True)
            if accept(rng, proposed - density):
                density = proposed
                _turn_columns(total, a, b, cosine, sine)
            else:
                _turn_side(terms.factor, a, b, cosine, -sine)
    by_factor = reshaped(scores, size)
    assign(by_factor, transposed_times(total, by_factor))
    assign(loadings, times(loadings, total))


@helper
def _turn_side(side: Side, a: int, b: int, cosine: float, sine: float) -> None:
    """`_transformed` by a Givens rotation, in place."""
    vectors, matrices = side
    _turn_columns(vectors, a, b, cosine, sine)
    _turn_columns(matrices, a, b, cosine, sine)
    for top in range(0, matrices.shape[0], matrices.shape[1]):
        for c in range(matrices.shape[1]):
            one, other = matrices[top + a, c], matrices[top + b, c]
            matrices[top + a, c] = cosine * one - sine * other
            matrices[top + b, c] = sine * one + cosine * other


@helper
def _turn_columns(matrix: Floats, a: int, b: int, cosine: float, sine: float) -> None:
    for r in range(matrix.shape[0]):
        one, other = matrix[r, a], matrix[r, b]
        matrix[r, a], matrix[r, b] = cosine * one - sine * other, sine * one + cosine * other


@helper
def carry_effects(terms: Terms, scores: Floats, proposed: Floats) -> float:
    """Map the factor side so that it acts on proposed scores as it did on the current ones.

    Regressing one on the other with their sum as the instrument makes the reverse move's map
    the exact inverse. Returns the change in log prior plus the log Jacobian.
    """
    factors = terms.factor.vectors.shape[1]
    old, new = reshaped(scores, factors), reshaped(proposed, factors)
    instrument = blend(1.0, old, 1.0, new)
    before, after = times_transposed(old, instrument), times_transposed(new, instrument)
    matrix, log_after = divide(before, after)
    log_determinant = divide(after, before)[1] - log_after
    carried = _transformed(terms.factor, matrix)
    gain = log_prior(terms, carried, True) - log_prior(terms, terms.factor, True)
    assign_side(terms.factor, carried)
    return gain + (carried.vectors.shape[0] + 2 * carried.matrices.shape[0]) * log_determinant


@helper
def _transformed(side: Side, matrix: Floats) -> Side:
    """The side with each vector v replaced by M' v and each matrix B by M' B M."""
    linear = side.vectors.shape[0]
    out = Side(times(side.vectors, matrix), np.empty(side.matrices.shape))
    for rank in range(side.matrices.shape[0] // matrix.shape[0]):
        half = times(term_entries(side, linear + rank), matrix)
        assign(term_entries(out, linear + rank), transposed_times(matrix, half))
    return out
