"""Student's intervals and tests."""

import numpy as np
from scipy.special import stdtr, stdtrit

from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats


def check_level(level: float) -> None:
    if not isinstance(level, int | float) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def t_multiplier(level: float, df: Floats | float) -> Floats:
    check_level(level)
    return stdtrit(df, (1 + level) / 2)


def t_p_values(statistics: Floats, df: Floats | float) -> Floats:
    """Twice the upper tail: two-sided, or one-sided and doubled for the two directions."""
    return np.minimum(1, 2 * stdtr(df, -statistics))
