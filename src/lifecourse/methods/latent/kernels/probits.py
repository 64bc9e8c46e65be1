"""Over-relaxation of a binary phenotype's parameters, given the trait.

Its probit variables hold far more information than their signs, so Gibbs draws given them crawl.
Reflecting each block in turn within its conditional keeps the parameters moving one way.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.latent.kernels.marginal import log_half_t
from lifecourse.methods.latent.kernels.ranks import reflect_ranks
from lifecourse.methods.latent.kernels.state import (
    Batch,
    Panel,
    Priors,
    batch_of,
    part_of,
    sum_runs,
)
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
def fill_offsets(
    panel: Panel, batch: Batch, coefficients: Floats, effects: Floats, out: Floats
) -> None:
    """Each row's subject effect and direct effects."""
    subject, own = panel.nesting.subject[batch.rows], effects[batch.subjects]
    intercept = coefficients[0]
    for t in range(out.size):
        out[t] = intercept + own[subject[t]]
    for c in range(1, len(panel.direct)):
        if coefficients[c] != 0.0:
            add_scaled(out, coefficients[c], panel.direct[c, batch.rows])


@helper
def residual_totals(fit: Regression, subjects: slice) -> Floats:
    """What the coefficients leave of each subject's sum of responses."""
    totals = zeros(1, fit.effects[subjects].size)[0]
    add_scaled(totals, 1.0, fit.sums[fit.values.size, subjects])
    for c in range(fit.values.size):
        if fit.values[c] != 0.0:
            add_scaled(totals, -fit.values[c], fit.sums[c, subjects])
    return totals


@helper
def relax_probit(
    rng: Generator, panel: Panel, priors: Priors, fit: Regression, tau: float
) -> float:
    """Returns the new SD of the subjects' effects. A coefficient that is zero stays so."""
    count = panel.nesting.batches.size - 1
    for done in range(panel.rounds[fit.j]):
        gram = zeros(fit.values.size + 2, fit.values.size + 2)
        for b in range(count):  # back and forth, to start with the rows that are still in the cache
            batch = batch_of(panel.nesting, b if done % 2 else count - 1 - b)
            _reflect_batch(panel, batch, fit, tau, gram)
        tau = _reflect_coefficients(rng, priors, fit, tau, gram)
    return tau


@helper
def _reflect_batch(panel: Panel, batch: Batch, fit: Regression, tau: float, gram: Floats) -> None:
    """Its probit variables and then its subjects' effects, which add to the last rows of `gram`."""
    size, rows, subjects = fit.values.size, batch.rows, batch.subjects
    probits, trait, effects = fit.responses[rows], fit.trait[rows], fit.effects[subjects]
    means = np.empty(trait.size)
    fill_offsets(panel, batch, fit.values, fit.effects, means)
    add_scaled(means, fit.values[size - 1], trait)
    reflect_ranks(means, panel.signs[fit.j, rows], panel.observed[fit.j, rows], probits)
    sum_runs(probits, batch.first_rows, fit.sums[size, subjects])
    left, counts = residual_totals(fit, subjects), fit.sums[0, subjects]
    for i in range(effects.size):
        effects[i] = 2.0 * tau * tau * left[i] / (1.0 + counts[i] * tau * tau) - effects[i]
    for r in range(size):
        if fit.values[r] != 0.0:
            gram[size, r] += dot(effects, fit.sums[r, subjects])
            gram[size + 1, r] += dot(
                probits, part_of(panel.direct[r], rows, r > 0) if r < size - 1 else trait
            )
    gram[size, size] += weighted_dot(counts, effects, effects)
    gram[size + 1, size] += dot(effects, fit.sums[size, subjects])


@helper
def _reflect_coefficients(
    rng: Generator, priors: Priors, fit: Regression, tau: float, gram: Floats
) -> float:
    """With one more, a gain on the subjects' effects and their SD, whose prior has a veto."""
    size, values, effects = fit.values.size, fit.values, fit.effects
    precision = np.empty(size + 1)
    for r in range(size):
        precision[r] = fit.precision[r]
        for c in range(r + 1):
            gram[r, c] = fit.gram[r, c] * (values[r] != 0.0) * (values[c] != 0.0)
    precision[size], gram[size + 1, size + 1] = tau == 0.0, 1e300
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
