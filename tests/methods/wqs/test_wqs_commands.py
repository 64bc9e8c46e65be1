from pathlib import Path

import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli.main import main

BRIEF = ["--seed", "1", "--no-progress", "--cores", "1"]
LONG = ["teeth.csv", "--formula", "y ~ sex + iq + ses", "--id", "id", "--time", "time"]
LONG += ["--exposures", "x1,x4,x7", "--bin-width", "1", *BRIEF]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    teeth = lc.simulate.lagged_mixture(1, explained=0.8, seed=1).table
    teeth.assign(id="child-" + teeth["id"].astype(str)).to_csv("teeth.csv", index=False)
    lc.simulate.mixture(exposures=3, seed=1).table.to_csv("mixture.csv", index=False)


def written():
    of_subjects = {"exclusions", "flow", "characteristics", "excluded", "detection"}
    return {path.stem for path in Path("results").glob("*.csv")} - of_subjects


def test_wqs_gives_the_librarys_answer_and_an_index_only_on_request(capsys):
    command = ["wqs", "mixture.csv", "--formula", "y ~ age", "--exposures", "x1,x2", "x3", *BRIEF]
    assert main([*command, "--published", "--holdout", "0", "--subject-index"]) == 0
    assert "NOT controlled" in capsys.readouterr().out
    assert len(pd.read_csv("results/subject_index.csv")) == 500
    assert main(command) == 0
    assert written() == {"mixture_effect", "weights", "covariate_effects", "cut_points"}
    fit = lc.WQS("y ~ age", ["x1", "x2", "x3"]).fit("mixture.csv", seed=1, progress=False)
    pd.testing.assert_frame_equal(
        pd.read_csv("results/mixture_effect.csv"), fit.mixture_effect(), check_dtype=False
    )


def test_lagged_wqs_keeps_subjects_out_of_its_report(capsys):
    assert main(["lagged-wqs", *LONG, "--permutations", "99", "--subject-index"]) == 0
    assert "largest weights are those of x4" in capsys.readouterr().out
    assert written() == {*lc.load("results/fit.nc").TABLES, "subject_index"}
    assert pd.read_csv("results/subject_index.csv")["id"][0] == "child-1"
    report = Path("results/report.html").read_text()
    assert report.count("<img") >= 5
    assert "child-" not in report
    assert b"child-" not in Path("results/fit.nc").read_bytes()


def test_reverse_dlm(capsys):
    assert main(["reverse-dlm", *LONG, "--subject-index"]) == 2
    assert "has no index" in capsys.readouterr().err
    assert main(["reverse-dlm", *LONG, "--log", "--permutations", "99"]) == 0
    assert written() == {"curve", "windows", "bins"}
    windows = pd.read_csv("results/windows.csv")
    assert list(windows)[:4] == ["exposure", "start", "end", "direction"]
    assert windows.loc[windows["estimate"].idxmin(), "exposure"] == "x4"
