import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import lifecourse as lc
from lifecourse.methods.lowfr.forms import Form, Products
from lifecourse.methods.lowfr.limits import check_small_products
from lifecourse.methods.lowfr.polynomial import Polynomial
from lifecourse.methods.lowfr.problem import build_problem
from lifecourse.methods.lowfr.small_products import SmallProducts

SUBJECTS, CELLS = 12_000, 6
FIRST, SECOND = np.triu_indices(CELLS)
MODELS = {
    "gaussian": lc.LowFR("y ~ 1", factors=1),
    "binary": lc.LowFR("y ~ 1", factors=1),
    "count": lc.LowFR("y ~ offset(log(years))", factors=1),
    "survival": lc.LowFR("Surv(years, y) ~ 1", factors=1),
    "clusters": lc.LowFR("y ~ 1", factors=1, cluster="site"),
}


def outcomes(rng, kind, linear):
    years = rng.uniform(1, 3, SUBJECTS)
    if kind == "survival":
        onset = 3 * rng.exponential(np.exp(-linear))
        return {"y": onset < years, "years": np.minimum(onset, years)}
    if kind == "count":
        return {"y": rng.poisson(years * np.exp(linear)), "years": years}
    return {"y": rng.random(SUBJECTS) < expit(linear) if kind == "binary" else rng.normal(linear)}


@pytest.mark.parametrize("kind", MODELS)
def test_they_make_up_what_a_fit_lacks_and_the_slopes_give_way(kind):
    rng = np.random.default_rng(0)
    x = rng.beta(2, 5, (SUBJECTS, CELLS))  # skewed, so that squares stand in for slopes
    x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    lacking, products = rng.normal(0, 0.05, FIRST.size), x[:, FIRST] * x[:, SECOND]
    site = np.arange(SUBJECTS) % 40
    intercepts = rng.normal(0, 1.5, 40 * (kind == "clusters"))
    quadratic = products @ (0.04 + lacking)
    linear = quadratic + (intercepts[site] if intercepts.size else 0)
    table = pd.DataFrame(x, columns=[f"{name}_t{t}" for name in "abc" for t in (1, 2)])
    table = table.assign(site=site, **outcomes(rng, kind, linear))
    problem = build_problem(MODELS[kind], lc.Cohort.from_wide(table, "{exposure}_t{time}"))
    scale, centre = problem.layout.outcome_scale, problem.layout.outcome_centre
    centre += problem.likelihood.centre

    # A fit with even products, whose slopes have taken what they can of the rest.
    design = np.column_stack([np.ones(SUBJECTS), x])
    taken = np.linalg.lstsq(design, products @ lacking)[0]
    cells, each = np.tile(np.eye(CELLS), (500, 1, 1)), np.tile(taken / scale, (500, 1))
    form = Form(cells, 0.02 * (1 + cells) / scale)
    fit = Polynomial(each[:, :1] - centre / scale, each[:, None, 1:], [form])
    draws = {"coefficients": np.zeros((1, 500, 1)), "direct": np.zeros((1, 500, 1, 9))}
    found = SmallProducts.given(problem, fit, intercepts / scale).added_to(draws, fit, rng)

    made = found["small_products"][0] * scale
    z = (made.mean(axis=0) - lacking) / made.std(axis=0)
    assert 0.6 < np.sqrt(np.mean(z**2)) < 1.6
    assert np.linalg.norm(made.mean(axis=0) - lacking) < 0.5 * np.linalg.norm(lacking)
    slopes = found["direct"][0, :, 0].mean(axis=0) @ problem.layout.dictionary.directions * scale
    assert np.linalg.norm(taken[1:] + slopes) < 0.7 * np.linalg.norm(taken[1:])


@pytest.mark.filterwarnings("ignore::lifecourse.ConvergenceWarning")
@pytest.mark.parametrize(
    ("subjects", "exposures", "standardize"),
    [(30_000, 6, True), (2000, 6, False), (1200, 14, True)],
)
def test_a_large_cohort_holds_interactions_of_no_form_in_the_prior(
    tmp_path, subjects, exposures, standardize
):
    simulation = lc.simulate.lowfr_scenario(3, subjects=subjects, exposures=exposures, seed=1)
    fit = lc.LowFR("y ~ 1", standardize=standardize).fit(
        simulation.data, seed=1, chains=1, draws=150
    )
    table = fit.interactions(per="unit")
    truth = (simulation.gamma * (2 - np.eye(3 * exposures)))[np.triu_indices(3 * exposures)]
    held = (table["lower"] <= truth) & (truth <= table["upper"])
    assert min(held[truth != 0].mean(), held[truth == 0].mean()) > 0.85
    assert ("pairs that interacted most" in fit.methods()) == (2 * truth.size > subjects)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(lc.load(tmp_path / "fit.nc").interactions(per="unit"), table)


def prior_sds(interacting, size):
    """Given a fit in which so many of six exposures all interact."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 6)), columns=[f"{name}_t1" for name in "abcdef"])
    cohort = lc.Cohort.from_wide(table.assign(y=rng.normal(size=600)), "{exposure}_t{time}")
    gamma = np.pad(np.full((interacting, interacting), size), (0, 6 - interacting))
    fit = Polynomial(np.zeros((1, 1)), np.zeros((1, 1, 6)), [Form(np.eye(6)[None], gamma[None])])
    return SmallProducts.given(build_problem(MODELS["gaussian"], cohort), fit, np.empty(0)).units


def test_a_pair_that_the_fit_lacks_gets_more_room_where_many_interact():
    few, many = prior_sds(2, 0.1), prior_sds(4, 0.1)
    assert [few[-1] / few[1], many[-1] / many[1]] == pytest.approx([0, 1], abs=0.1)


def test_they_fade_where_the_fitted_interactions_could_be_noise():
    faint, clear = (prior_sds(4, size).mean() / size for size in (0.005, 0.2))
    assert faint < 0.1 * clear


def test_draws_may_hold_different_products():
    sizes, places = np.array([[1.0, 2], [3, 4]]), np.array([[0.0, 4], [1, 4]])
    entries = np.zeros((2, 6))
    Products.of_columns(np.eye(3), sizes, places).add_entries(*np.triu_indices(3), entries)
    assert entries.tolist() == [[1, 0, 0, 0, 1, 0], [0, 1.5, 0, 0, 2, 0]]


@given(st.integers(1, 5), st.integers(1, 7), st.integers(0, 2**32))
def test_a_coefficient_for_every_product_is_a_quadratic_form(size, cells, seed):
    rng, (first, second) = np.random.default_rng(seed), np.indices((cells, cells)).reshape(2, -1)
    columns, halves = rng.normal(size=(size, cells)), np.triu(rng.normal(size=(3, size, size)))
    listed = Products.of_columns(columns, 2 * halves[:, *np.triu_indices(size)])
    form = Form(np.broadcast_to(columns, (3, size, cells)), halves + halves.mT)
    points, entries = rng.normal(size=(4, cells)), np.zeros((2, 3, cells**2))
    for part, out in zip((listed, form), entries, strict=True):
        part.add_entries(first, second, out)
    assert entries[0] == pytest.approx(entries[1])
    assert listed.at(points) == pytest.approx(form.at(points))
    assert listed.mean() == pytest.approx(form.mean())


def test_a_study_that_needs_more_than_can_be_drawn_is_refused():
    x = np.random.default_rng(0).normal(size=(16_002, 127))
    names = [f"x{j}_t{t}" for j in range(42) for t in range(3)]
    cohort = lc.Cohort.from_wide(pd.DataFrame(x, columns=[*names, "y"]), "{exposure}_t{time}")
    with pytest.raises(lc.InputError, match="this model has 8,001"):
        lc.LowFR("y ~ 1").fit(cohort)
    check_small_products(lc.LowFR("y ~ 1", interaction_rank=0), cohort, 3)
    check_small_products(lc.LowFR("y ~ 1"), cohort.take(np.arange(16_002) > 0), 3)
