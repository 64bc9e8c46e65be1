"""A chain on the working regression."""

from copy import deepcopy

import numpy as np
from numpy.random import Generator

from lifecourse.methods.basofr.kernels.curves import (
    LONGEST_LOG_STRIDE,
    CurvePrior,
    Curves,
    update_curves,
)
from lifecourse.methods.basofr.kernels.sweep import State, sweep
from lifecourse.methods.basofr.prior import EFFECTS
from lifecourse.methods.basofr.products import given_intercepts
from lifecourse.methods.basofr.working import Working
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import (
    CLUSTER_SD,
    VARIANCE,
    Outcome,
    OutcomePriors,
    update_outcome,
)
from lifecourse.regression.single_effects import OFF
from lifecourse.sampling.runner import Draw

SWEEPS = 16  # in a draw, if there are splines' variances to mix
TUNING_RATE = 0.2
PATIENCE = 1_500  # draws, after each so many of which a draw takes one more turn at the curves
MAX_TURNS = 7  # or the time of a long run would grow with the square of its draws


class FunctionalChain:
    def __init__(self, working: Working, rng: Generator, prior: CurvePrior | None = None) -> None:
        """Without a `prior` of their own, the curves are splines like the smooth terms."""
        self.working, self.rng, self.draws = working, rng, 0
        likelihood, (shape, rate, *_) = working.likelihood, working.priors
        variance = float(likelihood.response.values.var()) if working.continuous else 1.0
        # Start each spline anywhere from stiff to loose, relative to what the data can see.
        seen = np.log(
            variance / np.maximum(np.diag(working.plain[0])[: working.groups.size], 1e-300)
        )
        log_variances = np.zeros(seen.size)
        precision, processes = working.precision.copy(), np.full(working.blocks.shape, 0.7)
        for process, (first, stop) in zip(processes, working.blocks, strict=True):
            process[0] = np.median(seen[first:stop]) + rng.normal(0, 2)
            log_variances[first:stop] = process[0] + rng.normal(0, 1, stop - first)
            precision[first:stop] = np.exp(-log_variances[first:stop])
        self.state = State(
            working.priors,
            working.groups,
            working.blocks,
            np.zeros(seen.size),
            precision,
            log_variances,
            processes,
            np.ones(1),
        )
        self.curves = prior and _start_curves(prior, working.mixing.shape[1], rng)
        self.outcome = None
        if working.continuous and not likelihood.clusters.size:
            self.state.noise[0] = variance  # cross-products suffice, so subjects cost nothing
        else:
            priors = OutcomePriors(shape, rate, cluster_scale=likelihood.spread)
            self.outcome = likelihood.start(priors)

    @property
    def coefficients(self) -> Floats:
        return (self.curves or self.state).coefficients

    def compile(self) -> None:
        sweep(self.rng, self.state, self.working.plain[0], 0.0, 0)
        if self.curves:
            spare = deepcopy((self.rng, self.curves, self.state))
            update_curves(*spare, self.working.plain[0], 0.0)

    def draw(self, tuning: bool) -> Draw:
        state, gram, sweeps = self.state, self.working.plain[0], SWEEPS
        subjects = 0.0 if self.outcome else self.working.total_weight
        if self.outcome:
            update_outcome(self.rng, self.outcome, self.working.fitted(self.coefficients))
            gram = self._gram(self.outcome)
        if self.curves:
            # A chain runs long only if the process and the effects seldom trade places.
            self.draws += 1
            for _ in range(min(1 + self.draws // PATIENCE, MAX_TURNS)):
                rest = update_curves(self.rng, self.curves, state, gram, TUNING_RATE * tuning)
            gram = rest
            sweeps = SWEEPS if state.groups.max() >= 0 else 1
        sweep(self.rng, state, gram, subjects, sweeps)
        self.coefficients[: state.coefficients.size] = state.coefficients
        parameters = self.outcome.parameters if self.outcome else [state.noise[0], 0.0, 0.0]
        return {"working": self.coefficients.copy(), "outcome": np.array(parameters)}

    def _gram(self, outcome: Outcome) -> Floats:
        """Of the Gaussian working model, at unit noise."""
        working, parameters = self.working, outcome.parameters
        variance = parameters[CLUSTER_SD] ** 2
        if working.continuous:
            sums, totals, powers = working.alike_clusters
            ratios = variance / parameters[VARIANCE] / powers
            return given_intercepts(working.plain[0], sums, totals, ratios) / parameters[VARIANCE]
        gram, sums = working.products(working.weighted(outcome.weights, outcome.response))
        if not sums.size:
            return gram
        totals = np.bincount(outcome.cluster, outcome.weights)
        return given_intercepts(gram, sums, totals, variance / outcome.cluster_weights)


def _start_curves(prior: CurvePrior, width: int, rng: Generator) -> Curves:
    count, kernels = prior.log_units.shape
    return Curves(
        prior,
        rng.integers(kernels, size=count),
        rng.uniform(prior.least, prior.most, count),
        np.zeros((EFFECTS * count, 4)),
        np.full(EFFECTS * count, OFF),
        np.array([LONGEST_LOG_STRIDE]),
        np.zeros(width),
    )
