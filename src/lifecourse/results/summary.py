"""A result that is only tables and sentences, such as a description or the outcome of many fits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from lifecourse.errors import InputError, check_known, listed
from lifecourse.results.fit import Fit
from lifecourse.results.wording import as_html, as_text, printable
from lifecourse.tables import info


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """It answers what the report asks of a fit. Each table is also a method of its name."""

    title: str
    frames: dict[str, pd.DataFrame]
    lines: list[str]  # on the data
    found: list[str]
    how: str
    trust: str = ""
    converged: bool = True
    seed: int | None = None
    printed: list[str] = field(default_factory=list)  # tables; by default the first

    interrupted: ClassVar = False
    LEADING_FIGURE: ClassVar = None
    REPORT_FIGURES: ClassVar = Fit.REPORT_FIGURES
    GLOSSARY: ClassVar = ""

    @classmethod
    def of(cls, table: pd.DataFrame, name: str = "results") -> "Summary":
        """Of the table that a job of many fits returns."""
        if not (narrative := info(table).narrative):
            raise InputError("A report needs a fit, or the table from a job such as scan_outcomes.")
        return cls(narrative[0], {name: table}, *narrative[1:])

    def table_names(self) -> list[str]:
        return list(self.frames)

    def table(self, name: str, **options: Any) -> pd.DataFrame:
        check_known("table", [name], self.frames)
        if options:
            raise InputError(f"This table is already made, so it cannot take {listed(options)}.")
        return self.frames[name].copy()

    def tables(self, **options: Any) -> dict[str, pd.DataFrame]:
        return {name: self.table(name, **options) for name in self.frames}

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("frames", ()):
            raise AttributeError(name)
        return lambda: self.table(name)

    def verdict(self) -> str:
        return self.trust

    def data_lines(self) -> list[str]:
        return self.lines

    def findings(self) -> list[str]:
        return self.found

    def findings_for(self, options: Mapping[str, Any]) -> list[str]:
        return self.found

    def methods(self) -> str:
        return self.how

    def summary(self) -> str:
        tables = [as_text(self.frames[name]) for name in self.printed or self.table_names()[:1]]
        return "\n\n".join(["\n".join(self._heading()), *tables, "\n".join(self.found)])

    def _heading(self) -> list[str]:
        return list(filter(None, [self.title, self.trust, *self.lines]))

    def __repr__(self) -> str:
        return printable(self.summary())

    def _repr_html_(self) -> str:
        return as_html(
            self._heading(), self.frames[(self.printed or self.table_names())[0]], self.found
        )
