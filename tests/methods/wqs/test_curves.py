"""ReverseDLM and LaggedWQS."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import lifecourse as lc
from lifecourse.methods.wqs.ensemble import Ensemble
from lifecourse.methods.wqs.lagged import fitting as lagged_fitting
from lifecourse.regression.permutation import NullModel
from lifecourse.regression.quantiles import _floored
from lifecourse.tables import info

NAMES, TIMES = ["a", "b", "c", "d"], 16
MODELS = {
    "lagged": lc.LaggedWQS("y ~ z", permutations=39, resamples=30),
    "subsets": lc.LaggedWQS("y ~ z", permutations=39, resamples=30, ensemble="subsets"),
    "majority": lc.LaggedWQS("y ~ z", permutations=39, resamples=30, direction="majority"),
    "reverse": lc.ReverseDLM("y ~ z", permutations=39),
    "published lagged": lc.LaggedWQS.published("y ~ z", resamples=30),
    "published reverse": lc.ReverseDLM.published("y ~ z"),
}
every_model = pytest.mark.parametrize("name", MODELS)
both_defaults = pytest.mark.parametrize("name", ["lagged", "reverse"])


def visits(seed=1, subjects=150, effect=1.0):
    """y rises with a at times 3 to 5 and falls with b at 11 to 13. z raises everything."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(subjects, TIMES, 4)), rng.normal(size=subjects)
    y = effect * (x[:, 3:6, 0].sum(1) - x[:, 11:14, 1].sum(1)) + 2 * z + rng.normal(size=subjects)
    who, when = np.indices((subjects, TIMES)).reshape(2, -1)
    table = pd.DataFrame(x.reshape(-1, 4) + 0.5 * z[who, None], columns=NAMES)
    return table.assign(id=who + 7001, time=when, y=y[who], z=z[who])


def cohort(table, names=NAMES):
    return lc.Cohort.from_long(table, "id", "time", names)


def fitted(name, data, **settings):
    data = data if isinstance(data, lc.Cohort) else cohort(data)
    model = MODELS[name] if isinstance(name, str) else name
    return model.fit(data, **{"seed": 1, "cores": 1, "progress": False} | settings)


@pytest.fixture(scope="module")
def fits():
    return {name: fitted(name, visits()) for name in MODELS}


@every_model
def test_the_windows_and_their_exposures_are_found(fits, name):
    fit = fits[name]
    windows = fit.windows().sort_values("estimate")
    low, high = windows.iloc[0], windows.iloc[-1]
    assert (low["direction"], high["direction"]) == ("negative", "positive")
    assert 11 <= low["peak"] <= 13
    assert 3 <= high["peak"] <= 5
    assert low["upper"] < 0 < high["lower"]
    assert ("NOT controlled" in fit.summary()) == name.startswith("published")
    if "reverse" in name:
        assert (low["exposure"], high["exposure"]) == ("b", "a")
        return
    assert {each["direction"] for each in info(fit.curve()).figure_options["windows"]} == set(
        fit.series
    )
    leaders = fit.window_weights().groupby(["direction", "start"]).first()["exposure"]
    assert (leaders["negative", low["start"]], leaders["positive", high["start"]]) == ("b", "a")
    assert fit.bins()["share_positive"][4] > 0.8 < fit.bins()["share_negative"][12]


@both_defaults
def test_windows_are_where_the_band_excludes_zero(fits, name):
    curve, windows = fits[name].curve(), fits[name].windows()
    excluded = (curve["band_lower"] > 0) | (curve["band_upper"] < 0)
    assert (windows["end"] - windows["start"] + 1).sum() == excluded.sum() > 0
    assert not curve["time"][excluded].isin([0, 8]).any()
    assert not (curve["band_lower"] > curve["lower"]).any()


def test_noise_gives_windows_as_published_but_not_by_default():
    loose = lc.LaggedWQS.published("y ~ z", direction="positive", resamples=20)
    found = [
        [
            len(fitted(model, data, seed=seed).windows()) > 0
            for model in ("lagged", "reverse", loose)
        ]
        for seed, data in ((seed, cohort(visits(seed, 60, effect=0))) for seed in range(15))
    ]
    lagged, reverse, published = np.sum(found, axis=0)
    assert max(lagged, reverse) <= 3
    assert published >= 7


@pytest.mark.parametrize("cluster", [None, "family"])
def test_the_permutations_compute_the_statistic_that_is_reported(cluster, monkeypatch):
    found = []

    def recorded(statistic, *others):
        found.append(statistic(None, 19))
        return found[0]

    monkeypatch.setattr(NullModel, "draw", lambda null, n, _: np.float32([null.pearson] * n))
    monkeypatch.setattr(lagged_fitting, "permute", recorded)
    table = visits().sample(frac=0.8, random_state=1)
    table["family"] = np.sqrt(table["id"] - 7001) // 0.25
    curve = fitted(replace(MODELS["lagged"], cluster=cluster), table).curve()
    t = (curve["estimate"] / curve["sd"]).to_numpy().reshape(2, -1).T * [1, -1]
    np.testing.assert_allclose(found[0][0], t, atol=0.01)


@pytest.mark.parametrize("finding", [1, 3, 20])
def test_an_index_keeps_its_size_however_few_resamples_find_one(finding):
    rng = np.random.default_rng(1)
    ensemble = Ensemble.draw(lc.LaggedWQS("y ~ z", resamples=20), 5000, 2, rng)
    timeline = SimpleNamespace(units=np.arange(5000))
    mixture = lagged_fitting.Mixture(timeline, ensemble, np.ones((1, 2, 5000)), None, None, None)
    fitted = ensemble.to_weights(np.ones((20, 2, 1)), 1.0 * (np.arange(20) < finding)[:, None])
    assert mixture.index(0, fitted).mean() == pytest.approx(1, abs=0.05)


def test_an_unsmoothed_reverse_curve_is_each_times_own_regression():
    table = visits().sample(frac=0.7, random_state=1)
    fit = fitted(lc.ReverseDLM("y ~ z", bandwidth=0, permutations=19), table)
    rows, scale = table[table["time"] == 4], table.groupby("id")["y"].first().std(ddof=0)
    design = np.c_[rows["y"] / scale, rows["z"], np.ones(len(rows))]
    expected = np.linalg.lstsq(design, rows["a"] / table["a"].std(ddof=0))[0][0]
    assert fit.curve()["estimate"][4] == pytest.approx(expected)


def test_the_papers_case_tends_to_its_stated_truth():
    made = lc.simulate.lagged_mixture(2, subjects=3000, seed=1)
    model = lc.LaggedWQS("y ~ sex + iq + ses", permutations=19, resamples=20, opposites="ignore")
    fit = fitted(model, made.data)
    curve = fit.curve().merge(made.truth["curve"]).query("abs(truth) > 0.4")
    assert set(curve["direction"]) == {"positive", "negative"}
    assert ((curve["estimate"] - curve["truth"]).abs() < 4 * curve["sd"]).all()
    weights = (
        fit.weights().merge(made.truth["weights"]).query("direction == 'negative' & time == 0")
    )
    np.testing.assert_allclose(weights["estimate"], weights["truth"], atol=0.12)
    assert not lc.simulate.lagged_mixture(3, seed=1).truth["curve"]["truth"].any()


@every_model
def test_order_and_units_change_nothing(fits, name):
    table = visits().sample(frac=1, random_state=1)
    table = table.assign(a=1000 * table["a"] + 5, y=table["y"] / 50 + 3, time=7 * table["time"])
    changed = fitted(name, cohort(table, NAMES[::-1])).curve()
    assert_frame_equal(
        changed.drop(columns="time"), fits[name].curve().drop(columns="time"), atol=1e-4
    )


def test_cores_change_nothing():
    model = lc.LaggedWQS("y ~ z", permutations=300, resamples=20)
    one, two = (fitted(model, visits(subjects=40), cores=cores).curve() for cores in (1, 2))
    assert one.equals(two)


@every_model
def test_a_saved_fit_is_the_same_and_holds_no_subject(fits, name, tmp_path):
    fit, new = fits[name], cohort(visits(2).drop(columns="y"))
    fit.save(tmp_path / "fit.nc")
    loaded = lc.load(tmp_path / "fit.nc")
    assert loaded.summary() + loaded.methods() == fit.summary() + fit.methods()
    for title, table in fit.tables().items():
        assert_frame_equal(loaded.table(title), table)
    assert_frame_equal(loaded.predict(new), fit.predict(new))
    assert all(150 not in array.shape for array in loaded.arrays.values())


@every_model
def test_new_outcomes_are_predicted_better_than_by_the_covariates(fits, name):
    table = visits(2)
    people, predicted = table.groupby("id").first(), fits[name].predict(cohort(table))
    assert predicted["id"].tolist() == people.index.tolist()
    error = people["y"].to_numpy() - predicted["estimate"]
    assert (error**2).mean() < 0.7 * (people["y"] - 2 * people["z"]).var()
    alone = fits[name].predict(cohort(table[table["id"] == 7005]))
    assert alone["estimate"][0] == pytest.approx(predicted["estimate"][4])


def test_the_index_and_the_weighted_associations_follow_from_the_weights(fits):
    fit, table = fits["lagged"], visits()
    weights = fit.weights().query("direction == 'positive' & time == 4")["estimate"]
    deciles = table[NAMES].apply(pd.qcut, q=10, labels=False)[table["time"] == 4]
    index = fit.subject_index(cohort(table)).query("time == 4")
    np.testing.assert_allclose(index["positive"], deciles @ weights.to_numpy())
    parts = fit.weighted_associations().groupby(["direction", "time"], sort=False)["estimate"]
    np.testing.assert_allclose(parts.sum(min_count=1), fit.curve()["estimate"])


@every_model
def test_a_thin_bin_is_reported_and_left_blank(name):
    fit = fitted(name, visits().query("time != 4 or id < 7006"))
    assert "Not analysed, having under 10 subjects" in fit.verdict()
    assert fit.verdict().endswith("time 4.")
    assert fit.bins().query("not analysed")[["time", "subjects"]].iloc[0].tolist() == [4, 5]
    assert fit.curve().query("time == 4")["estimate"].isna().all()
    assert fit.windows().query("start <= 4 <= end").empty
    if "reverse" not in name:
        assert fit.weights().query("time == 4")["estimate"].isna().all()


@both_defaults
def test_irregular_times_must_be_binned(fits, name):
    twice = pd.concat([visits(), visits()], ignore_index=True)
    twice["time"] += np.random.default_rng(1).random(len(twice))
    with pytest.raises(lc.InputError, match="bin_times"):
        fitted(name, twice)
    binned = fitted(name, cohort(twice).bin_times(1)).curve()
    np.testing.assert_allclose(binned["estimate"], fits[name].curve()["estimate"])


def test_a_visit_lacking_one_exposure_is_counted_or_used():
    table = visits()
    table.loc[(table["time"] == 2) & (table["id"] < 7021) | (table["id"] == 7100), "c"] = np.nan
    lagged, reverse = fitted("lagged", table), fitted("reverse", table)
    assert lagged.facts["exclusions"] == {"no time with every exposure measured": 1}
    assert lagged.bins().loc[2, ["subjects", "incomplete"]].tolist() == [129, 20]
    assert "20 visits that lack" in lagged.summary()
    assert reverse.bins().query("time == 2")["subjects"].tolist() == [150, 150, 129, 150]


@both_defaults
def test_an_exposure_with_80_percent_non_detects_keeps_its_window(name):
    table = visits(subjects=400)
    fit = fitted(name, cohort(table).with_detection_limits({"a": table["a"].quantile(0.8)}))
    found = fit.window_weights() if name == "lagged" else fit.windows()
    assert found.query("start <= 4 <= end")["exposure"].iloc[0] == "a"
    assert "5,120 non-detects" in fit.summary()


def test_only_a_bin_of_nothing_but_non_detects_goes_to_the_floor():
    table = pd.DataFrame({"id": [1, 1, 2, 2], "time": [0, 0.5] * 2, "a": [0, 0, 0, 9]})
    binned = cohort(table, ["a"]).with_detection_limits({"a": 1}).bin_times(1)
    assert _floored(binned)[0].ravel().tolist() == [-np.inf, 5]


@every_model
def test_a_binary_outcome_at_labelled_times(name, tmp_path):
    table = visits(subjects=300).query("time in [4, 8, 12]")
    wide = table.pivot(index=["id", "y", "z"], columns="time", values=NAMES)
    wide.columns = [f"{exposure}_T{time // 4}" for exposure, time in wide.columns]
    wide = wide.reset_index().assign(y=lambda d: np.where(d["y"] > 2 * d["z"], "yes", "no"))
    data = lc.Cohort.from_wide(wide, "{exposure}_{time}")
    fit = fitted(name, data)
    assert fit.windows().query("direction == 'positive'")["peak"].iloc[0] == "T1"
    assert fit.predict(data)["estimate"].between(0, 1).all()
    if name == "majority":
        lc.report(fit, tmp_path / "report.html")
        assert "y = yes" in (tmp_path / "report.html").read_text()


STEPS = {
    "as read": lambda data: data,
    "binned and logged": lambda data: data.bin_times(2).log(),
    "corrected": lambda data: data.correct_creatinine("creatinine"),
    "summed": lambda data: data.sum_exposures({"ab": ["a", "b"]}),
    "substituted": lambda data: data.log().substitute_non_detects().select(times=[2, 3, 4]),
}


@both_defaults
@pytest.mark.parametrize("step", STEPS)
def test_two_limits_give_what_the_higher_would_alone(name, step):
    table = visits(subjects=60).query("time < 6")
    table[NAMES] = np.exp(table[NAMES])
    table = table.assign(limit=np.where(table["id"] % 2, 1.5, 0.2), creatinine=1 + table["id"] % 7)
    table.loc[0, "y"] = table.loc[table["id"] == 7001, "y"] = np.nan
    written = (
        table["a"].astype(str).mask(table["a"] < table["limit"], table["limit"].map("<{}".format))
    )
    higher, *both = (
        fitted(name, STEPS[step](data))
        for data in (
            cohort(table).with_detection_limits({"a": 1.5}),
            cohort(table).with_detection_limits({"a": "limit"}),
            cohort(table.assign(a=written)),
        )
    )
    assert "highest limit" not in higher.summary()
    for fit in both:
        assert_frame_equal(fit.curve(), higher.curve())
        assert "under the highest limit, 1.5," in fit.summary()


def test_a_sum_with_a_part_undetected_keeps_its_rank():
    table = pd.DataFrame({"id": [1, 2, 3], "time": 0, "a": ["<1", "<1", "2"], "b": [1, 50, 3]})
    summed = cohort(table, ["a", "b"]).sum_exposures({"ab": ["a", "b"]})
    assert _floored(summed)[0].ravel().tolist() == [-np.inf, 51, 5]


def test_opposite_effects_at_one_time_are_both_found():
    table = visits(subjects=300, effect=0)
    table["b"] = table["a"] + 0.3 * table["b"]
    gap = table.eval("(a - 1.1 * b) * (6 <= time <= 9)").groupby(table["id"]).transform("sum")
    table["y"] += 3 * gap
    fit = fitted("lagged", table)
    leaders = fit.window_weights().query("start <= 7 <= end").groupby("direction").first()
    assert leaders["exposure"].tolist() == ["b", "a"]
    assert (leaders["lower"] > 0.5).all()
    assert "adjusted at some times" in fit.summary()
    plain = fitted(lc.LaggedWQS("y ~ z", permutations=39, resamples=30, opposites="ignore"), table)
    assert "positive" not in plain.windows()["direction"].tolist()


@both_defaults
def test_predictions_allow_for_what_the_summary_misses(fits, name):
    table = visits(2)
    signal = table.eval("(a - z / 2) * (3 <= time <= 5) - (b - z / 2) * (11 <= time <= 13)")
    truth = signal.groupby(table["id"]).sum() + 2 * table.groupby("id")["z"].first()
    predicted = fits[name].predict(cohort(table)).assign(truth=truth.to_numpy())
    assert 0.88 < predicted.eval("lower <= truth <= upper").mean() < 1


def test_cut_points_of_logged_exposures_are_concentrations():
    table = visits(subjects=40)
    table[NAMES] = np.exp(table[NAMES])
    plain, logged = (fitted("lagged", data) for data in (cohort(table), cohort(table).log()))
    assert_frame_equal(logged.cut_points(), plain.cut_points(), rtol=1e-3)


@both_defaults
def test_cross_validation_and_scans(name):
    table, quiet = visits(), {"seed": 1, "cores": 1, "progress": False}
    data = cohort(table.assign(noise=np.sin(table["id"] ** 2.0)))
    assert (lc.cross_validate(MODELS[name], data, 2, **quiet)["mse"] < 6).all()
    scan = lc.scan_outcomes(MODELS[name], data, ["y", "noise"], **quiet)
    assert scan.groupby("outcome")["p_value"].min().idxmin() == "y"
    with pytest.raises(lc.InputError, match="not controlled"):
        lc.scan_outcomes(MODELS[f"published {name}"], data, ["y"], **quiet)


@both_defaults
def test_copies_of_a_subject_in_one_cluster_add_nothing(name, fits):
    table = visits().assign(family=lambda each: each["id"])
    copies = pd.concat([table.assign(id=table["id"] + 1000 * k) for k in range(4)])
    model = replace(MODELS[name], cluster="family")
    fit = fitted(model, copies)
    assert (fit.curve()["sd"] / fits[name].curve()["sd"]).median() == pytest.approx(1, abs=0.1)
    assert "150 clusters" in fit.summary()
    assert_frame_equal(fit.curve(), fitted(model, copies.sample(frac=1, random_state=1)).curve())
    assert fit.predict(cohort(table))["sd"].notna().all()


@both_defaults
def test_a_subset_is_the_fit_to_those_subjects(name):
    table = visits()
    fit = fitted(replace(MODELS[name], subset="z > -1"), table)
    assert_frame_equal(fit.curve(), fitted(name, table.query("z > -1")).curve())
    assert fit.exclusions()["reason"].tolist() == ["did not meet z > -1"]


def test_bad_input_is_refused(fits):
    table = visits()
    refusals = {
        "needs a Cohort": lambda: MODELS["lagged"].fit(table),
        "takes exposures at one time": lambda: lc.WQS("y ~ z", NAMES).fit(cohort(table)),
        "use ReverseDLM": lambda: fitted("lagged", cohort(table, ["a"])),
        "'c' is constant": lambda: fitted("reverse", table.assign(c=2.0)),
        "never detected": lambda: fitted("lagged", cohort(table).with_detection_limits({"a": 99})),
        "No time has the 12": lambda: fitted(
            lc.LaggedWQS("y ~ poly(z, 5)"), table.query("id < 7012")
        ),
        "past the limit": lambda: fitted(lc.LaggedWQS("y ~ z", resamples=10**7), table),
        "splines has no effect": lambda: lc.LaggedWQS("y ~ z", splines=4),
        "bandwidth has no effect": lambda: lc.ReverseDLM.published("y ~ z", bandwidth=2),
        "permutations has no effect": lambda: lc.LaggedWQS.published("y ~ z", permutations=99),
        "no times 16": lambda: fits["lagged"].predict(cohort(table.assign(time=table["time"] + 1))),
        "Prepare both": lambda: fits["reverse"].predict(cohort(table.assign(a=1.0)).log("a")),
        "covariate is missing": lambda: fits["lagged"].predict(cohort(table.assign(z=np.nan))),
        "no clusters": lambda: lc.ReverseDLM.published("y ~ z", cluster="family"),
        "in 3 clusters": lambda: fitted(
            lc.ReverseDLM("y ~ z", cluster="site"), table.assign(site=table["id"] % 3)
        ),
        "Surv": lambda: fitted(lc.ReverseDLM("Surv(z, y) ~ 1"), table),
        "offset": lambda: fitted(lc.LaggedWQS("y ~ offset(z)"), table),
        "case must be": lambda: lc.simulate.lagged_mixture(4),
    }
    for message, attempt in refusals.items():
        with pytest.raises(lc.InputError, match=message):
            attempt()
