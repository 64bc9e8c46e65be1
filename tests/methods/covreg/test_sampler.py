"""Geweke's joint-distribution test, and a posterior with two modes whose weights are known."""

import numpy as np
import pandas as pd
import pytest
from geweke import paired_z_scores
from scipy import stats

import lifecourse as lc
from lifecourse.methods.covreg.cells import collapse
from lifecourse.methods.covreg.chain import TemperedChain, Tempering, strays
from lifecourse.methods.covreg.kernels.cell import Sizes
from lifecourse.methods.covreg.kernels.ladder import Ladder, advance
from lifecourse.methods.covreg.modes import Mode, find_modes
from lifecourse.methods.covreg.problem import as_target, build_problem, gather_subjects
from lifecourse.numerics.lanes import WIDTH

ROWS = np.array([0, 0, 0, 0, 1, 1, 1, 2])
RAW, BASIS = np.array([[1, 0.0], [1, 1], [1, 2]]), np.array([[1, -1], [0, 1.2]])
DESIGN = RAW @ BASIS
ROOT = np.array([[1, 0], [0.6, 0.8]])
DEGREES, RANK = 9, 2


def moments(position):
    scaled = position @ ROOT.T
    vectors = np.tensordot(DESIGN, scaled[2:6].reshape(2, RANK, 2), 1)
    return DESIGN @ scaled[:2], scaled[6:].T @ scaled[6:] + vectors.swapaxes(1, 2) @ vectors


def simulate(position, rng):
    means, covariances = moments(position)
    noise = np.linalg.cholesky(covariances)[ROWS] @ rng.normal(size=(len(ROWS), 2, 1))
    values = means[ROWS] + noise[..., 0]
    values[[0, 4], [1, 0]] = np.nan
    return values


def statistics(position, values):
    means, covariances = moments(position)
    variances = np.einsum("gii->gi", covariances)
    errors = np.nansum((values - means[ROWS]) ** 2 / variances[ROWS], axis=0)
    baseline, ties = position[6:].T @ position[6:], covariances[:, 0, 1] / variances.prod(1) ** 0.5
    sizes = [*means.ravel() ** 2, *variances.ravel(), *np.diag(baseline), *errors]
    return dict(enumerate([*np.log(sizes), *means.ravel(), *ties]))


def z_scores(rungs, degrees=DEGREES, rounds=2, runs=400, spoil=lambda cells: cells):
    """New data put the hot rungs out of balance, so they first run beside a spare cold one."""
    rng = np.random.default_rng(1)

    def ladder_at(position):
        positions = np.tile(position.reshape(-1, 1), rungs)
        heights = np.linspace(0, 1, rungs) ** 0.3
        tuning = np.full_like(positions, 0.2), np.full(rungs, 0.3)
        sizes = Sizes(*map(np.zeros, (2, RANK, 2 * RANK)))
        spare = np.zeros_like(positions), np.zeros(rungs)
        return Ladder(positions, 0.4**heights, 3 * heights, *tuning, *spare, 8.0, 2.0, sizes)

    def run():
        mixing = rng.normal(size=(DEGREES, 2))
        root = np.linalg.cholesky(np.linalg.inv(mixing.T @ mixing)).T
        position = np.vstack([rng.normal(size=(6, 2)) @ root, root])
        values = simulate(position, rng)
        start = statistics(position, values)
        for done in range(rounds):
            values = simulate(position, rng) if done else values
            cells = spoil(collapse(ROWS, values))
            target = as_target(cells, [RAW, RAW], [BASIS, BASIS], ROOT, RANK, degrees)
            ladder = ladder_at(position)
            advance(rng, target, ladder, 16 * (rungs > 1), 0.0)
            ladder.positions[:, 0] = position.ravel()
            advance(rng, target, ladder, 6, 0.0)
            position = ladder.positions[:, 0].reshape(position.shape)
        return start, statistics(position, values)

    return paired_z_scores(run, runs)


@pytest.mark.parametrize("rungs", [1, WIDTH])
def test_sweeps_keep_the_joint_distribution(rungs):
    assert z_scores(rungs).abs().max() < 3.7


def test_the_test_sees_a_broken_prior():
    assert z_scores(1, degrees=DEGREES + 2, runs=300).abs().max() > 5


def test_the_test_sees_a_broken_likelihood():
    def spoil(cells):
        return cells._replace(scatter=cells.scatter / 2)

    assert z_scores(1, runs=700, spoil=spoil).abs().max() > 5


def two_modes(each):
    x = np.repeat([-1, 0, 1], [each, 6, each])
    scores = np.concatenate([stats.norm.ppf((np.arange(n) + 0.5) / n) for n in (each, 6, each)])
    return pd.DataFrame({"x": x, "y": np.where(x == 0, 1.6, 3.0) * scores})


def test_tempering_gives_separate_modes_their_true_weights():
    """Large variances at x = -1 and 1 fit a b that keeps its sign, or one that changes it.

    The few people at 0 cannot say which. With one outcome the posterior can be integrated.
    """
    table = two_modes(200)
    x = table["x"]
    fit = lc.CovarianceRegression(["y"], "1", covariance="x").fit(table, seed=1, progress=False)
    assert fit.converged

    # By quadrature over A and the two loadings; the mean is integrated exactly.
    scale, squares = table["y"].var(), (table["y"] ** 2).groupby(x).agg(["sum", "size"])
    a, b0, b1 = np.ix_(np.geomspace(0.1, 14, 150), *[np.linspace(-4, 4, 161)] * 2)
    log_weight = -3 * np.log(a) - (scale + b0**2 + (x**2).mean() * b1**2) / (2 * a)
    precision = 1 / a
    for at, (total, n) in squares.iterrows():
        variance = a + (b0 + b1 * at) ** 2
        log_weight = log_weight - (n * np.log(variance) + total / variance) / 2
        precision = precision + n / variance
    weight = np.exp(log_weight - log_weight.max()) / np.sqrt(precision)
    low = ((a + b0**2 < 5) * weight).sum() / weight.sum()
    middle = fit.labelled_draws()["variances"].sel(group="x 0")
    assert 0.2 < low < 0.8
    assert fit.facts["temperatures"] > 1
    assert float((middle < 5).mean()) == pytest.approx(low, abs=0.06)


def test_a_ladder_crosses_between_modes_that_many_people_hold_apart():
    """Neither mode fits much better than a constant variance, which is no guide to the heat."""
    model = lc.CovarianceRegression(["y"], "1", covariance="x")
    problem = build_problem(model, gather_subjects(model, two_modes(3_000)), 1)[1]
    modes, shares = find_modes(problem, np.random.default_rng(1), 1.0).modes, []
    tempering, middle = Tempering.for_modes(problem, modes), problem.cells.people.argmin()
    for mode in modes:
        chain = TemperedChain(problem, tempering, [mode], np.random.default_rng(1))
        positions = [chain.draw(done < 100)["position"] for done in range(1_100)][100:]
        shares.append(np.mean([problem.covariances(each)[middle] < 0.55 for each in positions]))
    assert len(shares) == 2
    assert shares == pytest.approx([0.615] * 2, abs=0.12)  # by quadrature, as above


def test_the_ladder_keeps_the_baseline_from_shrinking_as_it_heats():
    """Or a plateau, where the baseline is large, would be missing from its middle rungs."""
    model = lc.CovarianceRegression(["log(acr)", "dbp"], "sex + age_group + region")
    subjects = gather_subjects(model, lc.simulate.heterogeneous_groups(seed=1).table)
    problem, rng = build_problem(model, subjects, 1)[1], np.random.default_rng(1)
    modes = find_modes(problem, rng, 1.0).modes[:1]
    chain, sizes = TemperedChain(problem, Tempering.for_modes(problem, modes), modes, rng), []
    for done in range(60):
        chain.draw(done < 30)
        roots = chain.ladder.positions.T.reshape(WIDTH, *problem.shape)[:, -2:]
        sizes.append(np.linalg.slogdet(roots)[1])
    sizes = np.mean(sizes[30:], axis=0)
    assert sizes[8:20].mean() > sizes[0]


def test_a_pilot_chain_strays_only_from_a_point_that_is_not_where_the_posterior_is():
    model = lc.CovarianceRegression(["log(acr)", "dbp"], "sex + age_group")
    subjects = gather_subjects(model, lc.simulate.heterogeneous_groups(5_000, seed=1).table)
    problem, rng = build_problem(model, subjects, 1)[1], np.random.default_rng(1)
    best = find_modes(problem, rng, 1.0).modes[0]
    assert not strays(problem, best, rng)
    assert strays(problem, Mode(best.height, 1.3 * best.position), rng)
