"""Effects that do not follow the loadings, and traits that do not fit the phenotypes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.data.table import as_table
from lifecourse.methods.latent import priors
from lifecourse.methods.latent.moments import own_cluster_variances
from lifecourse.methods.latent.problem import build_problem

SAVED = Path(__file__).parents[2] / "results/saved"
RUN = {"chains": 1, "draws": 150, "tune": 60}


@pytest.fixture(scope="module")
def once():
    return lc.simulate.families(250, visits=1, effect=0, seed=7).table


def shifted(table, column, **slopes):
    return table.assign(
        **{k: table[k] + v * table[k].std() * table[column] for k, v in slopes.items()}
    )


def test_a_variant_of_one_phenotype_is_not_pleiotropic(quick, trait, once):
    table = shifted(once, "snp", sbp=1.0)
    fit = quick(trait(variants=["snp"]), table, **RUN)
    found = fit.pleiotropy().iloc[0]
    assert found["pleiotropic"] < 0.5 < found["one_phenotype"]
    assert found["pleiotropic"] + found["one_phenotype"] == pytest.approx(found["associated"])
    assert found["phenotype"] == "sbp"
    assert "alone (most likely sbp)" in fit.summary()
    plain = quick(trait(variants=["snp"], departures=False), table, **RUN)
    assert plain.pleiotropy()["pleiotropic"][0] > 0.9
    assert "can pass for pleiotropic" in plain.summary()


def test_a_variant_against_the_pattern_is(quick, trait, once):
    fit = quick(trait(variants=["snp"]), shifted(once, "snp", sbp=0.4, glucose=-0.4), **RUN)
    assert fit.pleiotropy()["pleiotropic"][0] > 0.99


def test_the_probabilities_agree_with_the_draws(quick, trait, once):
    table = shifted(once[:300], "snp", hdl=0.25)
    fit = quick(
        trait(binary=[], variants=["snp"], loading_inclusion=1), table, chains=1, draws=1500
    )
    at, found = fit.posterior.parameters, fit.pleiotropy().iloc[0]
    reached = np.count_nonzero(at.departures[..., 0] + at.effects[:, :1] * at.loadings, axis=1)
    assert 0.1 < found["one_phenotype"] < 0.9
    assert found["one_phenotype"] == pytest.approx(np.mean(reached == 1), abs=0.05)
    assert found["pleiotropic"] == pytest.approx(np.mean(reached > 1), abs=0.05)


def test_a_covariate_keeps_its_own_slope_on_each_phenotype(quick, trait, once):
    table = once.assign(sbp=once["sbp"] - 0.3 * once["age"])
    fit = quick(trait(latent="age", direct="1"), table, **RUN)
    effects = fit.phenotype_effects().set_index("phenotype")
    assert list(effects.index[effects["departs"] > 0.9]) == ["sbp"]
    slope, intercept = np.polyfit(table["age"], table["sbp"], 1)
    assert effects.loc["sbp", "estimate"] == pytest.approx(slope, abs=effects.loc["sbp", "sd"])
    assert effects.loc["sbp", "through_trait"] > 0 > slope
    predicted = fit.predict(pd.DataFrame({"age": [0, 40, 400]})).query("phenotype == 'sbp'")
    assert list(predicted["estimate"][:2]) == pytest.approx(
        [intercept, intercept + 40 * slope], abs=1
    )
    assert fit.direct_effects()["estimate"][1] == pytest.approx(predicted["estimate"].iloc[0])
    assert list(predicted["outside"] != "") == [False, False, True]
    assert "age departs from the loadings' pattern" in fit.summary()
    assert "Per unit, sbp differs by -0.1" in fit.summary()
    assert "95%" not in fit.summary(level=0.9)


def test_findings_say_when_one_trait_is_the_wrong_picture(quick):
    first, second, *noise = np.random.default_rng(1).normal(size=(6, 600))
    model = lc.LatentTrait(continuous=list("abcd"))
    two = np.array([first, first, second, second]) + 0.5 * np.array(noise)
    fit = quick(model, pd.DataFrame(two.T, columns=list("abcd")), **RUN)
    assert "One trait does not reproduce the phenotypes' correlations, in 1 pair" in fit.summary()
    assert fit.correlations()["observed"][0] == pytest.approx(np.corrcoef(two)[0, 1])
    one = first + np.array([[0.1], [2], [2], [2]]) * noise
    summary = quick(model, pd.DataFrame(one.T, columns=list("abcd")), **RUN).summary()
    assert "One phenotype is nearly the whole trait: a carries" in summary
    assert "does not reproduce" not in summary


def test_what_relatives_share_in_one_phenotype_is_measured(trait, once):
    own = np.random.default_rng(1).normal(size=once["family"].max() + 1)[once["family"]]
    table = once.assign(sbp=once["sbp"] / once["sbp"].std() + own)
    found = own_cluster_variances(build_problem(trait(), as_table(table), 1).rows, 3)
    assert list(found[:3]) == pytest.approx([0, 0.5, 0], abs=0.1)


@given(st.integers(2, 12))
def test_a_variant_s_patterns_are_a_distribution(phenotypes):
    patterns, chances = priors.patterns(phenotypes)
    assert chances.sum() == pytest.approx(1)
    assert chances[patterns[:, 1] == 1].sum() == pytest.approx(priors.KINDS[1].sum())


def assert_tables_start(fit, expected):
    assert fit.table_names() == list(expected)
    for name, table in fit.tables().items():
        saved = pd.DataFrame(**expected[name])
        pd.testing.assert_frame_equal(table[:2], saved, check_dtype=False, atol=1e-7)


def test_a_scan_saved_in_format_3_opens():
    fit = lc.load(SAVED / "scan-variants-3.nc")
    assert_tables_start(fit, json.loads((SAVED / "scan-variants-3.json").read_text()))
    assert "from the pedigree given" in fit.summary()


@pytest.mark.parametrize("name", ["pleiotropy", "scan-variants"])
def test_fits_from_before_departures_keep_their_tables(name, tmp_path):
    expected = json.loads((SAVED / "latent-tables-2.json").read_text())[name]
    lc.load(SAVED / f"{name}-2.nc").save(tmp_path / "again.nc")
    fit = lc.load(tmp_path / "again.nc")
    assert_tables_start(fit, expected)
    assert "can pass for pleiotropic" in fit.summary()
    assert "saddlepoint" not in fit.methods()
    for newer in (fit.phenotype_effects, fit.correlations):
        with pytest.raises(lc.InputError, match="again"):
            newer()
