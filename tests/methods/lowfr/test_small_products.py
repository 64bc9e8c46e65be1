import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import lifecourse as lc
from lifecourse.methods.lowfr.forms import EveryProduct, Form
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
        return {"y": rng.poisson(years * np.exp(linear) / 3), "years": years}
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
    centre += problem.likelihood.centre + np.log(3) * (kind == "count")

    # A fit with even products, whose slopes have taken what they can of the rest.
    design = np.column_stack([np.ones(SUBJECTS), x])
    taken = np.linalg.lstsq(design, products @ lacking)[0]
    form = Form(np.eye(CELLS)[None], 0.02 * (1 + np.eye(CELLS)[None]) / scale)
    fit = Polynomial((taken[None, :1] - centre) / scale, taken[None, None, 1:] / scale, [form])
    draws = {"coefficients": np.zeros((1, 500, 1)), "direct": np.zeros((1, 500, 1, 9))}
    found = SmallProducts.given(problem, fit, intercepts / scale).added_to(draws, fit, rng)

    made = found["small_products"][0] * scale
    z = (made.mean(axis=0) - lacking) / made.std(axis=0)
    assert 0.6 < np.sqrt(np.mean(z**2)) < 1.6
    assert np.linalg.norm(made.mean(axis=0) - lacking) < 0.5 * np.linalg.norm(lacking)
    slopes = found["direct"][0, :, 0].mean(axis=0) @ problem.layout.dictionary.directions * scale
    assert np.linalg.norm(taken[1:] + slopes) < 0.7 * np.linalg.norm(taken[1:])


@pytest.mark.filterwarnings("ignore::lifecourse.ConvergenceWarning")
def test_a_large_cohort_holds_interactions_of_no_form_in_the_prior(tmp_path):
    simulation = lc.simulate.lowfr_scenario(3, subjects=30_000, exposures=6, seed=1)
    fit = lc.LowFR("y ~ 1").fit(simulation.data, seed=1, chains=1, draws=150)
    table = fit.interactions(per="unit")
    truth = (simulation.gamma * (2 - np.eye(18)))[np.triu_indices(18)]
    held = (table["lower"] <= truth) & (truth <= table["upper"])
    assert min(held[truth != 0].mean(), held[truth == 0].mean()) > 0.85
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(lc.load(tmp_path / "fit.nc").interactions(per="unit"), table)


@given(st.integers(1, 5), st.integers(1, 7), st.integers(0, 2**32))
def test_a_coefficient_for_every_product_is_a_quadratic_form(size, cells, seed):
    rng, (first, second) = np.random.default_rng(seed), np.indices((cells, cells)).reshape(2, -1)
    columns, halves = rng.normal(size=(size, cells)), np.triu(rng.normal(size=(3, size, size)))
    listed = EveryProduct(columns, 2 * halves[:, *np.triu_indices(size)])
    form = Form(np.broadcast_to(columns, (3, size, cells)), halves + halves.mT)
    points, entries = rng.normal(size=(4, cells)), np.zeros((2, 3, cells**2))
    for part, out in zip((listed, form), entries, strict=True):
        part.add_entries(first, second, out)
    assert entries[0] == pytest.approx(entries[1])
    assert listed.at(points) == pytest.approx(form.at(points))
    assert listed.mean() == pytest.approx(form.mean())
