"""A fit's windows: where they are, how sure their edges are, and whether they are real."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from lifecourse.data.times import Time
from lifecourse.methods.basofr.layout import Layout
from lifecourse.methods.basofr.model import BASOFR
from lifecourse.methods.basofr.posterior import Posterior
from lifecourse.methods.basofr.silence import Silence
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.augmentation import VARIANCE
from lifecourse.results.decision import Decision, Evidence, decide, draw_edges

# Both are shared among the curves. Together they give noise a window about 1 time in 40.
ZERO_TAIL, NOTHING_TAIL = 0.0125, 0.075


class Window(NamedTuple):
    curve: int
    times: slice
    sign: float


@dataclass(frozen=True)
class Windows:
    model: BASOFR
    posterior: Posterior
    arrays: Mapping[str, Floats]  # of the evidence
    silences: list[Silence]
    subjects: int

    @property
    def layout(self) -> Layout:
        return self.posterior.layout

    @cached_property
    def evidence(self) -> list[Evidence]:
        values, predictive = self.posterior.curve_values("unit"), self.posterior.predictive
        continuous = predictive.family == "gaussian"
        sigma = np.sqrt(predictive.draws[:, VARIANCE]) if continuous else np.ones(len(values))
        grams, scores, (squares,) = (self.arrays[name] for name in ("grams", "scores", "squares"))
        return [
            Evidence(draws, self.layout.widths, sigma, gram, score, squares, self.subjects)
            for draws, gram, score in zip(values.transpose(1, 0, 2), grams, scores, strict=True)
        ]

    @cached_property
    def decisions(self) -> list[Decision]:
        model, curves, bounds = self.model, len(self.evidence), self._bounds()
        zero_tail = ZERO_TAIL / curves if model.window_search == "sparse" else None
        # Only with single effects does the prior expect a curve to be nothing at all.
        nothing_tail = NOTHING_TAIL / curves if self.layout.cells else 0.0
        return [
            decide(
                evidence,
                bounds[(bounds <= silence.level.start) | (bounds >= silence.level.stop)],
                model.epsilon,
                zero_tail,
                nothing_tail,
            )
            for evidence, silence in zip(self.evidence, self.silences, strict=True)
        ]

    @cached_property
    def found(self) -> list[Window]:
        """A window neither starts nor ends where the data are silent."""
        found = []
        for curve, decision in enumerate(self.decisions):
            for times in decision.windows():
                heard = times.start + np.flatnonzero(~self.silences[curve].silent[times])
                if heard.size:
                    sign = np.sign(decision.steps[times.start])
                    found.append(Window(curve, slice(int(heard[0]), int(heard[-1]) + 1), sign))
        return found

    def keys(self) -> pd.DataFrame:
        keys = self.layout.curves.iloc[[each.curve for each in self.found]]
        return keys.reset_index(drop=True).assign(
            start=self._times([each.times.start for each in self.found]),
            end=self._times([each.times.stop - 1 for each in self.found]),
            direction=np.where([each.sign > 0 for each in self.found], "positive", "negative"),
        )

    def edges(self, level: float) -> pd.DataFrame:
        """The interval of each edge, which always holds the edge reported."""
        places, layout = np.zeros((len(self.found), 2, 2), int), self.layout
        for limits, window, edges in zip(places, self.found, self._drawn_edges, strict=True):
            reported = window.times.start, window.times.stop - 1
            lower = np.quantile(edges, (1 - level) / 2, axis=1, method="lower")
            upper = np.quantile(edges, (1 + level) / 2, axis=1, method="higher")
            limits.T[:] = np.minimum(lower, reported), np.maximum(upper, reported)
        if layout.cells:  # boxes end only with cells, and the truth may end within one
            slack = np.bincount(layout.cell_of).max() - 1
            places = (places + np.array([-slack, slack])).clip(0, len(layout.times) - 1)
        names = "start_lower", "start_upper", "end_lower", "end_upper"
        return pd.DataFrame(
            dict(zip(names, map(self._times, places.reshape(-1, 4).T), strict=True))
        )

    def probabilities(self) -> Floats:
        evidence = self.evidence
        return np.array([evidence[c].chance_real(times, sign) for c, times, sign in self.found])

    @cached_property
    def _drawn_edges(self) -> list[Integers]:
        """Each window is sought up to halfway to its neighbours of the same sign."""
        drawn = []
        for curve, times, sign in self.found:
            kin = [each.times for each in self.found if (each.curve, each.sign) == (curve, sign)]
            evidence, place = self.evidence[curve], kin.index(times)
            first = (kin[place - 1].stop + times.start) // 2 if place else 0
            stop = (times.stop + kin[place + 1].start) // 2 if times != kin[-1] else None
            near = slice(first, stop)
            drawn.append(first + draw_edges(sign * evidence.draws[:, near], evidence.widths[near]))
        return drawn

    def _bounds(self) -> Integers:
        """Where steps may change."""
        grid, cells = self.layout.positions, self.model.window_cells
        if cells == "all":
            return np.arange(grid.size + 1)
        cells = min(cells, 100 * grid.size)  # finer ones would change nothing
        places = np.round((grid - grid[0]) / np.ptp(grid) * cells, 9)
        return np.unique(np.r_[np.searchsorted(places, np.arange(cells)), grid.size])

    def _times(self, places: Iterable[int]) -> list[Time]:
        return [self.layout.times[place] for place in places]
