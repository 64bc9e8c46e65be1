"""Saved fits keep the intervals that they had when they were made."""

import json
from pathlib import Path

import numpy as np
import pytest

import lifecourse as lc

SAVED = Path(__file__).parents[2] / "results" / "saved"


def intervals(fit, name):
    """A few rows of each table that has them."""
    new = lc.read_table(SAVED / f"{name}-2.csv")
    new = new if name == "wqs" else lc.Cohort.from_wide(new, "{exposure}_t{time}", id="id")
    tables = fit.tables() | {"predict": fit.predict(new)}
    return {
        title: table.filter(regex="estimate|lower|upper").dropna().head(4).to_numpy(float)
        for title, table in tables.items()
        if "lower" in table
    }


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("name", ["wqs", "lagged-wqs", "reverse-dlm"])
def test_a_saved_fit_keeps_its_intervals_when_opened_and_saved_again(name, version, tmp_path):
    lc.load(SAVED / f"{name}-{version}.nc").save(tmp_path / "again.nc")
    fit = lc.load(tmp_path / "again.nc")
    expected = json.loads((SAVED / "wqs-tables.json").read_text())[f"{name}-{version}"]
    for title, found in intervals(fit, name).items():
        np.testing.assert_allclose(found, expected[title], atol=1e-6)
    assert ("saved by an earlier version" in fit.summary()) == (version == 2)
