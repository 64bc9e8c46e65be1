"""The command line's grammar. A model's options come from its fields."""

import argparse
import dataclasses
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from lifecourse.catalog import MODELS
from lifecourse.cli import variants
from lifecourse.cli.words import number_or_word
from lifecourse.errors import InputError
from lifecourse.model import SampledModel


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
    add_fitting(demo, sampled=True)
    demo.set_defaults(seed=1)

    for name, model in MODELS.items():
        command = commands.add_parser(
            name, help=model.__doc__, description=model.__doc__, epilog=status
        )
        add_data(command, model)
        add_model(command, model)
        _add_results(command, model)
        add_fitting(command, issubclass(model, SampledModel))

    about = variants.ABOUT
    scan = commands.add_parser("scan-variants", help=about, description=about, epilog=status)
    variants.add_arguments(scan)
    return parser


def add_data(parser: argparse.ArgumentParser, model: Any) -> None:
    add = parser.add_argument_group("data").add_argument
    names: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("data", type=Path, help="a CSV or TSV file, gzipped or not")
    add("--decimal", choices=".,", metavar="MARK", help="the decimal mark, if it is ambiguous")
    if not model.FITS_COHORT:
        return
    add(
        "--exposures",
        required=True,
        **names,
        help="a pattern such as '{exposure}_t{time}'; with --time, columns",
    )
    add("--id", metavar="COLUMN", help="the subject's ID")
    add("--time", metavar="COLUMN", help="the time, if the file has a row per subject and time")
    add("--subjects", type=Path, metavar="FILE", help="with --time, outcomes and covariates by ID")
    add("--select", **names, metavar="EXPOSURE", help="use only these exposures")
    add("--times", **names, metavar="TIME", help="use only these times")
    add("--span-start", metavar="COLUMN", help="when each subject's own span of time starts")
    add("--span-end", metavar="COLUMN", help="and when it ends, such as the length of gestation")
    add("--detection-limits", **names, metavar="EXPOSURE=LIMIT", help="in the file's units")
    add("--log", nargs="*", metavar="EXPOSURE", help="take logs of these exposures, or of all")
    add("--bin-width", type=float, metavar="WIDTH", help="place times in bins this wide")
    add("--bin-edges", type=float, nargs="+", metavar="EDGE", help="or in bins with these edges")


def add_model(parser: argparse.ArgumentParser, model: Any) -> None:
    add = parser.add_argument_group("model", argument_default=argparse.SUPPRESS).add_argument
    for field in dataclasses.fields(model):
        add(f"--{field.name.replace('_', '-')}", **_flag(field))
    about = "start from the paper's own settings"
    add("--published", action="store_true", default=False, help=about)


def _flag(field: dataclasses.Field[Any]) -> dict[str, Any]:
    default, facts = field.default, field.metadata
    about = facts["about"].replace("%", "%%")
    if isinstance(default, bool):
        about += f" (default: {'yes' if default else 'no'})"
        return {"action": argparse.BooleanOptionalAction, "help": about}
    if field.default_factory is dict:
        return {"nargs": "+", "action": "extend", "metavar": "NAME=A,B", "help": about}
    if default not in (dataclasses.MISSING, None, ()):
        about += f" (default: {default})"
    flag: dict[str, Any] = {"required": default is dataclasses.MISSING, "help": about}
    kinds = list(facts.get("words", ()))
    kinds += ["N"] * (facts.get("least") is not None) + ["X"] * bool(facts.get("within"))
    if kinds:
        return flag | {"type": number_or_word, "metavar": "|".join(kinds)}
    if facts.get("many"):
        return flag | {"nargs": "+", "action": "extend", "metavar": "COLUMN"}
    return flag


def _add_results(parser: argparse.ArgumentParser, model: Any) -> None:
    add = parser.add_argument_group("results").add_argument
    add("--out", type=Path, default="results", metavar="FOLDER", help="default: results")
    method = model.__module__.split(".")[-2]
    requests = import_module(f"lifecourse.cli.requests.{method}")
    requests.add_arguments(add)
    parser.set_defaults(requests=requests)


def add_fitting(parser: argparse.ArgumentParser, sampled: bool) -> None:
    add = parser.add_argument_group("fitting").add_argument
    add("--seed", type=int, help="makes the results repeatable; the output gives the one used")
    if sampled:
        add("--chains", type=int, default=4, help="default: 4")
        add("--draws", type=int, help="per chain (default: until converged)")
        add("--tune", type=int, help="warm-up draws per chain")
    add("--cores", type=int, help="default: all")
    add("--progress", action=argparse.BooleanOptionalAction, default=True, help="show progress")
