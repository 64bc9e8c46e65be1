"""What the result of every model has in common."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial, wraps
from importlib.metadata import version
from inspect import isfunction, signature
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from lifecourse.arguments import checked
from lifecourse.data.cohort import Cohort
from lifecourse.data.design import Design
from lifecourse.data.table import Table
from lifecourse.data.wording import steps_in_words
from lifecourse.errors import InputError, check_known, unknown
from lifecourse.labels import Labels
from lifecourse.numerics.arrays import Arrays, Floats
from lifecourse.plots.flow import flow_chart
from lifecourse.results import paragraph, storage
from lifecourse.results.result import Result
from lifecourse.results.scales import EffectScale
from lifecourse.results.wording import as_html, as_text, per_unit, without_code
from lifecourse.tables import amended, captioned

Maker = Callable[..., object]  # of a table, or of the findings


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """All that is needed to make a model's tables. It holds no subject's data."""

    model: Any
    facts: dict[str, Any]  # learned from the data: names, scales and counts, all JSON
    arrays: storage.Arrays = field(default_factory=dict, kw_only=True)  # too large for JSON
    version: str = field(default_factory=partial(version, "lifecourse"), kw_only=True)

    TABLES: ClassVar[tuple[str, ...]]  # all that `table_names` can list, in order
    EFFECTS_PER: ClassVar = ""  # such as "per quantile of the index", if not the option `per`
    REFERENCES: ClassVar[dict[str, str]] = {}  # in full, by the words that cite each
    # Over imputations, these are made once from the pooled draws and arrays, not row by row.
    DERIVED: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if isfunction(member) and not name.startswith("_"):
                setattr(cls, name, checked(_labelling(member)))

    def prepared_as(self, data: Cohort | Table) -> Self:
        """Record how the data that it was fitted to were prepared, and what they are called."""
        self.facts.update(
            preparation=list(data.notes), steps=list(data.steps), titles=dict(data.titles)
        )
        if isinstance(data, Cohort):
            self.facts["corrections"] = dict(data.corrections)
        for stale in ("labels", "effect_scale"):  # if fitting itself made a table
            vars(self).pop(stale, None)
        return self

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
    def model_methods(self) -> str:
        """Sentences on the model, its priors and its tests."""

    @checked
    def methods(self, *, per: str = "sd") -> str:
        """A paragraph for a manuscript, from the subjects to the software."""
        facts, labels = self.facts, self.labels
        sentences = [
            paragraph.subjects(self.n_subjects, facts["exclusions"], labels, facts.get("people")),
            *paragraph.design(self.model, labels),
            *steps_in_words(facts.get("steps", []), facts.get("titles", {})),
            *self.log * ("steps" not in facts),  # as older fits kept them
        ]
        if self._fact("outcome") and hasattr(self.model, "formula"):
            sentences += paragraph.variables(self.model, self.effect_scale, labels)
        sentences += [self.model_methods(), *paragraph.widened_priors(facts)]
        sentences += [*self._effects(per), *paragraph.missing_data(facts)]
        sentences += [*self._convergence(), paragraph.software(self.version, self.seed)]
        return labels.text(" ".join(sentences))

    def _effects(self, per: str) -> list[str]:
        """What the effects are, and what they are per."""
        takes_per = "per" in signature(self.findings).parameters
        unit = self.EFFECTS_PER or per_unit(per) * takes_per
        return [f"Effects are {self.effect_scale.plural}, {unit}."] if unit else []

    def _convergence(self) -> list[str]:
        return [] if self.converged else [self.verdict()]

    def references(self) -> list[str]:
        """The works that `methods` cites."""
        return paragraph.cited(self.methods(), paragraph.REFERENCES | self.REFERENCES)

    @cached_property
    def labels(self) -> Labels:
        """What people read in place of the names of columns and terms."""
        exposures = self._fact("exposures") or ()
        return Labels.learn(self.facts.get("titles", {}), _designs(self.facts), exposures)

    @cached_property
    def effect_scale(self) -> EffectScale:
        event = self._fact("event")
        family = self._fact("family") or ("gaussian" if event is None else "binary")
        scale = EffectScale.of(self._fact("outcome"), family, event, self.labels)
        if self.facts.get("counts_risks"):  # a log link for a yes or no
            return replace(scale, measure=f"log risk of {scale.outcome}", ratio="risk ratio")
        return scale

    def _fact(self, name: str) -> Any:
        return self.facts.get(name, self.facts.get("layout", {}).get(name))

    @property
    def title(self) -> str:
        return f"{type(self.model).__name__}: {self.model.label()}"

    @property
    def headline(self) -> str:
        """The title of the report, which leaves the covariates to its methods."""
        if self._fact("outcome") and hasattr(self.model, "formula"):
            return f"{type(self.model).__name__}: {self.effect_scale.outcome}"
        return self.title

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

    @property
    def forecasts(self) -> bool:
        """Whether `predict` needs only what is known before the outcome.

        Exposure during follow-up is not: its readings may stop at the event, and so give it away.
        """
        return True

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

    def flow(self) -> pd.DataFrame:
        """The flow chart: how many were `left_out` at each step, and how many were `remaining`."""
        counts = {"in the data": 0} | {k: n for k, n in self.facts["exclusions"].items() if n}
        table = pd.DataFrame(
            {
                "step": [without_code(each, self.labels) for each in counts],
                "left_out": list(counts.values()),
            }
        )
        table["remaining"] = self.n_subjects + sum(counts.values()) - table["left_out"].cumsum()
        rows = "Outcomes" if "people" in self.facts else "Subjects"
        about = f"{rows} left out, each under the first reason that applies"
        return captioned(
            table, about, flow_chart, title="Flow of subjects", labels=self.labels.json
        )

    @checked
    def table(self, name: str, **options: Any) -> pd.DataFrame:
        """A table by name."""
        make = getattr(self, name, None)
        if not callable(make) or not (options or name in [*self.table_names(), "flow"]):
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
        rows = f"outcomes of {self.facts['people']} " if "people" in self.facts else ""
        return f"{self.n_subjects} {rows}subjects analysed; {left_out}."

    def data_lines(self) -> list[str]:
        """Who was analysed, how the data were prepared, and the rest of the description."""
        lines = [self.participants(), *self.log, *self.description()]
        return [self.labels.text(line) for line in lines]

    @property
    def log(self) -> list[str]:
        """What reading and preparing the data changed."""
        return self.facts.get("preparation", [])

    def in_brief(self) -> list[str]:
        """The `data_lines` less what a report's flow chart and log say."""
        people = f"outcomes of {self.facts['people']:,} " if "people" in self.facts else ""
        return [f"{self.n_subjects:,} {people}subjects were analysed.", *self.description()]

    def heading(self) -> str:
        return "\n".join([self.title, self.labels.text(self.verdict()), *self.data_lines()])

    def summary(self, **options: Any) -> str:
        """The findings and the leading table, as text. Each takes those of `options` it has."""
        leading = getattr(self, self.table_names()[0])
        _check_taken(options, [leading, self.findings], "this fit's summary")
        shown = map(as_text, self._printed(**_taken_by(leading, options)))
        return "\n\n".join([self.heading(), *shown, "\n".join(self.findings_for(options))])

    def _printed(self, **options: Any) -> list[pd.DataFrame]:
        """The tables in the summary, given the leading table's options."""
        return [self.table(self.table_names()[0], **options)]

    def _repr_html_(self) -> str:
        leading = self.table(self.table_names()[0])
        return as_html(self.heading().split("\n"), leading, self.findings())

    @classmethod
    def pool_arrays(cls, fits: Sequence[Self]) -> Arrays:
        """One set for fits to several imputations: the mean of each, where it has one."""
        pooled = dict(fits[0].arrays)
        for name, first in fits[0].arrays.items():
            each = [fit.arrays.get(name, np.empty(0)) for fit in fits]
            if first.dtype.kind == "f" and all(own.shape == first.shape for own in each):
                pooled[name] = np.mean(np.array(each), axis=0)
        return pooled

    def saved(self) -> "dict[str, Fit]":
        return {"fit": self}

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


def _labelling(method: Callable[..., Any]) -> Callable[..., Any]:
    """A fit's tables carry its labels, and its findings use them."""

    @wraps(method)
    def labelling(fit: Fit, *arguments: Any, **options: Any) -> Any:
        made = method(fit, *arguments, **options)
        if isinstance(made, pd.DataFrame):
            return amended(made, labels=fit.labels.json)
        return [*map(fit.labels.text, made)] if method.__name__ == "findings" else made

    return labelling


def _designs(facts: Mapping[str, Any]) -> Iterator[Design]:
    """Those saved anywhere among the facts."""
    if {"expression", "levels", "terms"} <= facts.keys():
        yield Design.from_json(dict(facts))
    for each in facts.values():
        if isinstance(each, dict):
            yield from _designs(each)


def _taken_by(function: Callable[..., object], options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in signature(function).parameters if name in options}


def _check_taken(options: Iterable[str], functions: Iterable[Maker], place: str) -> None:
    known = sorted({name for each in functions for name in signature(each).parameters})
    check_known("option", options, known, place)
