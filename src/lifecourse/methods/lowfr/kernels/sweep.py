"""One sweep over every parameter, for each model."""

from typing import NamedTuple

from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.covariance import Covariance, imply
from lifecourse.methods.lowfr.kernels.direct import Direct
from lifecourse.methods.lowfr.kernels.exposures import ExposureModel, propose_covariance
from lifecourse.methods.lowfr.kernels.gaps import Gaps, expect, redraw
from lifecourse.methods.lowfr.kernels.latent import (
    accept_gaps,
    factors_of,
    given_exposures,
    noise_of,
    update_noise,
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
    assign,
    blend,
    copy,
    divide,
    times,
    times_transposed,
    transposed_times,
)
from lifecourse.numerics.variates import accept
from lifecourse.sampling.outcome import Outcome, log_likelihood


class Schedule(NamedTuple):
    first: int  # the number of sweeps so far
    count: int
    direct_every: int  # sweeps between updates of the direct effects; 0 for never
    tuning: float  # the rate at which step sizes adapt; 0 after warm-up


@kernel
def sweep_factor_model(
    rng: Generator,
    schedule: Schedule,
    gaps: Gaps,
    smoother: Floats,
    model: ExposureModel,
    covariance: Covariance,
    x: Floats,
    latent: Floats | None,
    covariates: Covariates,
    terms: Terms,
    direct: Direct,
    outcome: Outcome,
) -> tuple[Floats, Floats]:
    """Advance a LowFR chain in place, and return its projection's weights and maps.

    `x` holds the exposures with their gaps filled by draws, and `latent` the subjects' factors.
    With `latent=None` the outcome is regressed on the factors' expectation instead, and Numba
    compiles none of the latent branches.
    """
    timing, incomplete = model.timing, gaps.cells.size > 0
    implied = imply(timing, covariance)
    moments, scatter = expect(gaps, implied.precision), transposed_times(x, x)
    if latent is None:
        scores = times_transposed(implied.projection, moments)
        features = Features(scores, times_transposed(smoother, moments))
    else:
        features = Features(latent, times_transposed(smoother, x))

    for sweep in range(schedule.first, schedule.first + schedule.count):
        with_direct = schedule.direct_every > 0 and sweep % schedule.direct_every == 0
        fitted = update_regression(
            rng, gaps, covariates, terms, direct, outcome, features, with_direct
        )

        if latent is None:
            redraw(rng, gaps, implied.precision, moments, x)
        else:
            projection = imply(timing, covariance).projection
            conditional = given_exposures(timing, covariance, projection, x)
            noise = noise_of(conditional, features.scores)
            update_noise(rng, terms, outcome, conditional, noise, fitted)
            if incomplete:
                redrawn = copy(x)
                redraw(rng, gaps, implied.precision, moments, redrawn)
                scores = factors_of(given_exposures(timing, covariance, projection, redrawn), noise)
                trial = Features(scores, times_transposed(smoother, redrawn))
                trial_fitted = fitted_means(gaps, covariates, terms, direct, trial)
                accept_gaps(rng, outcome, gaps.members, x, fitted, redrawn, trial_fitted)
                conditional = given_exposures(timing, covariance, projection, x)
                assign(features.exposures, times_transposed(smoother, x))
            features = Features(factors_of(conditional, noise), features.exposures)
        if incomplete:
            scatter = transposed_times(x, x)

        proposal = propose_covariance(rng, model, covariance, scatter, schedule.tuning)
        proposed = imply(timing, proposal)
        proposed_moments, exposures = expect(gaps, proposed.precision), features.exposures
        if latent is None:
            scores = times_transposed(proposed.projection, proposed_moments)
            if incomplete:
                exposures = times_transposed(smoother, proposed_moments)
        else:
            scores = factors_of(given_exposures(timing, proposal, proposed.projection, x), noise)
        trial = Features(scores, exposures)
        side = Side(copy(terms.factor.vectors), copy(terms.factor.matrices))
        log_ratio = _carry_effects(terms, features.scores, scores)
        trial_fitted = fitted_means(gaps, covariates, terms, direct, trial)
        log_ratio += log_likelihood(outcome, trial_fitted) - log_likelihood(outcome, fitted)
        if accept(rng, log_ratio):
            assign(covariance.loadings, proposal.loadings)
            assign(covariance.log_unique, proposal.log_unique)
            assign(covariance.correlations, proposal.correlations)
            implied, moments, features = proposed, proposed_moments, trial
        else:
            assign_side(terms.factor, side)

        rotation = rotate_factors(rng, terms)
        by_factor = _by_factor(terms, features.scores)
        assign(covariance.loadings, times(covariance.loadings, rotation))
        assign(by_factor, transposed_times(rotation, by_factor))

    if latent is not None:
        assign(latent, features.scores)
    implied = imply(timing, covariance)
    return implied.weights, implied.maps


@helper
def _by_factor(terms: Terms, scores: Floats) -> Floats:
    factors = terms.factor.vectors.shape[1]
    return scores.reshape((factors, scores.size // factors))


@helper
def _carry_effects(terms: Terms, scores: Floats, proposed: Floats) -> float:
    """Map the factor side so that it acts on proposed scores as it did on the current ones.

    Regressing one on the other with their sum as the instrument makes the reverse move's map
    the exact inverse. Returns the change in log prior plus the log Jacobian.
    """
    old, new = _by_factor(terms, scores), _by_factor(terms, proposed)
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
