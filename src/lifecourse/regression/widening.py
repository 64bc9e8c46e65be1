"""Weak priors on covariates that stay weak when terms overlap.

Gestation and its square are nearly one column, so a modest curve needs huge coefficients. A prior
per SD of each would flatten that curve, and leave its confounding to the exposures.
"""

import numpy as np

from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Floats

MAX_WIDENING = 1e5  # past which cross-products lose the difference between the terms


def prior_widening(terms: list[str], matrix: Floats) -> Floats:
    """Each term's SD over its SD given the others, rounded down to a power of 2.

    The intercept comes first. Indicators' overlap with each other makes no effect large, and does
    not count.
    """
    columns = matrix[:, 1:] - matrix[:, 1:].mean(axis=0)
    columns /= np.linalg.norm(columns, axis=0)
    correlations = columns.T @ columns
    inflation = np.abs(np.linalg.inv(correlations).diagonal())
    two_valued = ((columns == columns.min(axis=0)) | (columns == columns.max(axis=0))).all(axis=0)
    inflation[two_valued] /= np.linalg.inv(correlations[two_valued][:, two_valued]).diagonal()
    widening = 2 ** np.floor(np.log2(np.r_[1, inflation]) / 2).clip(0)
    if alike := [term for term, each in zip(terms, widening, strict=True) if each > MAX_WIDENING]:
        raise InputError(
            f"The covariates {listed(alike)} are too nearly alike to be told apart. Subtract a "
            "typical value before taking powers or products, or use poly() or ns()."
        )
    return widening
