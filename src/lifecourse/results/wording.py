"""Tables and estimates as people read them."""

import math
from typing import Any

import pandas as pd

FORMATS = {"ess": ".0f", "ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f"}


def rounded(value: float, spread: float) -> str:
    """To the second significant digit of `spread`, which is all that a sampler knows."""
    if not math.isfinite(value) or not 0 < spread < math.inf:
        return f"{value:.3g}"
    places = 1 - math.floor(math.log10(spread))
    return f"{value:.2e}" if places > 6 else f"{value:z.{max(places, 0)}f}"


def interval(row: Any, level: float = 0.95) -> str:
    estimate, lower, upper = (rounded(x, row.sd) for x in (row.estimate, row.lower, row.upper))
    return f"{estimate} ({level:.0%} interval {lower} to {upper})"


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text."""
    cells = {}
    for name, column in table.items():
        if name in ("estimate", "sd", "lower", "upper", "truth", "observed") and "sd" in table:
            cells[name] = [rounded(*pair) for pair in zip(column, table["sd"], strict=True)]
        elif pd.api.types.is_float_dtype(column):
            cells[name] = [
                "" if pd.isna(value) else format(value, FORMATS.get(str(name), ".4g"))
                for value in column
            ]
        else:
            cells[name] = [str(value) for value in column]
    return pd.DataFrame(cells)


def as_text(table: pd.DataFrame) -> str:
    body = formatted(table).to_string(index=False) if len(table) else "None."
    return f"{table.attrs['about']}\n{body}" if "about" in table.attrs else body


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
