"""What the result of every model has in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from importlib.metadata import version
from inspect import isfunction, signature
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from lifecourse.arguments import checked
from lifecourse.errors import InputError, check_known, unknown
from lifecourse.numerics.arrays import Floats
from lifecourse.results import storage
from lifecourse.results.wording import as_html, as_text, printable
from lifecourse.tables import Drawing

Maker = Callable[..., object]  # of a table, or of the findings


@dataclass(frozen=True, eq=False, repr=False)
class Fit(ABC):
    """All that is needed to make a model's tables. It holds no subject's data."""

    model: Any
    facts: dict[str, Any]  # learned from the data: names, scales and counts, all JSON
    arrays: storage.Arrays = field(default_factory=dict, kw_only=True)  # too large for JSON
    version: str = field(default_factory=partial(version, "lifecourse"), kw_only=True)

    TABLES: ClassVar[tuple[str, ...]]  # all that `table_names` can list, in order
    LEADING_FIGURE: ClassVar[str | None] = None  # the table that `plot` draws, if not the first
    # Where the report's figure is not the table's own. These rows are in different units.
    REPORT_FIGURES: ClassVar[dict[str, Drawing | None]] = {
        "covariate_effects": None,
        "parameters": None,
    }
    GLOSSARY: ClassVar = (
        "In the tables, sd is the standard error, and lower and upper bound a 95% interval."
    )

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if isfunction(member) and not name.startswith("_"):
                setattr(cls, name, checked(member))

    def table_names(self) -> list[str]:
        """The tables that need no arguments; a command writes each."""
        needs = self._needs()
        return [name for name in self.TABLES if needs.get(name, True)]

    def _needs(self) -> Mapping[str, object]:
        """What some tables need, which this fit may not have."""
        return {}

    @abstractmethod
    def verdict(self) -> str:
        """Whether the fit can be trusted, in a sentence or two."""

    @abstractmethod
    def description(self) -> list[str]:
        """Sentences on the data and the model."""

    @abstractmethod
    def findings(self) -> list[str]:
        """Sentences on what was found.

        A fit gives it a keyword for each option of the tables that they quote, such as `per`.
        """

    def findings_for(self, options: Mapping[str, Any]) -> list[str]:
        """The findings that agree with tables made with these options."""
        return self.findings(**_taken_by(self.findings, options))

    @abstractmethod
    def methods(self) -> str:
        """A paragraph on the model and its priors."""

    @property
    def title(self) -> str:
        return f"{type(self.model).__name__}: {self.model.label()}"

    @property
    def converged(self) -> bool:
        return True

    @property
    def interrupted(self) -> bool:
        return False

    @property
    def seed(self) -> int | None:
        """The seed that repeats this fit; None if nothing in it is random."""
        return self.facts.get("seed")

    @property
    def n_subjects(self) -> int:
        return int(self.facts["n_subjects"])

    @property
    def has_density(self) -> bool:
        """Whether `log_densities` applies."""
        return False

    def log_densities(self, data: Any, observed: Floats) -> Iterator[Floats]:
        """Batches of draws by rows: the log density of each row's `observed` outcomes."""
        raise InputError(f"{type(self.model).__name__} gives no likelihood for new subjects.")

    def within_reach(self, data: Any) -> Any:
        """Held-out data, less any part of each row that this fit knows nothing of."""
        return data

    def exclusions(self) -> pd.DataFrame:
        """The subjects left out, each counted under the first reason that applies."""
        counts = self.facts["exclusions"]
        return pd.DataFrame({"reason": list(counts), "n": np.array(list(counts.values()), int)})

    @checked
    def table(self, name: str, **options: Any) -> pd.DataFrame:
        """A table by name."""
        make = getattr(self, name, None)
        if not callable(make) or not (options or name in self.table_names()):
            raise unknown("table", name, self.table_names())
        _check_taken(options, [make], f"the table {name}")
        return make(**options)

    def tables(self, **options: Any) -> dict[str, pd.DataFrame]:
        """Every table in `table_names`. Each takes those of `options` that apply to it."""
        makers = {name: getattr(self, name) for name in self.table_names()}
        _check_taken(options, makers.values(), "this fit's tables")
        return {name: make(**_taken_by(make, options)) for name, make in makers.items()}

    def participants(self) -> str:
        counts = self.facts["exclusions"]
        reasons = "; ".join(f"{reason}: {count}" for reason, count in counts.items())
        left_out = f"{sum(counts.values())} left out ({reasons})" if counts else "none left out"
        return f"{self.n_subjects} subjects analysed; {left_out}."

    def data_lines(self) -> list[str]:
        """Who was analysed, how the data were prepared, and the rest of the description."""
        return [self.participants(), *self.facts.get("preparation", []), *self.description()]

    def heading(self) -> str:
        return "\n".join([self.title, self.verdict(), *self.data_lines()])

    def summary(self, **options: Any) -> str:
        """The findings and the leading table, as text. Each takes those of `options` it has."""
        leading = getattr(self, self.table_names()[0])
        _check_taken(options, [leading, self.findings], "this fit's summary")
        shown = map(as_text, self._printed(**_taken_by(leading, options)))
        return "\n\n".join([self.heading(), *shown, "\n".join(self.findings_for(options))])

    def _printed(self, **options: Any) -> list[pd.DataFrame]:
        """The tables in the summary, given the leading table's options."""
        return [self.table(self.table_names()[0], **options)]

    def __repr__(self) -> str:
        return printable(self.summary())

    def _repr_html_(self) -> str:
        leading = self.table(self.table_names()[0])
        return as_html(self.heading().split("\n"), leading, self.findings())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `lifecourse.load` opens."""
        storage.write(path, self._contents())

    def _contents(self) -> storage.Contents:
        record = {
            "model": type(self.model).__name__,
            "options": asdict(self.model),
            "facts": self.facts,
            "version": self.version,
        }
        return storage.Contents(record, self.arrays, {}, {})

    @classmethod
    def restore(cls, model: Any, saved: storage.Contents) -> Self:
        record = saved.record
        return cls(model, record["facts"], arrays=saved.arrays, version=record["version"])


def _taken_by(function: Maker, options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in signature(function).parameters if name in options}


def _check_taken(options: Iterable[str], functions: Iterable[Maker], place: str) -> None:
    known = sorted({name for each in functions for name in signature(each).parameters})
    check_known("option", options, known, place)
