"""How many pivots are enough, judged against the exact likelihood."""

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular

from lifecourse.methods.bkmr.chain import Basis, Regression
from lifecourse.methods.bkmr.kernels.covariance import JITTER, mixed_covariances
from lifecourse.methods.bkmr.kernels.density import log_evidence
from lifecourse.methods.bkmr.pivots import pivoted_cholesky
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.augmentation import SURVIVAL, Outcome

SIZES = (130, 170, 220, 280, 360, 460, 600)
# Time grows with the cube of the pivots, so more are spent only on a larger error.
ERROR_PER_PIVOT = 1 / 1000
COARSE_SIZES, COARSE_ERROR = (45, 60, 80, 100, *SIZES), 0.7
MAX_EXACT = 1_000  # subjects
MAX_NUMBERS = 50_000_000  # in a matrix with a column for each subject
MIN_CHECKS, MAX_CHECKS = 12, 16
NEGLIGIBLE = 0.1  # a variance left in one subject's surface, in units of that of the outcome's mean


def spaced(shapes: Floats) -> Integers:
    """The places of the few draws that are checked, which are at most every other one."""
    return np.linspace(0, len(shapes) - 1, min(MAX_CHECKS, -(-len(shapes) // 2))).astype(int)


def enough_pivots(
    regression: Regression, outcome: Outcome, kernels: Floats, checked: Floats
) -> Basis:
    """The smallest basis for these kernels that is accurate for the other shapes, `checked`."""
    most = min(SIZES[-1], MAX_NUMBERS // outcome.values.size)
    pivots, factor = pivoted_cholesky(kernels, regression.points, most)
    exact = exact_evidence(regression, outcome, pivots, checked)
    for size in SIZES:
        basis = Basis(regression, pivots[:size], factor)
        if size >= pivots.size or error(basis, outcome, checked, exact) <= size * ERROR_PER_PIVOT:
            break
    return basis


def narrowing(basis: Basis, outcome: Outcome, shapes: Floats) -> Floats | None:
    """To the fewest pivots that can screen moves for all of them, if those are far fewer."""
    gram = basis.gram(outcome)
    fine = evidence(basis, gram, shapes)
    for size in COARSE_SIZES:
        if size < 0.7 * basis.subjects.size:
            found = basis.narrowing(size)
            if _spread(evidence(basis, found @ gram @ found.T, shapes) - fine) <= COARSE_ERROR:
                return found
    return None


def error(basis: Basis, outcome: Outcome, shapes: Floats, exact: Floats) -> float:
    """The spread over shapes of the error in the log likelihood. A constant one does no harm.

    A survival outcome's working weights are twice its likelihood's curvature, which doubles errors.
    """
    errors = evidence(basis, basis.gram(outcome), shapes) - exact
    return _spread(errors) / (2 if outcome.family == SURVIVAL else 1)


def _spread(errors: Floats) -> float:
    """An SD, with the lowest and the highest tenth drawn in.

    A few draws have a kernel so rough that it is only more noise. Pivots leave that to the noise's
    own variance, which does no harm, but looks like a large error while that variance is held.
    """
    return float(errors.clip(*np.quantile(errors, [0.1, 0.9])).std() / 0.824)  # as of a normal


def evidence(basis: Basis, gram: Floats, shapes: Floats) -> Floats:
    reduced = basis.reduce(gram)[1]
    root = np.empty((reduced.readings.size + 1,) * 2)
    return np.array([log_evidence(reduced, shape, root) for shape in shapes])


def exact_evidence(
    regression: Regression, outcome: Outcome, pivots: Integers, shapes: Floats
) -> Floats:
    """Each shape's log likelihood, but for a constant.

    Past `MAX_EXACT` subjects it is that of the shape's own Nystrom factor, on the pivots and
    enough other subjects to make up that many. Either factor ends where the rest is `NEGLIGIBLE`.
    """
    points, found = regression.points, []
    others = np.setdiff1d(np.arange(points.shape[1]), pivots)
    room = max(min(MAX_EXACT, MAX_NUMBERS // points.shape[1]) - pivots.size, 0)
    chosen = np.r_[pivots, np.random.default_rng(0).permutation(others)[:room]]
    candidates = points.take(chosen, axis=1)
    for shape in shapes:
        least = max(NEGLIGIBLE / outcome.weights.sum(), JITTER * shape[-1] ** 2)
        among = mixed_covariances(shape[None], candidates, candidates)
        root, order, rank, _ = lapack.dpstrf(among.T, tol=least, lower=True, overwrite_a=True)
        across = mixed_covariances(shape[None], points, candidates.take(order[:rank] - 1, axis=1))
        gram = regression.gram(outcome, solve_triangular(root[:rank, :rank], across, lower=True))
        precisions = np.r_[regression.precisions, np.ones(rank)]
        root = cholesky(gram[:-1, :-1] + np.diag(precisions), True)
        explained = solve_triangular(root, gram[-1, :-1], lower=True)
        found.append(explained @ explained / 2 - np.log(np.diag(root)).sum())
    return np.array(found)
