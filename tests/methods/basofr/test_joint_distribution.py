"""The chain on a small regression, with one spline of seven coefficients."""

import numpy as np
import pytest
from basofr_joint import working_on
from geweke import z_scores_of_chain
from scipy.special import expit

from lifecourse.methods.basofr import chain as chains
from lifecourse.methods.basofr.chain import FunctionalChain
from lifecourse.methods.basofr.kernels.sweep import Priors

TIGHT = Priors(noise_shape=4.0, noise_rate=3.0, group_shape=4.0, group_rate=2.0)
GROUPS = {
    "dynamic-horseshoe": [-1, 1, 2, -1, -1, -1, -1, -1, 2],
    "p-spline": [-1, -1, 2, 3, 3, 3, 3, 3, 2],
    "local-p-spline": [-1, 1, 2, 3, 4, 5, 6, 7, 2],
}
LIMIT = 4.0  # among some 250 statistics in all, chance exceeds this about 1 time in 60


def z_variable(rng, size=None):
    return np.log(rng.standard_cauchy(size) ** 2)


def z_scores(prior, binary, priors=TIGHT, persistence=(10, 2), level_shift=0.0, runs=2500):
    rng = np.random.default_rng(0)
    groups, dynamic = np.array(GROUPS[prior]), prior == "dynamic-horseshoe"
    rows = rng.normal(size=(12, 9)) * np.where(np.arange(9) > 2, 0.3, 1)
    blocks = np.array([[3, 8]] * dynamic, int).reshape(-1, 2)
    fixed = np.ones(9)
    working = working_on(rows, rng.random(12), binary, priors, fixed, groups, blocks)
    chain = FunctionalChain(working, rng)
    state = chain.state

    def draw_parameters():
        shared = rng.gamma(TIGHT.group_shape, 1 / TIGHT.group_rate, 9)
        state.precision[:] = np.where(groups < 0, fixed, shared[groups])
        if dynamic:
            level, phi, deviation = z_variable(rng) + level_shift, 2 * rng.beta(*persistence) - 1, 0
            for k in range(3, 8):
                deviation = phi * deviation + z_variable(rng)
                state.log_variances[k] = level + deviation
            state.processes[0] = level, phi
            state.precision[3:8] = np.exp(-state.log_variances[3:8])
        state.coefficients[:] = rng.normal(size=9) / np.sqrt(state.precision)
        state.noise[0] = 1.0 if binary else TIGHT.noise_rate / rng.gamma(TIGHT.noise_shape)

    def draw_data():
        mean = rows @ state.coefficients
        y = rng.normal(mean, np.sqrt(state.noise[0]))
        if binary:
            y = chain.outcome.values[:] = (rng.random(12) < expit(mean)) * 1.0
        chain.working = working_on(rows, y, binary, priors, fixed, groups, blocks)

    def statistics():
        standard = state.coefficients * np.sqrt(state.precision)
        residuals = chain.working.likelihood.response.values - np.tanh(rows @ state.coefficients)
        values = [np.tanh(state.coefficients) ** 2, standard, standard**2, np.log(state.precision)]
        values += [np.log(state.noise), state.processes.ravel(), np.abs(state.processes.ravel())]
        values += [np.abs(np.diff(state.log_variances[3:8])), [np.tanh(residuals**2).mean()]]
        return dict(enumerate(np.concatenate(values)))

    def draw_moderate_parameters():
        # Past this, rounding in the Gram matrix swamps the noise.
        while draw_parameters() or state.log_variances.max() > 22:
            pass

    return z_scores_of_chain(chain, draw_moderate_parameters, draw_data, statistics, runs).abs()


@pytest.fixture(autouse=True)
def short_draws(monkeypatch):
    monkeypatch.setattr(chains, "SWEEPS", 2)


@pytest.mark.parametrize(
    ("prior", "binary"), [*((prior, False) for prior in GROUPS), ("dynamic-horseshoe", True)]
)
def test_sampler_keeps_the_joint_distribution(prior, binary):
    assert z_scores(prior, binary).max() < LIMIT


@pytest.mark.parametrize(
    "fault",
    [
        {"priors": TIGHT._replace(noise_shape=5.0)},
        {"priors": TIGHT._replace(group_rate=2.6)},
        {"persistence": (8, 3)},
        {"level_shift": -2.0},
    ],
)
def test_one_wrong_conditional_is_caught(fault):
    assert z_scores("dynamic-horseshoe", False, runs=800, **fault).max() > LIMIT
