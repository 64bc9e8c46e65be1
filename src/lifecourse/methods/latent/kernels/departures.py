"""Which phenotypes each latent term acts on directly, beside or in place of the trait.

A term's effects are redrawn together, with the trait and every random effect integrated out. So a
variant passes in one step from acting on the trait to acting on one phenotype.
"""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.latent.kernels.marginal import Signal, signal_of, system_of, term_means
from lifecourse.methods.latent.kernels.nested import integrate
from lifecourse.methods.latent.kernels.residuals import Columns, Residuals, residuals_of
from lifecourse.methods.latent.kernels.selection import (
    draw_selected,
    log_bayes_factor,
    pivot,
    with_prior,
)
from lifecourse.methods.latent.kernels.state import Panel, Point, Priors, State, batch_of, unpack
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import add_scaled, dot, rescale, weighted_dot, zeros
from lifecourse.numerics.variates import uniform

# Over a covariate's departures. A pass is cheap, and a move between two patterns that fit alike
# goes through an unlikely third.
PASSES = 30


@helper
def update_departures(
    rng: Generator, panel: Panel, priors: Priors, state: State, columns: Columns
) -> None:
    phenotypes = len(state.responses)
    loadings = unpack(state.point, phenotypes).loadings
    precision, inclusion = np.empty(phenotypes + 1), np.empty(phenotypes + 1)
    values, totals = np.empty(phenotypes + 1), np.empty(phenotypes)
    for k in range(state.effects.size):
        place = panel.direct_terms + k
        for j in range(phenotypes):
            values[j] = state.coefficients[j, place]
            totals[j] = values[j] + loadings[j] * state.effects[k]
            precision[j], inclusion[j] = priors.departure_precision[k], priors.departure_inclusion
        values[phenotypes], inclusion[phenotypes] = state.effects[k], 1.0
        precision[phenotypes] = priors.effect_precision[k]
        gram = _with_trait(_phenotype_gram(panel, state, columns, k), loadings, totals)
        if priors.is_variant[k]:
            _draw_pattern(rng, priors, state, k, gram, precision, inclusion)
            rescale(precision, 1.0 / (state.widths[k] * state.widths[k]))
        draw_selected(rng, gram, precision, inclusion, False, values, PASSES)
        state.effects[k] = values[phenotypes]
        for j in range(phenotypes):
            state.coefficients[j, place] = values[j]


@helper
def _phenotype_gram(panel: Panel, state: State, columns: Columns, k: int) -> Floats:
    """The lower Gram matrix of term k acting on each phenotype alone, and then the errors."""
    phenotypes, errors = len(state.responses), residuals_of(panel, state, columns, True)
    at, squares = unpack(state.point, phenotypes), panel.covariates.gram[k, k]
    gram = zeros(phenotypes + 1, phenotypes + 1)
    # First the deviations' part. The weights are what the term would say of the trait.
    products, weights = np.empty(phenotypes), np.empty(phenotypes)
    for j in range(phenotypes):
        noise = at.sigma[j] * at.sigma[j]
        products[j] = dot(columns.gram[phenotypes + k], errors.weights[j])
        weights[j] = at.loadings[j] / noise
        gram[j, j], gram[phenotypes, j] = squares / noise, products[j] / noise
    kept = 1.0 / (1.0 + dot(weights, at.loadings))
    pull = kept * dot(weights, products)
    for j in range(phenotypes):
        gram[phenotypes, j] -= weights[j] * pull
        for m in range(j + 1):
            gram[j, m] -= kept * weights[j] * weights[m] * squares
    rescale(weights, kept)
    for b in range(panel.nesting.batches.size - 1):
        signal = signal_of(panel, errors, at, False, batch_of(panel.nesting, b))
        _add_subjects(panel, errors, at, signal, k, weights, gram)
    return gram


@helper
def _add_subjects(
    panel: Panel,
    errors: Residuals,
    at: Point,
    signal: Signal,
    k: int,
    weights: Floats,
    gram: Floats,
) -> None:
    """A batch's part of that matrix: its subjects' means, less what the random effects explain."""
    phenotypes, subjects = weights.size, signal.batch.subjects
    visits, means = panel.nesting.visits[subjects], panel.covariates.means[k, subjects]
    scores, shares = np.empty((phenotypes, visits.size)), zeros(1, visits.size)[0]
    for j in range(phenotypes):
        loading, noise, lasting = at.loadings[j], at.sigma[j] * at.sigma[j], at.tau[j] * at.tau[j]
        own, left_means, information, score = scores[j], errors.means[j, subjects], 0.0, 0.0
        for i in range(visits.size):
            precision = 1.0 / (noise + visits[i] * lasting)
            shares[i] += precision * loading * loading
            own[i] = precision * loading * means[i]
            information += visits[i] * precision * means[i] * means[i]
            score += visits[i] * precision * means[i] * left_means[i]
        gram[j, j] += information
        gram[phenotypes, j] += score - dot(own, signal.scores)
    for i in range(visits.size):
        shares[i] = visits[i] / (1.0 + shares[i])
    terms, system = len(panel.random.means), system_of(panel, errors, signal, 0, phenotypes)
    for j in range(phenotypes):
        own = scores[j]
        for m in range(j + 1):
            gram[j, m] -= weighted_dot(shares, own, scores[m])
        for r in range(terms):
            target, term = system[r, terms + j], term_means(panel, r, subjects)
            for i in range(visits.size):
                target[i] = term[i] * shares[i] * own[i]
            if panel.nesting.varies[r]:
                add_scaled(target, weights[j], panel.covariates.cross[r, k, subjects])
    integrate(panel.nesting, signal.batch, at.spreads, system, gram)


@helper
def _with_trait(gram: Floats, loadings: Floats, totals: Floats) -> Floats:
    """Insert the term acting on the trait, and give the errors back its `totals`."""
    size = loadings.size
    out = zeros(size + 2, size + 2)
    for j in range(size):
        out[size + 1, j] = gram[size, j]
        for m in range(size):
            out[j, m] = gram[max(j, m), min(j, m)]
            out[size, j] += out[j, m] * loadings[m]
            out[size + 1, j] += out[j, m] * totals[m]
    out[size, size], out[size + 1, size] = dot(loadings, out[size]), dot(loadings, out[size + 1])
    return out


@helper
def _draw_pattern(
    rng: Generator,
    priors: Priors,
    state: State,
    k: int,
    gram: Floats,
    precision: Floats,
    included: Floats,
) -> None:
    """Weigh all of a variant's patterns, record what they say, and draw one into `included`."""
    phenotypes, chance = len(state.responses), priors.effect_inclusion[k]
    loadings, reach = unpack(state.point, phenotypes).loadings, state.reach[k]
    patterns, weights = priors.patterns, _log_bayes_factors(priors, gram, precision)
    top, total, loaded, last_loaded = 0.0, 0.0, 0, 0
    for p in range(weights.size):
        top = max(top, weights[p])
    for j in range(phenotypes + 1):
        reach[j], included[j] = 0.0, 0.0
        if j < phenotypes and loadings[j] != 0.0:
            loaded, last_loaded = loaded + 1, j
    for p in range(weights.size):
        weight = priors.pattern_chances[p] * math.exp(weights[p] - top)
        through = patterns[p, 1]
        reached, sole = through * loaded, last_loaded
        for j in patterns[p, 2:]:
            if j >= 0 and not (through and loadings[j] != 0.0):
                reached, sole = reached + 1, j
        if reached:
            reach[sole if reached == 1 else phenotypes] += weight
        weights[p] = total = total + weight
    state.effect_evidence[k] = top + math.log(total)
    rescale(reach, 1.0 / total)

    point = uniform(rng) * (total + math.exp(-top) * (1.0 - chance) / chance)
    acts = point < total
    if not acts:  # its width is then the prior's
        point, total = uniform(rng), 0.0
        for p in range(weights.size):
            weights[p] = total = total + priors.pattern_chances[p]
    p = 0
    while p < weights.size - 1 and point >= weights[p]:
        p += 1
    state.widths[k] = patterns[p, 0]
    if acts:
        included[phenotypes] = patterns[p, 1]
        for j in patterns[p, 2:]:
            if j >= 0:
                included[j] = 1.0


@helper
def _log_bayes_factors(priors: Priors, gram: Floats, precision: Floats) -> Floats:
    """Of each pattern, against no effect."""
    patterns, trait, score = priors.patterns, precision.size - 1, precision.size
    out, scaled, swept, base = np.empty(len(patterns)), np.empty(precision.size), gram, 0.0
    for p in range(len(patterns)):
        width, through, a, b = patterns[p, 0], patterns[p, 1], patterns[p, 2], patterns[p, 3]
        if p == 0 or width != patterns[p - 1, 0] or through != patterns[p - 1, 1]:
            for j in range(scaled.size):
                scaled[j] = precision[j] / (width * width)
            swept, base = with_prior(gram, scaled), 0.0
            if through:
                base = log_bayes_factor(swept[trait, trait], swept[score, trait], scaled[trait])
                pivot(swept, trait)
        out[p] = base
        if a >= 0:
            out[p] += log_bayes_factor(swept[a, a], swept[score, a], scaled[a])
        if b >= 0:
            slope = swept[a, b] / swept[a, a]
            left = swept[b, b] - slope * swept[a, b], swept[score, b] - slope * swept[score, a]
            out[p] += log_bayes_factor(left[0], left[1], scaled[b])
    return out
