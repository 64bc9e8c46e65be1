"""Ticks for a log axis that may span a few percent, or several powers of ten."""

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator

from lifecourse.numerics.arrays import Floats

MAX_TICKS = 6


class RoundNumbers(LogLocator):
    def tick_values(self, vmin: float, vmax: float) -> Floats:  # type: ignore[override]
        low, high = sorted((max(vmin, 1e-300), max(vmax, 1e-300)))
        most = MAX_TICKS
        if getattr(self.axis, "axis_name", "") == "x":  # whose numbers stand side by side
            letters = max(len(f"{each:g}") for each in 10 ** np.floor(np.log10([low, high])))
            most = int(np.clip(4 * self.axis.get_tick_space() / (letters + 1), 2, most))  # type: ignore[union-attr]
        if high / low < 4:
            return np.asarray(MaxNLocator(min(most, 4), steps=[1, 2, 5, 10]).tick_values(low, high))
        powers = np.arange(np.floor(np.log10(low)), min(np.log10(high), 307) + 1)
        for steps in ([1, 2, 5], [1, 3], [1]):
            ticks = np.outer(10**powers, steps).ravel()
            if len(ticks := ticks[(ticks >= low) & (ticks <= high)]) <= most:
                break
        return ticks[:: -(-len(ticks) // most) or 1]
