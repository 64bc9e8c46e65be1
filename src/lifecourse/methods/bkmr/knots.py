"""Made-up points at which a fit keeps its surface, since pivots are subjects."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.linalg import cholesky, solve_triangular
from scipy.special import ndtr

from lifecourse.methods.bkmr.kernels.covariance import (
    COORDINATES,
    JITTER,
    mixed_covariances,
    variances,
)
from lifecourse.methods.bkmr.pivots import pivoted_cholesky
from lifecourse.methods.bkmr.warps import features
from lifecourse.numerics.arrays import Floats

CANDIDATES = 750  # of each kind
MAX_KNOTS = 400
# The variance that knots may miss, in units of that of the outcome's mean.
TABLES_ERROR, SUBJECTS_ERROR = 0.3, 10.0


def choose_knots(kernels: Floats, points: Floats, exposures: int, information: float) -> Floats:
    """Among points like the subjects, and points like those that the tables compare.

    With many exposures the two lie far apart, as no subject is near the median in all.
    """
    rng = np.random.default_rng(0)
    points, extra = np.vsplit(points, [kernels[0, COORDINATES].size])  # any features are made anew
    scores = np.hstack([_like_tables(rng, len(points), exposures), _like_subjects(rng, points)])
    values = [np.quantile(row, ndtr(each)) for row, each in zip(points, scores, strict=True)]
    candidates = np.array(values) + 0.1 * rng.standard_normal(scores.shape)
    candidates = np.vstack([candidates, features(candidates[: len(extra) // 2])])
    tolerances = np.repeat([TABLES_ERROR, SUBJECTS_ERROR], CANDIDATES) / information
    return candidates.take(pivoted_cholesky(kernels, candidates, MAX_KNOTS, tolerances)[0], axis=1)


def _like_tables(rng: Generator, coordinates: int, exposures: int) -> Floats:
    """Normal scores that are the same for all exposures but one or two."""
    moved = np.zeros((coordinates, CANDIDATES), bool)
    moved[exposures:] = True
    moved[rng.integers(exposures, size=CANDIDATES), np.arange(CANDIDATES)] = True
    moved[rng.integers(exposures, size=CANDIDATES // 4), np.arange(CANDIDATES // 4)] = True
    return np.where(moved, rng.uniform(-2, 2, moved.shape), rng.uniform(-0.7, 0.7, CANDIDATES))


def _like_subjects(rng: Generator, points: Floats) -> Floats:
    """Normal scores with the subjects' correlations, which reach a little further."""
    values, vectors = np.linalg.eigh(pd.DataFrame(points.T).corr("spearman").to_numpy())
    root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
    together, apart = rng.standard_normal((2, len(points), CANDIDATES))
    return 1.1 * root @ together + rng.uniform(0, 0.7, CANDIDATES) * apart


def missed_variances(shapes: Floats, knots: Floats, points: Floats) -> Floats:
    """Of the surface at each point, given it at the knots, averaged over the shapes.

    Far from the knots that is all of the prior's.
    """
    left = []
    for shape in shapes:
        among, variance = mixed_covariances(shape[None], knots, knots), shape[-1] ** 2
        root = cholesky(among + JITTER * variance * np.eye(len(among)), lower=True)
        known = solve_triangular(root, mixed_covariances(shape[None], points, knots), lower=True)
        left.append(variances(shape[None], points) - (known**2).sum(axis=0))
    return np.mean(left, axis=0).clip(0)
