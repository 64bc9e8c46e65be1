"""A way to get at the draws behind a table, which pooling over imputations needs."""

import math
from contextvars import ContextVar
from typing import Self

import pandas as pd

from lifecourse.numerics.arrays import Floats

MAX_KEPT = 2_000_000  # numbers. The rows of larger tables are pooled by their intervals.

_open: ContextVar["Summarised | None"] = ContextVar("summarised", default=None)


class Summarised:
    """While it is open, it keeps the draws of each quantity that is described."""

    def __init__(self) -> None:
        self._by_sd: dict[float, list[tuple[float, Floats]]] = {}
        self._room = MAX_KEPT

    def __enter__(self) -> Self:
        self._token = _open.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _open.reset(self._token)

    def find(self, sd: float, upper: float) -> Floats | None:
        """The draws of the row with these figures, wherever its table has since put it."""
        known = self._by_sd.get(sd, [])
        return next((draws for own, draws in known if math.isclose(own, upper, rel_tol=1e-4)), None)


def keep(draws: Floats, table: pd.DataFrame) -> pd.DataFrame:
    """Offer the draws (by quantities) that this table describes."""
    if (kept := _open.get()) and draws.size <= kept._room:
        kept._room -= draws.size
        for sd, upper, series in zip(table["sd"], table["upper"], draws.T.copy(), strict=True):
            kept._by_sd.setdefault(sd, []).append((upper, series))
    return table
