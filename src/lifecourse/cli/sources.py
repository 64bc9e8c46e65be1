"""The options that say how data are read and prepared. `inputs.py` carries them out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from lifecourse.designs import Designed
from lifecourse.options import option


@dataclass(frozen=True)
class Files:
    HEADING: ClassVar = "files"

    data: Path = option(
        None,
        "a CSV, TSV, Excel, Parquet, SAS, Stata or SPSS file, gzipped or not; a quoted wildcard "
        "such as 'DEMO_*.xpt' stacks its files",
    )
    stack: Sequence[Path] = option((), "more files, whose rows go under its own", metavar="FILE")
    file_column: str | None = option(None, "a new column, for each row's file", metavar="NAME")
    join: Sequence[Path] = option(
        (), "more tables or wildcards, matched to the first's rows", metavar="FILE"
    )
    on: Sequence[str] = option((), "the ID to join on (default: --id or --subject)")
    sheet: str | None = option(None, "of a workbook with several tables")
    decimal: str | None = option(None, "the decimal mark, if it is ambiguous", words=(".", ","))
    missing: Sequence[str] = option(
        (),
        "codes for missing values: -99 in every column, smoker=7,9 in one, weight= for none",
        metavar="CODE",
    )
    labels: bool = option(True, "use a file's value labels")
    recode: Mapping[str, Mapping[str, str]] = option(
        {}, "new values, as in sex=1:male,2:female,9:NA", metavar="COLUMN=OLD:NEW,..."
    )
    derive: Mapping[str, str] = option(
        {}, "new columns, as in 'bmi=weight / height^2'", metavar="NAME=EXPRESSION"
    )
    titles: Mapping[str, str] = option(
        {}, "names in results, as in 'mbp=MnBP (ng/mL)' (default: the file's)", metavar="NAME=TITLE"
    )


@dataclass(frozen=True)
class Arrangement:
    HEADING: ClassVar = "cohort"

    exposures: Sequence[str] = option(
        (),
        "columns, or for several times a pattern such as '{exposure}_t{time}'",
        metavar="EXPOSURES",
    )
    id: str | None = option(None, "the subject's ID", metavar="COLUMN")
    time: str | None = option(
        None, "the time, if the file has a row per subject and time", metavar="COLUMN"
    )
    lags: Sequence[int] = option(
        (), "of a daily series: the longest, or the first and last", needs="time", metavar="N"
    )
    time_order: Sequence[str] = option((), "named times, from first to last", metavar="TIME")
    subjects: Path | None = option(None, "with --time, outcomes and covariates by ID", needs="time")
    origin: str | None = option(
        None, "if times are dates, each subject's first date", metavar="COLUMN", needs="time"
    )
    unit: str = option(
        "days",
        "of the time since the origin",
        words=("days", "weeks", "months", "years"),
        needs="origin",
    )
    dayfirst: bool | None = option(None, "whether 01/02/2020 is in February", needs="origin lags")


@dataclass(frozen=True)
class Preparation:
    HEADING: ClassVar = "preparation, in the order applied"

    select: Sequence[str] = option((), "use only these exposures or sums", metavar="EXPOSURE")
    times: Sequence[str] = option((), "use only these times", metavar="TIME")
    span_start: str | None = option(
        None, "when each subject's own span of time starts", metavar="COLUMN"
    )
    span_end: str | None = option(
        None, "and when it ends, such as the length of gestation", metavar="COLUMN"
    )
    detection_flags: Mapping[str, str] = option(
        {}, "the column that marks filled-in non-detects", metavar="EXPOSURE=COLUMN"
    )
    detection_limits: Mapping[str, float | str] = option(
        {}, "a number in the file's units, or a column", metavar="EXPOSURE=LIMIT"
    )
    specific_gravity: str | None = option(None, "correct for dilution by this", metavar="COLUMN")
    gravity_reference: float | None = option(
        None, "to this (default: the median)", needs="specific_gravity"
    )
    creatinine: str | None = option(None, "or divide by this", metavar="COLUMN")
    corrected: Sequence[str] = option(
        (),
        "correct only these (default: all)",
        metavar="EXPOSURE",
        needs="specific_gravity creatinine",
    )
    substitute: str | None = option(
        None, "give non-detects values", words=("sqrt2", "half", "limit")
    )
    sums: Mapping[str, Sequence[str]] = option({}, "replace exposures by their sum")
    molar_masses: Mapping[str, float | str] = option(
        {}, "make those sums molar", metavar="EXPOSURE=MASS", needs="sums"
    )
    keep_parts: bool = option(False, "and keep their parts beside them", needs="sums")
    log: bool | Sequence[str] = option(
        (), "take logs of these exposures, or of all", metavar="EXPOSURE"
    )
    bin_width: float | None = option(None, "average times in bins this wide", metavar="WIDTH")
    bin_edges: Sequence[float] = option((), "or in bins with these edges", metavar="EDGE")
    bin_labels: Sequence[str] = option((), "and these names", metavar="NAME", needs="bin_edges")


@dataclass(frozen=True)
class TableOne:
    HEADING: ClassVar = "Table 1"

    table_by: str | None = option(
        None, "split it by this (default: the first modifier)", metavar="COLUMN"
    )
    characteristics: Sequence[str] = option((), "columns for it besides the model's")


@dataclass(frozen=True)
class Description(Designed):
    by: str | None = option(None, "split Table 1 by this", metavar="COLUMN")
    columns: Sequence[str] = option((), "describe only these, besides exposures")
