"""Weights, strata, PSUs and subsets."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import lifecourse as lc

OUTCOMES, DESIGN = ["log(acr)", "dbp"], {"case_weights": "w", "strata": "stratum", "psu": "psu"}


def fit(data, mean="sex + age_group", method="ml", **options):
    model = lc.CovarianceRegression(OUTCOMES, mean, method=method, **options)
    short = {"chains": 2, "draws": 400, "tune": 50} if method == "bayes" else {}
    return model.fit(data, seed=1, progress=False, **short)


@pytest.fixture(scope="module")
def survey():
    """The PSUs differ in pressure, and high values of ACR weigh less."""
    table, rng = lc.simulate.heterogeneous_groups(900, seed=1).table, np.random.default_rng(1)
    psu = np.arange(len(table)) // 30
    return table.assign(
        dbp=table["dbp"] + rng.normal(0, 4, 30)[psu],
        w=rng.integers(1, 3, len(table)) + (table["acr"] < 8),
        stratum=psu // 2,
        psu=psu % 2,
    )


def test_weights_give_the_estimates_of_repeated_rows(survey):
    weighted = fit(survey, case_weights="w")
    repeated = fit(survey.loc[survey.index.repeat(survey["w"])].reset_index(drop=True))
    for name in ("means", "variances", "correlations"):
        for by in (None, "sex"):
            ours, theirs = (each.table(name, by=by)["estimate"] for each in (weighted, repeated))
            assert ours.to_numpy() == pytest.approx(theirs, rel=1e-3, abs=1e-3)
    assert weighted.means()["n"].sum() == len(OUTCOMES) * len(survey)


@pytest.mark.parametrize(("method", "tolerance"), [("ml", 1e-3), ("bayes", 0.12)])
def test_the_intervals_of_means_are_those_of_taylor_linearisation(survey, method, tolerance):
    found = fit(survey, "sex", method, rank=0, **DESIGN)
    direct = found.survey_means(survey, "w", strata="stratum", psu="psu").query("group != ''")
    widths = (direct["survey_upper"] - direct["survey_lower"]).to_numpy()
    means = found.means()
    assert (means["upper"] - means["lower"]).to_numpy() == pytest.approx(widths, rel=tolerance)
    intercepts = found.mean_effects().query("term == 'Intercept'")
    assert np.ptp(intercepts[["lower", "upper"]].to_numpy(), axis=1) == pytest.approx(
        widths[:2], rel=tolerance
    )


def test_the_scale_of_the_weights_changes_nothing_and_a_fit_is_saved(survey, tmp_path):
    skewed = survey.assign(dbp=np.exp(survey["dbp"] / 20))
    first = fit(skewed, **DESIGN)
    first.save(tmp_path / "fit.nc")
    saved, scaled = lc.load(tmp_path / "fit.nc"), fit(skewed.eval("w = w * 4096"), **DESIGN)
    assert first.tails.shapes
    for name, table in first.tables().items():
        assert_frame_equal(saved.table(name), table)
        assert_frame_equal(scaled.table(name), table)
    assert "15 degrees of freedom" in first.methods()


def test_skewed_ranges_are_those_of_the_population():
    table, rng = lc.simulate.heterogeneous_groups(12_000, seed=2).table, np.random.default_rng(2)
    table["dbp"] = rng.lognormal(0, 0.6, len(table))
    chance = np.where(table["dbp"] > 1.5, 0.6, 0.15)
    sample = table.assign(w=1 / chance)[rng.random(len(table)) < chance]
    found = fit(sample, "sex", case_weights="w")
    position = found.percentiles(table).query("outcome == 'dbp'")["position"]
    assert (position == "above").mean() == pytest.approx(0.025, abs=0.006)
    assert found.reference_ranges()["above"].to_numpy() == pytest.approx(0.025, abs=0.015)


def test_a_subset_is_counted_and_stays_in_the_design(survey):
    table = survey.assign(age=np.where(survey["stratum"] == 0, np.nan, survey.index % 50))
    table.loc[table["age"] < 10, "acr"] = 0  # which has no log, but is not analysed
    table.loc[:4, "w"] = 0
    found = fit(table, subset="age >= 10", **DESIGN)
    assert list(found.exclusions()["n"]) == [5, (table["age"] < 10).sum(), 55]
    assert found.facts["survey"]["strata"] == 15
    assert found.log_likelihood(table).shape[1] == found.n_subjects
    alone = fit(table.query("age >= 10"), case_weights="w")
    assert found.variances()["estimate"].to_numpy() == pytest.approx(alone.variances()["estimate"])


def test_no_lone_persons_weight_is_kept(survey):
    table = survey.drop(survey.query("sex == 'male' and age_group == '60+'").index[1:])
    found = fit(table, case_weights="w")
    assert found.population.weights[found.population.counts == 1] == [1]


def test_what_cannot_allow_for_the_design_is_refused(survey):
    with pytest.raises(lc.InputError, match="forward search cannot allow for a survey's design"):
        fit(survey, forward_search=True, **DESIGN)
    with pytest.raises(lc.InputError, match="heterogeneity checks cannot"):
        fit(survey, psu="stratum").heterogeneity_checks()
    with pytest.raises(lc.InputError, match="row 3: a case weight cannot be negative"):
        fit(survey.assign(w=np.where(survey.index == 3, -1, 1)), **DESIGN)


def test_effects_on_a_logged_outcome_have_ratios(survey):
    effects = fit(survey).mean_effects()
    logged = (effects["outcome"] == "log(acr)") & (effects["term"] != "Intercept")
    expected = np.exp(effects["upper"]).where(logged)
    pd.testing.assert_series_equal(effects["ratio_upper"], expected, check_names=False)


def test_missing_predictors_are_imputed_under_a_design(survey):
    rng = np.random.default_rng(1)
    table = survey.assign(age=rng.uniform(20, 80, len(survey)))
    gaps = table.mask(
        pd.DataFrame(rng.random((900, 2)) < 0.1, columns=["sex", "age"]).reindex(
            columns=table.columns, fill_value=False
        )
    )
    model = lc.CovarianceRegression(OUTCOMES, "sex + age", rank=0, method="ml", **DESIGN)
    pooled = lc.fit_imputed(model, gaps, imputations=3, seed=1, cores=1, progress=False)
    found, whole = pooled.means(by="sex"), fit(table, "sex + age", rank=0, **DESIGN).means(by="sex")
    assert pooled.n_subjects == len(table)
    assert ((found["estimate"] - whole["estimate"]).abs() < whole["sd"]).all()
    assert (found["missing_information"] > 0).all()
    assert all(len(each) for each in pooled.tables().values())
    assert "degrees of freedom" in pooled.summary()
