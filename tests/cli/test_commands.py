import dataclasses
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli.main import main
from lifecourse.results.wording import interval

PATTERN = "{exposure}_t{time}"
BRIEF = ["--seed", "1", "--chains", "2", "--draws", "100", "--tune", "40", "--no-progress"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, table):
    monkeypatch.chdir(tmp_path)
    table.to_csv("births.csv", index=False)
    return tmp_path


def lowfr(*more, data="births.csv", formula="glucose ~ sex"):
    return main(["lowfr", data, "--formula", formula, "--exposures", PATTERN, *BRIEF, *more])


def test_the_demo_converges_and_writes_everything(capsys, folder):
    assert main(["demo"]) == 0
    assert "truth" in capsys.readouterr().out
    written = {path.name for path in (folder / "lifecourse-demo").iterdir()}
    assert {
        "cohort.csv",
        "report.html",
        "fit.nc",
        "main_effects.csv",
        "interactions.csv",
        "report.docx",
        "characteristics.csv",
        "flow.svg",
    } <= written
    brief = (
        Path("lifecourse-demo/paper.toml").read_text("utf-8").replace("docx = true", "draws = 9")
    )
    Path("lifecourse-demo/brief.toml").write_text(brief, "utf-8")
    assert main(["run", "lifecourse-demo/brief.toml"]) == 3
    assert capsys.readouterr().out.startswith("As requested: Joint change: Glucose (mg/dL)")
    flows = (pd.read_csv(f"lifecourse-demo/{each}flow.csv") for each in ("", "paper/"))
    pd.testing.assert_frame_equal(*flows)
    cohort = pd.read_csv("lifecourse-demo/cohort.csv")
    assert (len(cohort), cohort.isna().any(axis=1).sum()) == (230, 57)
    cohort.head(9).to_csv("lifecourse-demo/cohort.csv", index=False)
    assert main(["demo"]) == 2


def test_the_command_gives_the_library_s_tables(quick, table, capsys):
    table.loc[:2, "sex"] = None
    table.to_csv("births.csv", sep=";", decimal=",", index=False)
    status = lowfr("--published", "--factors", "2", "--select", "mep,mbp", "bpa", "--per", "iqr")
    output = capsys.readouterr()
    assert status == 3
    assert "NOT CONVERGED" in output.err
    assert "3 left out (missing sex: 3)" in output.out
    cohort = lc.Cohort.from_wide(table, PATTERN).select(["mep", "mbp", "bpa"])
    expected = quick(lc.LowFR.published("glucose ~ sex", factors=2), cohort).main_effects(per="iqr")
    pd.testing.assert_frame_equal(pd.read_csv("results/main_effects.csv"), expected)
    joint = interval(next(pd.read_csv("results/contrast.csv").itertuples()))
    for text in (output.out, Path("results/report.html").read_text("utf-8")):
        assert f"+1 interquartile range at every time: a difference in glucose of {joint}" in text
        assert "One SD" not in text


def test_a_whole_analysis_of_a_long_file(table):
    long = pd.wide_to_long(table, ["mep", "mbp", "mcpp"], "id", "visit", sep="_t").reset_index()
    long[["mep", "mbp", "mcpp"]] = np.exp(long[["mep", "mbp", "mcpp"]])
    long.to_csv("long.csv", index=False)
    command = (
        "quadratic long.csv --formula glucose~sex --id id --time visit --exposures mep mbp mcpp"
    )
    command += " --detection-limits mcpp=0.5 --log --groups DBP=mbp,mcpp --modifiers sex"
    command += " --contrast mep,DBP@1,2 --surface DBP@1 DBP@2 --checks --levels 0 1"
    assert main([*command.split(), *BRIEF]) == 3
    contrasts, fit = pd.read_csv("results/contrast.csv"), lc.load("results/fit.nc")
    assert contrasts["exposures"].tolist() == ["All exposures", "DBP", "mep + DBP"]
    assert contrasts["estimate"][2] == pytest.approx(
        fit.contrast(times=[1, 2], levels=(0, 1))["estimate"][0]
    )
    assert fit.facts["non_detects"] == (long["mcpp"] < 0.5).sum()
    assert len(pd.read_csv("results/surface_1.csv")) == 441
    assert pd.read_csv("results/calibration.csv")["n"].sum() == 230


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ([], {"formula": "glucose ~ sexx"}, "Did you mean 'sex'?"),
        ([], {"data": "absent.csv"}, "absent.csv"),
        (["--factors", "many"], {}, "factors must be"),
        (["--contrast", "mep@7"], {}, "no time 7"),
        (["--surface", "mep", "mep@1"], {}, "both axes"),
        (["--groups", "mep"], {}, "NAME=VALUE"),
        (["--colour"], {}, "--colour"),
        (["--out", "births.csv/results"], {}, "Cannot write"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(capsys, folder, more, options, message):
    assert lowfr(*more, **options) == 2
    output = capsys.readouterr()
    assert message in output.err
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert [path.name for path in folder.iterdir()] == ["births.csv"]


def test_an_input_is_never_overwritten(capsys, folder):
    (folder / "births.csv").rename("parameters.csv")
    assert lowfr("--out", ".", data="parameters.csv") == 2
    (folder / "cohort.csv").write_text("mine")
    assert main(["demo", "--out", "."]) == 2
    assert capsys.readouterr().err.count("would overwrite") == 2


def test_a_rerun_leaves_no_table_of_the_earlier_one(folder):
    lowfr("--modifiers", "sex", "--select", "mep")
    (folder / "results/notes.csv").write_text("mine")
    lowfr("--select", "mep")
    assert not (folder / "results/modified_effects.csv").exists()
    assert (folder / "results/notes.csv").read_text() == "mine"


def test_help_lists_every_option_without_loading_numerical_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "lifecourse", "lowfr", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "numpy" not in shown.stderr
    for field in dataclasses.fields(lc.LowFR):
        assert f"--{field.name.replace('_', '-')}" in shown.stdout
