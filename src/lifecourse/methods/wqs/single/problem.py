"""A table or a cohort with one time, checked and scored for WQS."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from lifecourse.data.answerable import MIN_EVENTS
from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Table
from lifecourse.errors import InputError, listed
from lifecourse.methods.wqs import limits
from lifecourse.methods.wqs.ensemble import subset_shape
from lifecourse.methods.wqs.model import WQS
from lifecourse.methods.wqs.opposition import opposed
from lifecourse.methods.wqs.single.subgroups import level_keys, members
from lifecourse.methods.wqs.slopes import adjust_scores
from lifecourse.methods.wqs.tables import by_name
from lifecourse.numerics.arrays import Arrays, Flags, Floats, Integers
from lifecourse.regression import quantiles
from lifecourse.regression.families import Response
from lifecourse.regression.frame import ModelFrame, Observations
from lifecourse.regression.glm import Regression, decompose, regress
from lifecourse.regression.mixture import Cell, mixture_facts, mixture_frame
from lifecourse.regression.modifiers import Subgroups, learn_subgroups
from lifecourse.regression.permutation import NullModel, canonical_order
from lifecourse.regression.variance import SampleDesign


@dataclass(frozen=True)
class Problem:
    response: Response
    covariates: Floats  # subjects by terms
    scores: Floats  # exposures by subjects
    sample: SampleDesign | None  # None if subjects are resampled one by one
    subgroups: list[Subgroups]
    members: Flags  # their levels by subjects

    def __len__(self) -> int:
        return self.response.values.size

    def take(self, rows: Flags | Integers) -> "Problem":
        parts = self.response.take(rows), self.covariates[rows], self.scores[:, rows]
        sample = self.sample and self.sample.take(rows)
        return Problem(*parts, sample, self.subgroups, self.members[:, rows])

    def hold_out(self, share: float, rng: Generator) -> Flags:
        """Whole units. Those with and without events are divided alike, so both parts have some."""
        units = self.sample.units if self.sample else np.arange(len(self))
        present, events = np.bincount(units) > 0, np.bincount(units, self.response.values) > 0
        events &= not self.response.family.has_dispersion
        held = np.zeros(present.size, bool)
        for group in map(np.flatnonzero, (events, present & ~events)):
            held[rng.permutation(group)[: round(share * group.size)]] = True
        return held[units]

    def part(self, held: Flags) -> "Problem":
        """Those held out. That breaks up a survey's strata, which their errors then ignore."""
        if held.all():
            return self
        sample = self.sample and replace(self.sample, strata=0 * self.sample.strata)
        return replace(self, sample=sample).take(held)

    @cached_property
    def null(self) -> NullModel:
        return NullModel.fit(self.response, self.covariates, self.sample)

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
        weights = self.response.weights
        outcome = np.sqrt(weights) * self.null.pearson
        return opposed(self.scale * self.scores, outcome, weights, self.basis, self.sample)

    def holding(self, opposed: Integers) -> "Problem":
        """With these exposures' scores among the covariates, which leaves them no weight."""
        covariates = np.column_stack([self.covariates, self.scores[opposed > 0].T])
        return replace(self, covariates=covariates) if opposed.any() else self

    def regress(self, model: WQS, indices: Floats) -> tuple[Floats, Regression]:
        """The design of the covariates and then these rows, and the outcome's regression on it."""
        design = np.column_stack([self.covariates, indices.T])
        robust = model.is_robust(self.response.family.name)
        found = regress(self.response, design, self.sample or ("jackknife" if robust else "model"))
        if found.separated.all():
            raise InputError(
                f"The index and the covariates separate the outcome's two values completely among "
                f"the {len(self)} subjects tested, so the {self.response.family.ratio} is "
                "infinite. Use fewer covariates, or more subjects."
            )
        return design, found


def gather_subjects(model: WQS, data: Table | Cohort) -> tuple[ModelFrame, list[Cell]]:
    if isinstance(data, Cohort) and len(data.times) > 1:
        raise InputError(
            f"WQS takes exposures at one time, and the cohort has {listed(data.times)}. Keep one "
            "with select(times=...) (--times), average them with bin_times, or use LaggedWQS."
        )
    frame, cells = mixture_frame(model, data)
    if len(cells) < 2:
        raise InputError(f"A mixture needs at least two exposures, not only {cells[0].exposure!r}.")
    return frame, [Cell(name, None) for name in by_name(cell.exposure for cell in cells)]


def build_problem(
    model: WQS, data: Table | Cohort, seed: int
) -> tuple[Problem, dict[str, Any], Arrays]:
    """The subjects, the fit's facts and what scores the exposures."""
    frame, cells = gather_subjects(model, data)
    names, (subjects, terms) = [cell.exposure for cell in cells], frame.covariates.shape
    fitted = subset_shape(model, len(names))[1]
    limits.check_memory(subjects, 1, len(names), terms, model.resamples * model.splits, fitted)
    scores, facts, arrays = quantiles.score_exposures(
        frame.data, names, model.quantiles, frame.weights
    )
    subgroups = learn_subgroups(frame, model.modifiers)
    levels = members(subgroups, frame.table)
    # With weights alone, the delete-one jackknife is the design's own variance.
    sample = frame.sample if model.strata or model.psu or model.cluster else None
    order, sample = canonical_order(scores.T, frame.response, frame.covariates, sample)
    problem = Problem(frame.response, frame.covariates, scores.T, None, subgroups, levels)
    problem = replace(problem.take(order), sample=sample)
    _check(model, problem)
    if not (free := adjust_scores(scores.T, decompose(frame.covariates)[0]).any(axis=1)).all():
        raise InputError(
            f"The scores of {names[free.argmin()]!r} can be worked out from the covariates, so it "
            "can have no weight. Leave it out, or remove that covariate."
        )
    for place, rows in enumerate(problem.members):
        try:
            _check(model, problem.take(rows))
        except InputError as error:
            name, level = level_keys(subgroups).iloc[place]
            raise InputError(f"Where the modifier {name} is {level}: {error}") from None
    facts |= {
        "seed": seed,
        "cancelled": True,  # intervals allow for weak opposite effects, as older fits' do not
        "subgroups": [*map(vars, subgroups)],
        "subgroup_sizes": levels.sum(axis=1).tolist(),
    }
    return problem, mixture_facts(frame, cells) | facts, arrays


def _check(model: WQS, problem: Problem) -> None:
    held = 0 if isinstance(model.holdout, str) else round(model.holdout * len(problem))
    check_parts(model, problem, len(problem) - held, held)
    limits.check_units(problem.sample)
    if problem.sample and held and held / len(problem) * np.unique(problem.sample.units).size < 3:
        raise InputError(
            f"holdout={model.holdout} leaves fewer than 3 clusters or PSUs to test the index on. "
            "Raise it, or use holdout='out-of-bag'."
        )
    values, family = problem.response.values, problem.response.family.name
    rarest = min(values.sum(), (1 - values).sum()) if family == "binary" else values.sum()
    if family != "gaussian" and rarest < MIN_EVENTS:
        raise InputError(f"A fit needs {MIN_EVENTS} events (or non-events), and has {rarest:g}.")
    problem.null.check()


def check_parts(model: WQS, problem: Problem, training: int, held: int) -> None:
    """That so many subjects are enough to fit the weights, and to test them."""
    fitted, terms = subset_shape(model, len(problem.scores))[1], problem.covariates.shape[1]
    if training < (needed := limits.fewest_subjects(fitted, terms)):
        raise InputError(
            f"{training} subjects are too few to weigh {fitted} exposures at once beside "
            f"{terms} covariate terms; that needs {needed}. Use ensemble='subsets' with a small "
            f"subset_size, or fewer covariates{', or a smaller holdout' * bool(held)}."
        )
    if not model.calibrated and model.holdout and held < limits.fewest_subjects(2, terms):
        raise InputError(
            f"holdout={model.holdout} leaves {held} subjects to test the index on, and that needs "
            f"{limits.fewest_subjects(2, terms)}. Raise it, or use holdout='out-of-bag'."
        )


def observations(model: WQS, data: Table | Cohort) -> Observations:
    return gather_subjects(model, data)[0].observations()
