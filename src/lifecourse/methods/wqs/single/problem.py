"""A table, checked and scored for WQS."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lifecourse.data.syntax import formula_columns
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.methods.wqs import limits
from lifecourse.methods.wqs.ensemble import subset_shape
from lifecourse.methods.wqs.model import WQS
from lifecourse.methods.wqs.opposition import opposed
from lifecourse.methods.wqs.slopes import adjust_scores
from lifecourse.methods.wqs.tables import by_name
from lifecourse.numerics.arrays import Arrays, Flags, Floats, Integers
from lifecourse.regression import quantiles
from lifecourse.regression.families import Response
from lifecourse.regression.frame import ModelFrame, Observations, table_frame
from lifecourse.regression.glm import Regression, decompose, regress
from lifecourse.regression.permutation import NullModel, canonical_order


@dataclass(frozen=True)
class Problem:
    response: Response
    covariates: Floats  # subjects by terms
    scores: Floats  # exposures by subjects

    def __len__(self) -> int:
        return self.response.values.size

    def take(self, rows: Flags | Integers) -> "Problem":
        return Problem(self.response.take(rows), self.covariates[rows], self.scores[:, rows])

    def strata(self) -> list[Integers]:
        """The groups that a holdout divides alike, so that both parts have events."""
        cases = (self.response.family.name == "binary") & (self.response.values == 1)
        return [np.flatnonzero(cases), np.flatnonzero(~cases)]

    @cached_property
    def null(self) -> NullModel:
        return NullModel.fit(self.response, self.covariates)

    @cached_property
    def scale(self) -> Floats:
        """The root of each subject's weight in least squares, at the covariates' own fit."""
        return np.sqrt(self.response.weights) * self.null.spread

    @cached_property
    def basis(self) -> Floats:
        """Of the scaled covariates."""
        return decompose(self.scale[:, None] * self.covariates)[0]

    def opposed(self, model: WQS) -> Integers:
        """Directions by exposures: those to adjust for."""
        if model.opposites == "ignore":
            return np.zeros((2, len(self.scores)), np.int8)
        outcome = np.sqrt(self.response.weights) * self.null.pearson
        return opposed(self.scale * self.scores, outcome, self.response.weights, self.basis)

    def holding(self, opposed: Integers) -> "Problem":
        """With these exposures' scores among the covariates, which leaves them no weight."""
        covariates = np.column_stack([self.covariates, self.scores[opposed > 0].T])
        return replace(self, covariates=covariates) if opposed.any() else self

    def regress(self, indices: Floats, robust: bool) -> Regression:
        """The outcome on the covariates, then these rows."""
        design = np.column_stack([self.covariates, indices.T])
        found = regress(self.response, design, robust)
        if found.separated.all():
            raise InputError(
                f"The index and the covariates separate the outcome's two values completely among "
                f"the {len(self)} subjects tested, so the odds ratio is infinite. Use fewer "
                "covariates, or more subjects."
            )
        return found


def gather_subjects(model: WQS, table: Table) -> ModelFrame:
    names = by_name(model.exposures)
    if both := set(names) & set(formula_columns(model.formula)):
        name = min(both)
        raise InputError(f"{name!r} is both an exposure and in the formula. Remove it from one.")
    reasons = {f"missing {name}": np.isnan(table.readings(name)[0]) for name in names}
    return table_frame(model, table, reasons)


def build_problem(model: WQS, table: Table, seed: int) -> tuple[Problem, dict[str, Any], Arrays]:
    """The subjects, the fit's facts and the cut points with their margins of error."""
    study, names = gather_subjects(model, table), by_name(model.exposures)
    weights = study.weights
    _check_size(model, *study.covariates.shape)
    readings = {name: [each[study.used] for each in table.readings(name)] for name in names}
    levelled = {name: quantiles.under_one_limit(*readings[name]) for name in names}
    values = np.column_stack([column for column, _ in levelled.values()])
    highest = {name: limit for name, (_, limit) in levelled.items() if limit is not None}
    quantiles.check_varied(values, names, highest)
    cuts = quantiles.cut_points(values, model.quantiles, weights)
    margins = np.array([quantiles.cut_points(values, model.quantiles, weights, z) for z in (-2, 2)])
    scores = quantiles.score(values, cuts)
    quantiles.check_distinct(scores, names)
    if not (free := adjust_scores(scores.T, decompose(study.covariates)[0]).any(axis=1)).all():
        raise InputError(
            f"The scores of {names[free.argmin()]!r} can be worked out from the covariates, so it "
            "can have no weight. Leave it out, or remove that covariate."
        )
    problem = Problem(study.response, study.covariates, scores.T)
    problem = problem.take(canonical_order(scores.T, study.outcome, weights, study.covariates.T))
    problem.null.check()
    facts = {
        "seed": seed,
        "exposures": names,
        "non_detects": sum(int(below.sum()) for _, below in readings.values()),
        "highest_limits": highest,
        "reach": study.reach(names).to_json(),
    }
    return problem, study.facts() | facts, {"cuts": cuts, "cut_margins": margins}


def _check_size(model: WQS, subjects: int, terms: int) -> None:
    exposures = len(model.exposures)
    fitted = subset_shape(model, exposures)[1]
    held = 0 if isinstance(model.holdout, str) else round(model.holdout * subjects)
    if subjects - held < (needed := limits.fewest_subjects(fitted, terms)):
        raise InputError(
            f"{subjects - held} subjects are too few to weigh {fitted} exposures at once beside "
            f"{terms} covariate terms; that needs {needed}. Use ensemble='subsets' with a small "
            f"subset_size, or fewer covariates{', or a smaller holdout' * bool(held)}."
        )
    if not model.calibrated and model.holdout and held < limits.fewest_subjects(2, terms):
        raise InputError(
            f"holdout={model.holdout} leaves {held} subjects to test the index on, and that needs "
            f"{limits.fewest_subjects(2, terms)}. Raise it, or use holdout='out-of-bag'."
        )
    limits.check_memory(subjects, 1, exposures, terms, model.resamples * model.splits, fitted)


def observations(model: WQS, table: Table) -> Observations:
    return gather_subjects(model, table).observations()
