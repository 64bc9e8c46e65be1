"""Each phenotype's regression on the trait, and then its probit variables and missing values."""

import math

import numpy as np
from numpy.random import Generator

from lifecourse.methods.latent.kernels.marginal import log_half_t
from lifecourse.methods.latent.kernels.selection import draw_selected
from lifecourse.methods.latent.kernels.state import (
    Panel,
    Priors,
    State,
    combine,
    multiply,
    sum_runs,
    unpack,
    weighted_dot,
)
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import assign, dot, zeros
from lifecourse.numerics.variates import accept, gamma, normal, normal_below

ROUNDS = 5


@helper
def update_phenotype(
    rng: Generator, panel: Panel, priors: Priors, state: State, j: int, trait: Floats, out: Floats
) -> None:
    """Redraw phenotype j's parameters from its observed rows alone, given the trait.

    `out`, which starts at zero, gets each row's direct effects and subject effect.
    """
    nesting, at = panel.nesting, unpack(state.point, len(state.responses))
    terms, observed = len(panel.direct), panel.observed[j]
    gram, sums = _regression(panel, j, trait, state.responses[j], at.sigma[j], at.tau[j])
    precision, inclusion, values = np.empty(terms + 1), np.empty(terms + 1), np.empty(terms + 1)
    for k in range(terms):
        precision[k], inclusion[k] = priors.direct_precision, 1.0
    precision[terms], inclusion[terms] = priors.loading_precision, priors.loading_inclusion
    values[terms] = at.loadings[j]
    evidence = draw_selected(rng, gram, precision, inclusion, priors.non_negative, values)
    at.loadings[j], state.loading_evidence[j] = values[terms], evidence[terms]
    for k in range(terms):
        state.coefficients[j, k] = values[k]
    combine(state.coefficients[j], panel.direct, out)

    if at.tau[j] > 0.0:
        effects = zeros(1, nesting.visits.size)[0]
        combine(values, sums, effects)
        for i in range(effects.size):
            sums[terms + 1, i] -= effects[i]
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
    for i in range(effects.size):
        variance = 1.0 / (counts[i] / (sigma * sigma) + 1.0 / (tau * tau))
        effects[i] = variance * totals[i] / (sigma * sigma) + math.sqrt(variance) * normal(rng)
    squares = weighted_dot(counts, effects, effects)
    gain = (dot(effects, totals) + sigma * math.sqrt(squares) * normal(rng)) / squares
    if not accept(rng, log_half_t(priors, gain * tau) - log_half_t(priors, tau)):
        return tau
    for i in range(effects.size):
        effects[i] *= gain
    return abs(gain) * tau


@helper
def update_responses(
    rng: Generator, panel: Panel, state: State, expected: Floats, offsets: Floats
) -> None:
    """The probit variables in turn and then the missing values, with the trait integrated out."""
    at, responses = unpack(state.point, len(state.responses)), state.responses
    precision, score = np.empty(expected.size), np.empty(expected.size)
    for t in range(expected.size):
        precision[t], score[t] = 1.0, expected[t]
    for j in range(len(responses)):
        loading, weight = at.loadings[j], at.loadings[j] / (at.sigma[j] * at.sigma[j])
        for t in range(expected.size):
            precision[t] += panel.observed[j, t] * weight * loading
            score[t] += panel.observed[j, t] * weight * (responses[j, t] - offsets[j, t])
    means, sds = np.empty(expected.size), np.empty(expected.size)
    limits, noise = np.empty(expected.size), np.empty(expected.size)
    for j in range(panel.continuous, len(responses)):
        loading, signs, probits, offset = at.loadings[j], panel.signs[j], responses[j], offsets[j]
        for t in range(expected.size):
            own = panel.observed[j, t] * loading
            others = loading / (precision[t] - own * loading)
            means[t] = offset[t] + others * (score[t] - own * (probits[t] - offset[t]))
            sds[t] = math.sqrt(1.0 + others * loading)
            limits[t] = signs[t] * means[t] / sds[t] if panel.observed[j, t] else math.inf
        _draw_below(rng, limits, noise)
        for t in range(expected.size):
            probit = means[t] - signs[t] * sds[t] * noise[t]
            score[t] += panel.observed[j, t] * loading * (probit - probits[t])
            probits[t] = probit
    for t in panel.incomplete:
        trait = (score[t] + math.sqrt(precision[t]) * normal(rng)) / precision[t]
        for j in range(len(responses)):
            if not panel.observed[j, t]:
                responses[j, t] = offsets[j, t] + at.loadings[j] * trait + at.sigma[j] * normal(rng)


@helper
def _draw_below(rng: Generator, limits: Floats, out: Floats) -> None:
    """Standard normals under their limits.

    Rounds of plain rejection need neither logarithms nor branches, and leave only the far tail.
    """
    waiting, count = np.empty(limits.size, np.uint32), limits.size
    for t in range(count):
        waiting[t] = t
    for _ in range(ROUNDS):
        refused = 0
        for place in range(count):
            t, z = waiting[place], normal(rng)
            out[t] = min(z, z * math.copysign(1.0, limits[t]))  # under zero, only -|z| can pass
            waiting[refused] = t
            refused += not out[t] < limits[t]
        count = refused
    for place in range(count):
        out[waiting[place]] = normal_below(rng, limits[waiting[place]])
