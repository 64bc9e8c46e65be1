"""Regressions of exposures whose slopes are saved with a fit, and so must give no subject away."""

import numpy as np

from lifecourse.numerics.arrays import Floats

MAX_LEVERAGE = 0.3


def anonymous_projection(covariates: Floats, weights: Floats) -> Floats:
    """From subjects' values to slopes, with a ridge, as a site may have missed a whole visit.

    `covariates` is terms by subjects. One whose own values the slopes would show has no part.
    """
    while True:
        weighted = covariates * weights
        projection = np.linalg.inv(weighted @ covariates.T + np.eye(len(covariates))) @ weighted
        if not (alone := np.einsum("ij,ij->j", projection, covariates) > MAX_LEVERAGE).any():
            return projection
        weights = weights * ~alone
