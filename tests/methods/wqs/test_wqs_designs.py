"""WQS with survival, offsets, clusters, surveys, subsets and modifiers."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import lifecourse as lc

NAMES, WEIGHTS = ["x1", "x2", "x3", "x4"], np.array([0.6, 0.4, 0, 0])
SURVEY = {"case_weights": "w", "strata": "stratum", "psu": "psu"}
CASES = {
    "survival": ("Surv(entry, exit, event) ~ z", {}),
    "count": ("visits ~ z + offset(log(years))", {}),
    "clusters": ("y ~ z", {"cluster": "family"}),
    "survey": ("y ~ z", SURVEY),
    "held-out survey": ("y ~ z", SURVEY | {"holdout": 0.6, "splits": 2}),
    "modified survival": ("Surv(exit, event) ~ z + sex", {"modifiers": ["sex"], **SURVEY}),
}


@pytest.fixture(scope="module")
def data():
    """The index has an effect of 0.6 on each outcome; on `boys_y`, only in boys."""
    rng, count = np.random.default_rng(1), 600
    scores, z = rng.integers(4, size=(count, 4)), rng.normal(size=count)
    effect, family = 0.6 * (scores - 1.5) @ WEIGHTS, np.sqrt(range(count)) // 0.25
    table = pd.DataFrame(np.exp(scores + rng.random((count, 4))), columns=NAMES)
    years, entry, sex = (
        rng.uniform(1, 9, count),
        rng.random(count) // 0.5,
        rng.choice(["boy", "girl"], count),
    )
    follow_up = np.ceil(10 * rng.exponential(np.exp(-effect - 0.3 * z)))
    return table.assign(
        z=z,
        sex=sex,
        family=family,
        y=effect + 0.3 * z + rng.normal(size=count),
        boys_y=effect * (sex == "boy") + 0.5 * rng.normal(size=count),
        years=years,
        visits=rng.poisson(0.5 * years * np.exp(effect)),
        entry=entry,
        exit=entry + np.minimum(follow_up, 20),
        event=1 * (follow_up < 20),
        w=rng.uniform(1, 3, count),
        stratum=np.arange(count) % 15,
        psu=np.arange(count) % 2,
    )


def fitted(formula, data, names=NAMES, **options):
    brief = {"resamples": 20} | ({} if "holdout" in options else {"permutations": 39})
    return lc.WQS(formula, names, **brief | options).fit(data, seed=1, cores=1, progress=False)


@pytest.fixture(scope="module", params=CASES)
def fit(request, data):
    formula, options = CASES[request.param]
    return fitted(formula, data, **options)


def test_the_planted_effect_and_its_exposures_are_found(fit):
    row = fit.mixture_effect().iloc[0]
    assert 0.2 < row["lower"] < 0.6 < row["upper"] < 1.1
    assert fit.weights()["exposure"][:2].tolist() == ["x1", "x2"]
    if fit.facts["family"] != "gaussian":
        assert row["ratio"] == pytest.approx(np.exp(row["estimate"]))
        assert " ratio for " in fit.findings()[0]
    moved = fit.interquartile_effects().set_index("exposure")["estimate"]
    np.testing.assert_allclose(moved, 1.2 * np.r_[1, WEIGHTS], atol=0.3)
    assert moved["all"] == pytest.approx(moved[1:].sum())


def test_neither_the_order_of_rows_nor_the_labels_and_scale_of_a_design_matter(fit, data):
    other = data.sample(frac=1, random_state=1)
    other = other.assign(w=4 * other["w"], family=-other["family"], stratum=20 - other["stratum"])
    again = fit.model.fit(other, seed=1, cores=1, progress=False)
    assert_frame_equal(again.mixture_effect(), fit.mixture_effect(), atol=1e-4)


def test_a_saved_fit_has_the_same_tables_and_predictions(fit, data, tmp_path):
    fit.save(tmp_path / "fit.nc")
    again = lc.load(tmp_path / "fit.nc")
    for name, table in fit.tables().items():
        assert_frame_equal(again.table(name), table)
    found = again.predict(data[:50])
    assert_frame_equal(found, fit.predict(data[:50]))
    assert (found["lower"] < found["estimate"]).all()
    assert (found["estimate"] < found["upper"]).all()
    assert again.methods() == fit.methods()


@pytest.mark.parametrize("name", ["survival", "count", "clusters", "survey"])
def test_with_no_holdout_the_effect_is_the_plain_regression_on_the_index(name, data):
    formula, options = CASES[name]
    fit = fitted(formula, data, holdout=0, direction="positive", **options)
    table = data.assign(index=fit.subject_index(data)["positive"])
    plain = lc.ExposureRegression(formula, ["index"], **options).fit(table).effects(per="unit")
    columns = ["estimate"] if name == "count" else ["estimate", "sd"]
    np.testing.assert_allclose(fit.mixture_effect()[columns], plain[columns], rtol=1e-6)


def test_predictions_follow_the_offset_and_the_follow_up(data):
    counts = fitted(CASES["count"][0], data)
    once, twice = (counts.predict(data.assign(years=k))["estimate"] for k in (1, 2))
    np.testing.assert_allclose(twice, 2 * once)
    survival = fitted("Surv(exit - entry, event) ~ z", data).predict(data, times=[5, 10])
    observed = [((data["exit"] - data["entry"]) > time).mean() for time in (5, 10)]
    np.testing.assert_allclose(survival.groupby("time")["estimate"].mean(), observed, atol=0.03)


def test_an_effect_that_fades_fails_the_check_of_proportional_hazards(data):
    rng, high = np.random.default_rng(1), np.log(data["x1"]) > 2
    early = rng.exponential(np.where(high, 0.5, 5))
    table = data.assign(time=np.where(early < 0.3, early, 0.3 + rng.exponential(size=len(data))))
    fit = fitted("Surv(time, event) ~ z", table)
    assert "NOT PROPORTIONAL for positive index" in fit.verdict()
    assert fit.covariate_effects()["term"].tolist() == ["z"]


def test_copies_of_a_subject_in_one_cluster_add_nothing(data):
    once = data[:200].assign(id=range(200))
    effects = [fitted("y ~ z", once), fitted("y ~ z", pd.concat([once] * 4), cluster="id")]
    plain, copied = (each.mixture_effect().iloc[0] for each in effects)
    assert copied["sd"] == pytest.approx(plain["sd"], rel=0.15)


def test_a_subset_is_the_fit_to_those_subjects(data):
    fit = fitted("y ~ z", data, subset=["z > -1"])
    assert_frame_equal(fit.mixture_effect(), fitted("y ~ z", data.query("z > -1")).mixture_effect())


def test_an_effect_in_one_subgroup_is_found_there_and_differs(data):
    fit = fitted("boys_y ~ sex", data, modifiers=["sex"])
    effects = fit.modified_effects().query("direction == 'positive'").set_index("level")
    assert (effects["p_value"] <= 0.05).to_dict() == {"boy": True, "girl": False}
    row = fit.modifier_differences().iloc[0]
    assert row["estimate"] == pytest.approx(effects["estimate"].fillna(0).diff()["girl"])
    assert row["lower"] < -0.6 < row["upper"] < 0
    assert row["p_value"] == 0.025
    assert fit.modified_weights()["exposure"][0] == "x1"
    assert "between sex girl and boy" in fit.summary()
    spread = fit.predict(data)["estimate"].groupby(data["sex"]).std()
    assert spread["girl"] < 0.25 * spread["boy"]
    assert len(lc.plot(fit, "modified_weights").axes) == 4
    assert_frame_equal(fit.mixture_effect(), fitted("boys_y ~ sex", data).mixture_effect())


def test_subgroups_are_pooled_over_imputations(data):
    model = lc.WQS("boys_y ~ sex + z", NAMES, modifiers=["sex"], resamples=20, permutations=39)
    gaps = data.assign(z=data["z"].mask(data.index % 5 == 0))
    fit = lc.fit_imputed(model, gaps, 2, seed=1, cores=1, progress=False)
    assert fit.modified_effects()["missing_information"][0] > 0
    assert fit.modifier_differences()["upper"][0] < 0
    assert "Where sex is boy" in fit.summary()


def test_a_cohort_with_one_time_gives_the_tables_answer(data):
    cohort = lc.Cohort.from_table(data, NAMES).with_detection_limits({"x3": 2.0}).log()
    fit = fitted("y ~ z", cohort, ())
    table = data.assign(x3=data["x3"].astype(str).mask(data["x3"] < 2, "<2"))
    plain = fitted("y ~ z", table)
    assert_frame_equal(fit.weights(), plain.weights())
    assert_frame_equal(fit.cut_points(), plain.cut_points(), rtol=1e-3)
    np.testing.assert_allclose(fit.predict(data)["estimate"], plain.predict(table)["estimate"])


@pytest.mark.parametrize(
    ("message", "formula", "options"),
    [
        ("more than two values", "y ~ z", {"modifiers": ["z"]}),
        ("not in the formula", "y ~ z", {"modifiers": ["sex"]}),
        ("modifier rare is 1: 4 subjects", "y ~ rare", {"modifiers": ["rare"]}),
        ("fewer than 3 clusters", "y ~ z", {"cluster": "stratum", "holdout": 0.1}),
        ("in 2 clusters", "y ~ z", {"cluster": "sex"}),
    ],
)
def test_bad_input_is_refused(message, formula, options, data):
    with pytest.raises(lc.InputError, match=message):
        fitted(formula, data.assign(rare=1 * (data.index < 4)), **options)
