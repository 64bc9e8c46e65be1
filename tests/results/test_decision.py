import numpy as np
import pytest

from lifecourse.results.decision import Evidence, decide
from lifecourse.results.estimates import describe, simultaneous_band


def test_closed_forms_match_simulated_predictive_losses():
    rng, count = np.random.default_rng(0), 20_000
    doses = rng.normal(size=(80, 4))
    y = doses @ [0.0, 0.3, 0.6, 0.6] + rng.normal(size=80)
    gram = doses.T @ doses
    draws = rng.multivariate_normal(np.linalg.solve(gram, y @ doses), np.linalg.inv(gram), count)
    residuals = y - doses @ draws.mean(axis=0)
    evidence = Evidence(
        draws, np.ones(4), np.ones(count), gram, residuals @ doses, residuals @ residuals, 80
    )
    decision = decide(evidence, np.arange(5), 0.1, zero_tail=0.0)
    chosen = decision.family.query("simplest").iloc[0]

    replicas = draws @ doses.T + rng.normal(size=(count, 80))
    own, best = (
        ((replicas - doses @ each) ** 2).mean(axis=1)
        for each in (decision.steps, draws.mean(axis=0))
    )
    assert 0 < chosen["levels"] < 4
    assert chosen["loss"] == pytest.approx(np.mean((y - doses @ decision.steps) ** 2))
    assert chosen["probability"] == pytest.approx(np.mean(own <= best), abs=0.015)
    assert not decision.family["acceptable"][0]


@pytest.mark.parametrize(("last", "windows"), [(0.0, []), (3.0, [slice(4, 5)])])
def test_a_spike_that_only_stands_in_for_other_times_is_no_window(last, windows):
    rng = np.random.default_rng(0)
    doses = rng.normal(size=(80, 5))
    doses[:, 4] = doses[:, 0] + doses[:, 2] + 0.05 * doses[:, 4]
    gram, curve = doses.T @ doses, np.array([1.0, 0.0, 1.0, 0.0, last])
    draws = rng.multivariate_normal(curve, np.linalg.inv(gram), 4000)
    evidence = Evidence(draws, np.ones(5), np.ones(4000), gram, np.zeros(5), 80.0, 80)
    decision = decide(evidence, np.arange(6), 0.1, zero_tail=0.0)
    assert decision.family.query("simplest")["levels"].item() == 1
    assert decision.windows() == windows


def test_a_band_holds_whole_draws_at_its_level():
    rng = np.random.default_rng(0)
    draws, fresh = np.exp(rng.normal(size=(2, 20_000, 15)).cumsum(axis=2) / 4)
    lower, upper = simultaneous_band(draws, 0.9)
    assert ((fresh >= lower) & (fresh <= upper)).all(axis=1).mean() == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(
    ("mean", "tails"), [(0, [0.025, 0.025]), (9, [0.025, 0.0125]), (-0.6745, [0.01875, 0.025])]
)
def test_a_shrunk_effects_tail_away_from_zero_is_cut_as_its_sign_becomes_certain(mean, tails):
    draws = np.random.default_rng(0).normal(mean, 1, (20_000, 1))
    row = describe(draws, 0.95, shrunk=True).iloc[0]
    outside = [np.mean(draws < row["lower"]), np.mean(draws > row["upper"])]
    assert outside == pytest.approx(tails, abs=3e-4)
