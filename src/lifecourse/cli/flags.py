"""An option's annotation decides its flag, and what it takes from that flag or from TOML.

| Annotation              | Flag                    | In TOML, also    |
| `bool`                  | `--x`, `--no-x`         |                  |
| `str`, `int`, `Path`... | `--x A`                 |                  |
| `bool | A`              | that, or `--x` alone    | true or false    |
| `tuple[A, B]`           | `--x A B`               |                  |
| `Sequence[A]`           | `--x A A --x A`         | a single value   |
| `bool | Sequence[A]`    | that, or `--x` for all  | true or false    |
| `Sequence[tuple[A, B]]` | `--x A B --x A B`       | `{ A = [B] }`    |
| `Mapping[str, A]`       | `--x NAME=A NAME=A`     | `{ NAME = A }`   |
| a mapping of those      | `--x NAME=K:A,K:A`      | a table of those |
"""

import re
from argparse import SUPPRESS, BooleanOptionalAction
from collections.abc import Mapping, Sequence
from dataclasses import Field
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from lifecourse.errors import InputError, as_list
from lifecourse.options import about, check_value
from lifecourse.words import number_or_word, pairs

POSITIONAL = ("data", "results")
LISTS = (Sequence, tuple)


def spelled(name: str) -> str:
    return name if name in POSITIONAL else f"--{name.replace('_', '-')}"


def flag(option: Field[Any], required: bool, negatable: bool) -> dict[str, Any]:
    """The keywords of `add_argument`. The flag gathers words, and `typed` reads them."""
    keywords: dict[str, Any] = {"help": about(option).replace("%", "%%"), "default": SUPPRESS}
    *others, kind = _kinds(option.type)
    if kind is bool:
        return keywords | {"action": BooleanOptionalAction if negatable else "store_true"}
    keywords["metavar"] = _metavar(option)
    if option.name in POSITIONAL:
        return keywords | {"nargs": "+" if get_origin(kind) else None if required else "?"}
    keywords["required"] = required
    if get_origin(kind) is tuple:
        return keywords | {"nargs": _count(kind)}
    if get_origin(kind) is Sequence and get_origin(get_args(kind)[0]) in LISTS:
        return keywords | {"nargs": _count(get_args(kind)[0]), "action": "append"}
    if get_origin(kind):
        return keywords | {"nargs": "*" if bool in others else "+", "action": "extend"}
    return keywords | {"nargs": "?", "const": True} if bool in others else keywords


def typed(value: Any, annotation: Any, place: str) -> Any:
    """A flag's words or a TOML value, as its option's type."""
    kinds = _kinds(annotation)
    shape, parts = get_origin(kinds[-1]), get_args(kinds[-1])
    if kinds == [bool] or (bool in kinds and isinstance(value, bool)):
        check_value(place, value, isinstance(value, bool), "true or false")
        return value
    if shape is Mapping:
        inner = get_origin(parts[1]) is Mapping
        if not isinstance(value, dict):
            value = pairs(typed(value, Sequence[str], place), place, text=parts[1] is str or inner)
            value = {k: _colon_pairs(v, place) for k, v in value.items()} if inner else value
        return {name: typed(each, parts[1], place) for name, each in value.items()}
    if shape is Sequence:
        items = _items(value, nested=get_origin(parts[0]) in LISTS)
        return tuple(typed(each, parts[0], place) for each in items)
    values, count = as_list(value), len(parts) or 1
    if len(values) != count or isinstance(value, dict):
        wanted = f"{count} values" if shape else "one value"
        raise InputError(f"{place} takes {wanted}, not {value!r}.")
    if shape:
        return tuple(typed(each, part, place) for each, part in zip(values, parts, strict=True))
    return _scalar(str(values[0]), kinds, place)


def as_words(given: Mapping[str, Any]) -> list[str]:
    """What would be typed to give these options."""
    words = []
    for name, value in given.items():
        if isinstance(value, bool):
            words += [spelled(name if value else f"no_{name}")]
        elif name in POSITIONAL:
            words.insert(0, str(value))
        elif isinstance(value, dict):
            words += [spelled(name), *(f"{key}={_joined(each)}" for key, each in value.items())]
        else:
            words += [spelled(name), *map(str, as_list(value))]
    return words


def _joined(value: Any) -> str:
    parts = map(":".join, value.items()) if isinstance(value, dict) else map(str, as_list(value))
    return ",".join(parts)


def _colon_pairs(text: str, place: str) -> dict[str, str]:
    found = [each.partition(":") for each in re.split(r",(?=[^,]*:)", text)]
    if not all(colon for _, colon, _ in found) or len({key for key, *_ in found}) < len(found):
        raise InputError(f"{place} takes OLD:NEW,OLD:NEW, once for each value, not {text!r}.")
    return {key.strip(): value.strip() for key, _, value in found}


def _items(value: Any, nested: bool) -> list[Any]:
    if isinstance(value, dict):
        rows = [[name, *map(str, as_list(each))] for name, each in value.items()]
        return rows if nested else [f"{name}={','.join(each)}" for name, *each in rows]
    items = as_list(value)
    return [items] if nested and items and not isinstance(items[0], list | tuple) else items


def _scalar(text: str, kinds: list[Any], place: str) -> object:
    if kinds in ([str], [Path]):
        return kinds[0](text)
    value = number_or_word(text)
    if str not in kinds:
        allowed = "a number" if float in kinds else "a whole number"
        check_value(place, value, isinstance(value, (int, *kinds)), allowed)
    return float(value) if kinds == [float] else value


def _kinds(annotation: Any) -> list[Any]:
    members = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
    return [each for each in members if each is not NoneType]


def _count(kind: Any) -> int | str:
    return len(get_args(kind)) if get_origin(kind) is tuple else "+"


def _metavar(option: Field[Any]) -> str | tuple[str, ...] | None:
    if given := option.metadata.get("metavar"):
        return tuple(given.split()) if " " in given else given
    usual = {int: "N", float: "X", Path: "FILE", Sequence: "COLUMN", Mapping: "NAME=A,B"}
    shown = [usual.get(get_origin(each) or each) for each in _kinds(option.type)]
    return "|".join([*option.metadata.get("words", ()), *filter(None, shown)]) or None
