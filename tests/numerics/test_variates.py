import numpy as np
import pytest
from scipy import stats

from lifecourse.numerics.variates import (
    moments_below,
    normal_below,
    polya_gamma,
    polya_gamma_of_shape,
)


@pytest.mark.parametrize("limit", [-40.0, -6.0, -0.5, 0.3, 4.0])
def test_truncated_normals(limit):
    rng, exact = np.random.default_rng(0), stats.truncnorm(-np.inf, limit)
    assert stats.kstest([normal_below(rng, limit) for _ in range(3000)], exact.cdf).pvalue > 1e-3
    assert moments_below(limit) == pytest.approx(exact.stats(), rel=5e-3)


@pytest.mark.parametrize("tilt", [1e-3, -1.0, 4.0, 30.0])
def test_polya_gamma_has_its_laplace_transform(tilt):
    rng = np.random.default_rng(0)
    draws = np.array([polya_gamma(rng, tilt) for _ in range(20_000)])
    for rate in (1.0, 10.0, 40.0):
        values = np.exp(-rate * draws)
        exact = np.cosh(tilt / 2) / np.cosh(np.sqrt(rate / 2 + tilt**2 / 4))
        assert abs(values.mean() - exact) < 4 * stats.sem(values)


@pytest.mark.parametrize("shape", [0.02, 0.6, 7.5, 900.0])
@pytest.mark.parametrize("tilt", [0.0, -2.7, 12.0])
def test_polya_gamma_of_any_shape_has_its_laplace_transform(shape, tilt):
    rng = np.random.default_rng(0)
    draws = np.array([polya_gamma_of_shape(rng, shape, tilt) for _ in range(8000)])
    for rate in np.array([1.0, 10.0]) / max(shape, 1) ** 0.7:
        values = np.exp(-rate * draws)
        exact = (np.cosh(tilt / 2) / np.cosh(np.sqrt(rate / 2 + tilt**2 / 4))) ** shape
        assert abs(values.mean() - exact) < 4 * stats.sem(values)
