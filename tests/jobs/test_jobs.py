from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli.main import main
from lifecourse.jobs import cross_validation, study
from lifecourse.tables import info

pytestmark = pytest.mark.filterwarnings("ignore::lifecourse.ConvergenceWarning")

PATTERN = "{exposure}_t{time}"
BRIEF = {"seed": 1, "chains": 2, "draws": 100, "tune": 30, "cores": 1, "progress": False}
FLAGS = [word for name in list(BRIEF)[:-1] for word in (f"--{name}", str(BRIEF[name]))]
MODEL = lc.BASOFR("y ~ 1")


@pytest.fixture(scope="module")
def births():
    table = lc.simulate.exposure_histories(
        "window", 200, times=10, exposures=2, snr=1, spans=True, seed=1
    ).table
    noise = np.random.default_rng(0).normal(size=(200, 4))
    return table.assign(site=table["id"] % 8, **{f"met {j}": noise[:, j] for j in range(4)})


@pytest.fixture(scope="module")
def cohort(births):
    return lc.Cohort.from_wide(births, PATTERN, id="id")


def test_each_fold_is_predicted_by_a_fit_that_never_saw_it(cohort, births, monkeypatch):
    fits, fit_quietly = [], cross_validation.fit_quietly

    def watch(model, data, settings):
        fits.append((fit_quietly(model, data, settings), data))
        return fits[-1][0]

    monkeypatch.setattr(cross_validation, "fit_quietly", watch)
    folds = lc.cross_validate(MODEL, cohort, 4, cluster="site", **BRIEF)
    assert (folds["fold"].tolist(), folds["n"].sum()) == ([1, 2, 3, 4], 200)
    for (fit, seen), row in zip(fits, folds.itertuples(), strict=True):
        held = ~births["site"].isin(seen.subjects.frame["site"]).to_numpy()
        predicted = fit.predict(fit.within_reach(cohort.take(held)))["estimate"].to_numpy()
        assert (held.sum(), fit.n_subjects) == (row.n, 200 - row.n)
        assert row.mse == pytest.approx(np.mean((predicted - births["y"][held]) ** 2))


def test_a_failed_fold_is_a_row_with_its_reason(births):
    rare = lc.Cohort.from_wide(births.assign(kind=["rare"] + ["a", "b"] * 99 + ["a"]), PATTERN)
    with pytest.warns(lc.ConvergenceWarning, match="3 fits: 1 failed"):
        folds = lc.cross_validate(lc.BASOFR("y ~ kind"), rare, 3, **BRIEF)
    assert (
        folds["failure"].str.contains("never saw the level 'rare'").tolist()
        == folds["mse"].isna().tolist()
    )
    with pytest.raises(lc.InputError, match="no column 'age'"):
        lc.cross_validate(lc.BASOFR("y ~ age"), rare, 3, **BRIEF)


@pytest.mark.parametrize("family", ["gaussian", "student", "binary"])
def test_psis_agrees_with_refitting(quick, table, family):
    table["y"] = table["glucose"] > 90 if family == "binary" else table["glucose"]
    cohort = lc.Cohort.from_wide(table, PATTERN)
    cohorts = [cohort.select("mehp"), cohort.select(["mbp", "mep"])]
    model = lc.QuadraticRegression("y ~ 1", family=family, interaction_rank=0)
    fits = {
        name: quick(model, each, draws=300)
        for name, each in zip(("inert", "active"), cohorts, strict=True)
    }
    loo, folds = lc.compare(fits, cohorts), lc.compare(fits, cohorts, method="cv", **BRIEF)
    assert loo["model"].tolist() == folds["model"].tolist() == ["active", "inert"]
    assert loo["elpd"].tolist() == pytest.approx(folds["elpd"].tolist(), abs=4)
    assert loo["difference_se"][1] == pytest.approx(folds["difference_se"][1], rel=0.2)
    assert loo.loc[0, ["difference", "difference_se"]].tolist() == [0, 0]


def test_only_fits_to_the_same_outcomes_are_compared(quick, cohort):
    fit = quick(MODEL, cohort)
    with pytest.raises(lc.InputError, match="differ in their outcomes, weights or subjects"):
        lc.compare([fit, quick(lc.BASOFR("I(2 * y) ~ 1"), cohort)], cohort)
    with pytest.raises(lc.InputError, match="Pass the data that it was fitted to"):
        lc.compare([fit, fit], cohort.take(np.arange(200) < 150))


def test_a_scan_finds_the_one_real_outcome(births, tmp_path):
    table = births.assign(**{"met 9": births["y"], "met 5": 1.0})
    cohort = lc.Cohort.from_wide(table, PATTERN, id="id").select("pm25")
    scan = lc.scan_outcomes(lc.BASOFR("I(10 * y) ~ 1"), cohort, "met *", **BRIEF).set_index(
        "outcome"
    )
    assert scan.index[scan["discovery"]].tolist() == ["met 9"]
    assert scan["estimate"]["met 9"] < -1
    assert "constant" in scan["failure"]["met 5"]
    assert scan["q_value"]["met 9"] == pytest.approx(5 * scan["p_value"]["met 9"])
    alone = lc.scan_outcomes(lc.BASOFR("I(10 * y) ~ 1"), cohort, ["met 2"], **BRIEF)
    assert alone["estimate"].item() == scan["estimate"]["met 2"]
    lc.report(alone, tmp_path / "report.html")
    assert "<img" in (tmp_path / "report.html").read_text()


def test_too_few_permutations_hide_no_strong_outcome():
    table = lc.simulate.mixture(subjects=100, exposures=3, seed=1).table
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 4))).add_prefix("y")
    table = table.join(noise).assign(y=noise["y0"] + 3 * table["x1"] / table["x1"].std())
    model = lc.WQS("y ~ 1", ["x1", "x2", "x3"], permutations=19)
    scan = lc.scan_outcomes(model, table, ["y", "y1", "y2", "y3"], seed=1, cores=1, progress=False)
    assert scan["outcome"][scan["discovery"]].tolist() == ["y"]
    assert "the test was repeated with" in info(scan).narrative.methods


def test_subjects_that_psis_cannot_score_are_refitted(quick, births):
    table = births.head(60).assign(z=np.linspace(-1, 1, 60))
    table.loc[0, ["z", "y"]] = 30, 20 * table["y"].std()
    cohort = lc.Cohort.from_wide(table, PATTERN).select("pm25")
    fits = {terms: quick(lc.BASOFR(f"y ~ {terms}"), cohort, draws=300) for terms in "z1"}
    auto, psis = (
        lc.compare(fits, cohort, method=method, seed=1, cores=1, progress=False)
        for method in ("auto", "loo")
    )
    # The slope on z is one subject's doing, and so fails to predict that subject.
    assert "PSIS is unreliable" in info(psis).narrative.findings[-1]
    assert auto["refitted"].tolist() == auto["high_pareto_k"].tolist()
    assert auto.set_index("model")["elpd"]["z"] < psis.set_index("model")["elpd"]["z"] - 3


def test_a_fit_whose_refit_fails_is_not_ranked_on_its_doubtful_score(quick, births, monkeypatch):
    def fail(*_):
        raise lc.InputError("No refit.")

    table = births.head(100).assign(z=np.r_[60, np.linspace(-1, 1, 99)])
    cohort = lc.Cohort.from_wide(table, PATTERN).select("pm25")
    fits = {terms: quick(lc.BASOFR(f"y ~ {terms}"), cohort, draws=300) for terms in ("z", "1")}
    monkeypatch.setattr("lifecourse.jobs.comparison.hold_out", fail)
    found = lc.compare(fits, cohort, seed=1, cores=1, progress=False).set_index("model")
    assert found["elpd"].isna().to_dict() == {"z": True, "1": False}
    assert found.loc["z", "failure"] == "No refit."


def test_a_level_that_fits_its_only_subject_earns_no_credit(quick, births):
    table = births.head(100).assign(site=["lone"] + ["usual"] * 99)
    table.loc[0, "y"] = table["y"].mean() + 8 * table["y"].std()
    cohort = lc.Cohort.from_wide(table, PATTERN).select("pm25")
    fits = {terms: quick(lc.BASOFR(f"y ~ {terms}"), cohort, draws=300) for terms in ("site", "1")}
    auto, psis = (
        lc.compare(fits, cohort, method=method, seed=1, cores=1, progress=False)
        for method in ("auto", "loo")
    )
    assert psis["difference"].min() < -20
    assert auto["difference"].min() > psis["difference"].min() + 15
    assert "leave out 1 subject" in info(auto).narrative.findings[-1]
    assert not any("PSIS is unreliable" in line for line in info(auto).narrative.findings)


def test_ratios_are_scored_by_their_logs():
    table = pd.DataFrame({"scale": ["odds_ratio"], "estimate": 0.5, "lower": 0.3, "upper": 0.8})
    swapped = table.assign(estimate=2.0, lower=1 / 0.8, upper=1 / 0.3)
    for each, truth, sign in ((table, 0.25, 1), (swapped, 4.0, -1)):
        scores = study._estimates("risks", each, each.assign(truth=truth))
        assert scores["risks", "all", "bias"] == pytest.approx(sign * np.log(2))
        assert scores["risks", "all", "power"] == 1
    none = study._estimates("risks", table, table.assign(truth=1.0))
    assert none["risks", "all", "false positive rate"] == 1


def test_sensitivity_marks_the_conclusions_that_move(cohort):
    steps = {"all": None, "late": lambda cohort: cohort.select(times=range(7, 11))}
    grid = {"prior": ["dynamic-horseshoe", "p-spline"], "times": steps}
    late = lc.sensitivity(
        lc.BASOFR("y ~ factor(birth_month)", min_readings=1), cohort.select("pm25"), grid, **BRIEF
    )
    assert late["analysis"][1] == "prior = dynamic-horseshoe; times = late"
    assert late["conclusion"].tolist() == ["negative", "unclear"] * 2
    assert late["changed"].tolist() == [False, True] * 2
    with pytest.raises(lc.InputError, match="prior must be"):
        lc.sensitivity(MODEL, cohort, {"prior": ["flat"]})


def test_a_studys_measures_are_those_of_its_fits(quick):
    simulate = partial(lc.simulate.exposure_histories, "window", 100, times=10, exposures=2, snr=1)
    found = lc.simulation_study(MODEL, simulate, [1, 2, 3], **BRIEF).set_index(
        ["table", "quantity", "measure"]
    )
    tables = [
        quick(MODEL, simulate(seed=seed).data, seed=seed, tune=30)
        .cumulative_effects()
        .merge(simulate(seed=seed).truth["cumulative_effects"])
        for seed in (1, 2, 3)
    ]
    rows = pd.concat(tables).query("exposure == 'pm25'")
    errors = rows["estimate"] - rows["truth"]
    own = found.sort_index().loc["cumulative_effects", "pm25"]
    assert own.loc["bias", ["estimate", "mc_error"]].tolist() == pytest.approx(
        [errors.mean(), errors.sem()]
    )
    assert own["estimate"]["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert own["estimate"]["power"] == (rows["upper"] < 0).mean()
    assert ("windows", "all", "false-window rate") in found.index


def test_a_planned_study_has_the_effects_asked_for(simulation):
    planned = lc.simulate.planned_study(simulation.cohort, {"mep": 2.0}, 20_000, times=[1], seed=1)
    readings = planned.data.grid()[0][:, 1, 0]
    seen = ~np.isnan(readings)
    assert np.polyfit(readings[seen] / readings[seen].std(), planned.table["y"][seen], 1)[
        0
    ] == pytest.approx(2, abs=0.05)
    assert 1 - seen.mean() == pytest.approx(simulation.table["mep_t1"].isna().mean(), abs=0.01)
    binary = lc.simulate.planned_study(
        simulation.table, {"age": 1.0}, 20_000, prevalence=0.2, seed=1
    )
    assert binary.table["y"].mean() == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(
    ("command", "more", "written", "rows"),
    [
        ("cross-validate", "--folds 3 --fold-by site", "folds", 3),
        ("scan-outcomes", "--outcomes met* y", "outcomes", 10),
        ("sensitivity", "--vary select pm25 none --vary adjust-span yes no", "sensitivity", 6),
        (
            "simulation-study",
            "--times 1,2,3,4,5 --effects pm25=0.5 --set subjects=90 --replicates 2",
            "study",
            15,
        ),
    ],
)
def test_each_command_and_its_rerun(births, tmp_path, monkeypatch, command, more, written, rows):
    monkeypatch.chdir(tmp_path)
    births.to_csv("births.csv", index=False)
    words = [command, "basofr", "births.csv", "--formula", "y ~ 1", "--exposures", PATTERN]
    assert main([*words, *more.split(), *FLAGS, "--out", "out"]) in (0, 3)
    assert sorted(
        path.name for path in Path("out").iterdir() if path.suffix not in (".png", ".svg")
    ) == sorted(["analysis.toml", "report.html", f"{written}.csv"])
    table = pd.read_csv(f"out/{written}.csv")
    assert (len(table), table["failure"].count()) == (rows, 0)
    Path("out/analysis.toml").write_text("cores = 1\n" + Path("out/analysis.toml").read_text())
    main(["run", "out/analysis.toml", "--out", "again"])
    pd.testing.assert_frame_equal(pd.read_csv(f"again/{written}.csv"), table)


def test_the_command_compares_results_folders(births, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    births.to_csv("births.csv", index=False)
    for name in ("other1", "pm25"):
        main(
            [
                "basofr",
                "births.csv",
                "--formula",
                "y ~ 1",
                "--exposures",
                PATTERN,
                "--select",
                name,
                "--out",
                name,
                *FLAGS,
            ]
        )
    main(["compare", "other1", "pm25"])
    assert "pm25 predicts best" in capsys.readouterr().out
    assert pd.read_csv("comparison/comparison.csv")["model"].tolist() == ["pm25", "other1"]


@pytest.mark.parametrize(
    ("more", "status", "said"),
    [
        ("--set curve=none times=8 subjects=60", 0, "false-window rate"),
        ("--set colour=red", 2, "--set needs the options of exposure_histories"),
        ("--set seed=3", 2, "follows from --seed"),
        ("--log", 2, "--log has no effect with --generator"),
    ],
)
def test_a_study_of_a_named_generator(tmp_path, capsys, more, status, said):
    words = [
        "simulation-study",
        "basofr",
        "--formula",
        "y ~ 1",
        "--generator",
        "exposure_histories",
    ]
    words += [*more.split(), "--replicates", "2", "--seed", "1", "--cores", "1"]
    assert main([*words, "--out", str(tmp_path)]) == status
    assert said in "".join(capsys.readouterr())
