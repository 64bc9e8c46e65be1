"""analysis.toml: a command's flags as a file. Its paths are relative to its own folder."""

import os
import re
import sys
import tomllib
from argparse import Action, Namespace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w

from lifecourse.cli.arguments import Parser, build_parser
from lifecourse.errors import InputError, listed, unknown
from lifecourse.reporting.ownership import checksum

COMMAND = ("command", "model")  # the keys that stand for the words before the flags
LIBRARIES = ("lifecourse", "numpy", "scipy", "numba", "pandas", "formulaic")
SHA256 = re.compile("[0-9a-f]{64}")
NOT_KEPT = ("cores", "client", "progress")  # they belong to the machine, and change no result


def settings_of(arguments: Namespace) -> dict[str, Any]:
    """The command, and each flag that is not at its default."""
    settings = {key: getattr(arguments, key) for key in COMMAND if key in arguments}
    for key, action in arguments.parser.flags().items():
        if (value := getattr(arguments, key, action.default)) != action.default:
            settings[key] = True if value == [] else value
    return settings


def parse(settings: dict[str, Any], source: str, folder: Path = Path()) -> Namespace:
    parser, words = build_parser(), []
    flags, settings = parser.flags(), dict(settings)
    for key in COMMAND:
        if key in flags:
            name, choices = settings.pop(key, None), dict(flags[key].choices or {})
            choices.pop("run", None)
            if not isinstance(name, str) or name not in choices:
                raise unknown(key, name, choices, source)
            command: Parser = choices[name]
            flags = command.flags()
            words.append(name)
    for key in settings:
        if key not in flags:
            raise unknown("key", key, flags, source)
    settings.setdefault("out", flags["out"].default)
    for key in sorted(settings, key=lambda key: bool(flags[key].option_strings)):
        words += _words(flags[key], settings[key], folder, f"{source}, key {key!r}")
    try:
        return parser.parse_args(words)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _words(action: Action, value: Any, folder: Path, place: str) -> list[str]:
    flag, *opposite = [[each] for each in action.option_strings] or [[]]
    if action.nargs == 0 or (action.nargs == "*" and isinstance(value, bool)):
        if not isinstance(value, bool):
            raise InputError(f"{place} must be true or false, not {value!r}.")
        return flag if value else [word for each in opposite for word in each]
    if isinstance(value, dict):
        items = {name: each if isinstance(each, list) else [each] for name, each in value.items()}
        value = [
            [name, *each] if action.dest == "vary" else f"{name}={','.join(map(str, each))}"
            for name, each in items.items()
        ]
    values = list(value) if isinstance(value, list | tuple) else [value]
    if values and isinstance(values[0], list):  # a flag that is given several times
        return [word for each in values for word in _words(action, each, folder, place)]
    if action.type is Path:
        values = [os.path.normpath(folder / Path(str(each)).expanduser()) for each in values]
    if action.nargs in (None, "?") and len(values) != 1:
        raise InputError(f"{place} takes one value, not {value!r}.")
    return (
        [f"{flag[0]}={values[0]}"]
        if flag and len(values) == 1
        else [*flag, *map(str, values)] * bool(values)
    )


def read(path: Path, out: Path | None) -> Namespace:
    """The file's command. Changes since the file was written are said on standard error."""
    path = path.expanduser()
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', '') or error}."
        ) from None
    record = settings.pop("record", {})
    if strays := _strays(record):
        raise InputError(
            f"In {path}, {listed(strays)} would have no effect under [record], which only says "
            "what was run. Put settings above the first heading that starts with [record."
        )
    if twice := [key for key in settings if "-" in key and key.replace("-", "_") in settings]:
        raise InputError(f"{path} gives {twice[0]!r} twice, once with underscores. Keep one.")
    settings = {key.replace("-", "_"): value for key, value in settings.items()}
    arguments = parse(
        settings | ({"out": out.expanduser().absolute()} if out else {}),
        str(path),
        path.resolve().parent,
    )
    arguments.recipe = path
    for kind, now in _record(arguments, path.resolve().parent).items():
        then = record.get(kind, {})
        for name in now.keys() & then.keys():
            if then[name] != now[name]:
                print(f"lifecourse: {name} has changed since {path} was written.", file=sys.stderr)
    return arguments


def _strays(record: Any) -> list[str]:
    """Keys that are no part of a record. A line added to the end of the file becomes one."""
    if not isinstance(record, dict):
        return ["record"]
    strays = []
    for kind, entries in record.items():
        if kind == "versions" and isinstance(entries, dict):
            strays += [name for name in entries if name not in ("python", *LIBRARIES)]
        elif kind in ("sha256", "files") and isinstance(entries, dict):
            strays += [name for name, each in entries.items() if not SHA256.fullmatch(str(each))]
        elif kind != "files" or not isinstance(entries, list):
            strays.append(kind)
    return strays


def compose(arguments: Namespace, seed: int | None) -> str:
    """The file for the results' folder, all but the record of the files written there."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        return _relative(value, arguments.out) if isinstance(value, Path) else value

    seeded = Namespace(**vars(arguments) | {"seed": seed})
    settings = {k: v for k, v in settings_of(seeded).items() if k != "out"} | {"out": arguments.out}
    kept = {key: plain(value) for key, value in settings.items() if key not in NOT_KEPT}
    record = _record(arguments, arguments.out)
    tables = "".join(f"\n[record.{kind}]\n{tomli_w.dumps(each)}" for kind, each in record.items())
    return f"# Repeat this with `lifecourse run`.\n{tomli_w.dumps(kept)}{tables}"


def input_files(arguments: Namespace) -> list[Path]:
    values = [value for name, value in vars(arguments).items() if name != "out"]
    flat = [each for value in values for each in (value if isinstance(value, list) else [value])]
    return [value.expanduser() for value in flat if isinstance(value, Path)]


def _record(arguments: Namespace, folder: Path) -> dict[str, dict[str, str]]:
    checksums = {
        _relative(path, folder): checksum(path)
        for path in input_files(arguments)
        if path.is_file() and path != getattr(arguments, "recipe", None)
    }
    versions = {"python": sys.version.split()[0]} | {name: version(name) for name in LIBRARIES}
    return {"versions": versions, "sha256": checksums}


def _relative(path: Path, folder: Path) -> str:
    path, folder = path.expanduser().resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.anchor == folder.anchor else path).as_posix()
