import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli.main import main
from lifecourse.methods.covreg.requests import Requests

MODEL = ["--outcomes", "log(acr),dbp", "--mean", "sex + age_group", "--no-progress", "--seed", "1"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = lc.simulate.heterogeneous_groups(500, seed=3).table
    table.replace({"female": "<b>$f$"}).to_csv("adults.csv", index=False, sep=";", decimal=",")
    table.query("sex == 'male'").head(2).to_csv("new.csv", index=False)
    table.head(2).assign(sex="other").to_csv("odd.csv", index=False)
    return lambda *more: main(["covreg", "adults.csv", *MODEL, *more])


def test_the_command_writes_every_table_and_a_report(run, tmp_path, capsys):
    assert run("--by", "sex", "--weights", "weight", "--new", "new.csv") == 0
    assert "The SD of log(acr) is" in capsys.readouterr().out
    fit, folder = lc.load("results/fit.nc"), tmp_path / "results"
    written = {path.stem for path in folder.glob("*.csv")}
    shared = "characteristics", "flow", "exclusions", "trace"
    assert written == {*fit.TABLES, *Requests.TABLES, *shared} - {"search_steps"}
    variances = pd.read_csv(folder / "variances.csv")
    assert variances["estimate"].to_numpy() == pytest.approx(fit.variances()["estimate"])
    page = (folder / "report.html").read_text()
    assert page.count("<img") == 16
    assert "<b>$f" not in page
    assert "joint_percentile" not in page


@pytest.mark.parametrize("flag", ["--weights", "--case-weights"])
def test_strata_describe_the_fit_only_beside_case_weights(run, tmp_path, flag):
    assert run(flag, "weight", "--strata", "region", "--method", "ml", "--rank", "0") == 0
    model = lc.load("results/fit.nc").model
    assert model.strata == {"--weights": None, "--case-weights": "region"}[flag]
    assert (tmp_path / "results/survey_means.csv").exists() == (flag == "--weights")


def test_new_rows_are_read_with_the_same_missing_codes(run):
    pd.read_csv("new.csv").assign(dbp=[999, 70]).to_csv("new.csv", index=False)
    assert run("--new", "new.csv", "--missing", "999", "--method", "ml") == 0
    assert list(pd.read_csv("results/percentiles.csv")["position"][1::2]) == ["missing", "within"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--by", "sx"], "Did you mean 'sex'"),
        (["--psu", "region"], "no effect without --weights"),
        (["--weights", "region"], "is not a number"),
        (["--new", "odd.csv"], "odd.csv, column 'sex', row 2: the fit never saw the level 'other'"),
        (["--method", "ml", "--draws", "50"], "draws has no effect"),
    ],
)
def test_bad_requests_stop_before_fitting(run, tmp_path, capsys, more, message):
    assert run(*more) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "results").exists()
