import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.data.expressions import columns, condition, evaluate
from lifecourse.data.table import as_table

NA = np.nan
FRAME = pd.DataFrame(
    {
        "age": [19, 20, 40, 65],
        "sex": ["male", "female", "female", None],
        "pregnant": [NA, 1, 2, NA],
        "PM2.5 (µg/m³)": ["1,5", "2,5", None, "4"],
        "smokes": ["TRUE", "FALSE", None, "TRUE"],
        "dose": pd.Categorical(["low", "high", "mid", None], ["low", "mid", "high"], ordered=True),
        "born": ["2020-01-01", "2020-02-01", None, "2020-01-01"],
        "seen": ["13/01/2020", "02/02/2020", "01/03/2020", "01/01/2021"],
        "lead": ["<0,5", "1", None, "3"],
    }
)
TABLE = as_table(FRAME)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pregnant != 1", [NA, 0, 1, NA]),
        ("is.na(pregnant) | pregnant != 1", [1, 0, 1, 1]),
        ("age > 20 & pregnant == 2", [0, 0, 1, NA]),
        ("age < 20 || pregnant == 2", [1, 0, 1, NA]),
        ("!pregnant %in% 1", [1, 0, 1, 1]),
        ("pregnant %in% c(2, NA)", [1, 0, 1, 1]),
        ("age %in% 19:20", [1, 1, 0, 0]),
        ("age not in [19, 40]", [0, 1, 0, 1]),
        ("sex in ('male', 'female')", [1, 1, 1, 0]),
        ("sex = 'female' AND not age ≥ 40", [0, 1, 0, 0]),
        ("sex <> “male”", [0, 1, 1, NA]),
        ("20 <= age < 65", [0, 1, 1, 0]),
        ("(age < 20) == smokes", [1, 1, NA, 0]),
        ("smokes == 'TRUE'", [1, 0, NA, 1]),
        ("dose >= 'mid'", [0, 1, 1, NA]),
        ("seen > '2020-02-01'", [0, 1, 1, 1]),
        ("!is.na(lead)", [1, 1, 0, 1]),
        ("complete.cases(sex, pregnant)", [0, 1, 1, 0]),
    ],
)
def test_conditions(text, expected):
    true, undecided = condition(text, TABLE)
    np.testing.assert_array_equal(np.where(undecided, NA, true), expected)
    assert not (true & undecided).any()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2 + 2 * age %% 3 + 2^-1", [-1.5, 0.5, -1.5, 0.5]),
        ("pregnant^0", [NA, 1, 1, NA]),
        ("`PM2.5 (µg/m³)` * 2", [3, 5, NA, 8]),
        ("(age > 19) + (age > 50) + smokes", [1, 1, NA, 3]),
        ("ifelse(pregnant == 1, NA, age)", [NA, NA, 40, NA]),
        ("coalesce(pregnant, age)", [19, 1, 2, 65]),
        ("rowMeans(cbind(age, pregnant))", [NA, 10.5, 21, NA]),
        ("rowMeans(age, pregnant, na.rm = TRUE)", [19, 10.5, 21, 65]),
        ("rowSums(pregnant, pregnant, na.rm = TRUE)", [NA, 2, 4, NA]),
        ("pmin(age, 30, 50)", [19, 20, 30, 30]),
        ("round(log(age, base = 10), 1)", [1.3, 1.3, 1.6, 1.8]),
        ("seen - born", [12, 1, NA, 366]),
        ("1", [1, 1, 1, 1]),
        ("ifelse(age < 40, 'young', sex)", ["young", "young", "female", None]),
        ("cut(age, c(19, 40, Inf))", [None, "(19,40]", "(19,40]", "(40,Inf]"]),
        ("cut(age, c(19, 40), include.lowest = TRUE)", ["[19,40]"] * 3 + [None]),
        ("cut(age, c(20, 40, 65), c('a', 'b'), right = FALSE)", [None, "a", "b", None]),
        ("factor(pregnant, levels = c(2, 1))", [None, "1", "2", None]),
    ],
)
def test_values(text, expected):
    found = evaluate(text, TABLE)
    if found.dtype == float:
        np.testing.assert_allclose(found, expected)
    else:
        assert found.astype(object).where(found.notna(), None).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sex == 'femal'", "Did you mean 'female'"),
        ("sex == female", "put it in quotes"),
        ("sex == 2", "no level '2'"),
        ("age == 'old'", "'old' is text"),
        ("sex + 1 > 2", "sex holds categories"),
        ("age", "Compare it"),
        ("age == 19 | 20", "Compare it"),
        ("pregnant != NA", "is.na"),
        ("age >", "ends too soon"),
        ("age > 1 sex", "out of place"),
        ("(age > 1", "lacks a"),
        ("age > median(age)", "other rows"),
        ("ifelse(age > 1, 1)", "cannot take these"),
        ("lead > 1", "non-detect"),
        ("open('notes.txt')", "no function 'open'"),
        ("age.real > 1", "no column"),
        ("age %in% 1:1e9", "range"),
        ("(" * 900 + "age" + ")" * 900, "too long"),
        ("1 < 2", "names no column"),
    ],
    ids=lambda each: each[:20],
)
def test_refusals(text, message):
    with pytest.raises(lc.InputError, match=message):
        condition(text, TABLE)


def test_a_code_for_no_answer_is_refused_only_where_it_would_count():
    table = as_table(pd.DataFrame({"smoker": [1, 2] * 20 + [9]}))
    for text in ("smoker == 1", "smoker * 2"):
        with pytest.raises(lc.InputError, match="looks like a code"):
            evaluate(text, table)
    with pytest.raises(lc.InputError, match="looks like a code"):
        condition("smoker != 1", table)
    assert condition("smoker == 1", table)[0].sum() == 20
    assert evaluate("ifelse(smoker > 2, NA, smoker)", table).count() == 40
    assert evaluate("smoker == 9", table).sum() == 1


def test_spellings_of_a_level_are_not_told_apart_silently():
    with pytest.raises(lc.InputError, match="both 'Male' and 'male'"):
        condition("sex == 'male'", as_table(pd.DataFrame({"sex": ["male", "Male", "female"]})))


def test_a_part_of_accepted_data_may_lack_a_level():
    part = TABLE.rows(np.array([1, 2])).trusting(TABLE.names)
    assert condition("sex != 'male'", part)[0].all()


def test_columns_are_listed_once_in_order():
    assert columns("log(b) > a & `c d` == 'e' | is.na(b)") == ["b", "a", "c d"]


LOGIC = st.recursive(
    st.sampled_from("abc"),
    lambda part: (
        st.builds("~({})".format, part)
        | st.builds("{} {} {}".format, part, st.sampled_from("&|"), part)
        | st.builds("({})".format, part)
    ),
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(LOGIC)
def test_logic_is_kleenes(text):
    frame = pd.MultiIndex.from_product([[0, 1, NA]] * 3, names=[*"abc"]).to_frame(index=False)
    expected = eval(text, dict(frame.astype("boolean").items())).to_numpy(float, na_value=NA)
    np.testing.assert_array_equal(evaluate(text.replace("~", "!"), as_table(frame)), expected)


WORDS = "age sex dose born 1 'male' NA ( ) ( ) , + - ^ : == < & ! %in% c( cut( ifelse( log( factor("


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=6))
def test_any_text_gives_a_column_or_a_message(words):
    try:
        found = evaluate(" ".join(words), TABLE)
    except lc.InputError:
        return
    assert len(found) == len(TABLE)
