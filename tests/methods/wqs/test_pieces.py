"""The solvers, scores and statistics, each against a plain calculation."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import minimize, nnls
from scipy.special import expit
from scipy.stats import multivariate_normal

import lifecourse as lc
from lifecourse.methods.wqs.curves.mixed import holm, mixed_curve
from lifecourse.methods.wqs.ensemble import Ensemble
from lifecourse.methods.wqs.nnls import solve_exactly, solve_many
from lifecourse.methods.wqs.opposition import CLEAR, opposed
from lifecourse.methods.wqs.single.fitting import out_of_bag
from lifecourse.methods.wqs.single.problem import build_problem
from lifecourse.methods.wqs.single.resample_weights import fit_weights
from lifecourse.methods.wqs.slopes import adjust, jackknifed
from lifecourse.methods.wqs.weights import describe_weights
from lifecourse.regression import permutation, quantiles
from lifecourse.regression.families import FAMILIES, Response
from lifecourse.regression.glm import decompose, regress
from lifecourse.regression.shares import Slopes, share_bounds
from lifecourse.regression.variance import SampleDesign

SEEDS = st.integers(0, 2**32 - 1)
NAMES = [f"x{j + 1}" for j in range(5)]


@given(SEEDS, st.integers(5, 60), st.integers(1, 25), st.floats(0, 0.95))
def test_both_solvers_match_scipy(seed, rows, columns, correlation):
    rng = np.random.default_rng(seed)
    design = np.sqrt(1 - correlation) * rng.normal(size=(rows, columns))
    design += np.sqrt(correlation) * rng.normal(size=(rows, 1))
    design[:, 1:2] = 0
    outcomes = rng.normal(size=(rows, 150))
    gram, products = (design.T @ design)[None], (design.T @ outcomes)[None]
    expected = np.column_stack([nnls(design, y, maxiter=1000)[0] for y in outcomes.T])
    exact = solve_exactly(gram, products)[0]
    quick = solve_many(gram.astype(np.float32), products.astype(np.float32))[0]
    assert min(exact.min(), quick.min()) >= 0
    np.testing.assert_allclose(design @ exact, design @ expected, atol=1e-6)
    if rows > columns + 3:
        np.testing.assert_allclose(exact, expected, atol=1e-7)
    assert np.linalg.norm(design @ (quick - exact)) < 0.03 * np.linalg.norm(outcomes)


def scored(column, count):
    values = np.array(column, float)[:, None]
    return quantiles.score(values, quantiles.cut_points(values, count))[:, 0]


@given(st.lists(st.integers(-3, 6), min_size=12, max_size=60), st.integers(2, 12))
def test_scores_keep_order_and_ties_and_never_collapse(column, count):
    assume(len(set(column)) > 1)
    scores, values = scored(column, count), np.array(column)
    assert scores.min() == 0 < scores.max() < count
    assert (np.diff(scores[values.argsort()]) >= 0).all()
    assert len(set(zip(column, scores, strict=True))) == len(set(column))
    np.testing.assert_array_equal(scores, scored(0.1 * np.exp(values), count))


def test_cut_points_are_the_usual_quantiles():
    values = np.random.default_rng(0).normal(size=(101, 1))
    expected = np.quantile(values, np.arange(1, 7) / 7)
    np.testing.assert_allclose(quantiles.cut_points(values, 7)[0], expected)


@given(SEEDS, st.integers(2, 10))
def test_weighted_cut_points_share_out_the_weight(seed, count):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(400, 1))
    weights = rng.uniform(0.5, 1, 400) * np.where(values[:, 0] > 0, 5, 1)
    cuts = quantiles.cut_points(values, count, weights)
    shares = weights @ (values <= cuts) / weights.sum()
    assert np.abs(shares - np.arange(1, count) / count).max() <= weights.max() / weights.sum()
    equal = quantiles.cut_points(values, count, np.full(400, 0.1))
    np.testing.assert_allclose(equal, quantiles.cut_points(values, count))


@pytest.mark.parametrize("floor", [0, -np.inf])
def test_a_tied_floor_has_its_own_bin(floor):
    scores = scored([floor] * 80 + list(range(1, 21)), 10)
    assert scores.tolist() == [0] * 80 + [8] * 10 + [9] * 10


def test_a_detect_at_the_limit_is_above_the_non_detects():
    assert scored([-np.inf] * 8 + [2, 2], 10).tolist() == [0] * 8 + [9, 9]


def test_influence_is_the_change_on_leaving_a_subject_out():
    rng = np.random.default_rng(1)
    covariates, (x, y) = np.c_[np.ones(20), rng.normal(size=20)], rng.normal(size=(2, 20))
    design, basis = np.c_[covariates, x], decompose(covariates)[0]
    slope, influence = jackknifed(adjust(x[None], basis), adjust(y[None], basis), basis)
    without = [np.linalg.lstsq(np.delete(design, i, 0), np.delete(y, i))[0][-1] for i in range(20)]
    np.testing.assert_allclose(slope - influence[0], without)
    found = regress(unweighted("gaussian", y), design)
    assert found.covariance[-1, -1] == pytest.approx((influence**2).sum())


def unweighted(family, outcome):
    return Response(FAMILIES[family], 1.0 * outcome, np.ones(outcome.size))


def test_a_two_by_two_table_gives_its_odds_ratio_and_error():
    counts = np.array([30, 10, 15, 25])
    design = np.repeat([[1.0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 0]], counts, axis=0)
    found = regress(unweighted("binary", np.repeat([0, 1, 0, 1], counts)), design, "model")
    assert found.coefficients[1] == pytest.approx(np.log(5))
    assert found.covariance[1, 1] == pytest.approx((1 / counts).sum(), rel=1e-3)
    assert found.estimable.tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("family", "odds"), [("binary", 0.5 / 20.5 / (10.5 / 30.5)), ("count", 0.5 / 20 / (10.5 / 40))]
)
@pytest.mark.parametrize("errors", ["jackknife", "model"])
def test_a_level_without_events_gains_half_of_one(family, odds, errors):
    design = np.repeat([[1.0, 0], [1, 0], [1, 1]], [30, 10, 20], axis=0)
    found = regress(unweighted(family, np.repeat([0, 1, 0], [30, 10, 20])), design, errors)
    assert found.coefficients[1] == pytest.approx(np.log(odds), abs=0.01)
    assert found.covariance[1, 1] > 1
    assert (found.unbounded.tolist(), found.separated.sum()) == ([0, -1], 20)


@given(SEEDS, st.integers(12, 200), st.floats(0, 6))
def test_separation_is_found_just_when_a_line_divides_the_outcomes(seed, size, slope):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=size)
    y = rng.random(size) < expit(slope * x - 1)
    assume(0 < y.sum() < size)
    divided = x[y].min() > x[~y].max() or x[y].max() < x[~y].min()
    found = regress(unweighted("binary", y), np.c_[np.ones(size), 1000 * x + 50])
    assert found.separated.any() == found.unbounded[1].astype(bool) == divided


@given(SEEDS, st.integers(2, 6))
def test_a_shares_bounds_are_where_its_test_starts_to_reject(seed, size):
    rng = np.random.default_rng(seed)
    values, errors = rng.uniform(0, 1, size), rng.normal(0, 0.05, (20, size))
    lower, upper = share_bounds(Slopes(values, errors, np.zeros(size, bool), 1e9), 0.95)
    grid = np.linspace(0, 1, 2001)
    contrasts = np.eye(size)[0] - grid[:, None]
    t = contrasts @ values / np.linalg.norm(contrasts @ errors.T, axis=1)
    kept = grid[np.abs(t) <= 1.95996]
    assert lower[0] == pytest.approx(kept.min(), abs=1e-3)
    assert values[0] / values.sum() <= upper[0]
    if (values[1:] < 3.9 * np.linalg.norm(errors, axis=0)[1:]).all():
        assert upper[0] >= kept.max() - 1e-3


@pytest.mark.parametrize(("subjects", "exposures"), [(200, 6), (120, 150)])
def test_a_pair_that_cancels_is_found_among_any_number_of_exposures(subjects, exposures):
    rng = np.random.default_rng(1)
    scores, basis = rng.normal(size=(exposures, subjects)), decompose(np.ones((subjects, 1)))[0]
    scores[-1] = scores[0] + 0.3 * scores[-1]
    noise, weights = rng.normal(size=subjects), np.ones(subjects)
    found = opposed(scores, 5 * (scores[0] - scores[-1]) + noise, weights, basis)
    assert np.argwhere(found == CLEAR).tolist() == [[0, exposures - 1], [1, 0]]
    assert not opposed(scores, noise, weights, basis).any()


def prepared(family="gaussian", effect=0.3, **options):
    table = lc.simulate.mixture(subjects=150, exposures=5, effect=effect, family=family, seed=2)
    table = table.table.assign(w=np.linspace(0.5, 2, 150), g=np.sqrt(range(150)) // 0.5)
    table = table.assign(h=table["g"] // 5)
    model = lc.WQS("y ~ sex + age", NAMES, family=family, resamples=20, **options)
    problem = build_problem(model, model.accept(table), 1)[0]
    return problem, Ensemble.draw(model, 150, 5, np.random.default_rng(1), problem.sample)


@pytest.mark.parametrize("family", ["gaussian", "binary", "count"])
def test_a_resample_maximises_its_constrained_likelihood(family):
    sample, ensemble = prepared(family, case_weights="w")
    design = np.c_[decompose(sample.covariates)[0].T * 12, sample.scores.T - 1.5]
    weights = ensemble.counts[0] * sample.response.weights

    def loss(coefficients):
        linear = design @ coefficients
        total, mean = {
            "gaussian": (linear**2 / 2, linear),
            "binary": (np.logaddexp(0, linear), expit(linear)),
            "count": (np.exp(linear), np.exp(linear)),
        }[family]
        gradient = design.T @ (weights * (mean - sample.response.values))
        return weights @ (total - sample.response.values * linear), gradient

    bounds = [(None, None)] * 3 + [(0, None)] * 5
    best = minimize(loss, np.zeros(8), jac=True, bounds=bounds, tol=1e-14).x[3:]
    found = ensemble.contributions(fit_weights([sample] * 2, ensemble)[0])[0, 0]
    np.testing.assert_allclose(found / found.sum(), best / best.sum(), atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ensemble": "subsets"},
        {"case_weights": "w"},
        {"cluster": "g"},
        {"psu": "g", "strata": "h"},
    ],
)
def test_the_permutations_compute_the_statistic_that_is_reported(options):
    sample, ensemble = prepared(effect=1.0, **options)
    split, tests = out_of_bag(lc.WQS("y ~ 1", NAMES), sample, ensemble)
    for sign, index, test in zip([1, -1], split.indices, tests, strict=True):
        found = test.problem.regress(lc.WQS("y ~ 1"), index[None])[1]
        expected = sign * found.coefficients[-1] / np.sqrt(found.covariance[-1, -1])
        unshuffled = test.problem.null.pearson[None].astype(np.float32)
        assert test.statistics(unshuffled)[0] == pytest.approx(expected, abs=0.01)
    assert split.opposed[1].any()


def test_a_resample_maximises_the_partial_likelihood():
    rng = np.random.default_rng(1)
    table = lc.simulate.mixture(subjects=150, exposures=5, effect=1, seed=2).table
    table["exit"] = np.ceil(5 * rng.exponential(np.exp(-table["y"]))) + 1
    table = table.assign(entry=rng.random(150), event=1 * (rng.random(150) < 0.7))
    model = lc.WQS("Surv(entry, exit, event) ~ age", NAMES, resamples=20)
    sample = build_problem(model, model.accept(table), 1)[0]
    ensemble = Ensemble.draw(model, 150, 5, rng)
    rows = np.flatnonzero(ensemble.counts[0])
    loss = replace(sample.response.take(rows), weights=ensemble.counts[0, rows].astype(float)).loss
    design = np.c_[sample.covariates[rows, 1] / 10, sample.scores.T[rows]]
    bounds = [(None, None)] + [(0, None)] * 5
    best = minimize(lambda b: loss(design @ b), np.zeros(6), bounds=bounds, tol=1e-13).x[1:]
    found = ensemble.contributions(fit_weights([sample] * 2, ensemble)[0])[0, 0]
    np.testing.assert_allclose(found / found.sum(), best / best.sum(), atol=1e-3)


@given(SEEDS, st.integers(10, 700), st.integers(2, 9), st.integers(1, 70))
def test_the_products_of_many_outcomes_match_those_of_few(seed, subjects, exposures, lanes):
    rng = np.random.default_rng(seed)
    kind = "subsets" if exposures > 4 else "bootstrap"
    model = lc.LaggedWQS("y ~ 1", resamples=20, ensemble=kind)
    ensemble = Ensemble.draw(model, subjects, exposures, rng)
    scores, outcomes = rng.normal(size=(exposures, subjects)), rng.normal(size=(lanes, subjects))
    exact = ensemble.products(scores, outcomes)
    np.testing.assert_allclose(ensemble.products(scores, np.float32(outcomes)), exact, atol=1e-3)
    fitted = ensemble.to_weights(np.abs(exact), rng.random((len(exact), lanes)))
    quick = ensemble.out_of_bag(scores, fitted._make(map(np.float32, fitted)))
    np.testing.assert_allclose(quick, ensemble.out_of_bag(scores, fitted), atol=1e-4)


def test_resamples_of_a_survey_have_its_variance():
    rng = np.random.default_rng(1)
    sample = SampleDesign(np.repeat(range(9), 3), np.array([0, 0, 1, 1, 1, 2, 3, 3, 3, 3]))
    counts = Ensemble.draw(lc.LaggedWQS("y ~ 1", resamples=4000), 27, 2, rng, sample).counts
    values = rng.normal(1, 1, (27, 1))
    assert (counts[:, ::3] == counts[:, 2::3]).all()
    np.testing.assert_allclose(counts.mean(axis=0), 1, atol=0.07)
    assert (counts @ values).var() == pytest.approx(sample.covariance(values).item(), rel=0.08)


def test_a_weak_opposite_effect_does_not_lower_the_sums_upper_end():
    slopes = Slopes(np.array([0.5, -0.15, -0.15, -0.05]), 0.1 * np.eye(4), np.zeros(4, bool), 1e9)
    assert slopes.sum_bounds(0.95, cancelled=False) == pytest.approx((-0.242, 0.542), abs=1e-3)
    assert slopes.sum_bounds(0.95) == pytest.approx((-0.242, 0.727), abs=1e-3)


def test_a_subjects_outcome_has_no_say_in_its_own_index():
    sample, ensemble = prepared()
    before = ensemble.out_of_bag(sample.scores, fit_weights([sample] * 2, ensemble)[0])[0]
    sample.response.values[7] += 5
    after = ensemble.out_of_bag(sample.scores, fit_weights([sample] * 2, ensemble)[0])[0]
    assert after[7] == pytest.approx(before[7], abs=1e-9)
    assert np.abs(after - before).max() > 0.01


@given(SEEDS, st.integers(3, 40), st.integers(2, 39))
def test_each_resample_uses_every_exposure_once(seed, exposures, size):
    assume(size < exposures)
    model = lc.LaggedWQS("y ~ 1", ensemble="subsets", subset_size=size, resamples=20)
    members = Ensemble.draw(model, 10, exposures, np.random.default_rng(seed)).members
    assert members.shape[2] <= size
    for subsets in members:
        assert sorted(subsets[subsets < exposures]) == list(range(exposures))


def test_weights_count_by_strength_and_are_blank_if_none_was_found():
    contributions = np.zeros((2, 4, 2))
    contributions[0, :2] = [[3, 0], [0.5, 0.5]]
    found = describe_weights(contributions, None, 0.9)
    np.testing.assert_allclose(found["estimate"], [0.875, 0.125, np.nan, np.nan])
    np.testing.assert_allclose(found["lower"], [0.5, 0, np.nan, np.nan])
    np.testing.assert_allclose(found["upper"], [1, 0.5, np.nan, np.nan])


@given(SEEDS, st.integers(19, 200), st.sampled_from([0.8, 0.9, 0.95]))
def test_intervals_and_p_values_agree(seed, count, level):
    rng = np.random.default_rng(seed)
    largest, t = rng.normal(1, 1, count), rng.normal(2, 1, 50)
    beyond = t > permutation.multiplier(largest, level, 30)
    assert (beyond == (permutation.p_values(largest, t, 30) <= 1 - level + 1e-12)).all()


def test_the_far_edge_follows_the_opposite_tail():
    null = np.r_[[[3, -4]], np.zeros((17, 2)), [[np.nan, np.nan]]]
    below, above = permutation.edges(permutation.extremes(null), np.array([1, -1]), 0.95, 100)
    assert (below.tolist(), above.tolist()) == ([3, 4], [4, 3])


@given(SEEDS, st.integers(19, 300))
def test_both_edges_of_a_band_hold_together(seed, count):
    null = np.random.default_rng(seed).normal(-0.3, 1, (count, 30))
    tails = permutation.both_edges(permutation.extremes(null))
    below, above = permutation.edges(tails, np.ones(1), 0.95, 1e9)
    missed = ((null > below + 1e-9) | (null < -above - 1e-9)).any(axis=1)
    assert missed.sum() < 0.05 * (count + 1)


def test_holms_steps():
    t = np.array([2.3, np.nan, -4, 0.5, 1.0])
    p_value, multiplier = holm(t, 1e9, 0.95)
    np.testing.assert_allclose(p_value, [0.0643, np.nan, 0.00025, 0.6346, 0.6346], atol=1e-4)
    np.testing.assert_allclose(multiplier, [2.394, np.nan, 2.498, 2.394, 2.394], atol=1e-3)


def test_the_mixed_model_maximises_its_likelihood():
    rng = np.random.default_rng(3)
    y, positions = rng.normal(size=12), np.arange(3.0)
    y = (y - y.mean()) / y.std()
    response = rng.normal(size=(3, 12)) + rng.normal(size=12) + positions[:, None] * y
    response[2, :4] = np.nan
    problem = SimpleNamespace(
        positions=positions, response=unweighted("gaussian", y), covariates=np.ones((12, 1))
    )
    times, subjects = np.nonzero(~np.isnan(response))
    design = np.c_[np.eye(3)[times] * y[subjects, None], np.eye(3)[times]]
    values = response[times, subjects]

    def solve(logs):
        covariance = np.exp(logs[0]) * np.eye(32) + np.exp(logs[1]) * (
            subjects[:, None] == subjects
        )
        weighted = np.linalg.solve(covariance, design).T
        errors = np.linalg.inv(weighted @ design)
        best = errors @ weighted @ values
        return -multivariate_normal.logpdf(values, design @ best, covariance), best, errors

    _, best, errors = solve(minimize(lambda logs: solve(logs)[0], [0, 0]).x)
    estimate, sd = mixed_curve(problem, response, 3)
    np.testing.assert_allclose([estimate, sd**2], [best[:3], errors.diagonal()[:3]], atol=1e-4)
