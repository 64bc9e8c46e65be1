"""Each phenotype's regression on the trait."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.latent.kernels.marginal import log_half_t
from lifecourse.methods.latent.kernels.probits import Regression, relax_probit, residual_totals
from lifecourse.methods.latent.kernels.selection import draw_selected
from lifecourse.methods.latent.kernels.state import (
    Panel,
    Priors,
    State,
    batch_of,
    part_of,
    sum_runs,
    unpack,
)
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import assign, dot, rescale, weighted_dot, zeros
from lifecourse.numerics.normals import many_normals
from lifecourse.numerics.variates import accept, gamma, normal


@helper
def update_phenotype(
    rng: Generator, panel: Panel, priors: Priors, state: State, j: int, trait: Floats, out: Floats
) -> None:
    """Redraw phenotype j's parameters from its observed rows alone, given the trait.

    `out`, which holds zeros, gets its subjects' effects.
    """
    at, terms = unpack(state.point, len(state.responses)), len(panel.direct)
    fit, inclusion = _regression(panel, priors, state, j, trait, out)
    gram, values = _without_subjects(fit, at.sigma[j], at.tau[j]), fit.values
    evidence = draw_selected(rng, gram, fit.precision, inclusion, priors.non_negative, values, 1)
    counts, totals = fit.sums[0], residual_totals(fit, slice(0, out.size))
    if at.tau[j] > 0.0:
        at.tau[j] = _draw_subject_effects(rng, priors, counts, totals, at.sigma[j], at.tau[j], out)
    if j >= panel.continuous:
        at.tau[j] = relax_probit(rng, panel, priors, fit, at.tau[j])
    at.loadings[j], state.loading_evidence[j] = values[terms], evidence[terms]
    for k in range(terms):
        state.coefficients[j, k] = values[k]
    if j < panel.continuous:
        squares = _squares(fit) + weighted_dot(counts, out, out) - 2.0 * dot(out, totals)
        # The proposal is the conditional under a flat prior.
        sigma = 1.0 / math.sqrt(gamma(rng, 0.5 * (fit.gram[0, 0] - 1.0), 0.5 * squares))
        allowed = sigma >= unpack(priors.lowest, len(state.responses)).sigma[j]
        if allowed and accept(rng, log_half_t(priors, sigma) - log_half_t(priors, at.sigma[j])):
            at.sigma[j] = sigma


@helper
def _regression(
    panel: Panel, priors: Priors, state: State, j: int, trait: Floats, effects: Floats
) -> tuple[Regression, Floats]:
    """With each coefficient's chance of not being zero. The responses' gaps are set to zero."""
    terms, subjects, responses = len(panel.direct), panel.nesting.visits.size, state.responses[j]
    gram, sums = zeros(terms + 2, terms + 2), np.empty((terms + 2, subjects))
    assign(gram, panel.direct_grams[j])
    assign(sums, panel.direct_sums[j])
    for b in range(panel.nesting.batches.size - 1):
        batch = batch_of(panel.nesting, b)
        observed, own = panel.observed[j, batch.rows], responses[batch.rows]
        whole, seen = trait[batch.rows], np.empty(own.size)
        for t in range(own.size):
            seen[t] = observed[t] * whole[t]
            if not observed[t]:
                own[t] = 0.0
        for r in range(terms, terms + 2):
            column = seen if r == terms else own
            sum_runs(column, batch.first_rows, sums[r, batch.subjects])
            for c in range(terms):
                gram[r, c] += dot(column, part_of(panel.direct[c], batch.rows, c > 0))
            gram[r, terms] += dot(column, seen)
        gram[terms + 1, terms + 1] += dot(own, own)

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
    values[terms] = unpack(state.point, len(state.responses)).loadings[j]
    return Regression(j, trait, responses, gram, sums, precision, values, effects), inclusion


@helper
def _squares(fit: Regression) -> float:
    """Of what the coefficients leave of the responses."""
    values, last = fit.values, fit.values.size
    total = fit.gram[last, last]
    for r in range(last):
        others = dot(values[:r], fit.gram[r]) - fit.gram[last, r]
        total += values[r] * (values[r] * fit.gram[r, r] + 2.0 * others)
    return float(total)


@helper
def _without_subjects(fit: Regression, sigma: float, tau: float) -> Floats:
    """The Gram matrix at unit noise, with the subjects' effects integrated out."""
    sums, gram, shrinkage = fit.sums, np.empty(fit.gram.shape), np.empty(fit.effects.size)
    for i in range(shrinkage.size):
        shrinkage[i] = tau * tau / (sigma * sigma + sums[0, i] * tau * tau)
    for r in range(len(gram)):
        for c in range(r + 1):
            shared = weighted_dot(shrinkage, sums[r], sums[c]) if tau > 0.0 else 0.0
            gram[r, c] = (fit.gram[r, c] - shared) / (sigma * sigma)
    return gram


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
