"""Low-rank effects, and the predictors that are linear in each side of them.

A linear term is a vector over factors times a vector over time (beta, omega); a quadratic term
is a matrix over factors kron a matrix over time (B, W). The two *sides* have the same form, so
one piece of code serves both. Terms whose priors shrink in turn make a *chain*.
"""

from typing import NamedTuple

import numpy as np

from lifecourse.methods.lowfr.kernels.pooling import Pooling, pooled
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import borrowed, helper
from lifecourse.numerics.linalg import (
    add_kronecker,
    assign,
    column_products,
    multiply,
    reshaped,
    times,
    transposed_times,
    write_times,
    zeros,
)

AT_ONCE = 32  # quadratic predictors


class Side(NamedTuple):
    vectors: Floats  # a row per linear term
    matrices: Floats  # the quadratic terms' square matrices, one under another


@borrowed
class Terms(NamedTuple):
    factor: Side
    time: Side
    modifiers: Floats  # linear terms by observations: what each is multiplied by, mostly ones
    chain_starts: Integers  # the first term of each term's chain; linear terms come first
    multipliers: Floats
    shapes: Floats  # of the multipliers' gamma priors: chains by (first, later)
    scales: Floats  # by chain, like `shapes`
    scale_ranges: Floats  # each is log-uniform between these two
    df: float
    shape_prior: tuple[float, float]  # gamma


@helper
def side_size(side: Side) -> int:
    return side.vectors.size + side.matrices.size


@helper
def term_entries(side: Side, term: int) -> Floats:
    linear, size = side.vectors.shape
    if term < linear:
        return side.vectors[term : term + 1]
    return side.matrices[(term - linear) * size : (term - linear + 1) * size]


@helper
def first_entry(side: Side, term: int) -> int:
    """A term's place in the list of a side's entries, where the quadratic terms come first."""
    linear, size = side.vectors.shape
    return side.matrices.size + term * size if term < linear else (term - linear) * size * size


@helper
def chain_stop(terms: Terms, term: int) -> int:
    """One past the last term of this one's chain."""
    stop = term + 1
    while stop < terms.multipliers.size and terms.chain_starts[stop] == terms.chain_starts[term]:
        stop += 1
    return stop


@helper
def chain_entries(terms: Terms, term: int) -> tuple[int, int]:
    """The span, among the factor side's entries, of a term and those after it in its chain."""
    first = first_entry(terms.factor, term)
    return first, first + (chain_stop(terms, term) - term) * term_entries(terms.factor, term).size


@helper
def assign_side(target: Side, source: Side) -> None:
    assign(target.vectors, source.vectors)
    assign(target.matrices, source.matrices)


@helper
def assemble(terms: Terms) -> tuple[Floats, Floats]:
    """The linear terms as columns over (factor, time), and the symmetric quadratic form."""
    (linear, factors), columns = terms.factor.vectors.shape, terms.time.vectors.shape[1]
    slopes = np.empty((factors * columns, linear))
    form = zeros(factors * columns, factors * columns)
    for term in range(linear):
        for a in range(factors):
            for t in range(columns):
                product = terms.factor.vectors[term, a] * terms.time.vectors[term, t]
                slopes[a * columns + t, term] = product
    for term in range(linear, terms.multipliers.size):
        add_kronecker(form, 0.5, term_entries(terms.factor, term), term_entries(terms.time, term))
    for a in range(form.shape[0]):
        for b in range(a + 1):
            form[a, b] = form[b, a] = form[a, b] + form[b, a]
    return slopes, form


@helper
def term_means(pooling: Pooling, terms: Terms, scores: Floats) -> Floats:
    """The terms' part of each observation's mean, for scores with a column per row of moments."""
    slopes, form = assemble(terms)
    linear = transposed_times(slopes, scores)
    out = pooled(pooling, reshaped(column_products(scores, times(form, scores)), 1))[0]
    for term in range(linear.shape[0]):
        for i in range(out.size):
            out[i] += linear[term, i] * terms.modifiers[term, i]
    return out


@helper
def _mix(scores: Floats, matrix: Floats, over_time: bool) -> Floats:
    """The scores, with their times (or their factors) replaced by the sums in `matrix`'s rows."""
    sums, summed = matrix.shape
    kept = scores.shape[0] // summed
    if not over_time:
        return reshaped(times(matrix, reshaped(scores, summed)), sums * kept)
    out = np.empty((kept * sums, scores.shape[1]))
    for a in range(kept):
        write_times(matrix, scores[a * summed : (a + 1) * summed], out[a * sums : (a + 1) * sums])
    return out


@helper
def _sum_products(a: Floats, b: Floats, count: int, step: int, out: Floats) -> None:
    """out = the sum of a[k] b[k], over `count` rows k that are `step` apart."""
    multiply(a[0], b[0], out)
    for k in range(1, count):
        left, right = a[k * step], b[k * step]
        for i in range(out.size):
            out[i] += left[i] * right[i]


@helper
def write_predictors(
    pooling: Pooling, terms: Terms, scores: Floats, factor_side: bool, rows: Floats
) -> None:
    """Write the predictor of each entry of one side, given the other side."""
    side, other = (terms.factor, terms.time) if factor_side else (terms.time, terms.factor)
    linear, summed = other.vectors.shape
    size, length = scores.shape[0] // summed, scores.shape[1]
    mixed = _mix(scores, other.vectors, factor_side)
    for term in range(linear):
        for a in range(size):
            sums = mixed[a * linear + term if factor_side else term * size + a]
            multiply(sums, terms.modifiers[term], rows[first_entry(side, term) + a])
    across, down = (summed, 1) if factor_side else (1, size)  # to the next kept or summed score
    row, pools = 0, length > pooling.observations
    for term in range(linear, terms.multipliers.size):
        mixed = _mix(scores, term_entries(other, term), factor_side)
        for start in range(0, size * size, AT_ONCE):
            count = min(AT_ONCE, size * size - start)
            values = np.empty((count, length)) if pools else rows[row : row + count]
            for place in range(count):
                a, b = divmod(start + place, size)
                out = values[place]
                _sum_products(scores[a * across :], mixed[b * across :], summed, down, out)
            if pools:
                assign(rows[row:], pooled(pooling, values))
            row += count


@helper
def get_entries(side: Side, out: Floats) -> None:
    """List a side's entries in the order of its predictors."""
    for place, entry in enumerate(side.matrices.flat):
        out[place] = entry
    for place, entry in enumerate(side.vectors.flat):
        out[side.matrices.size + place] = entry


@helper
def set_entries(side: Side, values: Floats) -> None:
    matrices, vectors = side.matrices.flat, side.vectors.flat
    for place in range(side.matrices.size):
        matrices[place] = values[place]
    for place in range(side.vectors.size):
        vectors[place] = values[side.matrices.size + place]
