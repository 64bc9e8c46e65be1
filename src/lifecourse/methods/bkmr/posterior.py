"""Draws of everything that is reported, in the outcome's units.

Each effect is a difference in the surface between points at which the exposures are at their
quantiles. In a draw that leaves out all the exposures that move, only the floor is left of it, or
under the paper's priors exactly nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from lifecourse.data.design import Design
from lifecourse.errors import check_known
from lifecourse.methods.bkmr.kernels.covariance import surfaces
from lifecourse.methods.bkmr.layout import Layout, Modifier
from lifecourse.methods.bkmr.model import BKMR
from lifecourse.methods.bkmr.priors import TERM_SIZES, Choices
from lifecourse.methods.bkmr.warps import features
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.predictive import Predictive
from lifecourse.results.estimates import Quantities, labelled

QUARTILES, OTHERS_AT = (0.25, 0.75), (0.25, 0.5, 0.75)
OVERALL = tuple(share / 100 for share in range(25, 80, 5))
CURVE_ENDS, CURVE_POINTS = (0.02, 0.98), 25
GRID = (0.05, 0.15, 0.25, 0.35, 0.5, 0.65, 0.75, 0.85, 0.95)
SETTLED = 0.05  # an inclusion this near 0 or 1 changes too seldom to have, or to need, a large ESS


class Contrasts(NamedTuple):
    keys: pd.DataFrame
    values: Floats  # keys by points by cells, on the scale that is fitted
    signs: tuple[int, ...] = (-1, 1)  # of the surface at each of those points
    reference: Floats | None = None  # a point that every row is also measured from


@dataclass(frozen=True)
class Posterior:
    model: BKMR
    facts: dict[str, Any]
    by_chain: dict[str, Floats]
    knots: Floats

    @classmethod
    def of(
        cls, model: BKMR, facts: dict[str, Any], draws: dict[str, Floats], knots: Floats
    ) -> Self:
        """An earlier fit's kernel had fewer terms, which is to say that their sizes were zero."""
        layout, shapes = Layout.from_json(facts["layout"]), draws["shape"]
        if shapes.shape[-1] == (coordinates := layout.modifier_rows.stop) + 1:
            draws = draws | {"shape": np.insert(shapes, [-1] * len(TERM_SIZES), 0, axis=-1)}
            extra = [features(knots[: len(layout.cells)])] * layout.tailed
            knots = np.vstack([knots[:coordinates], *extra])
        return cls(model, facts, draws, knots)

    @cached_property
    def draws(self) -> dict[str, Floats]:
        return {
            name: np.ascontiguousarray(each.reshape(-1, each.shape[-1]))
            for name, each in self.by_chain.items()
        }

    @cached_property
    def layout(self) -> Layout:
        return Layout.from_json(self.facts["layout"])

    @cached_property
    def priors(self) -> Choices:
        return Choices.of(self.facts, self.model.prior == "published")

    @cached_property
    def design(self) -> Design:
        return Design.from_json(self.facts["design"])

    @cached_property
    def predictive(self) -> Predictive:
        given = self.facts["likelihood"], self.model.formula, self.draws["outcome"]
        return Predictive.of(*given, scale=self.facts["outcome_scale"])

    def surface(self, points: Floats) -> Floats:
        """Draws by points, which have all of the kernel's coordinates."""
        return surfaces(self.draws["shape"], self.draws["weights"], self.knots, points)

    def effects(
        self, contrasts: Contrasts, by: str | None = None, differences: bool = False
    ) -> Quantities:
        """Averaged over the modifiers, but for the one that they are `by`."""
        keys, values, signs, reference = contrasts
        rows = values.reshape(-1, values.shape[-1])
        rows = rows if reference is None else np.vstack([rows, reference])
        distinct, places = np.unique(rows, axis=0, return_inverse=True)
        points, found = self.layout.standardised(distinct), []
        shapes = np.ascontiguousarray(np.delete(self.draws["shape"], self.layout.modifier_rows, 1))
        knots = np.ascontiguousarray(np.delete(self.knots, self.layout.modifier_rows, 0))
        for weights in self._weights(by):
            heights = surfaces(shapes, weights, knots, points)[:, places]
            if reference is not None:
                heights = heights[:, :-1] - heights[:, -1:]
            found.append(_signed_sum(heights.reshape(len(heights), len(keys), -1), signs))
        draws = np.stack(found, axis=2)
        if by is not None:
            keys = self._modifier(by).subgroups.keys(keys, differences)
            draws = draws[..., 1:] - draws[..., :1] if differences else draws
        return Quantities(keys, draws.reshape(len(draws), -1))

    def overall(self, shares: Sequence[float] = OVERALL, reference: float = 0.5) -> Contrasts:
        at, keys = self.layout.at, pd.DataFrame({"quantile": shares})
        return Contrasts(keys, at(shares)[:, None], (1,), at([reference])[0])

    def each(
        self,
        shares: Sequence[float] = QUARTILES,
        others_at: Sequence[float] = OTHERS_AT,
        by_time: bool = False,
    ) -> Contrasts:
        keys, moved = self.layout.sets(by_time)
        ends, others = self.layout.at(shares), self.layout.at(others_at)
        values = np.where(moved[:, None, None], ends, others[:, None])
        keys = keys.merge(pd.DataFrame({"others_at": others_at}), how="cross")
        return Contrasts(keys, values.reshape(len(keys), 2, -1))

    def all_and_each(self) -> Contrasts:
        each = self.each(others_at=[0.5])
        keys = pd.DataFrame({"exposure": ["all", *self.layout.exposures]})
        return Contrasts(keys, np.vstack([self.layout.at(QUARTILES)[None], each.values]))

    def with_others(self) -> Contrasts:
        values = self.each(others_at=QUARTILES).values.reshape(len(self.layout.exposures), 4, -1)
        return Contrasts(self.layout.sets()[0], values, (1, -1, -1, 1))

    def in_pairs(self) -> Contrasts:
        keys, values, _, _ = self.grids(self.layout.exposures, QUARTILES)
        keys = keys[["exposure_1", "exposure_2"]][::4].reset_index(drop=True)
        return Contrasts(keys, values.reshape(len(keys), 4, -1), (1, -1, -1, 1))

    def curves(self, others_at: float = 0.5, count: int = CURVE_POINTS) -> Contrasts:
        layout = self.layout
        keys, moved = layout.sets(by_time=True)
        low, high, median, others = layout.at([*CURVE_ENDS, 0.5, others_at])
        grid = np.linspace(low, high, count)
        ends = np.stack(np.broadcast_arrays(median, grid), axis=1)
        keys = keys.loc[keys.index.repeat(count)].reset_index(drop=True)
        keys["value"] = layout.measured(grid).T.ravel()
        values = np.where(moved[:, None, None], ends, others).reshape(len(keys), 2, -1)
        return Contrasts(keys, values)

    def grids(self, exposures: Sequence[str], shares: Sequence[float] = GRID) -> Contrasts:
        """For each two of these exposures, with the rest at their medians."""
        layout, tables, values = self.layout, [], []
        moved = dict(zip(layout.exposures, layout.sets()[1], strict=True))
        first, second = np.reshape(np.meshgrid(shares, shares, indexing="ij"), (2, -1))
        across, down, median = layout.at(first), layout.at(second), layout.at([0.5])[0]
        for one, other in combinations(exposures, 2):
            values.append(np.where(moved[one], across, np.where(moved[other], down, median)))
            keys = {
                "exposure_1": one,
                "exposure_2": other,
                "quantile_1": first,
                "quantile_2": second,
            }
            if not layout.timed:
                measured = layout.measured(values[-1])
                keys |= {"value_1": measured @ moved[one], "value_2": measured @ moved[other]}
            tables.append(pd.DataFrame(keys))
        return Contrasts(
            pd.concat(tables, ignore_index=True), np.vstack(values)[:, None], (1,), median
        )

    def included(self, sets: Floats) -> Floats:
        """Draws by sets of cells: 1 where any is in."""
        return 1.0 * ((self.draws["shape"][:, : sets.shape[1]] > 0) @ sets.T)

    def covariate_effects(self) -> Quantities:
        """A hazard's intercept is no effect, as the baseline holds it too."""
        first, draws = self.facts["family"] == "survival", self.draws["covariate_effects"]
        keys = pd.DataFrame({"term": self.design.terms[first:]})
        return Quantities(keys, self.predictive.widened(draws)[:, first:])

    def parameters(self) -> Quantities:
        names, draws = self.predictive.parameters()
        found = dict(zip(names, draws.T, strict=True), amplitude=self.draws["shape"][:, -1])
        if self.model.prior == "published" and "sigma" in found:
            found["lambda"] = (found["amplitude"] / found["sigma"]) ** 2
        return Quantities(
            pd.DataFrame({"parameter": list(found)}), np.column_stack([*found.values()])
        )

    def reported(self, only: str | None = None) -> tuple[list[str], Floats]:
        """What convergence is judged on. A job that reports `only` the main table needs no more."""
        tables = [("exposure_effects", self.effects(self.each()))]
        if only == self.model.DECLARED.main_table:
            return labelled(tables)
        keys, sets = self.layout.sets()
        included = self.included(sets)
        unsettled = np.abs(included.mean(axis=0) - 0.5) < 0.5 - SETTLED
        tables += [
            ("overall_effect", self.effects(self.overall(QUARTILES))),
            ("dose_response", self.effects(self.curves(count=2))),
            ("interactions", self.effects(self.with_others())),
            ("inclusion", Quantities(keys[unsettled], included[:, unsettled])),
            ("covariate_effects", self.covariate_effects()),
            ("parameters", self.parameters()),
        ]
        for by in self.model.modifiers:
            tables.append(("modified_effects", self.effects(self.all_and_each(), by)))
            tables.append(("modifier_differences", self.effects(self.all_and_each(), by, True)))
        return labelled(tables)

    def _modifier(self, name: str) -> Modifier:
        check_known("modifier", [name], self.model.modifiers)
        return self.layout.modifiers[self.model.modifiers.index(name)]

    def _weights(self, by: str | None) -> list[Floats]:
        """The knots' weights in the surface over the exposures alone, at each level shown.

        The kernel is a product over its coordinates, so a modifier only rescales them.
        """
        found, start = [self.draws["weights"]], len(self.layout.cells)
        chosen = None if by is None else self._modifier(by)
        for modifier in self.layout.modifiers:
            at = modifier.coordinates(modifier.shown if modifier is chosen else modifier.nodes)
            rows, start = slice(start, start + len(at)), start + len(at)
            r, knots = self.draws["shape"][:, rows], self.knots[rows]
            factors = [np.exp(-r @ (knots - each[:, None]) ** 2) for each in at.T]
            if modifier is not chosen:
                factors = [np.average(factors, 0, modifier.shares)]
            found = [weights * factor for factor in factors for weights in found]
        return found


def _signed_sum(heights: Floats, signs: tuple[int, ...]) -> Floats:
    """By pairs, so that equal heights cancel exactly."""
    terms = heights * signs
    while terms.shape[2] > 1:
        terms = terms[..., ::2] + terms[..., 1::2]
    return terms[..., 0] + 0.0  # and no zero is negative
