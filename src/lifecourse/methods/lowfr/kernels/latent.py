"""The blocks of the likelihood that regresses on each subject's factors themselves.

Given the factors, the loadings and unique variances are conjugate.
"""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.correlations import move_correlations
from lifecourse.methods.lowfr.kernels.covariance import (
    Covariance,
    ExposureModel,
    Modes,
    Timing,
    scatter_by_mode,
    time_pair,
)
from lifecourse.methods.lowfr.kernels.terms import Terms, assemble
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import (
    add_kronecker,
    assign,
    blend,
    cholesky,
    column_products,
    identity,
    inner_product,
    invert,
    log_product,
    lower_gram,
    rescale,
    reshaped,
    times,
    times_transposed,
    transposed_times,
    zeros,
)
from lifecourse.numerics.normals import many_normals
from lifecourse.numerics.variates import accept, gamma, normal
from lifecourse.regression.augmentation import VARIANCE, Outcome, cluster_intercept
from lifecourse.regression.coefficients import factorise, redraw_coefficients

LOADINGS_RELAXATION = -0.95
FACTORS_RELAXATION = -0.5
NOISE_ATTEMPTS, NOISE_STRIDE = 2, 8.0  # the stride in log variance, times root n


@helper
def factor_variance(timing: Timing, covariance: Covariance, projection: Floats) -> Floats:
    """The factors' variance V given the exposures (Theorem 3.1)."""
    over_time, size = time_pair(timing, covariance).signal, projection.shape[0]
    shared, variance = zeros(projection.shape[1], size), zeros(size, size)
    add_kronecker(shared, 1.0, covariance.loadings, over_time)
    add_kronecker(variance, 1.0, identity(covariance.loadings.shape[1]), over_time)
    return blend(1.0, variance, -1.0, times(projection, shared))


@helper
def write_scatter(factors: Floats, cells: Floats, changed: bool, scatter: Floats) -> None:
    """For `update_covariance`. The cells' own corner stays as it is, unless they have `changed`."""
    first = factors.shape[0]
    assign(scatter, lower_gram(factors))
    assign(scatter[first:], times_transposed(cells, factors))
    if changed:
        own = lower_gram(cells)
        for a in range(own.shape[0]):
            for b in range(a + 1):
                scatter[first + a, first + b] = own[a, b]


@helper
def update_covariance(
    rng: Generator, model: ExposureModel, state: Covariance, scatter: Floats, tuning: float
) -> None:
    """Each exposure's loadings and unique variance, then the time correlations, given factors.

    `scatter` is the lower triangle of the cross-products of the factors and then the cells.
    """
    (size, count), visits = state.loadings.shape, model.timing.lags.shape[0]
    whitening = Modes(np.empty(1), np.empty(1), np.empty((1, visits, visits)))
    assign(whitening.matrices[0], invert(time_pair(model.timing, state).noise)[0])
    products = scatter_by_mode(scatter, whitening, True).matrices[0]

    residual, prior = zeros(size, count + size), np.empty(count)
    for a in range(count):
        prior[a] = 1.0 / model.loading_variance
    for j in range(size):
        gram, precision = zeros(count + 1, count + 1), math.exp(-state.log_unique[0, j])
        for a in range(count + 1):
            for b in range(a + 1):
                gram[a, b] = (
                    precision * products[a if a < count else a + j, b if b < count else b + j]
                )
        redraw_coefficients(rng, factorise(gram, prior), state.loadings[j], LOADINGS_RELAXATION)
        row = residual[j : j + 1]
        row[0, count + j] = 1.0
        for a in range(count):
            row[0, a] = -state.loadings[j, a]
        rate = model.unique_rates[j] + 0.5 * inner_product(row, times(row, products))
        precision = gamma(rng, model.unique_shape + 0.5 * model.subjects * visits, rate)
        state.log_unique[0, j] = -math.log(precision)
        assign(row, blend(math.sqrt(precision), row, 0.0, row))

    filters = Modes(np.empty(2), np.empty(2), np.empty((2, count + size, count + size)))
    filters.shares[0] = 1.0
    filters.counts[0] = count
    filters.shares[1] = 0.0
    filters.counts[1] = size
    assign(filters.matrices[0], zeros(count + size, count + size))
    assign(filters.matrices[0], identity(count))
    assign(filters.matrices[1], transposed_times(residual, residual))
    move_correlations(rng, model, state, scatter_by_mode(scatter, filters, False), tuning)


@helper
def update_factors(
    rng: Generator,
    terms: Terms,
    outcome: Outcome,
    expected: Floats,
    variance: Floats,
    factors: Floats,
    fitted: Floats,
    other: Floats,
) -> None:
    """Metropolis on each subject's factors, `expected` + d, keeping `fitted` in step.

    The mean is c + g'd + d' Omega d; `other`, its part that is free of factors, becomes c. The
    proposal is an over-relaxed draw from what would be the posterior if the last term were more
    normal noise.
    """
    (slopes, form), (size, subjects) = assemble(terms), factors.shape
    gradient, bent, constant = times(slopes, terms.modifiers), times(form, expected), other
    for a in range(size):
        for i in range(subjects):
            constant[i] += expected[a, i] * (gradient[a, i] + bent[a, i])
            gradient[a, i] += 2.0 * bent[a, i]
    squared = times(times(form, variance), form)
    trace, spread = inner_product(form, variance), 2.0 * inner_product(squared, variance)

    old = blend(1.0, factors, -1.0, expected)
    old_line, old_curve = column_products(gradient, old), np.empty(subjects)
    normals = reshaped(many_normals(rng, (size + 1) * subjects), size + 1)
    new, along = times(cholesky(variance), normals[:size]), times(variance, gradient)
    line, length = column_products(gradient, new), column_products(gradient, along)
    target, pull = np.empty(subjects), np.empty(subjects)
    kept, fresh = FACTORS_RELAXATION, math.sqrt(1.0 - FACTORS_RELAXATION * FACTORS_RELAXATION)
    for i in range(subjects):
        old_curve[i] = fitted[i] - constant[i] - old_line[i]
        target[i] = outcome.response[i] - constant[i] - cluster_intercept(outcome, i)
        noise = 1.0 / outcome.weights[i] + spread
        miss = (1.0 - kept) * (target[i] - trace)
        miss -= fresh * (line[i] + math.sqrt(noise) * normals[size, i])
        pull[i] = miss / (length[i] + noise)
        line[i] = kept * old_line[i] + fresh * line[i] + pull[i] * length[i]
    for a in range(size):
        for i in range(subjects):
            new[a, i] = kept * old[a, i] + fresh * new[a, i] + pull[i] * along[a, i]
    curve, taken = column_products(new, times(form, new)), np.empty(subjects)

    for i in range(subjects):
        before, after, weight = target[i] - old_line[i], target[i] - line[i], outcome.weights[i]
        exact = weight * ((before - old_curve[i]) ** 2.0 - (after - curve[i]) ** 2.0)
        assumed = ((before - trace) ** 2.0 - (after - trace) ** 2.0) / (1.0 / weight + spread)
        taken[i] = exact > assumed or accept(rng, 0.5 * (exact - assumed))
        fitted[i] += taken[i] * (line[i] + curve[i] - old_line[i] - old_curve[i])
    for a in range(size):
        for i in range(subjects):
            old[a, i] += taken[i] * (new[a, i] - old[a, i])
    shifts = _trade_noise(rng, outcome, form, gradient, along, old, fitted)
    for a in range(size):
        for i in range(subjects):
            factors[a, i] = expected[a, i] + old[a, i] + shifts[i] * along[a, i]


@helper
def _trade_noise(
    rng: Generator,
    outcome: Outcome,
    form: Floats,
    gradient: Floats,
    along: Floats,
    deviations: Floats,
    fitted: Floats,
) -> Floats:
    """Metropolis on the noise's variance, with the factors making up the difference.

    Given the factors it could barely move. Each subject's t, in d + t `along`, keeps its place in
    the normal posterior that it would have if the mean were linear in t. Returns the shifts in t.
    """
    subjects, bent, priors = fitted.size, times(form, along), outcome.priors
    precision, start = column_products(gradient, along), column_products(gradient, deviations)
    slope, bend = column_products(deviations, bent), column_products(along, bent)
    target, signal, centre = np.empty(subjects), np.empty(subjects), np.empty(subjects)
    for i in range(subjects):  # so that the residual is target - slope t - bend t^2
        t = start[i] = start[i] / precision[i]
        slope[i] = precision[i] + 2.0 * (slope[i] - bend[i] * t)
        target[i] = outcome.response[i] - cluster_intercept(outcome, i) - fitted[i]
        target[i] += t * (slope[i] + bend[i] * t)
        signal[i] = outcome.weights[i] * slope[i] * slope[i]
        centre[i] = outcome.weights[i] * slope[i] * target[i]
    moved, kept, spreads = np.empty(subjects), np.empty(subjects), np.empty(subjects)
    change, density = 0.0, -math.inf
    for attempt in range(NOISE_ATTEMPTS + 1):  # the first only scores the current value
        candidate = change + (
            0.0 if attempt == 0 else NOISE_STRIDE * normal(rng) / math.sqrt(subjects)
        )
        gain, squares = math.exp(-candidate), 0.0
        for i in range(subjects):
            before, after = precision[i] + signal[i], precision[i] + gain * signal[i]
            spreads[i] = math.sqrt(before / after)
            t = moved[i] = gain * centre[i] / after + spreads[i] * (start[i] - centre[i] / before)
            residual = target[i] - t * (slope[i] + bend[i] * t)
            squares += precision[i] * t * t + gain * outcome.weights[i] * residual * residual
        proposed = log_product(spreads) - 0.5 * squares
        proposed -= (0.5 * subjects + priors.variance_shape) * candidate
        proposed -= gain * priors.variance_rate / outcome.parameters[VARIANCE]
        if accept(rng, proposed - density):
            change, density, moved, kept = candidate, proposed, kept, moved
    outcome.parameters[VARIANCE] *= math.exp(change)
    rescale(outcome.weights, math.exp(-change))
    for i in range(subjects):
        t, kept[i] = kept[i], kept[i] - start[i]
        fitted[i] += kept[i] * (slope[i] + bend[i] * (t + start[i]))
    return kept


@helper
def accept_gaps(
    rng: Generator,
    outcome: Outcome,
    subjects: Integers,
    x: Floats,
    fitted: Floats,
    proposed_x: Floats,
    proposed_fitted: Floats,
) -> None:
    """Take each subject's redrawn exposures, or not, on the outcome's likelihood."""
    for i in subjects:
        target = outcome.response[i] - cluster_intercept(outcome, i)
        gain = (target - fitted[i]) ** 2.0 - (target - proposed_fitted[i]) ** 2.0
        if accept(rng, 0.5 * outcome.weights[i] * gain):
            fitted[i] = proposed_fitted[i]
            for cell in range(x.shape[1]):
                x[i, cell] = proposed_x[i, cell]
