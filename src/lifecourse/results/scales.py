"""What an effect is: a difference in the outcome, a ratio, or a percent difference."""

import math
import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse.labels import Labels, split_outside_brackets
from lifecourse.regression.families import FAMILIES
from lifecourse.results.wording import interval, limits
from lifecourse.tables import Reading, amended, info

LOGGED = re.compile(r"log(2|10|)\(((?:[^(),]|\([^()]*\))+)\)")


@dataclass(frozen=True)
class EffectScale:
    outcome: str  # as people read it, without any log
    measure: str  # what an estimate is a difference in
    ratio: str | None = None  # what it is once exponentiated
    percent: bool = False  # whether that is read as a percent difference
    base: float = math.e

    @classmethod
    def of(cls, outcome: str, family: str, event: str | None, labels: Labels) -> Self:
        kind = FAMILIES[family]
        if outcome.startswith("Surv("):
            outcome = split_outside_brackets(outcome[len("Surv(") : -1], ",")[-1]
        name = labels.of(outcome)
        if kind.ratio:
            which = name if event is None else f"{name} = {event}"
            plain = event in ("1", "True")  # which goes without saying
            return cls(name if plain else which, f"{kind.measure} of {which}", kind.ratio)
        if logged := LOGGED.fullmatch(outcome):
            base = float(logged[1] or math.e)
            return cls(labels.of(logged[2].strip()), name, "ratio of geometric means", True, base)
        return cls(name, name)

    @property
    def kind(self) -> str:
        return "percent difference" if self.percent else self.ratio or "difference"

    @property
    def plural(self) -> str:
        """Such as "odds ratios for asthma = yes"."""
        return f"{self.kind}s {self._of}"

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add the ratios of a captioned table of effects, and say how to read it."""
        if not self.ratio:
            return table
        with np.errstate(over="ignore"):
            ratios = self.base ** table[["estimate", "lower", "upper"]].to_numpy(float)
        forms = {"ratio": ratios} | ({"percent": 100 * (ratios - 1)} if self.percent else {})
        table = table.assign(
            **{
                name + end: column
                for name, values in forms.items()
                for end, column in zip(("", "_lower", "_upper"), values.T, strict=True)
            }
        )
        between = {"modifier", "reference"} <= set(table)
        name = self._between if between else self.kind
        said = rf"(?:(?:[Cc]hange|[Dd]ifference) in )?(?:the )?{re.escape(self.measure)}"
        about, swapped = re.subn(said, lambda _: f"{name} {self._of}", info(table).about, count=1)
        about = about[:1].upper() + about[1:] if swapped else f"{about} ({name})"
        return amended(table, reading=Reading(name, about, self.base, self.percent and not between))

    def effect(self, row: Any, level: float = 0.95) -> str:
        """Of a row on the link scale, such as "an odds ratio for y of 1.2 (95% interval ...)"."""
        article = "an" if self.kind[0] in "aeiou" else "a"
        kind = "difference" if self.percent else self.kind
        return f"{article} {kind} {self._of} of {self.size(row, level)}"

    def size(self, row: Any, level: float = 0.95, percent: bool = True) -> str:
        """Only the numbers: "1.2 (95% interval ...)"."""
        if not self.ratio:
            return interval(row, level)
        with np.errstate(over="ignore"):
            ratios = self.base ** np.array([row.estimate, row.lower, row.upper], float)
        if self.percent and percent:
            estimate, lower, upper = (f"{each}%" for each in limits(100 * (ratios - 1)))
        else:
            estimate, lower, upper = limits(ratios, ratio=True)
        return f"{estimate} ({level:.0%} interval {lower} to {upper})"

    def difference(self, row: Any, level: float = 0.95) -> str:
        """How much two subgroups' effects differ: by so much, or by a factor."""
        return "a factor of " * bool(self.ratio) + self.size(row, level, percent=False)

    @property
    def _of(self) -> str:
        return f"{'for' if self.ratio and not self.percent else 'in'} {self.outcome}"

    @property
    def _between(self) -> str:
        return "ratio of relative changes" if self.percent else f"ratio of {self.ratio}s"
