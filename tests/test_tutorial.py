"""The tutorial, run as written on invented files that are laid out like NHANES's."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

from lifecourse.cli.main import main

PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text("utf-8")
PER_DOUBLING = 1.5  # of MnBP, the only metabolite with an effect
LABELS = {"BMXBMI": "Body Mass Index (kg/m**2)", "RIDAGEYR": "Age in years at screening"}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def write_cycle(rng, ending, first, n=900):
    """The number in it who should be analysed."""
    sex, age = rng.integers(1, 3, n), rng.integers(6, 80, n)
    people = {"SEQN": first + np.arange(n), "RIAGENDR": sex, "RIDAGEYR": age}
    people["DMDEDUC2"] = np.where(age < 20, np.nan, rng.choice([1, 2, 3, 4, 5] * 20 + [7, 9], n))
    people["RIDEXPRG"] = np.where((sex == 2) & (age < 45), rng.choice([1, 2, 2, 2], n), np.nan)
    people |= {"SDMVSTRA": first // 100 + rng.integers(0, 8, n), "SDMVPSU": rng.integers(1, 3, n)}
    people |= {"WTSB2YR": rng.uniform(1e4, 5e4, n), "URXUCR": rng.lognormal(4.5, 0.5, n)}
    for name in ("MEP", "MBP", "MZP"):
        values = rng.lognormal(1, 1, n).round(1)
        people |= {f"URX{name}": np.where(values < 0.6, 0.42, values), f"URD{name}LC": values < 0.6}
    people["BMXBMI"] = rng.normal(26 + PER_DOUBLING * np.log2(people["URXMBP"]), 3)
    frame, sampled = pd.DataFrame(people).astype(float), rng.random(n) < 0.5
    files = {"DEMO": frame.iloc[:, :7], "PHTHTE": frame[sampled].filter(regex="SEQN|WT|UR.M")}
    files |= {"BMX": frame[["SEQN", "BMXBMI"]], "ALB_CR": frame[["SEQN", "URXUCR"]]}
    for name, part in files.items():
        labels = [LABELS.get(column, "") for column in part]
        pyreadstat.write_xport(part, f"{name}_{ending}.xpt", column_labels=labels)
    return (sampled & (frame["RIDEXPRG"] != 1) & (frame["DMDEDUC2"] < 7)).sum()


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    analysed = write_cycle(rng, "H", 70_000) + write_cycle(rng, "I", 80_000)
    Path("analysis.toml").write_text(*blocks("toml"), "utf-8")
    for command in blocks("sh"):
        assert main(shlex.split(command)[1:]) == 0
    printed = capsys.readouterr().out
    assert "--missing DMDEDUC2=7,9" in printed
    assert re.search("^lifecourse exposure-regression .*URXMBP=URDMBPLC", printed, re.MULTILINE)

    for name in re.findall(r"`(\w+\.(?:csv|svg))`", PAGE):
        assert Path("results", name).is_file()
    assert pd.read_csv("results/flow.csv")["remaining"].iloc[[0, -1]].tolist() == [1800, analysed]
    effects = pd.read_csv("results/exposure_regression_effects.csv")
    assert (np.abs(effects["estimate"] - [0, PER_DOUBLING, 0]) < 3.5 * effects["sd"]).all()
    report = re.sub(r"data:image[^\"]*", "", Path("results/report.html").read_text("utf-8"))
    assert "Body Mass Index" in report
    assert "URXMBP" not in report

    names = {}
    exec(*blocks("python"), names)
    np.testing.assert_allclose(
        names["fit"].effects(per="doubling")["estimate"], effects["estimate"]
    )
