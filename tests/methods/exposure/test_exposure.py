import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lifecourse as lc

NAMES = ["a", "b", "c"]


def people(size=400, seed=1):
    rng = np.random.default_rng(seed)
    a, c, age, noise = rng.normal(size=(4, size))
    b, sex = 0.8 * a + 0.6 * rng.normal(size=size), rng.choice(["f", "m"], size)
    y = 0.5 * a + 0.4 * c**2 + 0.3 * age + noise
    return pd.DataFrame({"y": y, "a": a, "b": b, "c": c, "age": age, "sex": sex})


def least_squares(y, *columns):
    design = np.column_stack([*columns, np.ones(len(y))])
    coefficients, squares = np.linalg.lstsq(design, y)[:2]
    covariance = squares / (len(y) - design.shape[1]) * np.linalg.inv(design.T @ design)
    return coefficients[0], np.sqrt(covariance[0, 0])


def test_each_exposure_has_its_own_regression_on_the_subjects_who_have_it():
    table = people()
    table.loc[:49, "b"] = np.nan
    effects = lc.ExposureRegression("y ~ age", NAMES).fit(table).effects(per="unit")
    for name, row in zip(NAMES, effects.itertuples(), strict=True):
        own = table.dropna(subset=name)
        assert (row.estimate, row.sd) == pytest.approx(
            least_squares(own["y"], own[name], own["age"])
        )
        assert row.n == len(own)
    np.testing.assert_allclose(
        effects["q_value"], stats.false_discovery_control(effects["p_value"])
    )


def test_mutual_adjustment_clears_a_bystander_and_gives_its_inflation():
    table = people()
    alone, mutual = (
        lc.ExposureRegression("y ~ age", NAMES, mutual=each).fit(table).effects()
        for each in (False, True)
    )
    assert alone["p_value"][1] < 1e-6 < 0.05 < mutual["p_value"][1]
    inverse = np.linalg.inv(table[[*NAMES, "age"]].corr())
    np.testing.assert_allclose(mutual["vif"], inverse.diagonal()[:3])


def test_a_spline_finds_a_curve_that_a_line_misses():
    fit = lc.ExposureRegression("y ~ age", NAMES, shape="spline").fit(people())
    effects = fit.effects().set_index("exposure")
    assert effects["p_nonlinear"]["c"] < 1e-6 < 0.01 < effects["p_nonlinear"]["a"]
    assert effects["p_value"]["c"] < 1e-6
    curve = fit.dose_response().query("exposure == 'c'")
    assert (np.abs(curve["estimate"] - 0.4 * curve["value"] ** 2) <= 3 * curve["sd"] + 0.01).all()
    assert "not straight" in " ".join(fit.findings())


def test_quantiles_compare_group_means_and_test_their_trend():
    table = people()
    fit = lc.ExposureRegression("y ~ 1", ["a"], shape="quantiles").fit(table)
    score = pd.qcut(table["a"], 4, labels=False)
    means, curve = table.groupby(score)["y"].mean(), fit.dose_response()
    np.testing.assert_allclose(curve["estimate"], means - means[0], atol=1e-12)
    np.testing.assert_allclose(curve["value"], table.groupby(score)["a"].median())
    assert fit.effects()["estimate"][0] == pytest.approx(least_squares(table["y"], score)[0])
    with pytest.raises(lc.InputError, match="per quantile"):
        fit.effects(per="iqr")


def test_subgroups_are_as_if_fitted_apart():
    table = people().eval("y = y + a * (sex == 'm')")
    fit = lc.ExposureRegression("y ~ sex", NAMES, modifiers=["sex"]).fit(table)
    apart = [least_squares(part["y"], part["a"])[0] for _, part in table.groupby("sex")]
    np.testing.assert_allclose(fit.modified_effects(per="unit")["estimate"][:2], apart)
    difference = fit.modifier_differences(per="unit").iloc[0]
    assert (difference["level"], difference["reference"]) == ("m", "f")
    assert difference["estimate"] == pytest.approx(apart[1] - apart[0])
    assert difference["p_interaction"] == pytest.approx(difference["p_value"])


def test_an_effect_at_one_time_differs_from_one_at_all_times():
    rng = np.random.default_rng(2)
    values = rng.normal(size=(500, 2, 1)) + rng.normal(size=(500, 2, 3))
    table = pd.DataFrame(values.reshape(500, 6), columns=[f"{x}_{t}" for x in "ab" for t in "123"])
    table["y"] = table["a_2"] + values[:, 1].mean(axis=1) + rng.normal(size=500)
    cohort = lc.Cohort.from_wide(table, "{exposure}_{time}")
    for mutual in (False, True):
        fit = lc.ExposureRegression("y ~ 1", mutual=mutual).fit(cohort)
        first, second = fit.time_differences()["p_value"]
        assert first < 1e-6 < 0.01 < second
        assert fit.effects()["time"].tolist() == [1, 2, 3] * 2


def test_non_detects_leave_the_slope_unbiased_and_values_are_as_measured():
    table = people(6000).eval("y = 2 * a + age").assign(a=lambda t: np.exp(t["a"]))
    censored = table.assign(a=table["a"].astype(object).mask(table["a"] < 1, "<1"))
    fit = lc.ExposureRegression("y ~ age").fit(lc.Cohort.from_table(censored, ["a"]).log())
    assert fit.effects(per="doubling")["estimate"][0] == pytest.approx(2 * np.log(2), rel=0.03)
    assert fit.dose_response()["value"].iloc[-1] == pytest.approx(np.exp(1.96), rel=0.1)
    assert "non-detect" in fit.methods()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ("c = 1", {}, "exposure c is constant"),
        ("c = 2 * age", {}, "exposure c can be worked out"),
        ("c = a - b", {"mutual": True}, "and the other exposures"),
        ("c = c", {"modifiers": ["sex"]}, "not in the formula"),
        ("c = c", {"knots": 5}, "no effect without shape='spline'"),
    ],
)
def test_what_cannot_be_answered_is_refused(change, options, message):
    with pytest.raises(lc.InputError, match=message):
        lc.ExposureRegression("y ~ age", NAMES, **options).fit(people().eval(change))
