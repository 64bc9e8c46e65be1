"""What every model promises."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from every_model import ANALYSES, SECRET, fitted

import lifecourse as lc
from lifecourse.catalog import MODELS
from lifecourse.cli.commands import COMMANDS
from lifecourse.model import MixtureRegression, SampledModel
from lifecourse.results.estimates import key_columns
from lifecourse.sampling import checkpoint

pytestmark = pytest.mark.filterwarnings("ignore::lifecourse.ConvergenceWarning")
every_model = pytest.mark.parametrize("name", MODELS)
every_sampler = pytest.mark.parametrize(
    "name", [name for name in MODELS if issubclass(MODELS[name], SampledModel)]
)

SAVED = Path(__file__).parents[1] / "results/saved"
FIXED_KEYS = {
    "lowfr": {
        "main_effects": ["exposure", "time"],
        "interactions": ["exposure_1", "time_1", "exposure_2", "time_2"],
        "cumulative_effects": ["exposure"],
        "covariate_effects": ["term"],
        "parameters": ["parameter"],
    },
    "basofr": {"curve": ["exposure", "time"], "windows": ["exposure", "start", "end"]},
    "wqs": {"weights": ["direction", "exposure"], "mixture_effect": ["direction"]},
    "exposure-regression": {"effects": ["exposure", "time"], "covariate_effects": ["term"]},
    "qgcomp": {
        "mixture_effect": ["term"],
        "weights": ["direction", "exposure"],
        "dose_response": ["quantile"],
    },
    "bkmr": {
        "overall_effect": ["quantile"],
        "exposure_effects": ["exposure", "others_at"],
        "dose_response": ["exposure", "value"],
        "covariate_effects": ["term"],
    },
    "reverse-dlm": {"curve": ["exposure", "time"], "windows": ["exposure", "start", "end"]},
    "lagged-wqs": {
        "curve": ["direction", "time"],
        "windows": ["direction", "start", "end"],
        "weights": ["direction", "exposure", "time"],
    },
    "covreg": {
        "means": ["sex", "age_group", "outcome"],
        "correlations": ["outcome_1", "outcome_2"],
    },
    "latent-trait": {
        "latent_effects": ["term"],
        "loadings": ["phenotype"],
        "direct_effects": ["phenotype", "term"],
    },
}
FIXED_KEYS["quadratic"] = FIXED_KEYS["lowfr"]
GENERATORS = {
    "lowfr": (partial(lc.simulate.lowfr_scenario, 1), {"formula": "y ~ 1"}),
    "wqs": (partial(lc.simulate.mixture, subjects=200, exposures=4), {}),
    "lagged-wqs": (lc.simulate.lagged_mixture, {"formula": "y ~ sex + iq + ses"}),
    "covreg": (
        partial(lc.simulate.heterogeneous_groups, 600),
        {
            "outcomes": ["log(acr)", "dbp", "log(glucose)"],
            "mean": "sex + age_group + region",
            "covariance": None,
            "tempering": "never",
        },
    ),
    "latent-trait": (partial(lc.simulate.families, 40, visits=2), {"direct": "sex"}),
}


def main_table(fit):
    return fit.table(fit.model.DECLARED.main_table)


def assert_same_tables(first, second):
    for name, table in first.tables().items():
        pd.testing.assert_frame_equal(second.table(name), table, check_exact=True)


def assert_alike(first, second, scale=1.0):
    """Within Monte Carlo error, which is a small part of the SD."""
    both = main_table(first).merge(main_table(second), on=key_columns(main_table(first)))
    assert len(both) == len(main_table(first))
    gaps = (both["estimate_y"] / scale - both["estimate_x"]) / both["sd_x"]
    assert gaps.abs().max() < 0.6


@every_model
def test_the_seed_decides_and_the_cores_do_not(name):
    analysis, fit = ANALYSES[name], fitted(name)
    assert_same_tables(fit, analysis.fit(cores=2))
    other = analysis.fit(seed=2)
    random = name == "wqs" or not isinstance(fit.model, MixtureRegression)
    assert (fit.seed, other.seed) == ((1, 2) if random else (None, None))
    assert main_table(other).equals(main_table(fit)) != random


@every_model
def test_units_and_origins_change_nothing(name):
    analysis = ANALYSES[name]
    table = analysis.table
    changed = table.assign(
        **{analysis.outcome: 1000 * table[analysis.outcome] - 50},
        **table.filter(regex=r"_t\d|^x\d") * 0.01 + 7,
    )
    assert_alike(fitted(name), analysis.fit(changed), 1000 if analysis.per_outcome else 1)


@every_model
def test_a_curve_in_a_covariate_far_from_zero_is_adjusted_for_in_full(name):
    analysis, rng = ANALYSES[name], np.random.default_rng(0)
    table, outcome = analysis.table, analysis.table[analysis.outcome]
    exposure = table.filter(regex=r"_t\d|^x\d|^hdl$|^dbp$").sum(axis=1).rank(pct=True)
    since = rng.choice([-4, 4], len(table)) * (exposure + rng.random(len(table)))
    table = table.assign(**{analysis.outcome: outcome + outcome.std() * since**2 / 8})
    option = {"covreg": "mean", "latent-trait": "direct"}.get(name, "formula")
    formula = "sex" if option != "formula" else analysis.model.formula
    model = replace(analysis.model, **{option: f"{formula} + year + I(year^2)"})
    centred, calendar = (
        replace(analysis, model=model).fit(table.assign(year=origin + since))
        for origin in (0, 2010)
    )
    if name == "covreg":  # whose groups are named by their years
        found, expected = (
            main_table(fit)[["estimate", "sd"]].mean() for fit in (calendar, centred)
        )
        assert found["estimate"] == pytest.approx(expected["estimate"], abs=0.2 * expected["sd"])
    else:
        assert_alike(centred, calendar)


@every_model
def test_the_order_of_rows_and_columns_changes_nothing(name):
    shuffled = ANALYSES[name].table.sample(frac=1, random_state=0).iloc[:, ::-1]
    assert_alike(fitted(name), ANALYSES[name].fit(shuffled))


@every_model
def test_tables_have_the_same_columns(name):
    fit = fitted(name)
    sampled = {"ess", "r_hat"} if isinstance(fit.model, SampledModel) else set()
    for table_name, keys in FIXED_KEYS[name].items():
        table = fit.table(table_name)
        assert set(keys) <= set(key_columns(table))
        assert {"estimate", "sd", "lower", "upper"} | sampled <= set(table)
        assert table.attrs["about"]
    wide, narrow = main_table(fit), fit.table(fit.model.DECLARED.main_table, level=0.5)
    assert (
        ((narrow["upper"] - narrow["lower"]) / (wide["upper"] - wide["lower"])).dropna().lt(1).all()
    )
    assert list(fit.exclusions())[:2] == ["reason", "n"]


@every_model
def test_predictions_follow_the_input_and_need_no_outcome(name):
    analysis, fit = ANALYSES[name], fitted(name)
    table = analysis.table.drop(columns=analysis.outcome)
    whole = fit.predict(analysis.data(table))["estimate"].to_numpy().reshape(len(table), -1)
    for rows in ([9, 2, 30], [5]):
        found = fit.predict(analysis.data(table.iloc[rows]))["estimate"]
        np.testing.assert_allclose(found, whole[rows].ravel(), rtol=1e-6)


@every_model
def test_gaps_are_counted_and_an_absent_column_is_named(name):
    analysis = ANALYSES[name]
    with pytest.raises(lc.InputError, match=f"no column '{analysis.outcome}'"):
        analysis.fit(analysis.table.drop(columns=analysis.outcome))
    gaps = analysis.table.copy()
    gaps.loc[
        :2,
        analysis.model.columns()[0]
        if name not in ("covreg", "latent-trait")
        else ["sex", "age"][name != "covreg"],
    ] = None
    assert analysis.fit(gaps).exclusions()["n"].sum() > 0


def test_saved_fits_open_in_a_new_process_and_hold_no_participant(tmp_path):
    for name, analysis in ANALYSES.items():
        fitted(name).save(tmp_path / f"{name}.nc")
        pd.to_pickle(analysis.data(), tmp_path / f"{name}.data")
        assert SECRET.encode() not in (tmp_path / f"{name}.nc").read_bytes()
        held = [
            *fitted(name).arrays.values(),
            *(draws[0, 0] for draws in getattr(fitted(name), "draws", {}).values()),
        ]
        assert not any(len(analysis.table) in np.shape(array) for array in held)
    script = (
        "import sys, pandas as pd, lifecourse as lc\n"
        "for name in sys.argv[1:]:\n"
        "    fit, data = lc.load(name + '.nc'), pd.read_pickle(name + '.data')\n"
        "    pd.to_pickle((fit.model, str(fit), fit.tables(), fit.predict(data)), name)"
    )
    subprocess.run([sys.executable, "-c", script, *ANALYSES], cwd=tmp_path, check=True)
    for name, analysis in ANALYSES.items():
        (model, summary, tables, predicted), fit = pd.read_pickle(tmp_path / name), fitted(name)
        assert (model, summary, list(tables)) == (analysis.model, str(fit), fit.table_names())
        for table_name, table in tables.items():
            pd.testing.assert_frame_equal(table, fit.table(table_name))
        pd.testing.assert_frame_equal(predicted, fit.predict(analysis.data()))


@pytest.mark.parametrize("name", [name for name in MODELS if (SAVED / f"{name}-2.csv").exists()])
def test_a_fit_saved_in_format_2_opens_whole(name):
    fit = lc.load(SAVED / f"{name}-2.nc")
    expected = json.loads((SAVED / "estimates-2.json").read_text())[name]
    new = ANALYSES[name].data(lc.read_table(SAVED / f"{name}-2.csv"))
    for table, estimates in expected.items():
        found = fit.predict(new) if table == "predict" else fit.table(table)
        np.testing.assert_allclose(found["estimate"][: len(estimates)], estimates, 1e-5, 1e-9)
    assert fit.summary()


@every_sampler
def test_a_checkpoint_resumes_to_the_same_draws(name, tmp_path, monkeypatch):
    offer, saves = checkpoint.Checkpoint.offer, []

    def die_after_some(self, team):
        offer(self, team)
        saves.append(team.done)
        if len(saves) == 4:
            raise SystemExit

    monkeypatch.setattr(checkpoint, "INTERVAL", 0.0)
    monkeypatch.setattr(checkpoint.Checkpoint, "offer", die_after_some)
    with pytest.raises(SystemExit):
        ANALYSES[name].fit(checkpoint=tmp_path / "chains")
    assert_same_tables(fitted(name), ANALYSES[name].fit(checkpoint=tmp_path / "chains"))
    assert saves == sorted(set(saves))
    assert fitted(name).to_datatree()["posterior"].sizes["chain"] == 2


@every_model
def test_cross_validation_and_sensitivity_run(name):
    analysis = ANALYSES[name]
    folds = lc.cross_validate(analysis.model, analysis.data(), 2, **analysis.brief)
    assert (folds["failure"].tolist(), folds["n"].sum()) == (["", ""], len(analysis.table))
    assert (folds["mse"] > 0).all()
    grid = lc.sensitivity(
        analysis.model, analysis.data(), {"step": {"none": None}}, **analysis.brief
    )
    assert len(grid) == len(main_table(fitted(name)))
    assert lc.plot(grid).axes


@pytest.mark.parametrize("name", GENERATORS)
def test_a_study_scores_each_generators_truth(name):
    analysis = ANALYSES[name]
    model = replace(analysis.model, **GENERATORS[name][1])
    study = lc.simulation_study(model, GENERATORS[name][0], 2, **analysis.brief)
    coverage = study[(study["measure"] == "coverage") & (study["quantity"] == "all")]
    assert model.DECLARED.main_table in set(coverage["table"])
    assert coverage["estimate"].mean() > 0.6
    assert lc.plot(study).axes


@every_model
def test_a_notebook_and_the_command_know_it(name):
    fit = fitted(name)
    assert "<li>" in fit._repr_html_()
    assert SECRET not in fit._repr_html_() + str(fit)
    flags = COMMANDS[name][1]().options()
    assert set(vars(fit.model)) <= set(flags)
    assert callable(MODELS[name].published)
