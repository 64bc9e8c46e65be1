"""Lagged WQS, from a model and a cohort to a fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from lifecourse.data.answerable import check_mixture
from lifecourse.errors import InputError
from lifecourse.methods.wqs import limits
from lifecourse.methods.wqs.curves.forecast import outcome_model, periods, summaries
from lifecourse.methods.wqs.curves.mixed import mixed_curve
from lifecourse.methods.wqs.curves.problem import Problem, gather_subjects, lay_out
from lifecourse.methods.wqs.curves.smoothing import chosen_bandwidth
from lifecourse.methods.wqs.curves.timeline import Timeline, usable_bins
from lifecourse.methods.wqs.ensemble import SIGNS, Ensemble, ResampleWeights, subset_shape
from lifecourse.methods.wqs.lagged.result import LaggedFit
from lifecourse.methods.wqs.lagged.unconstrained import opposed_by_bin, pooled_slopes
from lifecourse.methods.wqs.model import LaggedWQS
from lifecourse.methods.wqs.slopes import adjust_scores
from lifecourse.methods.wqs.weights import CONTRIBUTIONS, mean_weights
from lifecourse.model import Settings
from lifecourse.numerics.arrays import Arrays, Flags, Floats, Integers, divide
from lifecourse.regression.glm import decompose
from lifecourse.regression.permutation import both_edges, extremes, permute
from lifecourse.regression.quantiles import score_exposures

SHARES = np.linspace(0, 1, 1001)  # at which the permutations' t is kept, for pointwise intervals


@dataclass(frozen=True)
class Mixture:
    """All that the real outcome and the shuffled ones share. Each array starts with bins."""

    timeline: Timeline
    ensemble: Ensemble
    scores: Floats  # adjusted within each bin for the covariates, and any opposed exposures
    pooled: Floats  # those, summed over neighbouring bins
    presence: Floats  # of each subject, likewise
    grams: Floats  # likewise

    @classmethod
    def prepare(cls, timeline: Timeline, ensemble: Ensemble, scores: Floats) -> "Mixture":
        resamples, subsets, size = ensemble.members.shape
        grams = np.empty((len(scores), resamples * subsets, size, size))
        for t, rows in enumerate(scores):
            grams[t] = ensemble.grams(rows)
        pooled = map(timeline.pool, (scores.copy(), timeline.present.astype(float), grams))
        return cls(timeline, ensemble, scores, *pooled)

    def fit(
        self, outcomes: Floats, directions: Sequence[int]
    ) -> Iterator[tuple[ResampleWeights, Floats]]:
        """Each bin's weights, and its fits' t squared."""
        squares = outcomes**2
        for pooled, presence, grams in zip(self.pooled, self.presence, self.grams, strict=True):
            totals = self.ensemble.counts @ (squares * presence.astype(outcomes.dtype)).T
            products = self.ensemble.products(pooled, outcomes)
            yield self.ensemble.fit(grams, products, totals, directions)

    def index(self, t: int, fitted: ResampleWeights) -> Floats:
        """A bin's out-of-bag index, as lanes by subjects.

        Where few resamples find one, some subjects are in them all and score zero. Dividing by the
        share who are not keeps that from flattening the index's slope on the outcome.
        """
        resamples, units = len(self.ensemble.counts), self.timeline.units[-1] + 1
        finding = fitted.strengths.reshape(resamples, -1, fitted.strengths.shape[1]).any(axis=1)
        scored = 1 - (1 - (1 - 1 / units) ** units) ** finding.sum(axis=0)
        index = self.ensemble.out_of_bag(self.scores[t], fitted)
        index /= np.where(scored, scored, 1)[:, None].astype(index.dtype)
        return index

    def statistics(self, outcomes: Floats, directions: Sequence[int]) -> Floats:
        """The t of each outcome, bin and direction, signed by it; NaN where there is no index."""
        indexed = []

        def indices() -> Iterator[Floats]:
            for t, (fitted, _) in enumerate(self.fit(outcomes, directions)):
                indexed.append(fitted.strengths.any(axis=0).reshape(len(directions), -1))
                yield self.index(t, fitted).reshape(-1, *outcomes.shape)

        estimate, sd, _ = self.timeline.curves(outcomes, indices(), len(directions))
        t = SIGNS[directions, None] * divide(estimate, sd)
        return np.where(indexed, t, np.nan).transpose(2, 0, 1)


def fit_model(model: LaggedWQS, data: object, settings: Settings) -> LaggedFit:
    seed = settings.chosen_seed()
    rng = np.random.default_rng(seed)
    problem, timeline, arrays = build_problem(model, data, seed)
    scores = problem.values[timeline.places]
    adjusters = timeline.adjust(scores)
    ensemble = Ensemble.draw(
        model, problem.response.values.size, scores.shape[1], rng, problem.sample
    )
    opposed = np.zeros((len(scores), 2, scores.shape[1]), np.int8)
    if model.opposites == "adjust":
        opposed = opposed_by_bin(timeline, scores, problem.residuals)
    if opposed.any():
        sides = [
            Mixture.prepare(timeline, ensemble, _held(scores, opposed[:, d] > 0)) for d in (0, 1)
        ]
        runs = [(sides[d], [d]) for d in model.sought]
    else:
        sides = [Mixture.prepare(timeline, ensemble, scores)] * 2
        runs = [(sides[0], model.sought)]
    arrays |= fit_curves(model, problem, scores, sides, opposed)
    arrays["adjusters"] = timeline.on_all_times(adjusters, len(problem.values), 0)
    if model.calibrated:

        def statistics(rng: Generator, count: int) -> Floats:
            outcomes = problem.null_residuals(count, rng)
            return np.dstack([side.statistics(outcomes, directions) for side, directions in runs])

        subjects = problem.response.values.size
        each = 8 * ((len(scores) + 8) * subjects + 4 * ensemble.members.size)
        null = permute(statistics, model.permutations, each, rng, settings)
        arrays |= both_edges(extremes(null))
        arrays["pointwise"] = np.quantile(np.append(null[~np.isnan(null)], 0), SHARES)
    return LaggedFit(model, problem.facts, arrays=arrays)


def _held(scores: Floats, opposed: Flags) -> Floats:
    """What each bin's `opposed` exposures leave of its scores."""
    scores = scores.copy()
    for t in np.flatnonzero(opposed.any(axis=1)):
        if (held := scores[t, opposed[t]]).any():
            scores[t] = adjust_scores(scores[t], decompose(held.T)[0])
    return scores


def build_problem(model: LaggedWQS, data: object, seed: int) -> tuple[Problem, Timeline, Arrays]:
    study = gather_subjects(model, data)
    cohort, terms = study.cohort, study.covariates.shape[1]
    names = cohort.exposures
    if len(names) < 2:
        raise InputError(f"A mixture needs two exposures. For {names[0]!r} alone, use ReverseDLM.")
    fitted, gaps = subset_shape(model, len(names))[1], np.isnan(cohort.readings)
    values, _, arrays = score_exposures(cohort, names, model.quantiles, by_visit=True)
    problem = lay_out(study, values, seed)

    present, fewest = ~np.isnan(problem.values[:, 0]), limits.fewest_subjects(fitted, terms)
    usable = usable_bins(problem, present, fewest, f"weighing {fitted} exposures at once")
    limits.check_memory(len(cohort), int(usable.sum()), len(names), terms, model.resamples, fitted)
    check_mixture(cohort)
    bandwidth = chosen_bandwidth(model.bandwidth, problem.positions[usable])
    problem.facts.update(fewest=fewest, bandwidth=bandwidth)
    partial = cohort.visit_times[gaps.any(axis=1) & ~gaps.all(axis=1)]
    arrays |= problem.counts(present[:, None]) | {
        "usable": usable[:, None].astype(np.int8),
        "incomplete": np.bincount(partial, minlength=usable.size),
    }
    return problem, Timeline.of(problem, present, usable, bandwidth), arrays


def fit_curves(
    model: LaggedWQS, problem: Problem, scores: Floats, sides: list[Mixture], opposed: Integers
) -> Arrays:
    """The real outcome's weights and curves, as times by reported directions."""
    timeline, ensemble, outcome = sides[0].timeline, sides[0].ensemble, problem.residuals[None]
    found = []
    for t, both in enumerate(zip(*(sides[d].fit(outcome, [d]) for d in (0, 1)), strict=True)):
        fitted, squares = zip(*both, strict=True)
        found.append(
            (
                np.vstack([ensemble.contributions(each) for each in fitted]),
                ensemble.favoured(np.hstack(squares)),
                np.vstack([sides[d].index(t, fitted[d]) for d in (0, 1)]),
            )
        )
    contributions, shares, indices = map(np.array, zip(*found, strict=True))
    chosen = np.tile(model.sought, (len(shares), 1))
    if model.direction == "majority":
        chosen = shares.argmax(axis=1, keepdims=True)
    reported = np.arange(len(shares))[:, None], chosen
    weights, times = mean_weights(contributions[reported]), len(problem.values)
    indexed = weights.sum(axis=2) > 0

    plain = weights @ scores
    # What adjusting for the opposed exposures takes from each index; a prediction needs it back.
    adjusted = [mean_weights(contributions[:, [d]]) @ side.scores for d, side in enumerate(sides)]
    taken = plain - np.hstack(adjusted)[reported]
    if model.calibrated:
        curves = timeline.curves(outcome, indices[:, :, None], 2)
        estimate, sd, influence = (each[reported][:, :, 0] for each in curves)
        estimate, sd = (np.where(indexed, each, np.nan) for each in (estimate, sd))
        summary = summaries(estimate, influence[..., timeline.units], indices[reported] + taken)
    else:
        raw = weights @ problem.values[timeline.places] - taken
        raw[~indexed] = np.nan
        series = timeline.on_all_times(raw, times).transpose(1, 0, 2)
        fits = np.array([mixed_curve(problem, each, model.splines) for each in series])
        estimate, sd = fits.transpose(1, 2, 0)[:, timeline.places]
        summary = summaries(estimate, 0.0, plain)
    record = periods(scores, scores.shape[1])
    slopes, errors = pooled_slopes(timeline, scores, problem.residuals, ensemble.counts)
    gaps = {"estimate": estimate, "sd": sd, "shares": shares, "signs": SIGNS[chosen]}
    gaps |= {"slopes": slopes, "slope_errors": errors}
    zeros = {CONTRIBUTIONS: contributions[reported], "opposed": opposed[reported]}
    zeros["loadings"] = np.einsum("td,tdj->tj", np.nan_to_num(estimate), weights)
    return (
        outcome_model(problem, summary, summaries(estimate, 0.0, plain), record)
        | {name: timeline.on_all_times(values, times) for name, values in gaps.items()}
        | {name: timeline.on_all_times(values, times, 0) for name, values in zeros.items()}
    )
