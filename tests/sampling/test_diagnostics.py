import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from lifecourse.sampling.diagnostics import Diagnostics, diagnose


@given(st.floats(-0.5, 0.95), st.integers(2, 4), st.integers(150, 400), st.booleans())
def test_diagnostics_agree_with_arviz(correlation, chains, length, tied):
    noise = np.random.default_rng(length).standard_t(4, (chains, length, 3))
    draws = lfilter([1], [1, -correlation], noise, axis=1) + 0.1 * np.arange(chains)[:, None, None]
    draws = draws.round() if tied else draws
    ours, axes = diagnose(draws), {"chain_axis": 0, "draw_axis": 1}
    assert ours.r_hat == pytest.approx(array_stats.rhat(draws, **axes), abs=1e-3)
    assert ours.ess_bulk == pytest.approx(array_stats.ess(draws, **axes), rel=0.02)
    tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes)
    assert ours.ess_tail == pytest.approx(tail, rel=0.1)


def test_a_constant_has_converged_but_stuck_chains_have_not():
    assert diagnose(np.ones((4, 200, 1))).shortfall <= 1
    assert diagnose(np.ones((4, 200, 1)) * np.arange(4)[:, None, None]).shortfall > 1


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_draws_that_are_not_numbers_have_not_converged(value):
    draws = np.random.default_rng(0).normal(size=(4, 1000, 2))
    draws[0, 5, 1] = value
    found = diagnose(draws)
    assert found.shortfall > 1
    assert found.r_hat[0] < 1.01


@pytest.mark.parametrize(("shift", "scale"), [(1e6, 1.0), (0.0, 1e-200), (-3.0, 1e30)])
def test_diagnostics_depend_only_on_the_order_and_leave_the_draws_alone(shift, scale):
    draws = lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=(4, 500, 3)), axis=1)
    moved = shift + scale * draws
    assert np.array(diagnose(moved)) == pytest.approx(np.array(diagnose(draws)), rel=1e-3)
    assert (moved == shift + scale * draws).all()


def test_a_large_r_hat_asks_for_fewer_more_draws_than_a_small_ess():
    unlucky, short = (
        Diagnostics(*np.array([[r_hat], [ess], [ess]])) for r_hat, ess in ((1.04, 400), (1.0, 100))
    )
    assert [unlucky.shortfall, short.shortfall] == pytest.approx([4, 4])
    assert [unlucky.least_shortfall, short.least_shortfall] == pytest.approx([2, 4])
