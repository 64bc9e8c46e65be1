"""Over-relaxation of a binary phenotype's parameters, given the trait.

Its probit variables hold far more information than their signs, so Gibbs draws given them crawl.
Reflecting each block in turn within its conditional keeps the parameters moving one way.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.latent.kernels.marginal import log_half_t
from lifecourse.methods.latent.kernels.ranks import reflect_ranks
from lifecourse.methods.latent.kernels.state import Panel, Priors, sum_runs
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import add_scaled, dot, rescale, weighted_dot, zeros
from lifecourse.numerics.variates import accept
from lifecourse.regression.coefficients import factorise, solve_transposed


class Regression(NamedTuple):
    """Phenotype j's observed rows, on the direct terms and then the trait."""

    j: int
    trait: Floats
    responses: Floats
    gram: Floats  # lower, with the response last
    sums: Floats  # likewise, by subjects; the intercept's are their counts
    precision: Floats  # of each coefficient's prior
    values: Floats  # the coefficients
    effects: Floats  # the subjects' own


@helper
def fill_offsets(panel: Panel, fit: Regression, loading: float, out: Floats) -> None:
    """Each row's subject effect and direct effects, plus `loading` times the trait."""
    subject, effects, trait = panel.nesting.subject, fit.effects, fit.trait
    intercept = fit.values[0]
    for t in range(out.size):
        out[t] = intercept + effects[subject[t]] + loading * trait[t]
    for c in range(1, len(panel.direct)):
        if fit.values[c] != 0.0:
            add_scaled(out, fit.values[c], panel.direct[c])


@helper
def reflect_effects(fit: Regression, tau: float) -> None:
    left, counts, effects = residual_totals(fit), fit.sums[0], fit.effects
    for i in range(effects.size):
        effects[i] = 2.0 * tau * tau * left[i] / (1.0 + counts[i] * tau * tau) - effects[i]


@helper
def residual_totals(fit: Regression) -> Floats:
    """What the coefficients leave of each subject's sum of responses."""
    totals = zeros(1, fit.effects.size)[0]
    add_scaled(totals, 1.0, fit.sums[fit.values.size])
    for c in range(fit.values.size):
        if fit.values[c] != 0.0:
            add_scaled(totals, -fit.values[c], fit.sums[c])
    return totals


@helper
def relax_probit(
    rng: Generator, panel: Panel, priors: Priors, fit: Regression, tau: float
) -> float:
    """Returns the new SD of the subjects' effects. A coefficient that is zero stays so."""
    observed, size = panel.observed[fit.j], fit.values.size
    means = np.empty(observed.size)
    for _ in range(panel.rounds[fit.j]):
        fill_offsets(panel, fit, fit.values[size - 1], means)
        reflect_ranks(means, panel.signs[fit.j], observed, fit.responses)
        sum_runs(fit.responses, panel.nesting.first_rows, fit.sums[size])
        reflect_effects(fit, tau)
        tau = _reflect_coefficients(rng, panel, priors, fit, tau)
    return tau


@helper
def _reflect_coefficients(
    rng: Generator, panel: Panel, priors: Priors, fit: Regression, tau: float
) -> float:
    """With one more, a gain on the subjects' effects and their SD, whose prior has a veto."""
    size, values, effects = fit.values.size, fit.values, fit.effects
    gram, precision = zeros(size + 2, size + 2), np.empty(size + 1)
    for r in range(size):
        precision[r] = fit.precision[r]
        if values[r] != 0.0:
            for c in range(r + 1):
                gram[r, c] = fit.gram[r, c] * (values[c] != 0.0)
            gram[size, r] = dot(effects, fit.sums[r])
            gram[size + 1, r] = dot(fit.responses, panel.direct[r] if r < size - 1 else fit.trait)
    gram[size, size], precision[size] = weighted_dot(fit.sums[0], effects, effects), tau == 0.0
    gram[size + 1, size], gram[size + 1, size + 1] = dot(effects, fit.sums[size]), 1e300
    factor = factorise(gram, precision)
    centre = factor[size + 1, : size + 1]
    solve_transposed(factor, centre)
    gain = 2.0 * centre[size] - 1.0
    allowed = not priors.non_negative or 2.0 * centre[size - 1] >= values[size - 1]
    if not (allowed and accept(rng, log_half_t(priors, gain * tau) - log_half_t(priors, tau))):
        return tau
    for r in range(size):
        values[r] = 2.0 * centre[r] - values[r]
    rescale(effects, gain)
    return abs(gain) * tau
