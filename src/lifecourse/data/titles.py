"""What columns and exposures are called in results, such as "MnBP (ng/mL)"."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from lifecourse.errors import InputError, unknown

# Brackets may hold an abbreviation or a remark instead: "Bisphenol A (BPA)", "Age (mother)".
UNIT = re.compile(
    r"(?i).*(/|%|°|\bper\b).*|[nmµμukcdp]?(g|l|m|mol)|mm ?hg|pp[mbt]|k?cal|lbs?|oz|bpm|iu|z|sd|min"
    r"|(year|yr|month|week|wk|day|hour|minute|second|point|gram|kilogram|pound|z-score)s?|inches"
)


def split_title(title: str) -> tuple[str, str]:
    """The label, and the unit from the brackets at its end; "" if there is none."""
    match = re.fullmatch(r"(.*\S)\s*[(\[]([^()\[\]]+)[)\]]", title.strip())
    return (
        (match[1], match[2].strip()) if match and UNIT.fullmatch(match[2].strip()) else (title, "")
    )


def retitled(
    titles: Mapping[str, str], given: Mapping[str, str], names: Collection[str]
) -> dict[str, str]:
    """With those that the user has `given`: of `names`, or of an exposure that is part of some."""
    for name, title in given.items():
        if not any(str(name) in each for each in names):
            raise unknown("column", name, names, "the data, for its title")
        if not isinstance(title, str) or not title.strip():
            raise InputError(
                f"The title of {name!r} must be text, such as 'Lead (µg/dL)', not {title!r}. "
                "Levels get their names from recode (--recode)."
            )
    return distinct({**titles, **given})


def distinct(titles: Mapping[str, str]) -> dict[str, str]:
    """Files cut their labels short, so two columns may share one. Each then has its name too."""
    uses = Counter(titles.values())
    return {k: title if uses[title] == 1 else f"{k}: {title}" for k, title in titles.items()}
