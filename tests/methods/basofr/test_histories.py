import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.methods.basofr.histories import Histories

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


def test_spread_is_around_each_times_mean():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 11)) + 100 * np.arange(11)
    visits = pd.DataFrame({"id": np.arange(550) // 11, "time": np.arange(550) % 11, "x": x.ravel()})
    means, sd, iqr = histories(visits).profile(0)
    assert means == pytest.approx(x.mean(axis=0))
    assert sd == pytest.approx(np.sqrt(x.var(axis=0, ddof=1).mean()))
    assert iqr == pytest.approx(np.subtract(*np.quantile(x - means, [0.75, 0.25])), rel=1e-5)
