"""WQS, from a model and a table to a fit."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.data.table import Table
from lifecourse.methods.wqs.ensemble import Ensemble
from lifecourse.methods.wqs.limits import MIN_DF
from lifecourse.methods.wqs.model import WQS
from lifecourse.methods.wqs.prediction import missed_variance, regression_arrays
from lifecourse.methods.wqs.single.out_of_bag import OutOfBag
from lifecourse.methods.wqs.single.problem import Problem, build_problem
from lifecourse.methods.wqs.single.resample_weights import fit_weights
from lifecourse.methods.wqs.single.result import WQSFit
from lifecourse.methods.wqs.slopes import adjust
from lifecourse.methods.wqs.weights import CONTRIBUTIONS, mean_weights
from lifecourse.model import Settings
from lifecourse.numerics.arrays import Arrays, Flags, Floats, Integers, divide
from lifecourse.regression import permutation
from lifecourse.regression.glm import regress
from lifecourse.sampling.progress import progress_bar


class Split(NamedTuple):
    """Weights, and the subjects that they may be tested on. Each array starts with direction."""

    contributions: Floats
    shares: Floats  # of the resamples that favour the direction
    indices: Floats  # of all subjects
    opposed: Integers  # the exposures adjusted for
    tested: Flags  # by subject


def fit_model(model: WQS, data: Table, settings: Settings) -> WQSFit:
    seed = settings.chosen_seed()
    rng = np.random.default_rng(seed)
    problem, facts, arrays = build_problem(model, data, seed)
    if model.calibrated:
        ensemble = Ensemble.draw(model, len(problem), len(problem.scores), rng)
        split, tests = out_of_bag(model, problem, ensemble)
        splits = [split]
        each = 4 * (16 * len(problem) + 8 * ensemble.members.size)
        null = permutation.permute(
            lambda orders: np.column_stack([tests[d].statistics(orders) for d in model.sought]),
            *(len(problem), model.permutations, each, rng, settings),
        )
        arrays |= permutation.extremes(null)
    else:
        splits = []
        with progress_bar(settings.progress and model.splits > 1) as report:
            for _ in range(model.splits):
                splits.append(held_out(model, problem, rng))
                report("Splitting", len(splits), model.splits)
    arrays |= estimates(model, problem, splits)
    return WQSFit(model, facts, arrays=arrays)


def out_of_bag(model: WQS, problem: Problem, ensemble: Ensemble) -> tuple[Split, list[OutOfBag]]:
    """Every subject's indices by the resamples that left it out, and each direction's test."""
    opposed = problem.opposed(model)
    sides = [problem.holding(exposures) for exposures in opposed]
    fitted, squares = fit_weights(sides, ensemble)
    tests = [OutOfBag.prepare(side, ensemble, direction) for direction, side in enumerate(sides)]
    indices, everyone = (
        np.array([test.index(fitted) for test in tests]),
        np.ones(len(problem), bool),
    )
    shares = ensemble.favoured(squares)
    return Split(ensemble.contributions(fitted), shares, indices, opposed, everyone), tests


def held_out(model: WQS, problem: Problem, rng: Generator) -> Split:
    """Fit the weights to some subjects, for testing on the rest; with no holdout, on all."""
    tested = np.zeros(len(problem), bool)
    for rows in problem.strata():
        tested[rng.permutation(rows)[: round(float(model.holdout) * rows.size)]] = True
    training = problem.take(~tested)
    ensemble = Ensemble.draw(model, len(training), len(problem.scores), rng)
    opposed = training.opposed(model)
    fitted, squares = fit_weights([training.holding(exposures) for exposures in opposed], ensemble)
    contributions = ensemble.contributions(fitted)
    indices = mean_weights(contributions) @ problem.scores
    tested = tested if model.holdout else ~tested
    return Split(contributions, ensemble.favoured(squares), indices, opposed, tested)


def estimates(model: WQS, problem: Problem, splits: list[Split]) -> Arrays:
    """Test each direction's index, then fit them together for predictions."""
    shares = np.mean([split.shares for split in splits], axis=0)
    directions = [int(shares.argmax())] if model.direction == "majority" else model.sought
    robust = model.calibrated or model.case_weights is not None or model.family == "count"
    effects = np.full((len(directions), len(splits), 3), np.nan)
    sums, times_tested = np.zeros((len(directions), len(problem))), np.zeros(len(problem))
    for place, split in enumerate(splits):
        tested, indices = problem.take(split.tested), split.indices[directions]
        for row, index in enumerate(indices[:, split.tested]):
            found = tested.holding(split.opposed[directions[row]]).regress(index[None], robust)
            if found.estimable[-1]:
                effects[row, place] = found.coefficients[-1], found.covariance[-1, -1], found.df
        sums, times_tested = sums + indices * split.tested, times_tested + split.tested
    # Each split counts equally in the weights, whatever the strength of its resamples.
    parts = [split.contributions for split in splits]
    parts = [divide(part, part.sum((1, 2), keepdims=True)) for part in parts]
    indexed = np.array([part.any(axis=(1, 2)) for part in parts])[:, directions]
    chances = indexed.T.astype(float) @ np.array([split.tested for split in splits])
    ever = times_tested > 0
    contributions = np.concatenate(parts, axis=1)[directions]
    fallback = mean_weights(contributions) @ problem.scores
    joint = np.where(chances > 0, divide(sums, chances), fallback)[:, ever]
    regression = problem.take(ever).regress(joint, robust)
    linear = np.column_stack([problem.covariates, fallback.T]) @ regression.coefficients
    opposed = np.max([split.opposed for split in splits], axis=0)[directions]
    gains = map(gain, map(problem.holding, opposed), fallback)
    return (
        regression_arrays(regression)
        | unconstrained(problem, linear)
        | {
            "directions": np.array(directions),
            "shares": shares[directions],
            "effects": effects,
            CONTRIBUTIONS: contributions,
            "opposed": opposed,
            "gains": np.fromiter(gains, float),
        }
    )


def gain(problem: Problem, index: Floats) -> float:
    """The most by which the slope on this index can multiply the mixture's own effect.

    It is reached if the whole effect is that of the exposure which follows the index most closely.
    """
    adjusted = adjust(problem.scale * index, problem.basis)
    return float(
        divide(problem.scale * problem.scores @ adjusted, adjusted @ adjusted).max(initial=1)
    )


def unconstrained(problem: Problem, linear: Floats) -> Arrays:
    """The regression on every exposure's score, whose errors need no index to be right.

    Where the subjects cannot support it, there is only the mean error of the predictions `linear`.
    """
    design = np.column_stack([problem.covariates, problem.scores.T])
    if len(problem) - design.shape[1] >= MIN_DF:
        found = regress(problem.response, design)
        if found.estimable.all() and not found.separated.all():
            return {f"full_{name}": values for name, values in regression_arrays(found).items()}
    return {"missed": missed_variance(problem.response, problem.covariates, problem.scores, linear)}
