"""The posterior of loadings and variances with the trait and every random effect integrated out.

Given complete responses the model is Gaussian. A subject's mean response has variance
(sigma^2 + visits tau^2) / visits about the trait's share, and deviations from it have sigma^2,
so a density costs one pass over the subjects and none over the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from lifecourse.methods.latent.kernels.nested import integrate
from lifecourse.methods.latent.kernels.residuals import Residuals, columns_of, residuals_of
from lifecourse.methods.latent.kernels.state import (
    Batch,
    Panel,
    Point,
    Priors,
    State,
    batch_of,
    part_of,
    unpack,
)
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.linalg import add_scaled, dot, multiply, rescale, weighted_dot, zeros


class Signal(NamedTuple):
    """What the responses say of a shift in the trait's mean: a precision and a score.

    The trait's own unit noise is integrated out, so a precision is under 1 per visit.
    """

    batch: Batch
    within: float  # the precision of a deviation from the subject's mean
    weights: Floats  # those of the residuals' deviations in its score
    between: Floats  # the precision of each subject's mean
    scores: Floats
    deviance: float  # of those means, with no shift
    common: float  # the rest of the deviance, of all the clusters


@helper
def signal_of(
    panel: Panel, residuals: Residuals, at: Point, less_fixed: bool, batch: Batch
) -> Signal:
    """The signal about the trait, or about the trait less its fixed part."""
    phenotypes, visits = at.loadings.size, panel.nesting.visits[batch.subjects]
    gram, effects_gain = residuals.gram, math.exp(at.log_gains[phenotypes])
    weights, fixed_gain = zeros(1, len(gram))[0], effects_gain * less_fixed
    between, scores = zeros(1, visits.size)[0], zeros(1, visits.size)[0]
    repeats = panel.observed.shape[1] - panel.nesting.visits.size
    within = deviance = common = 0.0
    for j in range(phenotypes):
        loading, gain, place = at.loadings[j], math.exp(at.log_gains[j]), residuals.places[j]
        noise, lasting = at.sigma[j] * at.sigma[j], at.tau[j] * at.tau[j]
        back = loading * effects_gain * (place > phenotypes)
        within += loading * loading / noise
        weights[j], weights[place] = gain * loading / noise, back * loading / noise
        squares = gain * (gain * gram[j, j] + 2.0 * back * gram[j, place])
        common += (squares + back * back * gram[place, place]) / noise + repeats * math.log(noise)
        means, counted = residuals.means[j, batch.subjects], residuals.means[place, batch.subjects]
        for i in range(visits.size):
            precision = 1.0 / (noise + visits[i] * lasting)
            mean = gain * means[i] + back * counted[i]
            between[i] += precision * loading * loading
            scores[i] += precision * loading * mean
            deviance += precision * visits[i] * mean * mean

    # Where the responses give precision p and score h, a trait that is N(m, 1) adds
    # log(1 + p) + (p m^2 - 2 h m - h^2) / (1 + p) to the deviance.
    fixed, kept = gram[phenotypes], 1.0 / (1.0 + within)
    added = fixed_gain * (within * fixed_gain * fixed[phenotypes] - 2.0 * dot(weights, fixed))
    for j in range(weights.size):
        added -= weights[j] * dot(weights, gram[j])
    common += kept * added - repeats * math.log(kept) + _log_variances(panel, at)
    weights[phenotypes] = -within * fixed_gain
    rescale(weights, kept)
    means = residuals.means[phenotypes, batch.subjects]
    for i in range(visits.size):
        p, h, m = between[i], scores[i], fixed_gain * means[i]
        share = visits[i] / (1.0 + p)
        deviance += share * (p * m * m - 2.0 * h * m - h * h)
        between[i], scores[i] = share * p, share * (h - p * m)
    return Signal(batch, within * kept, weights, between, scores, deviance, common)


@helper
def _log_variances(panel: Panel, at: Point) -> float:
    """The log determinant of the subjects' mean responses, which depends only on their visits."""
    total = 0.0
    for s in range(len(panel.schedules)):
        precision, log_determinant = 1.0, 0.0
        for j in range(at.loadings.size):
            variance = at.sigma[j] * at.sigma[j] + panel.schedules[s, 0] * at.tau[j] * at.tau[j]
            precision += at.loadings[j] * at.loadings[j] / variance
            log_determinant += math.log(variance)
        total += panel.schedules[s, 1] * (log_determinant + math.log(precision))
    return total


@helper
def term_means(panel: Panel, k: int, subjects: slice) -> Floats:
    return part_of(panel.random.means[k], subjects, panel.nesting.varies[k])


@helper
def system_of(
    panel: Panel, residuals: Residuals, signal: Signal, covariates: int, spare: int
) -> Floats:
    """The random terms' equations, with columns for covariates, for the caller, and the score."""
    terms, subjects, last = len(panel.random.means), signal.batch.subjects, covariates + spare
    system = np.empty((terms, terms + last + 1, signal.scores.size))
    for k in range(terms):
        term = term_means(panel, k, subjects)
        for c in range(k, terms + covariates):
            source, place = (panel.random, c) if c < terms else (panel.covariates, c - terms)
            means = term_means(panel, c, subjects) if c < terms else source.means[place, subjects]
            target = system[k, c]
            for i in range(term.size):
                target[i] = signal.between[i] * term[i] * means[i]
            if panel.nesting.varies[k]:
                add_scaled(target, signal.within, source.cross[k, place, subjects])
        multiply(term, signal.scores, system[k, terms + last])
        for r in range(signal.weights.size if panel.nesting.varies[k] else 0):
            add_scaled(system[k, terms + last], signal.weights[r], residuals.cross[k, r, subjects])
    return system


@helper
def log_half_t(priors: Priors, sd: float) -> float:
    ratio = sd / priors.sd_scale
    return -0.5 * (priors.sd_df + 1.0) * math.log(1.0 + ratio * ratio / priors.sd_df)


@helper
def _log_prior(panel: Panel, priors: Priors, state: State, totals: Floats, at: Point) -> float:
    """With the Jacobians of the gains, which scale a probit and its direct effects together."""
    phenotypes, rows = state.responses.shape
    total = -0.5 * priors.loading_precision * dot(at.loadings, at.loadings)
    for j in range(phenotypes):
        total += log_half_t(priors, at.sigma[j]) + log_half_t(priors, at.tau[j])
        direct = totals[j, : panel.direct_terms]
        size = weighted_dot(priors.direct_precision[j], direct, direct)
        size *= math.exp(2.0 * at.log_gains[j])
        total += (rows + direct.size) * at.log_gains[j] - 0.5 * size
    for k in range(state.effects.size):
        if state.effects[k] != 0.0:
            effect = state.effects[k] * math.exp(at.log_gains[phenotypes]) / state.widths[k]
            total += at.log_gains[phenotypes] - 0.5 * priors.effect_precision[k] * effect * effect
    for k in range(len(panel.direct) - panel.direct_terms):
        effect = state.effects[k] * math.exp(at.log_gains[phenotypes])
        for j in range(phenotypes):
            whole = totals[j, panel.direct_terms + k]
            if whole != 0.0:
                size = whole * math.exp(at.log_gains[j]) - at.loadings[j] * effect
                size /= state.widths[k]
                total += at.log_gains[j] - 0.5 * priors.departure_precision[k] * size * size
    place, own = 0, panel.nesting.subject_terms
    for terms in (own, len(panel.nesting.terms) - own):
        for i in range(terms):
            for j in range(i):
                shape = priors.correlation_shape + 0.5 * (terms - 2 - j)
                total -= 2.0 * shape * math.log(math.cosh(at.spreads[place + j]))
            total += log_half_t(priors, at.spreads[place + i])
            place += i + 1
    return total


@helper
def densities_given(
    panel: Panel, priors: Priors, state: State, residuals: Residuals, points: Floats
) -> Floats:
    """The log density of each point, from one pass over the subjects."""
    out, explained = np.empty(len(points)), np.empty((1, 1))
    for b in range(panel.nesting.batches.size - 1):
        batch = batch_of(panel.nesting, b)
        for p in range(len(points)):
            at, explained[0, 0] = unpack(points[p], len(state.responses)), 0.0
            signal = signal_of(panel, residuals, at, True, batch)
            system = system_of(panel, residuals, signal, 0, 0)
            log_determinant = integrate(panel.nesting, batch, at.spreads, system, explained)[1]
            if b == 0:
                out[p] = (
                    _log_prior(panel, priors, state, residuals.totals, at) - 0.5 * signal.common
                )
            out[p] -= 0.5 * (signal.deviance + log_determinant + explained[0, 0])
    return out


@kernel
def log_densities(panel: Panel, priors: Priors, state: State, points: Floats) -> Floats:
    residuals = residuals_of(panel, state, columns_of(panel, state), False)
    return densities_given(panel, priors, state, residuals, points)
