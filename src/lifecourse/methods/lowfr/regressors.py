"""What the outcome is regressed on, in the cheapest of three forms that have one likelihood.

- **As measured.** A row of moments per subject, then a row per gap in each pattern of gaps.
- **Expanded.** Any covariance is a weighted sum of u u' over one fixed set of *points* u. So where
  the gaps outnumber those, the points take their place.
- **Compressed.** With normal noise of known relative variance, the likelihood needs only the
  cross-products of the covariates, the exposures, their products and the outcome. The rows of a
  square root of that matrix stand in for the subjects, however many there are.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from lifecourse.methods.lowfr.condensing import square_root
from lifecourse.methods.lowfr.kernels.gaps import membership
from lifecourse.methods.lowfr.kernels.pooling import Pooling
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.numerics.arrays import Floats, Integers

AT_ONCE, MIN_BATCH = 2_000_000, 32  # products; subjects
MAX_MATRIX = 30_000_000  # numbers in the pooling's matrix
ENTRIES_PER_CELL = 13  # so many of those, for each cell, cost a sweep as much as a subject does
WORTHWHILE = 100  # the least saving, in subjects
SHORT = 2.0**-6  # the points' length, so that they hardly count in the scores' own cross-products
EVERY = slice(None)
NO_GROUPS = (np.empty(0, np.int64),) * 3


class Regressors(NamedTuple):
    """The chains share these, and never change them."""

    cells: Floats  # by rows of moments, like the next
    atoms: Floats  # empty with no direct effects
    pooling: Pooling
    covariates: Floats  # this and the next are by observations
    modifiers: Floats
    response: Floats | None = None  # of the stand-ins, if compressed


def prepare_regressors(
    problem: Problem, inflation: Floats | float = 1.0, form: str | None = None
) -> Regressors:
    """`inflation` is each subject's relative variance, which compression needs."""
    gaps, moments, subjects = problem.gaps, problem.moments, problem.outcome.size
    span, directions = _span(problem), problem.directions
    covariates, modifiers, response = problem.covariates, problem.modifiers, None
    form = form or _cheapest_form(problem, len(moments), len(span))
    if form == "as measured":
        pooling = Pooling(subjects, gaps.cell_starts, gaps.members, gaps.member_starts, moments[:0])
    else:
        coordinates = moments @ span.T
        if form == "expanded":
            own = coordinates[:subjects]
            batches = expected_products(problem, coordinates, np.arange(subjects))
            products = np.vstack([each for _, each in batches])
        else:
            weights = problem.likelihood.response.weights / inflation
            rows, modifiers = _compress(problem, coordinates, weights)
            edges = np.cumsum([1, len(covariates), len(span)])
            response, covariates, own, products = np.split(rows, edges, axis=1)
            response, covariates = response.ravel(), np.ascontiguousarray(covariates.T)
        points, matrix = _as_points(products - _row_products(own), len(span))
        moments, pooling = np.vstack([own, points]) @ span, Pooling(len(own), *NO_GROUPS, matrix)
    cells = np.ascontiguousarray(moments.T)
    atoms = directions @ cells if problem.model.has_single_effects else np.empty((0, 0))
    return Regressors(cells, atoms, pooling, covariates, modifiers, response)


def _span(problem: Problem) -> Floats:
    """Orthonormal rows, over the cells, that span all that the outcome can depend on."""
    smoother = problem.layout.smoother
    if len(problem.correlations) > 1 or len(smoother) == smoother.shape[1]:
        return np.eye(smoother.shape[1])
    return orth(smoother.T).T


def _cheapest_form(problem: Problem, rows: int, size: int) -> str:
    if (model := problem.model).is_latent:
        return "as measured"
    subjects, points = problem.outcome.size, size * (size + 1) // 2
    observations = {"expanded": subjects}
    # Cross-products of unstandardised squares could lose every digit.
    if problem.layout.family == "gaussian" and model.standardize and not model.cluster:
        width = 1 + len(problem.covariates) + size + points
        observations["compressed"] = width * (_strata(problem).max() + 1)
    costs = {
        form: WORTHWHILE + count + points / 2 + count * points / (ENTRIES_PER_CELL * size)
        for form, count in observations.items()
        if count * points <= MAX_MATRIX
    }
    costs["as measured"] = (subjects + rows) / 2
    return min(costs, key=costs.__getitem__)


def _strata(problem: Problem) -> Integers:
    """Subjects who share their modifiers, as each stand-in can have only one value of those."""
    return np.unique(problem.modifiers, axis=1, return_inverse=True)[1].ravel()


def _compress(problem: Problem, coordinates: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The stand-ins' rows (outcome, covariates, coordinates, products), and their modifiers."""
    strata, roots, examples = _strata(problem), [], []
    linear = np.column_stack([problem.outcome, problem.covariates.T, coordinates[: strata.size]])
    for stratum in range(strata.max() + 1):
        members = np.flatnonzero(strata == stratum)
        gram = sum(
            weighted_gram(np.hstack([linear[batch], products]), weights[batch])
            for batch, products in expected_products(problem, coordinates, members)
        )
        roots.append(square_root(np.asarray(gram)))
        examples += [members[0]] * len(roots[-1])
    return np.vstack(roots), np.ascontiguousarray(problem.modifiers[:, examples])


def weighted_gram(rows: Floats, weights: Floats) -> Floats:
    rows *= np.sqrt(weights[:, None])
    return rows.T @ rows


def expected_products(
    problem: Problem, coordinates: Floats, members: Integers, places: Integers | slice = EVERY
) -> Iterator[tuple[Integers, Floats]]:
    """Batches of these subjects, each with its rows of products of two coordinates."""
    counts_for, points = membership(problem.gaps), _row_products(coordinates[:1], places).size
    size = max(AT_ONCE * counts_for.shape[0] // (len(coordinates) * points), MIN_BATCH)
    for batch in np.split(members, range(size, members.size, size)):
        counts = counts_for[batch]
        rows = np.unique(counts.indices)
        yield batch, counts[:, rows] @ _row_products(coordinates[rows], places)


def _row_products(rows: Floats, places: Integers | slice = EVERY) -> Floats:
    """Of two columns, at these places in the order of `np.triu_indices`."""
    first, second = np.triu_indices(rows.shape[1])
    return rows.take(first[places], axis=1) * rows.take(second[places], axis=1)


def _as_points(products: Floats, size: int) -> tuple[Floats, Floats]:
    """Points, and their weights in each symmetric matrix, given as a row of `products`.

    They are the axes and the sums of two axes. The latter give each entry off the diagonal, and
    the former make up the diagonal.
    """
    first, second = np.triu_indices(size)
    points = np.maximum(np.eye(size)[first], np.eye(size)[second])
    weights, mixed = products.T.copy(), first != second
    weights[~mixed] -= points[mixed].T @ weights[mixed]
    return SHORT * points, weights / SHORT**2
