"""The chains of the models with low-rank effects, and what they keep of each draw."""

import math
from functools import cached_property

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.regression import Covariates, Features
from lifecourse.methods.lowfr.kernels.sweep import (
    Schedule,
    sweep_conditional,
    sweep_latent,
    sweep_low_rank,
)
from lifecourse.methods.lowfr.kernels.terms import side_size
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.methods.lowfr.start import (
    estimated_moments,
    start_direct,
    start_exposures,
    start_outcome,
    start_terms,
)
from lifecourse.numerics.arrays import Floats
from lifecourse.sampling.runner import Draw

SWEEPS_PER_DRAW = 5
LATENT_SWEEPS_PER_DRAW = 12
GUIDED_SWEEPS_PER_DRAW = 3
# The acceptance under which a guide repays its cost. With gaps it is only approximate.
GUIDE_BELOW, GUIDE_BELOW_WITH_GAPS = 0.5, 0.15


class LowRankChain:
    """Low-rank effects of the exposures themselves."""

    def __init__(self, problem: Problem, rng: Generator) -> None:
        self.problem, self.rng = problem, rng
        self.outcome = start_outcome(problem)
        rows = problem.covariates
        variance = problem.priors.coefficient_variance
        self.covariates = Covariates(rows, np.zeros((1, len(rows))), variance)
        self.terms = start_terms(problem, rng)
        self.direct = start_direct(problem)
        self.moments = estimated_moments(problem)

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
        return {name: values.copy() for name, values in kept.items()}

    @cached_property
    def _features(self) -> Features:
        scores = self.problem.layout.smoother @ self.moments.T
        return Features(scores, scores)

    def _sweeps_per_draw(self, tuning: bool) -> int:
        return SWEEPS_PER_DRAW

    def _sweep(self, count: int, tuning: bool) -> Draw:
        state = self.covariates, self.terms, self.direct, self.outcome
        sweep_low_rank(self.rng, count, self.problem.gaps, self._features, *state)
        return {}


class FactorChain(LowRankChain):
    """Low-rank effects of the factors behind the exposures."""

    def __init__(self, problem: Problem, rng: Generator) -> None:
        super().__init__(problem, rng)
        self.exposure_model, self.covariance = start_exposures(problem, rng)
        self.sweeps = 0
        subjects = problem.outcome.size
        self.x = self.moments[:subjects].copy()
        self.latent: Floats | None = None
        if problem.model.is_latent:
            loadings, unique = self.covariance.loadings, np.exp(self.covariance.log_unique[0])
            weights = np.linalg.solve(loadings @ loadings.T + np.diag(unique), loadings).T
            expected = np.kron(weights, problem.layout.basis) @ self.x.T
            self.latent = expected + rng.normal(0, 0.3, expected.shape)
        self.guiding = np.empty((0, 0))
        self._pace_products(0.1)

    def adapt(self, products_on: float, acceptance: float) -> None:
        """Given the share of warm-up with direct products on, and with proposals accepted."""
        self._pace_products(products_on)
        threshold = GUIDE_BELOW_WITH_GAPS if self.problem.gaps.cells.size else GUIDE_BELOW
        if acceptance < threshold and self.latent is None:
            layout, subjects = self.problem.layout, self.problem.outcome.size
            exposures = layout.smoother @ self.moments[:subjects].T
            self.guiding = exposures.reshape(len(layout.exposures), -1)
            count = 4 + len(layout.exposures) // 5  # fewer steps, as each now costs more
            self.exposure_model = self.exposure_model._replace(leapfrog_count=count)

    def _pace_products(self, share_on: float) -> None:
        """Their block can dwarf the rest, so visit it less if it is large or mostly off."""
        mains, everything = (
            self.direct.counts[1:] + len(self.covariates.rows) + side_size(self.terms.factor)
        )
        self.products_every = math.ceil((everything / mains) ** 2 / (1 + 5 * share_on))

    def _sweeps_per_draw(self, tuning: bool) -> int:
        if self.latent is not None and not tuning:
            return LATENT_SWEEPS_PER_DRAW
        return GUIDED_SWEEPS_PER_DRAW if self.guiding.size else SWEEPS_PER_DRAW

    def _sweep(self, count: int, tuning: bool) -> Draw:
        rate = 1 / math.sqrt(1 + self.sweeps) if tuning else 0.0
        arguments = (
            self.rng,
            Schedule(self.sweeps, self.sweeps + count, self.products_every, rate),
            self.problem.gaps,
            self.exposure_model,
            self.covariance,
            self.x,
            self.covariates,
            self.terms,
            self.direct,
            self.outcome,
        )
        if self.latent is None:
            weights, maps = sweep_conditional(*arguments, self.guiding)
        else:
            weights, maps = sweep_latent(*arguments, self.latent)
        self.sweeps += count
        kept = {
            "loadings": self.covariance.loadings,
            "unique_variances": np.exp(self.covariance.log_unique[0]),
            "correlations": self.covariance.correlations,
            "weights": weights,
            "maps": maps,
        }
        if self.direct.values.size:
            direct = self.direct
            kept |= {"gate": direct.chance[0], "direct": direct.values, "timing": direct.timing}
        return kept
