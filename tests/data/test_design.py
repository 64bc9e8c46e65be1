import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.data.design import Design
from lifecourse.data.syntax import parse
from lifecourse.data.table import as_table
from lifecourse.regression.frame import cohort_frame

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "y": RNG.normal(size=40),
        "a b": RNG.normal(size=40),
        "a-b": RNG.normal(5, 3, size=40),
        "mother.age": RNG.uniform(20, 40, size=40),
        "class": np.tile(["T10", "T2"], 20),
        "k": np.arange(40) % 4,
        "x_t1": RNG.normal(size=40),
    }
)


def design(text, frame=FRAME):
    learned = Design.learn(parse(text), as_table(frame))
    return learned, pd.DataFrame(learned.matrix(as_table(frame)), columns=learned.terms)


def study(formula, frame=FRAME, family="auto"):
    return cohort_frame(
        lc.LowFR(formula, family=family), lc.Cohort.from_wide(frame, "{exposure}_t{time}")
    )


def test_names_factors_and_powers_mean_what_r_users_expect():
    _, matrix = design("class + factor(k, ref=2) + I(k^2) + np.log(mother.age) + class:`a b`")
    np.testing.assert_array_equal(matrix["class[T.T10]"], FRAME["class"] == "T10")
    np.testing.assert_array_equal(matrix["factor(k, ref=2)[T.0]"], FRAME["k"] == 0)
    np.testing.assert_array_equal(matrix["I(k ** 2)"], FRAME["k"] ** 2)
    np.testing.assert_allclose(matrix["log(mother.age)"], np.log(FRAME["mother.age"]))


def test_similar_names_do_not_share_state():
    _, matrix = design("center(`a b`) + center(`a-b`)")
    np.testing.assert_allclose(matrix.iloc[:, 1:].mean(), 0, atol=1e-12)


@given(st.text(st.characters(codec="utf-8", exclude_characters="`"), min_size=1))
def test_any_column_name_works_in_backticks(name):
    _, matrix = design(f"`{name}`", pd.DataFrame({name: [1.0, 2, 4]}))
    assert matrix.iloc[:, 1].tolist() == [1, 2, 4]
    assert matrix.columns[1] == name


@pytest.mark.parametrize(
    "text",
    [
        "ns(mother.age, df=4) * class",
        "ns(mother.age, knots=c(25, 30))",
        "bs(mother.age, df=5)",
        "cr(mother.age, 3)",
        "poly(mother.age, 3) + scale(`a b`) + C(k)",
    ],
)
def test_a_saved_design_repeats_on_a_few_new_rows(text):
    learned, matrix = design(text)
    restored = Design.from_json(json.loads(json.dumps(learned.to_json())))
    np.testing.assert_allclose(restored.matrix(as_table(FRAME[:1])), matrix[:1])
    assert np.linalg.matrix_rank(matrix) == matrix.shape[1]


def test_b_splines_continue_beyond_the_data():
    learned, _ = design("bs(mother.age, 4)")
    edge = FRAME["mother.age"].max()
    inside, beyond = learned.matrix(as_table(pd.DataFrame({"mother.age": [edge, edge + 1e-6]})))
    np.testing.assert_allclose(beyond, inside, atol=1e-5)


def test_natural_splines_are_linear_beyond_the_data():
    learned, matrix = design("ns(mother.age, df=4)")
    beyond = learned.matrix(as_table(pd.DataFrame({"mother.age": [50, 60, 70]})))
    assert matrix.shape[1] == 5
    np.testing.assert_allclose(beyond[2] - beyond[1], beyond[1] - beyond[0], atol=1e-9)


@pytest.mark.parametrize(
    "text",
    ["print(k)", "I(k.sum())", "I([k][0])", "I((lambda: k)())", "I(k * 9**9**9)", "k +", "."],
)
def test_formulas_are_not_general_python(text):
    with pytest.raises(lc.InputError):
        design(text)


def test_an_unseen_level_is_refused():
    learned, _ = design("class")
    with pytest.raises(lc.InputError, match="never saw the level 'T3'"):
        learned.matrix(as_table(pd.DataFrame({"class": ["T3"]})))


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        ("y ~ mother_age", {}, "no column 'mother_age'.*Did you mean 'mother.age'"),
        (
            "y ~ k",
            {"k": ["two", *range(39)]},
            r"column 'k', row 0: 'two' is not a number.*factor\(",
        ),
        ("y ~ k", {"y": ["<1", *range(39)]}, "column 'y', row 0: '<1' is a non-detect"),
        ("y ~ k", {"k": [np.inf, *range(39)]}, "row 0: the value is infinite"),
        ("y ~ log(k)", {}, r"row 0: log\(k\) is not a finite"),
        ("y ~ k + z", {"z": 3 - 2 * FRAME["k"]}, "'z' is aliased with 'k'"),
        ("y ~ z", {"z": "same"}, "'z' is constant"),
        ("y ~ z", {"z": 0.1}, "'z' is constant"),
        ("y ~ z", {"z": ["Male", "male "] * 20}, "both 'Male' and 'male'"),
        ("y ~ z", {"z": ["male", "male."] * 20}, "both 'male' and 'male.'"),
        ("y ~ z", {"z": pd.date_range("2020", periods=40)}, "'z' .* holds dates"),
        ("y ~ 0 + k", {}, "needs its intercept"),
        ("y ~ y", {}, "both sides"),
        ("poly(y, 2) ~ 1", {}, "one column or one expression"),
        ("y", {}, "must look like"),
        ("y ~ 1", {"y": 1.0}, "is constant"),
        ("y ~ 1", {"y": np.nan}, "Only 0 of 40.*missing outcome y: 40"),
    ],
)
def test_bad_formulas_and_covariates_are_refused(formula, changes, message):
    with pytest.raises(lc.InputError, match=message):
        study(formula, FRAME.assign(**changes))


def test_each_excluded_subject_is_counted_once():
    frame = FRAME.assign(unused=np.nan)
    frame.loc[0:1, "y"] = frame.loc[1:3, "a b"] = frame.loc[9, "x_t1"] = np.nan
    found = study("y ~ `a b`", frame)
    assert found.exclusions == {"missing outcome y": 2, "missing a b": 2, "no exposure measured": 1}
    assert len(found.outcome) == 35


@pytest.mark.parametrize(
    ("no", "yes"), [(0, 1), (1, 2), (False, True), ("No", "Yes"), ("control", "case")]
)
def test_binary_outcomes_name_their_event(no, yes):
    found = study("y ~ 1", FRAME.assign(y=[yes, no, no, no] * 10))
    assert (found.event, found.outcome.mean()) == (str(yes), 0.25)


def test_an_outcome_may_be_an_expression():
    np.testing.assert_allclose(study("log(mother.age) ~ 1").outcome, np.log(FRAME["mother.age"]))


K, AGE, T2 = FRAME["k"], FRAME["mother.age"], FRAME["class"] == "T2"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I((k > 1) + (mother.age > 30))", 1 * (K > 1) + (AGE > 30)),
        ("I((k > 1) - (k == 0 | k == 3))", 1 * (K > 1) - K.isin([0, 3])),
        ("I(k >= 3 | mother.age >= 30 & k != 0)", (K >= 3) | ((AGE >= 30) & (K != 0))),
        ("I(!k > 1 & class == 'T2')", ~(K > 1) & T2),
        ("I(k %in% c(0, 3))", K.isin([0, 3])),
        ("I(k %% 2 | k %/% 3)", K % 2),
        ("I(flag + (flag == TRUE) + (flag | k > 2))", 2 * T2 + (T2 | (K > 2))),
        ("ifelse(class != 'T2', pmin(k, 1), -1)", np.where(T2, -1, np.minimum(K, 1))),
        ("as.numeric(k > 1)", K > 1),
        ("I(k / 10^-2)", 100 * K),
        ("log(mother.age, 10)", np.log10(AGE)),
        ("log(mother.age, base = 2)", np.log2(AGE)),
        ("poly(k, 2, raw=TRUE)", K**2),
        ("poly(k, 2, raw = T)", K**2),
        ("scale(k, scale=FALSE)", K - 1.5),
        ('relevel(factor(class), ref="T10")', T2),
        ("relevel(class, 'T10')", T2),
        ("factor(k, levels = c(3, 2, 0, 1))", K == 1),
        ("factor(flag, ref=TRUE)", ~T2),
        ("sqrt (k^2L)", K),
        ("relevel(as.factor(k), ref=4)", K == 2),
    ],
)
def test_expressions_mean_what_they_do_in_r(text, expected):
    frame = FRAME.assign(flag=T2)
    learned, matrix = design(text, frame)
    np.testing.assert_allclose(matrix.iloc[:, -1], np.array(expected, float))
    restored = Design.from_json(json.loads(json.dumps(learned.to_json())))
    np.testing.assert_allclose(restored.matrix(as_table(frame[:2])), matrix[:2])


def test_terms_keep_readable_names():
    terms = design("I((k>1)+(k>2)) + I(k<1 | k>2)")[0].terms
    assert terms[1:] == ["I((k > 1) + (k > 2))", "I((k < 1) | (k > 2))"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("I(class == 't2' | k > 1)", "no level 't2'.*Did you mean 'T2'"),
        ("I(class == 1 | k > 1)", "'class'.* holds categories"),
        ("factor(k, c(0, 1, 2))", "also has '3'"),
        ("I(k == '1')", "holds numbers"),
        ("sqrt(k, mother.age)", "Cannot work out"),
        ("ifelse(k > 1, 'a', 'b')", "Cannot read"),
        ("k + (1 | class)", "Cannot read"),
        ("poly(k, 1000000)", "1,000,001 terms"),
    ],
)
def test_expressions_with_no_sure_meaning_are_refused(text, message):
    with pytest.raises(lc.InputError, match=message):
        design(text)


def test_an_interaction_is_sized_before_it_is_built():
    frame = pd.DataFrame({name: np.arange(4000) % 400 for name in "abc"})
    with pytest.raises(lc.InputError, match=r"the most from factor\(a\):factor\(b\):factor\(c\)"):
        design("factor(a) * factor(b) * factor(c)", frame)


DAYS = pd.Series(np.tile(pd.date_range("2015-03-14", periods=2), 20))


@pytest.mark.parametrize(
    "values",
    [
        *(DAYS.dt.strftime(form) for form in ("%Y-%m-%d", "%d/%m/%y", "%d %B %Y", "%b %d, %Y")),
        DAYS.dt.date,
        DAYS - DAYS[0],
    ],
)
def test_dates_are_no_factor_unless_asked_for(values):
    with pytest.raises(lc.InputError, match=r"'z'.* holds dates") as refusal:
        study("y ~ z", FRAME.assign(z=values))
    assert "15" not in str(refusal.value)
    assert len(study("y ~ factor(z)", FRAME.assign(z=values)).design.terms) == 2


def test_a_factor_that_nearly_names_people_is_refused_but_a_rare_level_is_not():
    streets = [f"Street {row // 2}" for row in range(40)]
    with pytest.raises(lc.InputError, match="20 of them hold fewer than 5 people") as refusal:
        study("y ~ z", FRAME.assign(z=streets))
    assert "Street" not in str(refusal.value)
    assert len(study("y ~ z", FRAME.assign(z=["a", "b"] * 19 + ["c", "d"])).design.terms) == 4
