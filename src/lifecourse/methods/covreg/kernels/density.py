"""The log density and its gradient, with each person's random effects integrated out.

A position is one matrix with a column per outcome. Its rows hold the mean's coefficients D,
then the loadings B (a row per term and rank), then a square root L of the baseline A = L'L.

Here cells are handled a block at a time, one in each lane.
"""

from typing import NamedTuple

from lifecourse.methods.covreg.kernels.cell import Rows, Sizes, evaluate, row_counts
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import borrowed, helper, kernel
from lifecourse.numerics.lanes import WIDTH, load, local_rows, repeated, store, total
from lifecourse.numerics.linalg import (
    add_scaled,
    assign,
    blend,
    inner_product,
    invert,
    reshaped,
    times,
    times_transposed,
    transposed_times,
    zeros,
)
from lifecourse.numerics.polynomials import quick_log


@borrowed
class Sparse(NamedTuple):
    """A design as the formula gives it, mostly zeros if it has factors, by compressed rows."""

    starts: Integers
    terms: Integers
    values: Floats
    basis: Floats  # upper triangular; the design times this is the whitened one


@borrowed
class Target(NamedTuple):
    """Arrays of cells are blocks by entries by lanes, padded with cells of nobody."""

    mean_design: Floats
    covariance_design: Floats
    counts: Floats
    seen: Floats  # per outcome: 1 if measured, 0 if missing
    averages: Floats
    scatter: Floats  # about the averages; only for the leading blocks, as lone people have none
    mean_sparse: Sparse
    covariance_sparse: Sparse
    root: Floats  # of the prior's scale matrix, by which positions are whitened
    rank: int
    degrees: float  # of freedom of the baseline's prior


@kernel
def log_density(
    target: Target, position: Floats, power: float, tilt: float, valued: bool
) -> tuple[float, float, float, Floats]:
    """The log likelihood, the log prior, log |A|, and the gradient of the tempered log density.

    That density is prior x likelihood^power x |A|^(tilt / 2). Unless `valued`, the likelihood
    is left out, as a leapfrog step needs only the gradient.
    """
    likelihood, slope = log_likelihood(target, position, valued)
    prior, size, pull = log_prior(position, target.degrees, tilt)
    add_scaled(pull.reshape(pull.size), power, slope.reshape(slope.size))
    return likelihood, prior, size, pull


@helper
def log_prior(position: Floats, degrees: float, tilt: float) -> tuple[float, float, Floats]:
    """A is inverse-Wishart with scale I, and the rows of D and B are N(0, A)."""
    outcomes = position.shape[1]
    rows = position.shape[0] - outcomes
    coefficients, root = position[:rows], position[rows:]
    precision, size = invert(transposed_times(root, root))
    squares = transposed_times(coefficients, coefficients)
    for i in range(outcomes):
        squares[i, i] += 1.0
    weight = degrees + outcomes + rows  # one less than for A, as the Jacobian is |A|^(1/2)
    slope = blend(1.0, times(times(precision, squares), precision), tilt - weight, precision)
    gradient = times(position, blend(-1.0, precision, 0.0, precision))
    assign(gradient[rows:], times(root, slope))
    return -0.5 * (weight * size + inner_product(precision, squares)), size, gradient


@helper
def log_likelihood(target: Target, position: Floats, valued: bool) -> tuple[float, Floats]:
    p, rank = position.shape[1], target.rank
    first, terms = target.mean_design.shape[1], target.covariance_design.shape[1]
    last = first + terms * rank
    scaled = times_transposed(position, target.root)
    coefficients, loadings = scaled[:first], reshaped(scaled[first:last], terms)
    baseline = transposed_times(scaled[last:], scaled[last:])
    deviance, gradient, on_baseline = 0.0, zeros(last + p, p), zeros(p, p)
    on_coefficients, on_loadings = gradient[:first], reshaped(gradient[first:last], terms)
    sizes = Sizes(range(p), range(rank), range(rank * p))
    rows = Rows(*local_rows(sizes.outcomes, row_counts(sizes), position))
    for entry in range(p * p):
        store(rows.baseline, entry, baseline[entry // p, entry % p])
    for block in range(target.counts.shape[0]):
        _predict(rows.residuals, target.mean_design[block], coefficients)
        for i in range(p):
            store(rows.residuals, i, load(target.averages, block * p + i) - load(rows.residuals, i))
        _predict(rows.vectors, target.covariance_design[block], loadings)
        n, scatter = load(target.counts, block), target.scatter[block : block + 1]
        deviance += total(evaluate(rows, sizes, n, target.seen[block], scatter, scatter.size > 0))
        for lane in range(WIDTH if valued else 0):
            deviance += target.counts[block, 0, lane] * quick_log(rows.determinant[lane])
        _add_back(on_coefficients, target.mean_design[block], rows.on_mean)
        _add_back(on_loadings, target.covariance_design[block], rows.on_vectors)
        for entry in range(p * p):
            on_baseline[entry // p, entry % p] += total(load(rows.on_covariance, entry))
    assign(gradient[last:], times(scaled[last:], on_baseline))
    return -0.5 * deviance, times(gradient, target.root)


@helper
def _predict(out: Floats, design: Floats, coefficients: Floats) -> None:
    for column in range(coefficients.shape[1]):
        value = repeated(0.0)
        for term in range(coefficients.shape[0]):
            value += load(design, term) * coefficients[term, column]
        store(out, column, value)


@helper
def _add_back(gradient: Floats, design: Floats, pulls: Floats) -> None:
    """The chain rule for `_predict`."""
    for column in range(gradient.shape[1]):
        pull = load(pulls, column)
        for term in range(gradient.shape[0]):
            gradient[term, column] += total(load(design, term) * pull)
