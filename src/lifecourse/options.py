"""Model options. Each is declared once, as a field that the command line also reads."""

from dataclasses import field, fields
from numbers import Integral
from typing import Any

from lifecourse.errors import InputError, listed


def option(
    default: Any, about: str, *, words: tuple[str, ...] = (), least: int | None = None
) -> Any:
    """A keyword field. It takes one of `words`, or a whole number from `least` up."""
    return field(
        default=default, kw_only=True, metadata={"about": about, "words": words, "least": least}
    )


def check_options(model: Any) -> None:
    for each in fields(model):
        value, words = getattr(model, each.name), each.metadata.get("words", ())
        least = each.metadata.get("least")
        if isinstance(each.default, bool) and not isinstance(value, bool):
            raise InputError(f"{each.name} must be True or False, not {value!r}.")
        if least is not None and is_count(value, least):
            object.__setattr__(model, each.name, int(value))
        elif (words or least is not None) and value not in words:
            allowed = [f"one of {listed(words)}"] if words else []
            allowed += [] if least is None else [f"a whole number from {least} up"]
            raise InputError(f"{each.name} must be {' or '.join(allowed)}, not {value!r}.")


def is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
