"""The one error and the one warning that users meet."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

Names = str | Iterable[str]  # one, or several


class InputError(ValueError):
    """The data or the options cannot be used. The message names the place and the fix."""


class ConvergenceWarning(UserWarning):
    """The chains did not converge, so the estimates should not be reported."""


def unknown(kind: str, name: object, known: Iterable[object], place: str = "") -> InputError:
    """The error for a name that does not exist, suggesting the nearest one that does."""
    names = {str(each).lower(): each for each in known}
    nearest = get_close_matches(str(name).lower(), names, n=1)
    if nearest:
        advice = f"Did you mean {names[nearest[0]]!r}?"
    else:
        advice = f"Choose from {listed(names.values())}." if names else "There are none."
    return InputError(f"There is no {kind} {name!r}{f' in {place}' if place else ''}. {advice}")


def check_known(kind: str, names: Iterable[str], known: Collection[str], place: str = "") -> None:
    if strays := [name for name in names if name not in known]:
        raise unknown(kind, strays[0], known, place)


@contextmanager
def refusing(problem: str, *faults: type[Exception], advice: str = "") -> Iterator[None]:
    """Turn these faults into the error that users meet: the `problem`, its reason, and advice."""
    try:
        yield
    except faults as error:
        reason = str(getattr(error, "strerror", "") or error).removesuffix(".")
        raise InputError(f"{problem}: {reason}. {advice}".strip()) from None


def as_list(given: Any) -> list[Any]:
    """An argument that takes one thing or several."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def listed(items: Iterable[object], most: int = 12) -> str:
    """Quote items for a message, cutting a long list short."""
    quoted = [repr(item) for item in items]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
