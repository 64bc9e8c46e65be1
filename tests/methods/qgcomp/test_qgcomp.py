import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import lifecourse as lc

NAMES = ["a", "b", "c"]


def people(size=600, seed=1):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.lognormal(size=(size, 3)), columns=NAMES)
    scores = table.apply(pd.qcut, q=4, labels=False)
    table = table.assign(age=rng.normal(size=size), sex=rng.choice(["f", "m"], size))
    linear = scores @ [0.6, 0.2, -0.3] + table["age"] - 1
    ill = 1 * (rng.random(size) < expit(linear))
    return table.assign(y=linear + rng.normal(size=size), ill=ill), scores


def test_the_effect_is_the_sum_of_the_slopes_and_the_weights_their_signed_shares():
    table, scores = people()
    slopes = np.linalg.lstsq(np.c_[scores, table["age"], np.ones(600)], table["y"])[0][:3]
    fit = lc.QuantileGComputation("y ~ age", NAMES).fit(table)
    assert fit.mixture_effect()["estimate"][0] == pytest.approx(slopes.sum())
    weights = fit.weights().set_index("exposure").loc[NAMES]
    np.testing.assert_allclose(weights["estimate"], [*slopes[:2] / slopes[:2].sum(), -1])
    assert weights["direction"].tolist() == ["positive", "positive", "negative"]
    assert (weights["lower"] <= [0.75, 0.25, -1]).all()
    assert (weights["upper"] >= [0.75, 0.25, -1]).all()
    np.testing.assert_allclose(
        fit.interquartile_effects()["estimate"], 2 * np.r_[slopes.sum(), slopes]
    )


def test_the_curve_averages_predictions_with_every_exposure_set_alike():
    table = people()[0]
    fit = lc.QuantileGComputation("ill ~ age", NAMES, degree=2).fit(table)
    for quantile, risk in zip([0.1, 0.4, 0.6, 0.9], fit.dose_response()["estimate"], strict=True):
        moved = table.assign(**table[NAMES].quantile(quantile))
        assert fit.predict(moved)["estimate"].mean() == pytest.approx(risk)
    assert fit.mixture_effect()["term"].tolist() == ["linear", "quadratic"]


def test_the_errors_of_marginal_risks_match_their_spread_over_samples():
    model = lc.QuantileGComputation("ill ~ age", NAMES)
    tables = pd.concat(model.fit(people(seed=seed)[0]).risks() for seed in range(60)).groupby(
        "scale"
    )
    np.testing.assert_allclose(tables["estimate"].std() / tables["sd"].mean(), 1, atol=0.25)
    means = tables["estimate"].mean()
    assert 1 < means["risk_ratio"] < means["odds_ratio"] < np.exp(0.5)


def test_a_cohorts_exposures_are_raised_at_every_time():
    table = people()[0].rename(columns={"a": "p_1", "b": "p_2", "c": "q_1"})
    timed = lc.QuantileGComputation("y ~ age").fit(lc.Cohort.from_wide(table, "{exposure}_{time}"))
    plain = lc.QuantileGComputation("y ~ age", ["p_1", "p_2", "q_1"]).fit(table)
    pd.testing.assert_frame_equal(timed.mixture_effect(), plain.mixture_effect())
    assert timed.weights()["time"].tolist() == [1, 2, 1]
    assert timed.interquartile_effects()["exposure"].tolist() == ["all", "p", "q"]


def test_non_detects_need_no_limit_and_share_the_lowest_score():
    table = people()[0]
    censored = table.assign(a=table["a"].astype(object).mask(table["a"].rank() <= 100, "<LOD"))
    model = lc.QuantileGComputation("y ~ age", NAMES)
    pd.testing.assert_frame_equal(*(model.fit(each).mixture_effect() for each in (table, censored)))


def test_a_modifier_gets_an_effect_at_each_level():
    table, scores = people(2000)
    table["y"] += 0.4 * scores["a"] * (table["sex"] == "m")
    fit = lc.QuantileGComputation("y ~ age + sex", NAMES, modifiers=["sex"]).fit(table)
    np.testing.assert_allclose(fit.modified_effects()["estimate"], [0.5, 0.9], atol=0.15)
    assert "differs by" in fit.findings()[-1]


def test_pooling_keeps_an_exposure_that_changes_direction_and_an_imputed_modifier():
    table = people()[0]
    slope = lc.QuantileGComputation("y ~ age + sex", NAMES).fit(table).arrays["slopes"][0, 2]
    scores = pd.qcut(table["c"], 4, labels=False)
    completed = [
        table.assign(y=table["y"] + (side - slope) * scores, age=table["age"] + side)
        for side in (-0.02, 0.04)
    ]
    model = lc.QuantileGComputation("y ~ age + sex", NAMES, modifiers=["age", "sex"])
    pooled = lc.fit_imputed(model, table, completed, cores=1, progress=False)
    weights = pooled.weights().set_index("exposure")
    assert weights["estimate"].sum() == pytest.approx(1)
    assert weights["coefficient"]["c"] == pytest.approx(0.01)
    assert weights["lower"]["c"] < 0 < weights["upper"]["c"]
    levels = pooled.modified_effects()["level"][:3].astype(float)
    np.testing.assert_allclose(levels, table["age"].quantile([0.25, 0.5, 0.75]) + 0.01, atol=1e-5)
    assert pooled.modifier_differences()["reference"].iloc[-1] == "f"
