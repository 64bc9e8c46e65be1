"""Between the scale that a model sees and the units that users measured in.

After `log()`, whatever a user gives or reads as an exposure's value is still a concentration.
"""

import numpy as np
from numpy.typing import ArrayLike

from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats


def to_measured(values: ArrayLike, logged: ArrayLike) -> Floats:
    """`logged` is one flag, or flags that broadcast against `values`."""
    return np.where(logged, np.exp(np.where(logged, values, 0.0)), values)


def from_measured(values: ArrayLike, logged: ArrayLike) -> Floats:
    """The inverse of `to_measured`, for values that a user gave."""
    concentrations = np.where(logged, values, 1.0)
    if (concentrations <= 0).any():
        raise InputError(
            f"A logged exposure cannot take the value {concentrations.min():g}. Give values in "
            "the units that were measured, not as logs."
        )
    return np.where(logged, np.log(concentrations), values)
