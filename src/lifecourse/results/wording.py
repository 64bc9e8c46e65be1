"""Tables and estimates as people read them."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

import pandas as pd

from lifecourse.labels import Labels, labels_of
from lifecourse.results.estimates import UNITS, check_per, excludes
from lifecourse.tables import as_read, info, null_values

MAX_PRINTED = 100  # rows
SIGNS = {">=": "≥", "<=": "≤", "==": "=", "!=": "≠", "%in%": "in", " in c(": " in ("}
SIGNS |= {" & ": " and ", " | ": " or ", "!missing": "not missing"}
FORMATS = {"ess": ".0f", "ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f"}
FORMATS |= {"missing_information": ".2f"}


def rounded(value: float, spread: float) -> str:
    """To the second significant digit of `spread`, which is all that a sampler knows."""
    if not math.isfinite(value) or not 0 < spread < math.inf:
        return "" if math.isnan(value) else f"{value:.3g}"
    places = 1 - math.floor(math.log10(spread))
    return f"{value:.3g}" if places > 6 else f"{value:z.{max(places, 0)}f}"


def limits(values: Iterable[float], ratio: bool = False) -> list[str]:
    """An estimate and its limits, to the digits that their width warrants, or a ratio's size."""
    _, lower, upper = values = list(values)
    width = upper - lower
    if ratio:
        return [
            rounded(each, min(width, each / 10 if each > 10 else min(each, 0.5))) for each in values
        ]
    return [rounded(each, width / 4) for each in values]


def interval(row: Any, level: float = 0.95) -> str:
    estimate, lower, upper = (rounded(x, row.sd) for x in (row.estimate, row.lower, row.upper))
    return f"{estimate} ({level:.0%} interval {lower} to {upper})"


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text."""
    # The width of a reference range is not an error to round by.
    cells, uncertain = {}, "sd" in table and "measurement" not in table
    for name, column in table.items():
        if name in ("estimate", "sd", "lower", "upper", "truth", "observed") and uncertain:
            # A ratio's SD may dwarf its lower limit, which must not be rounded to zero.
            spread = table["sd"].mask((null_values(table) == 1) & (column < table["sd"]), column)
            cells[name] = [rounded(*pair) for pair in zip(column, spread, strict=True)]
        elif pd.api.types.is_float_dtype(column):
            style = FORMATS.get(str(name), ".4g")
            cells[name] = ["" if pd.isna(value) else format(value, style) for value in column]
        else:
            cells[name] = ["" if pd.isna(value) else str(value) for value in column]
    return pd.DataFrame(cells)


def as_text(table: pd.DataFrame) -> str:
    about, cells = _printed(table)
    return f"{about}\n{cells.to_string(index=False) if len(table) else 'None.'}".lstrip("\n")


def printable(text: str) -> str:
    """With escapes for any letters that standard output lacks, as one in Windows-1252 does."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def as_html(lines: list[str], table: pd.DataFrame, findings: list[str]) -> str:
    """A summary for a notebook, whose first line is the title."""
    title, *rest = map(escape, lines)
    about, cells = _printed(table)
    body = cells.to_html(index=False, border=0) if len(table) else "<p>None.</p>"
    found = "".join(f"<li>{escape(line)}</li>" for line in findings)
    # Both classes stop a notebook from reading users' dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{title}</b><br>{"<br>".join(rest)}</p>'
        f"<ul>{found}</ul><p><i>{escape(about)}</i></p>{body}</div>"
    )


def _printed(table: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """The caption and the cells."""
    labels, table = labels_of(table), as_read(table)
    cut = f" (the first {MAX_PRINTED} of {len(table)} rows)" * (len(table) > MAX_PRINTED)
    shown, about = labels.table(table.head(MAX_PRINTED)), info(table)
    cells = formatted(shown)
    if about.measure:  # as the table itself names those columns
        form = "ratio" if about.null else "percent"
        names = {"estimate": form, "lower": f"{form}_lower", "upper": f"{form}_upper"}
        numbers = [limits(row, form == "ratio") for row in shown[list(names)].to_numpy(float)]
        cells[list(names)] = pd.DataFrame(numbers, columns=list(names))
        cells = cells.rename(columns=names)
    return labels.text(about.about) + cut, cells


def extent(counts: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{each:.0f}" for each in (counts.min(), counts.max())))


def in_words(items: Sequence[str], most: int | None = None) -> str:
    """As "a, b and c", with semicolons if the items have commas. Past `most`, they are counted."""
    if most and len(items) > most:
        items = [*items[:most], f"{len(items) - most} more"]
    between, last = ("; ", "; and ") if any(", " in item for item in items) else (", ", " and ")
    return last.join(filter(None, [between.join(items[:-1]), *items[-1:]]))


def without_code(reason: str, labels: Labels) -> str:
    """A reason for exclusion that may quote a condition, with signs that anyone can read."""
    if present := re.fullmatch(r"did not meet (?:!is\.na|complete\.cases)\(([^()]+)\)", reason):
        return f"missing {' or '.join(map(labels.of, present[1].split(', ')))}"
    if gap := re.fullmatch(r"(missing (?:outcome )?)(.+)", reason):
        return gap[1] + labels.of(gap[2])
    reason = re.sub(r"!\(([^()]+) %in% (c\([^()]*\)|[^()&|]+)\)", r"\1 not in \2", reason)
    reason = re.sub(r"(!?)is\.na\(([^()]+)\)", r"\2 is \1missing", reason)
    for code, words in SIGNS.items():
        reason = reason.replace(code, words)
    quoted = r"^(did not meet|cannot tell if) (.*?)(, as .*|)$"
    return re.sub(quoted, lambda each: f"{each[1]} “{labels.of(each[2])}”{each[3]}", reason)


def per_unit(per: str) -> str:
    check_per(per)
    return f"per {UNITS[per]} of exposure"


def one_more(per: str, exposure: str) -> str:
    """The start of a finding."""
    return f"A doubling of {exposure}" if per == "doubling" else f"One {UNITS[per]} more {exposure}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def the_event(outcome: str, event: str | None, count: object) -> list[str]:
    return [] if event is None else [f"The event is {outcome} = {event} ({count})."]


def modification(
    differences: pd.DataFrame, modifiers: Iterable[str], size: Callable[..., str] = interval
) -> list[str]:
    """The findings in a table of differences between levels' cumulative effects.

    `size` is the `difference` of the fit's `effect_scale`.
    """
    level = info(differences).level
    return [
        f"The cumulative association of {row.exposure} differs by {size(row, level)} "
        f"between {row.level} and {row.reference} ({row.modifier})."
        for row in differences[excludes(differences)].itertuples()
    ] or [f"No cumulative association differs clearly by {' or '.join(modifiers)}."]


def period(start: object, end: object) -> str:
    return f"at time {start}" if start == end else f"from time {start} to {end}"
