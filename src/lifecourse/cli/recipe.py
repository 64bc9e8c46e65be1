"""analysis.toml: an analysis as a file. Its paths are relative to its own folder."""

import os
import re
import sys
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w

from lifecourse.cli.analysis import Analysis
from lifecourse.cli.commands import COMMANDS
from lifecourse.errors import InputError, listed, refusing, unknown
from lifecourse.reporting.ownership import checksum

LIBRARIES = ("lifecourse", "numpy", "scipy", "numba", "pandas", "formulaic")
SHA256 = re.compile("[0-9a-f]{64}")
NOT_KEPT = ("cores", "client", "progress")  # they belong to the machine, and change no result


def read(path: Path, out: Path | None) -> Analysis[Any]:
    """The file's analysis. Changes since the file was written are said on standard error."""
    path = path.expanduser()
    with refusing(f"Cannot read {path}", OSError, ValueError):
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    record = settings.pop("record", {})
    if strays := _strays(record):
        raise InputError(
            f"In {path}, {listed(strays)} would have no effect under [record], which only says "
            "what was run. Put settings above the first heading that starts with [record."
        )
    if twice := [key for key in settings if "-" in key and key.replace("-", "_") in settings]:
        raise InputError(f"{path} gives {twice[0]!r} twice, once with underscores. Keep one.")
    settings = {key.replace("-", "_"): value for key, value in settings.items()}
    analysis = replace(_analysis(settings, path, out), recipe=path)
    for kind, now in _record(analysis, path.resolve().parent).items():
        then = record.get(kind, {})
        for name in now.keys() & then.keys():
            if then[name] != now[name]:
                print(f"lifecourse: {name} has changed since {path} was written.", file=sys.stderr)
    return analysis


def _analysis(settings: dict[str, Any], path: Path, out: Path | None) -> Analysis[Any]:
    follows: Any = COMMANDS
    words = {}
    for key in ("command", "model"):
        if isinstance(follows, Mapping):
            words[key] = word = settings.pop(key, None)
            if not isinstance(word, str) or word not in follows:
                raise unknown(key, word, follows, str(path))
            follows = follows[word][1]
    command, folder = follows(), path.resolve().parent
    settings = (
        {"out": command.out} | settings | ({"out": out.expanduser().absolute()} if out else {})
    )
    analysis = Analysis[Any].of(words, command, settings, str(path))
    given = _moved(analysis.given, lambda each: Path(os.path.normpath(folder / each.expanduser())))
    return replace(analysis, given=given)


def _moved(value: Any, move: Callable[[Path], object]) -> Any:
    if isinstance(value, Mapping):
        return {key: _moved(each, move) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(_moved(each, move) for each in value)
    return move(value) if isinstance(value, Path) else value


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


def compose(analysis: Analysis[Any], seed: int | None) -> str:
    """The file for the results' folder, all but the record of the files written there."""
    given = {**analysis.given, "seed": seed, "out": analysis.out}
    keys = [key for key in analysis.command.options() if key not in NOT_KEPT]
    kept = {key: given[key] for key in keys if given.get(key) is not None}
    kept = {**analysis.words, **_moved(kept, lambda path: _relative(path, analysis.out))}
    lines = "".join(f"{key} = {_inline(value)}\n" for key, value in kept.items())
    record = _record(analysis, analysis.out)
    tables = "".join(f"\n[record.{kind}]\n{tomli_w.dumps(each)}" for kind, each in record.items())
    return f"# Repeat this with `lifecourse run`.\n{lines}{tables}"


def _inline(value: Any) -> str:
    """Under no heading, which would capture any setting that a user adds below it."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_inline(k)} = {_inline(v)}' for k, v in value.items())} }}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"x": value}).removeprefix("x = ").strip()


def _record(analysis: Analysis[Any], folder: Path) -> dict[str, dict[str, str]]:
    checksums = {
        _relative(path, folder): checksum(path)
        for path in analysis.inputs
        if path.is_file() and path != analysis.recipe
    }
    versions = {"python": sys.version.split()[0]} | {name: version(name) for name in LIBRARIES}
    return {"versions": versions, "sha256": checksums}


def _relative(path: Path, folder: Path) -> str:
    path, folder = path.expanduser().resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.anchor == folder.anchor else path).as_posix()
