"""Where the data say nothing about a curve, so that any estimate would be the prior's."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.tables import amended, info

FAINT = 1e-4  # information, as a share of an average time's
ROUNDING = 1e-9  # the same, of what the exposure would give if no covariate explained it
ALIKE = 1 - 1e-6  # the correlation of neighbouring times that repeat one value
MAX_SILENT = 0.1  # of a period, for the rest to speak for its total

UNMEASURED = "the exposure was not measured then"
UNVARIED = "subjects do not differ in exposure then, given the covariates"
UNTIMED = "each subject's exposure stays level, so times cannot be told apart"


@dataclass(frozen=True)
class Silence:
    gram: Floats  # of exposure at each time, given the covariates
    floor: float  # on its diagonal
    unmeasured: Flags
    level: slice  # a run of most of the times, if they repeat one value

    @classmethod
    def of(cls, gram: Floats, whole: float, unmeasured: list[int]) -> "Silence":
        """`whole` is the diagonal that `gram` would have without covariates."""
        own, level = np.diag(gram).clip(0), slice(0, 0)
        alike = np.diag(gram, 1) > ALIKE * np.sqrt(own[1:] * own[:-1])
        for repeats, run in groupby(range(alike.size), alike.__getitem__):
            if repeats and len(places := list(run)) >= own.size / 2:
                level = slice(places[0], places[-1] + 2)
        floor = max(FAINT * own.mean(), ROUNDING * whole)
        return cls(gram, floor, np.isin(np.arange(own.size), unmeasured), level)

    @classmethod
    def none(cls, times: int) -> "Silence":
        return cls(np.eye(times), 0.0, np.zeros(times, bool), slice(0, 0))

    @property
    def silent(self) -> Flags:
        return self.unmeasured | (np.diag(self.gram) < self.floor)

    def reason(self, times: slice) -> str:
        """Why the effect of exposure that is higher throughout `times` is unknown, if it is."""
        unmeasured = self.unmeasured[times]
        if unmeasured.mean() > MAX_SILENT:
            return UNMEASURED
        unvaried = np.diag(self.gram)[times] < self.floor
        cancels = self.gram[times, times].sum() < self.floor * unvaried.size
        if cancels or (unmeasured | unvaried).mean() > MAX_SILENT:
            return UNVARIED
        splits = (self.level.start < edge < self.level.stop for edge in (times.start, times.stop))
        return UNTIMED if any(splits) else ""


def leave_blank(table: pd.DataFrame, reasons: list[str]) -> pd.DataFrame:
    """Empty the numbers of each row that has a reason, which goes in the column `blank`."""
    if any(reasons):
        numbers = table.loc[:, "estimate":].select_dtypes(float).columns
        table.loc[np.array(reasons) != "", numbers] = np.nan
        table["blank"] = reasons
        why = "; ".join(dict.fromkeys(filter(None, reasons)))
        amended(table, about=f"{info(table).about}. Blank where the data say nothing: {why}")
    return table
