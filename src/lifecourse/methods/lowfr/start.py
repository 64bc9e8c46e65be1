"""Each block's constants and dispersed starting state."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.exposure_fit import factor_analysis
from lifecourse.methods.lowfr.kernels.covariance import Covariance, Timing
from lifecourse.methods.lowfr.kernels.direct import Direct
from lifecourse.methods.lowfr.kernels.exposures import ExposureModel
from lifecourse.methods.lowfr.kernels.gaps import expect
from lifecourse.methods.lowfr.kernels.terms import Side, Terms
from lifecourse.methods.lowfr.model import CORRELATIONS, LowFR
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.numerics.arrays import Floats
from lifecourse.sampling.outcome import LOGISTIC_VARIANCE, Outcome, new_outcome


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


def start_terms(problem: Problem, rng: Generator) -> Terms:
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


def start_direct(problem: Problem) -> Direct:
    model, layout, priors = problem.model, problem.layout, problem.priors
    sd = (layout.sd / layout.scale).reshape(len(layout.exposures), -1).mean(axis=1)
    sd = sd if isinstance(model, LowFR) and model.direct_effects else np.empty(0)
    pairs = np.outer(sd, sd)[np.tril_indices(sd.size if model.interaction_rank else 0)]
    scales = np.append(priors.direct_main_scale / sd, priors.direct_product_scale / pairs)
    on, share = priors.direct_probability, priors.direct_product_share
    columns = layout.basis.shape[1]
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


def start_exposures(problem: Problem, rng: Generator) -> tuple[ExposureModel, Covariance]:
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
