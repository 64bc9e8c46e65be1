"""The latent effects, the random effects and the trait, drawn in one block."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.latent.kernels.marginal import Signal, signal_of, system_of
from lifecourse.methods.latent.kernels.nested import draw_effects, integrate
from lifecourse.methods.latent.kernels.selection import draw_selected
from lifecourse.methods.latent.kernels.state import Panel, Priors, Split, State, sum_runs, unpack
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import add_scaled, combine, dot, rescale, weighted_dot, zeros
from lifecourse.numerics.variates import normal


@helper
def update_trait(
    rng: Generator, panel: Panel, priors: Priors, state: State, residuals: Split
) -> tuple[Floats, Floats]:
    """Returns each row's expected trait, given its covariates and random effects, and its trait."""
    nesting, at = panel.nesting, unpack(state.point, len(state.responses))
    rows, covariates = nesting.subject.size, len(panel.covariates.means)
    signal = signal_of(panel, residuals, at, 0.0)
    _absorb_gains(state)
    deviation_scores = zeros(1, rows)[0]
    combine(signal.weights, residuals.deviations, deviation_scores)

    system = system_of(panel, residuals, signal, covariates)
    gram = _covariate_gram(panel.covariates, signal, deviation_scores)
    pooled, _ = integrate(nesting, at.spreads, system, gram)
    fixed = _draw_fixed(rng, priors, state, gram)
    weights = np.empty(covariates + 1)
    for c in range(covariates):
        weights[c] = -fixed[c]
    weights[covariates] = 1.0
    effects = draw_effects(rng, nesting, system, pooled, weights)

    expected, explained = zeros(1, rows)[0], zeros(1, rows)[0]
    combine(state.effects, panel.latent, expected)
    for k in range(len(effects)):
        for t in range(rows):
            expected[t] += nesting.terms[k, t] * effects[k, nesting.subject[t]]
    combine(fixed[state.effects.size :], panel.direct, explained)
    add_scaled(explained, 1.0, expected)
    trait = _draw_noise(rng, panel, signal, deviation_scores, explained)
    add_scaled(trait, 1.0, expected)
    return expected, trait


@helper
def _absorb_gains(state: State) -> None:
    """Return from the expanded model, by scaling what each gain multiplies."""
    phenotypes = len(state.responses)
    log_gains = unpack(state.point, phenotypes).log_gains
    for j in range(phenotypes):
        rescale(state.responses[j], math.exp(log_gains[j]))
        rescale(state.coefficients[j], math.exp(log_gains[j]))
        log_gains[j] = 0.0
    rescale(state.effects, math.exp(log_gains[phenotypes]))
    log_gains[phenotypes] = 0.0


@helper
def _covariate_gram(covariates: Split, signal: Signal, deviation_scores: Floats) -> Floats:
    size, means = len(covariates.means), covariates.means
    gram = zeros(size + 1, size + 1)
    for r in range(size):
        for c in range(r + 1):
            gram[r, c] = signal.within * covariates.gram[r, c]
            gram[r, c] += weighted_dot(signal.between, means[r], means[c])
        gram[size, r] = dot(covariates.deviations[r], deviation_scores)
        gram[size, r] += dot(means[r], signal.scores)
    return gram


@helper
def _draw_fixed(rng: Generator, priors: Priors, state: State, gram: Floats) -> Floats:
    """The latent effects, and then a shift of each direct term's effects along the loadings.

    The random effects could mimic such a shift, so a draw given them would crawl.
    """
    loadings = unpack(state.point, len(state.responses)).loadings
    latent, size, strength = state.effects.size, len(gram) - 1, dot(loadings, loadings)
    precision, inclusion, values = np.empty(size), np.empty(size), np.empty(size)
    for k in range(latent):
        precision[k], inclusion[k] = priors.effect_precision[k], priors.effect_inclusion[k]
        values[k] = state.effects[k]
    for k in range(latent, size):
        precision[k] = priors.direct_precision * strength if strength else 1.0
        inclusion[k] = 1.0
        for j in range(loadings.size):
            pull = loadings[j] * state.coefficients[j, k - latent]
            gram[size, k] -= priors.direct_precision * pull
    evidence = draw_selected(rng, gram, precision, inclusion, False, values)
    for k in range(latent):
        state.effects[k], state.effect_evidence[k] = values[k], evidence[k]
    for j in range(loadings.size):
        add_scaled(state.coefficients[j], loadings[j], values[latent:])
    return values


@helper
def _draw_noise(
    rng: Generator, panel: Panel, signal: Signal, deviation_scores: Floats, explained: Floats
) -> Floats:
    """The trait's own noise: each part has its score for a mean, and variance 1 - precision."""
    nesting = panel.nesting
    noise, centres = np.empty(explained.size), np.empty(nesting.visits.size)
    totals, spread = np.empty(centres.size), math.sqrt(max(1.0 - signal.within, 0.0))
    for t in range(noise.size):
        noise[t] = normal(rng)
    sum_runs(noise, nesting.first_rows, centres)
    sum_runs(explained, nesting.first_rows, totals)
    for i in range(centres.size):
        between = signal.between[i] / nesting.visits[i]
        centres[i] *= math.sqrt(max(1.0 - between, 0.0)) - spread
        centres[i] += signal.scores[i] - (between - signal.within) * totals[i]
        centres[i] /= nesting.visits[i]
    for t in range(noise.size):
        noise[t] = spread * noise[t] + deviation_scores[t] - signal.within * explained[t]
        noise[t] += centres[nesting.subject[t]]
    return noise
