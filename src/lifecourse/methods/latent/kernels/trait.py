"""The latent effects, the random effects and the trait, drawn in one block."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.latent.kernels.marginal import Signal, signal_of, system_of
from lifecourse.methods.latent.kernels.nested import draw_effects, integrate
from lifecourse.methods.latent.kernels.residuals import (
    Columns,
    Residuals,
    add_columns,
    column_weights,
)
from lifecourse.methods.latent.kernels.selection import draw_selected
from lifecourse.methods.latent.kernels.state import (
    Panel,
    Point,
    Priors,
    State,
    batch_of,
    sum_runs,
    unpack,
)
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import add_scaled, dot, rescale, weighted_dot, zeros
from lifecourse.numerics.normals import many_normals


@helper
def update_trait(
    rng: Generator,
    panel: Panel,
    priors: Priors,
    state: State,
    columns: Columns,
    residuals: Residuals,
) -> tuple[Floats, Floats]:
    """Returns each row's expected trait, given its covariates and random effects, and its trait."""
    nesting, phenotypes, before = panel.nesting, len(state.responses), zeros(1, state.point.size)[0]
    add_scaled(before, 1.0, state.point)  # its gains apply to the residuals until the last batch
    at, covariates = unpack(before, phenotypes), len(panel.covariates.means)
    _absorb_gains(panel, state, residuals.totals)
    gram = _fixed_gram(panel, columns, residuals, at)
    fixed, weights = _draw_fixed(rng, panel, priors, state, gram), np.empty(covariates + 1)
    for c in range(covariates):
        weights[c] = -fixed[c]
    weights[covariates] = 1.0
    expected, trait = np.empty(nesting.subject.size), np.empty(nesting.subject.size)
    # Making each batch's equations again is quicker than fetching them all from memory.
    for b in range(nesting.batches.size - 1):
        batch = batch_of(nesting, b)
        signal = signal_of(panel, residuals, at, False, batch)
        system = system_of(panel, residuals, signal, covariates, 0)
        pooled, _ = integrate(nesting, batch, at.spreads, system, gram)
        effects = draw_effects(rng, nesting, batch, system, pooled, weights)
        own, subject = expected[batch.rows], nesting.subject[batch.rows]
        explained = zeros(1, own.size)[0]
        for k in range(len(effects)):
            term, effect, varies = nesting.terms[k, batch.rows], effects[k], nesting.varies[k]
            for t in range(own.size):
                explained[t] += effect[subject[t]] * (term[t] if varies else 1.0)
        for c in range(covariates):
            if c == state.effects.size:  # the rest are shifts of the direct effects
                for t in range(own.size):
                    own[t] = explained[t]
            add_scaled(explained, fixed[c], panel.covariates.values[c, batch.rows])
        _draw_trait(rng, panel, columns, residuals, signal, explained, own, trait[batch.rows])
        for j in range(panel.continuous, phenotypes):
            rescale(state.responses[j, batch.rows], math.exp(at.log_gains[j]))
    return expected, trait


@helper
def _absorb_gains(panel: Panel, state: State, totals: Floats) -> None:
    """Return from the expanded model: scale the effects by their gains, and recover departures."""
    phenotypes = len(state.responses)
    at = unpack(state.point, phenotypes)
    rescale(state.effects, math.exp(at.log_gains[phenotypes]))
    at.log_gains[phenotypes] = 0.0
    for j in range(phenotypes):
        gain, at.log_gains[j] = math.exp(at.log_gains[j]), 0.0
        for c in range(len(panel.direct)):
            state.coefficients[j, c] = gain * totals[j, c]
            if c >= panel.direct_terms and totals[j, c] != 0.0:
                state.coefficients[j, c] -= at.loadings[j] * state.effects[c - panel.direct_terms]


@helper
def _fixed_gram(panel: Panel, columns: Columns, residuals: Residuals, at: Point) -> Floats:
    """Of the covariates, and then their scores, with the random effects integrated out."""
    means = panel.covariates.means
    size, gram = len(means), zeros(len(means) + 1, len(means) + 1)
    for b in range(panel.nesting.batches.size - 1):
        signal = signal_of(panel, residuals, at, False, batch_of(panel.nesting, b))
        subjects, scored = signal.batch.subjects, column_weights(residuals, signal.weights)
        for r in range(size):
            for c in range(r + 1):
                gram[r, c] += weighted_dot(signal.between, means[r, subjects], means[c, subjects])
            gram[size, r] += dot(means[r, subjects], signal.scores)
            if b == 0:  # the deviations of all batches
                add_scaled(gram[r, : r + 1], signal.within, panel.covariates.gram[r])
                gram[size, r] += dot(columns.gram[at.loadings.size + r], scored)
        system = system_of(panel, residuals, signal, size, 0)
        integrate(panel.nesting, signal.batch, at.spreads, system, gram)
    return gram


@helper
def _draw_fixed(rng: Generator, panel: Panel, priors: Priors, state: State, gram: Floats) -> Floats:
    """The latent effects, and then a shift of each direct term's effects along the loadings.

    The random effects could mimic such a shift, so a draw given them would crawl.
    """
    loadings = unpack(state.point, len(state.responses)).loadings
    latent, size, strength = state.effects.size, len(gram) - 1, dot(loadings, loadings)
    precision, inclusion, values = np.empty(size), np.empty(size), np.empty(size)
    may_depart = len(panel.direct) > panel.direct_terms
    for k in range(latent):
        precision[k] = priors.effect_precision[k] / (state.widths[k] * state.widths[k])
        inclusion[k], values[k] = priors.effect_inclusion[k], state.effects[k]
        if may_depart and priors.is_variant[k]:
            departures = 0
            for j in range(loadings.size):
                departures += state.coefficients[j, panel.direct_terms + k] != 0.0
            inclusion[k] = priors.trait_chances[k, departures]
    for k in range(latent, size):
        precision[k], inclusion[k] = 0.0 if strength else 1.0, 1.0
        for j in range(loadings.size):
            pull = loadings[j] * priors.direct_precision[j, k - latent]
            precision[k] += pull * loadings[j]
            gram[size, k] -= pull * state.coefficients[j, k - latent]
    evidence = draw_selected(rng, gram, precision, inclusion, False, values, 1)
    for k in range(latent):
        state.effects[k] = values[k]
        if not (may_depart and priors.is_variant[k]):
            state.effect_evidence[k] = evidence[k]
    for j in range(loadings.size):
        add_scaled(state.coefficients[j, : panel.direct_terms], loadings[j], values[latent:])
    return values


@helper
def _draw_trait(
    rng: Generator,
    panel: Panel,
    columns: Columns,
    residuals: Residuals,
    signal: Signal,
    explained: Floats,
    expected: Floats,
    out: Floats,
) -> None:
    """Each part of the trait's own noise has its score for a mean, and variance 1 - precision."""
    batch, spread = signal.batch, math.sqrt(max(1.0 - signal.within, 0.0))
    subject, visits = panel.nesting.subject[batch.rows], panel.nesting.visits[batch.subjects]
    noise = many_normals(rng, out.size)
    centres, totals = np.empty(visits.size), np.empty(visits.size)
    sum_runs(noise, batch.first_rows, centres)
    sum_runs(explained, batch.first_rows, totals)
    for i in range(centres.size):
        between = signal.between[i] / visits[i]
        centres[i] *= math.sqrt(max(1.0 - between, 0.0)) - spread
        centres[i] += signal.scores[i] - (between - signal.within) * totals[i]
        centres[i] /= visits[i]
    for r in range(signal.weights.size):  # a deviation's score is its row's less its subject's
        add_scaled(centres, -signal.weights[r], residuals.means[r, batch.subjects])
    for t in range(out.size):
        shift = centres[subject[t]] - signal.within * explained[t]
        out[t] = expected[t] + shift + spread * noise[t]
    scored = column_weights(residuals, signal.weights)
    add_columns(scored, columns.responses.values, panel.covariates.values, batch.rows, out)
