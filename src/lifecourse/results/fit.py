"""What the result of every sampled model has in common."""

import os
import warnings
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from importlib.metadata import version
from inspect import signature
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from lifecourse.errors import ConvergenceWarning, unknown
from lifecourse.numerics.arrays import Floats
from lifecourse.results import storage
from lifecourse.results.wording import as_text
from lifecourse.sampling.diagnostics import MAX_R_HAT, MIN_ESS, Diagnostics, diagnose
from lifecourse.sampling.runner import Run

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True)
class Convergence:
    """The worst diagnostics over all reported quantities."""

    converged: bool
    r_hat: float
    ess_bulk: float
    ess_tail: float

    @classmethod
    def of(cls, diagnostics: Diagnostics) -> Self:
        r_hat, bulk, tail = diagnostics
        worst = (float(value) for value in (r_hat.max(), bulk.min(), tail.min()))
        return cls(diagnostics.shortfall <= 1, *worst)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(ABC):
    """Posterior draws and all that is needed to read them. It holds no subject's data."""

    model: Any
    facts: dict[str, Any]  # learned from the data: names, scales and counts, all JSON
    draws: dict[str, Floats]  # chains by draws by ...
    run: Run
    convergence: Convergence
    version: str

    TABLES: ClassVar[tuple[str, ...]]  # all that `table_names` can list, in order
    DIMENSIONS: ClassVar[dict[str, tuple[str, ...]]]  # of each entry of `draws`

    @classmethod
    def finish(
        cls, model: Any, facts: dict[str, Any], sampled: tuple[dict[str, Floats], Run, Diagnostics]
    ) -> Self:
        """The result of a run, with a warning if it cannot be trusted."""
        draws, run, diagnostics = sampled
        fit = cls(model, facts, draws, run, Convergence.of(diagnostics), version("lifecourse"))
        if not fit.converged:
            warnings.warn(fit.verdict(), ConvergenceWarning, stacklevel=4)
        return fit

    @abstractmethod
    def table_names(self) -> list[str]:
        """The tables that need no arguments; a command writes each."""

    @abstractmethod
    def monitored(self) -> tuple[list[str], Floats]:
        """The name and the draws of each quantity that convergence is judged on."""

    @abstractmethod
    def labelled_draws(self) -> dict[str, "xarray.DataArray"]:
        """The main reported quantities, with their coordinates."""

    @abstractmethod
    def description(self) -> list[str]:
        """Sentences on the data and the model."""

    @abstractmethod
    def findings(self) -> list[str]:
        """Sentences on what was found."""

    @abstractmethod
    def methods(self) -> str:
        """A paragraph on the model and its priors."""

    @property
    def title(self) -> str:
        return f"{type(self.model).__name__}: {self.model.formula}"

    @property
    def converged(self) -> bool:
        return self.convergence.converged

    @property
    def n_subjects(self) -> int:
        return int(self.facts["n_subjects"])

    def exclusions(self) -> pd.DataFrame:
        """The subjects left out, each counted under the first reason that applies."""
        counts = self.facts["exclusions"]
        return pd.DataFrame({"reason": list(counts), "n": np.array(list(counts.values()), int)})

    def diagnostics(self) -> pd.DataFrame:
        """R-hat and effective sample sizes of each quantity that convergence is judged on."""
        names, draws = self.monitored()
        return pd.DataFrame({"quantity": names, **diagnose(draws)._asdict()})

    def table(self, name: str, **options: Any) -> pd.DataFrame:
        """A table by name."""
        if name not in self.table_names() and not (options and hasattr(self, name)):
            raise unknown("table", name, self.table_names())
        return getattr(self, name)(**options)

    def tables(self, **options: Any) -> dict[str, pd.DataFrame]:
        """Every table in `table_names`. Each takes those of `options` that apply to it."""
        takes = {name: signature(getattr(self, name)).parameters for name in self.table_names()}
        known = sorted({option for each in takes.values() for option in each})
        for option in options:
            if option not in known:
                raise unknown("option", option, known, "this fit's tables")
        return {
            name: self.table(name, **{k: v for k, v in options.items() if k in taken})
            for name, taken in takes.items()
        }

    def verdict(self) -> str:
        """Whether the fit can be trusted, in a sentence or two."""
        run, worst = self.run, self.convergence
        figures = (
            f"{run.chains} chains of {run.draws} draws{', interrupted' * run.interrupted}; largest "
            f"R-hat {worst.r_hat:.3f}, smallest bulk ESS {worst.ess_bulk:.0f} and tail ESS "
            f"{worst.ess_tail:.0f}; seed {run.seed}"
        )
        if self.converged:
            return f"Converged ({figures})."
        return (
            f"NOT CONVERGED ({figures}). R-hat must be at most {MAX_R_HAT} and ESS at least "
            f"{MIN_ESS}, so do not report these estimates. Take more draws, or simplify the model."
        )

    def participants(self) -> str:
        counts = self.facts["exclusions"]
        reasons = "; ".join(f"{reason}: {count}" for reason, count in counts.items())
        left_out = f"{sum(counts.values())} left out ({reasons})" if counts else "none left out"
        return f"{self.n_subjects} subjects analysed; {left_out}."

    def heading(self) -> str:
        return "\n".join([self.title, self.verdict(), self.participants(), *self.description()])

    def summary(self, **options: Any) -> str:
        """The findings and the leading table, as text. `options` go to that table."""
        leading = self.table(self.table_names()[0], **options)
        return "\n\n".join([self.heading(), as_text(leading), "\n".join(self.findings())])

    def __repr__(self) -> str:
        return self.summary()

    def to_datatree(self) -> "xarray.DataTree":
        """The posterior as ArviZ reads it."""
        import xarray

        posterior = xarray.Dataset(self.labelled_draws())
        posterior = posterior.assign_coords(
            {d: range(posterior.sizes[d]) for d in ("chain", "draw")}
        )
        return xarray.DataTree.from_dict({"posterior": posterior})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `lifecourse.load` opens."""
        record = {
            "model": type(self.model).__name__,
            "options": asdict(self.model),
            "facts": self.facts,
            "run": asdict(self.run),
            "convergence": asdict(self.convergence),
            "version": self.version,
        }
        storage.write(path, record, self.draws, self.DIMENSIONS)

    @classmethod
    def restore(cls, model: Any, record: dict[str, Any], draws: dict[str, Floats]) -> Self:
        run, convergence = Run(**record["run"]), Convergence(**record["convergence"])
        return cls(model, record["facts"], draws, run, convergence, record["version"])
