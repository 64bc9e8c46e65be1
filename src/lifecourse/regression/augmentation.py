"""Outcome families and cluster intercepts, behind one Gaussian working model.

Whatever the family, a regression block sees a `response` with known `weights`. Cluster
intercepts are integrated out of that view by `whiten`, so they never slow the coefficients.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import borrowed, helper, kernel
from lifecourse.numerics.linalg import zeros
from lifecourse.numerics.variates import accept, gamma, normal, polya_gamma_of_shape
from lifecourse.regression.rates import (
    TimeAtRisk,
    augment_count,
    cumulative_hazards,
    update_baseline,
    update_dispersion,
    with_spread,
)

FAMILIES = ("gaussian", "student", "binary", "count", "survival")
GAUSSIAN, STUDENT, BINARY, COUNT, SURVIVAL = range(5)
VARIANCE, DF, CLUSTER_SD, DISPERSION = range(4)
BASELINE = DISPERSION  # where a survival outcome's log hazards start
LOGISTIC_VARIANCE = 1.7**2  # of the normal distribution closest to the logistic
NOT_TIMED = TimeAtRisk(np.zeros((0, 2)), *np.zeros((3, 0)))


class OutcomePriors(NamedTuple):
    variance_shape: float = 1.0  # inverse-gamma
    variance_rate: float = 1.0
    df_rate: float = 0.1  # degrees of freedom - 2 is gamma(2, this)
    cluster_scale: float = 1.0  # the clusters' SD is half-normal
    dispersion_rate: float = 1.0  # the square root of a count's dispersion is exponential
    baseline_sd: float = 3.0  # of each log hazard, around the crude one


@borrowed
class Outcome(NamedTuple):
    family: int
    priors: OutcomePriors
    values: Floats
    cluster: Integers  # each subject's cluster; empty without clusters
    case_weights: Floats  # the power of each subject's likelihood
    cluster_weights: Floats  # of each cluster's: the mean of its subjects'
    offset: Floats  # of a link; a continuous outcome's is already taken from its values
    at_risk: TimeAtRisk
    inflation: Floats  # each subject's noise variance, relative to a fully observed subject's
    parameters: Floats  # VARIANCE, DF and CLUSTER_SD; then DISPERSION or BASELINE, if there is one
    intercepts: Floats  # one per cluster
    usual: Floats  # a running mean of each expected count, then how many updates it is over
    response: Floats
    weights: Floats


def new_outcome(
    family: str,
    values: Floats,
    cluster: Integers,
    priors: OutcomePriors,
    case_weights: Floats | float = 1.0,
    offset: Floats | float = 0.0,
    at_risk: TimeAtRisk = NOT_TIMED,
) -> Outcome:
    """A chain's starting state."""
    own, variance, response = [], float(values.var()), values.copy()
    weights, powers = np.ones(values.size), case_weights * np.ones(values.size)
    if family == "binary":
        variance, response = LOGISTIC_VARIANCE, 4.0 * values - 2.0 - offset
    elif family in ("count", "survival"):
        variance, own = 1.0, [0.5] if family == "count" else [0.0] * at_risk.masses.size
        means = np.exp(offset) * np.ones(values.size)
        if family == "survival":
            cumulative_hazards(at_risk, np.array(own), means)
        # A damped step towards the counts, since a full one could overshoot by far.
        sizes = values + means + 1e-100
        response, weights = (values - means) / sizes, sizes / (1.0 + sizes)
    return Outcome(
        FAMILIES.index(family),
        priors,
        values,
        cluster,
        powers,
        cluster_means(cluster, powers),
        offset + np.zeros(values.size),
        at_risk,
        inflation=np.ones(values.size),
        parameters=np.array([variance, 10.0, 0.5 * math.sqrt(variance), *own]),
        intercepts=np.zeros(cluster.max(initial=-1) + 1),
        usual=np.zeros(values.size + 1),
        response=response,
        weights=powers * weights / variance,
    )


def cluster_means(cluster: Integers, values: Floats) -> Floats:
    return np.bincount(cluster, values[: cluster.size]) / np.bincount(cluster).clip(1)


@kernel
def whiten(outcome: Outcome, rows: Floats) -> None:
    """Rescale each row, in place, so that the noise on it is independent with unit variance."""
    subjects, weights, cluster = outcome.values.size, outcome.weights, outcome.cluster
    if cluster.size:
        variance = outcome.parameters[CLUSTER_SD] * outcome.parameters[CLUSTER_SD]
        for r in range(rows.shape[0]):
            sums = _cluster_sums(outcome, rows[r])
            for c in range(sums.shape[0]):
                kept = 1.0 / math.sqrt(1.0 + variance * sums[c, 0] / outcome.cluster_weights[c])
                sums[c, 1] *= (1.0 - kept) / sums[c, 0]
            for i in range(subjects):
                rows[r, i] -= sums[cluster[i], 1]
    roots = np.empty(subjects)
    for i in range(subjects):
        roots[i] = math.sqrt(weights[i])
    for r in range(rows.shape[0]):
        for i in range(subjects):
            rows[r, i] *= roots[i]


@helper
def log_likelihood(outcome: Outcome, fitted: Floats) -> float:
    """Of the working model given the cluster intercepts, up to terms free of `fitted`."""
    total = 0.0
    for i in range(fitted.size):
        residual = outcome.response[i] - fitted[i] - cluster_intercept(outcome, i)
        total -= 0.5 * outcome.weights[i] * residual * residual
    return total


@helper
def cluster_intercept(outcome: Outcome, subject: int) -> float:
    return outcome.intercepts[outcome.cluster[subject]] if outcome.cluster.size else 0.0


@helper
def _powers(outcome: Outcome, subject: int) -> tuple[float, float]:
    """A case weight's two factors: within the subject's cluster, and the cluster's own.

    Whatever is latent in a cluster is drawn under the first alone.
    """
    whole = outcome.cluster_weights[outcome.cluster[subject]] if outcome.cluster.size else 1.0
    return outcome.case_weights[subject] / whole, whole


@kernel
def update_outcome(rng: Generator, outcome: Outcome, fitted: Floats) -> None:
    """Draw the cluster intercepts and the family's own parameters, given the regression."""
    residuals = _residuals(outcome, fitted)
    if outcome.cluster.size:
        _update_clusters(rng, outcome, residuals)
    for i in range(fitted.size):
        residuals[i] -= cluster_intercept(outcome, i)
    if outcome.family == BINARY:
        _update_logistic(rng, outcome, fitted)
    elif outcome.family in (COUNT, SURVIVAL):
        _update_rates(rng, outcome, fitted)
    else:
        if outcome.family == STUDENT:
            _update_tails(rng, outcome, residuals)
        _update_noise(rng, outcome, residuals)


@helper
def update_normal_noise(rng: Generator, outcome: Outcome, fitted: Floats) -> None:
    """All of `update_outcome` for a Gaussian outcome without clusters, and far less to compile."""
    _update_noise(rng, outcome, _residuals(outcome, fitted))


@helper
def _residuals(outcome: Outcome, fitted: Floats) -> Floats:
    residuals = np.empty(fitted.size)
    for i in range(fitted.size):
        residuals[i] = outcome.response[i] - fitted[i]
    return residuals


@helper
def _cluster_sums(outcome: Outcome, values: Floats) -> Floats:
    """Each cluster's total weight and weighted sum."""
    sums = zeros(outcome.intercepts.size, 2)
    for i in range(outcome.cluster.size):
        sums[outcome.cluster[i], 0] += outcome.weights[i]
        sums[outcome.cluster[i], 1] += outcome.weights[i] * values[i]
    return sums


@helper
def _update_clusters(rng: Generator, outcome: Outcome, residuals: Floats) -> None:
    """The clusters' SD by Metropolis with the intercepts integrated out, then the intercepts.

    A cluster's weight is the power of its whole likelihood. So it says how much the cluster counts
    towards the SD and the coefficients, and not how well its own intercept is known.
    """
    sums, sd = _cluster_sums(outcome, residuals), outcome.parameters[CLUSTER_SD]
    density, powers = -math.inf, outcome.cluster_weights
    for c in range(sums.shape[0]):
        sums[c, 0], sums[c, 1] = sums[c, 0] / powers[c], sums[c, 1] / powers[c]
    for attempt in range(5):  # the first only scores the current value
        step = 0.0 if attempt == 0 else normal(rng) * math.exp(1.0 - attempt)
        candidate = sd * math.exp(step)
        variance, scale = candidate * candidate, outcome.priors.cluster_scale
        proposed = math.log(candidate) - 0.5 * variance / (scale * scale)
        for c in range(sums.shape[0]):
            spread = 1.0 + variance * sums[c, 0]
            gain = variance * sums[c, 1] * sums[c, 1] / spread - math.log(spread)
            proposed += 0.5 * powers[c] * gain
        if accept(rng, proposed - density):
            sd, density = candidate, proposed
    outcome.parameters[CLUSTER_SD] = sd
    for c in range(sums.shape[0]):
        precision = sums[c, 0] + 1.0 / (sd * sd)
        outcome.intercepts[c] = sums[c, 1] / precision + normal(rng) / math.sqrt(precision)


@helper
def _update_logistic(rng: Generator, outcome: Outcome, fitted: Floats) -> None:
    """Polya-Gamma weights. Inflation flattens the logistic curve by its square root."""
    for i in range(fitted.size):
        flattening, (power, whole) = math.sqrt(outcome.inflation[i]), _powers(outcome, i)
        linear = fitted[i] + cluster_intercept(outcome, i) + outcome.offset[i]
        weight = polya_gamma_of_shape(rng, power, linear / flattening)
        outcome.weights[i] = whole * weight / outcome.inflation[i]
        pull = power * (outcome.values[i] - 0.5)
        outcome.response[i] = pull * flattening / weight - outcome.offset[i]


@helper
def _update_rates(rng: Generator, outcome: Outcome, fitted: Floats) -> None:
    """The dispersion or the baseline hazard, then the working weights given it.

    Inflation, less one, is variance of the linear predictor: it raises the mean, and the
    dispersion of a count.
    """
    values, powers, priors = outcome.values, outcome.case_weights, outcome.priors
    means, spreads = np.empty(fitted.size), np.empty(fitted.size)
    for i in range(fitted.size):
        extra = outcome.inflation[i] - 1.0
        linear = fitted[i] + cluster_intercept(outcome, i) + outcome.offset[i] + 0.5 * extra
        means[i] = math.exp(min(max(linear, -100.0), 100.0))
        spreads[i] = math.exp(extra) - 1.0 if extra else 0.0
    own = outcome.parameters[DISPERSION:]
    if outcome.family == COUNT:
        update_dispersion(rng, own, priors.dispersion_rate, values, powers, means, spreads)
    else:
        update_baseline(rng, own, priors.baseline_sd, outcome.at_risk, powers, means)
        cumulative_hazards(outcome.at_risk, own, means)
    usual = outcome.usual
    usual[fitted.size] += 1.0
    rate = 2.0 / (usual[fitted.size] + 1.0)  # later updates count for more
    for i in range(fitted.size):
        dispersion = with_spread(own[0], spreads[i]) if outcome.family == COUNT else 0.0
        usual[i] += rate * (means[i] - usual[i])
        power, whole = _powers(outcome, i)
        weight, step = augment_count(rng, values[i], means[i], usual[i], dispersion, power)
        outcome.weights[i] = whole * weight
        outcome.response[i] = fitted[i] + cluster_intercept(outcome, i) + step


@helper
def _update_noise(rng: Generator, outcome: Outcome, residuals: Floats) -> None:
    """The conjugate variance, after Student's gamma weights if there are any."""
    parameters, weights, student = outcome.parameters, outcome.weights, outcome.family == STUDENT
    df, shape, rate = parameters[DF], outcome.priors.variance_shape, outcome.priors.variance_rate
    for i in range(residuals.size):
        square = residuals[i] * residuals[i] / outcome.inflation[i]
        weight, whole = _powers(outcome, i)
        if student:
            surprise = square / parameters[VARIANCE]
            weight = gamma(rng, 0.5 * weight * (df + 1.0), 0.5 * (df + surprise))
        weights[i] = whole * max(weight, 1e-100) / outcome.inflation[i]  # a tiny shape can give 0
        shape, rate = shape + 0.5 * outcome.case_weights[i], rate + 0.5 * whole * weight * square
    precision = gamma(rng, shape, rate)
    parameters[VARIANCE] = 1.0 / precision
    for i in range(residuals.size):
        weights[i] *= precision


@helper
def _update_tails(rng: Generator, outcome: Outcome, residuals: Floats) -> None:
    """The degrees of freedom by Metropolis, with the gamma weights integrated out."""
    excess, density = outcome.parameters[DF] - 2.0, -math.inf
    for attempt in range(3):  # the first only scores the current value
        step = 0.0 if attempt == 0 else normal(rng) * math.exp(1.5 * (1.0 - attempt))
        candidate = excess * math.exp(step)
        df = candidate + 2.0
        constant = math.lgamma(0.5 * (df + 1.0)) - math.lgamma(0.5 * df) - 0.5 * math.log(df)
        proposed = 2.0 * math.log(candidate) - outcome.priors.df_rate * candidate
        for i in range(residuals.size):
            spread = df * outcome.parameters[VARIANCE] * outcome.inflation[i]
            surprise = 0.5 * (df + 1.0) * math.log(1.0 + residuals[i] * residuals[i] / spread)
            proposed += outcome.case_weights[i] * (constant - surprise)
        if accept(rng, proposed - density):
            excess, density = candidate, proposed
    outcome.parameters[DF] = excess + 2.0
