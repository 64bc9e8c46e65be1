"""The columns in which laboratories flag their non-detects."""

import numpy as np

from lifecourse.data.numbers import NON_DETECT, matches
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats

UNDETECTED = r"(?i)^(1|1[.,]0*|true|t|yes|y|uj?|<=?|below\b.*)$"  # U is the EPA's qualifier
DETECTED = r"(?i)^(0|0[.,]0*|false|f|no|n|j|=|d|detect(ed)?|(at or )?above\b.*|>=?\s*lo[dq])$"


def read_flags(table: Table, name: str) -> Floats:
    """1 for a non-detect, and 0 for a detected value. Some laboratories leave those blank."""
    labels = table.labels(name)
    below = matches(labels, UNDETECTED) | matches(labels, NON_DETECT)
    above = matches(labels, DETECTED)
    if (strays := labels.notna() & ~below & ~above).any():
        table.refuse(
            name,
            strays,
            f"{labels[strays].iloc[0]!r} is not a flag. Recode the column (--recode) to 1 for a "
            "non-detect and 0 for a detected value.",
        )
    return np.where(below, 1.0, np.where(above | ~above.any(), 0.0, np.nan))


def check_flags(exposure: str, column: str, readings: Floats, flags: Floats) -> None:
    """Many files flag the detected values instead."""
    below, above = (readings[(flags == flag) & np.isfinite(readings)] for flag in (1, 0))
    inverted = below.size and not above.size and (flags == 0).any() and np.unique(below).size > 10
    if inverted or (min(below.size, above.size) >= 3 and np.median(below) > np.median(above)):
        raise InputError(
            f"The values of {exposure!r} that {column!r} flags are the higher ones, so it does not "
            "mark non-detects. Name the right column, or recode it (--recode) so that 1 does."
        )
