"""Each phenotype's regression on the trait."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.latent.kernels.marginal import log_half_t
from lifecourse.methods.latent.kernels.normals import many_normals
from lifecourse.methods.latent.kernels.selection import draw_selected
from lifecourse.methods.latent.kernels.state import Panel, Priors, State, sum_runs, unpack
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import (
    add_scaled,
    assign,
    combine,
    dot,
    log_product,
    multiply,
    rescale,
    weighted_dot,
    zeros,
)
from lifecourse.numerics.variates import accept, gamma, normal


@helper
def update_phenotype(
    rng: Generator, panel: Panel, priors: Priors, state: State, j: int, trait: Floats, out: Floats
) -> None:
    """Redraw phenotype j's parameters from its observed rows alone, given the trait.

    `out` gets each row's direct effects and subject effect.
    """
    nesting, at = panel.nesting, unpack(state.point, len(state.responses))
    terms, observed = len(panel.direct), panel.observed[j]
    gram, sums = _regression(panel, j, trait, state.responses[j], at.sigma[j], at.tau[j])
    precision, inclusion, values = np.empty(terms + 1), np.empty(terms + 1), np.empty(terms + 1)
    for c in range(terms):
        values[c] = state.coefficients[j, c]
        k = c - panel.direct_terms
        if k < 0:
            precision[c], inclusion[c] = priors.direct_precision[j, c], 1.0
        else:
            precision[c] = priors.departure_precision[k] / (state.widths[k] * state.widths[k])
            held = priors.is_variant[k] or priors.non_negative
            inclusion[c] = 1.0 * (values[c] != 0.0) if held else priors.departure_inclusion
    precision[terms], inclusion[terms] = priors.loading_precision, priors.loading_inclusion
    values[terms] = at.loadings[j]
    evidence = draw_selected(rng, gram, precision, inclusion, priors.non_negative, values, 1)
    if j >= panel.continuous:
        gain = _draw_probit_scale(rng, dot(observed, observed), gram, precision, values)
        rescale(values, gain)
        rescale(state.responses[j], gain)
        rescale(sums[terms + 1], gain)
    at.loadings[j], state.loading_evidence[j] = values[terms], evidence[terms]
    for k in range(terms):
        state.coefficients[j, k] = values[k]
    for t in range(out.size):
        out[t] = 0.0
    combine(state.coefficients[j], panel.direct, out)

    if at.tau[j] > 0.0:
        effects = zeros(1, nesting.visits.size)[0]
        combine(values, sums, effects)
        add_scaled(sums[terms + 1], -1.0, effects)
        if j >= panel.continuous:
            at.tau[j] = _draw_tau(rng, priors, sums[0], sums[terms + 1], at.tau[j])
        at.tau[j] = _draw_subject_effects(
            rng, priors, sums[0], sums[terms + 1], at.sigma[j], at.tau[j], effects
        )
        for t in range(out.size):
            out[t] += effects[nesting.subject[t]]
    if j < panel.continuous:
        loading, responses, squares = at.loadings[j], state.responses[j], 0.0
        for t in range(out.size):
            residual = responses[t] - out[t] - loading * trait[t]
            squares += observed[t] * residual * residual
        # The proposal is the conditional under a flat prior.
        sigma = 1.0 / math.sqrt(gamma(rng, 0.5 * (dot(observed, observed) - 1.0), 0.5 * squares))
        allowed = sigma >= unpack(priors.lowest, len(state.responses)).sigma[j]
        if allowed and accept(rng, log_half_t(priors, sigma) - log_half_t(priors, at.sigma[j])):
            at.sigma[j] = sigma


@helper
def _regression(
    panel: Panel, j: int, trait: Floats, responses: Floats, sigma: float, tau: float
) -> tuple[Floats, Floats]:
    """The Gram matrix with the subject effects integrated out, and each subject's sums.

    The columns are the direct terms, the trait and the response.
    """
    terms, subjects = len(panel.direct), panel.nesting.visits.size
    gram, sums = np.empty((terms + 2, terms + 2)), np.empty((terms + 2, subjects))
    seen, shrinkage = np.empty(trait.size), np.empty(subjects)
    assign(gram, panel.direct_grams[j])
    assign(sums, panel.direct_sums[j])
    for r in range(terms, terms + 2):
        multiply(panel.observed[j], trait if r == terms else responses, seen)
        sum_runs(seen, panel.nesting.first_rows, sums[r])
        for c in range(terms):
            gram[r, c] = dot(seen, panel.direct[c])
        gram[r, terms], gram[r, terms + 1] = dot(seen, trait), dot(seen, responses)
    for i in range(subjects):
        shrinkage[i] = tau * tau / (sigma * sigma + sums[0, i] * tau * tau)
    for r in range(terms + 2):
        for c in range(r + 1):
            gram[r, c] = (gram[r, c] - weighted_dot(shrinkage, sums[r], sums[c])) / (sigma * sigma)
    return gram, sums


@helper
def _draw_subject_effects(
    rng: Generator,
    priors: Priors,
    counts: Floats,
    totals: Floats,
    sigma: float,
    tau: float,
    effects: Floats,
) -> float:
    """Draw the effects from the residuals' `totals`, and then tau as their common working scale."""
    noise = many_normals(rng, effects.size)
    for i in range(effects.size):
        variance = 1.0 / (counts[i] / (sigma * sigma) + 1.0 / (tau * tau))
        effects[i] = variance * totals[i] / (sigma * sigma) + math.sqrt(variance) * noise[i]
    squares = weighted_dot(counts, effects, effects)
    gain = (dot(effects, totals) + sigma * math.sqrt(squares) * normal(rng)) / squares
    if not accept(rng, log_half_t(priors, gain * tau) - log_half_t(priors, tau)):
        return tau
    rescale(effects, gain)
    return abs(gain) * tau


@helper
def _draw_probit_scale(
    rng: Generator, count: float, gram: Floats, precision: Floats, values: Floats
) -> float:
    """The working scale of `count` probit variables and their coefficients (Liu and Wu 1999)."""
    size, squares = values.size, gram[values.size, values.size]
    for r in range(size):
        count += values[r] != 0.0
        squares += values[r] * ((gram[r, r] + precision[r]) * values[r] - 2.0 * gram[size, r])
        for c in range(r):
            squares += 2.0 * values[r] * gram[r, c] * values[c]
    return math.sqrt(gamma(rng, 0.5 * count, 0.5 * squares))


@helper
def _draw_tau(rng: Generator, priors: Priors, counts: Floats, totals: Floats, tau: float) -> float:
    """A probit's tau with its subject effects integrated out, by Metropolis.

    The steps are in the log variance of a typical subject's mean, whose posterior SD is known.
    """
    noise, density = math.sqrt(counts.size / dot(counts, counts)), -math.inf
    spreads, stride = np.empty(counts.size), 2.4 * math.sqrt(2.0 / counts.size)
    for attempt in range(4):  # the first only scores the current value
        step = stride * (math.copysign(1.0, normal(rng)) + 0.3 * normal(rng)) if attempt else 0.0
        variance = tau * tau + (tau * tau + noise) * math.expm1(step)
        if variance <= 0.0:
            continue
        candidate, explained = math.sqrt(variance), 0.0
        for i in range(counts.size):
            spreads[i] = 1.0 + counts[i] * variance
            explained += totals[i] * totals[i] * variance / spreads[i]
        proposed = 0.5 * (explained - log_product(spreads)) + log_half_t(priors, candidate)
        proposed += math.log((variance + noise) / candidate)
        if accept(rng, proposed - density):
            tau, density = candidate, proposed
    return tau
