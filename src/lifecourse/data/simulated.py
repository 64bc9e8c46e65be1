"""Invented data, with the truth that a fit should find."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

PATTERN = "{exposure}_t{time}"  # of the wide tables' columns


@dataclass(frozen=True, eq=False)
class Simulated:
    table: pd.DataFrame  # as a user's file would hold it
    data: Any  # what `fit` takes: a cohort, or that table
    # By the name of a fit's table: its key columns, and `truth` in its default units.
    truth: dict[str, pd.DataFrame]
