"""The Gaussian working model, under the plainest regression sampler."""

import numpy as np
import pytest
from geweke import z_scores_of_chain
from scipy import stats
from scipy.special import expit, softmax

from lifecourse.regression.augmentation import (
    BASELINE,
    CLUSTER_SD,
    DF,
    DISPERSION,
    VARIANCE,
    OutcomePriors,
    new_outcome,
    update_outcome,
    whiten,
)
from lifecourse.regression.baseline import Baseline

TIGHT = OutcomePriors(cluster_scale=0.6, dispersion_rate=2.0, baseline_sd=0.7)
SLOPE_SD, SUBJECTS, LIMIT = 0.5, 16, 4.0
BASE = Baseline([0.0, 1.0, 2.0, 4.0], [0.3, 0.5, 0.6], 0.0)
NO_CLUSTERS = np.zeros(0, int)


class Chain:
    def __init__(self, rng, outcome, design):
        self.rng, self.outcome, self.design = rng, outcome, design
        self.slopes = np.zeros(design.shape[1])

    def draw(self, tuning=False):
        rows = np.vstack([self.design.T, self.outcome.response])
        whiten(self.outcome, rows)
        covariance = np.linalg.inv(rows[:-1] @ rows[:-1].T + np.eye(len(rows) - 1) / SLOPE_SD**2)
        noise = np.linalg.cholesky(covariance) @ self.rng.normal(size=self.slopes.size)
        self.slopes = covariance @ rows[:-1] @ rows[-1] + noise
        update_outcome(self.rng, self.outcome, self.design @ self.slopes)
        return self.slopes


class RenewedChain(Chain):
    """New data need new working weights, drawn given the cluster intercepts that made them."""

    def draw(self, tuning=False):
        outcome = self.outcome
        fitted = self.design @ self.slopes + outcome.intercepts[outcome.cluster]
        update_outcome(self.rng, outcome._replace(cluster=NO_CLUSTERS), fitted)
        super().draw()


def z_scores(family, level, priors=TIGHT, inflation=1.0, runs=1200):
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(SUBJECTS), rng.normal(size=SUBJECTS)])
    cluster, offset = np.arange(SUBJECTS) // 4, level + rng.normal(0, 0.3, SUBJECTS)
    entry, limit, ones = rng.uniform(0, 1.5, SUBJECTS), rng.uniform(2, 5, SUBJECTS), design[:, 0]
    shares = np.array([0.2, 0.5, 0.3])
    at_risk = BASE.at_risk(entry, limit, 0 * ones, ones)._replace(shares=shares)
    outcome = new_outcome(family, np.zeros(SUBJECTS), cluster, priors, 1.0, offset, at_risk)
    outcome.inflation[::2] = inflation
    outcome.usual[:] = *np.exp(offset + 0.5), np.inf  # which holds them still
    chain, own = RenewedChain(rng, outcome, design), outcome.parameters[BASELINE:]

    def draw_parameters():
        chain.slopes = rng.normal(0, SLOPE_SD, 2)
        outcome.parameters[CLUSTER_SD] = abs(rng.normal(0, TIGHT.cluster_scale))
        outcome.intercepts[:] = rng.normal(0, outcome.parameters[CLUSTER_SD], 4)
        own[:] = rng.exponential(1 / TIGHT.dispersion_rate) ** 2 + 1e-8
        if family == "survival":
            free = rng.normal(0, TIGHT.baseline_sd, 3)
            own[:] = free - shares * (shares @ free) / (shares @ shares)

    def means():
        extra = outcome.inflation - 1
        return np.exp(design @ chain.slopes + outcome.intercepts[cluster] + offset + extra / 2)

    def draw_data():
        if family == "count":
            size = 1 / ((1 + own[0]) * np.exp(outcome.inflation - 1) - 1)
            outcome.values[:] = rng.poisson(rng.gamma(size, means() / size))
            return
        knots = np.array([0.0, 1.0, 2.0, 4.0, 6.0])
        totals = np.r_[0, (np.exp(own) * BASE.masses)[[0, 1, 2, 2]].cumsum()]
        target = np.interp(entry, knots, totals) + rng.exponential(size=SUBJECTS) / means()
        times = np.interp(target, totals, knots)
        outcome.values[:] = times < limit
        drawn = BASE.at_risk(entry, np.minimum(times, limit), outcome.values, ones)
        at_risk.spans[:], at_risk.events[:] = drawn.spans, drawn.events

    def statistics():
        sd, misfit = outcome.parameters[CLUSTER_SD], np.log((outcome.values + 0.5) / means())
        values = [chain.slopes, chain.slopes**2, np.abs(own) ** 0.5, np.tanh(own), [sd]]
        values += [outcome.intercepts / sd, [np.mean((outcome.intercepts / sd) ** 2)]]
        return dict(enumerate(np.concatenate([*values, [np.tanh(misfit**2 / 4).mean()]])))

    return z_scores_of_chain(chain, draw_parameters, draw_data, statistics, runs).abs()


@pytest.mark.parametrize(
    ("family", "level", "inflation"),
    [
        ("count", -2.0, 1.0),
        ("count", 1.0, 1.4),
        ("count", 6.0, 1.0),
        ("survival", -1.5, 1.0),
        ("survival", 0.5, 1.4),
    ],
)
def test_sampler_keeps_the_joint_distribution(family, level, inflation):
    assert z_scores(family, level, inflation=inflation).max() < LIMIT


@pytest.mark.parametrize(
    ("family", "fault"),
    [
        ("count", {"dispersion_rate": 1.2}),
        ("survival", {"baseline_sd": 1.0}),
        ("survival", {"cluster_scale": 0.9}),
    ],
)
def test_one_wrong_conditional_is_caught(family, fault):
    assert z_scores(family, 0.0, TIGHT._replace(**fault), runs=500).max() > LIMIT


@pytest.mark.parametrize("family", ["gaussian", "student", "binary", "count", "survival"])
def test_case_weights_are_powers_of_the_likelihood(family):
    """Against quadrature over the slope and the family's own parameters."""
    rng = np.random.default_rng(1)
    x, powers, offset = rng.normal(size=40), rng.gamma(1, 0.7, 40), rng.normal(0, 0.5, 40)
    slope = np.linspace(-2, 2, 81)[:, None, None, None]
    scale = np.geomspace(1e-3, 30, 50)[:, None, None]  # each prior below is of its log
    df, priors = 2 + np.geomspace(0.05, 150, 16)[:, None], OutcomePriors()
    times = rng.exponential(np.exp(-0.6 * x - offset))
    events, single = (times < 1) * 1.0, Baseline([0.0, 1.0], [1.0], 0.0)
    at_risk = single.at_risk(0 * x, times.clip(max=1), events, powers)
    linear, prior, own = slope * x + offset, 0 * scale, VARIANCE
    if family == "binary":
        y = (rng.random(40) < expit(x)) * 1.0
        terms = stats.bernoulli.logpmf(y, expit(linear))
    elif family == "count":
        y, own = rng.poisson(rng.gamma(2, np.exp(0.6 * x + offset) / 2)) * 1.0, DISPERSION
        terms = stats.nbinom.logpmf(y, 1 / scale, 1 / (1 + scale * np.exp(linear)))
        prior = 0.5 * np.log(scale) - np.sqrt(scale)
    elif family == "survival":
        y, terms = events, events * linear - np.exp(linear) * times.clip(max=1)
    else:
        y, prior = 0.6 * x + rng.standard_t(4, 40), -np.log(scale) - 1 / scale
        noise = stats.norm if family == "gaussian" else stats.t(df)
        terms = noise.logpdf((y - slope * x) / scale**0.5) - 0.5 * np.log(scale)
        prior = prior + 2 * np.log(df - 2) - priors.df_rate * (df - 2)
    exact = softmax((terms @ powers)[..., None] + prior - 0.5 * (slope / SLOPE_SD) ** 2)
    outcome = new_outcome(family, y, NO_CLUSTERS, priors, powers, offset, at_risk)
    chain = Chain(rng, outcome, x[:, None])
    draws = np.array([[chain.draw()[0], *outcome.parameters] for _ in range(6100)])[100:]
    checks = [(draws[:, 0], slope), (draws[:, 0] ** 2, slope**2)]
    if family not in ("binary", "survival"):
        checks.append((draws[:, 1 + own] ** 0.5, scale**0.5))
    if family == "student":
        checks.append((np.log(draws[:, 1 + DF]), np.log(df)))
    for drawn, values in checks:
        batches = drawn.reshape(40, -1).mean(axis=1)
        assert abs(batches.mean() - (exact * values).sum()) < LIMIT * stats.sem(batches)
