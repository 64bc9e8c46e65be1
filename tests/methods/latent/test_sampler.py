"""The sampler and the smoother, against the model written out in full."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from latent_joint import CASES, Joint, roots, small_rows, z_scores
from scipy import stats

import lifecourse as lc
from lifecourse.data.table import as_table
from lifecourse.methods.latent.evidence import weigh
from lifecourse.methods.latent.fitting import LatentSampler
from lifecourse.methods.latent.kernels.marginal import log_densities
from lifecourse.methods.latent.kernels.ranks import reflect_ranks
from lifecourse.methods.latent.kernels.state import unpack
from lifecourse.methods.latent.layout import Covariates, Rows
from lifecourse.methods.latent.panel import build_panel
from lifecourse.methods.latent.posterior import Parameters
from lifecourse.methods.latent.problem import build_problem
from lifecourse.methods.latent.smoothing import find_sites, smooth
from lifecourse.numerics.jit import kernel
from lifecourse.numerics.normals import many_normals

MIXED = next(iter(CASES))
designs = {"seed": st.integers(0, 10**6), "own": st.integers(0, 3), "shared": st.integers(0, 2)}


@pytest.mark.parametrize("case", CASES)
def test_sweeps_keep_the_joint_distribution(case):
    runs = 800 if case == MIXED else 300
    if z_scores(case, runs).abs().max() >= 4:  # a skewed statistic can, by chance; a fault grows
        assert z_scores(case, 10 * runs).abs().max() < 4


@kernel
def draw_normals(rng, count):
    return many_normals(rng, count)


def test_normals_drawn_together_are_normal_to_their_tails_and_independent():
    z = draw_normals(np.random.default_rng(1), 4_000_000)
    shares = np.diff([0, 1e-5, 1e-4, 1e-3, *np.linspace(0.01, 0.99, 99), 0.999, 0.9999, 0.99999, 1])
    counts = np.histogram(z, stats.norm.ppf([0, *shares.cumsum()[:-1], 1]))[0]
    assert stats.chisquare(counts, z.size * shares).pvalue > 0.001
    for values in (z, z**2):
        assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 4 / np.sqrt(z.size)


@kernel
def reflected(means, signs, observed, probits):
    reflect_ranks(means, signs, observed, probits)
    return probits


def test_a_reflection_gives_the_opposite_quantile_and_undoes_itself():
    rng = np.random.default_rng(1)
    means, ranks = rng.uniform(-4, 4, 2_000), rng.uniform(0.001, 0.999, 2_000)
    signs, observed = rng.choice([-1.0, 1.0], 2_000), 1.0 * (rng.random(2_000) < 0.9)
    start, opposite = signs * stats.truncnorm(-signs * means, 6, signs * means).ppf(
        [ranks, 1 - ranks]
    )
    found = reflected(means, signs, observed, start.copy())
    assert found == pytest.approx(np.where(observed, opposite, start), abs=1e-6)
    assert reflected(means, signs, observed, found) == pytest.approx(start, abs=1e-6)
    far = np.array([9.0, 0.5, -7.5])  # each is over 6 SDs from its mean
    assert (reflected(np.array([0.0, -8, 0]), np.sign(far), np.ones(3), far.copy()) == far).all()


def wrong_prior(panel, priors):
    return panel, priors._replace(loading_inclusion=0.4)


def wrong_conditional(panel, priors):
    """The subject effects' conditional counts each visit twice."""
    return panel._replace(
        direct_sums=2 * panel.direct_sums, direct_grams=2 * panel.direct_grams
    ), priors


@pytest.mark.parametrize("spoil", [wrong_prior, wrong_conditional])
def test_that_test_can_fail(spoil):
    assert z_scores(MIXED, runs=300, spoil=spoil).abs().max() > 5


def parameters(joint, state):
    at = unpack(state.point, 4)
    covariances = (root @ root.T for root in roots(at.spreads, joint.rows))
    return Parameters(
        at.loadings,
        at.sigma,
        at.tau,
        state.effects,
        state.coefficients[:, :2],
        *covariances,
        state.coefficients[:, 2:],
    )


def moments(rows, at):
    """The trait's mean and covariance, and those of the values row by row."""
    latent, direct, own, shared = rows.covariates
    same_subject = np.equal.outer(rows.subject, rows.subject)
    same_cluster = np.equal.outer(*[rows.cluster[rows.subject]] * 2)
    trait = same_subject * (own @ at.subject_covariance @ own.T) + np.eye(len(latent))
    trait += same_cluster * (shared @ at.cluster_covariance @ shared.T)
    values = np.kron(trait, np.outer(at.loadings, at.loadings))
    values += np.kron(same_subject, np.diag(at.tau**2))
    values += np.kron(np.eye(len(latent)), np.diag(at.sigma**2))
    mean = (
        direct @ at.coefficients.T
        + latent @ at.departures.T
        + np.outer(latent @ at.effects, at.loadings)
    )
    return latent @ at.effects, trait, mean.ravel(), values


def continuous_case(seed, own, shared):
    joint = Joint(np.random.default_rng(seed), 4, own, shared)
    state = joint.from_prior()
    unpack(state.point, 4).sigma[:] += 0.1
    joint.renew_data(state)
    return joint, state


@given(**designs)
def test_the_marginal_likelihood_is_the_multivariate_normal(seed, own, shared):
    joint, state = continuous_case(seed, own, shared)
    flat = joint.priors._replace(
        loading_precision=0.0, departure_precision=np.zeros(2), sd_scale=1e9
    )
    other = state._replace(point=state.point.copy(), coefficients=state.coefficients.copy())
    moved = unpack(other.point, 4)
    moved.loadings[:] += 0.3
    moved.sigma[:], moved.tau[:] = 1.3 * moved.sigma, 0.5 * moved.tau
    moved.spreads[joint.is_sd] *= 2
    found = log_densities(joint.panel, flat, state, np.array([state.point, other.point]))
    # Where a term departs, the move keeps its total effect.
    departures = other.coefficients[:, 2:]
    departures -= 0.3 * state.effects * (departures != 0)
    expected = [
        stats.multivariate_normal(*moments(joint.rows, parameters(joint, each))[2:]).logpdf(
            state.responses.T.ravel()
        )
        for each in (state, other)
    ]
    assert np.diff(found) == pytest.approx(np.diff(expected), abs=1e-7)


@given(**designs)
def test_smoothing_is_exact_for_continuous_phenotypes(seed, own, shared):
    joint, state = continuous_case(seed, own, shared)
    rows = joint.rows._replace(values=joint.rows.values + state.responses.T)
    at = parameters(joint, state)
    found = smooth(rows, at, find_sites(rows, 4, at))
    trait_mean, trait, mean, covariance = moments(rows, at)
    seen = np.isfinite(rows.values.ravel())
    precision = np.linalg.inv(covariance[seen][:, seen])
    residual = (rows.values.ravel() - mean)[seen]
    joint_covariance = np.kron(trait, at.loadings)[:, seen]
    assert found.trait == pytest.approx(trait_mean + joint_covariance @ precision @ residual)
    left = trait - joint_covariance @ precision @ joint_covariance.T
    assert found.trait_variance == pytest.approx(np.diag(left))
    shift = np.kron(np.eye(8)[rows.subject].T, at.loadings)[:, seen]
    assert found.score == pytest.approx(shift @ precision @ residual, abs=1e-9)
    absorbed = np.equal.outer(rows.cluster, rows.cluster) * (found.shared @ found.shared.T)
    assert np.diag(found.weight) - absorbed == pytest.approx(shift @ precision @ shift.T, abs=1e-9)


def test_smoothing_of_binary_phenotypes_matches_importance_sampling():
    rng = np.random.default_rng(1)
    rows = small_rows(rng, 3, 1, 1)
    rows = rows._replace(values=rows.values + (rng.random(rows.values.shape) < 0.6))
    loadings, tau, half = np.array([1.0, -0.6, 0.4]), np.full(3, 0.5), np.array([[0.5]])
    none = np.zeros((3, 2))
    at = Parameters(loadings, np.ones(3), tau, np.zeros(2), none, half, half, none)
    found, last = smooth(rows, at, find_sites(rows, 0, at)), rows.subject == 3  # alone in a cluster
    trait = rng.normal(size=(200_000, 1)) + rng.normal(size=(200_000, 4))
    predictor = trait[..., None] * loadings + tau * rng.normal(size=(200_000, 1, 3))
    weights = np.nanprod(stats.norm.cdf((2 * rows.values[last] - 1) * predictor), axis=(1, 2))
    mean = np.average(trait, 0, weights)
    assert found.trait[last] == pytest.approx(mean, abs=0.02)
    variance = np.average((trait - mean) ** 2, 0, weights)
    assert found.trait_variance[last] == pytest.approx(variance, rel=0.05)


@given(st.floats(-20, 20), st.floats(0.01, 1))
def test_steady_evidence_is_the_bayes_factor_whatever_the_prior(evidence, prior):
    log_factor, probability = weigh(np.full(5, evidence), prior)
    assert log_factor == pytest.approx(evidence, abs=1e-9)
    assert probability == pytest.approx(1 / (1 + (1 - prior) / prior * np.exp(-evidence)))


def test_the_density_of_many_clusters_is_the_sum_over_any_parts():
    """They are taken in batches, which these parts cut elsewhere."""
    table = lc.simulate.families(700, visits=3, seed=1).table
    model = lc.LatentTrait(
        continuous=["glucose", "hdl"], subject="id", cluster="family", subject_slopes="age"
    )
    sampler = LatentSampler(build_problem(model, as_table(table), 1))
    rows, state = sampler.rows, sampler.start(np.random.default_rng(1)).state
    points, family = np.outer([1, 1.2], state.point), rows.cluster[rows.subject]

    def change(among):
        subject, cluster = np.unique(rows.subject[among], return_inverse=True)[::-1]
        cluster = np.unique(rows.cluster[cluster], return_inverse=True)[1]
        covariates = Covariates(*(each[among] for each in rows.covariates))
        panel = build_panel(Rows(None, subject, cluster, rows.values[among], covariates), 2, True)
        own = state._replace(responses=state.responses[:, among].copy())
        return np.diff(log_densities(panel, sampler.priors, own, points))[0]

    # On each side the prior counts twice.
    halves, ends = family % 2 == 0, family < 600
    assert change(ends) + change(~ends) == pytest.approx(change(halves) + change(~halves))


def test_a_pickled_chain_carries_on_alike(trait, visits):
    chain = LatentSampler(build_problem(trait(), as_table(visits), 1)).start(
        np.random.default_rng(1)
    )
    chain.draw(True)
    copy = pickle.loads(pickle.dumps(chain))
    for tuning in (True, True, False):
        np.testing.assert_equal(chain.draw(tuning), copy.draw(tuning))
