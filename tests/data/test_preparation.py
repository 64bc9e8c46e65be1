"""Stacking, recoding, deriving, flags and titles, and their repetition on new data."""

import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import lifecourse as lc
from lifecourse.data.exposures import as_cohort
from lifecourse.data.repeating import repeat_steps
from lifecourse.data.wording import steps_in_words

NA = np.nan
RAW = pd.DataFrame(
    {
        "id": [1, 2, 3, 4, 5, 6],
        "sex": [1, 2, 2, 1, 9, 1],
        "grams": [3000, 3500, 2500, 4000, 3100, 2900],
        "mbp": [0.7, 2, 4, 0.7, 8, NA],
        "mbp_flag": [1, 0, 0, 1, 0, NA],
        "mep": [1.0, 2, 3, 4, 5, 6],
        "sg": [1.01, 1.02, 1.03, 1.02, 1.01, 1.02],
    }
)
STEPS = {
    "missing": {"sex": [9]},
    "recode": {"sex": {2: "girl", 1: "boy"}},
    "derive": {"kg": "grams / 1000", "small_boy": "kg < 3 & sex == 'boy'"},
}


def notes(frame):
    return " ".join(frame.attrs["lifecourse_notes"])


def test_wildcards_stack_and_then_join(tmp_path):
    RAW[:3][["id", "sex"]].to_csv(tmp_path / "demo_9.csv.gz", index=False)
    RAW[3:][["sex", "id"]].to_csv(tmp_path / "demo_10.csv.gz", index=False)
    RAW[:2][["id", "mep"]].to_csv(tmp_path / "lab_a.csv", index=False, sep=";", decimal=",")
    RAW[4:][["id", "mep"]].to_csv(tmp_path / "lab_b.csv", index=False)
    files = [tmp_path / "demo_*.csv", f"{tmp_path}/lab_?.csv"]
    found = lc.read_table(files, on="id", file_column="cycle")
    assert found["sex"].tolist() == RAW["sex"].tolist()
    assert found["cycle"].tolist() == ["demo_9"] * 3 + ["demo_10"] * 3
    np.testing.assert_array_equal(found["mep"], [1, 2, NA, NA, 5, 6])
    assert "Stacked demo_9.csv.gz (3 rows), demo_10.csv.gz (3 rows)" in notes(found)
    with pytest.raises(lc.InputError, match="No file matches"):
        lc.read_table(tmp_path / "exam_*.csv")
    RAW[4:][["id", "mep"]].to_csv(tmp_path / "lab_c.csv", index=False)
    with pytest.raises(lc.InputError, match="count twice"):
        lc.read_table(files[1])


def test_differences_between_stacked_files_are_reported(tmp_path):
    first = pd.DataFrame({"sex": [1, 2], "BMI": [20, 21.5], "lead": [1.5, 2], "site": [1, 2]})
    second = pd.DataFrame({"sex": [1, 2], "bmi": [22, 23.5], "lead": [7.5, 9], "site": [1, 1]})
    for name, frame, labels, unit in [
        ("a", first, {"sex": {1: "boy", 2: "girl"}, "site": {1: "Oslo", 2: "Bergen"}}, "µg/dL"),
        ("b", second, {"sex": {1: "girl", 2: "boy"}}, "nmol/L"),
    ]:
        options = {"variable_value_labels": labels, "column_labels": {"lead": f"Lead ({unit})"}}
        pyreadstat.write_sav(frame, tmp_path / f"{name}.sav", **options)
    found = lc.read_table(tmp_path / "*.sav")
    assert found["sex"].tolist() == ["boy", "girl", "girl", "boy"]
    for said in ("a.sav lacks 'bmi'", "its 'BMI' is 'bmi'", "1 is 'girl' in b.sav", "nmol/l in b"):
        assert said in notes(found)
    with pytest.raises(lc.InputError, match="code 1 with no label"):
        lc.read_table(found, derive={"north": "site != 'Oslo'"})
    fixed = lc.read_table(tmp_path / "*.sav", recode={"site": {1: "Oslo", 2: "Bergen"}})
    assert fixed["site"].tolist() == ["Oslo", "Bergen", "Oslo", "Oslo"]


def test_stacked_text_keeps_its_zeros_and_non_detects():
    parts = [pd.DataFrame({"id": ["007"], "x": ["<1"]}), pd.DataFrame({"id": [8], "x": [2.5]})]
    assert lc.read_table([parts]).to_dict("list") == {"id": ["007", "8"], "x": ["<1", "2.5"]}


def test_recoding_and_deriving():
    found = lc.read_table(RAW, **STEPS)
    assert list(found["sex"].cat.categories) == ["girl", "boy"]
    assert found["sex"].cat.codes.tolist() == [1, 0, 0, 1, -1, 1]
    assert found["small_boy"].tolist() == [0, 0, 0, 0, 0, 1]
    assert "2 as girl (2), 1 as boy (3)" in notes(found)
    assert "a value in 1 rows that lack one of its columns" in notes(found)
    assert RAW["sex"][4] == 9
    numbers = lc.read_table(RAW, recode={"sex": {"1": "0", (2.0, 3): 1, 9: None}})["sex"]
    np.testing.assert_array_equal(numbers, [0, 1, 1, 0, NA, 0])
    words = pd.DataFrame({"s": ["M", "male", "female", None]})
    words = lc.read_table(words, recode={"s": {"M": "male", None: "unknown"}})
    assert words["s"].tolist() == ["male", "male", "female", "unknown"]
    lead = lc.read_table(pd.DataFrame({"x": ["trace", "1.5", "2"]}), recode={"x": {"trace": "<1"}})
    assert as_cohort(lead, "x").readings.ravel().tolist() == [1, 1.5, 2]
    with pytest.raises(lc.InputError, match="no new value to 'two'"):
        lc.read_table(pd.DataFrame({"x": ["1", "two"]}), recode={"x": {1: "low", 2: "high"}})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recode": {"sex": {1: "boy", 2: "girl"}}}, "row 4: recode gives no new value to '9'"),
        ({"recode": {"sex": {"M": "boy"}}}, "has none of 'M'"),
        ({"recode": {"sez": {1: "boy"}}}, "Did you mean 'sex'"),
        ({"recode": {"sex": ["boy", "girl"]}}, "old values to new"),
        ({"derive": {"kg": 5}}, "expressions"),
        ({"titles": {"mbq": "MnBP"}}, "Did you mean 'mbp'"),
    ],
)
def test_steps_that_make_no_sense_are_refused(options, message):
    with pytest.raises(lc.InputError, match=message):
        lc.read_table(RAW, **options)


def test_titles_come_from_the_file_unless_given(tmp_path):
    labels = {"mbp": "Butyl (ng/mL)", "mep": "Ethyl (ng/mL)", "sg": "Creatinine (g/L)"}
    pyreadstat.write_dta(RAW, tmp_path / "a.dta", column_labels=labels)
    table = lc.read_table(tmp_path / "a.dta", titles={"mbp": "MnBP (ng/mL)"})
    cohort = lc.Cohort.from_table(table[table["id"] > 1], "m*p")
    assert cohort.exposures == ("mbp", "mep")
    assert cohort.titles == labels | {"mbp": "MnBP (ng/mL)"}
    assert cohort.correct_creatinine("sg").titles["mep"] == "Ethyl (ng/mL per g/L of creatinine)"


def test_a_table_and_its_cohort_give_the_same_exposures():
    table = RAW.assign(mep=["<1", "2", "3", "4", "5", "6"])
    plain = as_cohort(table, ["mep", "mbp"])
    cohort = lc.Cohort.from_table(table, ["mbp", "mep"]).with_detection_flags({"mbp": "mbp_flag"})
    logs = as_cohort(cohort.log("mbp"), ["mep", "mbp"])
    np.testing.assert_allclose(plain.readings, RAW[["mep", "mbp"]])
    np.testing.assert_allclose(logs.readings[:, 1], np.log(RAW["mbp"]))
    assert np.argwhere(logs.below).tolist() == np.argwhere(plain.below).tolist() == [[0, 0]]
    assert np.argwhere(logs.status).tolist() == [[0, 0], [0, 1], [3, 1]]


def test_flags():
    def flagged(**changes):
        cohort = lc.Cohort.from_table(RAW.assign(**changes), "mbp")
        return cohort.with_detection_flags({"mbp": "mbp_flag"})

    assert flagged(mbp_flag=["U", "", "J", "<LOD", "", ""]).status.ravel().tolist()[:4] == [
        1,
        0,
        0,
        1,
    ]
    with pytest.raises(lc.InputError, match="has no limit"):
        flagged(mbp=[NA, 2, 4, NA, 8, NA]).check_readable()
    with pytest.raises(lc.InputError, match="'2' is not a flag"):
        flagged(mbp_flag=[1, 2, 2, 1, 2, 2])
    with pytest.raises(lc.InputError, match="the higher ones"):
        flagged(mbp=[1, 5, 6, 1, 7, 1], mbp_flag=[0, 1, 1, 0, 1, 0])


def test_a_sum_of_filled_in_values_is_undetected_only_if_all_are():
    table = RAW.assign(mep_flag=[1, 0, 0, 0, 0, 0])
    cohort = lc.Cohort.from_table(table, ["mbp", "mep"])
    cohort = cohort.with_detection_flags({"mbp": "mbp_flag", "mep": "mep_flag"})
    assert cohort.sum_exposures({"s": ["mbp", "mep"]}).status.ravel().tolist() == [1, 0, 0, 0, 0, 0]


def test_a_sum_can_stand_beside_its_parts():
    cohort = lc.Cohort.from_table(RAW, ["mbp", "mep", "grams"]).sum_exposures(
        {"both": ["mbp", "mep"]}, molar_masses={"mbp": 2, "mep": 4}, keep=True
    )
    cohort = cohort.without_columns(["grams"])
    assert cohort.exposures == ("mbp", "mep", "both")
    np.testing.assert_allclose(cohort.readings.T, [RAW.mbp, RAW.mep, RAW.mbp / 2 + RAW.mep / 4])


@pytest.fixture
def prepared():
    cohort = lc.Cohort.from_table(lc.read_table(RAW, **STEPS), ["mbp", "mep"], id="id")
    cohort = cohort.with_detection_flags({"mbp": "mbp_flag"}).correct_specific_gravity("sg")
    return cohort.sum_exposures({"both": ("mbp", "mep")}).log()


def test_every_step_is_repeated_on_new_data(prepared):
    steps = json.loads(json.dumps(prepared.steps))
    girls = [1, 2]  # with no boys, and another median gravity
    for new in (RAW, lc.read_table(RAW, **STEPS), pd.DataFrame(prepared.subjects.frame)):
        found = repeat_steps(steps, new.iloc[girls].drop(columns="id"))
        np.testing.assert_allclose(found.readings, prepared.readings[girls])
        assert found.subjects.labels("sex").tolist() == ["girl", "girl"]
        assert found.subjects.numbers("small_boy").tolist() == [0, 0]
    assert repeat_steps(steps, RAW).subjects.is_missing("sex").sum() == 1
    assert "kg" not in repeat_steps(steps, RAW.drop(columns="grams")).subjects.names
    assert repeat_steps(steps, prepared).steps == prepared.steps


def test_a_step_is_never_applied_twice():
    table = lc.read_table(RAW, derive={"grams": "grams / 1000", "twice": "mep * 2"})
    steps = table.attrs["lifecourse_steps"]
    for new in (RAW, table):
        assert repeat_steps(steps, new).numbers("grams")[0] == 3
    with pytest.raises(lc.InputError, match="unclear whether 'grams' is"):
        repeat_steps(steps, pd.DataFrame(table.to_dict("list")))


def test_steps_in_words(prepared):
    text = " ".join(steps_in_words(prepared.steps, {"mbp": "MnBP (ng/mL)"}))
    for said in (
        "9 in sex",
        "boy (from 1)",
        "grams / 1000",
        "flags",
        "1.02",
        "MnBP and mep",
        "logar",
    ):
        assert said in text


def test_outcomes_at_several_ages():
    outcomes = pd.DataFrame({"id": [2, 1, 2, 3], "age": [4, 4, 7, 4], "home": [1, 1, 2, 2]})
    visits = pd.DataFrame({"id": [1, 1, 2, 2], "week": [1, 2, 1, 2], "x": [1.0, 2, 3, 4]})
    wide = outcomes.assign(x1=[3, 1, 3, NA], x2=[4, 2, 4, NA])
    for cohort in (
        lc.Cohort.from_long(visits, "id", "week", ["x"], outcomes),
        lc.Cohort.from_wide(wide, "x{time}", "id"),
    ):
        np.testing.assert_array_equal(cohort.grid()[0][:, 0], wide[["x1", "x2"]])
        assert "3 subjects in 4 rows" in repr(cohort)
        cohort.check_repeats("id")
        for cluster in (None, "home"):
            with pytest.raises(lc.InputError, match=r"rows 0 and 2.*cluster='id'"):
                cohort.check_repeats(cluster)
    with pytest.raises(lc.InputError, match="different exposures"):
        lc.Cohort.from_wide(wide.assign(x1=[3, 1, 5, NA]), "x{time}", "id")
    with pytest.raises(lc.InputError, match="is repeated"):
        lc.Cohort.from_wide(wide.assign(age=4, home=1), "x{time}", "id")
