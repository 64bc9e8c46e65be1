"""Counts, survival, clusters, surveys and series."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.methods.basofr.chain import FunctionalChain
from lifecourse.methods.basofr.problem import build_problem
from lifecourse.methods.basofr.working import standardise
from lifecourse.regression.augmentation import whiten

N, WEEKS, PATTERN = 1800, 20, "{exposure}_t{time}"
CURVE = np.where((np.arange(1, WEEKS + 1) > 7) & (np.arange(1, WEEKS + 1) < 15), 0.15, 0.0)
QUICK = {"seed": 1, "chains": 1, "draws": 120, "tune": 40, "progress": False}
PRETERM = "Surv(gestation, preterm) ~ age"
pytestmark = pytest.mark.filterwarnings("ignore::lifecourse.errors.ConvergenceWarning")


@pytest.fixture(scope="module")
def births():
    rng = np.random.default_rng(0)
    x, age, site = rng.normal(size=(N, WEEKS)), rng.normal(size=N), np.arange(N) // 30
    of_site = rng.normal(0, 0.4, N)[site]
    so_far = (x * CURVE).cumsum(axis=1) + 0.3 * age[:, None] + of_site[:, None]
    born = rng.exponential(size=x.shape) < 0.06 * np.exp(so_far) * (np.arange(WEEKS) > 8)
    years, onset = rng.uniform(1, 3, N), rng.exponential(2 * np.exp(-so_far[:, -1]))
    columns = {
        "gestation": np.where(born.any(axis=1), born.argmax(axis=1) + 1, WEEKS),
        "preterm": 1 * born.any(axis=1),
        "visits": rng.poisson(rng.gamma(4, years * np.exp(so_far[:, -1]) / 4)),
        "y": rng.normal(so_far[:, -1]),
        "followed": np.minimum(onset, years),
        "asthma": 1 * (onset < years),
        "weight": rng.gamma(3, 1, N),
        "of_site": of_site,
    }
    table = pd.DataFrame(x, columns=[f"pm_t{week + 1}" for week in range(WEEKS)])
    return table.assign(**columns, age=age, site=site, years=years, sex=["F", "M"] * (N // 2))


def cohort(table):
    return lc.Cohort.from_wide(table, PATTERN)


MODELS = {
    "count": lc.BASOFR("visits ~ age + offset(log(years))", cluster="site"),
    "timeline": lc.BASOFR(PRETERM, cluster="site"),
    "after": lc.BASOFR("Surv(followed, asthma) ~ age", follow_up="after"),
    "clusters": lc.BASOFR("y ~ age", cluster="site"),
    "survey": lc.BASOFR("y ~ age", case_weights="weight", psu="site", subset="age > -2"),
    "weighted timeline": lc.BASOFR(PRETERM + " + sex", modifier="sex", case_weights="weight"),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_planted_window_is_recovered_and_saved(births, name, tmp_path):
    model, data = MODELS[name], cohort(births)
    fit = model.fit(data, **QUICK)
    totals = fit.cumulative_effects(per="unit")
    assert (abs(totals["estimate"] - CURVE.sum()) < 3 * totals["sd"]).all()
    assert ("ratio" in totals) == (not model.formula.startswith("y"))
    assert (fit.windows()["direction"] == "positive").any()
    age = fit.covariate_effects().set_index("term").loc["age"]
    assert abs(age["estimate"] - 0.3) < 3 * age["sd"] < 0.3
    if model.cluster:
        sd = fit.parameters().set_index("parameter").loc["cluster_sd"]
        assert abs(sd["estimate"] - births["of_site"].std()) < 3 * sd["sd"] < 0.4
    fit.save(tmp_path / "fit.nc")
    again = lc.load(tmp_path / "fit.nc")
    assert again.summary() == fit.summary()
    assert again.methods() == fit.methods()
    pd.testing.assert_frame_equal(again.predict(births[:20]), fit.predict(data)[:20], rtol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_order_and_the_units_of_time_and_weights_change_nothing(births, name):
    part = births[:600]
    other = part.assign(**part[["years", "followed", "weight"]] * 365.25)[::-1]
    one, two = (
        MODELS[name].fit(cohort(table), **QUICK | {"draws": 20, "tune": 10}).curve()["estimate"]
        for table in (part, other)
    )
    assert one.to_numpy() == pytest.approx(two.to_numpy(), rel=1e-4, abs=1e-7)


def test_exposure_after_an_exit_changes_nothing(births):
    weeks, model = births.filter(like="pm_t"), lc.BASOFR(PRETERM)
    later = np.arange(1, WEEKS + 1) > births[["gestation"]].to_numpy()
    first, *others = (
        model.fit(cohort(births.assign(**weeks.mask(later, value))), **QUICK).curve()
        for value in (weeks, np.nan, weeks + 3)
    )
    for other in others:
        pd.testing.assert_frame_equal(first, other)


def test_predicted_survival_and_densities_follow_the_exposure_so_far(births):
    data = cohort(births)
    fit = lc.BASOFR(PRETERM).fit(data, **QUICK)
    found = fit.predict(data, times=[5, 12, 20]).groupby("time")["estimate"]
    surviving = [1 - births["preterm"][births["gestation"] <= t].sum() / N for t in (5, 12, 20)]
    assert found.mean().to_numpy() == pytest.approx(surviving, abs=0.02)
    raised = fit.predict(births.assign(pm_t13=births["pm_t13"] + 1), times=[12, 20])
    changes = raised.groupby("time")["estimate"].mean() - found.mean()
    assert changes[12] == pytest.approx(0, abs=1e-12)
    assert changes[20] < -0.01
    densities = np.hstack(list(fit.log_densities(data, births[["preterm"]].to_numpy())))
    censored = (births["preterm"] == 0).to_numpy()
    assert np.exp(densities).mean(axis=0)[censored] == pytest.approx(found.get_group(20)[censored])
    assert list(fit.proportional_hazards()["term"]) == ["age", "pm"]


@pytest.mark.parametrize("measured", [1, 0.15])
def test_survival_is_calibrated_when_exposure_lasts_and_visits_are_few(measured):
    rng, size = np.random.default_rng(0), (1200, 30)
    x = rng.normal(size=(size[0], 1)) + rng.normal(0, 0.3, size)
    died = rng.exponential(size=size) < 0.02 * np.exp(0.1 * x.cumsum(axis=1))
    exit = np.where(died.any(axis=1), died.argmax(axis=1), size[1] - 1)
    whole = pd.DataFrame(x).add_prefix("x_t").assign(exit=exit, died=died.any(axis=1))
    missed = (rng.random(size) > measured) & (np.arange(size[1]) > 0)
    seen = cohort(whole.assign(**whole.filter(like="x_t").mask(missed)))
    model = lc.BASOFR("Surv(exit, died) ~ 1")
    fit = model.fit(seen, **QUICK | {"draws": 40})
    assert fit.n_subjects == len(fit.predict(seen)) == size[0]
    found = fit.predict(whole, times=[3, 10, 20]).groupby("time")["estimate"].mean()
    assert list(found) == pytest.approx([np.mean(exit > time) for time in found.index], abs=0.02)
    with pytest.raises(lc.InputError, match="how long they survived"):
        replace(model, min_readings=6).fit(seen, **QUICK)


@pytest.mark.parametrize("cells", [0, 10, 400])
def test_a_timeline_of_many_times_has_few_columns_and_the_same_predictors(cells):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 400))).add_prefix("x_t")
    table = table.assign(exit=rng.integers(30, 399, 60), died=1, sex=["F", "M"] * 30)
    problem = build_problem(lc.BASOFR("Surv(exit, died) ~ sex", modifier="sex"), cohort(table))
    layout, given = replace(problem.layout, cells=cells), (problem.study.table, problem.histories)
    (early, late, since), mixing = layout.columns(*given)
    assert (len(mixing) < 400) == (cells < 400)
    coefficients = rng.normal(size=layout.width) * (np.arange(layout.width) >= 2)
    curves, slopes = layout.curve_values(coefficients[None])[0], mixing @ coefficients
    for period, known in enumerate(layout.timeline.known):
        found = np.hstack([early, late * (since <= period)]) @ slopes
        for curve, rows, doses in layout.doses(*given):
            assert found[rows] == pytest.approx(doses[:, :known] @ curves[curve, :known])


@pytest.mark.parametrize(
    "model",
    [
        lc.BASOFR(PRETERM + " + sex", modifier="sex", cluster="site"),
        lc.BASOFR(PRETERM, cluster="site", prior="p-spline", case_weights="weight"),
        lc.BASOFR("y ~ age", cluster="family"),
        lc.BASOFR("y ~ age", cluster="family", case_weights="weight"),
    ],
)
def test_cross_products_are_those_of_the_whitened_rows(births, model):
    families = births.assign(family=(0.4 * births.index).astype(int))
    working = standardise(build_problem(model, cohort(families)))[0]
    chain = FunctionalChain(working, np.random.default_rng(0))
    outcome = chain.outcome
    rows = np.array([*map(working.fitted, np.eye(working.mixing.shape[1])), outcome.response])
    whiten(outcome, rows)
    assert chain._gram(outcome) == pytest.approx(rows @ rows.T, rel=1e-6, abs=1e-8)
    assert working.continuous or outcome.values.sum() == births["preterm"].sum()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lc.BASOFR("Surv(followed, asthma) ~ 1"), "follow_up='after'"),
        (lc.BASOFR("y ~ 1", follow_up="after"), "only to a Surv"),
        (lc.BASOFR("Surv(age, asthma) ~ 1"), "row .*negative"),
    ],
)
def test_follow_up_on_another_clock_is_refused(births, model, message):
    with pytest.raises(lc.InputError, match=message):
        model.fit(cohort(births), **QUICK)


def pregnancies(time, exits, events, weeks=40, stop=True):
    """A model and a cohort, given follow-up as functions of the week of birth."""
    rng = np.random.default_rng(0)
    born = np.minimum(42 - rng.gamma(2, 1.8, 300).astype(int), 41)
    x = pd.DataFrame(rng.normal(size=(300, weeks)), columns=np.arange(1, weeks + 1))
    x = x.mask(stop & (x.columns.to_numpy() > born[:, None])).add_prefix("pm_t")
    table = x.assign(**{time: exits(born), "event": 1 * events(born)})
    return lc.BASOFR(f"Surv({time}, event) ~ 1"), cohort(table)


@pytest.mark.parametrize(
    ("first", "last", "stop"), [(1, 120, True), (1, 120, False), (36, 60, True), (1, 30, True)]
)
def test_months_after_birth_are_not_taken_for_weeks_of_pregnancy(first, last, stop):
    months = np.resize(np.arange(first, last + 1), 300)
    model, data = pregnancies("months", lambda _: months, lambda born: born % 2 == 0, stop=stop)
    with pytest.raises(lc.InputError, match=r"follow_up='after'.*follow_up='concurrent'"):
        build_problem(model, data)
    assert build_problem(replace(model, follow_up="concurrent"), data).layout.timeline
    assert not build_problem(replace(model, follow_up="after"), data).layout.timeline


@pytest.mark.parametrize("censored", [36, 42])
@pytest.mark.parametrize(
    ("time", "weeks", "stop"),
    [("t", 42, True), ("t", 37, False), ("t", 34, True), ("gestation", 32, False)],
)
def test_preterm_birth_needs_no_option(time, weeks, stop, censored):
    given = time, lambda born: born.clip(max=censored), lambda born: born < 37, weeks, stop
    assert build_problem(*pregnancies(*given)).layout.timeline


def test_readings_that_stop_at_the_event_reach_no_held_out_score(births):
    part, model = births[:400], lc.BASOFR(PRETERM)
    weeks, options = part.filter(like="pm_t"), QUICK | {"draws": 20, "tune": 10, "cores": 1}
    later = np.arange(1, WEEKS + 1) > part[["gestation"]].to_numpy()
    whole, stopped = (
        lc.cross_validate(model, cohort(table), 2, **options)
        for table in (part, part.assign(**weeks.mask(later)))
    )
    pd.testing.assert_frame_equal(whole, stopped)
    assert list(whole) == ["fold", "n", "log_density", "converged", "failure"]
    assert np.isfinite(whole["log_density"]).all()
    fits = [model.fit(cohort(part), **options), lc.ExposureRegression(PRETERM, ["pm_t1"]).fit(part)]
    with pytest.raises(lc.InputError, match="only by its likelihood"):
        lc.compare(fits, [cohort(part), part])


def test_early_exits_are_kept_and_no_covariate_is_needed(births):
    table = births.assign(gestation=births["gestation"].mask(births.index < 80, births.index % 4))
    fit = lc.BASOFR("Surv(gestation, preterm) ~ 1").fit(cohort(table), **QUICK | {"draws": 20})
    assert fit.n_subjects == N
    assert "covariate_effects" not in {*fit.tables(), *fit.to_datatree()["posterior"]}
    assert fit.proportional_hazards()["p_value"].notna().all()


def test_hazards_that_are_not_proportional_are_named(births):
    early = 1 * (births["followed"] < 0.5) + np.random.default_rng(0).normal(size=N)
    model = lc.BASOFR("Surv(followed, asthma) ~ early", follow_up="after")
    fit = model.fit(cohort(births.assign(early=early)), **QUICK)
    assert "NOT PROPORTIONAL for early" in fit.summary()


@pytest.fixture(scope="module")
def days():
    rng, dates = np.random.default_rng(0), pd.date_range("2001-01-01", periods=800)
    heat, flu = (np.convolve(rng.normal(size=809), np.ones(10) / 3, "valid") for _ in range(2))
    effect = 0.1 * np.convolve(heat, [1, 1, 0.5])[:800]
    deaths = rng.poisson(50 * np.exp(effect + 0.15 * flu))
    return pd.DataFrame({"date": dates.strftime("%d/%m/%Y"), "heat": heat, "deaths": deaths})


def test_a_series_allows_for_serial_correlation(days):
    series = lc.Cohort.from_series(days.drop(400)[::-1], time="date", exposures="heat", lags=7)
    fit = lc.BASOFR("deaths ~ weekday + ns(day, 4)", family="count").fit(series, **QUICK)
    assert fit.facts["exclusions"] == {"a lagged day is not in the series": 14}
    assert fit.facts["likelihood"]["design_effect"] > 2
    total = fit.cumulative_effects(per="unit").iloc[0]
    assert abs(total["estimate"] - 0.25) < 3 * total["sd"] < 0.1
    assert "at every lag is associated with a rate ratio" in " ".join(fit.findings())
    assert list(fit.predict(days)["date"]) == list(days["date"][7:])


def test_lags_are_earlier_rows(days):
    compact = days.assign(date=pd.to_datetime(days["date"], dayfirst=True).dt.strftime("%Y%m%d"))
    longer = [
        days[:100].assign(date=pd.date_range("1920-01-01", periods=100, freq=step))
        for step in ("28D", "MS", "QE", "YS")
    ]
    weeks = days.assign(date=range(0, 5600, 7))
    for table in (days, compact.astype({"date": int}), weeks, *longer):
        series = lc.Cohort.from_series(table, "date", ["heat"], (2, 5))
        assert series.times == (2, 3, 4, 5)
        assert series.readings[series.visit_subjects == 70, 0] == pytest.approx(
            days["heat"][68:64:-1]
        )


@pytest.mark.parametrize(
    ("dates", "lags", "message"),
    [
        ([1, 2, 2, 3], 1, "row .*same time"),
        ([1, 2, 3, 4.5], 1, "row .*usual steps of 1"),
        ([1, 2, None, 4], 1, "row .*missing"),
        ([1, 2, 3, 4], 4, "from 0 to 3"),
        ([1, 2, 3, 4], (2, 1), "lags must be"),
        ([1, 2, 3, 4], (0, 1.5), "lags must be"),
        ([1, 2, 3, 4], np.arange(3), "lags must be"),
    ],
)
def test_a_faulty_series_is_refused(dates, lags, message):
    with pytest.raises(lc.InputError, match=message):
        lc.Cohort.from_series(pd.DataFrame({"t": dates, "x": [1.0, 3, 2, 5]}), "t", "x", lags)
