import numpy as np
import pytest

import lifecourse as lc
from lifecourse.methods.lowfr.fitting import QuadraticSampler
from lifecourse.methods.lowfr.problem import build_problem


def started(model, subjects):
    cohort = lc.simulate.lowfr_scenario(2, subjects=subjects, seed=1).cohort
    return QuadraticSampler(build_problem(model, cohort)).start(np.random.default_rng(0))


def drawn(chain, count, tuning=False):
    return chain.unpack({"state": np.array([chain.draw(tuning)["state"] for _ in range(count)])})


@pytest.mark.parametrize("kind", [lc.LowFR, lc.LowFR.published, lc.QuadraticRegression])
def test_draws_made_together_are_those_made_singly(kind):
    together, singly = (started(kind("y ~ 1"), 100) for _ in range(2))
    together.at_once, singly.at_once = 2, 1
    found, expected = drawn(together, 3), drawn(singly, 3)
    assert len(np.unique(found["outcome"][:, 0])) == 3
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-6)


def test_terms_change_places_in_a_large_cohort():
    """There a term's time pattern cannot turn into another's by degrees."""
    chain = started(lc.LowFR("y ~ 1", direct_effects=False), 20_000)
    drawn(chain, 40, tuning=True)
    patterns = drawn(chain, 100)["time_vectors"][:, 0]
    patterns /= np.linalg.norm(patterns, axis=1, keepdims=True)
    cosines = np.abs((patterns[1:] * patterns[:-1]).sum(axis=1))
    assert np.count_nonzero(cosines < 0.8) > 10


@pytest.mark.filterwarnings("ignore::lifecourse.ConvergenceWarning")
def test_single_effects_and_small_ones_take_turns_under_a_strong_signal():
    """They change places about 60 times here, and 20 without annealing."""
    cohort = lc.simulate.lowfr_scenario(3, seed=1).cohort
    fit = lc.LowFR("y ~ 1").fit(cohort, seed=1, chains=2, draws=200, progress=False)
    many = np.count_nonzero(fit.draws["single_effects"], axis=2) > 2
    assert np.count_nonzero(np.diff(many)) > 40


def test_the_time_correlation_crosses_its_peak_from_draw_to_draw():
    """Independent draws given the loadings would follow those, and be correlated."""
    chain = started(lc.LowFR("y ~ 1"), 200)
    drawn(chain, 100, tuning=True)
    phi = drawn(chain, 2_000)["correlations"].ravel()
    assert np.corrcoef(phi[1:], phi[:-1])[0, 1] < 0.1
