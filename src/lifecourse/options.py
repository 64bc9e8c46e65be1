"""Model options. Each is declared once, as a field that the command line also reads."""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import MISSING, Field, field, fields
from numbers import Integral, Real
from typing import Any

from lifecourse.errors import InputError, as_list, listed


def required(about: str, *, many: bool = False, metavar: str | None = None) -> Any:
    """A field with no default: text, or with `many`, names."""
    return field(metadata={"about": about, "many": many, "metavar": metavar})


def option(
    default: Any,
    about: str,
    *,
    words: tuple[str, ...] = (),
    least: int | None = None,
    within: tuple[float, float] | None = None,
    metavar: str | None = None,
    commas: bool = True,
    needs: str = "",
) -> Any:
    """A keyword field, whose kind follows from its default and these limits.

    It takes one of `words`, a whole number from `least` up, or any number `within` two bounds
    (both allowed). Otherwise it takes True or False, names if the default is (), names by
    label if it is {}, or text. `metavar` stands for a value in `--help`. Names typed after a
    flag may be joined by `commas`; conditions may not. A flag is refused without one of the
    options that it `needs`.
    """
    metadata: dict[str, Any] = {"about": about, "words": words, "least": least, "within": within}
    metadata |= {"metavar": metavar, "commas": commas, "needs": needs.split()}
    if default == {}:
        return field(default_factory=dict, kw_only=True, hash=False, metadata=metadata)
    return field(default=default, kw_only=True, metadata=metadata | {"many": default == ()})


def about(option: Field[Any]) -> str:
    """What `--help` and `help()` say of an option."""
    default = option.default
    if default in (MISSING, None, ()):
        return option.metadata["about"]
    if isinstance(default, bool):
        default = "yes" if default else "no"
    shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
    return f"{option.metadata['about']} (default: {shown})"


def explain(model: Any) -> str:
    """A model's arguments, for its docstring."""
    lines = []
    for each in sorted(fields(model), key=lambda each: bool(each.kw_only)):
        allowed = _allowed(each)
        lines.append(f"{each.name}: {allowed}" if allowed else each.name)
        lines += textwrap.wrap(about(each), 88, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines)


def _allowed(option: Field[Any]) -> str:
    """The values of an option that does not take just any text or names."""
    if isinstance(option.default, bool):
        return "True or False"
    words, least, within = (option.metadata.get(key) for key in ("words", "least", "within"))
    allowed = [f"one of {listed(words)}"] if words else []
    allowed += [] if least is None else [f"a whole number from {least} up"]
    allowed += [f"a number from {within[0]:g} to {within[1]:g}"] if within else []
    return " or ".join(allowed)


def check_options(model: Any) -> None:
    """Refuse a value that its field does not take, and store the rest in one plain form."""
    for each in fields(model):
        object.__setattr__(model, each.name, _checked(each, getattr(model, each.name)))


def _checked(option: Field[Any], value: Any) -> Any:
    words, least, within = (option.metadata.get(key) for key in ("words", "least", "within"))
    if value is None and option.default is None:
        return value
    if option.default_factory is not MISSING:
        if not isinstance(value, Mapping):
            raise InputError(
                f"{option.name} must map labels to names, as in {{'DBP': ['mbp', 'mcpp']}}."
            )
        return {str(label): _names(option, members) for label, members in value.items()}
    if option.metadata.get("many"):
        return _names(option, value)
    if least is not None and is_count(value, least):
        return int(value)
    if within and is_number(value) and within[0] <= value <= within[1]:
        return float(value)
    if isinstance(option.default, bool):
        fits = isinstance(value, bool)
    else:
        fits = isinstance(value, str) and (value in (words or ()) or not _allowed(option))
    check_value(option.name, value, fits, _allowed(option) or "text")
    return value


def _names(option: Field[Any], names: Any) -> tuple[str, ...]:
    if names is None:
        return ()
    names = as_list(names)
    worded = all(isinstance(name, str) for name in names)
    check_value(option.name, names, worded, "a name or a list of names")
    return tuple(dict.fromkeys(map(str, names)))


def is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def check_value(name: str, value: object, valid: bool, allowed: str) -> None:
    if not valid:
        raise InputError(f"{name} must be {allowed}, not {described(value)}.")


def described(value: object) -> str:
    """A wrong argument, for a message: itself if that is short, and otherwise its kind."""
    text = repr(value)
    if len(text) <= 80 and "\n" not in text and not text.startswith("<"):
        return text
    return f"the class {value.__name__}" if isinstance(value, type) else f"a {type(value).__name__}"


def check_count(name: str, value: object, least: int) -> None:
    check_value(name, value, is_count(value, least), f"a whole number from {least} up")


def check_share(name: str, value: Any) -> None:
    check_value(name, value, is_number(value) and 0 <= value < 1, "a probability under 1")
