import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.methods.lowfr.fitting import QuadraticSampler
from lifecourse.methods.lowfr.monitoring import reported
from lifecourse.methods.lowfr.posterior import Posterior
from lifecourse.methods.lowfr.problem import build_problem
from lifecourse.settings import Settings

PATTERN = "{exposure}_t{time}"
MODEL = lc.LowFR("glucose ~ sex + age + bmi_z")


def assert_agree(ours, theirs):
    """Within Monte Carlo error."""
    error = np.sqrt(ours["sd"] ** 2 / ours["ess"] + theirs["sd"] ** 2 / theirs["ess"])
    assert ((ours["estimate"] - theirs["estimate"]).abs() < 5 * error).all()


def test_the_default_converges_and_recovers_the_truth(fit, simulation):
    checks = fit.diagnostics()
    assert fit.converged
    assert checks["r_hat"].max() <= 1.01
    assert checks[["ess_bulk", "ess_tail"]].min(axis=None) >= 400
    assert (fit.n_subjects, fit.factors, len(fit.exclusions())) == (230, 4, 0)
    effects, truth = fit.main_effects(per="unit"), simulation.slopes(fit.posterior.layout.centre)
    assert ((effects["estimate"] - truth.ravel()).abs() < 3.5 * effects["sd"]).all()
    assert np.corrcoef(effects["estimate"], truth.ravel())[0, 1] > 0.7
    covariates = fit.covariate_effects().set_index("term").loc[["sex[T.male]", "age", "bmi_z"]]
    assert ((covariates["estimate"] - [1.5, 0.4, 1.2]).abs() < 3 * covariates["sd"]).all()
    parameters = fit.parameters().set_index("parameter")["estimate"]
    assert parameters[["sigma", "phi"]].tolist() == pytest.approx([5.3, 0.4], rel=0.15)


def test_a_run_that_falls_short_is_still_judged_on_its_interactions(quick, simulation):
    fit = quick(MODEL, simulation.cohort, draws=20)
    assert fit.convergence.r_hat == pytest.approx(fit.diagnostics()["r_hat"].max())
    problem = build_problem(MODEL, simulation.cohort)
    settings = Settings(seed=1, chains=2, draws=20, tune=20, cores=1, progress=False)
    draws, _, judged = QuadraticSampler(problem).run(settings)
    names, _ = reported(Posterior.of(MODEL, problem.facts, draws))
    assert judged.shortfall > 1
    assert sum(name.startswith("interactions") for name in names) == 465
    assert judged.r_hat.size == len(names)


def test_a_large_cohort_gets_no_spurious_factor():
    cohort = lc.simulate.lowfr_scenario(1, subjects=100_000, seed=11).cohort
    assert build_problem(lc.LowFR("y ~ 1"), cohort).factors == 5


def test_tables_have_their_keys_and_columns(fit):
    keys = {
        "main_effects": (["exposure", "time"], 30),
        "interactions": (["exposure_1", "time_1", "exposure_2", "time_2"], 465),
        "cumulative_effects": (["exposure"], 10),
        "covariate_effects": (["term"], 4),
    }
    for name, (columns, rows) in keys.items():
        table = fit.table(name)
        expected = [*columns, "estimate", "sd", "lower", "upper", "ess", "r_hat"]
        assert (list(table.columns[: len(expected)]), len(table)) == (expected, rows)
    assert (fit.main_effects(level=0.5)["lower"] > fit.main_effects()["lower"]).all()
    assert fit.to_datatree().posterior["main_effects"].dims == ("chain", "draw", "exposure", "time")


def test_effects_scale_with_their_step(fit, table):
    cells, per_unit = table.filter(like="_t"), fit.main_effects(per="unit")["estimate"]
    np.testing.assert_allclose(fit.main_effects()["estimate"], per_unit * cells.std().to_numpy())
    ranges = (cells.quantile(0.75) - cells.quantile(0.25)).to_numpy()
    np.testing.assert_allclose(fit.main_effects(per="iqr")["estimate"], per_unit * ranges)
    sums = fit.main_effects().groupby("exposure", sort=False)["estimate"].sum()
    np.testing.assert_allclose(fit.cumulative_effects()["estimate"], sums)
    assert fit.contrast("mep")["estimate"][0] == pytest.approx(2 * sums["mep"])


@pytest.mark.parametrize(
    "model",
    [
        MODEL,
        lc.LowFR.published(MODEL.formula),
        lc.LowFR(MODEL.formula, standardize=False, noise_correlation="ar1", interaction_rank=2),
        lc.LowFR(MODEL.formula, time_splines=2),
        lc.QuadraticRegression(MODEL.formula),
        lc.QuadraticRegression(MODEL.formula, prior="correlated"),
    ],
)
def test_predictions_are_the_polynomial_in_the_tables(quick, table, model):
    fit, new = quick(model, table), table.dropna()[:5].drop(columns="glucose")
    x = new.filter(like="_t").to_numpy() - fit.posterior.layout.centre
    first, second = np.triu_indices(30)
    z = np.column_stack([np.ones(5), new["sex"] == "male", new["age"], new["bmi_z"]])
    expected = (
        z @ fit.covariate_effects()["estimate"] + x @ fit.main_effects(per="unit")["estimate"]
    )
    expected += (x[:, first] * x[:, second]) @ fit.interactions(per="unit")["estimate"]
    predicted = fit.predict(lc.Cohort.from_wide(new.iloc[:, ::-1], PATTERN, id="id"))
    np.testing.assert_allclose(predicted["estimate"], expected)
    assert predicted["id"].tolist() == new["id"].tolist()


@pytest.mark.parametrize(
    "model", [lc.LowFR("y ~ 1"), lc.LowFR.published("y ~ 1"), lc.QuadraticRegression("y ~ 1")]
)
@pytest.mark.parametrize("scenario", [2, 3])
def test_predictive_intervals_cover_new_subjects(quick, model, scenario):
    table = lc.simulate.lowfr_scenario(scenario, subjects=1500, exposures=6, seed=1).table
    table.loc[::3, table.columns.str.endswith("_t2")] = np.nan
    new = table[500:].reset_index()
    found = quick(model, table[:500]).predict(
        lc.Cohort.from_wide(new, PATTERN), noise=True, level=0.8
    )
    assert new["y"].between(found["lower"], found["upper"]).mean() == pytest.approx(0.8, abs=0.07)
    assert (new["y"] - found["estimate"]).var() < 0.6 * new["y"].var()


def test_a_subject_with_a_missed_visit_is_predicted_alone_as_in_company(fit, table):
    absent = table.index[table["mep_t3"].isna()][0]
    alone = table.loc[[absent], ~table.columns.str.endswith("_t3")]
    together = fit.predict(lc.Cohort.from_wide(table, PATTERN))["estimate"][absent]
    assert fit.predict(lc.Cohort.from_wide(alone, PATTERN))["estimate"][0] == pytest.approx(
        together
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(age=np.nan), "column 'age', row 0: the covariate is missing"),
        (lambda t: t.drop(columns=["bpa_t1", "bpa_t2", "bpa_t3"]), "no exposure 'bpa'"),
        (lambda t: t.assign(bpa_t4=1.0, mep_t4=1.0), "no times 4"),
    ],
)
def test_predict_refuses_what_the_fit_cannot_say(fit, table, change, message):
    with pytest.raises(lc.InputError, match=message):
        fit.predict(lc.Cohort.from_wide(change(table), PATTERN))


def test_predict_notices_a_forgotten_log(quick, table):
    raw = lc.Cohort.from_wide(table.assign(**np.exp(table.filter(like="_t"))), PATTERN)
    with pytest.raises(lc.InputError, match=r"log\(\) was applied"):
        quick(MODEL, raw.log()).predict(raw)


def test_one_seed_gives_the_same_draws_on_any_number_of_cores(quick, table):
    one, two = (quick(MODEL, table, chains=3, cores=cores) for cores in (1, 2))
    pd.testing.assert_frame_equal(one.interactions(), two.interactions(), check_exact=True)
    assert not one.main_effects().equals(quick(MODEL, table, chains=3, seed=2).main_effects())


def test_gaps_in_unused_columns_change_nothing(quick, table):
    untidy = table.assign(notes=["?", None] * 115)
    pd.testing.assert_frame_equal(
        quick(MODEL, untidy).main_effects(), quick(MODEL, table).main_effects()
    )


def test_units_origins_and_order_change_no_conclusion(quick, fit, table):
    cells = table.filter(like="_t")
    changed = table.assign(**cells * np.geomspace(1e-3, 1e4, 30) + 7, age=12 * table["age"])
    changed["glucose"] = 1000 * table["glucose"] - 5
    refit = quick(MODEL, changed.iloc[::-1, ::-1], draws=500, tune=100)
    theirs = fit.main_effects()
    ours = theirs[["exposure", "time"]].merge(refit.main_effects())
    assert_agree(ours.assign(estimate=ours["estimate"] / 1000, sd=ours["sd"] / 1000), theirs)


def test_a_short_run_says_it_has_not_converged(simulation):
    with pytest.warns(lc.ConvergenceWarning, match="NOT CONVERGED"):
        fit = MODEL.fit(simulation.cohort, seed=1, draws=20, tune=10, progress=False)
    assert not fit.converged
    assert "NOT CONVERGED" in str(fit)


def test_a_direct_effect_is_found(quick, table):
    table = table.dropna().reset_index(drop=True)
    table["glucose"] += 4 * table.filter(like="mehp").sum(axis=1)
    fit = quick(MODEL, table)
    assert fit.parameters().set_index("parameter")["estimate"]["direct_effects"] > 0.9
    assert fit.cumulative_effects(per="unit")["estimate"][6] == pytest.approx(12, abs=2.5)


@pytest.mark.parametrize("scenario", [1, 2, 3])
def test_scenarios_state_their_true_regression(scenario):
    simulation = lc.simulate.lowfr_scenario(scenario, subjects=40_000, exposures=3, times=2, seed=1)
    x, (first, second) = simulation.table.filter(like="_t").to_numpy(), np.triu_indices(6)
    design = np.column_stack([np.ones(len(x)), x, x[:, first] * x[:, second]])
    truth = np.append(simulation.alpha, simulation.gamma[first, second] * (2 - (first == second)))
    np.testing.assert_allclose(
        np.linalg.lstsq(design, simulation.table["y"])[0][1:], truth, atol=0.07
    )
