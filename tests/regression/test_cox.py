import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lifecourse.regression.cox import FollowUp
from lifecourse.regression.families import FAMILIES, Response
from lifecourse.regression.glm import regress
from lifecourse.regression.proportionality import proportionality

SEEDS = st.integers(0, 2**32 - 1)


def study(seed, size=40):
    """With ties, late entry, strata and weights."""
    rng = np.random.default_rng(seed)
    entry = rng.integers(0, 3, size) * 1.0
    follow_up = FollowUp(entry, entry + rng.integers(1, 6, size), rng.integers(0, 2, size))
    events = np.r_[1, rng.random(size - 1) < 0.6]
    response = Response(FAMILIES["survival"], events, rng.uniform(0.5, 2, size), None, follow_up)
    return response, np.c_[np.ones(size), rng.normal(size=(size, 2))]


def efron(response, linear):
    entry, exit, strata = response.follow_up
    risks, dead, total = response.weights * np.exp(linear), response.values > 0, 0.0
    for stratum, time in set(zip(strata[dead], exit[dead], strict=True)):
        at_risk = (strata == stratum) & (entry < time) & (time <= exit)
        tied = at_risk & dead & (exit == time)
        left = risks[at_risk].sum() - np.arange(tied.sum()) / tied.sum() * risks[tied].sum()
        total += response.weights[tied].mean() * np.log(left).sum()
    return total - response.weights[dead] @ linear[dead]


@given(SEEDS)
def test_the_loss_is_efrons_and_the_derivatives_are_its_own(seed):
    response, design = study(seed)
    linear, step = design @ [0.3, 0.5, -0.2], 1e-5
    assert response.loss(linear) == pytest.approx(efron(response, linear))
    gradient, information = response.derivatives(design, linear)
    for j, column in enumerate(design.T):
        up, down = linear + step * column, linear - step * column
        slope = (efron(response, down) - efron(response, up)) / (2 * step)
        bend = response.derivatives(design, down)[0] - response.derivatives(design, up)[0]
        assert gradient[j] == pytest.approx(slope, abs=1e-5)
        np.testing.assert_allclose(information[j], bend / (2 * step), atol=1e-5)
    np.testing.assert_allclose(response.scores(design, linear).sum(axis=0), gradient, atol=1e-9)


def test_a_rows_influence_is_how_its_weight_moves_the_estimates():
    rng = np.random.default_rng(1)
    design = np.c_[np.ones(50), rng.normal(size=(50, 2))]
    given = FAMILIES["survival"], 1.0 * (rng.random(50) < 0.7)
    follow_up = FollowUp(None, rng.exponential(size=50))
    found = regress(Response(*given, np.ones(50), None, follow_up), design)
    plain = regress(Response(*given, np.ones(50), None, follow_up), design, "sandwich")
    moved = regress(Response(*given, 1 + 1e-3 * (np.arange(50) == 7), None, follow_up), design)
    change = (moved.coefficients - found.coefficients) / 1e-3
    np.testing.assert_allclose(change[1:], plain.influence[7, 1:], rtol=0.01, atol=1e-4)
    assert found.estimable.tolist() == [False, True, True]


def test_a_level_without_events_has_an_interval_open_below():
    rng = np.random.default_rng(2)
    spared = np.arange(80) < 15
    follow_up = FollowUp(None, rng.exponential(size=80))
    response = Response(FAMILIES["survival"], 1.0 * ~spared, np.ones(80), None, follow_up)
    design = np.c_[np.ones(80), spared, rng.normal(size=80)]
    for errors in ("model", "sandwich"):
        level, other = regress(response, design, errors).combine(np.eye(3)[1:]).table(0.95).iloc
        assert level["lower"] == -np.inf
        assert -6 < level["estimate"] < level["upper"] < 3
        assert other["lower"] < 0 < other["upper"] < 1


@pytest.mark.parametrize("alone", [False, True], ids=["all at risk", "the first dies alone"])
def test_crossing_hazards_are_found_and_proportional_ones_are_not(alone):
    rng = np.random.default_rng(3)
    crossing, steady = rng.integers(2, size=(2, 600))
    times = (rng.exponential(size=600) * np.exp(-0.3 * steady)) ** np.where(crossing, 2, 1)
    entry = np.where(times > times.min(), times.min(), 0) if alone else None
    response = Response(FAMILIES["survival"], *np.ones((2, 600)), None, FollowUp(entry, times))
    design = np.c_[np.ones(600), crossing, steady]
    first, second = proportionality(response, design, regress(response, design).linear, [[1], [2]])
    assert first < 1e-6
    assert second > 0.01
