"""Covariates that may change the exposures' effects, as product terms in a regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lifecourse.data.design import Design
from lifecourse.data.factors import read_variable
from lifecourse.data.storable import Storable
from lifecourse.data.syntax import parse
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Arrays, Flags, Floats
from lifecourse.regression.adjusted import Adjusted
from lifecourse.regression.frame import ModelFrame

MAX_LEVELS = 12


@dataclass(frozen=True)
class Subgroups(Storable):
    """A factor's levels each get their own effects. A number changes them linearly."""

    modifier: str
    levels: list[str] | None
    shown: list[str] | list[float]  # in tables: the levels, a number's two values or its quartiles

    @classmethod
    def learn(cls, frame: ModelFrame, name: str) -> Self:
        design = frame.design
        if name not in design.expression.columns and _stratifies(frame, name):
            design = Design.learn(parse(f"factor(`{name}`)"), frame.table)
        if name not in design.expression.columns:
            raise InputError(
                f"The modifier {name!r} is not in the formula. Add it there, so that its own "
                "association with the outcome is not mistaken for modification."
            )
        if (levels := design.levels_of(name)) is not None:
            return cls(name, levels, levels)
        values = frame.table.numbers(name)
        quartiles = np.unique(np.quantile(values, [0.25, 0.5, 0.75]))
        few = quartiles.size == 1 or np.unique(values).size == 2
        return cls(name, None, ([values.min(), values.max()] if few else quartiles.tolist()))

    def terms(self, table: Table) -> Floats:
        """Subjects by the terms that multiply each exposure."""
        values = read_variable(table, self.modifier, self.levels)
        if isinstance(values, pd.Categorical):
            return np.eye(len(values.categories))[values.codes]
        return np.column_stack([np.ones(len(table)), values])

    def crossed(self, table: Table, columns: Floats) -> Floats:
        """Each column times each term, with the terms varying fastest."""
        return (columns[:, :, None] * self.terms(table)[:, None, :]).reshape(len(table), -1)

    def estimates(self, crossed: Adjusted, effects: Floats, place: int) -> Arrays:
        """From the regression on `crossed` columns, and the contrasts that were of the columns.

        Each effect is given at each level, then at each later level against the first, with a
        test of the differences. `place` is this modifier's among the model's. A level that says
        nothing of an effect has NaN, and no part in its test.
        """
        count = len(self.shown)
        at = np.eye(count) if self.levels else np.column_stack([np.ones(count), self.shown])
        modified = crossed.combine(np.kron(effects, at))
        differences = crossed.combine(np.kron(effects, at[1:] - at[0]))
        known = ~np.isnan(modified[0]).reshape(-1, count) & ~self._uniform(crossed.frame, at)
        modified[:2, ~known.ravel()] = np.nan
        differences[:2, ~(known[:, 1:] & known[:, :1]).ravel()] = np.nan
        tests = [
            crossed.joint_p_value(np.kron(effect, np.diff(at[own], axis=0)))
            for effect, own in zip(effects, known, strict=True)
        ]
        for each in (modified, differences):
            each[3, np.isnan(each[0])] = 0  # what is unknown is not unbounded either
        return {
            f"modified_{place}": modified,
            f"differences_{place}": differences,
            f"interactions_{place}": np.repeat(tests, count - 1),
        }

    def _uniform(self, frame: ModelFrame, at: Floats) -> Flags:
        """The levels with no events, or none without. Their estimates would be the penalty's."""
        uniform = np.zeros(len(at), bool)
        if frame.family.ratio:
            members = (self.terms(frame.table)[:, None] == at).all(axis=2)
            events, sizes = frame.outcome @ members, members.sum(axis=0)
            if sizes.sum() == len(members):  # unlike a number's quartiles, they take in everyone
                uniform = (events == 0) | (events == sizes) & (frame.family.name == "binary")
        return uniform

    def keys(self, effects: pd.DataFrame, differences: bool = False) -> pd.DataFrame:
        """The rows of those `estimates`."""
        shown = [each if isinstance(each, str) else f"{each:g}" for each in self.shown]
        levels = pd.DataFrame({"modifier": self.modifier, "level": shown})
        if differences:
            levels = levels[1:].assign(reference=shown[0])
        return effects.merge(levels, how="cross")[[*levels, *effects]]


def _stratifies(frame: ModelFrame, name: str) -> bool:
    """Whether each of a column's levels has baseline hazards of its own."""
    follow_up = frame.response.follow_up
    if not follow_up or follow_up.strata is None or name not in frame.table.names:
        return False
    return frame.table.labels(name).groupby(follow_up.strata).nunique(dropna=False).max() == 1


def learn_subgroups(frame: ModelFrame, modifiers: Sequence[str]) -> list[Subgroups]:
    found = [Subgroups.learn(frame, name) for name in modifiers]
    if wide := [each for each in found if len(each.shown) > MAX_LEVELS]:
        raise InputError(
            f"The modifier {wide[0].modifier!r} has {len(wide[0].shown)} levels, and the limit is "
            f"{MAX_LEVELS}. Group them."
        )
    return found
