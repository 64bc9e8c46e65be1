import dataclasses
import warnings

import numpy as np
import pandas as pd
import polars
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import lifecourse as lc
from lifecourse.cli.main import main


def errors(fit, truth):
    """Each estimate's distance from the truth, in its SDs."""
    joined = [fit.table(name).merge(table, validate="1:1") for name, table in truth.items()]
    assert sum(map(len, joined)) == sum(len(fit.table(name)) for name in truth)
    return pd.concat([(each["estimate"] - each["truth"]) / each["sd"] for each in joined])


def test_the_default_converges_on_the_truth(fitted, families):
    assert fitted.converged
    assert errors(fitted, families.truth).abs().max() < 3.5
    assert fitted.anchor == "glucose"
    assert "Falling as the trait rises: hdl." in fitted.findings()
    assert len(fitted.diagnostics()) == sum(map(len, families.truth.values())) + 2 * 5
    assert not any("departs" in line or "correlations" in line for line in fitted.findings())
    assert fitted.to_datatree()["posterior"]["loadings"].dims == ("chain", "draw", "phenotype")


def test_random_slopes(quick, trait):
    data = lc.simulate.families(80, visits=5, slope_sd=0.06, seed=2)
    assert errors(quick(trait(subject_slopes="age"), data.table), data.truth).abs().max() < 3.5


def test_cluster_slopes_are_reported(brief, trait, visits):
    components = brief(trait(cluster_slopes="age"), visits).variance_components()
    assert list(components["term"][:3]) == ["Intercept", "age", "Intercept, age"]


def test_one_visit_has_no_subject_effects(quick, trait):
    data = lc.simulate.families(200, visits=1, seed=3)
    fit = quick(trait(), data.table)
    assert errors(fit, data.truth).abs().max() < 3.5
    assert "subject effects are not identified and are left out" in fit.summary()


@pytest.mark.parametrize(
    ("options", "components"),
    [
        ({"cluster": None}, {"subject", "phenotype", "residual"}),
        ({"continuous": []}, {"cluster", "subject", "phenotype"}),
        ({"continuous": [], "subject": None, "cluster": None, "latent": "1"}, set()),
    ],
)
def test_reductions(brief, trait, visits, options, components, tmp_path):
    fit = brief(trait(**options), visits)
    assert set(fit.variance_components()["component"]) == components
    fit.save(tmp_path / "fit.nc")
    loaded = lc.load(tmp_path / "fit.nc")
    assert loaded.summary() == fit.summary()
    assert np.isfinite(loaded.trait_scores(visits[:9])["sd"]).all()
    assert np.isfinite(loaded.predict(visits[:9])["sd"]).all()
    assert all(len(table) for table in loaded.tables().values())


def test_a_phenotype_measured_once_has_no_subject_effect(brief, trait, visits):
    fit = brief(trait(), visits.assign(sbp=visits["sbp"].where(visits["visit"] == 1)))
    assert "sbp" not in set(fit.variance_components().query("component == 'phenotype'")["term"])
    assert "no subject effect of their own: sbp" in fit.summary()


def test_ignoring_families_inflates_loadings_and_shrinks_effects(quick, trait):
    table = lc.simulate.families(500, visits=1, seed=4).table
    right, wrong = (quick(trait(binary=[], cluster=each), table) for each in ("family", None))
    factor = np.hypot(1, right.variance_components()["estimate"][0])
    ratios = wrong.loadings()["estimate"] / right.loadings()["estimate"]
    assert factor > 1.1
    assert list(ratios) == pytest.approx([factor] * 3, rel=0.05)
    ages = [fit.latent_effects()["estimate"][1] for fit in (right, wrong)]
    assert ages[0] / ages[1] == pytest.approx(factor, rel=0.1)


def test_selection_and_pleiotropy(quick, trait):
    table = lc.simulate.families(120, visits=2, effect=0.6, loadings={"sbp": 0}, seed=5).table
    table["other"] = table["id"] % 3
    fit = quick(trait(continuous=["sbp", "glucose", "hdl"], variants=["snp", "other"]), table)
    inclusion = fit.loadings()["inclusion"]
    assert inclusion[0] < 0.5 < 0.99 < inclusion[1:].min()
    assert fit.anchor == "glucose"
    factors = fit.bayes_factors().set_index("name")
    assert factors.loc["sbp", "bayes_factor"] == pytest.approx(inclusion[0] / (1 - inclusion[0]))
    assert list(factors.loc["glucose", ["bayes_factor", "at_least"]]) == [1000, True]
    pleiotropic = fit.pleiotropy()["pleiotropic"]
    assert pleiotropic[0] > 0.99
    assert pleiotropic[1] == pytest.approx((fit.draws["effects"][..., 2] != 0).mean(), abs=0.1)
    assert pleiotropic[1] < 0.7


def test_a_covariate_s_bayes_factor_is_the_ratio_of_densities_at_zero(quick, trait, visits):
    fit = quick(trait(latent="age + visit", effect_scale=2), visits, draws=300)
    effect = fit.draws["effects"][..., 1]
    normal = effect.std() / 2 * np.exp(0.5 * (effect.mean() / effect.std()) ** 2)
    assert fit.bayes_factors()["bayes_factor"].iloc[-1] == pytest.approx(normal, rel=0.3)


def test_unrelated_phenotypes_are_said_to_share_nothing(quick):
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 3)), columns=list("abc"))
    assert "may mean little" in quick(lc.LatentTrait(continuous=list("abc")), table).summary()


def test_published_zeroes_a_phenotype_that_runs_the_other_way(quick, trait, visits):
    options = dataclasses.asdict(trait())
    del options["signs"], options["departures"]
    fit = quick(lc.LatentTrait.published(**options), visits)
    assert fit.draws["loadings"].min() == 0
    assert "phenotype_effects" not in fit.table_names()
    assert list(fit.loadings()["inclusion"] < 0.2) == [False, False, True, False, False]


def test_the_anchor_turns_the_trait(brief, trait, visits):
    usual, turned = brief(trait(), visits), brief(trait(anchor="hdl"), visits)
    for name, sign in {"loadings": -1, "latent_effects": -1, "direct_effects": 1}.items():
        expected = sign * usual.table(name)["estimate"]
        assert list(turned.table(name)["estimate"]) == pytest.approx(list(expected))


@settings(max_examples=2)
@given(st.integers(0, 1000))
def test_order_of_rows_and_columns_and_cores_change_nothing(brief, trait, families, seed):
    shuffled = families.table.sample(frac=1, random_state=seed)
    shuffled = polars.from_pandas(shuffled.sample(frac=1, axis=1, random_state=seed))
    expected = brief(trait(), families.table, cores=1, seed=seed).draws
    np.testing.assert_equal(brief(trait(), shuffled, cores=2, seed=seed).draws, expected)


def test_units_and_origins_change_no_conclusion(brief, trait, visits):
    model = trait(subject_slopes="age")
    moved = visits.assign(sbp=visits["sbp"] * 1e3 - 50, age=visits["age"] * 12 + 2000)
    before, after = (brief(model, each, draws=8, tune=2) for each in (visits, moved))
    for name, factors in {"loadings": [1, 1e3, 1, 1, 1], "latent_effects": [1, 1 / 12]}.items():
        expected = before.table(name)["estimate"] * factors
        assert list(after.table(name)["estimate"]) == pytest.approx(list(expected), rel=1e-4)
    scores = before.trait_scores(visits[:20]), after.trait_scores(moved[:20])
    assert_frame_equal(*scores, atol=1e-4)


def test_standardize_false_agrees_under_wide_priors(quick, trait, visits, fitted):
    fit = quick(trait(standardize=False, effect_scale=300, loading_scale=10, sd_scale=10), visits)
    gaps = (fit.loadings()["estimate"] - fitted.loadings()["estimate"]) / fit.loadings()["sd"]
    assert gaps.abs().max() < 0.6


@pytest.mark.parametrize(
    ("no", "yes", "event"),
    [("no", "yes", "yes"), (False, True, "True"), ("FALSE", "TRUE", "TRUE"), (1, 2, "2")],
)
def test_binary_codes(brief, trait, visits, no, yes, event):
    recoded = visits.assign(fatty_liver=visits["fatty_liver"].map({"no": no, "yes": yes}))
    fit = brief(trait(), recoded)
    assert_frame_equal(fit.loadings(), brief(trait(), visits).loadings())
    count = (visits["fatty_liver"] == "yes").sum()
    assert f"The event is fatty_liver = {event} ({count} of" in fit.summary()


def test_expressions_and_odd_names(brief, trait, visits):
    odd = visits.rename(columns={"hdl": "HDL (mmol/l)"})
    model = trait(continuous=["log(glucose)", "HDL (mmol/l)"], binary=["I(sbp > 120)"])
    plain = visits.assign(glucose=np.log(visits["glucose"]), high=(visits["sbp"] > 120) * 1.0)
    plain.loc[visits["sbp"].isna(), "high"] = np.nan
    fit = brief(model, odd)
    expected = brief(trait(continuous=["glucose", "hdl"], binary="high"), plain)
    np.testing.assert_equal(fit.draws, expected.draws)


def test_exclusions_count_subjects_and_visits(brief, trait, visits):
    visits.loc[[0, 1, 2, 3], "age"] = np.nan
    visits.loc[6, trait().phenotypes] = np.nan
    fit = brief(trait(), visits)
    expected = [["no phenotype measured", 0, 1], ["missing age", 1, 4]]
    assert fit.exclusions().to_numpy().tolist() == expected
    assert fit.n_subjects == visits["id"].nunique() - 1
    for table in (fit.trait_scores(visits[:8]), fit.predict(visits[:8])[::5]):
        assert list(table["estimate"].isna()) == [True] * 4 + [False] * 4


def test_trait_scores_track_the_trait_in_the_input_s_order(fitted, families):
    shuffled = families.table.sample(frac=1, random_state=1)
    scores = fitted.trait_scores(shuffled)
    assert list(scores["row"]) == list(shuffled.index)
    assert list(scores["id"]) == list(shuffled["id"])
    truth = (families.trait - families.trait.mean())[shuffled.index].to_numpy()
    assert np.corrcoef(scores["estimate"], truth)[0, 1] > 0.85
    assert 0.91 < ((scores["lower"] < truth) & (truth < scores["upper"])).mean() < 0.985


def test_predictions_for_new_families(fitted):
    new = lc.simulate.families(400, visits=1, seed=6).table
    predicted = fitted.predict(new[["sex", "age", "snp"]].round())
    assert list(predicted["phenotype"][:6]) == [*fitted.model.phenotypes, "glucose"]
    predicted["observed"] = fitted.model.observations(fitted.model.accept(new)).values.ravel()
    means = predicted.groupby("phenotype")[["estimate", "observed", "sd"]].mean()
    assert ((means["estimate"] - means["observed"]).abs() < 3 * means["sd"]).all()
    assert predicted.query("phenotype == 'hdl'")[["estimate", "observed"]].corr().iloc[0, 1] > 0.3


def test_cross_validation_keeps_families_together(trait, visits):
    shuffled = visits.sample(frac=1, random_state=1)
    seen = trait().observations(trait().accept(shuffled))
    assert (pd.Series(seen.clusters).groupby(shuffled["family"].to_numpy()).nunique() == 1).all()
    with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
        folds = lc.cross_validate(
            trait(), shuffled, 2, seed=1, chains=1, draws=20, tune=10, cores=1, progress=False
        )
    assert folds["n"].sum() == len(visits)
    assert folds["mse hdl"].mean() < visits["hdl"].var()


def test_the_command_writes_what_the_library_finds(brief, trait, visits, tmp_path, capsys):
    visits = visits.assign(id=visits["id"].map("person-{}".format))
    visits.assign(family=visits["family"].map("house-{}".format)).to_csv(tmp_path / "visits.csv")
    options = (
        "--continuous glucose,sbp hdl --binary fatty_liver retinopathy --latent age --variants snp "
        "--direct sex --subject id --cluster family --trait-scores "
        "--seed 1 --chains 2 --draws 20 --tune 8 --no-progress"
    )
    path, out = str(tmp_path / "visits.csv"), tmp_path / "out"
    assert main(["latent-trait", path, "--out", str(out), *options.split()]) == 3
    assert "The event is retinopathy = yes" in capsys.readouterr().out
    expected = brief(trait(latent="age", variants="snp"), tmp_path / "visits.csv")
    loaded = lc.load(out / "fit.nc")
    for name, table in expected.tables().items():
        assert_frame_equal(loaded.table(name), table)
        assert_frame_equal(pd.read_csv(out / f"{name}.csv"), table)
    assert_frame_equal(loaded.predict(visits[:5]), expected.predict(visits[:5]))
    scores = pd.read_csv(out / "trait_scores.csv")
    assert list(scores["id"]) == list(visits["id"])
    assert lc.plot(loaded, "trait_scores", data=visits[:20]).axes[0].get_ylabel() == "Visits"
    for name in ("fit.nc", "report.html"):
        assert b"person-" not in (out / name).read_bytes()
        assert b"house-" not in (out / name).read_bytes()


def test_genotypes_are_mendelian():
    data = lc.simulate.families(100, visits=1, null_variants=300, seed=1)
    counts, children = data.genotypes.set_index("id"), data.pedigree.query("father > 0")
    child, father, mother = (counts.loc[children[k]].to_numpy() for k in ("id", "father", "mother"))
    assert (child >= (father == 2) * 1 + (mother == 2)).all()
    assert (child <= (father > 0) * 1 + (mother > 0)).all()
    both = child[(father == 1) & (mother == 1)]
    assert list(np.bincount(both) / both.size) == pytest.approx([0.25, 0.5, 0.25], abs=0.02)
    assert_frame_equal(data.table, lc.simulate.families(100, visits=1, seed=1).table)
