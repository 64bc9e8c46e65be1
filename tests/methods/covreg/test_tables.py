"""Each table against a direct calculation, on one posterior and on quick likelihood fits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import lifecourse as lc

OUTCOMES = ["log(acr)", "dbp", "log(glucose)"]
KEYS = ["sex", "age_group", "region"]
FORMULA = " + ".join(KEYS)
KINDS = ("means", "variances", "correlations")


def fit_ml(data, outcomes=OUTCOMES, mean=FORMULA, **options):
    model = lc.CovarianceRegression(outcomes, mean, method="ml", **options)
    return model.fit(data, seed=1, progress=False)


def outcomes_of(table):
    return np.c_[np.log(table["acr"]), table["dbp"], np.log(table["glucose"])]


def draws_at(fit, row):
    """Means and covariances, from the saved parameters alone."""
    x = [1, row.sex == "male", row.age_group == "40-59", row.age_group == "60+"]
    x = np.array([*x, row.region == "north", row.region == "west"], float)
    draws = {name: each.reshape(-1, *each.shape[2:]) for name, each in fit.draws.items()}
    vectors = np.einsum("a,daki->dki", x, draws["loadings"])
    return x @ draws["coefficients"], draws["baseline"] + vectors.swapaxes(1, 2) @ vectors


@pytest.fixture(scope="module")
def survey():
    return lc.simulate.heterogeneous_groups(1_000, missing=0.1, seed=1)


@pytest.fixture(scope="module")
def subjects(survey):
    return survey.table.dropna(subset=["acr", "dbp", "glucose"], how="all")


@pytest.fixture(scope="module")
def posterior(survey):
    model = lc.CovarianceRegression(OUTCOMES, FORMULA, tempering="never")
    return model.fit(survey.data, seed=1, progress=False)


@pytest.fixture(scope="module")
def maximum(survey):
    return fit_ml(survey.data)


@pytest.mark.parametrize("kind", KINDS)
def test_both_methods_find_the_truth_and_agree(survey, posterior, maximum, kind):
    assert posterior.converged
    assert maximum.converged
    drawn, best = posterior.table(kind), maximum.table(kind)
    table = drawn.merge(survey.truth[kind], validate="1:1")
    assert len(table) == 54
    assert ((table["estimate"] - table["truth"]).abs() / table["sd"]).max() < 3.5
    assert ((drawn["estimate"] - best["estimate"]).abs() / drawn["sd"]).median() < 0.4
    assert (best["sd"] / drawn["sd"]).median() == pytest.approx(1, abs=0.15)
    assert list(drawn) == [*best, "ess", "r_hat"]


def test_partly_missing_people_are_used_unless_published(survey, subjects, posterior):
    assert posterior.n_subjects == len(subjects) > len(subjects.dropna())
    model = lc.CovarianceRegression.published(OUTCOMES, FORMULA, method="ml", rank=0)
    published = model.fit(survey.data, progress=False)
    assert published.n_subjects == len(subjects.dropna())
    assert published.exclusions()["n"].sum() == 1_000 - published.n_subjects


def test_outcomes_missing_at_random_do_not_bias_the_mean():
    rng = np.random.default_rng(0)
    a = rng.normal(size=4_000)
    table = pd.DataFrame({"a": a, "b": np.where(a > 0, np.nan, a + 0.5 * rng.normal(size=a.size))})
    means = fit_ml(table, ["a", "b"], "1", rank=0).means()
    assert table["b"].mean() < -0.7
    assert abs(means["estimate"][1]) < 3 * means["sd"][1] < 0.1


def test_rank_zero_is_least_squares(subjects):
    table = subjects.dropna()
    fit, design = fit_ml(table, rank=0, robust=False), pd.get_dummies(table[KEYS], drop_first=True)
    design, values = np.c_[np.ones(len(table)), design].astype(float), outcomes_of(table)
    coefficients = np.linalg.lstsq(design, values)[0]
    variances = (values - design @ coefficients).var(axis=0)
    errors = np.sqrt(np.outer(variances, np.diag(np.linalg.inv(design.T @ design))))
    assert np.allclose(fit.mean_effects()["estimate"], coefficients.T.ravel(), atol=1e-4)
    assert np.allclose(fit.mean_effects()["sd"], errors.ravel(), rtol=1e-3)
    assert np.allclose(fit.variances()["estimate"][:3], variances, rtol=1e-3)
    assert np.allclose(fit.variances()["sd"][:3], variances * (2 / len(table)) ** 0.5, rtol=1e-3)


def test_a_saturated_model_gives_each_groups_own_moments_and_errors(subjects):
    table = subjects.dropna()
    fit = fit_ml(table, mean="sex", rank=3, robust=False)
    found = fit.sample_comparison(table, "correlations")
    assert np.allclose(found["estimate"], found["sample"], atol=1e-3)
    assert np.allclose(found["sd"], (1 - found["sample"] ** 2) / found["n"] ** 0.5, rtol=0.01)


def test_margins_follow_the_law_of_total_covariance(posterior, subjects):
    sizes = subjects[subjects["region"] == "west"].groupby(KEYS).size().reset_index(name="n")
    means, covariances = map(np.array, zip(*(draws_at(posterior, r) for r in sizes.itertuples())))  # noqa: B905
    mean = np.average(means, 0, sizes["n"])
    between = np.einsum("gdi,gdj->gdij", means - mean, means - mean)
    total = np.average(covariances + between, 0, sizes["n"])
    variances = np.einsum("dii->di", total)
    found = [posterior.table(kind, by="region").query("region == 'west'") for kind in KINDS]
    assert np.allclose(found[0]["estimate"], mean.mean(axis=0))
    assert np.allclose(found[1]["estimate"], variances.mean(axis=0))
    correlation = total[:, 0, 2] / np.sqrt(variances[:, 0] * variances[:, 2])
    assert found[2]["estimate"].iloc[1] == pytest.approx(correlation.mean())
    assert set(found[0]["n"]) == {sizes["n"].sum()}


def test_new_rows_keep_their_order(posterior, subjects):
    new = subjects[KEYS].iloc[[5, 3, 5, 40]]
    found = posterior.predict(new)
    assert list(found["row"][::3]) == list(new.index)
    expected = [draws_at(posterior, row)[0].mean(axis=0) for row in new.itertuples()]
    assert np.allclose(found["estimate"], np.ravel(expected))
    variances = posterior.variances(at=new)["estimate"]
    assert np.allclose(
        posterior.predict(new, noise=True)["sd"] ** 2, variances + found["sd"] ** 2, 1e-3
    )


def test_log_likelihood_is_each_rows_density(posterior, maximum, survey, subjects):
    found = posterior.log_likelihood(survey.data)
    assert found.shape == (len(posterior.fitted), len(subjects))
    for place, row in enumerate(subjects.head(12).itertuples()):
        mean, covariance = (each[7] for each in draws_at(posterior, row))
        values = outcomes_of(subjects)[place]
        seen = ~np.isnan(values)
        density = stats.multivariate_normal(mean[seen], covariance[seen][:, seen])
        assert found[7, place] == pytest.approx(density.logpdf(values[seen]))
    assert maximum.log_likelihood(subjects).sum() == pytest.approx(maximum.facts["log_likelihood"])


def test_ranges_hold_their_share_of_the_predictive_distribution(posterior):
    table = posterior.reference_ranges(level=0.9).query("measurement == 'acr'")
    assert "covered" not in table
    for row in table.itertuples():
        means, covariances = draws_at(posterior, row)
        mixture = stats.norm(means[:, 0], covariances[:, 0, 0] ** 0.5)
        shares = [mixture.cdf(np.log(end)).mean() for end in (row.lower, row.estimate, row.upper)]
        assert shares == pytest.approx([0.05, 0.5, 0.95], abs=2e-3)


@pytest.mark.parametrize("by", [None, ["region", "sex", "age_group"], ["age_group"]])
def test_coverage_counts_the_people_inside(posterior, subjects, by):
    table = posterior.reference_ranges(by=by).query("measurement == 'glucose'")
    joined = subjects.dropna(subset="glucose").merge(table)
    joined["inside"] = joined["glucose"].between(joined["lower"], joined["upper"])
    joined["over"] = joined["glucose"] > joined["upper"]
    shares = joined.groupby(by or KEYS)[["inside", "covered", "over", "above"]].mean()
    assert np.allclose(shares[["inside", "over"]], shares[["covered", "above"]])
    counted = posterior.reference_ranges(by=by, data=subjects)
    assert np.allclose(counted["covered"], posterior.reference_ranges(by=by)["covered"])


@pytest.mark.parametrize(("ratio", "separate"), [(1.4, False), (1.6, True)])
def test_two_groups_need_their_own_ranges_past_a_ratio_of_one_and_a_half(ratio, separate):
    scores = stats.norm.ppf((np.arange(300) + 0.5) / 300)
    table = pd.DataFrame({"g": np.repeat(["a", "b"], 300), "y": np.r_[scores, ratio * scores]})
    fit = fit_ml(table, ["y"], "g")
    ranges, extremes = fit.reference_ranges(), fit.sd_ratios().iloc[0]
    assert list(ranges["sd_ratio"]) == pytest.approx([1 / ratio, ratio], rel=1e-3)
    assert list(ranges["own_range"]) == [separate] * 2 == list(ranges["probability"] > 0.5)
    assert (extremes.separate, extremes.widest, extremes.narrowest) == (separate, "g b", "g a")


def test_percentiles_of_new_people_are_uniform_and_match_the_ranges(posterior):
    new = lc.simulate.heterogeneous_groups(3_000, missing=0.1, seed=2).table
    table = posterior.percentiles(new)
    assert np.allclose(
        table["value"], new[["acr", "dbp", "glucose"]].to_numpy().ravel(), equal_nan=True
    )
    assert ((table["position"] == "above") == (table["value"] > table["upper"])).all()
    assert ((table["position"] == "missing") == table["value"].isna()).all()
    for name in ("percentile", "joint_percentile"):
        assert stats.kstest(table[name].dropna() / 100, "uniform").statistic < 0.04


def test_heterogeneity_statistic_and_its_verdicts(posterior, survey, subjects):
    complete = subjects.dropna()
    whole, expected = np.cov(outcomes_of(complete).T), 0
    for _, part in complete.groupby(["sex", "region"]):
        ratio = np.linalg.solve(whole, np.cov(outcomes_of(part).T))
        expected += np.trace(ratio) - np.log(np.linalg.det(ratio))
    checks = posterior.heterogeneity_checks()
    assert checks["observed"][1] == pytest.approx(expected)
    assert checks["fits"].all()
    pd.testing.assert_frame_equal(checks, posterior.heterogeneity_checks(survey.data))
    assert not fit_ml(survey.data, rank=0).heterogeneity_checks()["fits"][0]


def test_sample_intervals_are_the_textbook_ones(posterior, subjects):
    part = subjects[subjects["sex"] == "male"]
    found = [posterior.table(f"{kind}_by_predictor").query("group == 'male'") for kind in KINDS]
    values, both = part["dbp"].dropna(), part.dropna(subset=["acr", "dbp"])
    ends = ["sample_lower", "sample_upper"]
    assert np.allclose(found[0][ends].iloc[1], stats.ttest_1samp(values, 0).confidence_interval())
    quantiles = stats.chi2.ppf([0.975, 0.025], len(values) - 1)
    assert np.allclose(found[1][ends].iloc[1], values.var() * (len(values) - 1) / quantiles)
    fisher = stats.pearsonr(np.log(both["acr"]), both["dbp"]).confidence_interval()
    assert np.allclose(found[2][ends].iloc[0], fisher)
    overlap = posterior.interval_overlap().iloc[0]
    assert overlap["model"] > 0.9 > overlap["constant"]


def test_survey_means_use_the_design(posterior, subjects):
    table = subjects.assign(stratum=np.arange(len(subjects)) % 4, psu=np.arange(len(subjects)) % 3)
    found = posterior.survey_means(table, "weight", strata="stratum", psu="psu")
    row = found.query("group == 'male' and outcome == 'dbp'").iloc[0]
    weights = table["weight"] * ((table["sex"] == "male") & table["dbp"].notna())
    mean = (weights * table["dbp"]).sum() / weights.sum()
    scores = (weights * (table["dbp"] - mean) / weights.sum()).groupby([table.stratum, table.psu])
    error = np.sqrt((3 * scores.sum().groupby(level=0).var()).sum())
    assert (row.survey, row.survey_upper) == pytest.approx(
        (mean, mean + stats.t.ppf(0.975, 8) * error)
    )
    means = posterior.predict(table)["estimate"][::3]
    assert found["estimate"][0] == pytest.approx(np.average(means, weights=table["weight"]))
    assert found["unweighted"][0] == pytest.approx(means.mean())


def test_a_saved_fit_gives_the_same_tables(posterior, maximum, subjects, tmp_path):
    for fit in (posterior, maximum):
        fit.save(tmp_path / "fit.nc")
        loaded = lc.load(tmp_path / "fit.nc")
        for name, table in fit.tables().items():
            pd.testing.assert_frame_equal(loaded.table(name), table)
        pd.testing.assert_frame_equal(
            loaded.percentiles(subjects[:5]), fit.percentiles(subjects[:5])
        )
        assert loaded.verdict() == fit.verdict()
    assert posterior.to_datatree().posterior["correlations"].shape[2:] == (18, 3)
    assert posterior.diagnostics()["r_hat"].max() == pytest.approx(posterior.convergence.r_hat)


def test_one_seed_gives_the_same_draws_on_any_cores(subjects, quick):
    model = lc.CovarianceRegression(["dbp", "log(acr)"], "sex", tempering="always")
    one, two = (quick(model, subjects, cores=cores, draws=20, tune=10) for cores in (1, 2))
    assert np.array_equal(one.draws["loadings"], two.draws["loadings"])


@settings(max_examples=3)
@given(st.floats(-6, 6), st.floats(-1e3, 1e3), st.permutations(OUTCOMES))
def test_units_origin_and_order_change_nothing(subjects, maximum, power, origin, order):
    table = subjects.assign(dbp=(subjects["dbp"] + origin) * 10**power).sample(
        frac=1, random_state=0
    )
    fit = fit_ml(table, order, "region + factor(age_group, ref='60+') + sex")
    both = maximum.variances().merge(fit.variances(), on=[*KEYS, "outcome"], validate="1:1")
    scale = np.where(both["outcome"] == "dbp", 100**power, 1)
    assert len(both) == 54
    assert np.allclose(both["estimate_y"] / scale, both["estimate_x"], rtol=2e-3)


def test_continuous_predictors_get_a_grid_and_leave_no_trace(tmp_path):
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"age": rng.uniform(20, 80, 400), "sex": rng.choice(["f", "m"], 400)})
    table["y"] = table["age"] / 10 + rng.normal(size=400) * table["age"] / 50
    fit = fit_ml(table, ["y"], "ns(age, 2) + sex", covariance="age")
    variances = fit.variances().query("sex == 'f'")
    assert len(variances) == 12
    assert np.allclose(variances["estimate"] ** 0.5, variances["age"] / 50, atol=0.25)
    assert fit.means()["n"].sum() == 400
    exact = fit.sample_comparison(table, by="sex")
    assert np.allclose(fit.variances(by="sex")["estimate"], exact["estimate"], rtol=0.005)
    inside = fit.percentiles(table)["position"] == "within"
    ranges = fit.reference_ranges(data=table)
    assert (ranges["covered"] * ranges["measured"]).sum() == pytest.approx(inside.sum())
    saved = np.concatenate([each.ravel() for each in fit.arrays.values()])
    assert not np.isin(table[["age", "y"]], saved).any()
    assert len(fit.means(by="age")) == 12
    assert all(lc.plot(fit, name).axes for name in ("variances", "reference_ranges"))


def test_search_finds_an_interaction_in_the_mean_and_the_rank(subjects):
    table = subjects.assign(
        dbp=subjects["dbp"] + 12 * (subjects.sex == "male") * (subjects.region == "west")
    )
    model = lc.CovarianceRegression(OUTCOMES, FORMULA, rank=0)
    found = model.search(table, progress=False)
    kept = found.steps[found.steps["kept"]]
    assert list(kept["change"]) == [FORMULA, "+ sex:region", FORMULA, "rank 1"]
    assert (found.model.mean, found.model.rank) == (f"{FORMULA} + sex:region", 1)
    likelihood = fit_ml(table, rank=0).facts["log_likelihood"]
    assert kept["aic"][0] == pytest.approx(2 * (18 + 6 - likelihood))


def test_search_adds_an_interaction_to_the_covariance():
    rng = np.random.default_rng(4)
    table = pd.DataFrame(rng.choice([*"wxyz"], (1_500, 2)), columns=["a b", "c"])
    table["y"] = rng.normal(size=1_500) * np.where(table["a b"] == table["c"], 3, 1)
    fit = fit_ml(table, ["y"], "`a b` + c", forward_search=True)
    assert fit.model.covariance == "`a b` + c + `a b`:c"
    assert fit.search_steps()["failing"].iloc[-1] == 0
