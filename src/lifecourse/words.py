"""Lists and pairs, as they are typed."""

from collections.abc import Container, Iterable

from lifecourse.errors import InputError


def names(words: Iterable[str], whole: Container[str] = ()) -> list[str]:
    """Names given apart or joined by commas.

    Commas in brackets or backticks do not separate, nor do those of the names in `whole`.
    """
    parts = (part for word in words for part in ([word] if word in whole else _split(word)))
    return [part.strip() for part in parts if part.strip()]


def _split(word: str) -> list[str]:
    parts = [""]
    for piece in word.split(","):
        last = parts[-1]
        if last.count("(") > last.count(")") or last.count("`") % 2:
            parts[-1] += f",{piece}"
        else:
            parts.append(piece)
    return parts


def pairs(words: Iterable[str], place: str, text: bool = False) -> dict[str, str]:
    """Either a name may hold an equals sign, or a value that is `text`."""
    found: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=") if text else word.rpartition("=")
        if not equals or name in found:
            raise InputError(f"{place} takes NAME=VALUE, once for each name, not {word!r}.")
        found[name] = value
    return found


def number_or_word(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def value(word: object) -> object:
    """A typed word as a setting: yes, no, none, a number or text."""
    named = {"yes": True, "true": True, "no": False, "false": False, "none": None}
    return named.get(word.lower(), number_or_word(word)) if isinstance(word, str) else word
