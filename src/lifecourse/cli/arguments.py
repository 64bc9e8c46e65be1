"""The command line's grammar. A model's options come from its fields."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any, NoReturn

from lifecourse.catalog import MODELS
from lifecourse.errors import InputError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def build_parser() -> Parser:
    about = "Which exposures matter, when, for which outcomes, and for whom?"
    status = "Exit status: 0 success, 2 bad input, 3 not converged, 130 interrupted."
    parser = Parser(prog="lifecourse", description=about, epilog=status)
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    about = "Simulate a birth cohort, fit LowFR, and compare the findings with the truth."
    demo = commands.add_parser("demo", help=about, description=about)
    demo.add_argument("--out", type=Path, default="lifecourse-demo", help="the results' folder")
    _add_sampling(demo)
    demo.set_defaults(seed=1)

    for name, model in MODELS.items():
        command = commands.add_parser(
            name, help=model.__doc__, description=model.__doc__, epilog=status
        )
        _add_data(command)
        _add_model(command, model)
        _add_results(command)
        _add_sampling(command)
    return parser


def _add_data(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    names: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("data", type=Path, help="a CSV or TSV file, gzipped or not")
    add(
        "--exposures",
        required=True,
        **names,
        help="a pattern such as '{exposure}_t{time}'; with --time, columns",
    )
    add("--id", metavar="COLUMN", help="the subject's ID")
    add("--time", metavar="COLUMN", help="the time, if the file has a row per subject and time")
    add("--subjects", type=Path, metavar="FILE", help="with --time, outcomes and covariates by ID")
    add("--decimal", choices=".,", metavar="MARK", help="the decimal mark, if it is ambiguous")
    add("--select", **names, metavar="EXPOSURE", help="use only these exposures")
    add("--times", **names, metavar="TIME", help="use only these times")
    add("--detection-limits", **names, metavar="EXPOSURE=LIMIT", help="in the file's units")
    add("--log", nargs="*", metavar="EXPOSURE", help="take logs of these exposures, or of all")
    add("--bin-width", type=float, metavar="WIDTH", help="place times in bins this wide")
    add("--bin-edges", type=float, nargs="+", metavar="EDGE", help="or in bins with these edges")


def _add_model(parser: argparse.ArgumentParser, model: Any) -> None:
    add = parser.add_argument_group("model", argument_default=argparse.SUPPRESS).add_argument
    for field in dataclasses.fields(model):
        flag, default, about = (
            f"--{field.name.replace('_', '-')}",
            field.default,
            field.metadata["about"],
        )
        words, counts = field.metadata.get("words", ()), field.metadata.get("least") is not None
        if isinstance(default, bool):
            add(
                flag,
                action=argparse.BooleanOptionalAction,
                help=f"{about} (default: {'yes' if default else 'no'})",
            )
        elif words or counts:
            shown = "|".join([*words, *["N"] * counts])
            add(flag, type=_count_or_word, metavar=shown, help=f"{about} (default: {default})")
        elif field.default_factory is dict:
            add(flag, nargs="+", action="extend", metavar="NAME=A,B", help=about)
        elif default == ():
            add(flag, nargs="+", action="extend", metavar="COLUMN", help=about)
        else:
            add(flag, required=default is dataclasses.MISSING, help=about)
    add(
        "--published",
        action="store_true",
        default=False,
        help="start from the paper's own settings",
    )


def _add_results(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("results").add_argument
    add("--out", type=Path, default="results", metavar="FOLDER", help="default: results")
    add(
        "--per",
        choices=("sd", "unit", "iqr"),
        default="sd",
        help="the step in exposure (default: sd)",
    )
    cells = "exposures or groups joined by commas, then @ and times if not all, as in mbp,mcpp@1,2"
    add(
        "--contrast",
        nargs="+",
        action="extend",
        default=[],
        metavar="SET",
        help=f"more contrasts; a set is {cells}",
    )
    add(
        "--levels",
        nargs=2,
        type=float,
        default=(-1, 1),
        metavar=("FROM", "TO"),
        help="of contrasts (default: -1 1)",
    )
    add(
        "--surface",
        nargs=2,
        action="append",
        default=[],
        metavar="SET",
        help="a surface over two sets",
    )
    add(
        "--checks",
        action="store_true",
        help="add held-out predictive checks, which refit ten times",
    )


def _add_sampling(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("sampling").add_argument
    add("--seed", type=int, help="makes the draws repeatable; the output gives the one used")
    add("--chains", type=int, default=4, help="default: 4")
    add("--draws", type=int, help="per chain (default: until converged)")
    add("--tune", type=int, help="warm-up draws per chain")
    add("--cores", type=int, help="default: all")
    add("--progress", action=argparse.BooleanOptionalAction, default=True, help="show progress")


def _count_or_word(text: str) -> int | str:
    return int(text) if text.isdecimal() else text
