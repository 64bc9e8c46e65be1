import itertools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.methods.lowfr.atoms import ACROSS, ALIKE, ONCE, SUMS, Dictionary
from lifecourse.methods.lowfr.chain import Pace
from lifecourse.methods.lowfr.fitting import QuadraticSampler
from lifecourse.methods.lowfr.forms import Products
from lifecourse.methods.lowfr.priors import MAINS, Count, Priors
from lifecourse.methods.lowfr.problem import build_problem
from lifecourse.regression.augmentation import OutcomePriors

SAVED = Path(__file__).parents[2] / "results/saved"
PATTERN, NOISE = "{exposure}_t{time}", 0.8


def mixture(subjects, names="abcde", twins=0.97):
    """Correlated exposures at three times, of which the first two are nearly the same; noise."""
    rng = np.random.default_rng(subjects)
    x = rng.normal(size=(subjects, len(names), 3)) + rng.normal(size=(subjects, len(names), 1))
    x += rng.normal(size=(subjects, 1, 3))
    x[:, 1] = twins * x[:, 0] + (1 - twins**2) ** 0.5 * x[:, 1]
    x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    columns = [f"{name}_t{time}" for name in names for time in (1, 2, 3)]
    table = pd.DataFrame(x.reshape(subjects, -1), columns=columns)
    return table.assign(y=rng.normal(size=subjects), sex=np.arange(subjects) % 2)


def enumerable(table, scales, **options):
    """A chain whose noise, low-rank terms and diffuse product are pinned."""
    priors = Priors(
        outcome=OutcomePriors(1e7, 1e7 * NOISE),
        chain_scales=(1e-9, 1e-9),
        small_scales=scales,
        mains=Count(2, (2.0, 2.0), (1.0, 1.0)),
        products=Count(1, (1.0, 1.0), (1.0, 1.0)),
        diffuse=0.0,
    )
    cohort = lc.Cohort.from_wide(table, PATTERN).select(times=[1, 2])
    problem = replace(build_problem(lc.LowFR("y ~ 1", factors=1, **options), cohort), priors=priors)
    chain = QuadraticSampler(problem).start(np.random.default_rng(0))
    chain.direct.scales[:] = np.sqrt(np.prod(scales))
    return chain


def enumerated(chain, scale):
    """For each setting of the slots: which atoms are on, its weight, and the squared residuals."""
    direct, atoms, y = chain.direct, chain.regressors.atoms, chain.problem.outcome
    products = [(atoms[a : a + n] * atoms[b : b + n]).sum(axis=0) for a, b, n, _ in direct.pairs]
    base = NOISE * np.eye(y.size) + 10 + (atoms.T * (scale * direct.small_sds) ** 2) @ atoms

    def options(rows, prior):  # of one slot: its atom, chance if on, and covariance
        return [(-1, 1.0, 0.0)] + [
            (a, prior.chances[a] / prior.slabs.size, np.outer(row, row) * (s * prior.units[a]) ** 2)
            for a, row in enumerate(rows)
            for s in prior.slabs
        ]

    mains = options(atoms, direct.mains.prior)
    for slots in itertools.product(mains, mains, options(products, direct.products.prior)):
        (one, two, product), chances, parts = zip(*slots, strict=True)
        on, precision = (one >= 0) + (two >= 0), np.linalg.inv(base + sum(parts))
        weight = np.prod(chances) * (0.3, 0.2, 0.3)[on]  # the moments of a beta(2, 2) rate
        weight *= np.exp(0.5 * (np.linalg.slogdet(precision)[1] - y @ precision @ y))
        squares = NOISE * y.size + NOISE**2 * (np.sum((precision @ y) ** 2) - np.trace(precision))
        held = [a in (one, two) for a in range(len(atoms))]
        yield held + [a == product for a in range(len(products))], weight, squares


def test_the_sampler_agrees_with_exact_enumeration():
    """With the other scales pinned, every setting of the slots has a closed-form evidence."""
    table = mixture(40, "ab", twins=0.7)
    table["y"] += 0.4 * table["a_t2"] + 0.3 * table["a_t1"] * table["b_t1"]
    chain = enumerable(table, (0.15, 0.15))
    held, weights, _ = zip(*enumerated(chain, 0.15), strict=True)
    exact = np.average(held, axis=0, weights=weights)

    draws = [chain.draw(tuning=step < 50)["state"] for step in range(16_000)][50:]
    kept = chain.unpack({"state": np.array(draws)})
    products = np.arange(len(chain.direct.pairs)) == kept["products"]
    found = np.hstack([kept["single_effects"] != 0, products])
    assert exact.max() > 0.2
    assert np.mean(found, axis=0) == pytest.approx(exact, abs=0.025)


def test_annealing_agrees_with_enumeration_over_the_small_effects_scale():
    table, bounds = mixture(40, "ab", twins=0.7), (0.003, 3.0)
    table["y"] += table["a_t2"] - 0.8 * table["b_t1"]
    chain = enumerable(table, bounds, interaction_rank=0)
    grid = np.geomspace(*bounds, 61)[1::2]
    settings = [(*each, scale) for scale in grid for each in enumerated(chain, scale)]
    held, weights, squares, scales = zip(*settings, strict=True)
    exact = np.average(np.column_stack([np.log(scales), squares, held]), axis=0, weights=weights)

    chain.pace, chain.at_once, draws, scales = Pace(1, annealing=4), 1, [], []
    for _ in range(30_000):
        draws.append(chain.draw(tuning=False)["state"])
        scales.append(chain.direct.scales[0])
    kept = chain.unpack({"state": np.array(draws)})
    fitted = kept["coefficients"] + kept["direct"][:, 0] @ chain.regressors.atoms
    squares = ((chain.problem.outcome - fitted) ** 2).sum(axis=1)
    assert np.log(scales).mean() == pytest.approx(exact[0], abs=0.1)
    assert squares.mean() == pytest.approx(exact[1], abs=0.2)
    assert np.mean(kept["single_effects"] != 0, axis=0) == pytest.approx(exact[2:], abs=0.025)


def test_a_product_of_sums_takes_the_place_of_its_pieces():
    table = mixture(20_000, "abcdefghij", twins=0.0)
    table["y"] += 0.15 * table.filter(like="a_t").sum(axis=1) * table.filter(like="b_t").sum(axis=1)
    problem = build_problem(lc.LowFR("y ~ 1"), lc.Cohort.from_wide(table, PATTERN))
    chain = QuadraticSampler(problem).start(np.random.default_rng(0))
    products, (first, second, _, kinds) = chain.direct.products, chain.direct.pairs.T
    of_pair = (first // 4 == 1) & (second // 4 == 0)
    (whole,) = np.flatnonzero(of_pair & (kinds == SUMS))
    products.atoms[0, :7] = np.flatnonzero(of_pair & np.isin(kinds, (ALIKE, ACROSS)))
    products.slabs[0, :7], products.sizes[0, :7] = 2, 0.15 / problem.layout.outcome_scale
    for _ in range(5):
        chain.draw(tuning=False)
    assert whole in products.atoms


def test_products_that_every_chain_keeps_on_are_settled():
    table = mixture(500, twins=0.0)
    table["y"] += table["a_t1"] * table["c_t1"]
    problem = build_problem(lc.LowFR("y ~ 1"), lc.Cohort.from_wide(table, PATTERN))
    sampler = QuadraticSampler(problem)
    chains = [sampler.start(np.random.default_rng(seed)) for seed in range(2)]
    states = [[chain.draw(tuning=True)["state"] for _ in range(50)][25:] for chain in chains]
    sampler.adapt({"state": np.array(states)})
    for direct in (chain.direct for chain in chains):
        assert direct.pairs[direct.settled].tolist() == [[9, 1, 1, ONCE]]


@pytest.fixture(scope="module")
def planted(quick):
    table = mixture(500)
    table["y"] += 0.3 * table["a_t1"] - 0.15 * table.filter(like="d_t").sum(axis=1)
    return quick(lc.LowFR("y ~ 1"), table, draws=300)


def test_sets_name_the_twins_together_and_a_distinct_exposure_alone(planted):
    table = planted.credible_sets()
    sets = {frozenset(members) for _, members in table.groupby("set")["exposure"]}
    assert sets == {frozenset("ab"), frozenset("d")}
    described = table.set_index("exposure").loc[["a", "d"], ["direction", "time"]]
    assert described.to_numpy().tolist() == [["positive", "1"], ["negative", "all"]]
    totals = table.groupby("set").agg({"probability": "sum", "set_probability": "first"})
    assert totals["probability"].tolist() == pytest.approx(totals["set_probability"].tolist())
    assert totals["probability"].min() >= 0.95
    assert "credible set" in planted.findings()[1]
    assert len(lc.plot(planted, "credible_sets").axes[0].patches) == 3


def test_inclusion_moves_from_its_prior_in_the_right_direction(planted):
    overall = planted.inclusion().set_index("exposure")
    assert overall["probability"]["d"] > 0.9
    assert (overall["probability"] < overall["prior"])[["c", "e"]].all()
    timed = planted.inclusion(by_time=True).set_index(["exposure", "time"])
    assert timed["probability"]["a", 1] > 2 * timed["probability"]["a", 3]
    assert timed["prior"].max() < overall["prior"].min()


def test_noise_gives_no_set(quick):
    fit = quick(lc.QuadraticRegression("y ~ 1"), mixture(300))
    assert fit.credible_sets().empty
    assert "No 95% credible set" in fit.summary()


def test_a_modifier_and_a_product_can_belong_to_particular_exposures(quick):
    table = mixture(1_000)
    table["y"] += 0.6 * table["c_t2"] * (table["sex"] - 0.5) + 0.3 * table["d_t1"] * table["e_t3"]
    fit = quick(lc.LowFR("y ~ sex", modifiers=["sex"]), table)
    differences = fit.main_effects(by="sex", differences=True)
    for found, place, truth in ((differences, 7, 0.6), (fit.interactions(), 104, 0.3)):
        assert found["estimate"][place] == pytest.approx(truth, rel=0.3)
        assert found["estimate"].drop(place).abs().max() < truth / 4


def look_alikes(subjects=400):
    """Eight exposures at three times that are all much the same, and noise."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(subjects, 1, 1)) + 0.3 * rng.normal(size=(subjects, 1, 3))
    x = x + 0.2 * rng.normal(size=(subjects, 8, 3))
    columns = [f"{name}_t{time}" for name in "abcdefgh" for time in (1, 2, 3)]
    table = pd.DataFrame(x.reshape(subjects, -1), columns=columns)
    return (table / table.std()).assign(y=rng.normal(size=subjects))


def test_an_interaction_that_many_pairs_fit_is_ruled_out_for_none(quick):
    table = look_alikes()
    without = quick(lc.LowFR("y ~ 1"), table).interactions()
    table["y"] += 0.2 * table["a_t1"] * table["b_t1"]
    found = quick(lc.LowFR("y ~ 1"), table).interactions()
    assert (found["upper"] > 0.2).mean() > 0.8
    assert without["upper"].median() < found["upper"].median() / 2


def test_a_weak_effect_that_all_share_is_spread_more_evenly(quick, monkeypatch):
    table = look_alikes()
    table["y"] += 0.01 * table.filter(like="_t").sum(axis=1)
    model = lc.LowFR("y ~ 1", interaction_rank=0)
    fit = quick(model, table, draws=1500)
    monkeypatch.setattr(Priors, "common_chance", lambda *_: 1e-9)
    without = quick(model, table, draws=1500)
    assert (fit.inclusion()["prior"] < without.inclusion()["prior"]).all()
    spreads = [each.cumulative_effects()["estimate"].std() for each in (fit, without)]
    assert spreads[0] < 0.95 * spreads[1]  # about 0.85, with a Monte Carlo error of 0.03


def test_an_exposure_model_that_fits_badly_is_named(quick, fit):
    table = mixture(400)
    table["e_t3"] = table["c_t1"] + 0.3 * table["e_t3"]
    assert "c at time 1 and e at time 3" in quick(lc.LowFR("y ~ 1"), table).findings()[-1]
    assert not any("fits badly" in line for line in fit.findings())


def test_ratios_agree_with_their_logs_and_values_are_as_measured(quick):
    table = mixture(150, "abc", twins=0.3)
    table["y"] = 1 * (table["y"] + table["a_t1"] > 0)
    table.iloc[:, :9] = np.exp(table.iloc[:, :9])
    fit = quick(lc.LowFR("y ~ 1"), lc.Cohort.from_wide(table, PATTERN).log())
    limits = ["estimate", "lower", "upper"]
    link = fit.contrast("a", levels=(1, 2), per="value")
    ratio = fit.contrast("a", levels=(1, 2), per="value", scale="odds_ratio")
    np.testing.assert_allclose(ratio[limits], np.exp(link[limits]))
    np.testing.assert_allclose(link[limits], fit.contrast("a", levels=(0, np.log(2)))[limits], 1e-6)
    assert link["outside"].tolist() == [""]
    assert fit.contrast("a", levels=(1, 1e6), per="value")["outside"][0].startswith("a (fitted")


@given(st.integers(1, 3), st.integers(1, 3), st.integers(0, 100))
def test_products_are_the_quadratic_form_that_they_stand_for(exposures, times, seed):
    rng, dictionary = np.random.default_rng(seed), Dictionary(exposures, np.eye(times))
    chosen, sizes = rng.integers(len(dictionary.products), size=(1, 4)), rng.normal(size=(1, 4))
    atoms, pairs = dictionary.directions, dictionary.products[chosen[0]]
    matrix = sum(
        size * atoms[a : a + n].T @ atoms[b : b + n]
        for size, (a, b, n, _) in zip(sizes[0], pairs, strict=True)
    )
    matrix, form = (matrix + matrix.T) / 2, Products.of(dictionary, chosen, sizes)
    points, cells = rng.normal(size=(5, len(matrix))), np.triu_indices(len(matrix))
    np.testing.assert_allclose(form.mean(), matrix, atol=1e-12)
    form.add_entries(*cells, entries := np.zeros((1, cells[0].size)))
    np.testing.assert_allclose(entries[0], matrix[cells], atol=1e-12)
    np.testing.assert_allclose(form.at(points)[0], (points @ matrix * points).sum(1), atol=1e-12)


@given(st.floats(0, 1))
def test_a_slots_chances_add_up_to_the_prior_of_the_count(strength):
    counts, chances = MAINS.probabilities(strength), MAINS.chances_on(strength)
    ways = np.arange(MAINS.slots, 0, -1) / np.arange(1, MAINS.slots + 1)
    assert counts.sum() == pytest.approx(1)
    np.testing.assert_allclose(counts[1:] / counts[:-1], ways * chances / (1 - chances))


@pytest.mark.parametrize("saved", ["lowfr-direct-2", "lowfr-3", "quadratic-3"])
def test_saved_direct_effects_give_the_same_tables(saved):
    """Their formula has a sum of comparisons too, which the earlier format took as "or"."""
    fit, new = lc.load(SAVED / f"{saved}.nc"), pd.read_csv(SAVED / "lowfr-direct.csv")
    for name, columns in json.loads((SAVED / f"{saved}.json").read_text()).items():
        table = (
            fit.predict(lc.Cohort.from_wide(new, PATTERN)) if name == "predict" else fit.table(name)
        )
        for column, values in columns.items():
            np.testing.assert_allclose(table[column], values, 1e-6, 1e-9)


def test_a_fit_saved_without_single_effects_says_so():
    fit = lc.load(SAVED / "lowfr-direct-2.nc")
    for name in ("inclusion", "credible_sets"):
        assert name not in fit.table_names()
        with pytest.raises(lc.InputError, match="Fit it again"):
            fit.table(name)
