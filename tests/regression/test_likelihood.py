"""From a frame to a sampler's likelihood, and from its draws to predictions."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import lifecourse as lc
from lifecourse.data.formula import formula_columns
from lifecourse.data.table import as_table
from lifecourse.designs import Designed
from lifecourse.errors import InputError
from lifecourse.options import option
from lifecourse.regression.augmentation import OutcomePriors, update_outcome, whiten
from lifecourse.regression.design_effects import SerialSample
from lifecourse.regression.frame import table_frame
from lifecourse.regression.glm import regress
from lifecourse.regression.likelihood import Likelihood
from lifecourse.regression.predictive import Predictive

N = 1200
FORMULAS = ["y", "case", "visits ~ offset(log(years))", "Surv(entry, exit, died)"]


@dataclass(frozen=True)
class Plain(Designed):
    formula: str = ""
    family: str = option("auto", "", words=("auto", "count", "survival"))

    def columns(self):
        return formula_columns(self.formula, *self.design_columns())


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    psu, years, entry = np.arange(N) // 20, rng.uniform(1, 4, N), rng.uniform(0, 1, N)
    x = rng.normal(size=N) + rng.normal(0, 0.5, N)[psu]
    linear = 0.5 * x + rng.normal(0, 0.3, N)[psu]
    time = np.sqrt(entry**2 + 9 * rng.exponential(np.exp(-linear)))
    columns = {
        "y": rng.normal(linear),
        "case": 1 * (rng.random(N) < expit(linear)),
        "visits": rng.poisson(rng.gamma(3, 0.3 * years * np.exp(linear) / 3)),
        "exit": np.minimum(time, entry + years),
        "died": 1 * (time < entry + years),
        "weight": rng.gamma(3, 100, N),
    }
    return pd.DataFrame(columns).assign(x=x, psu=psu, years=years, entry=entry)


def fit(outcome, data, draws=500, **design):
    formula = outcome + (" + x" if "~" in outcome else " ~ x")
    frame = table_frame(Plain(formula=formula, **design), as_table(data))
    noise = np.random.default_rng(1).normal(size=(len(data), 2))
    likelihood = Likelihood.of(frame, noise)
    rng, outcome, kept = np.random.default_rng(2), likelihood.start(OutcomePriors()), []
    for _ in range(draws + 50):
        rows = np.vstack([frame.covariates.T, outcome.response])
        whiten(outcome, rows)
        covariance = np.linalg.inv(rows[:-1] @ rows[:-1].T)
        slopes = rng.multivariate_normal(covariance @ rows[:-1] @ rows[-1], covariance)
        update_outcome(rng, outcome, frame.covariates @ slopes)
        kept.append([*slopes, *outcome.parameters])
    kept, facts = np.array(kept[50:]), json.loads(json.dumps(likelihood.facts()))
    return frame, likelihood, kept[:, :2], Predictive.of(facts, formula, kept[:, 2:])


@pytest.mark.parametrize("outcome", FORMULAS)
def test_a_survey_has_its_design_based_estimate_and_spread(study, outcome):
    frame, likelihood, slopes, predictive = fit(outcome, study, case_weights="weight", psu="psu")
    classical = regress(frame.response, frame.covariates, frame.sample)
    error, slope = classical.covariance[1, 1] ** 0.5, predictive.widened(slopes)[:, 1]
    assert slope.mean() == pytest.approx(classical.coefficients[1], abs=1.5 * error)
    assert slope.std() == pytest.approx(error, rel=0.3)
    assert 1.1 < likelihood.design_effect < 2  # the weights alone would give 4/3
    assert "design effect" in predictive.methods()[-1]


def test_the_scale_of_the_weights_changes_nothing(study):
    one, other = (
        fit("case", study.assign(weight=study["weight"] * scale), 20, case_weights="weight")[2]
        for scale in (1, 1 / 777)
    )
    assert (one == other).all()


@pytest.mark.parametrize("cluster", [None, "psu"])
@pytest.mark.parametrize("outcome", FORMULAS)
def test_predictions_are_calibrated(study, outcome, cluster):
    frame, _, slopes, predictive = fit(outcome, study, 60, cluster=cluster)
    linear, keys = slopes @ frame.covariates.T, pd.DataFrame(index=range(N))
    batches = [(linear[:, :500], 0.0), (linear[:, 500:], 0.0)]
    times, observed = None, frame.outcome
    if predictive.baseline:
        times, observed = 1.9, 1.0 * ((study["exit"] > 1.9) | (study["died"] == 0))
    for rng in (None, np.random.default_rng(0)):
        _, found = predictive.predictions(keys, frame.table, batches, times, rng)
        found = np.hstack(list(found))
        assert found.mean() == pytest.approx(observed.mean(), abs=0.08 * observed.std())
    assert found.std() == pytest.approx(observed.std(), rel=0.15)

    def score(shift):
        moved = [(each + shift, extra) for each, extra in batches]
        return np.hstack(list(predictive.log_densities(frame.table, frame.event, moved))).mean()

    assert score(0) > max(score(-0.2), score(0.2))


def test_the_baseline_keeps_no_time_of_a_subject(study):
    _, likelihood, _, predictive = fit(FORMULAS[-1], study, 1)
    assert not np.isin(likelihood.baseline.edges, study[["entry", "exit"]]).any()
    with pytest.raises(InputError, match="end of follow-up"):
        predictive.check_times([1, 60])


@pytest.fixture(scope="module")
def adults():
    """Mortality doubles every eight years, and a harmless exposure builds up with age."""
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 85, 4000)
    death = np.log(np.exp(0.09 * age) + 2600 * rng.exponential(size=age.size)) / 0.09
    columns = {"entry": age, "exit": np.minimum(death, age + 5), "died": 1 * (death < age + 5)}
    return pd.DataFrame(columns).assign(x=rng.normal(age / 20, 0.3))


@pytest.mark.parametrize("whole_years", [False, True])
def test_age_as_the_time_scale_adjusts_for_age_as_coxs_model_does(adults, whole_years):
    if whole_years:
        adults = adults.assign(entry=np.floor(adults["entry"]), exit=np.ceil(adults["exit"]))
    frame, _, slopes, _ = fit(FORMULAS[-1], adults, 3000)
    cox = regress(frame.response, frame.covariates, "model").coefficients[1]
    assert slopes[:, 1].mean() == pytest.approx(cox, abs=0.35 * slopes[:, 1].std())


def test_the_baseline_hazard_adds_up_to_its_cumulative_hazard(adults):
    baseline = fit(FORMULAS[-1], adults, 1)[1].baseline
    levels = np.random.default_rng(0).normal(size=(1, len(baseline.masses)))
    places = baseline.places(np.linspace(0, 95, 190_001))
    totals = np.exp(baseline.log_hazard(levels, places))[0, 1:].cumsum() * 95 / 190_000
    expected = baseline.cumulative(levels, places)[0, 1:]
    assert max(baseline.tilts) > 1
    assert totals[9_999::10_000] == pytest.approx(expected[9_999::10_000], rel=0.002)


def test_heavy_ties_give_efrons_estimate(study):
    frame, _, slopes, _ = fit("Surv(year, died)", study.assign(year=np.ceil(study["exit"])))
    efron = regress(frame.response, frame.covariates, "model").coefficients[1]
    assert slopes[:, 1].mean() == pytest.approx(efron, abs=0.4 * slopes[:, 1].std())


def test_serial_variance_allows_for_neighbours():
    noise = np.random.default_rng(0).normal(size=(2001, 200))
    deviations = SerialSample(2000).deviations(noise[1:] + noise[:-1])
    assert (deviations**2).sum(axis=0).mean() == pytest.approx(4 * 2000, rel=0.05)


def test_one_exposure_far_more_clustered_than_the_rest_sets_the_design_effect():
    rng, psu = np.random.default_rng(1), np.arange(1200) % 60
    exposures = rng.normal(size=(1200, 30))
    exposures[:, 1:] += rng.normal(size=(1200, 1))  # the leading component
    exposures[:, 0] = rng.normal(size=60)[psu]
    y = rng.normal(size=60)[psu] + rng.normal(size=1200)
    table = pd.DataFrame({"y": y, "x": exposures[:, 0], "psu": psu})
    frame = table_frame(lc.LowFR("y ~ 1", psu="psu"), as_table(table))
    errors = [
        lc.ExposureRegression("y ~ 1", ["x"], **design).fit(table).effects()["sd"][0]
        for design in ({"psu": "psu"}, {})
    ]
    assert Likelihood.of(frame, exposures).design_effect >= (errors[0] / errors[1]) ** 2 > 5
