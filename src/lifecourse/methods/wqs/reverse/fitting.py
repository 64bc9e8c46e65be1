"""The reverse distributed lag model, from a model and a cohort to a fit."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.wqs import limits
from lifecourse.methods.wqs.curves.forecast import outcome_model, periods, summaries
from lifecourse.methods.wqs.curves.mixed import mixed_curve
from lifecourse.methods.wqs.curves.problem import Problem, gather_subjects, lay_out
from lifecourse.methods.wqs.curves.smoothing import chosen_bandwidth
from lifecourse.methods.wqs.curves.timeline import Curves, Timeline, usable_bins
from lifecourse.methods.wqs.model import ReverseDLM
from lifecourse.methods.wqs.reverse.result import ReverseFit
from lifecourse.model import Settings
from lifecourse.numerics.arrays import Arrays, Floats, divide
from lifecourse.numerics.batches import batches
from lifecourse.regression.permutation import LEAST_BATCH, permute
from lifecourse.regression.quantiles import check_varied


class Group(NamedTuple):
    """Exposures that were measured at the same visits."""

    members: list[int]
    timeline: Timeline
    values: Floats  # adjusted

    def curves(self, outcomes: Floats) -> Curves:
        return self.timeline.curves(outcomes, self.values[:, :, None], len(self.members))

    def largest(self, outcomes: Floats) -> Floats:
        """Each outcome's largest t. A few at a time, so that their influences stay in the cache."""
        parts = batches(len(outcomes), self.values[0].size)
        single = self._replace(values=self.values.astype(np.float32))
        found = (single.curves(outcomes[rows])[:2] for rows in parts)
        return np.concatenate([divide(np.abs(b), sd).max(axis=(0, 1)) for b, sd in found])


def fit_model(model: ReverseDLM, data: object, settings: Settings) -> ReverseFit:
    study = gather_subjects(model, data)
    cohort, seed = study.cohort, settings.chosen_seed()
    readings = cohort.levelled
    check_varied(readings, cohort.exposures, cohort.highest_limits)
    centre, scale = np.nanmean(readings, axis=0), np.nanstd(readings, axis=0)
    values = (readings - centre) / scale
    problem = lay_out(study, values, seed if model.calibrated else None)
    groups, arrays = fit_curves(model, problem)
    if model.calibrated:

        def largest(rng: Generator, count: int) -> Floats:
            outcomes = problem.null_residuals(count, rng)
            return np.max([group.largest(outcomes) for group in groups], axis=0)

        # A batch also holds the values in single precision, and one outcome's influences.
        each = 16 * len(cohort) + 8 * values.size // LEAST_BATCH
        rng = np.random.default_rng(seed)
        arrays["largest"] = permute(largest, model.permutations, each, rng, settings)
    # New subjects are held at the same limits.
    levelled = np.isin(cohort.exposures, list(cohort.highest_limits))
    floors = np.where(levelled, np.nanmin(readings, axis=0), -np.inf)
    arrays |= {"centre": centre, "scale": scale, "floors": floors}
    return ReverseFit(model, problem.facts, arrays=arrays)


def fit_curves(model: ReverseDLM, problem: Problem) -> tuple[list[Group], Arrays]:
    """The curves as times by exposures, and what predicts the outcome from them."""
    present, terms = ~np.isnan(problem.values), problem.covariates.shape[1]
    times, exposures, subjects = present.shape
    fewest = problem.facts["fewest"] = limits.fewest_subjects(1, terms)
    usable = np.column_stack(
        [
            usable_bins(problem, present[:, j], fewest, repr(name))
            for j, name in enumerate(problem.facts["exposures"])
        ]
    )
    bandwidth = chosen_bandwidth(model.bandwidth, problem.positions[usable.any(axis=1)])
    problem.facts["bandwidth"] = bandwidth
    patterns: dict[bytes, list[int]] = {}
    for j in range(exposures):
        patterns.setdefault(present[:, j].tobytes(), []).append(j)
    if len(patterns) > 1:
        limits.check_memory(subjects, times, exposures, terms * len(patterns))

    estimate, sd = np.full((2, times, exposures), np.nan)
    adjusters, groups = np.zeros((times, exposures, terms)), []
    summary, as_new = np.zeros((2, subjects))
    for members in patterns.values():
        timeline = Timeline.of(problem, present[:, members[0]], usable[:, members[0]], bandwidth)
        cells = timeline.places[:, None], members
        group = Group(members, timeline, problem.values[cells])
        adjusters[cells] = timeline.adjust(group.values)
        influence: Floats | float = 0.0
        if model.calibrated:
            found = group.curves(problem.residuals[None])
            estimate[cells], sd[cells] = found.estimate[..., 0], found.sd[..., 0]
            influence = found.influence[:, :, 0, timeline.units]
        else:
            for j in members:
                response = np.where(usable[:, [j]], problem.values[:, j], np.nan)
                estimate[:, j], sd[:, j] = mixed_curve(problem, response, model.splines)
        summary += summaries(estimate[cells], influence, group.values)
        as_new += summaries(estimate[cells], 0.0, group.values)
        groups.append(group)
    record = np.vstack([periods(group.values, exposures) for group in groups])
    return groups, outcome_model(problem, summary, as_new, record) | problem.counts(present) | {
        "estimate": estimate,
        "sd": sd,
        "usable": usable.astype(np.int8),
        "loadings": np.nan_to_num(estimate),
        "adjusters": adjusters,
    }
