"""From the command line's words to an `Analysis`."""

import argparse
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from lifecourse.cli.analysis import Analysis, refuse_lacking, required_by
from lifecourse.cli.commands import COMMANDS, Command, Maker, Menu
from lifecourse.cli.flags import flag, spelled
from lifecourse.errors import InputError

ABOUT = "Which exposures matter, when, for which outcomes, and for whom?"
RUN = "Run the analysis in a TOML file, such as one that a command wrote."
STATUS = "Exit status: 0 success, 2 bad input, 3 not converged, 130 interrupted."
HINTS = {
    r"required: .*--(exposures|formula)|choice: '[^']*\.": (
        "`lifecourse describe FILE` prints a command that runs on your file. "
    ),
    r"unrecognized arguments: [^-]": "Put quotes around a formula, a condition or a wildcard. ",
}


class Parser(argparse.ArgumentParser):
    """What `follows` its word is added only if that word is typed."""

    def __init__(self, follows: Maker | Menu | None = None, **options: Any) -> None:
        super().__init__(epilog=STATUS, **options)
        self.follows = follows

    def parse_known_args(self, *words: Any, **options: Any) -> Any:
        if isinstance(self.follows, Mapping):
            self.add_menu("model", self.follows)
        elif self.follows:
            self.add_command(self.follows())
        known, others = super().parse_known_args(*words, **options)
        if command := getattr(known, "chosen", None):
            flags = (word.partition("=")[0] for word in others if word.startswith("--"))
            refuse_lacking(command, [each[2:].replace("-", "_") for each in flags])
        return known, others

    def error(self, message: str) -> NoReturn:
        hint = next((hint for sign, hint in HINTS.items() if re.search(sign, message)), "")
        raise InputError(f"{message}. {hint}See `{self.prog} --help`.")

    def add_menu(self, key: str, menu: Menu) -> Any:
        choices = self.add_subparsers(dest=key, metavar=key.upper(), required=key == "model")
        for name, (about, follows) in menu.items():
            choices.add_parser(name, help=about, description=about, follows=follows)
        return choices

    def add_command(self, command: Command) -> None:
        options, required = command.options(), required_by(command)
        sections = {heading: self.add_argument_group(heading) for heading, _ in command.groups()}
        for heading, group in command.groups():
            for name in (each.name for each in fields(group) if each.name in options):
                option = options.pop(name)
                negatable = group is command.model or option.default is not False
                keywords = flag(option, name in required, negatable)
                keywords["help"] += f" (default: {command.out})" * (name == "out")
                sections[heading].add_argument(spelled(name), **keywords)
        self.set_defaults(chosen=command)


def parse(words: Sequence[str] | None) -> Analysis[Any] | None:
    """None if all that was asked for has been printed."""
    parser = Parser(prog="lifecourse", description=ABOUT)
    parser.add_argument("--version", action="store_true", help="print the version")
    run = parser.add_menu("command", COMMANDS).add_parser("run", help=RUN, description=RUN)
    run.add_argument("recipe", type=Path, metavar="FILE", help="such as results/analysis.toml")
    run.add_argument("--out", type=Path, metavar="FOLDER", help="in place of the file's")
    given = vars(parser.parse_args(words))
    if given.pop("version"):
        from importlib.metadata import version

        print(f"lifecourse {version('lifecourse')}")
    elif given["command"] is None:
        parser.print_help()
    elif given["command"] == "run":
        from lifecourse.cli import recipe

        return recipe.read(given["recipe"], given["out"])
    else:
        chosen: dict[str, str] = {
            key: given.pop(key) for key in ("command", "model") if key in given
        }
        command = given.pop("chosen")
        # A list's flag with nothing after it means all.
        return Analysis.of(chosen, command, {k: True if v == [] else v for k, v in given.items()})
    return None
