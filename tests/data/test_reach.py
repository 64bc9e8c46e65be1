import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.data.reach import Reach
from lifecourse.data.table import as_table
from lifecourse.data.units import from_measured, to_measured

FITTED = pd.DataFrame(
    {"pb_t1": [1.234, 5, 20], "pb_t2": [2, 9, 87.65], "age": [21.5, 30, 44.2], "sex": list("FMF")}
)


def logged(frame):
    return lc.Cohort.from_wide(frame, "{exposure}_t{time}").log()


@pytest.fixture
def reach():
    saved = json.dumps(Reach.learn(logged(FITTED), ["age", "sex"]).to_json())
    return Reach.of({"reach": json.loads(saved)})


def test_subjects_far_outside_are_marked_with_the_range_in_measured_units(reach):
    new = pd.DataFrame(
        {"pb_t1": ["100", "5000", "<0.001", "0.01"], "pb_t2": 3, "age": [45, 30, 30, 70]}
    )
    table = pd.DataFrame({"estimate": np.zeros(4)})
    table.attrs = {"about": "Predicted y"}
    marked = reach.mark_subjects(table, logged(new))
    pb, age = "pb (fitted 1.2 to 88)", "age (fitted 21 to 45)"
    assert marked["outside"].tolist() == ["", pb, "", f"{age}; {pb}"]
    assert "2 of these rows" in marked.attrs["about"]


def test_levels_are_marked_by_row(reach):
    levels = np.log([[2, 40], [2, 4000], [np.nan, np.nan]])
    marked = reach.mark_levels(pd.DataFrame(index=range(3)), {"pb": levels})
    assert (marked["outside"] != "").tolist() == [False, True, False]


def test_a_fit_saved_without_ranges_keeps_its_tables():
    assert list(Reach.of({}).mark_subjects(FITTED, as_table(FITTED))) == list(FITTED)


@given(st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 5)), min_size=2, max_size=9))
def test_no_fitted_subject_is_outside(values):
    table = as_table(pd.DataFrame({"x": values}))
    marked = Reach.learn(table, ["x"]).mark_subjects(table.frame, table)
    assert not any(marked.get("outside", []))


def test_units_go_both_ways():
    np.testing.assert_allclose(to_measured([0, 1e4], [True, False]), [1, 1e4])
    np.testing.assert_allclose(from_measured([1, -3], [True, False]), [0, -3])
    with pytest.raises(lc.InputError, match="not as logs"):
        from_measured(-1, True)
