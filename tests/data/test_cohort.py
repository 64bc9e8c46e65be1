import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.data.order import chronological

PATTERN = "{exposure}_t{time}"
WIDE = pd.DataFrame(
    {
        "id": ["a", "b"],
        "y": [1.0, 2.0],
        "lead_t10": [3.0, np.nan],
        "lead_t2": [1.0, 2.0],
        "zinc_t2": [5.0, 6.0],
        "zinc_t10": [7.0, np.nan],
    }
)
LONG = pd.DataFrame(
    {
        "id": list("aba"),
        "week": [10, 2, 2],
        "lead": [3.0, 2, 1],
        "zinc": [7.0, 6, 5],
        "y": [1.0, 2, 1],
    }
)
GRID = np.array([[[1, 3], [5, 7]], [[2, np.nan], [6, np.nan]]])


def long(table=LONG, **options):
    return lc.Cohort.from_long(table, id="id", time="week", exposures=["lead", "zinc"], **options)


@pytest.mark.parametrize("cohort", [lc.Cohort.from_wide(WIDE, PATTERN, id="id"), long()])
def test_wide_and_long_give_the_same_cohort(cohort):
    assert (cohort.exposures, cohort.times) == (("lead", "zinc"), (2, 10))
    np.testing.assert_array_equal(cohort.grid()[0], GRID)
    assert cohort.subjects.numbers("y").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("pattern", "columns", "exposures", "times"),
    [
        (PATTERN, "a_t1 a_t2 visit_time sleep_time a_total", ("a",), (1, 2)),
        (PATTERN, "a_t1 b_t1 bmi_t0", ("a", "b"), (1,)),
        (PATTERN, "a_t1 visit_time", ("a",), (1,)),
        (PATTERN, "a_tx_t1 a_tx_t2", ("a_tx",), (1, 2)),
        ("{exposure}_{time}", "pm_2_5_T10 pm_2_5_T2 mother_age", ("pm_2_5",), ("T2", "T10")),
        ("{exposure}{time}", "pred1 pred12", ("pred",), (1, 12)),
        ("{exposure}_{time}", "a_0.5 a_1", ("a",), (0.5, 1)),
        ("pm (µg) {time}", "", ("pm (µg)",), (-1, 3)),
    ],
)
def test_patterns_take_only_real_exposures(pattern, columns, exposures, times):
    table = pd.DataFrame(1.0, [0], columns.split() or ["pm (µg) 3", "pm (µg) -1"])
    cohort = lc.Cohort.from_wide(table, pattern)
    assert (cohort.exposures, cohort.times) == (exposures, times)


def test_columns_that_a_formula_names_are_not_exposures():
    cohort = lc.Cohort.from_wide(WIDE.assign(smoked_t2=["yes", "no"]), PATTERN)
    with pytest.raises(lc.InputError, match="'yes' is not a number"):
        cohort.grid()
    np.testing.assert_array_equal(cohort.without_columns(["smoked_t2"]).grid()[0], GRID)


def test_a_separate_table_of_subjects_sets_their_order():
    cohort = long(
        LONG.drop(columns="y"), subjects=pd.DataFrame({"id": list("cba"), "y": [9, 2, 1]})
    )
    np.testing.assert_array_equal(cohort.grid()[0][:0:-1], GRID)
    assert np.isnan(cohort.grid()[0][0]).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: long(pd.concat([LONG, LONG[:1]], ignore_index=True)),
            "rows 0 and 3.*'a'.*week 10",
        ),
        (lambda: long(LONG.assign(week=[1, None, 2])), "row 1: the time is missing"),
        (lambda: long(LONG.assign(week="01/02/2020")), "is a date"),
        (lambda: long(LONG.assign(id=["a", None, "b"])), "row 1: the subject's ID is missing"),
        (lambda: long(LONG.assign(lead=[1, np.inf, 2])), "'lead', row 1: the value is infinite"),
        (lambda: long(LONG.assign(y=[1, 2, 3])).covariates(["y"]), "changes within subject 'a'"),
        (lambda: long(subjects=WIDE[:1]), "'b' have visits"),
        (lambda: long(LONG.rename(columns={"zinc": "Zink"})), "Did you mean 'Zink'"),
        (lambda: lc.Cohort.from_wide(WIDE.assign(id="a"), PATTERN, "id"), "'a' is repeated"),
        (lambda: lc.Cohort.from_wide(WIDE, "{exposure}_v{time}"), "No columns.*fit the pattern"),
        (lambda: lc.Cohort.from_wide(WIDE.assign(lead_t02=1), PATTERN), "both 'lead' at time 2"),
        (lambda: long().select("led"), "Did you mean 'lead'"),
        (
            lambda: long(LONG.assign(lead=[1, 0, 2])).log(),
            "subject 'b', exposure 'lead' at time 2.*log of 0",
        ),
        (lambda: long().bin_times(edges=[0, 5]), "Times 10 lie outside"),
        (lambda: long().with_detection_limits({"lead": np.nan}), "finite number"),
    ],
)
def test_bad_input_names_its_place(build, message):
    with pytest.raises(lc.InputError, match=message):
        build()


def test_non_detects_keep_their_flag_and_limit_through_steps():
    original = long()
    cohort = original.with_detection_limits({"lead": 1.5}).log()
    readings, below = cohort.grid()
    assert np.argwhere(below).tolist() == [[0, 0, 0]]
    assert readings[0, 0, 0] == np.log(1.5)
    readings, below = cohort.bin_times(20).grid()
    assert below[:, 0, 0].tolist() == [True, False]
    assert readings[:, 0, 0] == pytest.approx([np.log(1.5 * 3) / 2, np.log(2)])
    np.testing.assert_array_equal(original.grid()[0], GRID)


@given(st.lists(st.integers(0, 40), min_size=1, unique=True), st.integers(1, 12))
def test_bins_average_the_readings_they_hold(weeks, width):
    table = pd.DataFrame({"id": "a", "week": weeks, "lead": weeks, "zinc": 1.0})
    cohort = long(table).bin_times(width)
    means = table.groupby(table["week"] // width)["lead"].mean()
    assert cohort.times == tuple((means.index + 0.5) * width)
    np.testing.assert_allclose(cohort.grid()[0][0, 0], means)


def named(labels, **options):
    """The times of a long table and of a wide one."""
    visits = pd.DataFrame({"id": 1, "visit": labels, "pb": 1.0})
    wide = pd.DataFrame(1.0, [0], [f"pb.{label}" for label in labels])
    return (
        list(lc.Cohort.from_long(visits, "id", "visit", ["pb"], **options).times),
        list(lc.Cohort.from_wide(wide, "{exposure}.{time}", **options).times),
    )


@pytest.mark.parametrize(
    "labels",
    [
        "baseline,6m,12m",
        "Screening,Baseline,Week 2,Month 3,Year 1,Final",
        "birth,6mo,2y",
        "day -7,day -1,day 0,day 14",
        "week-2,week-4,week-12",
        "first,second,third,fourth",
        "First trimester,Second trimester,Third trimester",
        "1st,2nd,3rd,10th",
        "pre,during,post",
        "pre,post",
        "early,mid,late",
        "IV,V,IX",
        "T1,T2,T10",
        "0-6m,6-12m,12-24m",
    ],
)
@given(st.data())
def test_named_visits_fall_in_the_order_of_time(labels, data):
    labels = labels.split(",")
    shuffled = data.draw(st.permutations(labels))
    assert [shuffled[place] for place in chronological(shuffled)] == labels


def test_both_shapes_of_table_order_their_visits():
    assert named(["12m", "baseline", "6m"]) == (["baseline", "6m", "12m"],) * 2


@pytest.mark.parametrize(
    "labels", ["home,clinic,school", "12w,32w,birth", "Nov,Dec,Jan", "Q4 2020,Q1 2021,Q2 2021"]
)
def test_an_order_is_never_guessed(labels):
    labels = labels.split(",")
    with pytest.raises(lc.InputError, match="time_order="):
        named(labels)
    assert named(sorted(labels), time_order=labels) == (labels, labels)
    with pytest.raises(lc.InputError, match=f"lacks '{labels[0]}'"):
        named(labels, time_order=labels[1:])


def test_covariates_that_fit_the_pattern_need_no_place_in_time():
    names = ["mother_age", "mother_bmi", "mother_school", "pb_T10", "pb_T2"]
    cohort = lc.Cohort.from_wide(pd.DataFrame(1.0, [0], names), "{exposure}_{time}")
    with pytest.raises(lc.InputError, match="time_order="):
        cohort.grid()
    cohort = cohort.without_columns(names[:3])
    assert (cohort.times, cohort.grid()[0].shape) == (("T2", "T10"), (1, 1, 2))


def test_a_categorical_gives_the_order_unless_it_is_only_alphabetical():
    own = ["home", "clinic", "school"]
    for levels, expected in ((own, own), (["12m", "6m", "baseline"], ["baseline", "6m", "12m"])):
        visits = pd.DataFrame({"id": 1, "t": pd.Categorical(levels[::-1], levels, True), "pb": 1.0})
        assert list(lc.Cohort.from_long(visits, "id", "t", ["pb"]).times) == expected


@pytest.mark.parametrize(
    "call",
    [
        lambda: lc.read_table(WIDE, missing={"y": [[1]]}),
        lambda: lc.read_table([WIDE, WIDE], on=3),
        lambda: lc.read_table(WIDE["y"]),
        lambda: lc.Cohort.from_wide(long(), PATTERN),
        lambda: lc.Cohort.from_wide(WIDE, PATTERN, ["id"]),
        lambda: lc.Cohort.from_long(LONG, "id", "week", None),
        lambda: long().select([["lead"]]),
        lambda: long().with_detection_limits(0.4),
        lambda: long().sum_exposures(["lead", "zinc"]),
        lambda: long().correct_creatinine(1.2),
        lambda: long().bin_times("4"),
        lambda: long().bin_times(edges=["a", "b"]),
        lambda: long().log().log(),
    ],
)
def test_a_wrong_argument_is_an_input_error(call):
    with pytest.raises(lc.InputError):
        call()
