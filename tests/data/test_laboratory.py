import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.data.table import as_table

WIDE = pd.DataFrame(
    {
        "id": ["a", "b"],
        "mep_t1": ["<0.4", "6"],
        "mep_t2": ["2", "ND"],
        "mbp_t1": [1.0, 2.0],
        "mbp_t2": [0.1, np.nan],
        "sg_t1": [1.01, 1.02],
        "sg_t2": [1.04, 1.02],
        "lod_t1": [0.2, 0.3],
        "lod_t2": [0.5, 0.8],
    }
)
LONG = pd.wide_to_long(WIDE, ["mep", "mbp", "sg", "lod"], "id", "time", sep="_t").reset_index()


@pytest.fixture(params=["wide", "long"])
def cohort(request):
    if request.param == "wide":
        return lc.Cohort.from_wide(WIDE, "{exposure}_t{time}", id="id")
    return lc.Cohort.from_long(LONG, "id", "time", ["mep", "mbp", "sg"])


@pytest.fixture
def limited(cohort):
    return cohort.with_detection_limits({"mep": "lod"}).select(["mep", "mbp"])


@pytest.mark.parametrize(
    ("cell", "limit"),
    [
        *[
            (cell, 0.05)
            for cell in ("<0.05", "< 0.05", "<=.05", "≤0.05", "<5e-2", "ND (0.05)", "<LOD=0.05")
        ],
        *[
            (cell, np.inf)
            for cell in ("<LOD", "< lod", "<LOQ", "ND", "n.d.", "BDL", "Not detected")
        ],
    ],
)
def test_laboratory_notation_is_a_non_detect(cell, limit):
    values, below = as_table(pd.DataFrame({"x": [cell, "1.5", None]})).readings("x")
    np.testing.assert_array_equal(values, [limit, 1.5, np.nan])
    assert below.tolist() == [True, False, False]


@pytest.mark.parametrize("cell", [">100", "<", "<low", "Ndola", "1<2"])
def test_other_text_is_refused(cell):
    with pytest.raises(lc.InputError, match="is not a number"):
        as_table(pd.DataFrame({"x": [cell, "1.5"]})).readings("x")


def test_non_detects_never_pass_for_a_factors_levels():
    table = as_table(
        pd.DataFrame({"x": ["ND", "ND", "ND", "2"], "state": ["ND", "NY", "ND", "CA"]})
    )
    assert (table.is_numeric("x"), table.is_numeric("state")) == (True, False)


def test_limits_come_from_the_cell_a_number_or_a_column(cohort, limited):
    with pytest.raises(lc.InputError, match=r"subject 'b', exposure 'mep' at time 2.*has no limit"):
        cohort.grid()
    readings, below = limited.grid()
    assert readings[:, 0].tolist() == [[0.4, 2], [6, 0.8]]
    assert below[:, 0].tolist() == [[True, False], [False, True]]
    assert cohort.with_detection_limits({"mep": 0.1}).grid()[0][:, 0].tolist() == [
        [0.4, 2],
        [6, 0.1],
    ]
    assert "lod" not in cohort.with_detection_limits({"mep": "lod"}).exposures
    with pytest.raises(lc.InputError, match="no column 'batch"):
        cohort.with_detection_limits({"mep": "batch"})


def test_a_limit_follows_its_non_detect_through_every_step(limited):
    corrected = limited.correct_specific_gravity("sg")
    assert corrected.grid()[0][:, 0] == pytest.approx(np.array([[0.8, 1], [6, 0.8]]))
    summed = corrected.sum_exposures(
        {"both": ["mep", "mbp"]}, molar_masses={"mep": 2, "mbp": 4}
    ).log()
    readings, below = summed.grid()
    np.testing.assert_allclose(readings[:, 0], np.log([[0.9, 0.5125], [3.5, np.nan]]))
    assert below[:, 0].tolist() == [[True, False], [False, False]]
    averaged = summed.bin_times(edges=[0, 3], labels=["pregnancy"])
    assert (averaged.times, averaged.below.ravel().tolist()) == (("pregnancy",), [True, False])


@given(st.sampled_from([("sqrt2", 2**-0.5), ("half", 0.5), ("limit", 1)]), st.floats(0.01, 100))
def test_substitution_commutes_with_logs(rule, limit):
    cohort = lc.Cohort.from_wide(WIDE, "mep_t{time}").with_detection_limits({"mep_t": limit})
    before = cohort.substitute_non_detects(rule[0]).log()
    after = cohort.log().substitute_non_detects(rule[0])
    np.testing.assert_allclose(before.readings, after.readings, atol=1e-12)
    assert before.readings[3, 0] == pytest.approx(np.log(limit * rule[1]))
    assert not before.below.any()
    assert (before.status > 0).tolist() == cohort.below.tolist()


def test_readings_without_creatinine_are_counted():
    table = LONG.assign(creatinine=[2, np.nan, 4, 4])
    cohort = lc.Cohort.from_long(table, "id", "time", ["mbp"]).correct_creatinine("creatinine")
    np.testing.assert_array_equal(cohort.readings.ravel(), [0.5, np.nan, 0.025, np.nan])
    assert "1 readings have no creatinine" in cohort.notes[-1]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda c: c.log().correct_creatinine("sg"), "Take logs after"),
        (lambda c: c.log().sum_exposures({"s": ["mep"]}), "Take logs after"),
        (lambda c: c.correct_specific_gravity("lod"), "subject 'a': lod at time 1 is 0.2"),
        (lambda c: c.correct_specific_gravity("sg").correct_creatinine("sg"), "already corrected"),
        (lambda c: c.bin_times(5).correct_creatinine("sg"), "before binning|changes within"),
        (lambda c: c.sum_exposures({"mbp": ["mep"]}), "a name that no exposure has"),
        (lambda c: c.sum_exposures({"s": ["mep", "mbp"]}, molar_masses={"mep": 1}), "for each of"),
    ],
)
def test_steps_that_would_be_wrong_are_refused(limited, step, message):
    with pytest.raises(lc.InputError, match=message):
        step(limited)


def test_predictions_need_the_fits_correction(quick):
    table = lc.simulate.exposure_histories("none", 60, times=8, seed=1).table
    table = table.assign(sg=np.linspace(1.01, 1.03, 60))
    cohort = lc.Cohort.from_wide(table, "pm25_t{time}")
    fit = quick(lc.BASOFR("y ~ 1"), cohort.correct_specific_gravity("sg"))
    one = cohort.take(np.arange(60) == 0)
    with pytest.raises(lc.InputError, match=r"gravity of 1\.02, but .* 1\.01"):
        fit.predict(one.correct_specific_gravity("sg"))
    assert len(fit.predict(one.correct_specific_gravity("sg", reference=1.02))) == 1
