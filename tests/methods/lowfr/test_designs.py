"""Counts, survival, surveys and subsets."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc

PATTERN = "{exposure}_t{time}"
QUICK = {"seed": 1, "chains": 2, "draws": 150, "cores": 1, "progress": False}
SLOPE, SUBJECTS = 0.5, 600

pytestmark = pytest.mark.filterwarnings("ignore::lifecourse.ConvergenceWarning")


@pytest.fixture(scope="module")
def table():
    """`a` at time 1 has the one effect, on every outcome."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(SUBJECTS, 6)) + 0.7 * rng.normal(size=(SUBJECTS, 1))
    table = pd.DataFrame(x, columns=[f"{name}_t{time}" for name in "abc" for time in (1, 2)])
    linear, years = SLOPE * x[:, 0], rng.uniform(1, 4, SUBJECTS)
    onset = rng.weibull(1.5, SUBJECTS) * 4 * np.exp(-linear / 1.5)
    return table.assign(
        y=linear + rng.normal(size=SUBJECTS),
        visits=rng.poisson(3 * years * np.exp(linear) * rng.gamma(4, 1 / 4, SUBJECTS)),
        years=years,
        exit=np.minimum(onset, years),
        ill=1 * (onset < years),
        sex=np.arange(SUBJECTS) % 2,
        area=np.arange(SUBJECTS) // 15,
    )


def cohort_of(table):
    return lc.Cohort.from_wide(table, PATTERN)


def check_effect(fit, ratio):
    found = fit.main_effects(per="unit").iloc[0]
    assert abs(found["estimate"] - SLOPE) < 3 * found["sd"] < 0.3
    assert found["ratio_lower"] == pytest.approx(np.exp(found["lower"]))
    assert fit.credible_sets()["exposure"].tolist() == ["a"]
    assert f"a {ratio} for" in fit.findings()[0]
    assert f"{ratio}s" in fit.methods()


@pytest.mark.parametrize("model", [lc.LowFR, lc.QuadraticRegression])
def test_counts_give_rate_ratios(table, model, tmp_path):
    cohort = cohort_of(table.assign(b_t2=table["b_t2"].mask(table.index < 100)))
    fit = model("visits ~ sex + offset(log(years))").fit(cohort, **QUICK)
    check_effect(fit, "rate ratio")
    assert fit.covariate_effects()["ratio"][0] == pytest.approx(3, rel=0.15)
    assert fit.parameters()["estimate"][0] == pytest.approx(0.25, abs=0.08)
    fit.save(tmp_path / "fit.nc")
    expected = lc.load(tmp_path / "fit.nc").predict(cohort)["estimate"]
    truth = 3 * table["years"] * np.exp(SLOPE * table["a_t1"])
    assert np.abs(np.log(expected / truth)).mean() < 0.1


def test_survival_gives_hazard_ratios_and_curves(table):
    cohort = cohort_of(table)
    fit = lc.LowFR("Surv(exit, ill) ~ sex").fit(cohort, **QUICK)
    check_effect(fit, "hazard ratio")
    assert fit.covariate_effects()["term"].tolist() == ["sex"]
    assert fit.proportional_hazards()["term"].tolist() == ["sex", "a", "b", "c"]
    found = fit.predict(cohort, times=[1, 3])
    truth = np.exp(-np.outer(np.exp(SLOPE * table["a_t1"]), (np.array([1, 3]) / 4) ** 1.5))
    assert np.abs(found["estimate"] - truth.ravel()).mean() < 0.04
    assert found["time"].tolist() == [1, 3] * SUBJECTS
    with pytest.raises(lc.InputError, match="censored time is unknown"):
        fit.predictive_checks(cohort)


def test_a_visit_during_follow_up_is_refused(table):
    late = table.copy()
    late.loc[late["exit"] < 0.8, ["a_t2", "b_t2", "c_t2"]] = np.nan
    with pytest.raises(lc.InputError, match=r"lack the exposures at time 2.*after follow-up began"):
        lc.LowFR("Surv(exit, ill) ~ 1").fit(cohort_of(late), **QUICK)
    landmark = lc.LowFR("Surv(visit, exit, ill) ~ 1", subset="exit > 0.8")
    fit = landmark.fit(cohort_of(late.assign(visit=0.8)), **QUICK | {"draws": 8, "tune": 4})
    assert fit.n_subjects == (table["exit"] > 0.8).sum()


def test_weights_undo_informative_sampling_whatever_their_scale(table):
    """Those whose noise agrees with their exposure, or who have much of it, are kept more often."""
    rng, noise = np.random.default_rng(1), table["y"] - SLOPE * table["a_t1"]
    chance = np.where(noise * table["a_t1"] > 0, 1, 0.4) * np.where(table["a_t1"] > 0, 1, 0.6)
    sample = table.assign(w=1 / chance, big=1e4 / chance)[rng.random(SUBJECTS) < chance]
    plain, weighted, rescaled = (
        lc.LowFR("y ~ 1", case_weights=name, psu=name and "area").fit(cohort_of(sample), **QUICK)
        for name in (None, "w", "big")
    )
    biased, found = (fit.main_effects(per="unit").iloc[0] for fit in (plain, weighted))
    assert biased["lower"] > SLOPE
    assert found["lower"] < SLOPE < found["upper"]
    assert weighted.posterior.layout.centre[0] == pytest.approx(
        np.average(sample["a_t1"], weights=sample["w"])
    )
    pd.testing.assert_frame_equal(rescaled.main_effects(), weighted.main_effects(), rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("Surv(exit, ill) ~ 1", {}), ("visits ~ 1", {"family": "count"}), ("y ~ 1", {"psu": "area"})],
)
def test_the_latent_likelihood_refuses_what_it_cannot_do(table, formula, options):
    with pytest.raises(lc.InputError, match="likelihood='latent'"):
        lc.LowFR.published(formula, **options).fit(cohort_of(table), **QUICK)


def test_interquartile_effects_are_differences_of_predictions(table):
    names = ["a_t1", "b_t1", "c_t1"]
    curved = table.assign(
        y=table["y"] + 0.4 * table["a_t1"] * table["b_t1"] + 0.3 * table["c_t1"] ** 2
    )
    fit = lc.LowFR("y ~ 1").fit(lc.Cohort.from_table(curved, names), **QUICK)
    lower, median, upper = table[names].quantile([0.25, 0.5, 0.75]).to_numpy()
    moved = np.vstack([np.ones(3), np.eye(3)])
    before, after = (
        fit.predict(pd.DataFrame(np.where(moved, end, median), columns=names))["estimate"]
        for end in (lower, upper)
    )
    found = fit.interquartile_effects()
    assert found["exposure"].tolist() == ["all", *names]
    assert found["estimate"].to_numpy() == pytest.approx((after - before).to_numpy())
