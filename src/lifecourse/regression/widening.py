"""Weak priors on covariates that stay weak when terms overlap, or hold a wild value.

Gestation and its square are nearly one column, so a modest curve needs huge coefficients. A prior
per SD of each would flatten that curve, and leave its confounding to the exposures. It would
also flatten a term whose SD is one wild value's doing.
"""

import numpy as np

from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Floats

MAX_WIDENING = 1e5  # past which cross-products lose the difference between the terms
WILD = 10  # median absolute deviations


def prior_widening(terms: list[str], matrix: Floats) -> Floats:
    """Each term's SD over its SD given the others, times its SD over its SD with no wild values.

    Each ratio is rounded down to a power of 2. The intercept comes first. Indicators' overlap with
    each other makes no effect large, and does not count.
    """
    columns = matrix[:, 1:] - matrix[:, 1:].mean(axis=0)
    columns /= np.linalg.norm(columns, axis=0)
    correlations = columns.T @ columns
    inflation = np.abs(np.linalg.inv(correlations).diagonal())
    two_valued = ((columns == columns.min(axis=0)) | (columns == columns.max(axis=0))).all(axis=0)
    inflation[two_valued] /= np.linalg.inv(correlations[two_valued][:, two_valued]).diagonal()
    widening = _power_of_two(np.sqrt(np.r_[1, inflation]))
    if alike := [term for term, each in zip(terms, widening, strict=True) if each > MAX_WIDENING]:
        raise InputError(
            f"The covariates {listed(alike)} are too nearly alike to be told apart. Subtract a "
            "typical value before taking powers or products, or use poly() or ns()."
        )
    widening[1:] *= _power_of_two(np.array([_wildness(column) for column in columns.T]))
    return widening.clip(max=MAX_WIDENING)


def _wildness(column: Floats) -> float:
    """Judged among distinct values, as most subjects may share one."""
    values = np.unique(column)
    middle = np.median(values)
    reach = WILD * np.median(np.abs(values - middle))
    return float(column.std() / column.clip(middle - reach, middle + reach).std())


def _power_of_two(ratios: Floats) -> Floats:
    return 2 ** np.floor(np.log2(ratios)).clip(0)
