"""Geweke's test of the default chain, on two small curves."""

import numpy as np
import pandas as pd
import pytest
from basofr_joint import working_on
from geweke import z_scores_of_chain
from scipy.special import expit

import lifecourse as lc
from lifecourse.methods.basofr.chain import FunctionalChain
from lifecourse.methods.basofr.kernels.atoms import (
    AT_ENDS,
    BOX_CHANCES,
    BOXES,
    BUMP_CHANCES,
    BUMP_REACH,
    BUMP_WIDTH,
    WIDTHS,
    Axis,
)
from lifecourse.methods.basofr.kernels.curves import CurvePrior
from lifecourse.methods.basofr.kernels.sweep import Priors
from lifecourse.regression.single_effects import OFF

NOISE = Priors(noise_shape=4.0, noise_rate=3.0)
PEAKS, BORDERS = np.linspace(0, 1, 4), np.array([0.2, 0.45, 0.6, 0.8])
COVARIANCES = np.array([np.exp(-np.abs(PEAKS - PEAKS[:, None]) / length) for length in (0.2, 2)])
COVARIANCES /= np.linalg.det(COVARIANCES)[:, None, None] ** (1 / 4)
ROOTS, UNITS = np.linalg.cholesky(COVARIANCES), np.linspace(1.5, 0.6, 10).reshape(2, 5)
PRIOR = CurvePrior(
    Axis(2, PEAKS, BORDERS, UNITS),
    slabs=np.array([0.5, 2.0]),
    odds=np.array([1.0, 2.5, 0.8, 0.3, 0.0]),
    precisions=np.linalg.inv(COVARIANCES),
    log_units=np.array([[0.0, -0.5], [0.3, 0.0]]),
    least=-3.0,
    most=0.0,
    decline=0.5,
)
COUNTS = np.cumprod(np.r_[1, PRIOR.odds[:-1]])
WIDTH = 2 + 2 * (4 + 5)
LIMIT = 4.0  # among some 140 statistics in all, chance exceeds this about 1 time in 100


def atom(curve, shape, centre, width):
    curve, width = int(2 * curve), np.interp(width, np.linspace(0, 1, 6), WIDTHS)
    start, end = np.searchsorted(BORDERS, [centre - width / 2, centre + width / 2])
    splines, totals = np.zeros((2, 4)), np.zeros((2, 6))
    if shape < BOXES:
        totals[curve, [start, end + 1]] = -1, 1
    else:
        at_end, heavy = divmod(np.interp(shape, [BOXES, 1 - AT_ENDS * (1 - BOXES), 1], range(3)), 1)
        centre = round(centre) if at_end else centre
        distances = (PEAKS - centre) / (width / BUMP_WIDTH + 0.1)
        light, tailed = (1 + distances**2 / 128) ** -64, (1 + distances**2 / 6) ** -4
        splines[curve] = np.where(abs(distances) < BUMP_REACH, light + heavy * (tailed - light), 0)
    return UNITS[curve, end - start] * np.concatenate([[0, 0], *splines, *totals[:, 1:]])


def z_scores(binary, runs=2000, **wrong):
    rng = np.random.default_rng(0)
    rows, no_blocks = rng.normal(size=(12, WIDTH)), np.zeros((0, 2), int)
    fixed = np.ones(2), np.full(2, -1), no_blocks
    working = working_on(rows, rng.random(12), binary, NOISE, *fixed)
    chain = FunctionalChain(working, rng, PRIOR._replace(**wrong))
    curves, values, noise = chain.curves, chain.coefficients, chain.state.noise

    def draw_parameters():
        curves.kernels[:] = rng.integers(2, size=2)
        curves.log_scales[:] = PRIOR.least + rng.exponential(1 / PRIOR.decline, 2) % -PRIOR.least
        curves.places[:] = rng.random(curves.places.shape)
        bump, part = divmod(rng.choice(10, 8, p=BOX_CHANCES + BUMP_CHANCES), 5)
        curves.places[:, 1] = np.where(bump, rng.uniform(BOXES, 1, 8), rng.uniform(0, BOXES, 8))
        curves.places[:, 3] = (part + rng.random(8)) / 5
        owners = np.repeat([0, 1], rng.choice(5, 2, p=COUNTS / COUNTS.sum()))
        on = rng.permutation(8) < owners.size
        curves.places[on, 0] = (rng.permutation(owners) + rng.random(owners.size)) / 2
        curves.slabs[:] = np.where(on, rng.integers(2, size=on.size), OFF)
        sd = np.exp(curves.log_scales + PRIOR.log_units[[0, 1], curves.kernels])
        splines = sd[:, None, None] * ROOTS[curves.kernels] @ rng.normal(size=(2, 4, 1))
        values[:] = np.concatenate([rng.normal(size=2), splines.ravel(), np.zeros(10)])
        for place, slab in zip(curves.places[on], curves.slabs[on], strict=True):
            values[:] += rng.normal(0, PRIOR.slabs[slab]) * atom(*place)
        noise[0] = 1.0 if binary else NOISE.noise_rate / rng.gamma(NOISE.noise_shape)

    def draw_data():
        y = rng.normal(rows @ values, np.sqrt(noise[0]))
        if binary:
            y = chain.outcome.values[:] = (rng.random(12) < expit(rows @ values)) * 1.0
        chain.working = working_on(rows, y, binary, NOISE, *fixed)

    def statistics():
        on, misfit = curves.slabs != OFF, chain.working.likelihood.response.values - rows @ values
        places = curves.places[on] - 0.5
        found = [np.tanh(values), np.tanh(values) ** 2, curves.kernels, curves.log_scales]
        found += [(curves.log_scales + 1.5) ** 2, places.sum(axis=0), (places**2).sum(axis=0)]
        found += [[on.sum(), (curves.slabs == 1).sum(), np.tanh(misfit**2).mean()], np.log(noise)]
        return dict(enumerate(np.concatenate(found)))

    return z_scores_of_chain(chain, draw_parameters, draw_data, statistics, runs).abs()


@pytest.mark.parametrize("binary", [False, True])
def test_sampler_keeps_the_joint_distribution(binary):
    assert z_scores(binary).max() < LIMIT


@pytest.mark.parametrize(
    "wrong",
    [
        {"odds": np.array([1.0, 1.0, 0.8, 0.3, 0.0])},
        {"decline": 0.0},
        {"slabs": np.array([0.5, 4.0])},
        {"precisions": PRIOR.precisions * np.array([1, 1.4])[:, None, None]},
    ],
)
def test_one_wrong_conditional_is_caught(wrong):
    assert z_scores(False, runs=500, **wrong).max() > LIMIT


@pytest.mark.parametrize("seed", range(3))
def test_chains_agree_on_sharp_windows_that_other_boxes_could_spell(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(1000, 30))
    y = x[:, 4:9].sum(axis=1) - x[:, 18:23].sum(axis=1) + rng.normal(size=1000)
    table = pd.DataFrame(x).add_prefix("x_t").assign(y=y)
    cohort = lc.Cohort.from_wide(table, "{exposure}_t{time}")
    fit = lc.BASOFR("y ~ 1").fit(cohort, seed=seed, cores=1, draws=400)
    assert fit.diagnostics()["r_hat"].max() < 1.05
