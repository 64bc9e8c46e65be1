"""One sweep over every parameter, for each model."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.covariance import Covariance, imply
from lifecourse.methods.lowfr.kernels.direct import Direct
from lifecourse.methods.lowfr.kernels.exposures import (
    ExposureModel,
    propose_covariance,
    tune_leapfrog,
)
from lifecourse.methods.lowfr.kernels.gaps import Gaps, expect, redraw
from lifecourse.methods.lowfr.kernels.guide import make_guide
from lifecourse.methods.lowfr.kernels.latent import (
    accept_gaps,
    factor_variance,
    update_covariance,
    update_factors,
)
from lifecourse.methods.lowfr.kernels.regression import (
    Covariates,
    Features,
    fitted_means,
    update_regression,
)
from lifecourse.methods.lowfr.kernels.terms import (
    Side,
    Terms,
    assign_side,
    log_prior,
    rotate_factors,
    transformed,
)
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.linalg import (
    add_kronecker,
    assign,
    blend,
    copy,
    divide,
    identity,
    reshaped,
    times,
    times_transposed,
    transposed,
    transposed_times,
    zeros,
)
from lifecourse.numerics.variates import accept
from lifecourse.sampling.outcome import Outcome, log_likelihood


class Schedule(NamedTuple):
    first: int  # sweeps are numbered from the chain's start
    stop: int
    products_every: int  # sweeps between updates of the direct products
    tuning: float  # the rate at which step sizes adapt; 0 after warm-up


@kernel
def sweep_conditional(
    rng: Generator,
    schedule: Schedule,
    gaps: Gaps,
    model: ExposureModel,
    covariance: Covariance,
    x: Floats,
    covariates: Covariates,
    terms: Terms,
    direct: Direct,
    outcome: Outcome,
    guiding: Floats,
) -> tuple[Floats, Floats]:
    """Advance a chain that regresses on expected factors; return its projection's two parts.

    `x` holds the exposures with their gaps filled by draws. Only the exposure model sees those.
    `guiding` is the exposures that guide moves of the covariance, or empty.
    """
    implied, incomplete = imply(model.timing, covariance), gaps.cells.size > 0
    moments, scatter = expect(gaps, implied.precision), transposed_times(x, x)
    scores = times_transposed(implied.projection, moments)
    features = Features(scores, _smooth(direct, model.timing.basis, moments))
    for sweep in range(schedule.first, schedule.stop):
        with_products = sweep % schedule.products_every == 0
        fitted = update_regression(
            rng, gaps, covariates, terms, direct, outcome, features, with_products
        )
        if incomplete:
            redraw(rng, gaps, implied.precision, moments, x)
            scatter = transposed_times(x, x)

        guide = make_guide(gaps, covariates, terms, direct, outcome, guiding)
        proposal, log_ratio = propose_covariance(
            rng, model, guide, covariance, scatter, schedule.tuning
        )
        proposed = imply(model.timing, proposal)
        proposed_moments, exposures = expect(gaps, proposed.precision), features.exposures
        if incomplete:
            exposures = _smooth(direct, model.timing.basis, proposed_moments)
        trial = Features(times_transposed(proposed.projection, proposed_moments), exposures)
        side = Side(copy(terms.factor.vectors), copy(terms.factor.matrices))
        if guiding.size == 0:
            log_ratio += _carry_effects(terms, features.scores, trial.scores)
        trial_fitted = fitted_means(gaps, covariates, terms, direct, trial)
        log_ratio += log_likelihood(outcome, trial_fitted) - log_likelihood(outcome, fitted)
        accepted = accept(rng, log_ratio)
        if proposal.log_unique[0, 0] != covariance.log_unique[0, 0]:
            model.acceptance[0] += 0.02 * (accepted - model.acceptance[0])
        tune_leapfrog(model, accepted, schedule.tuning if guiding.size else 0.0)
        if accepted:
            assign(covariance.loadings, proposal.loadings)
            assign(covariance.log_unique, proposal.log_unique)
            assign(covariance.correlations, proposal.correlations)
            implied, moments, features = proposed, proposed_moments, trial
        else:
            assign_side(terms.factor, side)
        _rotate(rng, terms, covariance, features.scores)
    implied = imply(model.timing, covariance)
    return implied.weights, implied.maps


@kernel
def sweep_latent(
    rng: Generator,
    schedule: Schedule,
    gaps: Gaps,
    model: ExposureModel,
    covariance: Covariance,
    x: Floats,
    covariates: Covariates,
    terms: Terms,
    direct: Direct,
    outcome: Outcome,
    factors: Floats,
) -> tuple[Floats, Floats]:
    """The same for a chain that regresses on `factors`. Here the outcome informs the gaps."""
    timing = model.timing
    features = Features(factors, _smooth(direct, timing.basis, x))
    implied = imply(timing, covariance)
    for sweep in range(schedule.first, schedule.stop):
        with_products = sweep % schedule.products_every == 0
        fitted = update_regression(
            rng, gaps, covariates, terms, direct, outcome, features, with_products
        )
        expected = times_transposed(implied.projection, x)
        variance = factor_variance(timing, covariance, implied.projection)
        update_factors(rng, terms, outcome, expected, variance, factors, fitted)
        if gaps.cells.size:  # the factors move with the gaps, keeping their own deviation
            redrawn, deviation = copy(x), blend(1.0, factors, -1.0, expected)
            redraw(rng, gaps, implied.precision, expect(gaps, implied.precision), redrawn)
            moved = blend(1.0, deviation, 1.0, times_transposed(implied.projection, redrawn))
            trial = Features(moved, _smooth(direct, timing.basis, redrawn))
            trial_fitted = fitted_means(gaps, covariates, terms, direct, trial)
            accept_gaps(rng, outcome, gaps.incomplete, x, fitted, redrawn, trial_fitted)
            assign(factors, blend(1.0, deviation, 1.0, times_transposed(implied.projection, x)))
            features = Features(factors, _smooth(direct, timing.basis, x))
        update_covariance(rng, model, covariance, x, factors, schedule.tuning)
        _rotate(rng, terms, covariance, factors)
        implied = imply(timing, covariance)
    return implied.weights, implied.maps


@helper
def _smooth(direct: Direct, basis: Floats, rows: Floats) -> Floats:
    """The exposures in the time basis, a column per row; empty if no direct effect needs them."""
    if direct.values.size == 0:
        return np.empty((0, 0))
    size = rows.shape[1] // basis.shape[0]
    smoother = zeros(size * basis.shape[1], rows.shape[1])
    add_kronecker(smoother, 1.0, identity(size), transposed(basis))
    return times_transposed(smoother, rows)


@helper
def _rotate(rng: Generator, terms: Terms, covariance: Covariance, scores: Floats) -> None:
    rotation, by_factor = rotate_factors(rng, terms), reshaped(scores, covariance.loadings.shape[1])
    assign(covariance.loadings, times(covariance.loadings, rotation))
    assign(by_factor, transposed_times(rotation, by_factor))


@helper
def _carry_effects(terms: Terms, scores: Floats, proposed: Floats) -> float:
    """Map the factor side so that it acts on proposed scores as it did on the current ones.

    Regressing one on the other with their sum as the instrument makes the reverse move's map
    the exact inverse. Returns the change in log prior plus the log Jacobian.
    """
    factors = terms.factor.vectors.shape[1]
    old, new = reshaped(scores, factors), reshaped(proposed, factors)
    instrument = blend(1.0, old, 1.0, new)
    before, after = times_transposed(old, instrument), times_transposed(new, instrument)
    matrix, log_after = divide(before, after)
    log_determinant = divide(after, before)[1] - log_after
    carried = transformed(terms.factor, matrix)
    gain = log_prior(terms, carried) - log_prior(terms, terms.factor)
    assign_side(terms.factor, carried)
    return gain + (carried.vectors.shape[0] + 2 * carried.matrices.shape[0]) * log_determinant


@kernel
def sweep_low_rank(
    rng: Generator,
    count: int,
    gaps: Gaps,
    features: Features,
    covariates: Covariates,
    terms: Terms,
    direct: Direct,
    outcome: Outcome,
) -> None:
    """Advance a chain whose scores are the exposures themselves."""
    for _ in range(count):
        update_regression(rng, gaps, covariates, terms, direct, outcome, features, False)
