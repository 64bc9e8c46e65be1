"""Repeating an analysis from its file, and keeping results whole."""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli.main import main
from lifecourse.reporting import folder as folders

COMMAND = ["basofr", "people.csv", "--join", "lab.parquet", "--id", "id", "--formula", "y ~ 1"]
COMMAND += ["--exposures", "{exposure}_t{time}", "--draws", "60", "--tune", "20", "--no-progress"]
RECIPE = """
command = "basofr"
data = "people.csv"
join = ["lab.parquet"]
id = "id"
formula = "y ~ 1"
exposures = "{exposure}_t{time}"
detection-limits = { pm25 = 0.3, other1 = "batch" }
creatinine = "creatinine"
substitute = "half"
sums = { both = ["pm25", "other1"] }
log = true
standardize = false
seed = 3
draws = 60
"""


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")
    table = lc.simulate.exposure_histories("window", 80, times=8, exposures=2, seed=1).table
    table = table.assign(
        **np.exp(table.filter(like="_t")), creatinine=1 + table["id"] % 3, batch=0.2
    )
    table[["id", "y"]].to_csv("people.csv", index=False)
    table.drop(columns="y").to_parquet("lab.parquet")
    return table


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_commands_file_repeats_it_from_anywhere(tmp_path, monkeypatch, capsys):
    main([*COMMAND, "--log", "--no-adjust-span", "--per", "iqr", "--missing", "-99"])
    written = tomllib.loads(Path("results/analysis.toml").read_text())
    assert written["seed"] == lc.load("results/fit.nc").seed
    assert written["record"]["versions"]["lifecourse"] == lc.__version__
    first = contents("results")
    monkeypatch.chdir(tmp_path)
    shutil.move("study", "moved")
    main(["run", "moved/results/analysis.toml"])
    assert "has changed" not in capsys.readouterr().err
    assert contents("moved/results") == first

    Path("moved/people.csv").write_text(Path("moved/people.csv").read_text() + "\n")
    main(["run", "moved/results/analysis.toml", "--out", "again"])
    assert "people.csv has changed" in capsys.readouterr().err
    assert Path("again/curve.csv").read_bytes() == first["curve.csv"]


def test_a_file_by_hand_is_the_librarys_analysis_and_is_left_alone(study, quick):
    Path("analysis.toml").write_text(RECIPE + 'out = "."')
    main(["run", "analysis.toml"])
    cohort = lc.Cohort.from_wide(study, "{exposure}_t{time}")
    cohort = cohort.with_detection_limits({"pm25": 0.3, "other1": "batch"})
    cohort = cohort.correct_creatinine("creatinine").substitute_non_detects("half")
    cohort = cohort.sum_exposures({"both": ["pm25", "other1"]}).log()
    fit = quick(
        lc.BASOFR("y ~ 1", standardize=False), cohort, seed=3, draws=60, tune=None, chains=4
    )
    assert pd.read_csv("curve.csv")["estimate"].tolist() == pytest.approx(
        fit.curve()["estimate"].tolist()
    )
    assert Path("analysis.toml").read_text().startswith(RECIPE)
    assert Path("analysis-as-run.toml").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RECIPE + "basis_sise = 5", "no key 'basis_sise' in a.toml. Did you mean 'basis_size'?"),
        (RECIPE + "[model]\nprior = 'p-spline'", "no key 'model'"),
        (RECIPE + "[record]\nbasis_size = 5", "'basis_size' would have no effect"),
        (RECIPE + "[record.versions]\ntune = '5'", "'tune' would have no effect"),
        (RECIPE + "[record.sha256]\nlabels = false", "'labels' would have no effect"),
        (RECIPE + "[record.files]\nper = 'iqr'", "'per' would have no effect"),
        (RECIPE + "record = true", "'record' would have no effect"),
        (RECIPE + "detection_limits = { pm25 = 1 }", "'detection-limits' twice"),
        (RECIPE + "adjust_span = 'no'", "must be true or false"),
        (RECIPE + "prior = ['p-spline', 'x']", "takes one value"),
        (RECIPE + "molar_masses = { pm25 = 'heavy' }", "molar_masses needs"),
        (RECIPE + "gravity_reference = 1.02", "no effect without --specific-gravity"),
        (RECIPE.replace("basofr", "run"), "no command 'run'"),
        (RECIPE.replace('formula = "y ~ 1"', ""), "required: --formula"),
        ("command = basofr", "Cannot read a.toml"),
    ],
)
def test_a_faulty_file_is_one_message(capsys, text, message):
    Path("a.toml").write_text(text)
    assert main(["run", "a.toml"]) == 2
    assert message in capsys.readouterr().err
    assert not Path("results").exists()


def test_a_run_that_fails_while_writing_leaves_the_earlier_results(monkeypatch, capsys):
    main([*COMMAND, "--effects-by", "birth_month"])
    earlier, write_csv = contents("results"), folders.write_csv

    def fill_the_disk(table, path):
        if path.stem == "parameters":
            raise OSError(28, "No space left on device")
        write_csv(table, path)

    with monkeypatch.context() as patch:
        patch.setattr(folders, "write_csv", fill_the_disk)
        assert main(COMMAND) == 2
    assert main(["describe", "people.csv", "--out", "results"]) == 2
    assert "No space left" in capsys.readouterr().err
    assert contents("results") == earlier
    main(COMMAND)
    assert "group_effects.csv" not in contents("results")


def test_spreadsheet_formulas_stay_text_in_headers_too():
    folders.write_csv(pd.DataFrame({"=a": ["@b", "-1.5"], "n": [-1, 2]}), Path("a.csv"))
    assert Path("a.csv").read_text().split() == ["'=a,n", "'@b,-1", "-1.5,2"]
