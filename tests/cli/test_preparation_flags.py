"""The command, its file and the library prepare data alike, and `describe` leads to a report."""

import shlex

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli.arguments import parse
from lifecourse.cli.inputs import build_model_and_data, read_files
from lifecourse.cli.main import main
from lifecourse.cli.suggestion import first_command

FORMULA = "y ~ sex + old + site"
FLAGS = shlex.split(
    f"""exposure-regression site_a.csv --stack site_b.csv --file-column site --join 'lab_*.csv'
    --id id --missing sex=9 --recode 'sex=2:girl, or unsure,1:boy' --derive 'old=age >= 9'
    --titles 'a=Lead (µg/L)' 'both=Both (µg/L)' --exposures a b c --select a both
    --detection-flags a=a_flag c=c_flag --sums both=a,b --keep-parts --log --formula '{FORMULA}'"""
)


@pytest.fixture
def raw(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 120
    people = pd.DataFrame({"id": range(n), "sex": rng.choice([1, 2, 9], n, p=[0.45, 0.45, 0.1])})
    people = people.assign(age=rng.uniform(6, 12, n), y=rng.normal(size=n))
    lab = pd.DataFrame(rng.lognormal(size=(n, 3)), columns=[*"abc"]).assign(id=range(n))
    for name in "ac":
        lab[f"{name}_flag"] = 1 * (lab[name] < 0.5)
        lab[name] = lab[name].mask(lab[name] < 0.5, 0.35)
    for site, rows in {"a": slice(70), "b": slice(70, None)}.items():
        people[rows].to_csv(f"site_{site}.csv", index=False)
        lab[rows].to_csv(f"lab_{site}.csv", index=False)
    return people.merge(lab).assign(site=["site_a"] * 70 + ["site_b"] * 50)


def test_flags_the_file_and_the_library_agree(raw, tmp_path):
    table = lc.read_table(
        ["site_*.csv", "lab_*.csv"],
        on="id",
        file_column="site",
        missing={"sex": [9]},
        recode={"sex": {2: "girl, or unsure", 1: "boy"}},
        derive={"old": "age >= 9"},
    )
    cohort = lc.Cohort.from_table(table, ["a", "b"]).sum_exposures({"both": [*"ab"]}, keep=True)
    fit = lc.ExposureRegression(FORMULA).fit(cohort.select(["a", "both"]).log())
    assert main(FLAGS) == 0
    found = pd.read_csv("results/effects.csv")
    np.testing.assert_allclose(found["estimate"], fit.effects()["estimate"])
    assert pd.read_csv("results/detection.csv")["exposure"].tolist() == ["a", "both", "c"]
    assert pd.read_csv("results/characteristics.csv")["n"][0] == (raw["sex"] != 9).sum()
    assert "Both (µg/L)" in (tmp_path / "results/report.html").read_text("utf-8")
    assert "lab_b.csv" in (tmp_path / "results/analysis.toml").read_text("utf-8")
    again = build_model_and_data(parse(["run", "results/analysis.toml"]))[1]
    assert again.steps == build_model_and_data(parse(FLAGS))[1].steps


def test_a_saved_fit_prepares_new_data_itself(raw):
    model, cohort = build_model_and_data(parse(FLAGS))
    model.fit(cohort).save("fit.nc")
    fit, known = lc.load("fit.nc"), (raw["sex"] != 9).to_numpy()
    raw[known].drop(columns=["y", "id"]).to_csv("new.csv", index=False)
    expected = fit.predict(cohort.take(known)).drop(columns="id")
    pd.testing.assert_frame_equal(fit.predict("new.csv"), expected)


def test_steps_find_their_columns_in_either_table(raw):
    visits = raw.melt("id", ["a", "b"], "visit", "x")
    visits.to_csv("visits.csv", index=False)
    words = """lowfr visits.csv --subjects site_*.csv --id id --time visit --exposures z
        --recode visit=a:1,b:2 sex=1:boy,2:girl,9:NA --derive z=2*x old=age>9 --formula y~old"""
    cohort = build_model_and_data(parse(words.split()))[1]
    np.testing.assert_allclose(cohort.grid()[0][:, 0], 2 * raw[["a", "b"]])
    assert cohort.subjects.numbers("old").sum() == (raw["age"] > 9).sum()


@pytest.mark.parametrize(("lags", "times"), [("2", (0, 1, 2)), ("1 2", (1, 2))])
def test_a_series_has_its_lags_as_times(raw, lags, times):
    words = f"basofr lab_a.csv --time id --exposures b --lags {lags} --formula a~1"
    cohort = build_model_and_data(parse(words.split()))[1]
    assert cohort.times == times
    assert cohort.grid()[0][-1, 0, -1] == pytest.approx(raw["b"][67])


def wide(raw):
    return raw.rename(columns={"a": "lead_v1", "b": "lead_v2", "y": "IQ score"})


def irregular(raw):
    visits = raw.melt(["id", "y", "sex"], ["a", "b", "c"], value_name="pm 2.5")
    return visits.assign(day=range(len(visits)))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [(pd.DataFrame, "a=a_flag"), (wide, "{exposure}_v{time}"), (irregular, "--time day")],
)
def test_describe_ends_with_a_command_that_runs(raw, shape, expected):
    shape(raw).to_csv("my data.csv", index=False, sep=";")
    analysis = parse(["describe", "my data.csv"])
    line = first_command(analysis, read_files(analysis)).splitlines()[-1]
    assert expected in line
    model, data = build_model_and_data(parse(shlex.split(line)[1:]))
    assert model.fit(data).n_subjects == len(raw)


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("site_a.csv", "lifecourse describe FILE"),
        ("wqs site_a.csv", "lifecourse describe FILE"),
        ("describe site_a.csv site_b.csv", "quotes around"),
        ("describe sites_a.csv", "Did you mean site_a.csv"),
        ("describe site_a.csv --join site_b.csv --on id", "--stack"),
        ("describe site_a.csv --subset sex==boy", "put it in quotes"),
        ("describe site_a.csv --recode sex=1=boy", "OLD:NEW"),
    ],
)
def test_a_newcomers_slips_are_met_with_the_next_step(raw, capsys, typed, advice):
    assert main(typed.split()) == 2
    assert advice in capsys.readouterr().err


def test_describe_says_why_no_command_would_run(raw):
    raw[:6].to_csv("few.csv", index=False)
    analysis = parse(["describe", "few.csv"])
    assert "A fit needs at least 10" in first_command(analysis, read_files(analysis))
