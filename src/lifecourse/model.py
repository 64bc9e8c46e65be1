"""What every model has in common. A model is a frozen description, and quick to import."""

import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from lifecourse.errors import InputError
from lifecourse.options import check_count, check_options
from lifecourse.writing import as_path

if TYPE_CHECKING:
    from lifecourse.regression.frame import Observations
    from lifecourse.results.fit import Fit
    from lifecourse.results.storage import Contents
    from lifecourse.sampling.checkpoint import Checkpoint

Result = TypeVar("Result", bound="Fit")

MAX_CHAINS, MAX_DRAWS = 64, 4_000_000
MAX_BYTES = 4_000_000_000  # of a fit's lasting arrays


@dataclass(frozen=True)
class Settings:
    """How a fit is to be run."""

    seed: int | None = None
    chains: int = 4
    draws: int | None = None
    tune: int | None = None
    cores: int | None = None
    progress: bool = True
    checkpoint: "Checkpoint | None" = None
    monitor: str | None = None  # the one table that must converge, if not all

    def __post_init__(self) -> None:
        least = {"seed": 0, "chains": 1, "draws": 1, "tune": 0, "cores": 1}
        for name, smallest in least.items():
            if getattr(self, name) is not None or name == "chains":
                check_count(name, getattr(self, name), smallest)
        if (
            self.chains > MAX_CHAINS
            or self.chains * max(self.draws or 0, self.tune or 0) > MAX_DRAWS
        ):
            raise InputError(
                f"The limit is {MAX_CHAINS} chains, and {MAX_DRAWS:,} draws in all. Ask for fewer, "
                "or leave draws out to sample until convergence."
            )

    def chosen_seed(self) -> int:
        """The seed given, or else a new one."""
        return secrets.randbelow(2**31) if self.seed is None else int(self.seed)


def available_cores() -> int:
    """Within this process's affinity and its container's quota."""
    from loky import cpu_count

    return int(cpu_count())


@dataclass(frozen=True)
class Model(ABC, Generic[Result]):
    FITS_COHORT: ClassVar[bool] = True  # or else a plain table
    MAIN_TABLE: ClassVar[str]  # whose rows are the conclusions that a job of many fits follows

    def __post_init__(self) -> None:
        check_options(self)

    @abstractmethod
    def result_type(self) -> type[Result]:
        """The class of this model's fits."""

    @classmethod
    def migrate(cls, saved: "Contents") -> "Contents":
        """A fit saved in an earlier format, in today's, such that its tables are unchanged."""
        return saved

    @abstractmethod
    def columns(self) -> list[str]:
        """The columns that the model names."""

    @abstractmethod
    def label(self) -> str:
        """What is fitted on what, for titles."""

    @abstractmethod
    def observations(self, data: Any) -> "Observations":
        """The rows of accepted data that a fit would use, and their outcomes."""

    @property
    def has_valid_tests(self) -> bool:
        """False for a published procedure that finds too much in noise."""
        return True

    def accept(self, data: Any) -> Any:
        """The cohort, or the table as a `Table`."""
        from lifecourse.regression.frame import require_cohort, require_table

        return require_cohort(data) if self.FITS_COHORT else require_table(data)

    @abstractmethod
    def fitting(self) -> Callable[[Any, Any, Settings], Result]:
        """The function that fits this model to accepted data."""

    def run(self, data: Any, settings: Settings, checkpoint: Any = None) -> Result:
        """`fit`, for callers that hold their settings together. It leaves the checkpoint."""
        from threadpoolctl import threadpool_limits

        from lifecourse.sampling.checkpoint import Checkpoint
        from lifecourse.sampling.progress import announcing_compilation

        data = self.accept(data)
        if checkpoint is not None:
            inputs = self, data, replace(settings, cores=None, progress=False)
            settings = replace(
                settings, checkpoint=Checkpoint(as_path("checkpoint", checkpoint), inputs)
            )
        fit_model = self.fitting()  # which loads the libraries whose threads are to be limited
        with threadpool_limits(1, "blas"), announcing_compilation(settings.progress):
            fit = fit_model(self, data, settings)
        fit.facts["preparation"] = list(data.notes)
        if self.FITS_COHORT:
            fit.facts["corrections"] = dict(data.corrections)
        return fit


@dataclass(frozen=True)
class SampledModel(Model[Result]):
    def fit(
        self,
        data: Any,
        *,
        seed: int | None = None,
        chains: int = 4,
        draws: int | None = None,
        tune: int | None = None,
        cores: int | None = None,
        progress: bool = True,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Result:
        """Sample the posterior: `draws` per chain, or by default until it has converged.

        A long run is saved now and then to the file `checkpoint`, and resumes from it.
        """
        fit = self.run(data, Settings(seed, chains, draws, tune, cores, progress), checkpoint)
        if checkpoint is not None and not fit.interrupted:
            as_path("checkpoint", checkpoint).unlink(missing_ok=True)
        return fit


@dataclass(frozen=True)
class ResampledModel(Model[Result]):
    def fit(
        self, data: Any, *, seed: int | None = None, cores: int | None = None, progress: bool = True
    ) -> Result:
        """Fit the model. One seed gives the same result on any number of cores."""
        return self.run(data, Settings(seed, cores=cores, progress=progress))
