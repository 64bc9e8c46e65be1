import numpy as np

from lifecourse.methods.lowfr.kernels.gaps import each_group, expect, find_gaps

COVARIANCE = np.kron([[1, 0.6], [0.6, 1]], 0.5 + 0.5 * np.eye(3))


def moments(readings, below):
    gaps = find_gaps(np.array([readings]), np.array([below], bool))
    rows = expect(gaps, np.linalg.inv(COVARIANCE))
    return rows[0], sum(root.T @ root for _, root in each_group(gaps, rows))


def conditional(readings, seen):
    weights = np.linalg.solve(COVARIANCE[seen][:, seen], COVARIANCE[seen])
    return np.array(readings)[seen] @ weights, COVARIANCE - COVARIANCE[:, seen] @ weights


def test_missing_cells_have_their_exact_conditional_moments():
    readings = [0.5, np.nan, -1.0, np.nan, np.nan, 2.0]
    for found, exact in zip(
        moments(readings, [0] * 6), conditional(readings, [0, 2, 5]), strict=True
    ):
        np.testing.assert_allclose(found, exact, atol=1e-12)


def test_non_detects_match_rejection_sampling():
    readings = [-0.2, -0.5, 0.3, 0.1, np.nan, 0.4]
    draws = np.random.default_rng(0).multivariate_normal(*conditional(readings, [2, 5]), 10**6)
    kept = draws[(draws[:, [0, 1, 3]] < [-0.2, -0.5, 0.1]).all(axis=1)]
    mean, covariance = moments(readings, [1, 1, 0, 1, 0, 0])
    np.testing.assert_allclose(mean, kept.mean(axis=0), atol=0.01)
    np.testing.assert_allclose(covariance, np.cov(kept.T), atol=0.015)
