"""A wrong argument is one short message that names it."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import lifecourse as lc
from lifecourse.cli.arguments import parse
from lifecourse.cli.main import main

SAVED = Path(__file__).parent / "results/saved"
SIMULATE = partial(lc.simulate.mixture, subjects=60, exposures=3)
TABLE = SIMULATE(seed=1).table
MODEL = lc.WQS("y ~ 1", ["x1", "x2"], permutations=19)
QUIET = {"seed": 1, "cores": 1, "progress": False}
study = partial(lc.simulation_study, **QUIET)

CALLS = {
    "not the class WQS": lambda _: lc.cross_validate(lc.WQS, TABLE),
    "model, .* not a DataFrame": lambda _: lc.cross_validate(TABLE, MODEL),
    "folds must be a whole number": lambda _: lc.cross_validate(MODEL, TABLE, "3"),
    "cluster must be text": lambda _: lc.cross_validate(MODEL, TABLE, cluster=TABLE["age"]),
    "resume must be the name": lambda _: lc.cross_validate(MODEL, TABLE, resume=True),
    "resume must be a folder": lambda _: lc.cross_validate(MODEL, TABLE, resume=__file__),
    "outcomes must be text or a list": lambda _: lc.scan_outcomes(MODEL, TABLE, None),
    "Each outcome must be": lambda _: lc.scan_outcomes(MODEL, TABLE, TABLE["y"]),
    "grid must be a dictionary": lambda _: lc.sensitivity(MODEL, TABLE, ["quantiles"]),
    "models is empty": lambda _: study({}, SIMULATE),
    "simulate must be a function,": lambda _: study(MODEL, SIMULATE()),
    "function of seed= alone": lambda _: study(MODEL, lambda: TABLE),
    "What simulate returns": lambda _: study(MODEL, lambda seed: TABLE, 1),
    "What score returns": lambda _: study(MODEL, SIMULATE, 1, score=lambda *_: 1.0),
    "a seed twice": lambda _: study(MODEL, SIMULATE, [1, 1]),
    "checkpoint must be the name": lambda _: lc.LatentTrait(continuous=["y", "x1", "x2"]).fit(
        TABLE, checkpoint=True
    ),
    "fit must be the result": lambda _: lc.report(MODEL, "report.html"),
    "path must be text or a path": lambda fit: lc.report(fit, TABLE),
    "path must be the name": lambda fit: fit.save(None),
    "path must be .* not a QuadraticFit": lc.load,
    "intervals are 95%": lambda fit: lc.report(fit, "report.html", level=0.9),
    "no option 'pre' in this fit's tables": lambda fit: lc.report(fit, "report.html", pre="sd"),
    "no option 'pre' in this fit's summary": lambda fit: fit.summary(pre="iqr"),
    "no option 'per' in the table parameters": lambda fit: lc.plot(fit, "parameters", per="sd"),
    "What is plotted must be": lambda _: lc.plot(MODEL),
    "A table has one figure": lambda fit: lc.plot(fit.parameters(), "trace"),
    "differences must be True or False": lambda fit: fit.main_effects(differences="no"),
    "level must be a number": lambda fit: fit.parameters(level="95%"),
}


@pytest.fixture(scope="module")
def saved():
    return lc.load(SAVED / "lowfr-2.nc")


@pytest.mark.parametrize("message", CALLS)
def test_a_wrong_argument_is_named(message, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(lc.InputError, match=message) as caught:
        CALLS[message](saved)
    assert len(str(caught.value)) < 250
    assert not list(tmp_path.iterdir())


def test_numpys_own_values_are_no_mistake(saved):
    table = saved.main_effects(per=np.str_("iqr"), differences=np.False_, level=np.float64(0.9))
    assert table.equals(saved.main_effects(per="iqr", level=0.9))


def test_a_job_leaves_the_users_own_file_named_seed(tmp_path):
    (tmp_path / "seed").write_text("mine")
    with pytest.raises(lc.InputError, match="would be lost"):
        lc.cross_validate(MODEL, TABLE, resume=tmp_path)
    assert (tmp_path / "seed").read_text() == "mine"


def test_a_repeated_flag_adds_to_its_list():
    words = "lowfr a.csv --formula y~1 --exposures x --log a --log b --bin-edges 0 1 --bin-edges 2"
    steps = parse(words.split()).preparation
    assert (steps.log, steps.bin_edges) == (("a", "b"), (0, 1, 2))


def test_a_flag_is_varied_once(tmp_path, capsys):
    words = ["sensitivity", "wqs", "a.csv", "--formula", "y ~ 1", "--exposures", "x1", "x2"]
    words += ["--vary", "quantiles", "4", "--vary", "quantiles", "10", "--out", str(tmp_path)]
    assert main(words) == 2
    assert "names one flag twice" in capsys.readouterr().err
