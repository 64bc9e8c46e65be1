"""One sweep over every parameter, for each model."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.correlations import update_correlations
from lifecourse.methods.lowfr.kernels.covariance import (
    Covariance,
    ExposureModel,
    Implied,
    expected_factors,
    imply,
)
from lifecourse.methods.lowfr.kernels.direct import Direct, direct_means
from lifecourse.methods.lowfr.kernels.exposures import propose_covariance, tune_leapfrog
from lifecourse.methods.lowfr.kernels.gaps import Gaps, redraw
from lifecourse.methods.lowfr.kernels.guide import make_guide
from lifecourse.methods.lowfr.kernels.latent import (
    accept_gaps,
    factor_variance,
    update_covariance,
    update_factors,
    write_scatter,
)
from lifecourse.methods.lowfr.kernels.regression import (
    Features,
    Regression,
    Schedule,
    fitted_means,
    other_means,
    update_regression,
)
from lifecourse.methods.lowfr.kernels.rotation import carry_effects, rotate_factors
from lifecourse.methods.lowfr.kernels.terms import Side, assign_side
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import borrowed, helper, kernel
from lifecourse.numerics.linalg import assign, blend, copy, times, transposed, transposed_times
from lifecourse.numerics.variates import accept
from lifecourse.regression.augmentation import log_likelihood


@borrowed
class Record(NamedTuple):
    """Where a kernel keeps its draws. A call costs as much as a small cohort's sweep."""

    state: tuple[Floats, ...]  # flat views of what is kept
    draws: Floats  # a row for each, with those side by side


@helper
def _ends_draw(schedule: Schedule, sweep: int) -> bool:
    return (sweep + 1 - schedule.first) % schedule.sweeps == 0


@helper
def _keep_draw(schedule: Schedule, sweep: int, record: Record) -> None:
    row, start, state = (sweep - schedule.first) // schedule.sweeps, 0, record.state
    for part in range(len(state)):
        values = state[part]
        for j in range(values.size):
            record.draws[row, start + j] = values[j]
        start += values.size


@kernel
def sweep_conditional(
    rng: Generator,
    schedule: Schedule,
    regression: Regression,
    record: Record,
    model: ExposureModel,
    covariance: Covariance,
    implied: Implied,
    x: Floats,
    cells: Floats,
    atoms: Floats,
    guiding: Floats,
) -> None:
    """Advance a chain that regresses on expected factors, and leave what its covariance implies.

    `x` holds the condensed exposures, with their gaps filled by draws. Only the exposure model
    sees those; the outcome sees `cells` by rows of moments. `guiding` is the exposures that guide
    moves of the covariance, or empty.
    """
    terms, outcome, scatter = regression.terms, regression.outcome, transposed_times(x, x)
    imply(model.timing, covariance, implied)
    features = Features(expected_factors(implied, cells), atoms)
    for sweep in range(schedule.first, schedule.stop):
        fitted, other = update_regression(rng, schedule, sweep, regression, features)
        if sweep % schedule.loadings_every == 0:
            guide = make_guide(regression, other, guiding)
            proposal, log_ratio = propose_covariance(
                rng, model, guide, covariance, scatter, schedule.tuning
            )
            imply(model.timing, proposal, implied)
            trial = Features(expected_factors(implied, cells), atoms)
            side = Side(copy(terms.factor.vectors), copy(terms.factor.matrices))
            if guiding.size == 0:
                log_ratio += carry_effects(terms, features.scores, trial.scores)
            trial_fitted = fitted_means(regression, trial.scores, other)
            log_ratio += log_likelihood(outcome, trial_fitted) - log_likelihood(outcome, fitted)
            accepted = accept(rng, log_ratio)
            if proposal.log_unique[0, 0] != covariance.log_unique[0, 0]:
                model.acceptance[0] += 0.02 * (accepted - model.acceptance[0])
            tune_leapfrog(model, accepted, schedule.tuning if guiding.size else 0.0)
            if accepted:
                assign(covariance.loadings, proposal.loadings)
                assign(covariance.log_unique, proposal.log_unique)
                assign(covariance.correlations, proposal.correlations)
                features = trial
            else:
                assign_side(terms.factor, side)
            rotate_factors(rng, terms, covariance.loadings, features.scores)
        # The expected factors do not depend on a single time correlation. A lone parameter moves
        # once a draw, as two over-relaxed moves would cancel.
        lone = covariance.correlations.size == 1
        due = _ends_draw(schedule, sweep) if lone else sweep % schedule.loadings_every == 0
        if model.timing.kinds.size == 1 and due:
            update_correlations(rng, model, covariance, scatter, schedule.tuning)
        if _ends_draw(schedule, sweep):
            imply(model.timing, covariance, implied)
            _keep_draw(schedule, sweep, record)


@kernel
def sweep_latent(
    rng: Generator,
    schedule: Schedule,
    regression: Regression,
    record: Record,
    model: ExposureModel,
    covariance: Covariance,
    implied: Implied,
    x: Floats,
    gaps: Gaps,
    factors: Floats,
) -> None:
    """The same for a chain that regresses on `factors`. Here the outcome informs the gaps."""
    timing, (pooling, covariates, terms, direct, outcome, _) = model.timing, regression
    cells = transposed(x)
    size = factors.shape[0] + cells.shape[0]
    scatter = np.empty((size, size))
    imply(timing, covariance, implied)
    features = Features(factors, _atoms(direct, cells))
    for sweep in range(schedule.first, schedule.stop):
        fitted, other = update_regression(rng, schedule, sweep, regression, features)
        expected = expected_factors(implied, cells)
        variance = factor_variance(timing, covariance, implied.projection)
        update_factors(rng, terms, outcome, expected, variance, factors, fitted, other)
        if gaps.cells.size:  # the factors move with the gaps, keeping their own deviation
            redrawn, deviation = copy(x), blend(1.0, factors, -1.0, expected)
            redraw(rng, gaps, implied.precision, redrawn)
            cells = transposed(redrawn)
            moved = blend(1.0, deviation, 1.0, expected_factors(implied, cells))
            other = other_means(covariates, direct_means(pooling, direct, _atoms(direct, cells)))
            trial_fitted = fitted_means(regression, moved, other)
            accept_gaps(rng, outcome, gaps.incomplete, x, fitted, redrawn, trial_fitted)
            cells = transposed(x)
            assign(factors, blend(1.0, deviation, 1.0, expected_factors(implied, cells)))
            features = Features(factors, _atoms(direct, cells))
        write_scatter(factors, cells, sweep == schedule.first or gaps.cells.size > 0, scatter)
        update_covariance(rng, model, covariance, scatter, schedule.tuning)
        if sweep % schedule.loadings_every == 0:
            rotate_factors(rng, terms, covariance.loadings, factors)
        imply(timing, covariance, implied)
        if _ends_draw(schedule, sweep):
            _keep_draw(schedule, sweep, record)


@helper
def _atoms(direct: Direct, cells: Floats) -> Floats:
    return times(direct.directions, cells) if direct.directions.size else direct.directions


@kernel
def sweep_low_rank(
    rng: Generator, schedule: Schedule, regression: Regression, record: Record, features: Features
) -> None:
    """Advance a chain whose scores are the exposures themselves."""
    for sweep in range(schedule.first, schedule.stop):
        update_regression(rng, schedule, sweep, regression, features)
        if _ends_draw(schedule, sweep):
            _keep_draw(schedule, sweep, record)
