"""The jobs, for counts, survival, weights, PSUs and subsets."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli.main import main
from lifecourse.jobs.cross_validation import Folded
from lifecourse.jobs.scores import Forecast, _brier
from lifecourse.regression.baseline import Baseline, times_at_risk
from lifecourse.regression.cox import FollowUp
from lifecourse.regression.families import FAMILIES, Response

QUIET = {"seed": 1, "cores": 1, "progress": False}
DESIGN = {"case_weights": "weight", "strata": "stratum", "psu": "psu", "subset": ["age > 25"]}
SURVIVAL, COUNT = "Surv(years, died) ~ age", "visits ~ age + offset(log(years))"


def regression(formula, exposures=("x1", "x2"), **options):
    return lc.ExposureRegression(formula, exposures, mutual=len(exposures) > 1, **options)


@pytest.fixture(scope="module")
def adults():
    rng, n = np.random.default_rng(0), 600
    table = pd.DataFrame({"x1": rng.normal(size=n), "x2": rng.normal(size=n)})
    waits, ends = rng.exponential(np.exp(-0.8 * table["x1"])), rng.uniform(0.2, 3, n)
    table = table.assign(age=rng.uniform(20, 70, n), years=np.minimum(waits, ends))
    return table.assign(
        died=(waits < ends) * 1,
        noise=rng.integers(2, size=n),
        entry=rng.uniform(0, 0.5, n),
        exit=lambda made: made["entry"] + made["years"],
        visits=rng.poisson(3 * table["years"] * np.exp(0.4 * table["x1"])),
        y=table["x1"] + rng.normal(size=n),
        weight=rng.uniform(1, 9, n),
        stratum=np.arange(n) % 6,
        psu=np.arange(n) % 24,
    )


def test_survival_scores_by_hand():
    exit, events = np.array([1.0, 2, 3, 4]), np.array([1.0, 0, 1, 0])
    response = Response(FAMILIES["survival"], events, np.ones(4), None, FollowUp(None, exit))
    rates, ends = np.array([0.3, 0.4, 0.2, 0.1]), np.array([1.5, 3])
    survival = np.exp(-np.outer(rates, ends))
    hazards = Forecast.of(survival, ends, response)
    assert hazards.log_density() == pytest.approx(events * np.log(rates) - rates * exit.clip(0, 3))
    assert hazards.concordance() == pytest.approx(3 / 4)
    alive, weights = np.array([[0, 1, 1, 1], [0, 0, 0, 1]]), [[1, 1, 1, 1], [1, 0, 1.5, 1.5]]
    expected = (weights * (alive - survival.T) ** 2).mean(axis=0)
    assert _brier(hazards, response)[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize("formula", [SURVIVAL, "Surv(entry, exit, died) ~ age", COUNT])
def test_the_real_exposure_predicts_better(adults, formula):
    fits = {name: regression(formula, [name]).fit(adults) for name in ("x2", "x1")}
    ranked = lc.compare(fits, adults, folds=3, **QUIET)
    assert ranked["model"][0] == "x1"
    assert abs(ranked["difference"][1]) > 2 * ranked["difference_se"][1]
    useless, useful = (lc.cross_validate(fit.model, adults, 3, **QUIET) for fit in fits.values())
    if formula == COUNT:
        assert useful["deviance"].mean() == pytest.approx(1, abs=0.2)
    else:
        assert useless["concordance"].mean() < 0.55 < 0.65 < useful["concordance"].mean()


def test_folds_keep_psus_whole_and_scores_are_weighted(adults):
    model, inside = regression("y ~ age", **DESIGN), adults[adults["age"] > 25]
    folds = Folded.of(model, adults, 4, None, 1).folds
    assert (pd.Series(folds).groupby(inside["psu"].to_numpy()).nunique() == 1).all()
    held = inside[folds == 0]
    errors = model.fit(inside[folds != 0]).predict(held)["estimate"] - held["y"].array
    table = lc.cross_validate(model, adults, 4, **QUIET)
    assert table["mse"][0] == pytest.approx(np.average(errors**2, weights=held["weight"]))
    assert table["n"].sum() == len(inside)
    fits = [model.fit(adults), regression("y ~ 1", subset=DESIGN["subset"]).fit(adults)]
    with pytest.raises(lc.InputError, match="differ in their outcomes, weights or subjects"):
        lc.compare(fits, adults)


def test_a_scan_replaces_the_event_or_the_whole_survival_outcome(adults):
    outcomes = ["noise", "Surv(entry, exit, died)"]
    scan = lc.scan_outcomes(regression(SURVIVAL, **DESIGN), adults, outcomes, **QUIET)
    alone = regression(f"{outcomes[1]} ~ age", **DESIGN).fit(adults).effects()
    assert scan["ratio"][2:].tolist() == pytest.approx(alone["ratio"].tolist())
    assert scan["p_value"][2:].tolist() == pytest.approx(alone["p_value"].tolist())
    assert scan["discovery"][2]
    assert lc.plot(scan).axes


def test_sensitivity_varies_the_subset_and_draws_ratios(adults):
    grid = {"subset": [[], ["age > 60", "x2 %in% c(1, 2) | x1 < 9"]]}
    table = lc.sensitivity(regression(COUNT), adults, grid, **QUIET)
    assert table["n"].unique().tolist() == [600, (adults["age"] > 60).sum()]
    assert lc.plot(table).axes[0].get_xscale() == "log"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (SURVIVAL, {"outcome": "died", "time": "years", "prevalence": 0.4}),
        (COUNT, {"outcome": "visits", "offset": "years", "rate": 2}),
        ("y ~ age", {"cluster": "psu", "cluster_sd": 0.5}),
    ],
)
def test_a_planned_study_has_the_effect_asked_for(adults, formula, options):
    planned = partial(lc.simulate.planned_study, adults, {"x1": 0.3}, 3000, **options)

    def score(fit, _):
        return {"slope": fit.effects()["estimate"][0]}

    study = lc.simulation_study(regression(formula, **DESIGN), planned, 3, score=score, **QUIET)
    assert study["estimate"][0] == pytest.approx(0.3, abs=0.05)


def test_the_command_plans_a_survival_study(adults, tmp_path):
    adults.to_csv(tmp_path / "a.csv", index=False)
    words = [
        "simulation-study",
        "exposure-regression",
        str(tmp_path / "a.csv"),
        "--exposures",
        "x1",
    ]
    words += [
        "--formula",
        SURVIVAL,
        "--effects",
        "x1=0.6",
        "--set",
        "prevalence=0.3",
        "--seed",
        "1",
    ]
    assert main([*words, "--replicates", "3", "--cores", "1", "--out", str(tmp_path / "r")]) == 0
    assert pd.read_csv(tmp_path / "r/study.csv")["estimate"].tolist() == [1]


def test_survival_is_scored_at_times_that_every_folds_baseline_reaches(adults):
    folded = Folded.of(regression(SURVIVAL), adults.assign(died=adults.index % 20 > 0), 5, None, 1)
    for fold in range(5):
        kept = folded.seen.response.take(folded.folds != fold)
        assert folded.times[-1] <= Baseline.learn(*times_at_risk(kept)).edges[-1]


def test_a_comparison_in_which_every_fit_fails_a_fold_says_why(adults):
    table = adults.assign(race=["c", "a", *["a", "b"] * 299])
    fits = [regression("y ~ race", [name]).fit(table) for name in ("x1", "x2")]
    with pytest.raises(lc.InputError, match=r"No fit could be scored.*level 'c'"):
        lc.compare(fits, table, folds=3, **QUIET)
