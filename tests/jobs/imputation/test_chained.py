"""Imputations on their own: what they are drawn from, and what they keep consistent."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import lifecourse as lc
from lifecourse.jobs.imputation.made import Imputer, subjects_of
from lifecourse.regression.chained import Equations, Variable


def people(n=600, seed=0):
    rng = np.random.default_rng(seed)
    x1, x2, noise = rng.normal(size=(3, n))
    bmi = np.exp(3.2 + 0.15 * (x1 + noise))
    scores = np.c_[np.zeros(n), 1.5 * x2, -1.5 * x2] + rng.gumbel(size=(n, 3))
    table = pd.DataFrame({"x1": x1, "x2": x2, "bmi": bmi, "age": rng.uniform(10, 70, n)})
    table["race"] = np.array(["a", "b", "c"])[scores.argmax(axis=1)]
    return table.assign(y=noise + rng.normal(size=n), height=rng.normal(1.7, 0.1, n))


def with_gaps(table, *columns, share=0.3):
    gaps = np.random.default_rng(1).random(len(table)) < share
    return table.assign(**{name: table[name].mask(gaps) for name in columns}), gaps


def completed(formula, table, seed=0, auxiliary=(), **options):
    model = lc.WQS(formula, ["x1", "x2"], **options)
    return subjects_of(Imputer.of(model, model.accept(table), auxiliary).completed(seed)).frame


def test_a_number_keeps_its_links_with_the_outcome_and_the_exposures():
    whole = people(3000)
    table, gaps = with_gaps(whole, "bmi")
    filled = completed("y ~ log(bmi)", table)
    assert filled["bmi"][~gaps].equals(whole["bmi"][~gaps])
    assert set(filled["bmi"]) == set(table["bmi"].dropna())
    found, true = (each[gaps][["bmi", "y", "x1"]].corr()["bmi"] for each in (filled, whole))
    assert found.to_numpy() == pytest.approx(true, abs=0.07)


def test_a_curve_in_a_calendar_year_predicts_what_is_missing():
    whole = people(2000).eval("year = 2000 + age / 5")
    whole["bmi"] += (whole["year"] - 2008) ** 2 / 2
    table, gaps = with_gaps(whole, "bmi")
    filled = completed("y ~ bmi + year + I(year^2)", table)
    found, true = (each[gaps]["bmi"].corr((whole["year"] - 2008) ** 2) for each in (filled, whole))
    assert found == pytest.approx(true, abs=0.07)


@pytest.mark.parametrize("coded", [False, True])
def test_a_factor_stays_one_and_follows_its_multinomial_logit(coded):
    whole = people(4000)
    if coded:  # in an order that a number could not follow
        whole["race"] = whole["race"].map({"a": 1, "b": 2, "c": 3})
    table, gaps = with_gaps(whole, "race")
    filled = completed("y ~ factor(race)", table)[gaps]
    high = filled[filled["x2"] > 0.5]
    expected = softmax(np.outer(high["x2"], [0, 1.5, -1.5]), axis=1).mean(axis=0)
    shares = high["race"].value_counts(normalize=True).reindex(sorted(set(whole["race"])))
    assert shares.fillna(0).to_numpy() == pytest.approx(expected, abs=0.06)


def test_columns_made_from_another_stay_consistent_with_it():
    whole = people().eval("square = (bmi - 25) ** 2")
    whole["size"] = pd.cut(whole["bmi"], [0, 22, 28, 99], labels=["s", "m", "l"]).astype(str)
    whole["other"] = np.random.default_rng(5).normal(size=len(whole))
    table, gaps = with_gaps(whole, "bmi", "square", "size", "other")
    filled = completed("y ~ square + size + bmi + other", table)
    assert filled["square"].to_numpy() == pytest.approx((filled["bmi"] - 25) ** 2)
    assert (filled["size"] == pd.cut(filled["bmi"], [0, 22, 28, 99], labels=[*"sml"])).all()
    pairs = set(zip(whole["bmi"], whole["other"], strict=True))
    assert sum(pair in pairs for pair in zip(filled["bmi"], filled["other"], strict=True)) < (
        len(whole) - gaps.sum() / 2
    )


def test_a_derived_column_is_worked_out_from_its_imputed_sources():
    table, _ = with_gaps(people().eval("mass = bmi * height ** 2").drop(columns="bmi"), "mass")
    table.loc[:40, "height"] = np.nan
    filled = completed("y ~ bmi + height", lc.read_table(table, derive={"bmi": "mass / height^2"}))
    assert filled["bmi"].to_numpy() == pytest.approx(filled["mass"] / filled["height"] ** 2)


def test_an_auxiliary_column_informs_the_imputations():
    whole = people().eval("earlier = age + 0.1 * x1 + height")
    table, gaps = with_gaps(whole, "age")
    errors = [
        (completed("y ~ age", table, auxiliary=more)["age"] - whole["age"])[gaps].std()
        for more in ([], ["earlier"])
    ]
    assert errors[1] < errors[0] / 10


def test_a_subjects_covariate_has_one_value_at_all_visits():
    whole = lc.simulate.families(60, visits=3, seed=1).table
    whole["born"] = whole.groupby("id")["age"].transform("min")
    unknown = whole["id"].isin(whole["id"].unique()[::5])
    table = whole.assign(born=whole["born"].mask(unknown | (np.arange(len(whole)) % 7 == 0)))
    model = lc.LatentTrait(continuous=["glucose", "sbp"], latent="born", subject="id")
    filled = Imputer.of(model, model.accept(table), []).completed(0).frame
    assert filled["born"][~unknown].equals(whole["born"][~unknown])
    assert (filled.groupby("id")["born"].nunique() == 1).all()


def test_an_interaction_is_kept():
    whole = people(4000).assign(male=np.arange(4000) % 2)
    whole["y"] += (2 * whole["male"] - 1) * whole["age"] / 10
    table, gaps = with_gaps(whole, "age")
    filled = completed("y ~ age * male", table)[gaps]
    assert filled.groupby("male").apply(lambda each: each["y"].corr(each["age"])).abs().min() > 0.65


@settings(max_examples=40, deadline=None, derandomize=True)
@given(rows=st.integers(12, 60), levels=st.integers(1, 6), seed=st.integers(0, 99))
def test_gaps_take_observed_values_however_little_there_is_to_go_on(rows, levels, seed):
    rng = np.random.default_rng(seed)
    codes, number = rng.integers(levels, size=rows), rng.integers(3, size=(rows, 1)) * 1.0
    gaps = [rng.permutation(rows) < rows // 3 for _ in range(2)]
    variables = [
        Variable("factor", np.eye(levels)[codes], gaps[0], codes),
        Variable("number", number, gaps[1]),
        Variable("twins", np.c_[codes, codes, number] * 1.0, np.zeros(rows, bool)),
    ]
    drawn = Equations(variables, [(0, 1)]).draw(rng)
    for sources, missing in zip(drawn.values(), gaps, strict=True):
        assert not missing[sources].any()
        assert (sources == np.arange(rows))[~missing].all()
