import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.methods.basofr.problem import build_problem

WEEKS = np.arange(24)


def seasonal(rng, subjects):
    month = rng.integers(12, size=subjects)
    x = np.sin(2 * np.pi * (month[:, None] / 12 + WEEKS / 52))
    x += rng.normal(0, 0.2, x.shape) + rng.normal(0, 0.2, (subjects, 1))
    return month, x


def with_gaps(rng, x):
    return np.where((WEEKS < 9) & (rng.random((len(x), 1)) < 0.4), np.nan, x)


def cohort_of(exposures, **columns):
    parts = [pd.DataFrame(x).add_prefix(f"{name}_t") for name, x in exposures.items()]
    table = pd.concat(parts, axis=1).assign(end=WEEKS[-1], **columns)
    return lc.Cohort.from_wide(table, "{exposure}_t{time}").with_spans(end="end")


def test_gaps_do_not_weaken_an_effect_that_is_adjusted_for_season(tmp_path):
    rng = np.random.default_rng(0)
    month, x = seasonal(rng, 2000)
    y = x[:, :9].sum(axis=1) + rng.normal(0, 0.5, len(x))
    cohort = cohort_of({"x": with_gaps(rng, x)}, y=y, month=month)
    fit = lc.BASOFR("y ~ factor(month)").fit(cohort, seed=1, cores=1)
    totals = fit.cumulative_effects(per="unit", times={"early": (0, 8), "late": (9, 23)})
    assert totals["estimate"].tolist() == pytest.approx([9, 0], abs=0.9)
    assert "regression on the covariates at that time" in fit.methods()

    fit.save(tmp_path / "fit.nc")
    few = lc.load(tmp_path / "fit.nc").predict(cohort.take(np.arange(len(x)) < 20))
    assert few["estimate"].tolist() == pytest.approx(fit.predict(cohort)["estimate"][:20].tolist())


def test_gaps_follow_a_seasonal_exposure_whose_season_is_not_given():
    rng = np.random.default_rng(0)
    x = seasonal(rng, 2000)[1]
    cohort = cohort_of({"x": with_gaps(rng, x)}, y=rng.normal(size=len(x)))
    problem = build_problem(lc.BASOFR("y ~ 1"), cohort)
    ((*_, doses),) = problem.layout.doses(problem.study.table, problem.histories)
    early = np.linalg.lstsq(doses, x[:, :9].sum(axis=1) - x[:, :9].mean() * 9)[0]
    assert [early[:9].sum(), early[9:].sum()] == pytest.approx([9, 0], abs=0.4)


def test_gaps_in_one_exposure_do_not_credit_its_effect_to_another():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 24)).cumsum(axis=1)[:, ::-1] / 3
    idle, y = x + rng.normal(0, 0.5, x.shape), x[:, :9].sum(axis=1) + rng.normal(size=len(x))
    cohort = cohort_of({"x": with_gaps(rng, x), "idle": idle}, y=y)
    totals = lc.BASOFR("y ~ 1").fit(cohort, seed=1, cores=1).cumulative_effects(per="unit")
    assert totals.set_index("exposure")["estimate"][["x", "idle"]].tolist() == pytest.approx(
        [9, 0], abs=0.9
    )


@settings(max_examples=5)
@given(st.integers(0, 10_000))
def test_filling_leaves_the_readings_as_they_are(seed):
    rng = np.random.default_rng(seed)
    month, x = seasonal(rng, 200)
    seen = with_gaps(rng, x)
    cohort = cohort_of({"x": seen}, y=rng.normal(size=len(x)), month=month)
    problem = build_problem(lc.BASOFR("y ~ factor(month)"), cohort)
    ((*_, doses),) = problem.layout.doses(problem.study.table, problem.histories, centred=False)
    assert problem.layout.filling
    assert doses[~np.isnan(seen)] == pytest.approx(x[~np.isnan(seen)])


def test_the_saved_slopes_hold_nothing_of_a_subject_who_stands_alone():
    rng = np.random.default_rng(0)
    month, x = seasonal(rng, 400)
    seen, dose = with_gaps(rng, x), np.r_[1000, rng.normal(size=len(x) - 1)]
    seen[0] = 50
    cohort = cohort_of({"x": seen}, y=rng.normal(size=len(x)), month=month, dose=dose)
    problem = build_problem(lc.BASOFR("y ~ factor(month) + dose"), cohort)
    filler = problem.layout.filler(problem.study.table, problem.histories)
    assert abs(filler.expecting(problem.layout.filling).shifts[0, 0]).max() < 5


def test_readings_that_are_all_far_apart_are_said_to_be_taken_as_averages():
    rng = np.random.default_rng(0)
    x = seasonal(rng, 200)[1]
    apart = np.where((WEEKS + rng.integers(4, size=(len(x), 1))) % 4, np.nan, x)
    for values, said in ((apart, True), (with_gaps(rng, x), False)):
        fit = lc.BASOFR("y ~ 1").fit(cohort_of({"x": values}, y=x.sum(axis=1)), seed=1, cores=1)
        assert ("spot readings" in " ".join(fit.findings())) == said
        assert ("straight lines for x" in fit.methods()) == said
