import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

import lifecourse as lc
from lifecourse.cli.main import main
from lifecourse.methods.bkmr.posterior import Posterior
from lifecourse.methods.bkmr.warps import Warp

NAMES = ["a", "b", "c", "d"]
SAVED = Path(__file__).parents[2] / "results/saved"
pytestmark = pytest.mark.filterwarnings("ignore::lifecourse.ConvergenceWarning")


def truth(a, b, c, d):
    return 0.5 * a + 0.4 * b**2 + 0.4 * a * c


def make(subjects=300, seed=1):
    rng = np.random.default_rng(seed)
    values = 0.5 * rng.standard_normal((subjects, 1)) + 0.85 * rng.standard_normal((subjects, 4))
    table = pd.DataFrame(values, columns=NAMES).assign(age=rng.normal(40, 10, subjects))
    table["sex"] = rng.choice(["f", "m"], subjects)
    table["linear"] = truth(*values.T) + 0.03 * (table["age"] - 40)
    return table.assign(y=table["linear"] + 0.5 * rng.standard_normal(subjects)), rng


def brief(model, data, **options):
    settings = {"seed": 1, "chains": 2, "draws": 60, "tune": 24, "cores": 1, "progress": False}
    return model.fit(data, **settings | options)


def near(table, expected, sds=3.5):
    assert (np.abs(table["estimate"] - np.asarray(expected)) <= sds * table["sd"] + 1e-12).all()


@pytest.fixture(scope="module")
def data():
    return make()[0]


@pytest.fixture(scope="module")
def surface(data):
    with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
        return brief(lc.BKMR("y ~ age + sex", NAMES), data, draws=150)


def test_every_table_recovers_the_surface(surface, data):
    def height(others=0.5, **shares):
        return truth(*(data[name].quantile(shares.get(name, others)) for name in NAMES))

    def effect(name, others=0.5, **rest):
        return height(others, **{name: 0.75}, **rest) - height(others, **{name: 0.25}, **rest)

    inclusion = surface.inclusion()["probability"]
    assert inclusion[:3].min() > 0.95 > 0.5 > inclusion[3]
    overall, each = surface.overall_effect(), surface.exposure_effects()
    near(overall, [height(share) - height() for share in overall["quantile"]])
    near(each, [effect(row.exposure, row.others_at) for row in each.itertuples()])
    assert each["sd"].max() < 0.15
    near(surface.interactions(), [effect(name, 0.75) - effect(name, 0.25) for name in NAMES])
    near(surface.interquartile_effects(), [height(0.75) - height(0.25), *map(effect, NAMES)])
    pairs = surface.pairwise_interactions()
    near(pairs, [0, effect("a", c=0.75) - effect("a", c=0.25), 0, 0, 0, 0])
    assert pairs["lower"][1] > 0
    curve = surface.dose_response().query("exposure == 'b'")
    near(curve, 0.4 * (curve["value"] ** 2 - data["b"].median() ** 2))
    grid = surface.surface("a", "c")
    near(grid, truth(grid["value_1"], data["b"].median(), grid["value_2"], 0) - height())
    near(surface.covariate_effects(), [height() - 1.2, 0.03, 0])
    near(surface.parameters()[:1], [0.5])
    slopes = surface.exposure_effects(per="unit", others_at=0.5)
    iqr = (data[NAMES].quantile(0.75) - data[NAMES].quantile(0.25)).to_numpy()
    np.testing.assert_allclose(slopes["estimate"] * iqr, each["estimate"][1::3])


def test_predictions_are_of_new_subjects(surface):
    new = make(200, seed=2)[0]
    expected, noisy = surface.predict(new), surface.predict(new, noise=True)
    assert new["linear"].between(expected["lower"], expected["upper"]).mean() > 0.85
    assert 0.9 < new["y"].between(noisy["lower"], noisy["upper"]).mean() < 0.99
    densities = np.hstack(list(surface.log_densities(new, new[["y"]].to_numpy())))
    assert np.log(np.exp(densities).mean(axis=0)).mean() == pytest.approx(-0.75, abs=0.15)
    with pytest.raises(lc.InputError, match="b is missing"):
        surface.predict(new.assign(b=new["b"].mask(new.index == 3)))


def test_far_from_the_data_a_prediction_is_as_unsure_as_the_prior(surface, data):
    far = surface.predict(data[:1].assign(a=100, b=100, c=100))
    assert far["sd"].item() > 1.05 * surface.parameters()["estimate"].iloc[-1]


@pytest.mark.parametrize("scale", [np.log, np.asarray])
def test_skewed_exposures_are_followed_whichever_scale_is_straight(data, scale):
    table = np.exp(1.3 * data[["a", "b"]])
    slope = 1 / scale(table["a"]).std()
    table["y"] = slope * scale(table["a"]) + data["y"] - data["linear"]
    fit = brief(lc.BKMR("y ~ 1", ["a", "b"]), table)
    curve = fit.dose_response().query("exposure == 'a'")
    near(curve, slope * (scale(curve["value"]) - scale(table["a"].median())))
    low, high = scale(table["a"].quantile([0.25, 0.75]))
    near(fit.exposure_effects(others_at=0.5), [slope * (high - low), 0])
    assert "The long tails of a and b were" in fit.methods()


def test_the_most_exposed_are_predicted_when_the_concentration_is_straight(data):
    table = np.exp(data[["a", "b"]])
    table["y"] = 0.5 * table["a"] + data["y"] - data["linear"]
    fit = brief(lc.BKMR("y ~ 1"), lc.Cohort.from_table(table, ["a", "b"]).log())
    new = pd.DataFrame({"a": table["a"].max() * np.array([1, 1.5]), "b": 0.2})
    near(fit.predict(new), 0.5 * new["a"], sds=2)


def test_a_product_is_followed_among_the_most_exposed(data):
    table = data.assign(y=0.5 * data["a"] * data["b"] + 2 * (data["y"] - data["linear"]))
    new = pd.DataFrame({"a": [3.0, 3.0, -3.0], "b": [3.0, -3.0, -3.0]})
    near(brief(lc.BKMR("y ~ 1", ["a", "b"]), table).predict(new), [4.5, -4.5, 4.5], sds=2)


def test_small_effects_beside_a_strong_one_are_not_said_to_be_zero(data):
    small = 0.02 * data[["b", "c", "d"]].sum(axis=1)
    table = data.assign(y=3 * data["a"] + small + data["y"] - data["linear"])
    fit = brief(lc.BKMR("y ~ 1", NAMES), table)
    assert (fit.inclusion()["probability"] > 0.5).tolist() == [True, False, False, False]
    slopes = fit.exposure_effects(others_at=0.5, per="unit")[1:]
    assert ((slopes["lower"] < 0.02) & (slopes["upper"] > 0.02)).all()
    published = brief(lc.BKMR.published("y ~ 1", NAMES), table).exposure_effects()
    assert not published[3:][["lower", "upper"]].to_numpy().any()


@pytest.mark.parametrize("explained_by", ["exposures", "clusters", "a count's covariate"])
def test_the_floor_does_not_stand_in_for_clear_straight_effects(explained_by):
    rng, names, site = np.random.default_rng(1), list("abcdef"), np.arange(300) // 4
    table = pd.DataFrame(rng.normal(rng.normal(0, 0.5, (300, 1)), size=(300, 6)), columns=names)
    signal, age = table.sum(axis=1), rng.standard_normal(300)
    y, options = {
        "exposures": (rng.normal(signal, 0.3), {}),
        "clusters": (rng.normal(signal + 10 * age[site], 1.5), {"cluster": "site"}),
        "a count's covariate": (
            rng.poisson(np.exp(7 + signal / 50 + age / 2)),
            {"family": "count"},
        ),
    }[explained_by]
    table = table.assign(y=y, age=age, site=site)
    fit = brief(lc.BKMR("y ~ age", names, **options), table, tune=100)
    assert fit.inclusion()["probability"].min() > 0.95
    assert (slope := fit.posterior.priors.slope) < 0.1
    assert f"was {slope:g} of the outcome's SD" in fit.methods()


def test_a_warp_is_learned_only_for_long_tails():
    z = np.random.default_rng(1).standard_normal(500)

    def learn(values):
        return Warp.learn((values - values.mean()) / values.std())

    assert learn(z) is learn(1.0 * (z > 1)) is learn(ndtr(z)) is None
    for values in (np.exp(z), -np.exp(2 * z), np.r_[z, 1000], np.exp(z).clip(1)):
        standard = (values - values.mean()) / values.std()
        warped = learn(values)(np.sort(standard))
        assert np.diff(warped).min() >= 0
        assert np.abs(warped).max() < 0.65 * np.abs(standard).max()


def test_no_knot_is_a_subject(surface, data):
    points = ((data[NAMES] - data[NAMES].mean()) / data[NAMES].std()).to_numpy()
    assert np.abs(points[:, :, None] - surface.arrays["knots"][:4]).max(axis=1).min() > 0.01
    assert surface.facts["pivots"] < len(data)
    assert surface.facts["pivot_error"] < 0.5


def test_too_few_pivots_are_owned_up_to(data):
    assert "Set pivots higher" in brief(lc.BKMR("y ~ 1", NAMES, pivots=10), data).verdict()


@pytest.mark.parametrize("family", ["binary", "count", "survival"])
def test_other_outcomes_give_ratios(family):
    table, rng = make(500)
    linear, years = 0.7 * table["a"], rng.uniform(1, 3, 500)
    time = rng.exponential(np.exp(-linear))
    formula, columns = {
        "binary": ("y ~ 1", {"y": 1 * (rng.random(500) < expit(linear))}),
        "count": ("y ~ offset(log(years))", {"y": rng.poisson(5 * years * np.exp(linear))}),
        "survival": ("Surv(time, y) ~ 1", {"y": 1 * (time < years), "time": np.fmin(time, years)}),
    }[family]
    table = table.assign(years=years, **columns)
    fit = brief(lc.BKMR(formula, ["a", "b"]), table)
    effects = fit.exposure_effects(others_at=0.5, per="unit")
    near(effects, [0.7, 0])
    assert effects["ratio_lower"][0] == pytest.approx(np.exp(effects["lower"][0]))
    assert effects["ratio_lower"][0] > 1
    assert ("proportional_hazards" in fit.tables()) == (family == "survival")
    assert "ratio" in fit.findings()[0]
    if family == "survival":
        expected = np.exp(-np.exp(linear))
        assert np.abs(fit.predict(table, times=1)["estimate"] - expected).mean() < 0.05
    else:
        assert fit.predict(table)["estimate"].mean() == pytest.approx(table["y"].mean(), rel=0.05)


@pytest.mark.parametrize("modifier", ["sex", "age", "site"])
def test_modifiers(modifier):
    table, rng = make(400)
    table["site"] = rng.choice(["north", "south", "west"], 400)
    gain = {
        "sex": table["sex"] == "m",
        "age": (table["age"] - 40) / 15,
        "site": table["site"] == "west",
    }
    table["y"] = gain[modifier] * (table["a"] + 2) + 0.4 * rng.standard_normal(400)
    fit = brief(lc.BKMR(f"y ~ {modifier}", ["a", "b"], modifiers=[modifier]), table)
    slopes = {
        "sex": [0, 1],
        "site": [0, 0, 1],
        "age": (table["age"].quantile([0.25, 0.5, 0.75]) - 40) / 15,
    }
    expected, iqr = np.array(slopes[modifier]), np.ptp(table["a"].quantile([0.25, 0.75]))
    near(fit.modified_effects().query("exposure == 'a'"), iqr * expected)
    differences = fit.modifier_differences().query("exposure == 'a'")
    near(differences, iqr * (expected[1:] - expected[0]))
    assert differences["lower"].iloc[-1] > 0
    near(fit.exposure_effects(others_at=0.5, per="unit")[:1], [gain[modifier].mean()])
    own = fit.covariate_effects()[-1:]
    near(own, [(table["a"].median() + 2) / (15 if modifier == "age" else 1)])
    assert own["sd"].item() < 0.15


def test_clusters_weights_and_subsets():
    table, rng = make(400)
    family, shift = np.arange(400) // 4, rng.standard_normal(100)
    table = table.assign(
        family=family, y=table["a"] + shift[family] + 0.3 * rng.standard_normal(400)
    )
    near(brief(lc.BKMR("y ~ 1", NAMES, cluster="family"), table).parameters()[:2], [0.3, 1])

    men = table["sex"] == "m"
    table = table.assign(y=men * table["a"] + 0.3 * rng.standard_normal(400), w=1 + 8 * men)
    fit = brief(lc.BKMR("y ~ 1", ["a", "b"], case_weights="w", subset="age > 30"), table)
    near(fit.exposure_effects(others_at=0.5, per="unit"), [0.9, 0])
    assert fit.n_subjects == (table["age"] > 30).sum()


@pytest.mark.parametrize("members", ["any", "one"])
def test_an_exposures_times_form_a_group(members):
    table, rng = make(200)
    table = np.exp(table[NAMES]).set_axis(["x_t1", "x_t2", "z_t1", "z_t2"], axis=1)
    table["y"] = np.log(table["x_t2"]) + 0.5 * rng.standard_normal(200)
    table.loc[:4, "z_t1"] = np.nan
    cohort = lc.Cohort.from_wide(table, "{exposure}_t{time}").log()
    fit = brief(lc.BKMR("y ~ 1", members=members), cohort)
    assert fit.exclusions().query("n > 0").to_numpy().tolist() == [["missing z at time 1", 5]]
    by_time = fit.inclusion(by_time=True)
    assert by_time["probability"][1] == fit.inclusion()["probability"][0] == 1
    assert (by_time["conditional_probability"][0] == 0) == (members == "one")
    near(fit.exposure_effects(others_at=0.5, by_time=True, per="doubling"), [0, np.log(2), 0, 0])
    curve = fit.dose_response().query("exposure == 'x' and time == 2")
    near(curve, np.log(curve["value"] / table["x_t2"][5:].median()))
    assert all(lc.plot(fit, name).axes for name in ("surface", "dose_response"))


def test_non_detects_are_given_a_value_openly(data):
    values = np.exp(data["a"])
    table = data.assign(a=values.astype(str).mask(values < 1, "<1"), y=data["a"] + 0.3 * data["d"])
    fit = brief(lc.BKMR("y ~ d"), lc.Cohort.from_table(table, ["a"]).log())
    assert f"Each of {(values < 1).sum()} non-detects was given" in fit.methods()
    hidden = table[values < 1]
    assert fit.predict(hidden)["estimate"].mean() == pytest.approx(hidden["y"].mean(), abs=0.1)
    near(fit.exposure_effects(others_at=0.5, per="unit"), [1])
    assert "surface" not in fit.tables()


def test_a_correlate_does_not_take_the_effect_of_non_detects(data):
    noise = data["y"] - data["linear"]
    table = np.exp(data[["a"]].assign(b=data["a"] + 0.35 * data["b"])).assign(y=data["a"] + noise)
    table["a"] = table["a"].astype(str).mask(table["a"] < 1.5, "<1.5")
    fit = brief(lc.BKMR("y ~ 1"), lc.Cohort.from_table(table, ["a", "b"]).log())
    near(fit.exposure_effects(others_at=0.5, per="unit"), [1, 0], sds=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exposures": ()}, "Name the table's columns"),
        ({"exposures": ["a", "age"]}, "both an exposure and in the formula"),
        ({"exposures": ["a", "rare"]}, "It has 2"),
        ({"groups": {"g": ["a", "b"], "h": ["b"]}}, "Keep it in one"),
        ({"groups": {"g": ["a", "e"]}}, "no exposure 'e'"),
        ({"groups": {"c": ["a", "b"]}}, "name of another exposure"),
        ({"modifiers": ["sex"]}, "not in the formula"),
        ({"subset": "age > 58"}, "takes from 21"),
    ],
)
def test_bad_models_are_refused(data, options, message):
    with pytest.raises(lc.InputError, match=message):
        brief(
            lc.BKMR("y ~ age", **{"exposures": NAMES} | options),
            data.assign(rare=1 * (data.index < 2)),
        )


def test_bad_requests_are_refused(surface):
    for ask, message in [
        (lambda: surface.overall_effect(quantiles=[25, 75]), "from 0.01 to 0.99"),
        (lambda: surface.exposure_effects(quantiles=[0.5]), "two numbers"),
        (lambda: surface.exposure_effects(by="sex"), "no modifier"),
        (lambda: surface.dose_response(differences=True), "Name it with by="),
        (lambda: surface.surface("a"), "two exposures"),
        (lambda: surface.exposure_effects(per="doubling"), "logged"),
    ]:
        with pytest.raises(lc.InputError, match=message):
            ask()


def test_the_command(data, tmp_path):
    data.to_csv(tmp_path / "data.csv", index=False)
    words = ["--exposures", "a", "b", "c", "--groups", "g=a,b", "--surface", "b", "c"]
    words += ["--draws=40", "--tune=20", "--chains=2", "--seed=1", "--out", str(tmp_path / "out")]
    assert main(["bkmr", str(tmp_path / "data.csv"), "--formula", "y ~ age", *words]) in (0, 3)
    assert pd.read_csv(next(tmp_path.rglob("inclusion.csv")))["group"].tolist() == ["g", "g", "c"]
    assert set(pd.read_csv(next(tmp_path.rglob("surface_1.csv")))["exposure_1"]) == {"b"}


def test_a_fit_saved_in_format_3_opens_whole():
    fit, expected = lc.load(SAVED / "bkmr-3.nc"), json.loads((SAVED / "bkmr-3.json").read_text())
    tables = fit.tables() | {"predict": fit.predict(pd.DataFrame(expected.pop("subjects")))}
    for name, values in expected.items():
        found = tables[name]["probability" if name == "inclusion" else "estimate"]
        np.testing.assert_allclose(found[: len(values)], values, 1e-6, 1e-8)
    assert fit.summary()
    assert tables["inclusion"]["prior"].max() == pytest.approx(0.4)
    assert "beta(2, 3) prior. Each selected r was log-normal (median 0.05," in fit.methods()


def test_a_fit_from_before_the_polynomial_keeps_its_kernel(surface):
    shapes, weights = np.delete(surface.draws["shape"], [4, 5, 6], -1), surface.draws["weights"]
    knots = np.delete(surface.arrays["knots"], [4, 5, 6, 7], 0)
    earlier = Posterior.of(surface.model, surface.facts, surface.draws | {"shape": shapes}, knots)
    point = earlier.layout.standardised(np.array([[3.0, 0, -1, 1]]))
    r, weights = shapes[0, :, :4], weights[0]
    kernel = np.exp(-r @ (knots[:4] - point[:4]) ** 2) + 2 * r @ (knots[4:] * point[8:])
    found = earlier.surface(point)[: len(r), 0]
    np.testing.assert_allclose(found, (kernel * weights).sum(axis=1), 1e-6, 1e-8)
