"""Each option is shown to change the fit, in the way that it should."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import lifecourse as lc
from lifecourse.data.table import as_table

PATTERN = "{exposure}_t{time}"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def exposures(rng, subjects=400, count=3, over_time=None, noise_over_time=None):
    """Exposures x0, x1, ... that share one factor: the wide table, and the array behind it."""
    over_time = 0.5 + 0.5 * np.eye(3) if over_time is None else over_time
    noise_over_time = over_time if noise_over_time is None else noise_over_time
    zero = np.zeros(len(over_time))
    x = 0.8 * rng.multivariate_normal(zero, over_time, (subjects, 1))
    x = x + 0.6 * rng.multivariate_normal(zero, noise_over_time, (subjects, count))
    names = [f"x{j}_t{t + 1}" for j in range(count) for t in range(len(zero))]
    return pd.DataFrame(x.reshape(subjects, -1), columns=names).assign(
        y=rng.normal(size=subjects)
    ), x


def decaying(times, phi):
    return phi ** np.abs(np.subtract.outer(times, times))


def parameters(fit):
    return fit.parameters().set_index("parameter")["estimate"]


def near(table, truth):
    return ((table["estimate"] - truth).abs() < 3.5 * table["sd"]).all()


def test_published_only_sets_options(quick):
    published = lc.LowFR.published("y ~ 1")
    assert (published.likelihood, published.factors, published.direct_effects) == (
        "latent",
        "svd",
        False,
    )
    assert lc.LowFR.published("y ~ 1", factors=3).factors == 3
    table = lc.simulate.lowfr_scenario(1, seed=1).table
    fits = [quick(model, table, draws=10) for model in (published, lc.LowFR("y ~ 1"))]
    assert fits[0].factors > fits[1].factors == 5
    assert ["direct_effects" in parameters(fit) for fit in fits] == [False, True]


def test_a_factor_modifies_effects(quick, rng):
    table, x = exposures(rng, 600)
    table["site"] = rng.choice(["a", "b", "c"], 600)
    slopes = {"a": 0.0, "b": 0.2, "c": -0.2}
    table["y"] += table["site"].map(slopes) * x[:, :, 0].sum(axis=1)
    fit = quick(lc.LowFR("y ~ site", modifiers=["site"]), table)
    by_level = fit.contrast(times=1, levels=(0, 1), per="unit", by="site")
    assert near(by_level, 3 * by_level["level"].map(slopes))
    differences = fit.contrast(times=1, levels=(0, 1), per="unit", by="site", differences=True)
    assert (differences["level"] + differences["reference"]).tolist() == ["ba", "ca", "cb"]
    assert near(differences, [0.6, -0.6, -1.2])
    assert differences["upper"][2] < -0.6


def test_a_number_modifies_effects(quick, rng):
    table, x = exposures(rng)
    table["age"] = rng.uniform(20, 40, 400)
    table["y"] += 0.05 * (table["age"] - 25) * x[:, :, 2].sum(axis=1)
    fit = quick(lc.LowFR("y ~ age", modifiers="age"), table)
    assert fit.main_effects(by="age")["level"].unique() == pytest.approx(
        np.percentile(table["age"], [25, 50, 75])
    )
    found = fit.main_effects(per="unit", by={"age": [25, 35]})
    assert near(found, 0.5 * (found["level"] == 35) * (found["time"] == 3))
    assert "differs by" in " ".join(fit.findings())


def test_ranks_are_learned_and_can_be_limited(quick, rng):
    table, x = exposures(rng, 600)
    table["y"] += x[:, 0, 0] + x[:, 1, 2] + 0.5 * (x[:, 0, 0] ** 2 + x[:, 1, 2] ** 2)
    full = quick(lc.QuadraticRegression.published("y ~ 1", interaction_rank=2), table)
    needed = full.effective_rank().set_index(["effects", "rank"])["probability"]
    assert min(needed["main", 2], needed["interaction", 2]) > 0.9
    assert parameters(full)["sigma"] == pytest.approx(1, abs=0.1)
    for limit in ({"interaction_rank": 2, "main_rank": 1}, {"interaction_rank": 1}):
        assert (
            parameters(quick(lc.QuadraticRegression.published("y ~ 1", **limit), table))["sigma"]
            > 1.12
        )
    linear = quick(lc.LowFR("y ~ 1", interaction_rank=0), table)
    assert not linear.interactions()["estimate"].any()


def test_time_correlations_are_recovered(quick, rng):
    table, _ = exposures(rng, over_time=decaying(np.arange(4), 0.7))
    assert parameters(quick(lc.LowFR("y ~ 1"), table))["phi"] == pytest.approx(0.7, abs=0.03)
    compound = quick(lc.LowFR("y ~ 1", time_correlation="compound"), table)
    assert parameters(compound)["phi"] == pytest.approx(0.57, abs=0.04)
    free = parameters(quick(lc.LowFR("y ~ 1", time_correlation="unstructured"), table))
    assert free[["phi[1, 2]", "phi[1, 4]"]].tolist() == pytest.approx([0.7, 0.343], abs=0.07)


def test_factors_and_noise_may_have_their_own_time_correlation(quick, rng):
    table, _ = exposures(rng, 800, 4, 0.8 + 0.2 * np.eye(3), 0.1 + 0.9 * np.eye(3))
    separate, shared = (
        quick(lc.LowFR("y ~ 1", factors=1, noise_correlation=kind), table)
        for kind in ("compound", "same")
    )
    assert parameters(separate)[["phi", "noise_phi"]].tolist() == pytest.approx(
        [0.8, 0.1], abs=0.05
    )
    misfit = [
        fit.exposure_correlations().eval("abs(observed - implied)").max()
        for fit in (separate, shared)
    ]
    assert misfit[0] < 0.08 < 0.2 < misfit[1]


def test_many_times_are_smoothed(quick, rng):
    weeks = np.arange(20)
    table, x = exposures(rng, count=2, over_time=decaying(weeks, 0.6))
    curve = 0.1 * np.sin(np.pi * weeks / 19)
    table["y"] += x.sum(axis=1) @ curve
    smooth, rough = (
        quick(lc.LowFR("y ~ 1", time_splines=count, interaction_rank=0), table).main_effects(
            per="unit"
        )
        for count in ("auto", 0)
    )
    errors = [((found["estimate"] - np.tile(curve, 2)) ** 2).mean() for found in (smooth, rough)]
    assert errors[0] < 2 / 3 * errors[1]
    assert near(smooth, np.tile(curve, 2))


def test_irregular_visits_are_placed_on_a_grid(quick, rng):
    table, x = exposures(rng, count=2, over_time=decaying(np.arange(6), 0.8))
    table["y"] += 0.5 * x[:, :, 1].sum(axis=1)
    subject = np.repeat(np.arange(400), 3)
    month = (np.arange(1200) % 3) * 2 + rng.integers(2, size=1200)
    visits = pd.DataFrame(x[subject, :, month], columns=["a", "b"])
    visits = visits.assign(
        id=subject, day=30 * month + rng.uniform(0, 30, 1200), y=table["y"].to_numpy()[subject]
    )
    cohort = lc.Cohort.from_long(visits, id="id", time="day", exposures=["a", "b"])
    with pytest.raises(lc.InputError, match="bin_times"):
        quick(lc.LowFR("y ~ 1"), cohort)
    fit = quick(lc.LowFR("y ~ 1"), cohort.bin_times(30))
    assert (fit.n_subjects, fit.facts["correlations"]) == (400, ["ar1"])
    assert parameters(fit)["phi"] == pytest.approx(0.8, abs=0.04)
    assert near(fit.cumulative_effects(per="unit"), 0.5)


@pytest.mark.parametrize("model", [lc.LowFR("y ~ 1"), lc.QuadraticRegression("y ~ 1")])
def test_censoring_beats_substitution(quick, rng, model):
    table, x = exposures(rng, 1000)
    table["y"] += x[:, 0].sum(axis=1)
    cohort = lc.Cohort.from_wide(table, PATTERN).with_detection_limits({"x0": -0.25})
    columns = table.filter(like="x0")
    substituted = table.assign(**columns.mask(columns < -0.25, -0.25 - np.log(2) / 2))
    modelled, plugged = (
        quick(model, data).cumulative_effects(per="unit") for data in (cohort, substituted)
    )
    assert near(modelled, [3, 0, 0])
    assert not near(plugged, [3, 0, 0])


def test_a_binary_outcome_gives_odds_and_risks(quick, rng):
    table, x = exposures(rng, 1500)
    table["z"] = rng.normal(size=1500)
    table["y"] = np.where(
        rng.random(1500) < expit(-1 + table["z"] + 0.1 * x.sum(axis=(1, 2))), "yes", "no"
    )
    fit = quick(lc.LowFR("y ~ z"), table)
    low, high = (expit(-1 + table["z"] + shift).mean() for shift in (-0.9, 0.9))
    truths = {
        "link": 1.8,
        "odds_ratio": np.exp(1.8),
        "risk_difference": high - low,
        "risk_ratio": high / low,
    }
    for scale, truth in truths.items():
        assert near(fit.contrast(scale=scale, per="unit"), truth)
    at = [table.assign(**dict.fromkeys(table.filter(like="_t"), value)) for value in (-1.0, 1.0)]
    risks = [fit.predict(lc.Cohort.from_wide(each, PATTERN))["estimate"].mean() for each in at]
    found = fit.contrast(scale="risk_difference", per="value")["estimate"][0]
    assert found == pytest.approx(risks[1] - risks[0], abs=1e-3)
    assert "y = yes" in str(fit)


def test_student_errors_shrug_off_outliers(quick, rng):
    table, x = exposures(rng)
    table["y"] = rng.standard_t(2.5, 400) + 0.2 * x.sum(axis=(1, 2))
    robust, plain = (
        quick(lc.LowFR("y ~ 1", family=family), table) for family in ("student", "gaussian")
    )
    assert parameters(robust)["degrees_of_freedom"] < 5
    assert robust.contrast()["sd"][0] < 0.85 * plain.contrast()["sd"][0]


def test_clusters_widen_what_they_should(quick, rng):
    table, _ = exposures(rng)
    table["school"] = np.arange(400) % 40
    table["urban"] = table["school"] % 2
    table["y"] += rng.normal(0, 2, 40)[table["school"]]
    nested, plain = (quick(lc.LowFR("y ~ urban", cluster=name), table) for name in ("school", None))
    assert parameters(nested)[["sigma", "cluster_sd"]].tolist() == pytest.approx([1, 2], rel=0.25)
    assert nested.covariate_effects()["sd"][1] > 2 * plain.covariate_effects()["sd"][1]


@pytest.mark.parametrize("cluster", [None, "school"])
def test_what_covariates_or_clusters_explain_leaves_the_noise_alone(quick, rng, cluster):
    table, _ = exposures(rng, 200)
    table["age"], table["school"] = rng.normal(size=200), np.arange(200) % 40
    noise = table["y"].std()
    table["y"] += 20 * (rng.normal(size=40)[table["school"]] if cluster else table["age"])
    fit = quick(lc.LowFR("y ~ age", cluster=cluster), table)
    assert parameters(fit)["sigma"] == pytest.approx(noise, rel=0.1)


def test_gaps_are_filled_given_the_site_that_they_depend_on(quick, rng):
    table, _ = exposures(rng, 2000)
    table["site"] = np.arange(2000) % 2
    table["x0_t3"] += 3 * table["site"]
    table["y"] += 0.5 * table["x0_t3"]
    whole = table.copy()
    missed = rng.random(2000) < np.where(table["site"], 0.5, 0.05)
    table.loc[missed, ["x0_t3", "x1_t3", "x2_t3"]] = np.nan
    fit = quick(lc.LowFR("y ~ site"), table)
    assert near(fit.cumulative_effects(per="unit"), [0.5, 0, 0])
    gappy, complete = (fit.predict(each)["estimate"][missed].mean() for each in (table, whole))
    assert gappy == pytest.approx(complete, abs=0.06)


@pytest.mark.parametrize("rare", ["a", "z"])
def test_the_filling_keeps_no_exposures_of_the_only_subject_at_a_site(quick, rng, rare):
    table, _ = exposures(rng)
    table["site"] = [rare, *rng.choice(["m", "n"], 399)]
    table.iloc[0, :9] = 3.0
    posterior = quick(lc.LowFR("y ~ site"), table, draws=8).posterior
    row = posterior.layout.covariate_rows(as_table(table))[:, 0]
    assert np.abs(row @ posterior.filling.slopes).max() < 0.5


def test_each_prior_shrinks_in_its_own_way(quick, rng):
    table, x = exposures(rng, 150)
    table["y"] += 0.5 * x[:, 0].sum(axis=1)
    priors = ("low-rank", "correlated", "horseshoe", "normal")
    fits = {prior: quick(lc.QuadraticRegression("y ~ 1", prior=prior), table) for prior in priors}
    noise = {prior: (fit.interactions()["estimate"] ** 2).mean() for prior, fit in fits.items()}
    assert noise["horseshoe"] < noise["correlated"] < noise["normal"]
    assert noise["low-rank"] < 0.2 * noise["normal"]
    assert all(near(fit.cumulative_effects(per="unit"), [1.5, 0, 0]) for fit in fits.values())


@pytest.mark.parametrize("build", [lc.LowFR, lc.LowFR.published, lc.QuadraticRegression])
@pytest.mark.parametrize(("count", "times"), [(1, 3), (3, 1), (1, 1)])
def test_sizes_of_one(quick, rng, tmp_path, build, count, times):
    table, x = exposures(rng, count=count, over_time=0.5 + 0.5 * np.eye(times))
    table["y"] += 0.4 * x.sum(axis=(1, 2))
    fit = quick(build("y ~ 1"), table, draws=200)
    assert near(fit.main_effects(per="unit"), 0.4)
    lc.report(fit, tmp_path / "report.html")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: lc.LowFR("y ~ 1", likelihood="joint"), "likelihood must be one of"),
        (lambda: lc.LowFR("y ~ 1", factors=0), "factors must be"),
        (lambda: lc.LowFR("y ~ 1", standardize="no"), "True or False"),
        (lambda: lc.LowFR("y ~ 1", factors=4), "more than the 3 exposures"),
        (lambda: lc.LowFR.published("high ~ 1"), "binary outcome cannot.*likelihood='latent'"),
        (lambda: lc.LowFR.published("y ~ 1", time_splines=2), "time_splines cannot.*'latent'"),
        (lambda: lc.LowFR("y ~ 1", time_splines=3), "fewer than the 3 times"),
        (lambda: lc.LowFR("y ~ 1", family="binary"), "takes two values"),
        (lambda: lc.LowFR("y ~ 1", modifiers=["high"]), "'high' is not in the formula"),
        (lambda: lc.LowFR("y ~ 1", groups={"G": ["x9"]}), "no exposure 'x9'"),
        (lambda: lc.LowFR("y ~ 1", cluster="y"), "needs several clusters"),
        (
            lambda: lc.QuadraticRegression("y ~ z", prior="normal", modifiers="z"),
            "modifiers cannot",
        ),
    ],
)
def test_unsupported_requests_are_refused_by_name(quick, rng, build, message):
    table, _ = exposures(rng)
    with pytest.raises(lc.InputError, match=message):
        quick(build(), table.assign(high=table["y"] > 0))


@pytest.mark.parametrize(
    ("value", "message"),
    [(2.5, r"'x1' at time 2 \(column 'x1_t2'\) is constant"), (np.nan, "has 0 detected values")],
)
def test_an_uninformative_exposure_is_refused(quick, rng, value, message):
    with pytest.raises(lc.InputError, match=message):
        quick(lc.LowFR("y ~ 1"), exposures(rng)[0].assign(x1_t2=value))


def test_near_copies_share_their_effect_and_exact_ones_are_refused(quick, rng):
    table, x = exposures(rng)
    table["y"] += 0.3 * x[:, 0].sum(axis=1)
    copies = ["copy_t1", "copy_t2", "copy_t3"]
    table[copies] = x[:, 0] + rng.normal(0, 0.1, x[:, 0].shape)
    assert near(quick(lc.LowFR("y ~ 1"), table).contrast(["x0", "copy"], per="unit"), 1.8)
    table[copies] = 1000 * x[:, 0]
    with pytest.raises(lc.InputError, match="'x0' and 'copy'"):
        quick(lc.LowFR("y ~ 1"), table)


@pytest.mark.parametrize(
    ("model", "count", "message"),
    [
        (lc.LowFR("y ~ 1"), 101, "past the limit of 100 exposures"),
        (lc.QuadraticRegression("y ~ 1", prior="horseshoe"), 40, "7,260 interaction coefficients"),
    ],
)
def test_oversized_jobs_are_refused(quick, rng, model, count, message):
    with pytest.raises(lc.InputError, match=message):
        quick(model, exposures(rng, 50, count)[0])
