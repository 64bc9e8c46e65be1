"""The result of WQS."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Source, Table
from lifecourse.errors import InputError
from lifecourse.methods.wqs import figures
from lifecourse.methods.wqs.model import WQS
from lifecourse.methods.wqs.prediction import linear_predictor
from lifecourse.methods.wqs.single import wording
from lifecourse.methods.wqs.single.index import (
    Index,
    difference,
    over_imputations,
    prefixed,
    within,
)
from lifecourse.methods.wqs.single.subgroups import crossed, level_keys, members
from lifecourse.methods.wqs.wording import REFERENCES, reading_weights
from lifecourse.numerics.arrays import Arrays, Floats
from lifecourse.plots.forest import forest
from lifecourse.regression import quantiles
from lifecourse.regression.families import FAMILIES
from lifecourse.regression.intervals import t_multiplier
from lifecourse.regression.modifiers import Subgroups
from lifecourse.results.mixture import MixtureFit
from lifecourse.results.regressed import Times
from lifecourse.results.storage import Contents
from lifecourse.tables import Drawing, captioned, key_table


@dataclass(frozen=True, eq=False, repr=False)
class WQSFit(MixtureFit):
    """Tables of estimates. They take `level`, the probability that an interval holds."""

    EFFECTS_PER: ClassVar = "per quantile of the index"
    REFERENCES: ClassVar = MixtureFit.REFERENCES | REFERENCES
    TABLES: ClassVar = (
        "mixture_effect",
        "weights",
        "modified_effects",
        "modifier_differences",
        "modified_weights",
        "covariate_effects",
        "proportional_hazards",
        "cut_points",
    )
    DERIVED: ClassVar = ("mixture_effect", "modified_effects", "modifier_differences")

    @classmethod
    def pool_arrays(cls, fits: Sequence[Self]) -> Arrays:
        if len({tuple(fit.directions) for fit in fits}) > 1:
            raise InputError("The imputations favour different directions. Name one, or both.")
        arrays = super().pool_arrays(fits) | over_imputations([fit._index for fit in fits])
        levels = zip(*(fit._levels() for fit in fits if fit._modifiers), strict=True)
        for place, indices in enumerate(levels):
            arrays |= prefixed(f"subgroup{place}_", over_imputations(indices))
        return arrays

    @classmethod
    def restore(cls, model: WQS, saved: Contents) -> Self:
        fit = super().restore(model, saved)
        # A fit from before these were kept was to a plain table.
        plain = dict.fromkeys(("steps", "logged", "subgroups", "proportionality"), ())
        cells = [[name, None] for name in fit.facts["exposures"]]
        return replace(fit, facts=plain | {"cells": cells} | fit.facts)

    def _needs(self) -> dict[str, object]:
        return super()._needs() | {"modified_weights": self.model.modifiers}

    @property
    def directions(self) -> list[str]:
        return self._index.directions

    def mixture_effect(self, *, level: float = 0.95) -> pd.DataFrame:
        """The slope on each direction's index. `p_value` allows for trying both directions.

        `share` is that of the resamples that fit better in this direction than in the other.
        """
        return self._effects_table(self._index.effects(level), "per quantile of the index", level)

    def weights(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each exposure's share of an index, largest first; `sd` is over the resamples."""
        table = self._index.weights(self.facts["exposures"], level)
        return captioned(table, f"Shares of the index. {reading_weights(self)}", figures.weights)

    def modified_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """As `mixture_effect`, within each level of every modifier, on that level's own indices."""
        table = self._by_level([index.effects(level) for index in self._levels()])
        return self._effects_table(table, "per quantile of each subgroup's own index", level)

    def modifier_differences(self, *, level: float = 0.95) -> pd.DataFrame:
        """Those effects less the first level's. A direction that has no index counts as zero."""
        indices, tables, names = self._levels(), [], level_keys(self._modifiers)
        for _, rows in names.groupby("modifier", sort=False):
            first, *others = rows.index
            for place in others:
                correlation = self.arrays["correlations"][:, place, first]
                table = difference(indices[place], indices[first], correlation, level)
                labels = names.loc[[place]].assign(reference=names["level"][first])
                tables.append(labels.merge(table, how="cross"))
        table = pd.concat(tables, ignore_index=True)
        return self._effects_table(table, "per quantile, against the first subgroup", level)

    def modified_weights(self, *, level: float = 0.95) -> pd.DataFrame:
        """As `weights`, within each level of every modifier."""
        tables = [index.weights(self.facts["exposures"], level) for index in self._levels()]
        about = f"Shares of each subgroup's index. {reading_weights(self)}"
        return captioned(self._by_level(tables), about, figures.weights)

    def interquartile_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Of moving "all" exposures, then each alone, from the 25th to the 75th percentile.

        They are net of both directions. Their intervals are as those of `predict`.
        """
        names, arrays = self.facts["exposures"], self.arrays
        steps = arrays.get("interquartile", np.full(len(names), self.model.quantiles // 2))
        moves = np.vstack([steps, np.diag(steps)])
        covariates = np.zeros((len(moves), len(self.facts["design"]["terms"])))
        indices = moves @ self._index.mean_weights.T
        estimate, variances = linear_predictor(arrays, np.c_[covariates, indices])
        if full := within("full_", arrays):
            centre, variances = linear_predictor(full, np.c_[covariates, moves])
        else:  # the subjects cannot tell the exposures apart
            centre, variances[1:] = estimate, np.nan
        reach = t_multiplier(level, (full or arrays)["residual_freedom"]) * np.sqrt(variances)
        table = key_table(exposure=["all", *names]).assign(
            estimate=estimate,
            sd=np.sqrt(variances),
            lower=np.minimum(centre - reach, estimate),
            upper=np.maximum(centre + reach, estimate),
        )
        return self._effects_table(table, "from the 25th to the 75th percentile", level)

    def covariate_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """The covariates' coefficients, beside the indices of all subjects.

        An interval is open on the side where the data set no bound, as for a level with no events.
        """
        terms = self.facts["design"]["terms"]
        known = np.where(self.arrays["estimable"], 1, np.nan)
        estimate = (known * self.arrays["coefficients"])[: len(terms)]
        sd = (known * np.sqrt(self.arrays["covariance"].diagonal()))[: len(terms)]
        df = self.arrays.get("term_df", self.arrays["residual_freedom"])[: len(terms)]
        reach, unbounded = t_multiplier(level, df) * sd, self.arrays["unbounded"][: len(terms)]
        table = key_table(term=terms).assign(
            estimate=estimate,
            sd=sd,
            lower=np.where(unbounded < 0, -np.inf, estimate - reach),
            upper=np.where(unbounded > 0, np.inf, estimate + reach),
        )
        if self.facts["family"] == "survival":  # the baseline hazard stands for the intercept
            table = table[1:].reset_index(drop=True)
        return self._effects_table(table, "per unit of each term", level, None)

    def cut_points(self) -> pd.DataFrame:
        """The cut points that score these and any new subjects."""
        return quantiles.cut_point_table(self.facts, self.arrays)

    def subject_index(self, data: Cohort | Source) -> pd.DataFrame:
        """Each row's index, a column per direction; blank if an exposure is missing.

        It is not for testing on the fitted subjects.
        """
        subjects, weights = self._new_subjects(data, self.cells, False), self._index.mean_weights
        scores = quantiles.score(self._values(subjects), self.arrays["cuts"])
        indices = np.where(weights.any(axis=1), scores @ weights.T, np.nan)
        rows = subjects if isinstance(subjects, Table) else subjects.subjects
        table = pd.DataFrame(indices, columns=self.directions)
        table.insert(0, "row", rows.frame.index)
        if isinstance(subjects, Cohort):
            table = pd.concat([subjects.keys(), table], axis=1)
        return captioned(table, "The index, in quantiles", private=True)

    def predict(
        self, data: Cohort | Source, *, times: Times = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Each subject's expected outcome, risk or count, or survival to each of `times`.

        With modifiers, it is from the indices of the subject's own subgroups.
        """
        subjects = self._new_subjects(data, self.cells)
        values, arrays = self._values(subjects), self.arrays
        scores = quantiles.score(values, arrays["cuts"])
        weights = self._index.mean_weights
        applies, columns = np.ones((len(scores), len(weights))), scores
        if self._modifiers:
            table = subjects if isinstance(subjects, Table) else subjects.subjects
            levels, arrays = members(self._modifiers, table), within("modified_", arrays)
            applies = np.repeat(levels.T, len(weights), axis=1)
            weights = np.vstack([index.mean_weights for index in self._levels()])
            columns = crossed(self._modifiers, levels, scores.T).T
        # A value near a cut point might have earned the next score in another sample.
        most, least = (quantiles.score(values, cuts) for cuts in self.arrays["cut_margins"])
        slopes = (applies * arrays["coefficients"][-len(weights) :]) @ weights
        extra = (((most - least) / 2 * slopes) ** 2).sum(axis=1) + arrays.get("missed", 0)
        given = subjects, applies * (scores @ weights.T), times, level
        found = replace(self, arrays=arrays)._predictions(*given, extra=extra)
        if "missed" not in arrays:
            # The regression on every score needs no index to be right, so it gives the interval.
            df = {"residual_freedom": arrays["residual_freedom"]}
            full = replace(self, arrays=within("full_", arrays) | df)
            wide = full._predictions(subjects, columns, times, level, extra=extra)
            estimate, variance = found["estimate"], FAMILIES[self.facts["family"]].variance
            found["sd"] = wide["sd"] * variance(estimate.to_numpy()) / variance(wide["estimate"])
            found["lower"] = np.minimum(wide["lower"], estimate)
            found["upper"] = np.maximum(wide["upper"], estimate)
        return found

    def _predicting_df(self) -> float:
        return self.arrays["residual_freedom"][0]

    def _values(self, subjects: Table | Cohort) -> Floats:
        floors = self.arrays.get("floors", np.inf)
        return quantiles.new_values(subjects, self.facts["exposures"], floors)

    @property
    def _index(self) -> Index:
        return Index(self.model, self.facts, self.arrays)

    @cached_property
    def _modifiers(self) -> list[Subgroups]:
        return [Subgroups(**each) for each in self.facts["subgroups"]]

    def _levels(self) -> list[Index]:
        if not self._modifiers:
            raise InputError("This fit has no modifiers. Name them in modifiers= (--modifiers).")
        places = range(len(self.facts["subgroup_sizes"]))
        return [Index(self.model, self.facts, within(f"subgroup{k}_", self.arrays)) for k in places]

    def _by_level(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(tables, keys=range(len(tables))).droplevel(1)
        return level_keys(self._modifiers).join(table).reset_index(drop=True)

    def _effects_table(
        self, table: pd.DataFrame, per: str, level: float, figure: Drawing | None = forest
    ) -> pd.DataFrame:
        about = f"Difference in {self.effect_scale.measure} {per}"
        return self.effect_scale.apply(captioned(table, about, figure, level=level))

    verdict, description = wording.verdict, wording.description
    findings, model_methods = wording.findings, wording.methods
