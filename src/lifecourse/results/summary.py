"""A result that is only tables and sentences, such as a description or the outcome of many fits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from lifecourse.errors import InputError, check_known, listed
from lifecourse.labels import Labels, labels_of
from lifecourse.results import paragraph
from lifecourse.results.result import Result
from lifecourse.results.wording import as_html, as_text
from lifecourse.tables import amended, info


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Result):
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
    labels: Labels = field(default_factory=Labels)
    cited: list[str] = field(default_factory=list)  # in full, besides the shared references
    log: list[str] = field(default_factory=list)  # of reading and preparing the data

    interrupted: ClassVar = False

    @classmethod
    def of(cls, table: pd.DataFrame, name: str = "results") -> "Summary":
        """Of the table that a job of many fits returns."""
        if not (narrative := info(table).narrative):
            raise InputError("A report needs a fit, or the table from a job such as scan_outcomes.")
        return cls(narrative[0], {name: table}, *narrative[1:], labels=labels_of(table))

    def table_names(self) -> list[str]:
        return list(self.frames)

    def table(self, name: str, **options: Any) -> pd.DataFrame:
        check_known("table", [name], self.frames)
        if options:
            raise InputError(f"This table is already made, so it cannot take {listed(options)}.")
        return amended(self.frames[name].copy(), labels=self.labels.json)

    def tables(self, **options: Any) -> dict[str, pd.DataFrame]:
        return {name: self.table(name, **options) for name in self.frames}

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("frames", ()):
            raise AttributeError(name)
        return lambda: self.table(name)

    def verdict(self) -> str:
        return self.trust

    @property
    def headline(self) -> str:
        return self.title

    def in_brief(self) -> list[str]:
        return self.lines

    def data_lines(self) -> list[str]:
        return [self.labels.text(line) for line in [*self.lines, *self.log]]

    def findings(self) -> list[str]:
        return [self.labels.text(line) for line in self.found]

    def findings_for(self, options: Mapping[str, Any]) -> list[str]:
        return self.findings()

    def methods(self, **options: Any) -> str:
        return self.labels.text(self.how)

    def references(self) -> list[str]:
        return list(dict.fromkeys([*self.cited, *paragraph.cited(self.how, paragraph.REFERENCES)]))

    def summary(self) -> str:
        tables = [as_text(self.table(name)) for name in self.printed or self.table_names()[:1]]
        return "\n\n".join(["\n".join(self._heading()), *tables, "\n".join(self.findings())])

    def _heading(self) -> list[str]:
        return list(filter(None, [self.title, self.trust, *self.data_lines()]))

    def _repr_html_(self) -> str:
        leading = self.table((self.printed or self.table_names())[0])
        return as_html(self._heading(), leading, self.findings())
