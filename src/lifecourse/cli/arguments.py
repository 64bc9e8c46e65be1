"""The command line's grammar. Each command names the function that runs it."""

import argparse
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from lifecourse.catalog import MODELS
from lifecourse.cli import flags, variants
from lifecourse.cli.requests import Add
from lifecourse.errors import InputError
from lifecourse.model import SampledModel

STATUS = "Exit status: 0 success, 2 bad input, 3 not converged, 130 interrupted."

Filler = Callable[["Parser"], None]


class Parser(argparse.ArgumentParser):
    """Its flags are added on use, because all commands together have thousands."""

    def __init__(self, fill: Filler | None = None, **options: Any) -> None:
        super().__init__(epilog=STATUS, **options)
        self._fill = fill

    def filled(self) -> "Parser":
        fill, self._fill = self._fill, None
        if fill:
            fill(self)
        return self

    def parse_known_args(self, *words: Any, **options: Any) -> Any:
        return argparse.ArgumentParser.parse_known_args(self.filled(), *words, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

    def add_commands(
        self, key: str, commands: dict[str, tuple[str, Filler]], required: bool
    ) -> None:
        made = self.add_subparsers(dest=key, metavar=key.upper(), required=required)
        for name, (about, fill) in commands.items():
            command = made.add_parser(name, help=about, description=about, fill=fill)
            command.set_defaults(parser=command)

    def flags(self) -> dict[str, argparse.Action]:
        return {action.dest: action for action in self.filled()._actions if action.dest != "help"}


def build_parser() -> Parser:
    about = "Which exposures matter, when, for which outcomes, and for whom?"
    parser = Parser(prog="lifecourse", description=about)
    parser.add_argument("--version", action="store_true", help="print the version")
    commands: dict[str, tuple[str, Filler]] = {
        "demo": ("Simulate a birth cohort, fit LowFR, and compare it with the truth.", _demo),
        "describe": ("Show gaps, percentiles, correlations and the models that suit.", _describe),
        **{
            name: (model.__doc__.partition("\n")[0], partial(_fit, model))
            for name, model in MODELS.items()
        },
        "cross-validate": ("Predict each fold of subjects from the rest.", _for_models(_folds)),
        "compare": ("Compare fits by PSIS-LOO or cross-validation.", _compare),
        "scan-outcomes": ("Fit one model to many outcomes.", _for_models(_outcomes, "formula")),
        "scan-variants": (variants.ABOUT, variants.add_arguments),
        "sensitivity": ("Repeat an analysis over a grid of choices.", _for_models(_grid)),
        "simulation-study": ("Measure bias, coverage and power.", _for_models(_study)),
        "run": ("Run the analysis in a TOML file, such as one that a command wrote.", _run),
    }
    parser.add_commands("command", commands, required=False)
    return parser


def _demo(parser: Parser) -> None:
    flags.add_results(parser, "lifecourse-demo")
    flags.add_fitting(parser, sampled=True)
    parser.set_defaults(seed=1, run="demo.run")


def _describe(parser: Parser) -> None:
    flags.add_files(parser)
    flags.add_cohort(parser, required=False)
    flags.add_results(parser, "description")
    parser.set_defaults(run="analyse.describe")


def _fit(model: Any, parser: Parser) -> None:
    flags.add_data(parser, model)
    flags.add_model(parser, model)
    requests = import_module(f"lifecourse.cli.requests.{model.__module__.split('.')[-2]}")
    requests.add_arguments(flags.add_results(parser, "results"))
    flags.add_fitting(parser, issubclass(model, SampledModel))
    parser.set_defaults(run="analyse.run", requests=requests)


def _for_models(job: Callable[[Any, Parser], None], field: str = "") -> Filler:
    """A command whose next word is a model, which must have `field` if that is given."""

    def fill(model: Any, parser: Parser) -> None:
        job(model, parser)
        flags.add_model(parser, model)
        flags.add_fitting(parser, issubclass(model, SampledModel), jobs=True)

    models: dict[str, tuple[str, Filler]] = {
        name: (model.__doc__.partition("\n")[0], partial(fill, model))
        for name, model in MODELS.items()
        if not field or field in model.__dataclass_fields__
    }
    return lambda parser: parser.add_commands("model", models, required=True)


def _add_folds(add: Add, default: int | None) -> None:
    add("--folds", type=int, default=default, metavar="N", help="default: 10")
    add("--fold-by", metavar="COLUMN", help="keep each level of this in one fold")


def _folds(model: Any, parser: Parser) -> None:
    flags.add_data(parser, model)
    _add_folds(flags.add_results(parser, "cross-validation"), 10)
    parser.set_defaults(run="jobs.cross_validate")


def _compare(parser: Parser) -> None:
    parser.add_argument("results", type=Path, nargs="+", metavar="FOLDER", help="of each fit")
    add = flags.add_results(parser, "comparison")
    add(
        "--method", choices=("auto", "loo", "cv"), default="auto", help="default: loo if it applies"
    )
    _add_folds(add, None)
    flags.add_fitting(parser, sampled=True, jobs=True)
    parser.set_defaults(run="jobs.compare")


def _outcomes(model: Any, parser: Parser) -> None:
    flags.add_data(parser, model)
    add = flags.add_results(parser, "outcomes")
    about = "columns, or patterns such as 'met_*'; each replaces the formula's outcome"
    add("--outcomes", required=True, **flags.MANY, metavar="COLUMN", help=about)
    add("--fdr", type=float, default=0.05, help="the false discovery rate (default: 0.05)")
    parser.set_defaults(run="jobs.scan_outcomes")


def _grid(model: Any, parser: Parser) -> None:
    flags.add_data(parser, model)
    add = flags.add_results(parser, "sensitivity")
    about = "a flag's name and its choices, as in --vary log yes no; none leaves the flag out"
    add("--vary", required=True, nargs="+", action="append", metavar=("FLAG", "CHOICE"), help=about)
    add("--table", help=f"the table to follow (default: {model.DECLARED.main_table})")
    parser.set_defaults(run="jobs.sensitivity_grid")


def _study(model: Any, parser: Parser) -> None:
    flags.add_files(parser, optional=True)
    if model.DECLARED.takes == "cohort":
        flags.add_cohort(parser, required=False)
    add = flags.add_results(parser, "study")
    add("--generator", metavar="NAME", help="one of lifecourse.simulate, in place of a file")
    about = "with a file of your own exposures, the true effects per SD"
    add("--effects", **flags.MANY, metavar="EXPOSURE=X", help=about)
    add("--set", **flags.MANY, metavar="NAME=VALUE", help="the generator's options: subjects=500")
    add("--replicates", type=int, default=100, metavar="N", help="default: 100")
    parser.set_defaults(run="jobs.simulation_study")


def _run(parser: Parser) -> None:
    parser.add_argument("recipe", type=Path, metavar="FILE", help="such as results/analysis.toml")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="in place of the file's")
