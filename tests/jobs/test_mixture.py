import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli.main import main
from lifecourse.jobs.mixture.wording import _meaning

NAMES = ["a", "b", "c"]
QUICK = {"seed": 1, "cores": 1, "progress": False}
FAST = ["exposure-regression", "qgcomp"]


def people(size=300):
    """Only a acts, and b follows it."""
    rng = np.random.default_rng(1)
    a, c, age, noise = rng.normal(size=(4, size))
    table = pd.DataFrame({"a": a, "b": 0.6 * a + 0.8 * rng.normal(size=size), "c": c, "age": age})
    return table.assign(y=0.7 * a + 0.3 * age + noise, sex=rng.choice(["f", "m"], size))


def test_all_five_models_answer_on_one_scale_for_the_same_subjects():
    table = people()
    table.loc[:9, "c"] = np.nan
    result = lc.analyse_mixture("y ~ age", table, NAMES, **QUICK)
    assert list(result.fits) == [
        "ExposureRegression",
        "QuantileGComputation",
        "WQS",
        "BKMR",
        "LowFR",
    ]
    assert {fit.n_subjects for fit in result.fits.values()} == {290}
    assert result.flow()["left_out"].tolist() == [0, 10]
    truth = 0.7 * np.ptp(table["a"].quantile([0.25, 0.75]))
    own = result.by_exposure().query("exposure == 'a'")
    assert (len(result.overall()), len(own)) == (4, 5)
    np.testing.assert_allclose([*result.overall()["estimate"], *own["estimate"]], truth, rtol=0.35)
    said = " ".join(result.findings())
    assert "All the models find a positive association for a." in said
    assert "For b, a positive association is clear by single-exposure regression only." in said


def test_a_model_that_fails_or_does_not_converge_is_shown_and_the_rest_stand():
    table = people().eval("c = exp(a)")
    models = [*FAST, lc.BKMR("y ~ age")]
    with pytest.warns(lc.ConvergenceWarning, match="QuantileGComputation FAILED"):
        result = lc.analyse_mixture("y ~ age", table, NAMES, models, draws=20, tune=20, **QUICK)
    overall = result.overall()
    assert not overall["converged"].any()
    assert "same quantile scores" in overall["failure"][0]
    assert result.by_exposure().query("model == 'ExposureRegression'")["converged"].all()
    assert "BKMR" not in " ".join(result.findings())
    assert lc.plot(result, "by_exposure").axes


def test_an_exposure_over_time_is_moved_at_all_its_times():
    table = (
        people()
        .rename(columns={"a": "p_1", "b": "p_2", "c": "q_1"})
        .assign(q_2=np.sin(np.arange(300)))
    )
    cohort = lc.Cohort.from_wide(table, "{exposure}_{time}")
    rows = lc.analyse_mixture("y ~ age", cohort, models=FAST, **QUICK).by_exposure()
    assert rows["exposure"].tolist() == ["p", "q"] * 2
    assert (rows["lower"] > 0).tolist() == [True, False] * 2


def test_imputations_are_shared():
    table = people()
    table.loc[:39, "age"] = np.nan
    result = lc.analyse_mixture("y ~ age", table, NAMES, FAST, imputations=3, **QUICK)
    assert {fit.n_subjects for fit in result.fits.values()} == {300}
    assert "imputed" in result.methods()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["lasso"]}, "no model 'lasso'"),
        ({"models": [lc.QuantileGComputation("y ~ 1")]}, "its own formula"),
        ({"case_weight": "w"}, "no option 'case_weight'"),
        ({"per": "doubling"}, "needs logged exposures"),
    ],
)
def test_a_fault_in_the_request_stops_everything(options, message):
    with pytest.raises(lc.InputError, match=message):
        lc.analyse_mixture("y ~ age", people(), NAMES, **options)


@pytest.mark.parametrize(
    ("signs", "words"),
    [
        ((1, -1, 0, 0), "claim no direction"),
        ((0, 1, 1, 1), "masked"),
        ((0, 0, 1, 0), "any curve"),
        ((1, 0, 1, 1), "more precise"),
        ((1, 1, 0, 0), "shrink"),
    ],
)
def test_each_disagreement_has_its_meaning(signs, words):
    names = ["ExposureRegression", "QuantileGComputation", "BKMR", "LowFR"]
    assert words in _meaning(dict(zip(names, signs, strict=True)), alone={names[0]})


def test_the_command_writes_one_report_and_every_fit(tmp_path):
    people().to_csv(tmp_path / "people.csv", index=False)
    words = ["mixture", str(tmp_path / "people.csv"), "--formula", "y ~ sex", "--exposures", *NAMES]
    words += [
        "--models",
        *FAST,
        "--modifiers",
        "sex",
        "--cores",
        "1",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(words) == 0
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert {"overall.png", "by_exposure.csv", "qgcomp_modified_effects.csv", "flow.csv"} <= written
    assert lc.load(tmp_path / "out/qgcomp.nc").n_subjects == 300
    assert "Keil" in (tmp_path / "out/report.html").read_text()


def test_the_methods_say_once_what_models_share():
    table = people().eval("t = exp(-y)").assign(e=1)
    said = lc.analyse_mixture("Surv(t, e) ~ age", table, NAMES, FAST, **QUICK).methods()
    assert said.count("Grambsch") == said.lower().count("standard errors were") == 1
    assert "In single-exposure regression and quantile g-computation, standard errors" in said


def test_a_model_given_twice_is_refused():
    models = [lc.ExposureRegression("y ~ age", mutual=each) for each in (False, True)]
    with pytest.raises(lc.InputError, match="twice"):
        lc.analyse_mixture("y ~ age", people(), NAMES, models)


def test_models_are_not_compared_on_an_exposure_whose_quartiles_are_equal():
    table = people().assign(a=lambda d: d["a"].clip(1))
    said = " ".join(lc.analyse_mixture("y ~ age", table, NAMES, FAST, **QUICK).findings())
    assert "percentiles are equal for a," in said
    assert "For a" not in said
