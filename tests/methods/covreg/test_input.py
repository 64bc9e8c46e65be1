"""What is refused by name, and what small and empty groups lead to."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.data.syntax import parse
from lifecourse.data.table import as_table
from lifecourse.methods.covreg.measurement import Measurement
from lifecourse.regression.outcome import evaluate


@pytest.fixture(scope="module")
def adults():
    return lc.simulate.heterogeneous_groups(400, seed=2).table


def fit_ml(data, outcomes=("log(acr)", "dbp"), mean="sex + region", **options):
    model = lc.CovarianceRegression(outcomes, mean, **{"method": "ml", "rank": 0} | options)
    return model.fit(data, seed=1, progress=False)


def among(table, query, **values):
    table = table.copy()
    table.loc[table.eval(query), list(values)] = list(values.values())
    return table


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"outcomes": ["dbp", "dbp"]}, "'dbp' is duplicated"),
        (None, {"outcomes": []}, "at least one"),
        (None, {"rank": 3}, "at most the number of outcomes, 2"),
        (None, {"mean": "dbp ~ sex"}, "right-hand side"),
        (None, {"mean": "sex + dbp"}, "'dbp' is both an outcome and a predictor"),
        (None, {"mean": "sexx"}, "Did you mean 'sex'"),
        (None, {"outcomes": ["scale(dbp)"]}, r"uses scale\(\)"),
        (None, {"outcomes": ["age_group"]}, "is not a number"),
        (None, {"tempering": "always"}, "no effect"),
        (None, {"covariance": "0 + sex"}, "covariance formula: .* needs its intercept"),
        (lambda t: t.assign(n=t.sex), {"mean": "n"}, "column 'n' of their own"),
        (lambda t: t.assign(dbp=70.0), {}, "'dbp' is constant"),
        (lambda t: t.assign(dbp=np.nan), {}, "'dbp' was measured in 0 people"),
        (lambda t: t.assign(dbp=3 * np.log(t.acr) + 1), {}, r"'dbp' is duplicated by 'log\(acr\)'"),
        (
            lambda t: t.assign(dbp=np.log(t.acr).where(t.index % 3 > 0)),
            {"outcomes": ["log(acr)", "glucose", "dbp"]},
            r"'dbp' is duplicated by 'log\(acr\)'",
        ),
        (lambda t: t.assign(dbp=(t.sex == "male") * 2.0), {}, "worked out from the predictors"),
        (lambda t: among(t, "index == 7", acr=0), {}, r"row 7: log\(acr\) is not a finite"),
        (lambda t: t.assign(copy=t.sex), {"mean": "sex + copy"}, r"copy\[T.male\]' is aliased"),
        (
            lambda t: t.query("sex == 'male' or region != 'west'"),
            {"covariance": "sex * region"},
            "covariance formula: .* empty: 'sex female, region west'",
        ),
        (lambda t: among(t, "region == 'west'", dbp=np.nan), {}, "'dbp' cannot be .*region west"),
        (lambda t: among(t, "index == 7", region="south"), {}, "region south' is a group of one"),
        (
            lambda t: among(among(t, "index < 200", acr=np.nan), "index >= 200", dbp=np.nan),
            {},
            "Fewer than 3 people have both",
        ),
        (lambda t: t.assign(dbp=1.0 * (t.dbp > 70)), {}, "'dbp' has only two values"),
        (lambda t: t.assign(dbp=t.dbp.where(t.index < 3, 70)), {}, "one value in all but 3"),
        (lambda t: pd.concat([t.assign(id=t.index)] * 2), {}, "column 'id' .* has 2 rows"),
        (lambda t: t.head(5), {}, "Only 5 of 5"),
    ],
)
def test_refusals_name_the_fault(adults, change, options, message):
    with pytest.raises(lc.InputError, match=message):
        fit_ml(change(adults) if change else adults, **options)


def test_options_and_sizes_that_cannot_work_are_refused(adults, monkeypatch):
    model = lc.CovarianceRegression(["dbp"], "sex", method="ml")
    with pytest.raises(lc.InputError, match="draws has no effect"):
        model.fit(adults, draws=100)
    monkeypatch.setattr("lifecourse.settings.MAX_BYTES", 1000)
    with pytest.raises(lc.InputError, match="past the limit"):
        lc.CovarianceRegression(["dbp"], "sex").fit(adults)


def test_requests_of_a_fit_are_checked(adults):
    fit, new = fit_ml(adults), adults.head(3)
    faults = {
        "row 1: the fit never saw the level 'mars'": lambda: fit.predict(
            among(new, "index == 1", region="mars")
        ),
        "'sex', row 2: the predictor is missing": lambda: fit.percentiles(
            among(new, "index == 2", sex=None)
        ),
        "no predictor 'age_group'": lambda: fit.means(by="age_group"),
        "either by=": lambda: fit.variances(by="sex", at=new),
        "level must lie": lambda: fit.reference_ranges(level=95),
        "row 4: the weight is missing": lambda: fit.survey_means(
            among(adults, "index == 4", weight=-0.5), "weight"
        ),
        "'female' has one sampling unit": lambda: fit.survey_means(
            adults, "weight", strata="sex", psu="sex"
        ),
    }
    for message, request in faults.items():
        with pytest.raises(lc.InputError, match=message):
            request()


def test_new_rows_far_outside_the_data_are_marked(adults):
    fit = fit_ml(adults.assign(age=np.linspace(20, 80, 400)), ["dbp"], "age + sex")
    new = pd.DataFrame({"age": [50, 500], "sex": "male", "dbp": 70})
    for table in (fit.predict(new, noise=True), fit.percentiles(new), fit.reference_ranges(at=new)):
        assert list(table["outside"]) == ["", "age (fitted 20 to 80)"]
    assert "outside" not in fit.means()


def test_empty_groups_and_a_group_of_one_are_estimated_but_never_described(adults):
    west = adults.query("region == 'west'")
    alone = west.query("sex == 'male'").head(1).assign(dbp=171.2345)
    table = pd.concat([adults.drop(west.index), west.query("sex == 'female'"), alone])
    fit = fit_ml(table.query("sex == 'male' or region != 'east'"))
    assert "Empty groups: 1" in fit.heading()
    assert "groups of one: 1" in fit.heading()
    single = fit.reference_ranges().query("n == 1")
    assert single["upper"].notna().all()
    assert single["covered"].isna().all()
    assert fit.reference_ranges(data=table).query("n == 1")["above"].iloc[1] == 1
    assert fit.empty_groups().to_numpy().tolist() == [["female", "east"]]
    assert fit.means(at=fit.empty_groups())["sd"].gt(0).all()
    assert fit.heterogeneity_checks()["skipped"][0] == 1


def test_a_rare_level_cannot_be_recovered_by_subtraction(adults):
    table = among(adults, "index == 7", region="south", dbp=171.2345)
    fit = fit_ml(table, mean="sex", covariance="region")
    for found in (fit.means_by_predictor(), fit.survey_means(table, "weight")):
        own = found.query("predictor == 'region' and outcome == 'dbp'").iloc[:, 4]
        assert own.isna().sum() == 2
    assert "171.23" not in json.dumps(fit.facts)


def test_people_who_lack_a_predictor_are_counted(adults):
    table = among(among(adults, "index < 3", sex=None), "index < 5", acr=np.nan, dbp=np.nan)
    counts = fit_ml(table).exclusions().set_index("reason")["n"].to_dict()
    assert counts == {"missing sex": 3, "no outcome measured": 2}


def test_a_likelihood_with_no_maximum_says_so():
    """The loadings can carry everyone else's variance, and leave a lone person with none."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": ["a"] * 30 + ["b"], "y": [*rng.normal(size=30), 0.1]})
    with pytest.warns(lc.ConvergenceWarning, match="grows without limit"):
        assert not fit_ml(table, ["y"], "1", covariance="g", rank=1).converged


WRAPPERS = ["log({} + 900)", "I(3 - {})", "I({} / -4)", "sqrt({} + 900)", "I(-{})", "I(2 * {})"]
CORES = ["y", "log10(y)", "log1p(y)", "log2(y)", "I(100 / y)", "I(y^(1/3))", "I(y**-2)", "exp(y)"]


@given(st.sampled_from(CORES), st.lists(st.sampled_from(WRAPPERS), max_size=2))
def test_outcomes_are_undone_to_their_measurement(text, wrappers):
    for wrapper in wrappers:
        text = wrapper.format(text)
    y = np.array([0.5, 1.0, 4.0])
    values = evaluate(parse(text), as_table(pd.DataFrame({"y": y})))
    measurement = Measurement.inside(text, positive=True)
    assert (measurement.name, measurement.rising) == ("y", values[1] > values[0])
    assert np.allclose(measurement.restore(values), y)


def test_undoing_stops_where_it_must(adults):
    assert Measurement.inside("log(a / b)", True).name == "a / b"
    assert Measurement.inside("I(y**2)", False).name == "y ** 2"
    fit = fit_ml(adults, ["I(100 / glucose)"])
    table = fit.percentiles(adults)
    assert ((table["position"] == "above") == (adults["glucose"] > table["upper"])).all()
    ranges = fit.reference_ranges()
    assert (ranges["above"] * ranges["n"]).sum() == pytest.approx((table.position == "above").sum())
