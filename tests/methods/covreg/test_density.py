"""The compiled density against plain formulas, person by person."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from lifecourse.methods.covreg.cells import collapse
from lifecourse.methods.covreg.kernels.cell import Sizes
from lifecourse.methods.covreg.kernels.density import log_density
from lifecourse.methods.covreg.kernels.ladder import Ladder, advance
from lifecourse.methods.covreg.problem import Problem
from lifecourse.numerics.lanes import WIDTH

CASES = st.tuples(
    st.integers(0, 2**31), st.integers(1, 5), st.integers(0, 3), st.sampled_from([4, 33, 70])
)


def make(seed, outcomes, rank, distinct):
    """Cells of one person and of many, in one block or several, with values missing."""
    rng = np.random.default_rng(seed)
    rows = np.concatenate([np.arange(distinct), rng.integers(distinct // 2, size=50)])
    mean, covariance = (np.c_[np.ones(distinct), rng.normal(size=(distinct, q))] for q in (2, 1))
    values = rng.normal(size=(len(rows), outcomes)) @ rng.normal(size=(outcomes, outcomes)) + 5
    values[:, 1:][rng.random((len(rows), outcomes - 1)) < 0.2] = np.nan
    problem = Problem.of(collapse(rows, values), mean, covariance, rank)
    position = 0.2 * rng.normal(size=problem.shape)
    position[-outcomes:] += 1.5 * np.eye(outcomes)
    return problem, position, mean[rows], covariance[rows], values


@given(CASES)
def test_likelihood_is_that_of_each_persons_measured_outcomes(case):
    problem, position, mean, covariance, values = make(*case)
    found = problem.restore(*problem.split(position))
    expected = 0.0
    for first, second, value in zip(mean, covariance, values, strict=True):
        vectors = np.tensordot(second, found["loadings"], 1) if case[2] else np.zeros((1, case[1]))
        seen, matrix = ~np.isnan(value), found["baseline"] + vectors.T @ vectors
        centre = first @ found["coefficients"]
        expected += stats.multivariate_normal.logpdf(
            value[seen], centre[seen], matrix[seen][:, seen]
        )
    likelihood = log_density(problem.target, position, 1.0, 0.0, True)[0]
    assert likelihood + problem.constant == pytest.approx(expected, rel=1e-7)


@given(CASES, st.floats(0.1, 1), st.floats(0, 10))
def test_gradient_is_the_slope_of_the_tempered_density(case, power, tilt):
    problem, position, *_ = make(*case)

    def height(place):
        likelihood, prior, size, _ = log_density(problem.target, place, power, tilt, True)
        return power * likelihood + prior + tilt * size / 2

    step = 1e-6 * np.random.default_rng(case[0]).normal(size=position.shape)
    gradient = log_density(problem.target, position, power, tilt, False)[3]
    slope = (height(position + step) - height(position - step)) / 2
    assert (gradient * step).sum() == pytest.approx(slope, rel=1e-4, abs=1e-9)


@given(CASES, st.just(np.zeros))
@example((1, 3, 1, 70), lambda size: (0,) * size)  # compiled for its own sizes
def test_a_whole_ladder_at_once_agrees_with_each_rung_alone(case, sized):
    """A sweep that does not move records each rung's squared gradient, and the odds of swaps."""
    problem, position, *_ = make(*case)
    rng = np.random.default_rng(case[0])
    positions = position.reshape(-1, 1) + 0.01 * rng.normal(size=(position.size, WIDTH))
    (powers, tilts), zeros = rng.random((2, WIDTH)), np.zeros_like(positions)
    powers[2::3] = np.nan  # these never swap, which leaves pairs to themselves
    tuning, sums = (zeros.copy(), np.ones(WIDTH)), (zeros, np.zeros(WIDTH))
    sizes = Sizes(*map(sized, (case[1], case[2], case[1] * case[2])))
    ladder = Ladder(positions.copy(), powers, tilts, *tuning, *sums, 0.0, 0.0, sizes)
    advance(rng, problem.target, ladder, 1, 0.0)
    alone = [
        log_density(problem.target, each.reshape(position.shape).copy(), power, tilt, True)
        for each, power, tilt in zip(positions.T, powers, tilts, strict=True)
    ]
    likelihood, _, size, gradient = map(np.array, zip(*alone, strict=True))
    assert np.allclose(ladder.curvature.T, gradient.reshape(WIDTH, -1) ** 2, equal_nan=True)
    log_ratio = -np.diff(powers) * np.diff(likelihood) - np.diff(tilts) * np.diff(size) / 2
    first, back = 1 - np.exp(np.outer([1, -1], log_ratio[::3]).clip(max=0))
    second = 2 * ladder.rejections[::3] - first  # of the same swap again, or of undoing it
    assert (np.isclose(second, first) | np.isclose(second, back)).all()


def test_prior_is_the_published_one_in_the_datas_own_units():
    rng = np.random.default_rng(0)
    mean, covariance = (np.c_[np.ones(40), rng.normal(3, 2, (40, q))] for q in (2, 1))
    values = rng.normal(size=(40, 2)) @ [[3, 1], [0, 0.2]]
    problem = Problem.of(collapse(np.arange(40), values), mean, covariance, 2)
    centre = np.linalg.lstsq(mean, values)[0]
    scale = np.cov((values - mean @ centre).T)

    def gap(position):
        found = problem.restore(*problem.split(position))
        baseline = found["baseline"]
        expected = stats.invwishart.logpdf(baseline, 4, scale) + np.linalg.slogdet(baseline)[1] / 2
        blocks = [(found["coefficients"] - centre, mean)]
        blocks += [(found["loadings"][:, k], covariance) for k in range(2)]
        for block, design in blocks:
            rows = 40 * np.linalg.inv(design.T @ design)
            expected += stats.matrix_normal.logpdf(block, rowcov=rows, colcov=baseline)
        return log_density(problem.target, position, 1.0, 0.0, True)[1] - expected

    assert np.ptp([gap(rng.normal(size=problem.shape)) for _ in range(5)]) < 1e-6
