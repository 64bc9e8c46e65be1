"""The chains of the models with low-rank effects, and what they keep of each draw."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.direct import Direct
from lifecourse.methods.lowfr.kernels.gaps import Gaps
from lifecourse.methods.lowfr.kernels.regression import Covariates, Features, Schedule
from lifecourse.methods.lowfr.kernels.sweep import sweep_conditional, sweep_latent, sweep_low_rank
from lifecourse.methods.lowfr.kernels.terms import Terms
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.methods.lowfr.start import (
    Regressors,
    counts,
    start_direct,
    start_exposures,
    start_outcome,
    start_terms,
)
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import Outcome
from lifecourse.regression.single_effects import OFF
from lifecourse.sampling.runner import Draw


class Pace(NamedTuple):
    sweeps: int  # per draw
    mains_every: int
    loadings_every: int


# Time goes where mixing is slowest: the direct effects under a weak signal, and else the loadings.
EVEN, WEAK_SIGNAL, STRONG_SIGNAL = Pace(5, 1, 1), Pace(4, 1, 2), Pace(6, 3, 1)
LATENT_SWEEPS, GUIDED_SWEEPS = 12, 3
BUSY = 3  # single effects on at once, past which they need every sweep
GUIDE_BELOW = 0.5  # the acceptance under which a guide repays its cost


Arguments = tuple[Generator, Schedule, Gaps, Covariates, Terms, Direct, Outcome]


class LowRankChain:
    """Low-rank effects of the exposures themselves."""

    def __init__(self, problem: Problem, regressors: Regressors, rng: Generator) -> None:
        self.problem, self.regressors, self.rng, self.sweeps = problem, regressors, rng, 0
        self.outcome = start_outcome(problem)
        rows = problem.covariates
        variance = problem.priors.coefficient_variance
        self.covariates = Covariates(rows, np.zeros((1, len(rows))), variance)
        self.terms = start_terms(problem, rng)
        self.direct = start_direct(problem, regressors, self.terms, rng)
        self.pace, self.acceptance = EVEN, np.ones(1)

    def adapt(self, strength: float, singles: float, acceptance: float) -> None:
        """Learn from warm-up.

        It showed the signal's strength, how many single effects were on, and the share of the
        loadings' proposals that the outcome accepted.
        """
        problem, direct, terms = self.problem, self.direct, self.terms
        if not problem.model.has_single_effects:
            return
        for each, count in zip((direct.mains, direct.products), counts(problem), strict=True):
            each.chances_on[:] = count.chances_on(strength)
        if problem.facts["has_factors"]:
            chains = [0, direct.chains[-1]][: 1 + bool(terms.factor.matrices.size)]
            terms.scale_ranges[chains, 0] = problem.priors.least_scales(strength)[: len(chains)]
            np.maximum(terms.scales, terms.scale_ranges[:, 0], out=terms.scales)
        busy = singles > BUSY or problem.model.modifiers
        self.pace = WEAK_SIGNAL if strength < 0.5 else EVEN if busy else STRONG_SIGNAL

    def compile(self) -> None:
        self._sweep(0, tuning=False)

    def draw(self, tuning: bool) -> Draw:
        kept = self._sweep(self._sweeps_per_draw(tuning), tuning)
        terms = self.terms
        factors, columns = terms.factor.vectors.shape[1], terms.time.vectors.shape[1]
        kept |= {
            "coefficients": self.covariates.coefficients[0],
            "outcome": self.outcome.parameters,
            "factor_vectors": terms.factor.vectors,
            "time_vectors": terms.time.vectors,
        }
        if terms.factor.matrices.size:
            kept["factor_matrices"] = terms.factor.matrices.reshape(-1, factors, factors)
            kept["time_matrices"] = terms.time.matrices.reshape(-1, columns, columns)
        if self.direct.small.size:
            kept |= self._kept_direct()
        return {name: values.copy() for name, values in kept.items()}

    def _kept_direct(self) -> Draw:
        mains, products, own = self.direct.mains, self.direct.products, 0 * self.direct.small
        np.add.at(own, (np.arange(len(own))[:, None], mains.atoms), mains.sizes)  # off is size 0
        kept = {
            "direct": (self.direct.small + own) / self.problem.modifier_spreads[:, None],
            "single_effects": own[0],
            "any_direct": np.array(1.0 * (own.any() or (products.atoms != OFF).any())),
        }
        if products.atoms.size:
            kept |= {"products": 1.0 * products.atoms[0], "product_sizes": products.sizes[0]}
        return kept

    @cached_property
    def _features(self) -> Features:
        moments, atoms = self.regressors[:2]
        return Features(self.problem.layout.smoother @ moments.T, atoms)

    def _sweeps_per_draw(self, tuning: bool) -> int:
        return self.pace.sweeps

    def _arguments(self, count: int, tuning: bool) -> Arguments:
        """Those that every kernel starts with, for `count` more sweeps."""
        first, self.sweeps = self.sweeps, self.sweeps + count
        schedule = Schedule(first, self.sweeps, *self.pace[1:], tuning / math.sqrt(1 + first))
        state = self.covariates, self.terms, self.direct, self.outcome
        return self.rng, schedule, self.problem.gaps, *state

    def _sweep(self, count: int, tuning: bool) -> Draw:
        sweep_low_rank(*self._arguments(count, tuning), self._features)
        return {}


class FactorChain(LowRankChain):
    """Low-rank effects of the factors behind the exposures."""

    def __init__(self, problem: Problem, regressors: Regressors, rng: Generator) -> None:
        super().__init__(problem, regressors, rng)
        self.exposure_model, self.covariance = start_exposures(problem, rng)
        self.acceptance = self.exposure_model.acceptance
        self.x = regressors.moments[: problem.outcome.size].copy()
        self.latent: Floats | None = None
        if problem.model.is_latent:
            loadings, unique = self.covariance.loadings, np.exp(self.covariance.log_unique[0])
            weights = np.linalg.solve(loadings @ loadings.T + np.diag(unique), loadings).T
            expected = np.kron(weights, problem.layout.basis) @ self.x.T
            self.latent = expected + rng.normal(0, 0.3, expected.shape)
        self.guiding = np.empty((0, 0))

    def adapt(self, strength: float, singles: float, acceptance: float) -> None:
        super().adapt(strength, singles, acceptance)
        if acceptance < GUIDE_BELOW and self.latent is None:
            layout, subjects = self.problem.layout, self.problem.outcome.size
            exposures = layout.smoother @ self.regressors.moments[:subjects].T
            self.guiding = exposures.reshape(len(layout.exposures), -1)
            count = 4 + len(layout.exposures) // 5  # fewer steps, as each now costs more
            self.exposure_model = self.exposure_model._replace(leapfrog_count=count)

    def _sweeps_per_draw(self, tuning: bool) -> int:
        if self.latent is not None and not tuning:
            return LATENT_SWEEPS
        return GUIDED_SWEEPS if self.guiding.size and self.pace != WEAK_SIGNAL else self.pace.sweeps

    def _sweep(self, count: int, tuning: bool) -> Draw:
        arguments = *self._arguments(count, tuning), self.exposure_model, self.covariance, self.x
        if self.latent is None:
            weights, maps = sweep_conditional(*arguments, *self.regressors[:2], self.guiding)
        else:
            weights, maps = sweep_latent(*arguments, self.latent)
        return {
            "loadings": self.covariance.loadings,
            "unique_variances": np.exp(self.covariance.log_unique[0]),
            "correlations": self.covariance.correlations,
            "weights": weights,
            "maps": maps,
        }
