"""Tables and estimates as people read them."""

import math
import sys
from collections.abc import Iterable
from html import escape
from typing import Any

import pandas as pd

from lifecourse.results.estimates import excludes
from lifecourse.tables import info, null_values

MAX_PRINTED = 100  # rows
FORMATS = {"ess": ".0f", "ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f"}


def rounded(value: float, spread: float) -> str:
    """To the second significant digit of `spread`, which is all that a sampler knows."""
    if not math.isfinite(value) or not 0 < spread < math.inf:
        return "" if math.isnan(value) else f"{value:.3g}"
    places = 1 - math.floor(math.log10(spread))
    return f"{value:.3g}" if places > 6 else f"{value:z.{max(places, 0)}f}"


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
    body = formatted(table.head(MAX_PRINTED)).to_string(index=False) if len(table) else "None."
    about = info(table).about
    return f"{about}{_cut_short(table)}\n{body}" if about else body


def printable(text: str) -> str:
    """With escapes for any letters that standard output lacks, as one in Windows-1252 does."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def as_html(lines: list[str], table: pd.DataFrame, findings: list[str]) -> str:
    """A summary for a notebook, whose first line is the title."""
    title, *rest = map(escape, lines)
    body = (
        formatted(table.head(MAX_PRINTED)).to_html(index=False, border=0)
        if len(table)
        else "<p>None.</p>"
    )
    found = "".join(f"<li>{escape(line)}</li>" for line in findings)
    about = escape(info(table).about + _cut_short(table))
    # Both classes stop a notebook from reading users' dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{title}</b><br>{"<br>".join(rest)}</p>'
        f"<ul>{found}</ul><p><i>{about}</i></p>{body}</div>"
    )


def _cut_short(table: pd.DataFrame) -> str:
    return f" (the first {MAX_PRINTED} of {len(table)} rows)" * (len(table) > MAX_PRINTED)


def extent(counts: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{each:.0f}" for each in (counts.min(), counts.max())))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def on_scale(outcome: str, event: str | None, measure: str = "log odds") -> str:
    """What an effect is a difference in."""
    return outcome if event is None else f"{measure} of {outcome} = {event}"


def the_event(outcome: str, event: str | None, count: object) -> list[str]:
    return [] if event is None else [f"The event is {outcome} = {event} ({count})."]


def modification(differences: pd.DataFrame, modifiers: Iterable[str]) -> list[str]:
    """The findings in a table of differences between levels' cumulative effects."""
    level = info(differences).level
    return [
        f"The cumulative association of {row.exposure} differs by {interval(row, level)} "
        f"between {row.modifier} {row.level} and {row.reference}."
        for row in differences[excludes(differences)].itertuples()
    ] or [f"No cumulative association differs clearly by {' or '.join(modifiers)}."]


def posterior_estimates(version: str) -> str:
    return f"Estimates are posterior means with equal-tailed intervals (lifecourse {version})."


def period(start: object, end: object) -> str:
    return f"at time {start}" if start == end else f"from time {start} to {end}"
