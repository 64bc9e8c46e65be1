import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.methods.basofr.histories import Histories
from lifecourse.methods.basofr.persistence import Persistence

GRID = np.linspace(0, 10, 401)


def histories(visits, **spans):
    cohort = lc.Cohort.from_long(visits, "id", "time", ["x"])
    cohort = cohort.with_spans(**spans) if spans else cohort
    return Histories.of(cohort, np.array(cohort.times, float), (0, 10))


@given(st.integers(0, 10_000))
def test_doses_integrate_the_joined_readings_over_the_span(seed):
    rng = np.random.default_rng(seed)
    start, end = rng.uniform(0, 3), rng.uniform(6, 10)
    times, x = np.sort(rng.uniform(start, end, 9)), rng.normal(size=9)
    visits = pd.DataFrame({"id": 1, "time": times, "x": x, "start": start, "end": end})
    found = histories(visits.sample(frac=1, random_state=seed), start="start", end="end")
    fine = np.linspace(start, end, 20_001)
    expected = np.trapezoid(np.interp(fine, times, x) * np.cos(fine), fine)
    doses = found.doses(slice(None), 0, GRID, np.zeros(GRID.size))
    assert doses @ np.cos(GRID) == pytest.approx([expected], abs=2e-3)


def test_a_gap_is_bridged_and_the_time_after_a_span_is_not():
    visits = pd.DataFrame({"id": np.repeat([1, 2, 3], 11), "time": [*range(11)] * 3, "x": 5.0})
    visits.loc[[14, 15, 16, 30, 31, 32], "x"] = np.nan  # inside for 2; at the end for 3
    grid, zero = np.arange(11.0), np.zeros(11)
    assert histories(visits).doses(slice(None), 0, grid, zero).sum(axis=1).tolist() == [50, 50, 35]
    declared = histories(visits.assign(end=np.repeat([6.5, 10, 12], 11)), end="end")
    assert declared.doses(slice(None), 0, grid, zero).sum(axis=1).tolist() == [32.5, 50, 50]


@given(st.integers(0, 10_000))
def test_a_gap_gets_the_exposure_expected_from_all_of_the_subjects_readings(seed):
    rng, grid = np.random.default_rng(seed), np.arange(11.0)
    root, reach, x = rng.normal(size=(8, 8)), rng.uniform(0.2, 9), rng.normal(size=11)
    seen = np.isin(grid, rng.choice(grid, 5, replace=False))
    visits = pd.DataFrame({"id": 1, "time": grid, "x": np.where(seen, x, np.nan), "end": 10})
    persistence = Persistence(reach, 1.0, root @ root.T, 11)
    found = histories(visits, end="end").doses(slice(None), 0, grid, 0 * grid, 0.5, persistence)
    paths = persistence.waves @ root
    covariance = paths @ paths.T + np.exp(-abs(grid - grid[:, None]) / reach)
    expected = covariance[:, seen] @ np.linalg.solve(covariance[seen][:, seen], x[seen])
    assert found[0] == pytest.approx(expected)


def test_two_readings_at_almost_one_time_do_not_change_what_persists():
    rng, grid = np.random.default_rng(0), np.arange(11.0)
    x = (rng.normal(size=(300, 11)) + rng.normal(size=(300, 1))).ravel()
    visits = pd.DataFrame({"id": np.arange(x.size) // 11, "time": np.arange(x.size) % 11, "x": x})
    repeated = pd.concat([visits, pd.DataFrame({"id": [0], "time": 3 + 1e-9, "x": 1.0})])
    for each in (visits, repeated):
        persistence = histories(each).persistence(0, grid, 0 * grid, 8)
        assert persistence.covariance[0, 0] == pytest.approx(1, abs=0.25)


def test_gaps_in_a_rough_exposure_do_not_weaken_its_effect():
    rng = np.random.default_rng(1)
    x = 10 + rng.normal(size=(3000, 30)) + 0.3 * rng.normal(size=(3000, 1))
    table = pd.DataFrame(x).mask(rng.random(x.shape) < 0.4).add_prefix("x_t")
    table = table.assign(y=x.sum(axis=1) + rng.normal(size=3000), end=29)
    cohort = lc.Cohort.from_wide(table, "{exposure}_t{time}").with_spans(end="end")
    fit = lc.BASOFR("y ~ 1").fit(cohort, seed=1, cores=1)
    assert fit.cumulative_effects(per="unit")["estimate"][0] == pytest.approx(30, rel=0.04)
    whole = fit.subject_effects(cohort.take(fit.model.observations(cohort).used), baseline="zero")[
        "estimate"
    ]
    assert whole.mean() == pytest.approx(300, rel=0.04)


def test_spread_is_around_each_times_mean():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 11)) + 100 * np.arange(11)
    visits = pd.DataFrame({"id": np.arange(550) // 11, "time": np.arange(550) % 11, "x": x.ravel()})
    means, sd, iqr = histories(visits).profile(0)
    assert means == pytest.approx(x.mean(axis=0))
    assert sd == pytest.approx(np.sqrt(x.var(axis=0, ddof=1).mean()))
    assert iqr == pytest.approx(np.subtract(*np.quantile(x - means, [0.75, 0.25])), rel=1e-5)
