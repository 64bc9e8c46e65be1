"""A pooled fit is the model's own result, with the imputations' spread in it."""

import pickle
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from every_model import ANALYSES, SECRET
from scipy import stats

import lifecourse as lc
from lifecourse.cli.main import main
from lifecourse.regression.pooling import pool_p_values, rubin

QUIET = {"seed": 1, "cores": 1, "progress": False}
EXPOSURES = ["x1", "x2", "x3"]
MODEL = lc.WQS("y ~ sex + age", EXPOSURES, permutations=39, resamples=20)


@pytest.fixture(scope="module")
def whole():
    return lc.simulate.mixture(subjects=200, exposures=3, seed=1).table


@pytest.fixture(scope="module")
def gappy(whole):
    return whole.assign(age=whole["age"].mask(whole.index % 4 == 0))


@pytest.fixture(scope="module")
def own(whole, gappy):
    rng = np.random.default_rng(0)
    return [
        gappy.fillna({"age": whole["age"].sample(frac=1, random_state=rng).reset_index(drop=True)})
        for _ in range(4)
    ]


def test_rubins_rules_by_hand():
    estimate, sd, df, _, information = rubin(np.array([1.0, 2, 3]), np.full(3, 2.0), 20)
    share = (4 / 3) / (4 + 4 / 3)
    old, observed = 2 / share**2, 21 / 23 * 20 * (1 - share)
    assert (estimate, sd**2, df) == pytest.approx((2, 16 / 3, old * observed / (old + observed)))
    assert information == pytest.approx(1 - 3 / 4 * (df + 1) / (df + 3) * 23 / 21)
    assert pool_p_values(np.full(5, 0.03)) == pytest.approx(0.03)
    assert pool_p_values(np.array([0.001, 0.03, 0.3])) > 0.1


def test_own_imputations_are_pooled_by_rubins_rules_in_any_form(gappy, own):
    each = [MODEL.fit(table, **QUIET).covariate_effects(level=0.9) for table in own]
    estimates, sds = (np.array([table[name] for table in each]) for name in ("estimate", "sd"))
    expected = rubin(estimates, sds, 200 - 5)
    table = lc.fit_imputed(MODEL, gappy, own, **QUIET).covariate_effects(level=0.9)
    upper = expected.estimate + stats.t.ppf(0.95, expected.df) * expected.sd
    assert table["upper"].to_numpy() == pytest.approx(upper)
    assert table["missing_information"].idxmax() in (0, 2)

    stacked = pd.concat(
        [t.assign(**{".imp": k, ".id": t.index}) for k, t in enumerate([gappy, *own])]
    )
    for data in (stacked, stacked[stacked[".imp"] > 0].sort_values(".id", kind="stable")):
        again = lc.fit_imputed(MODEL, data, ".imp", **QUIET).covariate_effects(level=0.9)
        pd.testing.assert_frame_equal(again, table)


def test_own_tables_are_prepared_as_the_cohort_was(gappy, own):
    def cohort(table):
        table = table.assign(id=table.index, **np.exp(table[EXPOSURES]))
        return table, lc.Cohort.from_table(table, EXPOSURES, id="id").log()

    model, tables, cohorts = lc.ExposureRegression("y ~ age"), *zip(*map(cohort, own), strict=True)
    only_subjects = [table[["id", "age"]][::-1] for table in tables]
    expected, *others = (
        lc.fit_imputed(model, cohort(gappy)[1], each, **QUIET).effects(per="doubling")
        for each in (cohorts, tables, only_subjects)
    )
    for table in others:
        pd.testing.assert_frame_equal(table, expected)


def test_a_surveys_degrees_of_freedom_bound_the_pooled_ones(gappy):
    table = gappy.assign(psu=gappy.index % 7, died=gappy["y"] > 0, years=gappy["x3"].rank())
    model = lc.ExposureRegression("Surv(years, died) ~ age", ["x1"], psu="psu")
    fit = lc.fit_imputed(model, table, 4, **QUIET)
    (row,) = fit.effects().itertuples()
    assert (row.upper - row.estimate) / row.sd > stats.t.ppf(0.975, 6 * 7 / 9)
    assert row.ratio_upper == pytest.approx(np.exp(row.upper))
    assert "the Nelson-Aalen cumulative hazard, the exposures and the design" in fit.methods()


def test_a_calibrated_test_agrees_with_its_pooled_interval(gappy):
    fit = lc.fit_imputed(MODEL, gappy, 5, **QUIET)
    effect, each = fit.mixture_effect(), pd.concat(one.mixture_effect() for one in fit.members)
    assert (effect["sd"] > each.groupby("direction")["sd"].mean()[effect["direction"]].array).all()
    assert (effect["p_value"][0] <= 0.05) == (effect["lower"][0] > 0)
    assert effect["missing_information"].between(0.001, 0.9).all()
    assert fit.weights().groupby("direction")["estimate"].sum().to_numpy() == pytest.approx(1)
    assert "Of the subjects analysed, 50 (25.0%) lacked a covariate: age for 50." in fit.methods()


def test_complete_data_give_the_plain_fit(whole):
    fit, plain = lc.fit_imputed(MODEL, whole, **QUIET), MODEL.fit(whole, **QUIET)
    for name, table in plain.tables().items():
        pd.testing.assert_frame_equal(fit.table(name)[list(table)], table, check_flags=False)
    assert not fit.mixture_effect()["missing_information"].any()
    assert "none was imputed" in fit.summary()


def test_rows_are_left_out_for_their_own_reasons_and_subsets_are_not_imputed(gappy):
    table = gappy.assign(x1=gappy["x1"].mask(gappy.index < 8))
    assert lc.fit_imputed(MODEL, table, 2, **QUIET).facts["exclusions"] == {"missing x1": 8}
    model = lc.ExposureRegression("y ~ sex + age", EXPOSURES, subset=["age > -99"])
    counts = lc.fit_imputed(model, gappy, 2, **QUIET).exclusions()
    assert counts.to_numpy().tolist() == [["cannot tell if age > -99, as age is missing", 50]]


def with_covariate(name):
    """That model's small analysis, adjusted for a covariate with gaps."""
    analysis, rng = ANALYSES[name], np.random.default_rng(77)
    model, table = analysis.model, analysis.table
    table = table.assign(smoker=rng.choice(["no", "yes", None], len(table), p=[0.5, 0.3, 0.2]))
    option = next(each for each in ("formula", "mean", "latent") if hasattr(model, each))
    return replace(model, **{option: f"{getattr(model, option)} + smoker"}), analysis.data(table)


@pytest.mark.parametrize("name", ANALYSES)
def test_every_model_pools_its_tables_and_is_saved_whole(name, tmp_path):
    model, data = with_covariate(name)
    with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
        fit = lc.fit_imputed(model, data, 2, **ANALYSES[name].brief)
    tables, first = fit.tables(), fit.members[0]
    assert isinstance(fit, type(first))
    assert not any("smoker" in reason for reason in fit.exclusions()["reason"])
    for key, table in tables.items():
        assert "missing_information" in table or not {"estimate", "sd", "lower"} <= set(table), key
        assert set(first.table(key)) <= set(table)
    main = [each.table(model.DECLARED.main_table) for each in (fit, *fit.members)]
    assert main[0]["estimate"].sum() == pytest.approx(
        sum(t["estimate"].sum() for t in main[1:]) / 2
    )
    fit.save(tmp_path / "fit.nc")
    assert SECRET.encode() not in (tmp_path / "fit.nc").read_bytes()
    opened = lc.load(tmp_path / "fit.nc")
    assert (opened.summary(), opened.methods()) == (fit.summary(), fit.methods())
    assert "chained equations" in fit.methods()
    assert pickle.loads(pickle.dumps(fit)).seed == 1


def test_maximum_likelihood_covariance_regression_takes_rubins_rules():
    model, data = with_covariate("covreg")
    fit = lc.fit_imputed(replace(model, method="ml"), data, 2, **QUIET)
    each = [member.mean_effects() for member in fit.members]
    between = 1.5 * np.var([table["estimate"] for table in each], axis=0, ddof=1)
    within = np.mean([table["sd"] ** 2 for table in each], axis=0)
    assert fit.mean_effects()["sd"].to_numpy() == pytest.approx(np.sqrt(within + between))
    assert (fit.variances()["lower"] > 0).all()
    assert "Rubin's rules" in fit.summary()


def test_a_sampled_models_intervals_are_those_of_all_its_draws():
    model, data = with_covariate("latent-trait")
    with pytest.warns(lc.ConvergenceWarning, match="worst of 3 imputations"):
        fit = lc.fit_imputed(model, data, 3, chains=2, draws=60, tune=40, **QUIET)
    draws = fit.to_datatree().posterior["latent_effects"]
    table = fit.latent_effects(level=0.8)
    assert draws.sizes["chain"] == 6
    assert table["upper"].to_numpy() == pytest.approx(draws.quantile(0.9, ["chain", "draw"]).values)


def test_the_command_gives_the_librarys_tables(gappy, own, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    gappy.to_csv("a.csv", index=False)
    pd.concat(t.assign(m=k) for k, t in enumerate(own, 1)).to_csv("b.csv", index=False)
    words = ["--formula", "y ~ sex + age", "--exposures", *EXPOSURES, "--permutations", "39"]
    words += ["--resamples", "20", "--seed", "1", "--cores", "1", "--subject-index"]
    for data, flag, imputations in (("a.csv", "3", 3), ("b.csv", "m", own)):
        assert main(["wqs", data, *words, "--impute", flag]) == 0
        expected = lc.fit_imputed(MODEL, gappy, imputations, **QUIET).mixture_effect()
        written = pd.read_csv("results/mixture_effect.csv")
        pd.testing.assert_frame_equal(written, expected, check_dtype=False)
    assert len(pd.read_csv("results/subject_index.csv")) == 200
    assert "imputed 4 times beforehand" in Path("results/report.html").read_text("utf-8")
    assert main(["run", "results/analysis.toml"]) == 0
    assert main(["wqs", "a.csv", *words, "--auxiliary", "x1"]) == 2
    assert "--auxiliary has no effect without --impute" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({}, {"imputations": 1}, "a number from 2 up"),
        ({}, {"imputations": "sex"}, "must number two or more imputations"),
        ({"imp": 0}, {"imputations": "imp"}, r"has 0 besides 0\.$"),
        ({}, {"imputations": []}, "at least two"),
        ({}, {"auxiliary": ["age"]}, "in the model already"),
        ({}, {"auxiliary": ["agee"]}, "Did you mean 'age'"),
        ({}, {"chains": 2}, "no option 'chains'"),
        ({"age": lambda t: t["age"].where(t.index < 8)}, {}, "a value for only 6"),
        ({"age": lambda t: t["age"].astype(object).mask(t.index == 5, "old")}, {}, "row 5: 'old'"),
    ],
)
def test_bad_input_is_named(gappy, change, arguments, message):
    with pytest.raises(lc.InputError, match=message):
        lc.fit_imputed(MODEL, gappy.assign(**change), **arguments, **QUIET)
