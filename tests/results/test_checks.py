import pytest

import lifecourse as lc
from lifecourse.results.checks import calibration

PATTERN = "{exposure}_t{time}"


def test_no_outcome_informs_its_own_prediction(quick, table):
    fit = quick(lc.LowFR("glucose ~ sex"), table)
    before = fit.predictive_checks(lc.Cohort.from_wide(table, PATTERN, id="id"), folds=3)
    assert before["observed"].tolist() == table["glucose"].tolist()
    assert calibration(before)["coverage"].mean() == pytest.approx(0.95, abs=0.04)

    table.loc[0, "glucose"] += 100
    after = fit.predictive_checks(lc.Cohort.from_wide(table, PATTERN, id="id"), folds=3)
    same_fold = before["fold"] == before["fold"][0]
    assert (after["estimate"] == before["estimate"]).tolist() == same_fold.tolist()
    assert after["percentile"][0] == 1


def test_a_cluster_is_held_out_whole(quick, table):
    table["family"] = table["id"] // 3
    cohort = lc.Cohort.from_wide(table, PATTERN).select(["mep", "mbp"])
    checks = quick(lc.LowFR("glucose ~ 1", cluster="family"), cohort).predictive_checks(
        cohort, folds=2
    )
    assert checks.groupby(table["family"])["fold"].nunique().max() == 1
