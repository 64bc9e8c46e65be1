"""The record of how data were prepared. It is JSON, and is saved with each fit."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import wraps
from inspect import signature
from typing import Any, TypeVar, cast

import numpy as np

Step = dict[str, Any]  # the name of what was done, under "step", and its arguments
Method = TypeVar("Method", bound=Callable[..., object])
DATA = ("self", "cls", "table", "subjects", "decimal")  # arguments that new data have their own of
RECORDED: set[str] = set()  # the names of a cohort's constructors and steps


def step(name: str, **arguments: object) -> Step:
    return {"step": name, **_plain(arguments)}


def recorded(method: Method) -> Method:
    """For a cohort's constructors and steps. Those that one calls in turn are not recorded."""
    parameters = signature(method)
    RECORDED.add(method.__name__)

    @wraps(method)
    def recording(*values: Any, **named: Any) -> Any:
        given = parameters.bind(*values, **named).arguments
        given = {k: list(v) if isinstance(v, Iterator) else v for k, v in given.items()}
        owner, cohort = values[0], cast(Any, method(**given))
        if cohort is owner:
            return cohort
        earlier = (cohort if isinstance(owner, type) else owner).steps
        if cohort.steps[len(earlier) :] and cohort.steps[-1]["step"] == method.__name__:
            return cohort  # it called itself, with what it had learned from the data
        kept = {name: value for name, value in given.items() if name not in DATA}
        return replace(cohort, steps=(*earlier, step(method.__name__, **kept)))

    return cast(Method, recording)


def _plain(value: object) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value
