import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli.main import main


def test_a_cohort(table):
    limit = table["bpa_t1"].quantile(0.3)
    cohort = lc.Cohort.from_wide(table, "{exposure}_t{time}", id="id")
    described = lc.describe(cohort.with_detection_limits({"bpa": limit}))
    row = described.exposures().query("exposure == 'bpa' and time == 1").iloc[0]
    assert row["missing"] == table["bpa_t1"].isna().sum()
    assert row["percent_detected"] == pytest.approx(70, abs=0.5)
    assert row[["p5", "p25"]].isna().all()
    assert row[["p50", "p95"]].tolist() == pytest.approx(
        table["bpa_t1"].quantile([0.5, 0.95]).tolist()
    )

    patterns = described.missing().set_index("missing")["n"]
    assert (patterns["nothing"], patterns.sum()) == (len(table.dropna()), len(table))
    assert (
        patterns["the visit at 3"]
        == (table["mep_t3"].isna() & table[["mep_t1", "mep_t2"]].notna().all(axis=1)).sum()
    )
    long = pd.wide_to_long(table, ["mep", "mbp"], "id", "time", sep="_t")
    found = described.correlations().query("first == 'mep' and second == 'mbp'")["correlation"]
    assert found.item() == pytest.approx(long["mep"].corr(long["mbp"], method="spearman"))
    suits = described.models().set_index("model")["suits"]
    assert (suits["LowFR"], suits["BASOFR"]) == (True, False)


def test_reliability_is_the_share_of_variance_between_subjects():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 1)) + rng.normal(0, 3**0.5, (4000, 4)) + [0, 5, 10, 15]
    values[rng.random(values.shape) < 0.2] = np.nan
    cohort = lc.Cohort.from_wide(pd.DataFrame(values).add_prefix("x"), "x{time}")
    assert lc.describe(cohort).reliability()["icc"].item() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("more", [[], ["--exposures", "{exposure}_t{time}"]])
def test_the_command_shows_no_participant(table, tmp_path, capsys, more):
    table = table.assign(id=table["id"] + 77_000_000, name="Child " + table["id"].astype(str))
    table.to_csv(tmp_path / "a.csv", index=False)
    assert main(["describe", str(tmp_path / "a.csv"), *more, "--out", str(tmp_path / "out")]) == 0
    written = capsys.readouterr().out + "".join(
        p.read_text("latin-1") for p in (tmp_path / "out").iterdir()
    )
    assert "Models that suit" in written
    assert not any(secret in written for secret in ("Child 1", "7.7e+07", "770001"))


def test_values_tied_at_the_floor_are_not_called_detected():
    rng = np.random.default_rng(0)
    values = rng.lognormal(3, 1, 80).round(1)
    table = pd.DataFrame({"bpa_t1": np.where(values < 15, 10.61, values), "bpa_t2": values})
    table["cigarettes"] = rng.integers(1, 30, 80) * (values > 20)
    cohort = lc.Cohort.from_wide(table, "{exposure}_t{time}")
    for described in (lc.describe(cohort), lc.describe(cohort.log())):
        found = described.exposures()
        assert found["tied_at_floor"].tolist() == [(values < 15).sum(), 0]
        np.testing.assert_allclose(found["percent_detected"], [100 * (values >= 15).mean(), 100])
        assert found["p50"][1] == pytest.approx(np.median(values))
        assert described.columns()["tied_at_floor"].tolist() == [0]
        assert "'bpa' are tied at the floor" in described.summary()
