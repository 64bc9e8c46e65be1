import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.cli.main import main
from lifecourse.data.accepting import rows_of
from lifecourse.data.codes import suspected_codes
from lifecourse.data.table import as_table
from lifecourse.regression.frame import table_frame

RNG = np.random.default_rng(0)
BMI, Y = RNG.uniform(17, 42, 60).round(1), RNG.normal(size=60)
SKEWED = RNG.lognormal(size=60).round(2)


def gather(data, formula="y ~ x"):
    return table_frame(lc.LowFR(formula), as_table(data))


def frame(values):
    return pd.DataFrame({"y": Y, "x": np.resize(np.array(values, object), 60)})


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (BMI, [999]),
        (BMI, [99.9]),
        (BMI, [-1]),
        (BMI, [-9, 777, 999]),
        (BMI * 100, [9999]),
        (Y, [-9, -9, -9]),
        (Y, [-99]),
        (SKEWED, [-9]),
        (SKEWED, [999]),
        (SKEWED, [-1, -1, -1]),
        (np.arange(61), [99, 99, 99]),
        (np.repeat([1, 2, 3], [10, 48, 2]), [9]),
        (np.repeat([1, 2, 3, 4, 5], 10), [7, 9]),
        (np.repeat([0, 1], [50, 5]), [9]),
        (np.repeat([1, 2], 20), [-1]),
    ],
)
def test_codes_stand_apart(values, codes):
    assert suspected_codes(np.r_[values, codes, np.nan]) == sorted(set(codes))


@pytest.mark.parametrize(
    "values",
    [
        np.r_[np.linspace(500, 4000, 50), 999],
        np.r_[np.linspace(1400, 4200, 50), 999],
        np.r_[np.arange(18, 86), 99],
        np.r_[(SKEWED * 450 / SKEWED.max()).round(), 999],
        np.r_[Y.round(1), -1, 9.5],
        np.repeat([0, 1, 2, 3, 4, 7], [20, 20, 10, 6, 3, 1]),
        np.repeat([1, 3, 5, 7, 9], 10),
        np.repeat([-1, 0, 1], 10),
        np.repeat([-3, -1, 1, 3], 10),
        np.repeat(np.arange(1, 10), 5),
        np.repeat([0, 3, 6, 9], 10),
        np.arange(-9.0, 30),
        np.arange(-1.0, 30),
    ],
)
def test_real_values_that_look_like_codes_stay(values):
    assert suspected_codes(values.astype(float)) == []


@given(st.lists(st.sampled_from([-9, -1, 0, 1, 2, 7, 9, 77, 99, 999, 0.5, np.nan, np.inf])))
def test_some_values_are_always_left(values):
    assert not values or set(values) - set(suspected_codes(np.array(values, float)))


def test_one_option_settles_a_code_either_way(write):
    path = write(frame([*BMI[:57], 999, 999, 999]).assign(z=999).to_csv(index=False))
    with pytest.raises(lc.InputError, match=r"'x', row 59: 999, in 3.*missing=\{'x': \[999\]\}"):
        gather(path)
    coded = lc.read_table(path, missing={"x": [999]})
    assert gather(coded).exclusions == {"missing x": 3}
    assert (coded["z"] == 999).all()
    assert gather(lc.read_table(path, missing={"x": []})).covariates.max() == 999
    with pytest.raises(lc.InputError, match=r"no column 'X'.*Did you mean 'x'"):
        lc.read_table(path, missing={"X": [999]})


def test_codes_are_refused_in_outcomes_and_exposures():
    table = pd.DataFrame({"y": np.resize([1, 2, 2, 3, 2, 9], 60), "a_t1": [-9, *SKEWED[1:]]})
    with pytest.raises(lc.InputError, match=r"'y'.* 9, in 10"):
        gather(table, "y ~ 1")
    with pytest.raises(lc.InputError, match=r"'a_t1'.* -9, in 1"):
        lc.Cohort.from_wide(table, "{exposure}_t{time}").log().grid()
    settled = lc.read_table(table, missing={"a_*": -9})
    assert np.isnan(lc.Cohort.from_wide(settled, "{exposure}_t{time}").grid()[0]).sum() == 1
    assert "In y, 9 looks like a code" in lc.describe(table).summary()


def test_a_fold_of_accepted_data_is_accepted():
    table = as_table(pd.DataFrame({"x": [*range(20), 60, 80, 99]}))
    assert rows_of(table, ~np.isin(table.numbers("x"), [60, 80])).numbers("x").max() == 99


def test_the_command_takes_codes_by_column(write, tmp_path):
    path = write(frame([7, 9, *BMI[2:]]).assign(z=[7, -5] * 30).to_csv(index=False))
    main(["describe", str(path), "--missing", "x=7,9", "-5", "y=", "--out", str(tmp_path / "out")])
    assert pd.read_csv(tmp_path / "out" / "columns.csv")["missing"].tolist() == [0, 2, 30]


@pytest.mark.parametrize("gap", ["#NULL!", "#DIV/0!", ".a", ".R"])
def test_markers_are_missing_however_common(write, gap):
    table = frame([gap] * 40 + list(range(20)))
    for data in (table, write(table.to_csv(index=False))):
        study = gather(data)
        assert (study.exclusions, study.design.terms) == ({"missing x": 40}, ["Intercept", "x"])
        assert "(x: 40)" in study.table.notes[0]


@pytest.mark.parametrize("values", [["see notes"] * 40 + list(range(20)), ["-", "-", "?", 1, 2]])
def test_words_do_not_turn_a_measurement_into_a_factor(values):
    with pytest.raises(lc.InputError, match="is not a number"):
        gather(frame(values))


def test_categories_with_a_few_numbers_are_a_factor():
    assert len(gather(frame([1, "2a", "2b", "3a", "3b"])).design.terms) == 5


def test_na_is_a_level_among_regions_or_when_asked(write):
    def levels(values, **options):
        path = write(frame(values).to_csv(index=False))
        return set(lc.read_table(path, **options)["x"].dropna())

    assert levels(["EU", "NA", "AS", None]) == {"EU", "NA", "AS"}
    assert levels(["EU", "NA", "AS"], missing={"x": ["NA"]}) == {"EU", "AS"}
    assert levels(["NY", "NA", "CA"]) == {"NY", "CA"}
    assert levels(["NY", "NA", "CA"], missing={"x": []}) == {"NY", "NA", "CA"}
    assert levels([1.5, "NA"], missing={"x": []}) == {1.5}
    with pytest.raises(lc.InputError, match=r"read as missing.*missing=\{'x': \[\]\}"):
        gather(write(frame(["a", "NA", "b"]).to_csv(index=False)), "y ~ factor(x, ref='NA')")


@pytest.fixture
def labelled(tmp_path):
    def read(values, labels, **options):
        table, path = frame(values).astype(float), tmp_path / "a.sav"
        pyreadstat.write_sav(table, path, variable_value_labels={"x": labels})
        return lc.read_table(path, **options)

    return read


@pytest.mark.parametrize(
    "label",
    ["Not sure", "Prefer not to say", "Doesn’t know", "NA", "9. Refused", "Don't know/Not sure"],
)
def test_labels_for_no_answer_are_missing_and_counted(labelled, label):
    for labels in ({9: label}, {1: "Yes", 2: "No", 9: label}):
        found = labelled([1, 2, 9], labels)
        assert found["x"].isna().sum() == 20
        assert "20 values" in found.attrs["lifecourse_notes"][0]
    assert labelled([1, 2, 9], labels, missing={"x": []})["x"].tolist()[:3] == ["Yes", "No", label]


@pytest.mark.parametrize(
    "labels",
    [
        ["No teeth missing", "1-5 teeth missing", "Missing 6 or more"],
        ["Had surgery", "Declined surgery", "Unknown primary"],
        ["Complete response", "Partial response", "No response"],
        ["Agree", "Not sure", "Disagree"],
    ],
)
def test_answers_that_sound_like_none_are_kept(labelled, labels):
    assert labelled([0, 1, 2], dict(enumerate(labels)))["x"].tolist() == labels * 20


def test_a_stray_code_is_refused_but_a_partly_labelled_scale_is_numbers(labelled):
    values, labels = [7] + [1, 2] * 30, {1: "Yes", 2: "No"}
    with pytest.raises(lc.InputError, match=r"'x'.* code 7 with no label"):
        gather(labelled(values, labels))
    assert gather(labelled(values, labels, missing={"x": [7]})).design.levels == [["Yes", "No"]]
    assert gather(labelled(values, labels, missing={"x": []})).design.levels == [["Yes", "No", "7"]]
    assert gather(labelled(range(1, 6), {1: "Poor", 5: "Good"})).design.levels == [None]


def test_labels_never_change_which_rows_are_alike(labelled):
    found = labelled([1, 2, 3, 4], {1: "Central", 2: "Central ", 3: " ", 4: "North"})["x"]
    assert found.cat.categories.tolist() == ["Central (1)", "Central (2)", "3", "North"]


def test_a_code_may_be_given_by_its_label(labelled):
    assert labelled([1, 2, 3], {1: "a", 2: "b", 3: "Moved"}, missing="Moved")["x"].count() == 40
