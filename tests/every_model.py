"""A small analysis for each model, for the tests that all must pass alike."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

import lifecourse as lc
from lifecourse.model import SampledModel

PATTERN = "{exposure}_t{time}"
SECRET = "patient-"  # starts every ID


@dataclass(frozen=True, eq=False)
class Analysis:
    model: object
    table: pd.DataFrame
    outcome: str
    per_outcome: bool = True  # whether the main table is in that outcome's units

    def data(self, table=None):
        table = self.table if table is None else table
        return (
            lc.Cohort.from_wide(table, PATTERN, id="id")
            if self.model.DECLARED.takes == "cohort"
            else table
        )

    def fit(self, table=None, **options):
        with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
            return self.model.fit(self.data(table), **self.brief | options)

    @property
    def brief(self):
        sampling = {"chains": 2, "draws": 150, "tune": 60}
        return {"seed": 1, "cores": 1, "progress": False} | (
            sampling if isinstance(self.model, SampledModel) else {}
        )


def _identified(table):
    ids = table["id"] if "id" in table else np.arange(len(table))
    return table.assign(id=SECRET + pd.Series(ids).astype(str))


def _analyses():
    births = lc.simulate.birth_cohort(subjects=150, seed=1).table
    births = _identified(births.filter(regex="^(id|glucose|sex|mep|mbp|mcpp|mehp)(_t.)?$"))
    weeks = lc.simulate.exposure_histories("window", 150, times=8, exposures=2, snr=1, seed=1).table
    weeks = _identified(weeks)
    mixture = _identified(lc.simulate.mixture(subjects=150, exposures=4, seed=1).table)
    adults = _identified(lc.simulate.heterogeneous_groups(400, seed=1).table)
    families = _identified(lc.simulate.families(40, visits=2, seed=1).table)
    few, four = {"permutations": 99}, ["x1", "x2", "x3", "x4"]
    trait = lc.LatentTrait(
        continuous=["glucose", "sbp", "hdl"],
        binary=["fatty_liver"],
        latent="age",
        subject="id",
        cluster="family",
    )
    return {
        "lowfr": Analysis(lc.LowFR("glucose ~ sex"), births, "glucose"),
        "quadratic": Analysis(lc.QuadraticRegression("glucose ~ sex"), births, "glucose"),
        "basofr": Analysis(lc.BASOFR("y ~ 1"), weeks, "y"),
        "wqs": Analysis(lc.WQS("y ~ sex + age", four, **few), mixture, "y"),
        "exposure-regression": Analysis(lc.ExposureRegression("y ~ sex + age", four), mixture, "y"),
        "qgcomp": Analysis(lc.QuantileGComputation("y ~ sex + age", four), mixture, "y"),
        "reverse-dlm": Analysis(lc.ReverseDLM("y ~ 1", **few), weeks, "y", False),
        "lagged-wqs": Analysis(lc.LaggedWQS("y ~ 1", **few), weeks, "y", False),
        "bkmr": Analysis(lc.BKMR("y ~ sex + age", ["x1", "x2", "x3", "x4"]), mixture, "y"),
        "covreg": Analysis(
            lc.CovarianceRegression(
                ["dbp", "log(glucose)"], mean="sex + age_group", covariance="sex", rank=1
            ),
            adults,
            "dbp",
            False,
        ),
        "latent-trait": Analysis(trait, families, "sbp", False),
    }


ANALYSES = _analyses()


@cache
def fitted(name):
    return ANALYSES[name].fit()
