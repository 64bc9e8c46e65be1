"""A command costs the user no file, and works on any console."""

import io
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli import analyse, output
from lifecourse.cli.main import main
from lifecourse.reporting import figures
from lifecourse.sampling import checkpoint

WQS = ["wqs", "data.csv", "--formula", "y ~ age", "--exposures", "x1", "x2", "Σx", "--seed", "1"]
WQS += ["--permutations", "19", "--out", "r"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick = figures.Picture((1, 1), {"png": b"quick", "svg": b"quick"})
    monkeypatch.setattr(figures, "_picture", lambda *_: quick)
    monkeypatch.setattr(output, "available_cores", lambda: 1)
    table = lc.simulate.mixture(subjects=80, exposures=3, seed=1).table
    table.rename(columns={"x3": "Σx"}).to_csv("data.csv", index=False)
    Path("r").mkdir()
    return Path("r")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "name", ["weights.csv", "weights.png", "report.html", "fit.nc", "analysis-as-run.toml"]
)
def test_a_clash_with_the_users_file_is_refused_before_any_work(folder, name, monkeypatch, capsys):
    (folder / name).write_text("mine")
    monkeypatch.setattr(lc.WQS, "run", lambda *_: pytest.fail("It was fitted."))
    assert main(WQS) == 2
    assert f"would overwrite '{name}'" in capsys.readouterr().err
    assert contents(folder) == {name: b"mine"}


def test_reruns_keep_the_users_files_and_edits(folder, capsys):
    mine = dict.fromkeys(["trace.csv", "notes.txt"], b"mine")
    for name, text in mine.items():
        (folder / name).write_bytes(text)
    assert main([*WQS, "--subject-index"]) == main(WQS) == 0
    assert mine.items() < contents(folder).items()
    assert not {"subject_index.csv", "analysis-as-run.toml"} & set(contents(folder))

    edited = (folder / "analysis.toml").read_text("utf-8") + "quantiles = 10\n"
    (folder / "analysis.toml").write_text(edited, "utf-8")
    assert main(["run", "r/analysis.toml"]) == 2
    assert "'quantiles' would have no effect" in capsys.readouterr().err
    assert main(WQS) == main(["run", "r/analysis-as-run.toml"]) == 0
    assert (folder / "analysis.toml").read_text("utf-8") == edited

    (folder / "weights.csv").write_text("with my notes")
    assert main(WQS) == 2
    assert (folder / "weights.csv").read_text() == "with my notes"


def test_a_record_without_checksums_is_taken_at_its_word(folder):
    (folder / "analysis.toml").write_text('[record]\nfiles = ["curve.csv", "report.html"]')
    for name in ("curve.csv", "report.html"):
        (folder / name).write_text("earlier")
    assert main(WQS) == 0
    record = tomllib.loads((folder / "analysis.toml").read_text("utf-8"))["record"]
    assert set(record["files"]) == set(contents(folder))


def test_a_second_run_is_kept_out_and_a_late_clash_costs_neither_side(folder, monkeypatch, capsys):
    def meanwhile(*arguments, **options):
        assert main(["describe", "data.csv", "--out", str(folder.absolute())]) == 2
        assert "Another run is writing" in capsys.readouterr().err
        (folder / "weights.csv").write_text("mine")
        output.deliver(*arguments, **options)

    monkeypatch.setattr(analyse, "deliver", meanwhile)
    assert main(WQS) == 2
    assert contents(folder) == {"weights.csv": b"mine"}
    (kept,) = folder.glob("results-*")
    assert kept.name in capsys.readouterr().err
    assert lc.load(kept / "fit.nc").n_subjects == 80


def test_a_long_fit_that_cannot_be_written_resumes(folder, monkeypatch, capsys):
    def fill_the_disk(*_, **__):
        raise OSError(28, "No space left on device")

    lc.simulate.exposure_histories("window", 60, times=8, seed=1).table.to_csv("weeks.csv")
    words = ["basofr", "weeks.csv", "--formula", "y ~ 1", "--exposures", "{exposure}_t{time}"]
    words += ["--draws", "60", "--tune", "20", "--chains", "2", "--out", "r"]
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "INTERVAL", 0)
        patch.setattr(pd.DataFrame, "to_csv", fill_the_disk)
        assert main(words) == 2
    assert f"Cannot write {folder / 'windows.csv'}: No space" in capsys.readouterr().err
    main(words)
    assert "Resuming" in capsys.readouterr().err
    assert not list(folder.glob(".*"))


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_console_may_lack_the_letters_of_a_label(monkeypatch, encoding):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
    print(lc.describe("data.csv"))
    assert (main([*WQS, "--formula", "y ~ β"]), main(["describe", "data.csv"])) == (2, 0)
    assert sys.stdout.buffer.getvalue().count(rb"\u03a3x") >= 2
    assert rb"\u03b2" in sys.stderr.buffer.getvalue()
    assert "Σx" in Path("description/columns.csv").read_text("utf-8")
