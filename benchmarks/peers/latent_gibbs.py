"""Plain Gibbs for the latent trait, compiled, as a yardstick: one conjugate draw per unknown.

It has the default priors without selection. Each half-t is an inverse-gamma mixture.
"""

import numba
import numpy as np

from lifecourse.numerics.variates import normal_below

jit = numba.njit(fastmath=True)


@jit
def coefficient(rng, x, residual, old, variance, prior_variance):
    """Redraw one coefficient, and keep `residual` up to date."""
    squares = product = 0.0
    for t in range(x.size):
        squares += x[t] * x[t]
        product += x[t] * residual[t]
    precision = squares / variance + 1 / prior_variance
    new = (product + squares * old) / variance / precision + rng.standard_normal() / precision**0.5
    for t in range(x.size):
        residual[t] -= (new - old) * x[t]
    return new


@jit
def redraw_variance(rng, values, old):
    mixing = rng.standard_gamma(2.0) / (3 / old + 1)
    return (3 * mixing + 0.5 * (values**2).sum()) / rng.standard_gamma(0.5 * (3 + values.size))


@jit
def random_effects(rng, firsts, residual, effects, variance, prior_variance):
    for g in range(effects.size):
        part = residual[firsts[g] : firsts[g + 1]]
        precision = part.size / variance + 1 / prior_variance
        mean = (part.sum() + part.size * effects[g]) / variance / precision
        change = mean + rng.standard_normal() / precision**0.5 - effects[g]
        effects[g] += change
        for t in range(part.size):
            part[t] -= change
    return redraw_variance(rng, effects, prior_variance)


@jit
def run(rng, values, continuous, latent, direct, subjects, clusters, sweeps):
    """Sweeps by parameters. `subjects` and `clusters` are their first rows, then the end."""
    count, rows = values.shape
    alpha, beta, loadings = np.zeros(len(latent)), np.zeros((count, len(direct))), np.ones(count)
    sigma2, tau2, spreads = np.ones(count), np.full(count, 0.3), np.full(2, 0.3)
    a = np.zeros(clusters.size - 1)
    d = np.zeros(subjects.size - 1)
    b = np.zeros((count, subjects.size - 1))
    trait = np.zeros(rows)
    noise = np.zeros(rows)
    responses = values.copy()
    residuals = values.copy()
    kept = np.empty((sweeps, alpha.size + beta.size + 2 * count + continuous + 2))
    for sweep in range(sweeps):
        weights = loadings / sigma2
        precision = 1 + (weights * loadings).sum()
        for t in range(rows):
            pull = rng.standard_normal() * precision**0.5 - noise[t]
            for j in range(count):
                pull += weights[j] * residuals[j, t]
            trait[t] += pull / precision
            noise[t] += pull / precision
            for j in range(count):
                residuals[j, t] -= loadings[j] * pull / precision
        for k in range(alpha.size):
            alpha[k] = coefficient(rng, latent[k], noise, alpha[k], 1.0, 9.0)
        spreads[0] = random_effects(rng, clusters, noise, a, 1.0, spreads[0])
        spreads[1] = random_effects(rng, subjects, noise, d, 1.0, spreads[1])
        for j in range(count):
            residual = residuals[j]
            loadings[j] = coefficient(rng, trait, residual, loadings[j], sigma2[j], 1.0)
            for k in range(len(direct)):
                beta[j, k] = coefficient(rng, direct[k], residual, beta[j, k], sigma2[j], 9.0)
            tau2[j] = random_effects(rng, subjects, residual, b[j], sigma2[j], tau2[j])
            if j < continuous:
                sigma2[j] = redraw_variance(rng, residual, sigma2[j])
                continue
            for t in range(rows):
                mean, sign = responses[j, t] - residual[t], values[j, t]
                residual[t] = -sign * normal_below(rng, sign * mean)
                responses[j, t] = mean + residual[t]
        kept[sweep] = np.concatenate(
            (alpha, beta.ravel(), loadings, tau2, sigma2[:continuous], spreads)
        )
    return kept


def sample(rows, continuous, rng, sweeps):
    """From a fit's standardised `Rows`, which must have no gaps."""
    values = rows.values.T.copy()
    values[continuous:] = 2 * values[continuous:] - 1
    firsts = [
        np.searchsorted(group, np.arange(group[-1] + 2))
        for group in (rows.subject, rows.cluster[rows.subject])
    ]
    latent, direct = (each.T.copy() for each in rows.covariates[:2])
    return run(rng, values, continuous, latent, direct, *firsts, sweeps)
