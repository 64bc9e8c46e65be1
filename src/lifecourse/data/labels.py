"""The value labels of SAS, Stata and SPSS files."""

import re
from collections import Counter
from collections.abc import Mapping
from unicodedata import normalize

import pandas as pd

from lifecourse.data.codes import Code, is_survey_code, written

UNLABELLED = " (no label)"  # ends the level of a stray code, which no model accepts
_NO_ANSWER = (
    r"(system |user )?missing( (data|values?|answer|response|information))?|n\.?/?a\.?|dk|ref"
    r"|(refus(ed|al|es)|declined?|prefers? not|(would )?rather not|chose not)"
    r"( to (say|answer|respond|state|disclose))?"
    r"|((do|does|did) ?n.?t|(do|does|did) not|can.?t|cannot|not) (know|remember|recall|say)"
    r"|(do ?n.?t|do not) (want|wish) to (say|answer)|un(known|sure|certain|answered)"
    r"|no (answer|response|data|information|reply)|non-? ?response|inapplicable|does not apply"
    r"|(legitimate |valid )?skip(ped)?|not (sure|known|applicable|answered|asked|ascertained"
    r"|available|measured|recorded|reported|stated|specified|collected|done|in universe)"
)
# The whole label must say so: "No teeth missing" and "Declined surgery" are answers.
NO_ANSWER = re.compile(
    rf"[-\d\W]*((respondent|participant|item|data|value) )?({_NO_ANSWER})"
    rf"(\s*(/|,|;| or )\s*({_NO_ANSWER}))*(\s*(:|\(| - | due to | because | by ).*|\W*)",
    re.IGNORECASE,
)
HINT = re.compile(rf"\b({_NO_ANSWER})\b", re.IGNORECASE)


def apply_labels(
    column: pd.Series, labels: Mapping[Code, str], declared: bool
) -> tuple[pd.Series | pd.Categorical, str | None]:
    """The column, as a factor if it is labelled throughout; and a note on what became missing.

    Where the user has `declared` a column's missing codes, all its other values are answers.
    """
    meanings = {code: normalize("NFC", label.strip()) for code, label in labels.items()}
    refusals, note = [] if declared else _refusals(column, meanings), None
    if (lacking := column.isin(refusals)).any():
        said = ", ".join(f"{code} ({meanings[code]})" for code in sorted(column[lacking].unique()))
        note = f"In {column.name}, {lacking.sum()} values coded {said} were read as missing."
        column = column.mask(lacking)
    answers = {code: label for code, label in meanings.items() if code not in refusals}
    codes = sorted(column.dropna().unique())
    strays = [code for code in codes if code not in answers]
    if not codes or (strays and not _are_strays(column, strays, answers)):
        return column, note
    levels = {code: answers.get(code) or written(code) for code in codes}
    if not declared:
        levels |= {code: levels[code] + UNLABELLED for code in strays}
    # Two codes that share a label are still two levels.
    uses = Counter(label.casefold() for label in levels.values())
    for code, label in levels.items():
        levels[code] += f" ({written(code)})" * (uses[label.casefold()] > 1)
    return pd.Categorical(column.map(levels), list(levels.values()), ordered=True), note


def _refusals(column: pd.Series, meanings: Mapping[Code, str]) -> list[Code]:
    """The codes whose labels say that there is no answer."""
    found = [code for code, label in meanings.items() if _says_no_answer(code, label)]
    answers = {code: label for code, label in meanings.items() if code not in found}
    if any("response" in label.lower() for label in answers.values()):  # to a treatment
        found = [code for code in found if "response" not in meanings[code].lower()]
    numbers = [code for code in answers if not isinstance(code, str)]
    if numbers and column.dropna().isin(meanings).all():  # "Not sure" in the middle of a scale
        middle = range(int(min(numbers)), min(int(max(numbers)), 7))
        found = [code for code in found if code not in middle]
    return found


def _says_no_answer(code: Code, label: str) -> bool:
    far_out = not isinstance(code, str) and not 0 <= code < 77 and is_survey_code(code)
    return bool(NO_ANSWER.fullmatch(label) or (far_out and HINT.search(label)))


def _are_strays(column: pd.Series, strays: list[Code], answers: Mapping[Code, str]) -> bool:
    """Whether a few codes lack labels, as opposed to a scale with only some points labelled."""
    labelled = column[column.isin(answers)]
    if labelled.nunique() < 2 or len(strays) > labelled.nunique():
        return False
    inside = any(labelled.min() < code < labelled.max() for code in strays)
    return bool(len(labelled) >= column.count() * (0.95 if inside else 0.8))
