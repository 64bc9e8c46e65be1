import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import lifecourse as lc

FORMULA, NAMES = "y ~ sex + age", [f"x{j + 1}" for j in range(6)]
BRIEF = {"permutations": 39, "resamples": 30}


def simulated(**options):
    return lc.simulate.mixture(**{"exposures": 6, "seed": 1} | options).table


def fitted(data, names=NAMES, formula=FORMULA, seed=1, cores=1, **options):
    brief = {"resamples": 30} if "holdout" in options else BRIEF
    model = lc.WQS(formula, names, **brief | options)
    return model.fit(data, seed=seed, cores=cores, progress=False)


@pytest.fixture(scope="module")
def data():
    return simulated()


@pytest.fixture(scope="module")
def fit(data):
    return fitted(data)


@pytest.mark.parametrize(
    ("family", "effect", "options"),
    [
        ("gaussian", 0.5, {}),
        ("gaussian", -0.5, {"direction": "majority", "averaging": "equal"}),
        ("gaussian", 0.5, {"holdout": 0.6, "splits": 3, "averaging": "t"}),
        ("binary", -1.2, {"direction": "negative"}),
        ("count", 0.5, {}),
    ],
)
def test_the_effect_and_the_weights_are_recovered(family, effect, options):
    made = lc.simulate.mixture(subjects=3000, exposures=6, effect=effect, family=family, seed=1)
    fit = fitted(made.data, family=family, **options)
    row = fit.mixture_effect().merge(made.truth["mixture_effect"]).iloc[0]
    assert abs(row["estimate"] - effect) < 3 * row["sd"] < abs(effect) / 2
    assert row["p_value"] <= 0.05
    weights = fit.weights().merge(made.truth["weights"])
    assert weights["estimate"].sum() == pytest.approx(1)
    assert (weights["estimate"] - weights["truth"]).abs().max() < 0.12
    age = fit.covariate_effects().set_index("term").loc["age"]
    assert abs(age["estimate"] - 0.03) < 3 * age["sd"]
    assert fit.predict(made.data)["estimate"].mean() == pytest.approx(
        made.data["y"].mean(), abs=0.02
    )


def test_noise_is_found_in_sample_but_not_out_of_bag():
    names, found = [f"x{j + 1}" for j in range(20)], []
    for seed in range(20):
        data = simulated(subjects=100, exposures=20, effect=0, correlation=0, seed=seed)
        fits = [fitted(data, names, seed=seed, **each) for each in ({}, {"holdout": 0})]
        found.append([fit.mixture_effect()["p_value"].min() <= 0.05 for fit in fits])
    honest, in_sample = np.sum(found, axis=0)
    assert honest <= 4
    assert in_sample >= 14
    assert "NOT controlled" in fits[1].summary()


def test_subsets_take_more_exposures_than_subjects():
    data = simulated(subjects=60, exposures=80, effect=4, correlation=0.1)
    with pytest.raises(lc.InputError, match="ensemble='subsets'"):
        fitted(data, list(data)[3:])
    fit = fitted(data, list(data)[3:], ensemble="subsets", direction="positive")
    assert fit.weights()["exposure"][0] == "x1"
    assert fit.mixture_effect()["p_value"][0] <= 0.05
    assert fit.weights()[["lower", "upper"]].drop_duplicates().to_numpy().tolist() == [[0, 1]]
    assert "no bounds but 0 and 1" in fit.summary()


def test_an_exposure_tied_at_its_floor_keeps_its_information():
    data = simulated(subjects=3000)
    tied = data.assign(x6=data["x6"].clip(lower=data["x6"].quantile(0.8)))
    assert (
        fitted(tied).weights().set_index(["direction", "exposure"]).estimate["positive", "x6"] < 0.1
    )
    tied["y"] += 3 * (tied["x6"] > tied["x6"].min())
    assert fitted(tied).weights()["exposure"][0] == "x6"


def test_a_direction_that_no_resample_finds_is_blank():
    data = simulated(effect=0)
    data["y"] += 2 * np.log(data[NAMES]).sum(axis=1)
    fit = fitted(data)
    row = fit.mixture_effect().iloc[1]
    assert np.isnan(row["estimate"])
    assert row["p_value"] == 1
    assert fit.weights().query("direction == 'negative'")["estimate"].isna().all()
    assert fit.subject_index(data)["negative"].isna().all()
    assert fit.predict(data).notna().all(axis=None)
    assert "no negative index" in fit.summary()
    assert lc.plot(fit, "weights").axes


def test_case_weights_choose_whose_association_counts(data):
    both = pd.concat([data.assign(w=1.0), data.assign(y=-data["y"], w=0.001), data[:5].assign(w=0)])
    fit = fitted(both, case_weights="w")
    assert fit.mixture_effect()["estimate"][0] == pytest.approx(0.5, abs=0.15)
    assert fit.exclusions().to_numpy().tolist() == [["case weight of zero", 5]]
    rescaled = fitted(both.assign(w=both["w"] * 1000), case_weights="w")
    assert_frame_equal(rescaled.mixture_effect(), fit.mixture_effect(), rtol=1e-4)


def test_cut_points_follow_the_case_weights(data):
    weights = np.where(data["x1"] > 1, 4, 1)
    cuts = fitted(data.assign(w=weights), case_weights="w").cut_points().query("exposure == 'x1'")
    expected = np.quantile(np.repeat(data["x1"], weights), [0.25, 0.5, 0.75])
    np.testing.assert_allclose(cuts["above"], expected, rtol=0.02)


@pytest.mark.parametrize("options", [{}, {"family": "binary"}, {"holdout": 0.5}])
def test_opposite_effects_of_correlated_exposures_are_both_found(options):
    data = simulated(subjects=1000, effect=0, correlation=0.9)
    scores = data[NAMES].apply(pd.qcut, q=4, labels=False)
    data["y"] += 0.6 * scores["x1"] - 0.9 * scores["x2"]
    data["y"] = data["y"] > 0 if "family" in options else data["y"]
    fit = fitted(data, **options)
    effects = fit.mixture_effect()
    assert (effects["p_value"] <= 0.05).all()
    assert fit.weights().groupby("direction")["exposure"].first().tolist() == ["x2", "x1"]
    assert "negative index is adjusted for what acts the other way: 'x1'" in fit.summary()
    if "family" not in options:
        assert (np.abs(effects["estimate"] - [0.6, -0.9]) < 3 * effects["sd"]).all()
    assert not fitted(data, opposites="ignore", **options).mixture_effect()["estimate"][0] > 0.2


def test_intervals_hold_the_true_weights_and_means():
    weights, means = [], []
    for seed in range(20):
        made = lc.simulate.mixture(
            subjects=300, exposures=12, effect=0.6, correlation=0.2, seed=seed
        )
        table = made.table
        fit = fitted(table, list(table)[3:], seed=seed, direction="positive")
        found = fit.weights().merge(made.truth["weights"]).query("truth > 0")
        weights.append(found.eval("lower <= truth <= upper"))
        scores = np.searchsorted([-0.6745, 0, 0.6745], np.log(table[NAMES[:3]])) - 1.5
        truth = 0.6 * scores @ [0.5, 0.3, 0.2] + 0.03 * (table["age"] - 40) + 0.2 * table["sex"]
        means.append(fit.predict(table).assign(truth=truth).eval("lower <= truth <= upper"))
    assert np.mean(weights) > 0.88
    assert 0.92 < np.mean(means) < 0.99


def test_the_interval_holds_the_effect_that_inert_exposures_exaggerate():
    data = simulated(subjects=300, exposures=30, effect=0.6, correlation=0)
    row = fitted(data, list(data)[3:]).mixture_effect().iloc[0]
    assert 0 < row["lower"] < 0.6 < row["estimate"] - 2 * row["sd"]


@pytest.mark.parametrize("family", ["binary", "count"])
def test_a_level_without_events_has_an_open_interval_and_is_named(family):
    data = simulated(subjects=200, family=family).assign(site=["town"] * 180 + ["zone"] * 20)
    data.loc[180:, "y"] = 0
    fit = fitted(data, formula="y ~ site + age", family=family)
    table = fit.covariate_effects().set_index("term")
    zone = table.loc["site[T.zone]"]
    assert -6 < zone["estimate"] < zone["upper"] - 2
    assert np.isneginf(table["lower"]).tolist() == [False, True, False]
    assert re.search("zone.* on one side only", fit.summary())
    assert fit.predict(data[-1:])["upper"][0] > 0.05


def test_a_batchs_limit_does_not_pass_for_exposure():
    data = simulated(effect=0)
    limits = pd.Series(np.where(data.index % 2, 2.0, 0.1))
    data["y"] += 2 * (data.index % 2)

    def censored(limits):
        return data.assign(
            x1=data["x1"].astype(str).mask(data["x1"] < limits, limits.map("<{}".format))
        )

    fit = fitted(censored(limits))
    assert_frame_equal(fit.mixture_effect(), fitted(censored(0 * limits + 2)).mixture_effect())
    assert "values under the highest limit, 2, share the lowest score" in fit.summary()
    assert fit.cut_points()["above"][0] >= 2
    with pytest.raises(lc.InputError, match="'x1' is above its highest detection limit, 2000"):
        fitted(censored(1000 * limits))


def test_a_covariate_far_outside_the_data_is_marked(fit, data):
    marks = fit.predict(data[:2].assign(age=[40, 400]))["outside"]
    assert (marks[0], marks[1][:3]) == ("", "age")


def test_the_findings_follow_the_level(fit):
    row = fit.mixture_effect(level=0.8).iloc[0]
    assert f"80% interval {row['lower']:.3f}" in fit.summary(level=0.8)


def test_repeating_the_holdout_does_not_shrink_the_error_below_the_whole_samples(data):
    whole = fitted(data, holdout=0, direction="positive").mixture_effect()["sd"][0]
    assert fitted(data, holdout=0.6, splits=8).mixture_effect()["sd"][0] > whole


@pytest.mark.parametrize("options", [{}, {"ensemble": "subsets"}, {"holdout": 0.5}])
def test_order_and_units_change_nothing(data, options):
    changed = data.sample(frac=1, random_state=1).iloc[:, ::-1]
    changed = changed.assign(
        x1=np.log(changed["x1"]), age=changed["age"] * 12, y=changed["y"] * 100
    )
    first, second = fitted(data, **options), fitted(pl.from_pandas(changed), NAMES[::-1], **options)
    assert_frame_equal(first.weights(), second.weights(), atol=1e-7)
    columns = ["estimate", "lower", "upper"]
    assert_frame_equal(
        100 * first.mixture_effect()[columns], second.mixture_effect()[columns], rtol=1e-3
    )


def test_cores_change_nothing_but_the_seed_does(data):
    one, two, other = (
        fitted(data, seed=seed, cores=cores, permutations=300).mixture_effect()
        for seed, cores in [(1, 1), (1, 2), (2, 1)]
    )
    assert one.equals(two)
    assert not one.equals(other)


def test_a_saved_fit_is_the_same_and_holds_no_subject(fit, data, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = lc.load(tmp_path / "fit.nc")
    assert loaded.summary() == fit.summary()
    for name, table in fit.tables().items():
        assert_frame_equal(loaded.table(name), table)
    assert_frame_equal(loaded.predict(data.drop(columns="y")), fit.predict(data))
    assert all(len(data) not in array.shape for array in loaded.arrays.values())


def test_new_subjects_are_scored_by_the_stored_cut_points(fit, data):
    assert_frame_equal(fit.predict(data[3:4]), fit.predict(data)[3:4].reset_index(drop=True))
    extremes = pd.DataFrame(dict.fromkeys(NAMES, (-1e9, 1e9, np.nan)))
    np.testing.assert_allclose(fit.subject_index(extremes)["positive"], [0, 3, np.nan])
    cuts = fit.cut_points().query("exposure == 'x2'")["above"]
    np.testing.assert_allclose(cuts, data["x2"].quantile([0.25, 0.5, 0.75]))
    with pytest.raises(lc.InputError, match="row 0: x2 is missing"):
        fit.predict(data.assign(x2=np.nan))


def test_non_detects_written_as_text_join_the_floor(data):
    low = data["x1"] < 1
    written = fitted(data.assign(x1=data["x1"].astype(str).mask(low, "<LOD")))
    assert_frame_equal(written.weights(), fitted(data.assign(x1=data["x1"].mask(low, 0))).weights())
    assert f"{low.sum()} non-detects" in written.summary()


def test_cross_validation_passes_over_incomplete_rows(data):
    gaps = data.assign(x3=data["x3"].mask(data.index < 8))
    folds = lc.cross_validate(
        lc.WQS(FORMULA, NAMES, **BRIEF), gaps, 2, seed=1, cores=1, progress=False
    )
    assert folds["n"].tolist() == [246, 246]
    assert folds["mse"].mean() == pytest.approx(1, abs=0.2)


def test_missing_exposures_are_counted(data):
    fit = fitted(data.assign(x3=data["x3"].mask(data.index < 7)))
    assert (fit.n_subjects, fit.facts["exclusions"]) == (493, {"missing x3": 7})


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"x2": 1.0}, {}, "'x2' is constant"),
        ({"x2": lambda d: 2 * d["x1"]}, {}, "'x1' and 'x2' have the same"),
        ({"x2": lambda d: d["sex"]}, {}, "'x2' can be worked out"),
        ({"x2": "high"}, {}, "'high' is not a number"),
        ({"y": lambda d: 2 * d["age"]}, {}, "predict the outcome exactly"),
        ({"y": lambda d: d.index < 3}, {}, "all but 3 subjects"),
        ({"y": lambda d: d["x1"] > d["x1"].median()}, {}, "separate the outcome"),
        ({"w": -1}, {"case_weights": "w"}, "cannot be negative"),
        ({}, {"formula": "y ~ x1"}, "both an exposure and in the formula"),
        ({}, {"names": ["x1"]}, "at least two"),
        ({}, {"names": ["x1", "x9"]}, "no column 'x9'"),
        ({}, {"family": "count"}, "not a count"),
        ({}, {"splits": 5}, "splits has no effect"),
        ({}, {"subset_size": 3}, "subset_size has no effect"),
        ({}, {"holdout": 0.6, "permutations": 99}, "permutations has no effect"),
        ({}, {"holdout": 0.001}, "leaves 0 subjects"),
        ({}, {"ensemble": "subsets", "subset_size": 6}, "all 6 exposures"),
        ({}, {"quantiles": 501}, "more than the 500"),
        ({}, {"resamples": 10**8}, "past the limit"),
    ],
)
def test_bad_input_is_refused(data, change, options, message):
    with pytest.raises(lc.InputError, match=message):
        fitted(data.assign(**change), **options)


def test_a_level_beyond_the_permutations_is_refused(fit):
    with pytest.raises(lc.InputError, match="at least 99 permutations"):
        fit.mixture_effect(level=0.99)


def test_published_only_sets_options():
    assert lc.WQS.published(FORMULA, NAMES) == lc.WQS(
        FORMULA, NAMES, direction="positive", holdout=0.6, opposites="ignore"
    )
    assert lc.WQS.published(FORMULA, exposures=NAMES, holdout="out-of-bag").calibrated
