"""The few points at which the surface is followed, in place of all the subjects.

A mixture of the kernels that the posterior is likely to visit chooses the points, and
interpolates between them. The interpolation is then fixed, so the subjects are summed over once
and not for each kernel tried.
"""

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular

from lifecourse.methods.bkmr.kernels.covariance import mixed_covariances, variances
from lifecourse.methods.bkmr.kernels.density import Priors
from lifecourse.methods.bkmr.priors import dispersed_shape
from lifecourse.numerics.arrays import Floats, Integers

ROUNDING = 1e-8  # of the surface's variance


def likely_kernels(rng: Generator, priors: Priors, visited: Floats) -> Floats:
    """The shapes visited, and with less weight neighbours that are rougher or have more in."""
    near = np.array([dispersed_shape(rng, priors, 2 / priors.group.size) for _ in visited])
    near = np.maximum(near, visited * np.exp(rng.uniform(0, 1, visited.shape)))
    near[:, -1] = 0.3 * visited[:, -1]
    shapes = np.vstack([visited, near])
    shapes[:, -1] /= np.sqrt(len(visited))
    return shapes


def pivoted_cholesky(
    shapes: Floats, points: Floats, most: int, tolerances: Floats | float = 0.0
) -> tuple[Integers, Floats]:
    """Pivots, and rows F whose F'F is near the points' covariance, summed over the shapes.

    From the most central point on, each pivot is the one that those before it explain worst, so
    any first few are a good choice too. With `tolerances` for the variance left at each point, that
    is judged against them, and there are no more pivots once they are met on average.
    """
    count, variance = points.shape[1], (shapes[:, -1] ** 2).sum()
    left, rows = variances(shapes, points), np.empty((min(most, count), count))
    pivots = [int((points**2).sum(axis=0).argmin())]
    for k, pivot in enumerate(pivots):
        column = mixed_covariances(shapes, points, points[:, [pivot]].copy())[0]
        column -= rows[:k, pivot] @ rows[:k]
        rows[k] = column / np.sqrt(column[pivot])
        left -= rows[k] ** 2
        excess = left / np.maximum(tolerances, ROUNDING * variance)
        if k + 1 < len(rows) and (excess.mean() if np.any(tolerances) else excess.max()) > 1:
            pivots.append(int(excess.argmax()))
    return np.array(pivots), rows[: len(pivots)]


def interpolation(at_pivots: Floats, rows: Floats) -> Floats:
    """Pivots by points: the weights that give the surface at each point from that at the pivots.

    `rows` are those of `pivoted_cholesky`, and `at_pivots` their pivots' columns.
    """
    return solve_triangular(at_pivots, np.eye(len(rows))) @ rows
