"""SAS, Stata and SPSS files, with their value labels and missing codes."""

import io
import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from lifecourse.errors import InputError

READERS: dict[str, Any] = {
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
}
WIDTH = "0123456789."  # which may follow the name of a SAS format
NO_ANSWER = re.compile(
    r"missing|refus|declin|(do ?n.t|do not|not) know|unknown|no (answer|response)"
    r"|not (applicable|answered|asked|ascertained|available|measured|recorded)|^(n/?a|dk)$",
    re.IGNORECASE,
)


def read_statistical(
    raw: bytes, kind: str, path: Path, labels: bool
) -> tuple[pd.DataFrame, list[str]]:
    """The frame, and a note on each column whose labelled codes became missing."""
    try:
        frame, facts = READERS[kind](io.BytesIO(raw))
        value_labels = facts.variable_value_labels
        if kind == ".sas7bdat":
            value_labels = _catalogued(path, facts.original_variable_types)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"Cannot read {path} as a {kind} file: {error}. Export it again."
        ) from None
    notes = []
    for name, meanings in value_labels.items() if labels else ():
        column = frame[name]
        if (column.isin(meanings) | column.isna()).all() and not all(
            map(NO_ANSWER.search, meanings.values())
        ):
            frame[name] = _labelled(column, meanings)
            continue
        codes = [code for code, meaning in meanings.items() if NO_ANSWER.search(meaning)]
        if count := column.isin(codes).sum():
            frame[name] = column.mask(column.isin(codes))
            said = ", ".join(f"{code} ({meanings[code]})" for code in codes)
            notes.append(f"In {name}, {count} values coded {said} were read as missing.")
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), notes


def _labelled(column: pd.Series, meanings: dict[Any, str]) -> pd.Categorical:
    """Levels are in the order of their codes."""
    levels = dict.fromkeys(meanings[code] for code in sorted(column.dropna().unique()))
    return pd.Categorical(column.map(meanings), list(levels), ordered=True)


def _catalogued(path: Path, formats: dict[str, str | None]) -> dict[str, dict[Any, str]]:
    """SAS keeps value labels in a second file, beside the data."""
    for stem in (path.name.partition(".sas7bdat")[0], "formats"):
        if (catalogue := path.with_name(f"{stem}.sas7bcat")).is_file():
            labels = pyreadstat.read_sas7bcat(str(catalogue))[1].value_labels
            known = {(name or "").rstrip(WIDTH): each for name, each in labels.items()}
            named = {column: (each or "").rstrip(WIDTH) for column, each in formats.items()}
            return {column: known[name] for column, name in named.items() if name in known}
    return {}
