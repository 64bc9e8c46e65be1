"""The cheaper forms of the data say exactly what the subjects do."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.methods.lowfr.condensing import condense
from lifecourse.methods.lowfr.fitting import QuadraticSampler
from lifecourse.methods.lowfr.kernels.gaps import (
    each_group,
    expect,
    find_gaps,
    redraw,
)
from lifecourse.methods.lowfr.kernels.pooling import pooled, spread_out
from lifecourse.methods.lowfr.problem import build_problem
from lifecourse.methods.lowfr.regressors import prepare_regressors
from lifecourse.numerics.jit import kernel
from lifecourse.numerics.linalg import transposed_times

PATTERN = "{exposure}_t{time}"

pytestmark = pytest.mark.filterwarnings("ignore::lifecourse.ConvergenceWarning")
compiled_pooled = kernel(pooled)


def study(subjects, times=2):
    rng = np.random.default_rng(times)
    x = rng.normal(size=(subjects, 2, times)) + rng.normal(size=(subjects, 1, 1))
    y = x[:, 0, 0] + 0.3 * x[:, 0, 0] * x[:, 1, 1] + rng.normal(size=subjects)
    table = pd.DataFrame(
        x.reshape(subjects, -1), columns=[f"{e}_t{t}" for e in "ab" for t in range(times)]
    )
    return table.assign(y=y, sex=np.arange(subjects) % 2, w=rng.uniform(1, 3, subjects))


@pytest.mark.parametrize("form", ["as measured", "expanded", "compressed"])
@pytest.mark.parametrize(("times", "splines"), [(2, 0), (5, 3)])
def test_every_form_has_the_subjects_sum_of_squares(form, times, splines):
    table, rng = study(90, times), np.random.default_rng(0)
    table.loc[:20, "a_t1"] = table.loc[10:40, "b_t0"] = np.nan
    cohort = lc.Cohort.from_wide(table, PATTERN).with_detection_limits({"b": -1.5})
    model = lc.LowFR("y ~ sex", modifiers="sex", case_weights="w", time_splines=splines)
    problem, inflation = build_problem(model, cohort), rng.uniform(1, 2, 90)
    smoother, weights = problem.layout.smoother, problem.likelihood.response.weights / inflation
    coefficients, slopes = rng.normal(size=2), rng.normal(size=(2, len(smoother))) @ smoother
    gamma = smoother.T @ rng.normal(size=(len(smoother),) * 2) @ smoother

    def linear(covariates, modifiers, x):
        return coefficients @ covariates + (slopes @ x.T * modifiers).sum(axis=0)

    x = problem.moments[:90]
    means = linear(problem.covariates, problem.modifiers, x) + (x @ gamma * x).sum(axis=1)
    for members, root in each_group(problem.gaps, problem.moments):
        means[members] += np.trace(root @ gamma @ root.T)

    cells, _, pooling, covariates, modifiers, response = prepare_regressors(
        problem, inflation, form
    )
    moments = cells.T
    values = (moments @ gamma * moments).sum(axis=1)
    for forms in (1, 12):  # by loops, and by BLAS
        curve = compiled_pooled(pooling, np.tile(values, (forms, 1)))[-1]
        found = linear(covariates, modifiers, moments[: curve.size]) + curve
        squares = (
            weights @ (problem.outcome - found) ** 2
            if response is None
            else np.sum((response - found) ** 2)
        )
        assert squares == pytest.approx(weights @ (problem.outcome - means) ** 2, rel=1e-9)
    pull = rng.normal(size=curve.size)
    assert spread_out(pooling, pull, values.size) @ values == pytest.approx(pull @ curve)


@kernel
def scatter_redrawn(rng, gaps, precision, x):
    redraw(rng, gaps, precision, x)
    return transposed_times(x, x)


def test_condensed_exposures_have_the_subjects_scatter():
    rng, covariance = np.random.default_rng(0), 0.5 + 0.5 * np.eye(3)
    readings, precision = (
        rng.multivariate_normal(np.zeros(3), covariance, 60),
        np.linalg.inv(covariance),
    )
    readings[:30, 1:] = readings[30:32, 0] = np.nan
    below = np.zeros(readings.shape, bool)
    below[[0, 40], 0] = True
    gaps = find_gaps(readings, below)
    whole = gaps, expect(gaps, precision)[:60].copy()
    scatters = []
    for each, x in (whole, condense(*whole)):
        scatters.append([scatter_redrawn(rng, each, precision, x) for _ in range(600)])
    assert len(x) < 15
    (mean, condensed_mean), (sd, condensed_sd) = np.mean(scatters, axis=1), np.std(scatters, axis=1)
    assert (np.abs(mean - condensed_mean) < 4 * sd * (2 / 600) ** 0.5).all()
    assert condensed_sd == pytest.approx(sd, rel=0.15)


@pytest.mark.parametrize("missed", [0, 1_000])
def test_a_compressed_fit_agrees_with_one_on_the_subjects(missed):
    table = study(4_000)
    table.loc[table.index < missed, ["a_t0", "b_t0"]] = np.nan
    cohort, model = lc.Cohort.from_wide(table, PATTERN), lc.LowFR("y ~ 1")
    assert QuadraticSampler(build_problem(model, cohort)).shared.pooling.observations == 16
    settings = {"seed": 1, "chains": 2, "draws": 300, "cores": 1, "progress": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lifecourse.methods.lowfr.regressors.MAX_MATRIX", 0)
        plain = model.fit(cohort, **settings)
    compressed = model.fit(cohort, **settings)
    for name, rows in (
        ("main_effects", [0]),
        ("interactions", [3]),
        ("parameters", [0, 1 + bool(missed)]),
    ):
        ours, theirs = (fit.table(name).iloc[rows] for fit in (compressed, plain))
        assert ((ours["estimate"] - theirs["estimate"]).abs() < 0.3 * theirs["sd"]).all()
        assert ours["sd"].to_numpy() == pytest.approx(theirs["sd"].to_numpy(), rel=0.2)
