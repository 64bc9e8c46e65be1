import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import lifecourse as lc

pytestmark = pytest.mark.filterwarnings("ignore::lifecourse.ConvergenceWarning")
TIMES = np.arange(20)
WINDOW = 0.4 * (abs(TIMES - 9) <= 1)


def fitted(binary=False, **options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, TIMES.size)) + rng.normal(size=(2000, 1))
    y = rng.random(len(x)) < expit(x @ WINDOW) if binary else rng.normal(x @ WINDOW)
    cohort = lc.Cohort.from_wide(
        pd.DataFrame(x).add_prefix("x_t").assign(y=y), "{exposure}_t{time}"
    )
    model = lc.LowFR("y ~ 1", interaction_rank=0, **options)
    return model.fit(cohort, seed=1, chains=1, draws=150)


def held(fit):
    table = fit.main_effects(per="unit")
    return ((table["lower"] <= WINDOW) & (table["upper"] >= WINDOW)).mean()


@pytest.mark.parametrize("binary", [False, True])
def test_intervals_hold_a_window_that_the_splines_cannot_follow(binary, tmp_path):
    fit = fitted(binary)
    assert held(fit) >= 0.8
    total = fit.cumulative_effects(per="unit").iloc[0]
    assert total["estimate"] == pytest.approx(WINDOW.sum(), abs=3 * total["sd"])
    assert "a rough part" in fit.methods()
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(lc.load(tmp_path / "fit.nc").main_effects(), fit.main_effects())


def test_splines_that_were_asked_for_stay_smooth():
    fit = fitted(time_splines=6)
    assert held(fit) < 0.5
    assert "a rough part" not in fit.methods()
