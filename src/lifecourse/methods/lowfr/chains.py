"""The chains of the models with low-rank effects: their starting state, and what they keep."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.exposure_fit import factor_analysis
from lifecourse.methods.lowfr.kernels.covariance import Covariance, Timing
from lifecourse.methods.lowfr.kernels.direct import Direct
from lifecourse.methods.lowfr.kernels.exposures import ExposureModel
from lifecourse.methods.lowfr.kernels.gaps import expect
from lifecourse.methods.lowfr.kernels.regression import Covariates, Features
from lifecourse.methods.lowfr.kernels.sweep import (
    Schedule,
    sweep_conditional,
    sweep_latent,
    sweep_low_rank,
)
from lifecourse.methods.lowfr.kernels.terms import Side, Terms, side_size
from lifecourse.methods.lowfr.model import CORRELATIONS, LowFR
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.numerics.arrays import Floats
from lifecourse.sampling.outcome import LOGISTIC_VARIANCE, Outcome, new_outcome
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
        self.terms = _start_terms(problem, rng)
        self.direct = _start_direct(problem)
        self.moments = estimated_moments(problem)

    def compile(self) -> None:
        self._sweep(0, tuning=False)

    def draw(self, tuning: bool) -> Draw:
        kept = self._sweep(self._sweeps_per_draw(), tuning)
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

    def _sweeps_per_draw(self) -> int:
        return SWEEPS_PER_DRAW

    def _sweep(self, count: int, tuning: bool) -> Draw:
        scores = self.problem.layout.smoother @ self.moments.T
        state = self.covariates, self.terms, self.direct, self.outcome
        sweep_low_rank(self.rng, count, self.problem.gaps, Features(scores, scores), *state)
        return {}


class FactorChain(LowRankChain):
    """Low-rank effects of the factors behind the exposures."""

    def __init__(self, problem: Problem, rng: Generator) -> None:
        super().__init__(problem, rng)
        self.exposure_model, self.covariance = _start_exposures(problem, rng)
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

    def _sweeps_per_draw(self) -> int:
        if self.latent is not None:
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


def start_outcome(problem: Problem) -> Outcome:
    priors = problem.priors.outcome
    if problem.layout.family != "binary":
        priors = priors._replace(cluster_scale=priors.cluster_scale * _outcome_sd(problem))
    return new_outcome(problem.layout.family, problem.outcome, problem.cluster, priors)


def estimated_moments(problem: Problem) -> Floats:
    """The exposures' moments under the point estimate of their distribution."""
    between, over_time = problem.estimate.between, problem.estimate.over_time
    return expect(problem.gaps, np.kron(np.linalg.inv(between), np.linalg.inv(over_time)))


def _outcome_sd(problem: Problem) -> float:
    if problem.layout.family == "binary":
        return math.sqrt(LOGISTIC_VARIANCE)
    return float(problem.outcome.std(ddof=1))


def _start_terms(problem: Problem, rng: Generator) -> Terms:
    model, factors, columns = problem.model, problem.factors, problem.layout.basis.shape[1]
    main = min(factors, columns, *([] if isinstance(model.main_rank, str) else [model.main_rank]))
    modifiers = np.vstack([problem.modifiers[:1]] * main + [problem.modifiers[1:]])
    linear, rank = len(modifiers), model.interaction_rank
    starts = np.array([0] * main + list(range(main, linear)) + [linear] * rank)

    def side(size: int) -> Side:
        return Side(rng.normal(0, 0.5, (linear, size)), rng.normal(0, 0.3, (rank * size, size)))

    return Terms(
        side(factors),
        side(columns),
        modifiers,
        starts,
        multipliers=np.full(len(starts), 2.0),
        shapes=np.full((len(starts), 2), 2.0),
        freedom=problem.priors.local_freedom,
        shape_prior=problem.priors.shape,
    )


def _start_direct(problem: Problem) -> Direct:
    model, layout, priors = problem.model, problem.layout, problem.priors
    sd = (layout.sd / layout.scale).reshape(len(layout.exposures), -1).mean(axis=1)
    sd = sd if isinstance(model, LowFR) and model.direct_effects else np.empty(0)
    pairs = np.outer(sd, sd)[np.tril_indices(sd.size if model.interaction_rank else 0)]
    scales = np.append(priors.direct_main_scale / sd, priors.direct_product_scale / pairs)
    on, share, columns = (
        priors.direct_probability,
        priors.direct_product_share,
        layout.basis.shape[1],
    )
    return Direct(
        step=np.zeros(1, np.int64),
        chance=np.zeros(1),
        counts=np.array([0, sd.size, scales.size], np.int64),
        log_priors=np.log([1 - on, on * (1 - share) if pairs.size else on, on * share]),
        values=np.zeros(scales.size),
        timing=np.zeros(columns),
        scales=scales * _outcome_sd(problem),
        freedom=np.repeat(priors.direct_freedom, [sd.size, pairs.size]),
        timing_sd=priors.direct_timing_sd / math.sqrt(columns),
    )


def _start_exposures(problem: Problem, rng: Generator) -> tuple[ExposureModel, Covariance]:
    """Start about two posterior SDs from the point estimates, at a random rotation."""
    estimate, layout, priors = problem.estimate, problem.layout, problem.priors
    subjects, times, factors = problem.outcome.size, len(layout.times), problem.factors
    vectors, (shape, rate) = subjects * times, priors.unique_prior(estimate.between)
    loadings, unique, _ = factor_analysis(estimate.between, factors)
    unique = (unique * vectors + 2 * rate) / (vectors + 2 * shape)
    precision = np.linalg.inv(loadings @ loadings.T + np.diag(unique))
    information = vectors * precision + np.eye(len(unique)) / priors.loading_variance
    unique_spread = np.diag((vectors / 2 * (unique * np.diag(precision)) ** 2 + 3 * shape) ** -0.5)
    spread = np.ascontiguousarray(np.linalg.cholesky(np.linalg.inv(information)))
    loadings = loadings + 2 * spread @ rng.standard_normal(loadings.shape)
    loadings = loadings @ np.linalg.qr(rng.standard_normal((factors, factors)))[0]
    log_unique = np.log(unique) + rng.normal(0, 3 / math.sqrt(vectors), (1, len(unique)))

    count = times * (times - 1) // 2 if "unstructured" in problem.correlations else 1
    correlations = np.full((len(problem.correlations), count), estimate.phi)
    for row, kind in enumerate(problem.correlations):
        if kind == "unstructured":
            root = np.linalg.cholesky(estimate.over_time)
            rest = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1])
            below = np.tril_indices(times, -1)
            correlations[row] = root[below] / rest[below]
    kinds = np.array([CORRELATIONS.index(kind) for kind in problem.correlations])
    model = ExposureModel(
        Timing(kinds, layout.lags, layout.basis),
        subjects,
        priors.loading_variance,
        shape,
        rate,
        spread,
        unique_spread,
        leapfrog_count=min(10 + subjects // 100, 18),
        leapfrog_step=np.array([0.3]),
        acceptance=np.array([0.5]),
        correlation_steps=np.full(correlations.shape, 1 / math.sqrt(subjects * len(unique))),
    )
    return model, Covariance(loadings, log_unique, correlations)
