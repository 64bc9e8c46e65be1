"""Draws of each reported quantity, in the user's units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lifecourse.errors import InputError
from lifecourse.methods.basofr.layout import Layout
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.predictive import Predictive
from lifecourse.results.estimates import Quantities, labelled, per_steps

SMOOTH_POINTS = 41


@dataclass(frozen=True)
class Posterior:
    layout: Layout
    draws: dict[str, Floats]
    predictor_means: Floats
    predictive: Predictive

    @cached_property
    def coefficients(self) -> Floats:
        return self.draws["coefficients"].reshape(-1, self.layout.width)

    def curve_values(self, per: str) -> Floats:
        """Draws by curves by times."""
        return self._per_unit * self.steps(per)[:, None]

    @cached_property
    def _per_unit(self) -> Floats:
        return self.layout.curve_values(self.coefficients)

    def steps(self, per: str) -> Floats:
        """The rise in each curve's exposure that its effects are for."""
        layout = self.layout
        sd, iqr = np.array([layout.sd, layout.iqr])
        steps = per_steps(per, layout.exposures, layout.logged, sd=sd, iqr=iqr)
        if not steps.all():
            name = layout.exposures[steps.argmin()]
            raise InputError(f"The interquartile range of {name!r} is zero. Use per='sd'.")
        return np.repeat(steps, len(layout.levels))

    def curves(self, per: str, differences: bool = False) -> Quantities:
        keys, values = self._by_curve(self.curve_values(per), differences)
        keys = keys.merge(pd.DataFrame({"time": self.layout.times}), how="cross")
        return Quantities(keys, values.reshape(len(values), -1))

    def cumulative_effects(self, per: str, differences: bool = False) -> Quantities:
        return self._by_curve(self.curve_values(per) @ self.layout.widths, differences)

    def period_effects(self, per: str, differences: bool, periods: dict[str, slice]) -> Quantities:
        values, widths = self.curve_values(per), self.layout.widths
        totals = np.dstack([values[..., times] @ widths[times] for times in periods.values()])
        keys, totals = self._by_curve(totals, differences)
        keys = keys.merge(pd.DataFrame({"period": list(periods)}), how="cross")
        return Quantities(keys, totals.reshape(len(totals), -1))

    def _by_curve(self, values: Floats, differences: bool) -> Quantities:
        """With `differences`, each other level less the first."""
        keys, levels = self.layout.curves, self.layout.levels
        if not differences:
            return Quantities(keys, values)
        if self.layout.modifier is None:
            raise InputError("This model has no subgroups to compare. Name them with modifier=.")
        others = np.flatnonzero(keys["level"] != levels[0])
        keys = keys.iloc[others].assign(reference=levels[0]).reset_index(drop=True)
        return Quantities(keys, values[:, others] - values[:, others - others % len(levels)])

    def covariate_effects(self) -> Quantities:
        """The intercept is at each smooth term's average, as those are reported around it.

        A survival outcome's belongs to the baseline hazard, and is left out.
        """
        layout = self.layout
        values = self.coefficients[:, : len(layout.terms)].copy()
        smooth = slice(len(layout.terms), layout.curve_blocks[0].start)
        values[:, 0] += self.coefficients[:, smooth] @ self.predictor_means[smooth]
        values[:, 0] += self.predictive.centre
        kept = slice(int(self.predictive.family == "survival"), None)
        keys = pd.DataFrame({"term": layout.terms[kept]})
        return Quantities(keys, self.predictive.widened(values)[:, kept])

    def smooth_effects(self) -> Quantities:
        if not self.layout.smooths:
            raise InputError("This model has no smooth terms. Write one as s(age) in the formula.")
        keys, values = [], []
        for smooth, block in zip(self.layout.smooths, self.layout.blocks, strict=False):
            points = np.linspace(smooth.low, smooth.high, SMOOTH_POINTS)
            keys.append(pd.DataFrame({"term": smooth.term, "value": points}))
            centred = smooth.basis(points) - self.predictor_means[block]
            values.append(self.coefficients[:, block] @ centred.T)
        return Quantities(pd.concat(keys, ignore_index=True), np.hstack(values))

    def parameters(self) -> Quantities:
        names, draws = self.predictive.parameters()
        if not names:
            raise InputError(f"A {self.predictive.family} outcome has no other parameters.")
        return Quantities(pd.DataFrame({"parameter": names}), draws)

    def reported(self, only: str | None = None) -> tuple[list[str], Floats]:
        """The name and draws of all that convergence is judged on, or of `only` one table."""
        found = {
            "curve": self.curves("sd"),
            "cumulative_effects": self.cumulative_effects("sd"),
            "covariate_effects": self.covariate_effects(),
        }
        if self.layout.modifier:
            found["curve_differences"] = self.curves("sd", True)
            found["modifier_differences"] = self.cumulative_effects("sd", True)
        if self.layout.smooths:
            found["smooth_effects"] = self.smooth_effects()
        if self.predictive.parameters()[0]:
            found["parameters"] = self.parameters()
        return labelled([(only, found[only])] if only in found else found.items())
