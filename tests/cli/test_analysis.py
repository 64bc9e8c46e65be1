"""Flags and analysis.toml build the same typed analysis."""

import shlex
from dataclasses import dataclass, fields, replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.catalog import MODELS
from lifecourse.cli import recipe
from lifecourse.cli.arguments import parse
from lifecourse.cli.commands import COMMANDS
from lifecourse.options import about, option

LOWFR = "lowfr a.csv --formula y~1 --exposures {exposure}_{time} "
LINES = [
    LOWFR + "--log --levels 0 1.5 --surface a b@1 --surface c d --groups G=a,b H=c --factors 2",
    LOWFR + "--log a b --detection-limits a=0.5 b=batch --bin-edges 0 1 --no-standardize",
    "basofr a.csv --formula y~1 --exposures x --join b.csv --period 'first, early' 1 13",
    "covreg a.csv --outcomes a,b --mean sex --missing -99 smoker=7,9 --new b.csv --published",
    f"sensitivity {LOWFR} --vary log yes no --vary factors 2 3",
    "simulation-study lowfr --formula y~1 --generator birth_cohort --set subjects=50",
    "compare one two --folds 3",
]


def repeated(analysis, folder):
    (folder / "a.toml").write_text(recipe.compose(analysis, None), "utf-8")
    return recipe.read(folder / "a.toml", None)


@pytest.mark.parametrize("line", LINES)
def test_a_written_file_gives_back_the_analysis(line, tmp_path):
    words = [
        f"{tmp_path}/{w}" if w.endswith(("csv", "one", "two")) else w for w in shlex.split(line)
    ]
    analysis = parse([*words, "--out", str(tmp_path)])
    assert repeated(analysis, tmp_path.resolve()) == replace(analysis, recipe=tmp_path / "a.toml")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(name=st.text(min_size=1), column=st.text(min_size=1).map("c{}".format))
def test_any_name_survives_the_file(tmp_path_factory, name, column):
    folder = tmp_path_factory.mktemp("recipe")
    analysis = parse([*LOWFR.split(), "--out", str(folder)])
    analysis = replace(analysis, given=analysis.given | {"sums": {name: (column,)}})
    assert repeated(analysis, folder).preparation.sums == {name: (column,)}


def test_a_file_in_the_released_spelling_is_read(tmp_path):
    (tmp_path / "a.toml").write_text(
        'command = "sensitivity"\nmodel = "lowfr"\ndata = "a.csv"\nformula = "y ~ 1"\n'
        'exposures = ["x"]\ngroups = ["G=a,b"]\ndetection_limits = ["a=0.5"]\nlog = true\n'
        'vary = [["factors", "2", "3"]]\nmissing = { smoker = [7, 9] }\nunit = "weeks"'
    )
    analysis = recipe.read(tmp_path / "a.toml", None)
    assert analysis.model() == lc.LowFR("y ~ 1", groups={"G": ["a", "b"]})
    assert (analysis.preparation.detection_limits, analysis.preparation.log) == ({"a": 0.5}, True)
    assert (analysis.own.vary, analysis.files.missing) == (
        (("factors", "2", "3"),),
        ("smoker=7,9",),
    )
    assert analysis.out == Path(tmp_path / "sensitivity").resolve()


def test_conditions_are_not_split_at_commas():
    @dataclass(frozen=True)
    class Screened(lc.LowFR):
        only: tuple = option((), "conditions", commas=False)

    analysis = parse([*LOWFR.split(), "--modifiers", "sex,age"])
    command = replace(analysis.command, model=Screened)
    model = replace(
        analysis, command=command, given=analysis.given | {"only": ("x == 'a,b'",)}
    ).model()
    assert (model.modifiers, model.only) == (("sex", "age"), ("x == 'a,b'",))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--seed 1.5", "--seed must be a whole number"),
        ("--bin-width wide", "--bin-width must be a number"),
        ("--substitute zero", "--substitute must be one of 'sqrt2'"),
        ("--modifier sex --vary x", "unrecognized arguments: --vary"),
        ("--sums a", "--sums takes NAME=VALUE"),
    ],
)
def test_a_bad_value_names_its_flag(more, message):
    with pytest.raises(lc.InputError, match=message):
        parse((LOWFR + more).split())


def test_a_design_that_the_model_lacks_is_refused_in_its_own_words():
    with pytest.raises(lc.InputError, match="LatentTrait cannot allow for 'case_weights'"):
        parse(["latent-trait", "a.csv", "--continuous", "a", "b", "--case-weights", "w"])


@pytest.mark.parametrize("name", MODELS)
def test_help_and_the_command_explain_each_option_alike(name, capsys):
    model = MODELS[name]
    with pytest.raises(SystemExit):
        parse([name, "--help"])
    texts = ["".join(text.split()) for text in (capsys.readouterr().out, model.__doc__)]
    flags = COMMANDS[name][1]().options()
    own = [each for each in fields(model) if flags[each.name] is each]  # a request may share one
    assert len(own) >= len(fields(model)) - 2
    assert all("".join(about(each).split()) in text for each in own for text in texts)
    assert getattr(lc, model.__name__) is COMMANDS[name][1]().model
