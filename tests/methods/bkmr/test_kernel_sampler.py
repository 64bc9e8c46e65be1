"""The sampler's arithmetic, against plain NumPy, and Geweke's test of the whole."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from geweke import z_scores_of_chain
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

from lifecourse.methods.bkmr import accuracy
from lifecourse.methods.bkmr.chain import Basis, KernelChain, Regression, Tuning, learn_proposals
from lifecourse.methods.bkmr.kernels.covariance import mixed_covariances, surfaces, variances
from lifecourse.methods.bkmr.kernels.density import log_prior
from lifecourse.methods.bkmr.knots import choose_knots, missed_variances
from lifecourse.methods.bkmr.pivots import pivoted_cholesky
from lifecourse.methods.bkmr.priors import COEFFICIENT_SD, Choices, kernel_priors, prior_inclusion
from lifecourse.methods.bkmr.warps import features
from lifecourse.regression.augmentation import VARIANCE, OutcomePriors, new_outcome, update_outcome

GROUP = np.array([0, 0, 1])
NO_CLUSTERS = np.zeros(0, np.int64)
SHAPE, RATE = 5.0, 2.0  # of the noise's precision
SLOPE = Choices.default(0.05, published=False).slope
SLOPE_VARIANCE = stats.gengamma(0.5, -3, scale=np.cbrt(stats.gamma.median(0.5)))  # over its median
TERMS = np.array([0.01, 0.7, 0.4])  # the floor, the polynomial's weight and the bends'


def covariance(shape, points):
    r, (floor, weight, bends) = shape[:-4], shape[-4:-1]
    coordinates, exposures = points[: r.size], (len(points) - r.size) // 2
    gaps = (coordinates[:, :, None] - coordinates[:, None]) ** 2
    found = np.exp(-np.tensordot(r, gaps, 1))
    if exposures:
        own, z = r[:exposures], coordinates[:exposures].clip(-4, 4)
        d = (z - 1.5).clip(0)
        tails, s = np.exp(d) - 1 - d, 2 * z.T * (own + floor) @ z
        rest = weight / (1 + weight) * (s + 2 * s**2) + 2 * tails.T * own @ tails
        rest += 2 * bends * np.tensordot(own, 1 / (1 + 1.5 * gaps[:exposures]), 1)
        modifiers = np.exp(-np.tensordot(r[exposures:], gaps[exposures:], 1))
        found = found / (1 + weight) + rest * modifiers
    return shape[-1] ** 2 * found


def with_features(points, exposures):
    return np.vstack([points, features(points[:exposures])])


def regression_of(rng, subjects, published=False):
    """Three exposures in two groups, and a modifier."""
    points = 2 * rng.standard_normal((4, subjects))
    points[1] += points[0]
    points = with_features(points, 3 * (not published))
    priors = kernel_priors(Choices.default(0.05, published), GROUP, 1, 3.0, one_member=published)
    return Regression(points, rng.standard_normal((2, subjects)), np.array([1.0, 4.0]), priors)


def basis_of(regression, count):
    return Basis(regression, *pivoted_cholesky(np.full((1, 8), 0.1), regression.points, count))


@given(st.integers(0, 2**31), st.floats(-8, 4), st.integers(0, 3))
def test_the_kernel_is_the_one_documented(seed, size, tailed):
    rng = np.random.default_rng(seed)
    points = with_features(1.5 * rng.standard_normal((3, 40)), tailed)
    shape = np.r_[np.exp(size) * rng.random(3) * [1, 0, 1], TERMS, 1.5]
    found = mixed_covariances(shape[None], points, points)
    np.testing.assert_allclose(found, covariance(shape, points), 1e-10, 1e-11)
    np.testing.assert_allclose(variances(shape[None], points), np.diag(found))


@given(st.integers(0, 1000), st.floats(0, 1), st.sampled_from([0, 5]))
def test_a_surface_is_the_same_however_many_coordinates_leave_the_median(seed, share, tailed):
    rng = np.random.default_rng(seed)
    points = 0.3 + rng.normal(0, 1.5, (6, 9)) * (rng.random((6, 9)) < share)
    points = with_features(np.hstack([rng.standard_normal((6, 40)), points]), tailed)
    shape, weights = np.r_[rng.random(6) * [1, 0, 1, 1, 0, 1], TERMS, 1], rng.standard_normal(40)
    found = surfaces(shape[None], weights[None], *map(np.copy, np.hsplit(points, [40])))
    np.testing.assert_allclose(found[0], weights @ covariance(shape, points)[:40, 40:], 1e-9, 1e-9)


def test_the_reduced_and_the_exact_likelihood_are_the_models_own(monkeypatch):
    rng = np.random.default_rng(1)
    regression = regression_of(rng, 60)
    shapes = rng.random((5, 8)) * np.r_[0.05, 0.05, 0, 0.05, TERMS, 1]
    outcome = new_outcome("gaussian", rng.standard_normal(60), np.arange(60) // 3, OutcomePriors())
    variance, _, cluster_sd = outcome.parameters
    rest = variance * np.eye(60) + cluster_sd**2 * np.kron(np.eye(20), np.ones((3, 3)))
    rest += regression.covariates.T / regression.precisions @ regression.covariates
    truth = [
        stats.multivariate_normal.logpdf(
            outcome.values, cov=rest + covariance(each, regression.points)
        )
        for each in shapes
    ]
    assert np.ptp(accuracy.exact_evidence(regression, outcome, np.arange(7), shapes) - truth) < 0.02
    monkeypatch.setattr(accuracy, "NEGLIGIBLE", 0.0)
    exact = accuracy.exact_evidence(regression, outcome, np.arange(7), shapes)
    assert np.ptp(exact - truth) < 1e-5 < 0.1 < np.ptp(truth)
    errors = [accuracy.error(basis_of(regression, k), outcome, shapes, exact) for k in (6, 60)]
    assert errors[1] < 1e-5 < 0.01 < errors[0]
    whole, few = basis_of(regression, 60), basis_of(regression, 6)
    narrowed = whole.narrowing(6) @ whole.gram(outcome) @ whole.narrowing(6).T
    np.testing.assert_allclose(narrowed, few.gram(outcome), atol=1e-7)


def test_readings_that_are_kept_follow_the_noise():
    rng = np.random.default_rng(1)
    regression = replace(regression_of(rng, 60), precisions=np.full(2, COEFFICIENT_SD**-2))
    outcome = new_outcome("gaussian", rng.standard_normal(60), NO_CLUSTERS, OutcomePriors())
    basis = basis_of(regression, 12)
    fresh = Tuning(basis, basis.narrowing(5), None, None, outcome.weights.sum())
    kept = replace(fresh)
    kept.keep(outcome)
    outcome.weights[:] *= 1.3
    found, expected = kept.read(outcome), fresh.read(outcome)
    np.testing.assert_allclose(
        *(np.tril(each.factor)[:, :-1] for each in (found, expected)), atol=1e-3
    )
    for ours, theirs in zip(
        [*found.fine, *found.coarse], [*expected.fine, *expected.coarse], strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_knots_hold_the_surface_where_the_tables_are_with_many_exposures():
    points = np.random.default_rng(1).standard_normal((20, 500))
    kernels = np.r_[np.full(20, 0.04), 0, 0, 0, 0.3][None]
    knots = choose_knots(kernels, points, 20, information=500.0)
    quartiles = np.hstack([-0.67 * np.eye(20), 0.67 * np.eye(20)])
    # An effect's own posterior variance is at least 1.35^2 / 500.
    assert missed_variances(kernels, knots, quartiles).max() < 0.2 / 500


@pytest.mark.parametrize("published", [False, True])
def test_the_prior_on_selection_sums_to_one_and_is_the_one_shown(published):
    group = np.array([0, 0, 0, 1, 2, 2])
    choices = Choices.default(0.05, published)
    priors = kernel_priors(choices, group, 0, 1.0, one_member=published)
    models = np.array(list(product([0, 1], repeat=6)))
    members = models @ np.eye(3, dtype=int)[group]
    logs = priors.log_groups[(members > 0).sum(axis=1)]
    chances = np.exp(logs + priors.log_members[np.arange(3), members].sum(axis=1))
    sets = np.array([[1, 0, 0, 0, 0, 0], [0, 1, 1, 0, 0, 0], [0, 0, 0, 1, 0, 0]], bool)
    assert chances.sum() == pytest.approx(1)
    shown = prior_inclusion(group, sets, choices.share, published)
    np.testing.assert_allclose(shown, chances @ (models @ sets.T > 0))


def test_the_prior_is_the_one_documented_however_many_are_in():
    priors, gaps = kernel_priors(Choices.default(0.05, False), np.arange(3), 1, 2.0, False), []
    shapes = [[0.3, 0.01, 0.2, 0.1, 2.0], [0, 0.5, 0, 0.4, 0.3], [0, 0, 0, 0.1, 1]]
    for shape in np.insert(shapes, [-1] * 3, np.outer([0.1, 0.2, 2], TERMS), axis=1):
        r = shape[:3][shape[:3] > 0]
        variance = 2 * shape[-1] ** 2 * (r.mean() if r.size else np.exp(priors.centres[0]))
        expected = priors.log_groups[r.size]
        logs = np.log(shape[3:-1] / [0.2, 0.05 * (2 * SLOPE) ** 2 / (2 * shape[-1] ** 2), 1, 1])
        expected += stats.norm.logpdf(logs, 0, [1.1, 1, 1, 0.5]).sum()
        expected += SLOPE_VARIANCE.logpdf(variance / (2 * SLOPE) ** 2) + np.log(variance)
        if r.size:
            parts, median = r / r.sum(), 0.3 * r.size / (r.size + 1)
            expected += stats.norm.logpdf(np.log(r.sum() / median), 0, 0.55)
            expected += stats.dirichlet.logpdf(parts, [6] * r.size) + np.log(parts).sum()
        gaps.append(log_prior(priors, shape, 1.0) - expected)
    assert np.ptp(gaps) < 1e-3


def draw_shape(rng, priors, chosen):
    """From the default prior, given the exposures that are in."""
    shape, count = np.exp(rng.normal(priors.centres, priors.spreads)), chosen.sum()
    parts = chosen * rng.gamma(6, size=3)
    shape[:3] = rng.lognormal(*priors.roughness) * count / (count + 1) * parts / (parts.sum() or 1)
    mean = shape[:3].sum() / count if count else np.exp(priors.centres[0])
    shape[-1] = 3.0 * SLOPE * np.sqrt(SLOPE_VARIANCE.rvs(random_state=rng) / (2 * mean))
    small = 0.05 * np.exp(stats.norm.ppf(rng.random() * stats.norm.cdf(2)))
    shape[4] = small * (3.0 * SLOPE) ** 2 / (2 * shape[-1] ** 2)
    return shape


def joint_distribution(family, published, runs, broken=False):
    rng, subjects = np.random.default_rng(2), 10
    regression, knots = regression_of(rng, subjects, published), rng.standard_normal((4, 3))
    knots = with_features(knots, 3 * (not published))
    basis, priors, state = basis_of(regression, subjects), regression.priors, {}
    # Lopsided proposals, so that a wrong Hastings ratio would show.
    proposals = learn_proposals(regression, np.tile([0.1, 0, 0.02, 0.05, *TERMS, 1], (6, 1)))
    outcome = new_outcome(
        family, np.arange(subjects) % 2.0, NO_CLUSTERS, OutcomePriors(SHAPE, RATE)
    )
    chain = KernelChain(Tuning(basis, basis.narrowing(3), proposals, None, None), outcome, rng)
    chain.tuning.knots = knots
    if broken:
        chain._given_amplitude = lambda: outcome._replace(priors=OutcomePriors(SHAPE + 1, RATE))

    def draw_parameters():
        if family == "gaussian":
            outcome.parameters[VARIANCE] = RATE / rng.gamma(SHAPE)
        first, second = rng.random(2) < rng.beta(*Choices.default(0.05, published).share)
        members = rng.permutation(2) < (1 if published else rng.integers(1, 3))
        chosen = np.r_[first & members, second]
        if published:
            square = outcome.parameters[VARIANCE] * rng.exponential(10)
            shape = np.r_[1 / rng.uniform(0, 100, 4), 0, 0, 0, np.sqrt(square)]
        else:
            shape = draw_shape(rng, priors, chosen)
        chain.shape[:] = shape * np.r_[chosen, np.ones(5)]
        everywhere = covariance(chain.shape, np.hstack([knots, basis.pivots]))
        heights = rng.multivariate_normal(np.zeros(len(everywhere)), everywhere, method="eigh")
        chain.values = np.r_[rng.standard_normal(2) / np.sqrt(regression.precisions), heights[3:]]
        state["knot"] = heights[0]

    def draw_data():
        fitted, sd = basis.fitted(chain.values), np.sqrt(outcome.parameters[VARIANCE])
        if family == "binary":
            outcome.values[:] = rng.random(subjects) < expit(fitted)
            update_outcome(rng, outcome, fitted)
        else:
            outcome.values[:] = outcome.response[:] = rng.normal(fitted, sd)
            outcome.weights[:] = sd**-2

    def draw(tuning, step=chain.draw):
        weights = step(tuning)["weights"]
        state["knot"] = surfaces(chain.shape[None], weights[None], knots, knots)[0, 0]

    def statistics():
        shape, values, knot = chain.shape, chain.values, state["knot"]
        logs = np.log(np.where(shape > 0, shape, 0.03))
        parts = [shape[:3] > 0, [shape[:2].all()], logs, logs**2, values[:3], np.abs(values[:3])]
        parts += [[np.log(outcome.parameters[VARIANCE]), abs(knot), abs(knot - values[2])]]
        parts += [[values[0] * values[2], np.abs(np.diff(values[2:])).mean()]]
        return dict(enumerate(np.concatenate(parts)))

    chain.draw = draw
    return z_scores_of_chain(chain, draw_parameters, draw_data, statistics, runs).abs().max()


@pytest.mark.parametrize(
    ("family", "published"), [("gaussian", False), ("gaussian", True), ("binary", False)]
)
def test_the_joint_distribution_is_kept(family, published):
    assert joint_distribution(family, published, 1000) < 4


def test_a_broken_conditional_is_noticed():
    assert joint_distribution("gaussian", True, 500, broken=True) > 4
