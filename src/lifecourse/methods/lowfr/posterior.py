"""Draws of each reported quantity, in users' units, with the keys that name them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lifecourse.data.table import Table
from lifecourse.errors import InputError, listed, unknown
from lifecourse.methods.lowfr.filling import Filling
from lifecourse.methods.lowfr.kernels.covariance import correlation_matrices
from lifecourse.methods.lowfr.layout import Layout
from lifecourse.methods.lowfr.model import CORRELATIONS, QuadraticModel
from lifecourse.methods.lowfr.polynomial import Polynomial, from_draws, kronecker_sum
from lifecourse.methods.lowfr.risks import mean_risk
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.regression.augmentation import CLUSTER_SD, DF, DISPERSION, VARIANCE
from lifecourse.regression.predictive import Predictive
from lifecourse.results.estimates import Quantities

RISK_SCALES = ("odds_ratio", "risk_difference", "risk_ratio")
SCALES = ("link", *RISK_SCALES)

By = str | dict[str, ArrayLike] | None  # a modifier, or it and its values


class Profile(NamedTuple):
    """The subjects an effect is for: the average, or those at one level of a modifier."""

    keys: dict[str, str | float]
    columns: Floats  # the weight of the main slopes and of each modifier column's
    baseline: int | None  # its position among the stored baseline risks


@dataclass(frozen=True, eq=False)
class Posterior:
    model: QuadraticModel
    facts: dict[str, Any]
    layout: Layout
    draws: dict[str, Floats]  # with the chains joined

    @classmethod
    def of(
        cls, model: QuadraticModel, facts: dict[str, Any], draws: dict[str, Floats]
    ) -> "Posterior":
        joined = {name: each.reshape(-1, *each.shape[2:]) for name, each in draws.items()}
        return cls(model, facts, Layout.from_json(facts["layout"]), joined)

    @cached_property
    def polynomial(self) -> Polynomial:
        over_time = self.over_time(0) if self.model.is_latent else None
        return from_draws(self.draws, self.layout, over_time)

    @cached_property
    def predictive(self) -> Predictive:
        layout, draws = self.layout, self.draws["outcome"]
        before = {"family": layout.family, "clustered": bool(self.model.cluster)}
        facts = self.facts.get("likelihood", before)
        return Predictive.of(facts, self.model.formula, draws, layout.outcome_scale)

    def over_time(self, row: int, kept: slice = slice(None)) -> Floats:
        """Draws of the factors' time correlation (row 0) or the noise's (row -1)."""
        kind, lags = CORRELATIONS.index(self.facts["correlations"][row]), self.layout.lags
        rows = np.ascontiguousarray(self.draws["correlations"][kept, row])
        return correlation_matrices(kind, rows, lags)

    @cached_property
    def covariance(self) -> Floats:
        """The standardised exposures' posterior mean covariance, under the factor model."""
        kept = slice(None, None, max(1, len(self.draws["loadings"]) // 400))
        loadings, unique = self.draws["loadings"][kept], self.draws["unique_variances"][kept]
        between = [loadings @ loadings.swapaxes(1, 2), unique[:, None] * np.eye(unique.shape[1])]
        over_time = [self.over_time(0, kept), self.over_time(-1, kept)]
        total = kronecker_sum(np.concatenate(between)[None], np.concatenate(over_time)[None])
        return total[0] / len(loadings)

    @cached_property
    def free_covariance(self) -> Floats:
        """The exposures' unstructured estimate if there is one, or the factor model's."""
        return np.array(self.facts.get("covariance") or self.covariance)

    @cached_property
    def filling(self) -> Filling:
        """A fit that has none of its own filled gaps without the covariates."""
        none = np.zeros((len(self.layout.design.terms), len(self.free_covariance)))
        return Filling(*map(np.array, self.facts.get("filling", (none, self.free_covariance))))

    def profiles(self, by: By) -> list[Profile]:
        average = np.eye(self.polynomial.slopes.shape[1])[0]
        if by is None:
            return [Profile({}, average, 0)]
        if not isinstance(by, str) and not (isinstance(by, dict) and len(by) == 1):
            raise InputError(f"by must be one modifier's name, or {{name: values}}, not {by!r}.")
        name, values = (by, None) if isinstance(by, str) else next(iter(by.items()))
        column, stored = 1, 1
        for modifier in self.layout.modifiers:
            if modifier.name == name:
                break
            column, stored = column + len(modifier.centre), stored + len(modifier.shown)
        else:
            raise unknown("modifier", name, self.model.modifiers, "this model")
        profiles = []
        for value in modifier.shown if values is None else np.atleast_1d(values).tolist():
            columns, table = average.copy(), Table(pd.DataFrame({name: [value]}), "by=")
            columns[column : column + len(modifier.centre)] = modifier.rows(table)[:, 0]
            baseline = stored + modifier.shown.index(value) if value in modifier.shown else None
            profiles.append(Profile({"modifier": name, "level": value}, columns, baseline))
        return profiles

    def by_profile(
        self,
        keys: pd.DataFrame,
        effect: Callable[[Profile], Floats],
        by: By,
        differences: bool,
        ratio: bool = False,
    ) -> Quantities:
        """`effect(profile)` for each profile, or its difference between each two."""
        profiles = self.profiles(by)
        blocks = [(profile.keys, effect(profile)) for profile in profiles]
        if differences:
            if len(blocks) < 2:
                raise InputError("differences=True needs by= to name a modifier with two levels.")
            compare = np.divide if ratio else np.subtract
            blocks = [
                (later | {"reference": earlier["level"]}, compare(b, a))
                for (earlier, a), (later, b) in combinations(blocks, 2)
            ]
        frames = [keys.assign(**labels)[[*labels, *keys]] for labels, _ in blocks]
        return Quantities(pd.concat(frames, ignore_index=True), np.hstack([d for _, d in blocks]))

    def slopes(
        self, per: str, summed: bool, by: By = None, differences: bool = False
    ) -> Quantities:
        """Main effects, or their sums over time."""
        layout = self.layout
        step = layout.step(per) * layout.outcome_scale

        def effect(profile: Profile) -> Floats:
            slopes = profile.columns @ self.polynomial.slopes * step
            return slopes.reshape(len(slopes), len(keys), -1).sum(axis=2)

        keys = pd.DataFrame({"exposure": layout.exposures}) if summed else layout.cells()
        return self.by_profile(keys, effect, by, differences)

    def products(self, first: Integers, second: Integers, per: str) -> Floats:
        step = self.layout.step(per)
        products = self.polynomial.products(first, second)
        products *= step[first] * step[second] * self.layout.outcome_scale
        return products

    def pair_keys(self, first: Integers, second: Integers) -> pd.DataFrame:
        sides = self.layout.cells("_1").iloc[first], self.layout.cells("_2").iloc[second]
        return pd.concat([side.reset_index(drop=True) for side in sides], axis=1)

    def largest_pairs(self, count: int) -> tuple[Integers, Integers]:
        """The pairs of cells with the largest mean interaction per SD."""
        first, second = np.triu_indices(self.layout.centre.size)
        if first.size > count:
            step, gamma = self.layout.step("sd"), self.polynomial.mean_gamma
            size = np.abs(gamma * step * step[:, None])[first, second] * (1 + (first != second))
            largest = np.sort(np.argsort(-size, kind="stable")[:count])
            first, second = first[largest], second[largest]
        return first, second

    def changes(
        self,
        keys: pd.DataFrame,
        start: Floats,
        end: Floats,
        scale: str,
        by: By = None,
        differences: bool = False,
    ) -> Quantities:
        """The change in the outcome from each row of `start` to that of `end` (standardised)."""
        if scale not in SCALES:
            raise InputError(f"scale must be one of {listed(SCALES)}, not {scale!r}.")
        if scale != "link" and self.layout.family != "binary":
            raise InputError(f"scale={scale!r} needs a binary outcome.")
        points = np.vstack([start, end])
        quadratic = self.polynomial.quadratic(points)

        def effect(profile: Profile) -> Floats:
            values = profile.columns @ self.polynomial.slopes @ points.T + quadratic
            if scale.startswith("risk"):
                if profile.baseline is None:
                    raise InputError("Risks are kept only for the levels that by=name shows.")
                baseline = self.draws["baseline"][:, profile.baseline]
                cluster_sd = self.draws["outcome"][:, CLUSTER_SD] if self.model.cluster else None
                values = mean_risk(baseline, values, cluster_sd)
            before, after = values[:, : len(start)], values[:, len(start) :]
            if scale == "risk_ratio":
                return after / before
            change = (after - before) * self.layout.outcome_scale
            return np.exp(change) if scale == "odds_ratio" else change

        return self.by_profile(keys, effect, by, differences, ratio=scale.endswith("ratio"))

    def covariate_effects(self) -> Quantities:
        layout = self.layout
        effects = self.polynomial.coefficients * layout.outcome_scale / layout.covariate_scale
        effects[:, 0] += layout.outcome_centre - effects @ layout.covariate_centre
        effects[:, 0] += self.predictive.centre
        first = int(layout.family == "survival")  # whose intercept is the baseline hazard's
        terms = pd.DataFrame({"term": layout.design.terms[first:]})
        return Quantities(terms, self.predictive.widened(effects)[:, first:])

    def parameters(self) -> Quantities:
        layout, outcome, named = self.layout, self.draws["outcome"], {}
        sd, df = np.sqrt(outcome[:, VARIANCE]) * layout.outcome_scale, outcome[:, DF]
        if layout.family in ("gaussian", "student"):
            complete = sd * np.sqrt(df / (df - 2)) if layout.family == "student" else sd
            named["sigma"] = complete * np.sqrt(self.facts.get("mean_inflation", 1))
            if "mean_inflation" in self.facts:
                named["sigma_complete"] = complete
        if layout.family == "student":
            named |= {"student_scale": sd, "degrees_of_freedom": df}
        if layout.family == "count":
            named["dispersion"] = outcome[:, DISPERSION]
        if self.model.cluster:
            named["cluster_sd"] = outcome[:, CLUSTER_SD] * layout.outcome_scale
        if "correlations" in self.draws and len(layout.times) > 1:
            for row, kind in enumerate(self.facts["correlations"]):
                name = ("phi", "noise_phi")[row]
                if kind != "unstructured":
                    named[name] = self.draws["correlations"][:, row, 0]
                    continue
                matrices = self.over_time(row)
                for (t, one), (s, other) in combinations(enumerate(layout.times), 2):
                    named[f"{name}[{one}, {other}]"] = matrices[:, t, s]
        if "any_direct" in self.draws:
            named["direct_effects"] = self.draws["any_direct"]
        draws = np.array(list(named.values())).reshape(len(named), len(outcome)).T
        return Quantities(pd.DataFrame({"parameter": list(named)}), draws)

    def rank_shares(self) -> Quantities:
        """The share of the effects' sum of squares in each successive time pattern."""
        draws, layout = self.draws, self.layout
        size, count = len(layout.exposures), len(draws["outcome"])
        matrices = {"main": self.polynomial.slopes[:, 0].reshape(count, size, -1)}
        ranks = {"main": min(size, layout.basis.shape[1])}
        if "factor_matrices" in draws:
            rank = ranks["interaction"] = draws["factor_matrices"].shape[1]
            left, right = (
                draws[f"{side}_matrices"].reshape(count, rank, -1) for side in ("factor", "time")
            )
            # A smaller matrix with the singular values of left' right.
            root = np.asarray(np.linalg.qr(right.transpose(0, 2, 1), "r"))
            matrices["interaction"] = left.transpose(0, 2, 1) @ root.transpose(0, 2, 1)
        keys, shares = [], []
        for name, matrix in matrices.items():
            squares = np.linalg.eigvalsh(matrix.transpose(0, 2, 1) @ matrix)[:, ::-1]
            squares = squares[:, : ranks[name]]
            shares.append((squares / squares.sum(axis=1, keepdims=True)).round(10).clip(0))
            keys += [(name, rank + 1) for rank in range(squares.shape[1])]
        return Quantities(pd.DataFrame(keys, columns=["effects", "rank"]), np.hstack(shares))
