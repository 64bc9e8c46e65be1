"""Priors on covariates that overlap."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.regression.widening import prior_widening


def widening(*columns):
    names = ["Intercept", *(f"term {k}" for k in range(len(columns)))]
    return prior_widening(names, np.column_stack([np.ones(len(columns[0])), *columns]))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(0, 2000), st.floats(1e-3, 1e3))
def test_it_is_within_half_of_a_terms_sd_over_its_sd_given_the_others(origin, unit):
    rng = np.random.default_rng(0)
    year, other = unit * (origin + rng.uniform(0, 15, 200)), rng.normal(size=200)
    others = np.column_stack([np.ones(200), year - year.mean(), other])
    ratio = (year**2).std() / (year**2 - others @ np.linalg.lstsq(others, year**2)[0]).std()
    found = widening(year, year**2, other)
    assert ratio / 2 < found[2] <= ratio
    assert found[[0, 3]].tolist() == [1, 1]


def test_a_rare_reference_level_widens_nothing_but_a_product_with_a_year_does():
    rng = np.random.default_rng(0)
    site, year = np.r_[0, 0, rng.integers(1, 3, 500)], rng.uniform(2000, 2015, 502)
    assert (widening(site == 1, site == 2, year) == 1).all()
    assert widening(site == 1, year, year * (site == 1))[1] > 100


def test_terms_that_rounding_would_merge_are_refused():
    year = np.linspace(2000, 2012, 100)
    with pytest.raises(lc.InputError, match=r"'term 2' are too nearly alike.*Subtract"):
        widening(year, year**2, year**3)


@pytest.mark.parametrize("formula", ["direct", "latent"])
def test_the_latent_trait_follows_a_curve_in_gestation_and_says_how(formula):
    rng = np.random.default_rng(0)
    weeks = rng.uniform(34, 42, 500)
    shared = 0.2 * (weeks - 38) ** 2 + rng.normal(size=500)
    table = {name: shared + rng.normal(size=500) for name in "abc"} | {"weeks": weeks}
    model = lc.LatentTrait(continuous=list("abc"), **{formula: "weeks + I(weeks^2)"})
    fit = model.fit(pd.DataFrame(table), seed=1, cores=1, progress=False)
    effects = fit.direct_effects() if formula == "direct" else fit.phenotype_effects()
    squares = effects[effects["term"].str.startswith("I(")]
    assert squares["estimate"].to_numpy() == pytest.approx([0.2] * 3, abs=0.04)
    assert "variance inflation factors" in fit.methods()


def test_only_values_far_beyond_the_rest_widen_a_lone_term():
    rng = np.random.default_rng(0)
    age, parity, rare = rng.normal(30, 5, 500), rng.integers(0, 3, 500), np.arange(500) < 3
    for usual in (age, parity, rare, age * rare, np.exp(rng.normal(size=500))):
        assert widening(usual)[1] == 1
    for usual in (age, parity):
        assert widening(np.where(rare, 99999, usual))[1] > 500


@pytest.mark.parametrize("model", [lc.BASOFR, lc.LowFR])
def test_one_wild_value_leaves_a_confounder_adjusted_for(model):
    rng = np.random.default_rng(0)
    z = rng.normal(size=300)
    table = pd.DataFrame({f"a_t{k}": 0.7 * z + rng.normal(size=300) for k in range(1, 5)})
    table["y"] = np.r_[1, rng.random(299) < 1 / (1 + np.exp(-z[1:]))]

    def effect(first):
        cohort = lc.Cohort.from_wide(table.assign(z=np.r_[first, z[1:]]), "{exposure}_t{time}")
        fit = model("y ~ z").fit(cohort, seed=1, cores=1, progress=False)
        return fit.cumulative_effects()["estimate"].sum()

    assert effect(1000) == pytest.approx(effect(3), abs=0.15)
