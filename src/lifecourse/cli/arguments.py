"""The command line's grammar. Each command names the function that runs it."""

import argparse
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from lifecourse.catalog import MODELS
from lifecourse.cli import flags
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
        **{name: (model.__doc__, partial(_fit, model)) for name, model in MODELS.items()},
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


def _run(parser: Parser) -> None:
    parser.add_argument("recipe", type=Path, metavar="FILE", help="such as results/analysis.toml")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="in place of the file's")
