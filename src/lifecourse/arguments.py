"""Public functions check their plain arguments against their own annotations."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin

from lifecourse.options import check_value

Function = TypeVar("Function", bound=Callable[..., object])


def _is_flag(value: object) -> bool:
    return not isinstance(value, Iterable) and value in (True, False)  # NumPy's too


KINDS: dict[Any, tuple[str, Callable[[Any], bool]]] = {
    str: ("text", lambda value: isinstance(value, str)),
    int: ("a whole number", lambda value: isinstance(value, Integral)),
    float: ("a number", lambda value: isinstance(value, Real)),
    bool: ("True or False", _is_flag),
    os.PathLike: ("a path", lambda value: isinstance(value, os.PathLike)),
    Sequence: ("a list", lambda value: isinstance(value, Iterable)),
    list: ("a list", lambda value: isinstance(value, Iterable)),
    Mapping: ("a dictionary", lambda value: isinstance(value, Mapping)),
    Callable: ("a function", callable),
    NoneType: ("None", lambda value: value is None),
}


def checked(function: Function) -> Function:
    """Refuse an argument of the wrong kind, if its annotation allows only `KINDS`."""
    parameters, allowed = signature(function).parameters, {}
    for name, parameter in parameters.items():
        hint = parameter.annotation
        members = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
        kinds = [get_origin(member) or member for member in members]
        if all(kind in KINDS for kind in kinds):
            allowed[name] = [KINDS[kind] for kind in kinds]
    positional = [name for name, each in parameters.items() if each.kind < each.VAR_POSITIONAL]

    def plain(name: str, value: Any) -> Any:
        if name in allowed and not any(holds(value) for _, holds in allowed[name]):
            check_value(name, value, False, " or ".join(words for words, _ in allowed[name]))
        return bool(value) if allowed.get(name) == [KINDS[bool]] else value

    @wraps(function)
    def checking(*values: Any, **named: Any) -> Any:
        leading, rest = map(plain, positional, values), values[len(positional) :]
        return function(*leading, *rest, **{k: plain(k, v) for k, v in named.items()})

    return cast(Function, checking) if allowed else function
