"""Table 1, the analysed against the excluded, and the detection table."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.description.subjects import subject_tables
from lifecourse.results.cells import cells

DESIGN = {"case_weights": "w", "strata": "stratum", "psu": "psu", "subset": "age >= 30"}


@pytest.fixture(scope="module")
def survey():
    rng, n = np.random.default_rng(0), 400
    lead = rng.lognormal(0, 1, n)
    frame = pd.DataFrame(
        {
            "id": 88_000 + np.arange(n),
            "name": [f"Person {k}" for k in range(n)],
            "age": rng.integers(20, 80, n),
            "sex": rng.choice(["female", "male"], n),
            "smoker": rng.integers(0, 2, n),
            "income": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(3, 1.5, n)),
            "lead": np.where(lead < 0.6, 0.42, lead),
            "lead_flag": 1 * (lead < 0.6),
            "zinc": rng.lognormal(0, 1, n),
            "y": rng.normal(size=n),
            "w": rng.uniform(1, 9, n),
            "stratum": np.arange(n) % 5,
            "psu": np.arange(n) // 5 % 3,
        }
    )
    return frame


def design_mean(frame, values, inside):
    """The textbook's linearised mean of a domain, and its standard error."""
    mean = np.average(values[inside], weights=frame["w"][inside])
    scores = (frame["w"] * (values - mean)).where(inside, 0) / frame["w"][inside].sum()
    totals = scores.groupby([frame["stratum"], frame["psu"]]).sum()
    return mean, np.sqrt((3 * totals.groupby(level=0).var()).sum())


def test_table_one_is_weighted_within_the_design(survey):
    found = lc.describe(survey, by="sex", **DESIGN).characteristics()
    assert list(found["characteristic"].unique()) == [
        "N", "age", "smoker", "income", "lead", "lead_flag", "zinc", "y"
    ]  # fmt: skip
    rows = found.set_index(["group", "characteristic"])
    men = (survey["age"] >= 30) & (survey["sex"] == "male")
    row = rows.loc["male", "income"]
    mean, error = design_mean(survey, survey["income"], men & survey["income"].notna())
    assert [row["estimate"], row["sd"]] == pytest.approx([mean, error])
    assert row["upper"] == pytest.approx(mean + 2.228139 * error)  # on 15 - 5 degrees of freedom
    assert (row["n"] + row["missing"], row["missing"]) == (
        men.sum(),
        survey["income"][men].isna().sum(),
    )
    assert "[" in row["summary"]
    row = rows.loc["male", "smoker"]
    assert [row["estimate"], row["sd"]] == pytest.approx(
        design_mean(survey, 100 * survey["smoker"], men)
    )
    assert row["n"] == survey["smoker"][men].sum()
    scaled = lc.describe(survey.assign(w=survey["w"] * 1000), by="sex", **DESIGN)
    pd.testing.assert_frame_equal(scaled.characteristics(), found)


def test_it_prints_with_a_column_for_each_group(survey):
    table = lc.read_table(survey, titles={"age": "Age (years)"})
    printed = cells(
        lc.describe(table, by="smoker", columns=["age", "sex", "income"]).characteristics()
    )
    assert list(printed) == ["Characteristic", "All", "Smoker = 0", "Smoker = 1"]
    assert printed["Characteristic"].str.strip().tolist() == [
        "N", "Age (years)", "sex", "female", "male", "income", "(missing)"
    ]  # fmt: skip
    women, smokers = survey["sex"] == "female", survey["smoker"] == 1
    assert printed["All"][1] == f"{survey['age'].mean():.1f} ({survey['age'].std():.1f})"
    assert printed["Smoker = 1"][3] == f"{women[smokers].sum()} ({women[smokers].mean():.1%})"
    assert printed["All"].iloc[-1] == str(survey["income"].isna().sum())


def test_no_one_is_singled_out(survey):
    described = lc.describe(survey, subset="id != 88000")
    alone = described.excluded().query("group == 'excluded' and characteristic != 'N'")
    assert len(alone)
    assert alone[["estimate", "p50"]].isna().all(axis=None)
    assert alone.query("statistic == 'percent'")["n"].isna().all()
    for options in ({"by": "name"}, {"columns": ["name"]}, {"by": "id"}):
        with pytest.raises(lc.InputError, match="identify people"):
            lc.describe(survey, **options)


def test_detection(survey):
    cohort = lc.Cohort.from_table(survey, ["lead", "zinc"], id="id")
    cohort = cohort.with_detection_flags({"lead": "lead_flag"}).log()
    row = lc.describe(cohort, **DESIGN).detection().iloc[0]
    adults, detected = survey["age"] >= 30, survey["lead_flag"] == 0
    assert row["percent_detected"] == pytest.approx(100 * detected[adults].mean())
    assert row["weighted_percent_detected"] == pytest.approx(
        design_mean(survey, 100 * detected, adults)[0]
    )
    mean, error = design_mean(survey, np.log(survey["lead"]), adults)
    assert np.log(row["geometric_mean_lower"]) == pytest.approx(mean - 2.228139 * error)
    assert np.isnan(row["p25"])
    assert "lead_flag" not in set(lc.describe(cohort).characteristics()["characteristic"])


def test_logs_in_the_file_have_no_geometric_mean_and_claim_no_detection(survey):
    found = lc.describe(lc.Cohort.from_table(survey, ["y", "zinc"])).detection()
    assert list(found) == ["exposure", "n", "p25", "p50", "p75"]


def test_flags_are_noticed_in_a_plain_table(survey):
    # Rounding heaps the lowest detected values too, and a second batch has another limit.
    table = survey.assign(
        lead=survey["lead"].round(1).mask(survey["lead_flag"] * survey["smoker"] > 0, 0.3)
    )
    described = lc.describe(table)
    found = described.columns().set_index("column")["percent_detected"]
    assert found["lead"] == pytest.approx(100 - 100 * survey["lead_flag"].mean())
    assert found["zinc"] == 100
    assert "'lead_flag' seem to flag" in described.summary()


def test_a_models_tables_are_of_its_own_subjects(survey):
    model = lc.LowFR("y ~ age + income + factor(smoker)")
    tables = subject_tables(model, lc.Cohort.from_table(survey, ["lead", "zinc"]), "sex")
    sizes = tables["excluded"].query("characteristic == 'N'").set_index("group")["n"]
    assert sizes.to_dict() == {
        "analysed": survey["income"].count(),
        "excluded": survey["income"].isna().sum(),
    }
    ages = tables["excluded"].query("characteristic == 'age'")["estimate"]
    assert ages.tolist() == pytest.approx(
        survey.groupby(survey["income"].isna())["age"].mean().tolist()
    )
    assert tables["detection"]["n"].tolist() == [sizes["analysed"]] * 2
    assert set(tables["characteristics"]["characteristic"]) == {"N", "y", "age", "income", "smoker"}


def test_a_subject_with_several_outcomes_counts_once(survey):
    table = pd.concat([survey, survey[:100].assign(y=0.5)], ignore_index=True)
    described = lc.describe(lc.Cohort.from_table(table, "zinc", id="id"))
    assert described.characteristics()["n"][0] == described.exposures()["n"][0] == len(survey)
    cohort = lc.Cohort.from_table(table, "zinc", id="id")
    with pytest.raises(lc.InputError, match="cluster='id'"):
        lc.ExposureRegression("y ~ age").fit(cohort)
    fit = lc.ExposureRegression("y ~ age", cluster="id").fit(cohort)
    assert "500 outcomes of 400 subjects" in fit.summary()
    assert "500 outcomes, of 400 subjects" in fit.methods()
