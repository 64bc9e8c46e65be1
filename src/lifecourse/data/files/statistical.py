"""SAS, Stata and SPSS files, with their value labels."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from lifecourse.data.files.sheet import Cells
from lifecourse.data.numbers import find_decimal_mark
from lifecourse.errors import InputError, refusing

READERS: dict[str, Callable[..., Any]] = {
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
}
FAULTS = pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError
WIDTH = "0123456789."  # which may follow the name of a SAS format
RECORD, HEADER = 80, b"HEADER RECORD*******"  # of a SAS transport file


def read_statistical(raw: bytes, kind: str, path: Path) -> Cells:
    with refusing(f"Cannot read {path} as a {kind} file", *FAULTS, advice="Export it again."):
        try:
            frame, facts = READERS[kind](io.BytesIO(raw))
        except UnicodeDecodeError:  # transport files and older Stata's do not name their encoding
            frame, facts = READERS[kind](io.BytesIO(raw), encoding="WINDOWS-1252")
        labels = facts.variable_value_labels
        if kind == ".sas7bdat":
            labels = _catalogued(path, facts.original_variable_types)
    if kind == ".xpt":
        _check_whole(raw, sum(facts.variable_storage_width.values()), path)
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Cells(frame, find_decimal_mark(frame), labels=labels)


def _check_whole(raw: bytes, width: int, path: Path) -> None:
    """A transport file has no count of its rows, only blanks after the last to fill a record."""
    if raw.count(HEADER + b"MEMB") > 1:
        raise InputError(f"{path} holds several data sets. Export each to a file of its own.")
    spare = (len(raw) - raw.find(HEADER + b"OBS") - RECORD) % max(width, 1)
    if len(raw) % RECORD or raw[len(raw) - spare :].strip(b" \0"):
        raise InputError(f"{path} is cut short, so rows are lost. Download or export it again.")


def _catalogued(path: Path, formats: dict[str, str | None]) -> dict[str, dict[Any, str]]:
    """SAS keeps value labels in a second file, beside the data."""
    for stem in (path.name.partition(".sas7bdat")[0], "formats"):
        if (catalogue := path.with_name(f"{stem}.sas7bcat")).is_file():
            labels = pyreadstat.read_sas7bcat(str(catalogue))[1].value_labels
            known = {(name or "").rstrip(WIDTH): each for name, each in labels.items()}
            named = {column: (each or "").rstrip(WIDTH) for column, each in formats.items()}
            return {column: known[name] for column, name in named.items() if name in known}
    return {}
