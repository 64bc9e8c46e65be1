"""Every model against every outcome and design: each cell works alike, or is refused."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from every_model import ANALYSES

import lifecourse as lc
from lifecourse.catalog import MODELS

pytestmark = pytest.mark.filterwarnings("ignore::lifecourse.ConvergenceWarning")

LIKELIHOOD = {"wqs", "exposure-regression", "qgcomp"}
SAMPLED = {"lowfr", "quadratic", "basofr", "bkmr"}
REGRESSIONS = LIKELIHOOD | SAMPLED
SURVEY = {"case_weights": "weight", "strata": "stratum", "psu": "unit"}
# Each cell's outcome, any offset, its options, and the models that have it.
CELLS = {
    "survival": ("Surv(exit, died)", "", {}, REGRESSIONS),
    "late entry": ("Surv(entry, exit, died)", "", {}, REGRESSIONS),
    "count": ("cases", " + offset(log(years))", {}, REGRESSIONS),
    "cluster": (None, "", {"cluster": "site"}, {*REGRESSIONS, "reverse-dlm", "lagged-wqs"}),
    "survey": (None, "", SURVEY, {*REGRESSIONS, "covreg"}),
    "subset": (None, "", {"subset": ["stratum > 0", "smoker != 1"]}, set(MODELS)),
    "modifiers": (None, " + half", {"modifiers": ["half"]}, REGRESSIONS - {"basofr"}),
}
FILLED = [(name, cell) for cell, (*_, names) in CELLS.items() for name in MODELS if name in names]
EMPTY = [(name, cell) for cell in CELLS for name in MODELS if (name, cell) not in FILLED]
RATIOS = {"survival": "hazard ratio", "late entry": "hazard ratio", "count": "rate ratio"}


@cache
def widened(name):
    """The model's usual table, with outcomes of each family that follow its own."""
    analysis, rng = ANALYSES[name], np.random.default_rng(1)
    table, person = analysis.table, pd.factorize(analysis.table["id"])[0]
    score = table[analysis.outcome].rank(pct=True).fillna(0.5) - 0.5
    years = rng.uniform(1, 3, len(table))
    times = 9 + 5 * rng.exponential(np.exp(-2 * score))  # after the last exposure
    return table.assign(
        entry=rng.uniform(8, 9, len(table)),
        exit=np.minimum(times, 18),
        died=1 * (times < 18),
        years=years,
        cases=rng.poisson(years * np.exp(2 * score)),
        site=person // 3,
        weight=1.0 + person % 7 / 3,
        stratum=person % 10,
        unit=person // 10 % 4,
        smoker=np.where(person % 15 == 1, np.nan, person % 15 == 2),
        half=np.where(person // 2 % 2, "first", "second"),
    )


def posed(name, cell):
    analysis, (outcome, more, options, _) = ANALYSES[name], CELLS[cell]
    if outcome or more:
        left, right = analysis.model.formula.split("~")
        options = options | {"formula": f"{outcome or left} ~ {right}{more}"}
    return replace(analysis, model=replace(analysis.model, **options), table=widened(name))


def main_table(fit):
    return fit.table(fit.model.DECLARED.main_table)


@pytest.mark.parametrize(("name", "cell"), FILLED)
def test_a_filled_cell_fits_predicts_saves_and_says_so(name, cell, tmp_path):
    analysis = posed(name, cell)
    fit = analysis.fit()
    table, said = main_table(fit), fit.methods()
    assert np.isfinite(table["estimate"]).any()
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(main_table(lc.load(tmp_path / "fit.nc")), table)
    assert np.isfinite(fit.predict(analysis.data(analysis.table.head(12)))["estimate"]).all()
    assert all(fit.findings())
    if cell in RATIOS:
        limits = table[["ratio", "ratio_lower", "ratio_upper"]]
        np.testing.assert_allclose(np.log(limits), table[["estimate", "lower", "upper"]])
        assert RATIOS[cell] in said
        assert ("proportional_hazards" in fit.table_names()) == (cell != "count")
    elif cell == "subset":
        reasons = fit.exclusions()["reason"].tolist()
        assert [each.split()[0] for each in reasons[:3]] == ["did", "did", "cannot"]
    elif cell == "modifiers":
        assert set(fit.modifier_differences()["reference"]) == {"first"}
    else:
        assert {"cluster": "clustered by site", "survey": "sampling design"}[cell] in said


@pytest.mark.parametrize(("name", "cell"), EMPTY)
def test_an_empty_cell_is_refused(name, cell):
    model = ANALYSES[name].model
    if (name, cell) == ("latent-trait", "cluster"):  # its clusters are families
        assert model.cluster
    elif hasattr(model, "formula"):
        with pytest.raises(lc.InputError, match=f"{type(model).__name__} (cannot|takes no)"):
            posed(name, cell).fit()
    else:
        with pytest.raises(lc.InputError, match="cannot allow for"):
            replace(model, **CELLS[cell][2] or {"family": cell})


@pytest.mark.parametrize("name", sorted(CELLS["survey"][-1] & set(MODELS)))
def test_the_scale_of_the_weights_changes_nothing(name):
    analysis = posed(name, "survey")
    scaled = analysis.table.eval("weight = 4096 * weight")
    pd.testing.assert_frame_equal(main_table(analysis.fit(scaled)), main_table(analysis.fit()))


@pytest.mark.parametrize("name", MODELS)
def test_missing_covariates_are_imputed_and_pooled(name):
    analysis = ANALYSES[name]
    model, table = analysis.model, widened(name)
    if hasattr(model, "formula"):
        model, column = replace(model, formula=f"{model.formula} + years"), "years"
    else:
        column = model.covariates()[0]
    gaps = table.assign(**{column: table[column].mask(table["stratum"] == 3)})
    fit = lc.fit_imputed(model, analysis.data(gaps), 2, **analysis.brief)
    assert fit.n_subjects == table["id"].nunique()
    assert main_table(fit)["missing_information"].dropna().between(0, 1).all()
