"""A table, checked and scored for WQS."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lifecourse.data.study import Study, gather_table
from lifecourse.data.syntax import formula_columns
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.methods.wqs import limits, quantiles
from lifecourse.methods.wqs.ensemble import subset_shape
from lifecourse.methods.wqs.model import WQS
from lifecourse.methods.wqs.permutation import NullModel, canonical_order, check_events
from lifecourse.methods.wqs.prediction import study_facts
from lifecourse.methods.wqs.slopes import adjust_scores
from lifecourse.methods.wqs.tables import by_name
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.glm import Regression, decompose, inverse_link, regress


@dataclass(frozen=True)
class Problem:
    family: str
    outcome: Floats
    covariates: Floats  # subjects by terms
    scores: Floats  # exposures by subjects
    weights: Floats  # case weights, averaging one

    def __len__(self) -> int:
        return self.outcome.size

    def take(self, rows: Flags | Integers) -> "Problem":
        parts = self.outcome[rows], self.covariates[rows], self.scores[:, rows], self.weights[rows]
        return Problem(self.family, *parts)

    def strata(self) -> list[Integers]:
        """The groups that a holdout divides alike, so that both parts have events."""
        cases = (self.family == "binary") & (self.outcome == 1)
        return [np.flatnonzero(cases), np.flatnonzero(~cases)]

    @cached_property
    def null(self) -> NullModel:
        return NullModel.fit(self.family, self.covariates, self.outcome, self.weights)

    def regress(self, indices: Floats, robust: bool) -> Regression:
        """The outcome on the covariates, then these rows."""
        design = np.column_stack([self.covariates, indices.T])
        found = regress(self.family, design, self.outcome, self.weights, robust)
        misses = np.abs(self.outcome - inverse_link(self.family, found.linear))
        if self.family == "binary" and misses.max() < 0.01:
            raise InputError(
                f"The index and the covariates separate the outcome's two values completely among "
                f"the {len(self)} subjects tested, so the odds ratio is infinite. Use fewer "
                "covariates, or more subjects."
            )
        return found


def read_exposures(table: Table, names: Sequence[str]) -> Floats:
    """Rows by exposures, with -inf for a non-detect so that it falls in the lowest quantile."""
    readings = map(table.readings, names)
    return np.column_stack([np.where(below, -np.inf, values) for values, below in readings])


def gather_subjects(model: WQS, table: Table) -> tuple[Study, Floats, Floats]:
    """The subjects who can be used, their exposures in the order of names, and their weights."""
    names = by_name(model.exposures)
    for name in set(names) & set(formula_columns(model.formula)):
        raise InputError(f"{name!r} is both an exposure and in the formula. Remove it from one.")
    values = read_exposures(table, names)
    reasons = {f"missing {name}": np.isnan(values[:, j]) for j, name in enumerate(names)}
    weights = np.ones(len(table))
    if column := model.case_weights:
        weights = table.numbers(column)
        for position in np.flatnonzero(weights < 0)[:1]:
            raise InputError(f"{table.place(column, position)}: a case weight cannot be negative.")
        reasons |= {f"missing {column}": np.isnan(weights), "case weight of zero": weights == 0}
    study = gather_table(table, model.formula, model.family, reasons=reasons)
    return study, values[study.used], weights[study.used] / weights[study.used].mean()


def pose(model: WQS, table: Table, seed: int) -> tuple[Problem, dict[str, Any], Floats]:
    """The subjects, the fit's facts and the cut points."""
    (study, values, weights), names = gather_subjects(model, table), by_name(model.exposures)
    check_events(study)
    _check_size(model, *study.covariates.shape)
    cuts = quantiles.cut_points(values, names, model.quantiles)
    scores = quantiles.score(values, cuts)
    quantiles.check_distinct(scores, names)
    for j in np.flatnonzero(~adjust_scores(scores.T, decompose(study.covariates)[0]).any(1))[:1]:
        raise InputError(
            f"The scores of {names[j]!r} can be worked out from the covariates, so it can have no "
            "weight. Leave it out, or remove that covariate."
        )
    family = "binary" if study.event else "count" if model.family == "count" else "gaussian"
    problem = Problem(family, study.outcome, study.covariates, scores.T, weights)
    problem = problem.take(canonical_order(scores.T, study.outcome, weights, study.covariates.T))
    _ = problem.null  # which refuses covariates that leave nothing to explain
    facts = {"exposures": names, "non_detects": int(np.isinf(values).sum())}
    return problem, study_facts(study, family, seed) | facts, cuts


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
