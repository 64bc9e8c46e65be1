"""Names for the kinds of array in annotations, and a division that many need."""

from typing import Any, TypeAlias

import numpy as np

Floats: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Integers: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Flags: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Arrays: TypeAlias = dict[str, np.ndarray[Any, np.dtype[Any]]]


def divide(top: Floats, bottom: Floats) -> Floats:
    """The ratio, or zero where `bottom` is."""
    return top / np.where(bottom > 0, bottom, np.inf)
