"""WQS, from a model and its data to a fit."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Table
from lifecourse.methods.wqs.ensemble import Ensemble
from lifecourse.methods.wqs.limits import MIN_DF
from lifecourse.methods.wqs.model import DIRECTIONS, WQS
from lifecourse.methods.wqs.prediction import missed_variance, regression_arrays, term_df
from lifecourse.methods.wqs.single.index import prefixed
from lifecourse.methods.wqs.single.out_of_bag import OutOfBag
from lifecourse.methods.wqs.single.problem import Problem, build_problem, check_parts
from lifecourse.methods.wqs.single.resample_weights import fit_weights
from lifecourse.methods.wqs.single.result import WQSFit
from lifecourse.methods.wqs.single.subgroups import crossed
from lifecourse.methods.wqs.slopes import adjust
from lifecourse.methods.wqs.weights import CONTRIBUTIONS, mean_weights
from lifecourse.numerics.arrays import Arrays, Flags, Floats, Integers, divide
from lifecourse.regression import permutation
from lifecourse.regression.glm import Regression, regress
from lifecourse.regression.proportionality import proportionality
from lifecourse.sampling.progress import progress_bar
from lifecourse.settings import Settings


class Split(NamedTuple):
    """Weights, and the subjects that they may be tested on. Each array starts with direction."""

    contributions: Floats
    shares: Floats  # of the resamples that favour the direction
    indices: Floats  # of all subjects
    opposed: Integers  # the exposures adjusted for
    tested: Flags  # by subject


class Fitted(NamedTuple):
    """The indices of some subjects. All but the last are directions by subjects."""

    indices: Floats  # by weights fitted to others; NaN for a subject who was never tested
    as_new: Floats  # by the mean weights
    influence: Floats  # on the effect
    arrays: Arrays


def fit_model(model: WQS, data: Table | Cohort, settings: Settings) -> WQSFit:
    seed = settings.chosen_seed()
    rng = np.random.default_rng(seed)
    problem, facts, arrays = build_problem(model, data, seed)
    everyone = fit_indices(model, problem, rng, settings)
    tested, design, found = regress_together(model, problem, everyone.indices)
    arrays |= everyone.arrays | regression_arrays(tested.response, design, found)
    arrays |= unconstrained(problem, problem.scores, everyone.as_new, found)
    directions = list(arrays["directions"])
    names = [*facts["design"]["terms"], *(f"{DIRECTIONS[d]} index" for d in directions)]
    facts["proportionality"] = check_hazards(tested, names, design, found)
    if model.modifiers:
        parts = (problem.take(rows) for rows in problem.members)
        fits = [fit_indices(model, part, rng, settings, directions) for part in parts]
        arrays |= compare_subgroups(model, problem, fits)
    return WQSFit(model, facts, arrays=arrays)


def fit_indices(
    model: WQS,
    problem: Problem,
    rng: Generator,
    settings: Settings,
    directions: list[int] | None = None,
) -> Fitted:
    """Fit and test the indices. A subgroup is given the `directions` to report."""
    if not model.calibrated:
        splits = []
        with progress_bar(settings.progress and model.splits > 1) as report:
            for _ in range(model.splits):
                splits.append(held_out(model, problem, rng))
                report("Splitting", len(splits), model.splits)
        return estimates(model, problem, splits, directions)
    ensemble = Ensemble.draw(model, len(problem), len(problem.scores), rng, problem.sample)
    split, tests = out_of_bag(model, problem, ensemble)

    def statistics(rng: Generator, count: int) -> Floats:
        # Both directions see the same shuffles, though each may have residuals of its own.
        sought = [tests[direction] for direction in model.sought]
        drawn = {null: null.draw(count, deepcopy(rng)) for null in {t.problem.null for t in sought}}
        return np.column_stack([test.statistics(drawn[test.problem.null]) for test in sought])

    each = 4 * (16 * len(problem) + 8 * ensemble.members.size)
    null = permutation.permute(statistics, model.permutations, each, rng, settings)
    fitted = estimates(model, problem, [split], directions)
    return fitted._replace(arrays=fitted.arrays | permutation.extremes(null))


def out_of_bag(model: WQS, problem: Problem, ensemble: Ensemble) -> tuple[Split, list[OutOfBag]]:
    """Every subject's indices by the resamples that left it out, and each direction's test."""
    opposed = problem.opposed(model)
    sides = [problem.holding(exposures) for exposures in opposed]
    fitted, squares = fit_weights(sides, ensemble)
    tests = [OutOfBag.prepare(side, ensemble, direction) for direction, side in enumerate(sides)]
    indices = np.array([test.index(fitted) for test in tests])
    shares, everyone = ensemble.favoured(squares), np.ones(len(problem), bool)
    return Split(ensemble.contributions(fitted), shares, indices, opposed, everyone), tests


def held_out(model: WQS, problem: Problem, rng: Generator) -> Split:
    """Fit the weights to some subjects, for testing on the rest; with no holdout, on all."""
    tested = problem.hold_out(float(model.holdout), rng)
    training = problem.take(~tested)
    check_parts(model, problem, len(training), int(tested.sum()))
    ensemble = Ensemble.draw(model, len(training), len(problem.scores), rng, training.sample)
    opposed = training.opposed(model)
    fitted, squares = fit_weights([training.holding(exposures) for exposures in opposed], ensemble)
    contributions = ensemble.contributions(fitted)
    indices = mean_weights(contributions) @ problem.scores
    tested = tested if model.holdout else ~tested
    return Split(contributions, ensemble.favoured(squares), indices, opposed, tested)


def estimates(
    model: WQS, problem: Problem, splits: list[Split], directions: list[int] | None
) -> Fitted:
    """Test each direction's index in each split, and bring the splits together."""
    shares = np.mean([split.shares for split in splits], axis=0)
    if directions is None:
        directions = [int(shares.argmax())] if model.direction == "majority" else model.sought
    effects = np.full((len(directions), len(splits), 3), np.nan)
    sums, chances, influence = np.zeros((3, len(directions), len(problem)))
    for place, split in enumerate(splits):
        tested = problem.part(split.tested)
        for row, direction in enumerate(directions):
            index, side = split.indices[direction, split.tested], split.opposed[direction]
            found = tested.holding(side).regress(model, index[None])[1]
            if found.estimable[-1]:
                effects[row, place] = (
                    found.coefficients[-1],
                    found.covariance[-1, -1],
                    term_df(found)[-1],
                )
                influence[row, split.tested] += found.influence[:, -1]
            sums[row, split.tested] += index
            chances[row, split.tested] += split.contributions[direction].any()
    # Each split counts equally in the weights, whatever the strength of its resamples.
    parts = [split.contributions[directions] for split in splits]
    contributions = np.hstack([divide(part, part.sum((1, 2), keepdims=True)) for part in parts])
    as_new = mean_weights(contributions) @ problem.scores
    indices = np.where(chances > 0, divide(sums, chances), as_new)
    indices[:, ~np.any([split.tested for split in splits], axis=0)] = np.nan
    opposed = np.max([split.opposed for split in splits], axis=0)[directions]
    arrays = {
        "directions": np.array(directions),
        "shares": shares[directions],
        "effects": effects,
        CONTRIBUTIONS: contributions,
        "opposed": opposed,
        "gains": np.fromiter(map(gain, map(problem.holding, opposed), as_new), float),
    }
    return Fitted(indices, as_new, influence, arrays)


def check_hazards(
    problem: Problem, names: list[str], design: Floats, found: Regression
) -> dict[str, float]:
    if not problem.response.follow_up:
        return {}
    places = np.flatnonzero(found.estimable & (found.unbounded == 0))
    tests = proportionality(problem.response, design, found.linear, places[:, None], problem.sample)
    return dict(zip(np.array(names)[places].tolist(), tests, strict=True))


def gain(problem: Problem, index: Floats) -> float:
    """The most by which the slope on this index can multiply the mixture's own effect.

    It is reached if the whole effect is that of the exposure which follows the index most closely.
    """
    adjusted = adjust(problem.scale * index, problem.basis)
    return float(
        divide(problem.scale * problem.scores @ adjusted, adjusted @ adjusted).max(initial=1)
    )


def regress_together(
    model: WQS, problem: Problem, indices: Floats
) -> tuple[Problem, Floats, Regression]:
    """The subjects who have all these indices, and their design and regression."""
    known = np.isfinite(indices.sum(axis=0))
    tested = problem.part(known)
    return tested, *tested.regress(model, indices[:, known])


def unconstrained(problem: Problem, scores: Floats, indices: Floats, fitted: Regression) -> Arrays:
    """The regression on every row of `scores`, whose errors need no index to be right.

    If the subjects cannot support it, there is only the mean error of that `fitted` to `indices`.
    """
    if full := _full_regression(problem, scores):
        return full
    linear = np.column_stack([problem.covariates, indices.T]) @ fitted.coefficients
    return {"missed": missed_variance(problem.response, problem.covariates, scores, linear)}


def _full_regression(problem: Problem, scores: Floats) -> Arrays:
    design, last = np.column_stack([problem.covariates, scores.T]), slice(-len(scores), None)
    if len(problem) - design.shape[1] < MIN_DF:
        return {}
    found = regress(problem.response, design, problem.sample or "jackknife")
    if not found.estimable[last].all() or found.separated.all():
        return {}
    return prefixed("full_", regression_arrays(problem.response, design, found))


def compare_subgroups(model: WQS, problem: Problem, fits: list[Fitted]) -> Arrays:
    """Each one's own arrays, the correlations of their effects, and what predicts from them all."""
    arrays: Arrays = {}
    spread = np.zeros((3, len(fits), *fits[0].indices.shape[:1], len(problem)))
    for place, (rows, fitted) in enumerate(zip(problem.members, fits, strict=True)):
        spread[:, place][..., rows] = fitted[:3]
        part = problem.take(rows)
        own = fitted.arrays | _full_regression(part, part.scores)
        arrays |= prefixed(f"subgroup{place}_", own)
    indices, as_new = spread[:2].reshape(2, -1, len(problem))
    correlations = []
    for influence in spread[2].transpose(1, 2, 0):
        deviations = problem.sample.deviations(influence) if problem.sample else influence
        deviations = divide(deviations, np.linalg.norm(deviations, axis=0))
        correlations.append(deviations.T @ deviations)
    tested, design, found = regress_together(model, problem, indices)
    scores = crossed(problem.subgroups, problem.members, problem.scores)
    together = regression_arrays(tested.response, design, found)
    together |= unconstrained(problem, scores, as_new, found)
    return arrays | prefixed("modified_", together) | {"correlations": np.array(correlations)}
