"""The few points at which the surface is followed, in place of all the subjects.

A mixture of the kernels that the posterior is likely to visit chooses the points, and
interpolates between them. The interpolation is then fixed, so the subjects are summed over once
and not for each kernel tried.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.linalg import solve_triangular
from scipy.special import ndtr

from lifecourse.methods.bkmr.kernels.density import Priors
from lifecourse.methods.bkmr.kernels.gaussian import mixed_covariances
from lifecourse.methods.bkmr.priors import dispersed_shape
from lifecourse.numerics.arrays import Floats, Integers

ROUNDING = 1e-8  # of the surface's variance
CANDIDATE_KNOTS = 1_500
MAX_KNOTS = 400
KNOT_ERROR = 0.3  # the variance that the knots may miss, in units of that of the outcome's mean


def likely_kernels(rng: Generator, priors: Priors, visited: Floats) -> Floats:
    """The shapes visited, and with less weight neighbours that are rougher or have more in."""
    near = np.array([dispersed_shape(rng, priors, 2 / priors.group.size) for _ in visited])
    near = np.maximum(near, visited * np.exp(rng.uniform(0, 1, visited.shape)))
    near[:, -1] = 0.3 * visited[:, -1]
    shapes = np.vstack([visited, near])
    shapes[:, -1] /= np.sqrt(len(visited))
    return shapes


def pivoted_cholesky(
    shapes: Floats, points: Floats, most: int, tolerance: float = 0.0
) -> tuple[Integers, Floats]:
    """Pivots, and rows F whose F'F is near the points' covariance, summed over the shapes.

    From the most central point on, each pivot is the one that those before it explain worst, until
    the mean variance left is within the tolerance. So any first few are a good choice too.
    """
    count, variance = points.shape[1], (shapes[:, -1] ** 2).sum()
    left, rows = np.full(count, variance), np.empty((min(most, count), count))
    pivots = [int((points**2).sum(axis=0).argmin())]
    for k, pivot in enumerate(pivots):
        column = mixed_covariances(shapes, points, points[:, [pivot]].copy())[0]
        column -= rows[:k, pivot] @ rows[:k]
        rows[k] = column / np.sqrt(column[pivot])
        left -= rows[k] ** 2
        if k + 1 < len(rows) and left.mean() > tolerance and left.max() > ROUNDING * variance:
            pivots.append(int(left.argmax()))
    return np.array(pivots), rows[: len(pivots)]


def interpolation(at_pivots: Floats, rows: Floats) -> Floats:
    """Pivots by points: the weights that give the surface at each point from that at the pivots.

    `rows` are those of `pivoted_cholesky`, and `at_pivots` their pivots' columns.
    """
    return solve_triangular(at_pivots, np.eye(len(rows))) @ rows


def choose_knots(shapes: Floats, points: Floats, information: float) -> Floats:
    """Made-up points at which a saved fit keeps its surface, since pivots are subjects.

    They have the exposures' distributions and correlations, but reach further, as do the tables,
    which move one exposure without the others.
    """
    scores = pd.DataFrame(points.T).rank().to_numpy() / (points.shape[1] + 1) - 0.5
    values, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(scores.T)))
    root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
    rng = np.random.default_rng(0)
    together, apart, blur = rng.standard_normal((3, len(points), CANDIDATE_KNOTS))
    normal = 1.1 * root @ together + rng.uniform(0, 0.7, CANDIDATE_KNOTS) * apart
    spread = [np.quantile(row, ndtr(each)) for row, each in zip(points, normal, strict=True)]
    candidates = np.array(spread) + 0.1 * blur
    chosen, _ = pivoted_cholesky(shapes, candidates, MAX_KNOTS, KNOT_ERROR / information)
    return np.ascontiguousarray(candidates[:, chosen])
