"""The groups of flags that commands share. A model's come from its fields."""

import dataclasses
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any

from lifecourse.cli.requests import Add
from lifecourse.cli.words import number_or_word

MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}


def add_data(parser: ArgumentParser, model: Any) -> None:
    add_files(parser)
    if model.DECLARED.takes == "cohort":
        add_cohort(parser, required=True)


def add_files(parser: ArgumentParser, optional: bool = False) -> None:
    add = parser.add_argument_group("files").add_argument
    kinds = "a CSV, TSV, Excel, Parquet, SAS, Stata or SPSS file, gzipped or not"
    add("data", type=Path, help=kinds, **{"nargs": "?"} if optional else {})  # type: ignore[arg-type]
    add(
        "--join", type=Path, **MANY, metavar="FILE", help="more tables, matched to the first's rows"
    )
    add("--on", **MANY, metavar="COLUMN", help="the ID to join on (default: --id or --subject)")
    add("--sheet", help="of a workbook with several tables")
    add("--decimal", choices=".,", metavar="MARK", help="the decimal mark, if it is ambiguous")
    about = "codes for missing values: -99 in every column, smoker=7,9 in one, weight= for none"
    add("--missing", **MANY, metavar="CODE", help=about)
    add("--labels", action=BooleanOptionalAction, default=True, help="use a file's value labels")


def add_cohort(parser: ArgumentParser, required: bool) -> None:
    add = parser.add_argument_group("cohort").add_argument
    about = "a pattern such as '{exposure}_t{time}'; with --time, columns"
    add("--exposures", required=required, **MANY, help=about)
    add("--id", metavar="COLUMN", help="the subject's ID")
    add("--time", metavar="COLUMN", help="the time, if the file has a row per subject and time")
    add("--time-order", **MANY, metavar="TIME", help="named times, from first to last")
    add("--subjects", type=Path, metavar="FILE", help="with --time, outcomes and covariates by ID")
    add("--origin", metavar="COLUMN", help="if times are dates, each subject's first date")
    add("--unit", choices=("days", "weeks", "months", "years"), help="of the time since the origin")
    add("--dayfirst", action=BooleanOptionalAction, help="whether 01/02/2020 is in February")

    add = parser.add_argument_group("preparation, in the order applied").add_argument
    add("--select", **MANY, metavar="EXPOSURE", help="use only these exposures or sums")
    add("--times", **MANY, metavar="TIME", help="use only these times")
    add("--span-start", metavar="COLUMN", help="when each subject's own span of time starts")
    add("--span-end", metavar="COLUMN", help="and when it ends, such as the length of gestation")
    about = "a number in the file's units, or a column"
    add("--detection-limits", **MANY, metavar="EXPOSURE=LIMIT", help=about)
    add("--specific-gravity", metavar="COLUMN", help="correct for dilution by this")
    add("--gravity-reference", type=float, metavar="X", help="to this (default: the median)")
    add("--creatinine", metavar="COLUMN", help="or divide by this")
    add("--corrected", **MANY, metavar="EXPOSURE", help="correct only these (default: all)")
    add("--substitute", choices=("sqrt2", "half", "limit"), help="give non-detects values")
    add("--sums", **MANY, metavar="NAME=A,B", help="replace exposures by their sum")
    add("--molar-masses", **MANY, metavar="EXPOSURE=MASS", help="make those sums molar")
    about = "take logs of these exposures, or of all"
    add("--log", nargs="*", action="extend", metavar="EXPOSURE", help=about)
    add("--bin-width", type=float, metavar="WIDTH", help="average times in bins this wide")
    add("--bin-edges", type=float, **MANY, metavar="EDGE", help="or in bins with these edges")
    add("--bin-labels", **MANY, metavar="NAME", help="and these names")


def add_model(parser: ArgumentParser, model: Any) -> None:
    add = parser.add_argument_group("model", argument_default=SUPPRESS).add_argument
    for field in dataclasses.fields(model):
        add(f"--{field.name.replace('_', '-')}", **_flag(field))
    about = "start from the paper's own settings"
    add("--published", action="store_true", default=False, help=about)
    parser.set_defaults(model_type=model)


def _flag(field: dataclasses.Field[Any]) -> dict[str, Any]:
    default, facts = field.default, field.metadata
    about = facts["about"].replace("%", "%%")
    if isinstance(default, bool):
        about += f" (default: {'yes' if default else 'no'})"
        return {"action": BooleanOptionalAction, "help": about}
    if field.default_factory is dict:
        return MANY | {"metavar": "NAME=A,B", "help": about}
    if default not in (dataclasses.MISSING, None, ()):
        about += f" (default: {default})"
    flag: dict[str, Any] = {"required": default is dataclasses.MISSING, "help": about}
    kinds = list(facts.get("words", ()))
    kinds += ["N"] * (facts.get("least") is not None) + ["X"] * bool(facts.get("within"))
    if kinds:
        return flag | {"type": number_or_word, "metavar": "|".join(kinds)}
    return flag | MANY | {"metavar": "COLUMN"} if facts.get("many") else flag


def add_results(parser: ArgumentParser, folder: str) -> Add:
    add = parser.add_argument_group("results").add_argument
    add("--out", type=Path, default=Path(folder), metavar="FOLDER", help=f"default: {folder}")
    return add


def add_fitting(parser: ArgumentParser, sampled: bool, jobs: bool = False) -> None:
    add = parser.add_argument_group("fitting").add_argument
    add("--seed", type=int, help="makes the results repeatable; the output gives the one used")
    if sampled:
        add("--chains", type=int, help="default: 4")
        add("--draws", type=int, help="per chain (default: until converged)")
        add("--tune", type=int, help="warm-up draws per chain")
    add("--cores", type=int, help="default: all")
    if jobs:
        add("--client", metavar="ADDRESS", help="a Dask scheduler to run on instead")
    add("--progress", action=BooleanOptionalAction, default=True, help="show progress")
