"""Lagged WQS, from a model and a cohort to a fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lifecourse.errors import InputError
from lifecourse.methods.wqs import limits, quantiles
from lifecourse.methods.wqs.curves.forecast import outcome_model, summaries
from lifecourse.methods.wqs.curves.mixed import mixed_curve
from lifecourse.methods.wqs.curves.problem import Problem, floored, gather_subjects, lay_out
from lifecourse.methods.wqs.curves.smoothing import chosen_bandwidth
from lifecourse.methods.wqs.curves.timeline import Timeline, usable_bins
from lifecourse.methods.wqs.ensemble import SIGNS, Ensemble, Votes, divide, subset_shape
from lifecourse.methods.wqs.lagged.result import LaggedFit
from lifecourse.methods.wqs.model import LaggedWQS
from lifecourse.methods.wqs.permutation import extremes, permute
from lifecourse.methods.wqs.weights import mean_weights
from lifecourse.model import Settings
from lifecourse.numerics.arrays import Floats
from lifecourse.results.storage import Arrays

SHARES = np.linspace(0, 1, 1001)  # at which the permutations' t is kept, for pointwise intervals


@dataclass(frozen=True)
class Mixture:
    """All that the real outcome and the shuffled ones share. Each array starts with bins."""

    timeline: Timeline
    ensemble: Ensemble
    scores: Floats  # adjusted for the covariates within each bin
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

    def vote(self, outcomes: Floats, directions: Sequence[int]) -> Iterator[tuple[Votes, Floats]]:
        """Each bin's votes, and its fits' t squared."""
        counts, squares = self.ensemble.counts.astype(outcomes.dtype), (outcomes**2).T
        for pooled, presence, grams in zip(self.pooled, self.presence, self.grams, strict=True):
            totals = (counts * presence.astype(outcomes.dtype)) @ squares
            products = self.ensemble.products(pooled, outcomes)
            yield self.ensemble.vote(grams, products, totals, directions)

    def statistics(self, outcomes: Floats, directions: Sequence[int]) -> Floats:
        """The t of each outcome, bin and direction, signed by it; NaN where there is no index."""
        voted = []

        def indices() -> Iterator[Floats]:
            for scores, (votes, _) in zip(
                self.scores, self.vote(outcomes, directions), strict=True
            ):
                voted.append(votes.strengths.any(axis=0).reshape(len(directions), -1))
                yield self.ensemble.out_of_bag(scores, votes).reshape(-1, *outcomes.shape)

        estimate, sd, _ = self.timeline.curves(outcomes, indices(), len(directions))
        t = SIGNS[directions, None] * divide(estimate, sd)
        return np.where(voted, t, np.nan).transpose(2, 0, 1)


def fit_model(model: LaggedWQS, data: object, settings: Settings) -> LaggedFit:
    seed = settings.chosen_seed()
    rng = np.random.default_rng(seed)
    problem, timeline, arrays = pose(model, data, seed)
    scores = problem.values[timeline.places]
    adjusters = timeline.adjust(scores)
    ensemble = Ensemble.draw(model, problem.outcome.size, scores.shape[1], rng)
    mixture = Mixture.prepare(timeline, ensemble, scores)
    arrays |= fit_curves(model, problem, mixture)
    arrays["adjusters"] = timeline.on_all_times(adjusters, len(problem.values), 0)
    if model.calibrated:
        spread = problem.null.spread.astype(np.float32)
        each = 8 * ((len(scores) + 8) * spread.size + 4 * ensemble.members.size)
        null = permute(
            lambda shuffled: mixture.statistics(shuffled * spread, model.sought),
            *(problem.null.pearson, model.permutations, each, rng, settings),
        )
        arrays |= extremes(null)
        arrays["pointwise"] = np.quantile(np.append(null[~np.isnan(null)], 0), SHARES)
    return LaggedFit(model, problem.facts, arrays=arrays)


def pose(model: LaggedWQS, data: object, seed: int) -> tuple[Problem, Timeline, Arrays]:
    study = gather_subjects(model, data)
    cohort, terms = study.cohort, study.covariates.shape[1]
    names = cohort.exposures
    if len(names) < 2:
        raise InputError(f"A mixture needs two exposures. For {names[0]!r} alone, use ReverseDLM.")
    fitted, gaps = subset_shape(model, len(names))[1], np.isnan(cohort.readings)
    values, whole = floored(cohort), ~gaps.any(axis=1)
    cuts = quantiles.cut_points(values[whole], names, model.quantiles)
    values = quantiles.score(values, cuts)
    values[~whole] = np.nan
    quantiles.check_distinct(values, names)
    problem = lay_out(study, values, seed)

    present, fewest = ~np.isnan(problem.values[:, 0]), limits.fewest_subjects(fitted, terms)
    usable = usable_bins(problem, present, fewest, f"weighing {fitted} exposures at once")
    limits.check_memory(len(cohort), int(usable.sum()), len(names), terms, model.resamples, fitted)
    bandwidth = chosen_bandwidth(model.bandwidth, problem.positions[usable])
    problem.facts.update(fewest=fewest, bandwidth=bandwidth)
    partial = cohort.visit_times[~whole & ~gaps.all(axis=1)]
    arrays = {
        "cuts": cuts,
        "subjects": present.sum(axis=1)[:, None],
        "usable": usable[:, None].astype(np.int8),
        "incomplete": np.bincount(partial, minlength=usable.size),
    }
    return problem, Timeline.of(problem, present, usable, bandwidth), arrays


def fit_curves(model: LaggedWQS, problem: Problem, mixture: Mixture) -> Arrays:
    """The real outcome's weights and curves, as times by reported directions."""
    timeline, ensemble, outcome = mixture.timeline, mixture.ensemble, problem.residuals[None]
    found = [
        (ensemble.tally(votes), ensemble.favoured(squares), ensemble.out_of_bag(scores, votes))
        for scores, (votes, squares) in zip(
            mixture.scores, mixture.vote(outcome, [0, 1]), strict=True
        )
    ]
    tallies, shares, indices = map(np.array, zip(*found, strict=True))
    chosen = np.tile(model.sought, (len(shares), 1))
    if model.direction == "majority":
        chosen = shares.argmax(axis=1, keepdims=True)
    reported = np.arange(len(shares))[:, None], chosen
    weights, times = mean_weights(tallies[reported]), len(problem.values)
    voted = weights.sum(axis=2) > 0

    if model.calibrated:
        curves = timeline.curves(outcome, indices[:, :, None], 2)
        estimate, sd, influence = (each[reported][:, :, 0] for each in curves)
        estimate, sd = (np.where(voted, each, np.nan) for each in (estimate, sd))
        summary = summaries(estimate, influence, indices[reported])
    else:
        raw = np.where(voted[..., None], weights @ problem.values[timeline.places], np.nan)
        series = timeline.on_all_times(raw, times).transpose(1, 0, 2)
        fits = np.array([mixed_curve(problem, each, model.splines) for each in series])
        estimate, sd = fits.transpose(1, 2, 0)[:, timeline.places]
        summary = summaries(estimate, 0.0, weights @ mixture.scores)
    loadings = np.einsum("td,tdj->tj", np.nan_to_num(estimate), weights)
    gaps = {"estimate": estimate, "sd": sd, "shares": shares, "signs": SIGNS[chosen]}
    zeros = {"tallies": tallies[reported], "loadings": loadings}
    return (
        outcome_model(problem, summary)
        | {name: timeline.on_all_times(values, times) for name, values in gaps.items()}
        | {name: timeline.on_all_times(values, times, 0) for name, values in zeros.items()}
    )
