"""The constants and dispersed starting state of the outcome, the terms and the exposure model."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.covariance import Covariance, ExposureModel, Implied, Timing
from lifecourse.methods.lowfr.kernels.terms import Side, Terms
from lifecourse.methods.lowfr.model import CORRELATIONS
from lifecourse.methods.lowfr.problem import Problem
from lifecourse.methods.lowfr.regressors import Regressors
from lifecourse.numerics.arrays import Floats
from lifecourse.regression.augmentation import VARIANCE, Outcome, new_outcome


def start_outcome(problem: Problem, stand_ins: Floats | None = None) -> Outcome:
    """`stand_ins` are the outcomes of compressed rows, whose noise is that of all the subjects."""
    priors, values, likelihood = problem.priors.outcome, problem.outcome, problem.likelihood
    if not problem.study.family.ratio:
        priors = priors._replace(cluster_scale=priors.cluster_scale * values.std(ddof=1))
        if problem.model.has_single_effects:  # else strong covariates would leave sigma too large
            rate = priors.variance_rate * problem.leftover.within_clusters
            priors = priors._replace(variance_rate=rate)
    if stand_ins is None:
        return likelihood.start(priors, values)
    shape = priors.variance_shape + (likelihood.response.weights.sum() - stand_ins.size) / 2
    outcome = new_outcome(
        "gaussian", stand_ins, likelihood.clusters, priors._replace(variance_shape=shape)
    )
    outcome.parameters[VARIANCE], outcome.weights[:] = values.var(), 1 / values.var()
    return outcome


def start_terms(problem: Problem, regressors: Regressors, rng: Generator) -> Terms:
    model, factors, columns = problem.model, problem.factors, problem.layout.basis.shape[1]
    main = min(factors, columns)  # the number of terms in the main effects
    if not isinstance(model.main_rank, str):
        main = min(main, model.main_rank)
    modifiers = np.vstack([regressors.modifiers[:1]] * main + [regressors.modifiers[1:]])
    linear, rank = len(modifiers), model.interaction_rank
    starts = np.array([0] * main + list(range(main, linear)) + [linear] * rank)

    ranges = np.ones((len(starts), 2))
    if model.has_single_effects:
        ranges[:] = problem.priors.chain_scales
        if not problem.facts["has_factors"]:
            ranges[:] = problem.priors.vanished_scale
    scales = ranges[:, 0] ** 0.15 * ranges[:, 1] ** 0.85  # high, as a vanished chain grows slowly

    def side(size: int, scales: Floats) -> Side:
        vectors = rng.normal(0, 0.5, (linear, size)) * scales[:linear, None]
        return Side(vectors, rng.normal(0, 0.3, (rank * size, size)) * scales[-1])

    return Terms(
        side(factors, scales),
        side(columns, np.ones(len(starts))),
        modifiers,
        starts,
        multipliers=np.full(len(starts), 2.0),
        shapes=np.full((len(starts), 2), 2.0),
        scales=scales,
        scale_ranges=ranges,
        df=problem.priors.local_df,
        shape_prior=problem.priors.shape,
    )


def start_exposures(problem: Problem, rng: Generator) -> tuple[ExposureModel, Covariance]:
    """Start about two posterior SDs from the point estimates, at a random rotation."""
    estimate, layout, priors = problem.estimate, problem.layout, problem.priors
    subjects, factors = problem.outcome.size, problem.factors
    visits, (shape, rate) = subjects * len(layout.times), priors.unique_prior(estimate.between)
    loadings, unique = problem.factor_estimate
    # An estimate can be all but zero, where the prior is too steep for a Hamiltonian step.
    unique = np.maximum(unique, 2 * rate / (math.sqrt(visits) + 2 * shape))
    precision = np.linalg.inv(loadings @ loadings.T + np.diag(unique))
    information = visits * precision + np.eye(len(unique)) / priors.loading_variance
    unique_spread = (visits / 2 * (unique * np.diag(precision)) ** 2 + 3 * shape) ** -0.5
    spread = np.ascontiguousarray(np.linalg.cholesky(np.linalg.inv(information)))
    loadings = loadings + 2 * spread @ rng.standard_normal(loadings.shape)
    loadings = loadings @ np.linalg.qr(rng.standard_normal((factors, factors)))[0]
    log_unique = np.log(unique) + rng.normal(0, 3 / math.sqrt(visits), (1, len(unique)))

    correlations = _start_correlations(problem)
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


def empty_implied(problem: Problem) -> Implied:
    size, factors = len(problem.layout.exposures), problem.factors
    visits, columns = problem.layout.basis.shape
    modes = 1 if len(problem.correlations) == 1 else visits
    return Implied(
        np.empty((size * visits,) * 2 if problem.gaps.cells.size else (0, 0)),
        np.empty((factors * columns, size * visits)),
        np.empty((modes, factors, size)),
        np.empty((modes, columns, visits)),
    )


def _start_correlations(problem: Problem) -> Floats:
    """The point estimate, as a row of parameters for each kind of time correlation."""
    kinds, estimate = problem.correlations, problem.estimate
    below = np.tril_indices(len(estimate.over_time), -1)
    count = below[0].size if "unstructured" in kinds else 1
    parameters = np.full((len(kinds), count), estimate.phi)
    root = np.linalg.cholesky(estimate.over_time)
    unexplained = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1])
    for row, kind in enumerate(kinds):
        if kind == "unstructured":  # partial correlations
            parameters[row] = root[below] / unexplained[below]
    return parameters
