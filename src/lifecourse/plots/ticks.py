"""Ticks for a log axis that may span a few percent, or several powers of ten."""

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator

from lifecourse.numerics.arrays import Floats

MAX_TICKS = 6


class RoundNumbers(LogLocator):
    def tick_values(self, vmin: float, vmax: float) -> Floats:  # type: ignore[override]
        low, high = sorted((max(vmin, 1e-300), max(vmax, 1e-300)))
        if high / low < 4:
            return np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high))
        powers = np.arange(np.floor(np.log10(low)), min(np.log10(high), 307) + 1)
        for steps in ([1, 2, 5], [1, 3], [1]):
            ticks = np.outer(10**powers, steps).ravel()
            if len(ticks := ticks[(ticks >= low) & (ticks <= high)]) <= MAX_TICKS:
                break
        return ticks[:: -(-len(ticks) // MAX_TICKS) or 1]
