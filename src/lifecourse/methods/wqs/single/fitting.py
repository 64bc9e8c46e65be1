"""WQS, from a model and a table to a fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.data.table import Table
from lifecourse.methods.wqs import permutation
from lifecourse.methods.wqs.ensemble import SIGNS, Ensemble, divide
from lifecourse.methods.wqs.model import WQS
from lifecourse.methods.wqs.prediction import regression_arrays
from lifecourse.methods.wqs.single.problem import Problem, pose
from lifecourse.methods.wqs.single.result import WQSFit
from lifecourse.methods.wqs.single.votes import fit_weights
from lifecourse.methods.wqs.slopes import adjust, adjust_scores, slopes, standard_errors
from lifecourse.methods.wqs.weights import mean_weights
from lifecourse.model import Settings
from lifecourse.numerics.arrays import Flags, Floats
from lifecourse.numerics.glm import decompose
from lifecourse.results.storage import Arrays
from lifecourse.sampling.progress import progress_bar


class Split(NamedTuple):
    """Weights, and the subjects that they may be tested on. Each array starts with direction."""

    tallies: Floats
    shares: Floats  # of the resamples that favour the direction
    indices: Floats  # of all subjects
    tested: Flags  # by subject


def fit_model(model: WQS, data: Table, settings: Settings) -> WQSFit:
    seed = settings.chosen_seed()
    rng = np.random.default_rng(seed)
    arrays: Arrays = {}
    problem, facts, cuts = pose(model, data, seed)
    if model.calibrated:
        ensemble = Ensemble.draw(model, len(problem), len(cuts), rng)
        test = OutOfBag.prepare(problem, ensemble, model.sought)
        splits = [test.split()]
        each = 4 * (16 * len(problem) + 8 * ensemble.members.size)
        null = permutation.permute(
            test.statistics, problem.null.pearson, model.permutations, each, rng, settings
        )
        arrays |= permutation.extremes(null)
    else:
        splits = []
        with progress_bar(settings.progress and model.splits > 1) as report:
            for _ in range(model.splits):
                splits.append(held_out(model, problem, rng))
                report("Splitting", len(splits), model.splits)
    arrays |= estimates(model, problem, splits)
    return WQSFit(model, facts, arrays=arrays | {"cuts": cuts})


def held_out(model: WQS, problem: Problem, rng: Generator) -> Split:
    """Fit the weights to some subjects, for testing on the rest; with no holdout, on all."""
    tested = np.zeros(len(problem), bool)
    for rows in problem.strata():
        tested[rng.permutation(rows)[: round(float(model.holdout) * rows.size)]] = True
    training = problem.take(~tested)
    ensemble = Ensemble.draw(model, len(training), len(problem.scores), rng)
    votes, squares = fit_weights(training, ensemble)
    tallies = ensemble.tally(votes)
    indices = mean_weights(tallies) @ problem.scores
    return Split(tallies, ensemble.favoured(squares), indices, tested if model.holdout else ~tested)


def estimates(model: WQS, problem: Problem, splits: list[Split]) -> Arrays:
    """Test each direction's index by itself, then fit them together for predictions."""
    shares = np.mean([split.shares for split in splits], axis=0)
    directions = [int(shares.argmax())] if model.direction == "majority" else model.sought
    robust = model.calibrated or model.case_weights is not None or problem.family == "count"
    effects = np.full((len(directions), len(splits), 3), np.nan)
    sums, times_tested = np.zeros((len(directions), len(problem))), np.zeros(len(problem))
    for place, split in enumerate(splits):
        tested, indices = problem.take(split.tested), split.indices[directions]
        for row, index in enumerate(indices[:, split.tested]):
            found = tested.regress(index[None], robust)
            if found.estimable[-1]:
                effects[row, place] = (
                    found.coefficients[-1],
                    found.covariance[-1, -1],
                    found.freedom,
                )
        sums, times_tested = sums + indices * split.tested, times_tested + split.tested
    # Each split counts equally in the weights, whatever the strength of its resamples.
    tallies = [divide(each.tallies, each.tallies.sum((1, 2), keepdims=True)) for each in splits]
    voted = np.array([split.tallies.any(axis=(1, 2)) for split in splits])[:, directions]
    chances = voted.T.astype(float) @ np.array([split.tested for split in splits])
    ever = times_tested > 0
    joint_tallies = np.concatenate(tallies, axis=1)[directions]
    fallback = mean_weights(joint_tallies) @ problem.scores
    joint = np.where(chances > 0, divide(sums, chances), fallback)[:, ever]
    return regression_arrays(problem.take(ever).regress(joint, robust)) | {
        "directions": np.array(directions),
        "shares": shares[directions],
        "effects": effects,
        "tallies": joint_tallies,
    }


@dataclass(frozen=True)
class OutOfBag:
    """The out-of-bag index, and its t statistic for shuffled outcomes.

    Those are fitted by least squares, weighted as at the covariates' own fit. For a Gaussian
    outcome that is the whole fit; for the others it is the first step, all that matters when
    there is no association.
    """

    problem: Problem
    ensemble: Ensemble
    directions: list[int]
    scale: Floats  # the root of each subject's weight
    basis: Floats  # of the scaled covariates
    scores: Floats  # scaled and adjusted
    whiteners: Floats  # by resample: they make `basis` orthonormal within it
    overlaps: Floats  # of each fit's members with that basis
    grams: Floats

    @classmethod
    def prepare(cls, problem: Problem, ensemble: Ensemble, directions: list[int]) -> "OutOfBag":
        scale = np.sqrt(problem.weights) * problem.null.spread
        basis = decompose(scale[:, None] * problem.covariates)[0]
        scores = adjust_scores(scale * problem.scores, basis)
        sizes, axes = np.linalg.eigh([(basis * counts) @ basis.T for counts in ensemble.counts])
        whiteners = divide(axes, np.sqrt(np.where(sizes > 1e-9, sizes, 0))[:, None, :])
        overlaps = ensemble.products(scores, basis) @ ensemble.per_fit(whiteners)
        raw = ensemble.grams(scores)
        grams = raw - overlaps @ overlaps.transpose(0, 2, 1)
        varied = np.einsum("fmm->fm", grams) > 1e-9 * np.einsum("fmm->fm", raw)
        grams *= varied[:, :, None] & varied[:, None, :]
        single = (each.astype(np.float32) for each in (whiteners, overlaps, grams))
        return cls(problem, ensemble, directions, scale, basis, scores, *single)

    def split(self) -> Split:
        votes, squares = fit_weights(self.problem, self.ensemble)
        tallies, adjusted = self.ensemble.tally(votes), self.scores / self.scale
        # Adding back what the covariates explain keeps their own coefficients meaningful.
        explained = mean_weights(tallies) @ (self.problem.scores - adjusted)
        indices = self.ensemble.out_of_bag(adjusted, votes) + explained
        everyone = np.ones(len(self.problem), bool)
        return Split(tallies, self.ensemble.favoured(squares), indices, everyone)

    def statistics(self, shuffled: Floats) -> Floats:
        """The t of each outcome and direction, signed by it."""
        outcomes = adjust(shuffled * np.sqrt(self.problem.weights, dtype=np.float32), self.basis)
        counts, basis = self.ensemble.counts.astype(np.float32), self.basis.astype(np.float32)
        covariate_fit = np.stack([(counts * row) @ outcomes.T for row in basis], axis=1)
        covariate_fit = self.whiteners.transpose(0, 2, 1) @ covariate_fit
        products = self.ensemble.products(self.scores, outcomes)
        products -= self.overlaps @ self.ensemble.per_fit(covariate_fit)
        totals = counts @ (outcomes**2).T - (covariate_fit**2).sum(axis=1)
        votes, _ = self.ensemble.vote(self.grams, products, totals, self.directions)
        indices = adjust(self.ensemble.out_of_bag(self.scores, votes), basis)
        slope, influence = slopes(indices.reshape(-1, *outcomes.shape), outcomes, basis)
        return (SIGNS[self.directions, None] * divide(slope, standard_errors(influence))).T
