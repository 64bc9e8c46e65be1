"""The order in time of visits that have names."""

import re
from collections.abc import Sequence

DAYS = {
    "h|hrs?|hours?": 1 / 24,
    "d|days?": 1.0,
    "w|wks?|weeks?": 7.0,
    "m|mos?|mths?|months?": 365.25 / 12,
    "y|yrs?|years?": 365.25,
}
NUMBER = r"\d+(?:\.\d+)?"
# Each line is a series. Words joined by | share a place in it.
SERIES = [
    line.split()
    for line in (
        "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
        "one two three four five six seven eight nine ten eleven twelve",
        "i ii iii iv v vi vii viii ix x xi xii",
        "a b c d e f g h i j k l",
        "pre|before mid|during post|after",
        "early mid|middle late",
        "preconception prenatal|antenatal|pregnancy birth|delivery|cord postnatal|postpartum",
        "prenatal|pregnancy birth infancy childhood adolescence adulthood",
        "morning|am noon|midday afternoon|pm evening night|bedtime",
    )
]
# These come before or after any series.
EDGES = {
    "screening": -2,
    "baseline|base|bl|enroll?ment": -1,
    "follow[- ]?up|fu": 1,
    "final|end|exit": 2,
}


def chronological(labels: Sequence[str]) -> list[int] | None:
    """The labels' positions in the order of time; None unless their words settle it."""
    words = {place: re.sub(r"[_\s]+", " ", label.lower()) for place, label in enumerate(labels)}
    keys: dict[int, tuple[float, ...]] = {}
    for pattern, side in EDGES.items():
        keys |= {place: (side,) for place, word in words.items() if re.fullmatch(pattern, word)}
    rest = {place: word for place, word in words.items() if place not in keys}
    readings = (read(list(rest.values())) for read in (_durations, _numbered, _in_series))
    found = next((each for each in readings if each is not None), None)
    if found is None or all(min(each, default=(0,)) < (0,) for each in (keys.values(), found)):
        return None
    keys |= {place: (0, *key) for place, key in zip(rest, found, strict=True)}
    return sorted(keys, key=keys.__getitem__) if len(set(keys.values())) == len(keys) else None


def _durations(words: list[str]) -> list[tuple[float, ...]] | None:
    """Such as 6m, 2 years, or day -7."""
    found, units = list[tuple[float, ...]](), set()
    hyphenated = all("-" in word for word in words)  # and so not below zero
    sign = "" if hyphenated else "(?:(?<![a-z])|(?<=^d)|(?<=day))-?"
    for word in words:
        if word == "birth":
            found.append((0.0,))
            continue
        number = re.findall(sign + NUMBER, word)
        unit = re.sub(rf"{NUMBER}|[- ]", "", word)
        days = [size for names, size in DAYS.items() if re.fullmatch(names, unit)]
        if len(number) != 1 or not days:
            return None
        found.append((float(number[0]) * days[0],))
        units.add(unit)
    in_gestation = "birth" in words and any(unit[0] == "w" for unit in units)
    in_minutes = "m" in units and any(unit[0] == "h" for unit in units)
    return None if in_gestation or in_minutes else found


def _numbered(words: list[str]) -> list[tuple[float, ...]] | None:
    """The same words around different numbers, such as T2 and T10, or 1st and 2nd."""
    if len({re.sub(rf"{NUMBER}(st|nd|rd|th)?", "0", word) for word in words}) > 1:
        return None
    found = [tuple(map(float, re.findall(NUMBER, word))) for word in words]
    years_last = len({key[1:] for key in found if max(key[1:], default=0) > 1900}) > 1
    return None if years_last or any(len(key) > 2 and key[0] < 1900 for key in found) else found


def _in_series(words: list[str]) -> list[tuple[float, ...]] | None:
    """Words of one series, beside any that all the labels share: "first trimester"."""
    parts = [set(re.split("[- ]", word)) for word in words]
    shared = set.intersection(*parts)
    for series in SERIES:
        places = {word: place for place, each in enumerate(series) for word in each.split("|")}
        found = [places.get("".join(each - shared)) for each in parts]
        if None not in found:
            return [(place or 0,) for place in found]
    return None
