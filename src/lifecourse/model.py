"""What every model has in common. A model is a frozen description, and quick to import."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeVar

from lifecourse.designs import OPTIONS, Designed
from lifecourse.errors import InputError, as_list, listed
from lifecourse.options import check_options, option, required
from lifecourse.settings import Settings
from lifecourse.writing import as_path

if TYPE_CHECKING:
    from lifecourse.data.cohort import Cohort
    from lifecourse.data.syntax import Expression
    from lifecourse.data.table import Table
    from lifecourse.regression.frame import Observations
    from lifecourse.results.fit import Fit
    from lifecourse.results.storage import Contents

Result = TypeVar("Result", bound="Fit")

SHARED = (*OPTIONS, "modifiers", "family")  # spelled alike by every model that has them


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """All that the command line, the jobs and `load` know of a model beyond its options.

    Its parts are named as "module.name" within the model's own folder, and imported on first use.
    They depend on the model and on numerical libraries; describing a model depends on neither.
    """

    command: str
    main_table: str  # whose rows are the conclusions that a job of many fits follows
    result: str  # the class of its fits, whose tables carry their figures
    fitting: str = "fitting.fit_model"  # (model, accepted data, settings) -> fit
    observations: str = "problem.observations"  # (model, accepted data) -> Observations
    requests: str = "requests.Requests"  # what its command can be asked for besides
    takes: Literal["cohort", "table", "either"] = "cohort"


@dataclass(frozen=True)
class Model(ABC, Generic[Result]):
    DECLARED: ClassVar[Declaration]
    PUBLISHED: ClassVar[dict[str, Any]] = {}  # the options that give its source's own procedure

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        """Say which parts of a design this model honours, if it is given one that it does not."""
        shared, own = SHARED, cls.__dataclass_fields__
        if lacking := [name for name in shared if name in options and name not in own]:
            honoured = listed(name for name in (*shared, "modifier") if name in own)
            raise InputError(
                f"{cls.__name__} cannot allow for {listed(lacking)}; it takes {honoured}. "
                "Choose another model."
            )
        return super().__new__(cls)

    def __post_init__(self) -> None:
        check_options(self)

    @classmethod
    def published(cls, *arguments: Any, **options: Any) -> Self:
        """The paper's own procedure. Any option given here overrides its setting."""
        return cls(*arguments, **cls.PUBLISHED | options)

    @classmethod
    def part(cls, name: str) -> Any:
        """The "module.name" in this model's own folder."""
        home = next(each for each in cls.__mro__ if "DECLARED" in vars(each)).__module__
        module, _, member = name.rpartition(".")
        return resolve_name(f"{home.rpartition('.')[0]}.{module}:{member}")

    def result_type(self) -> type[Result]:
        """The class of this model's fits."""
        return self.part(self.DECLARED.result)

    def restore(self, saved: "Contents") -> Result:
        """The fit of this model that was saved."""
        return self.result_type().restore(self, saved)

    @classmethod
    def migrate(cls, saved: "Contents") -> "Contents":
        """A fit saved in an earlier format, in today's, such that its tables are unchanged."""
        return saved

    @abstractmethod
    def columns(self) -> list[str]:
        """The columns that the model names."""

    def right_sides(self) -> "list[Expression]":
        """The formulas of its covariates. A modifier, or a hazard's stratum, counts as one."""
        from lifecourse.data.formula import split_formula
        from lifecourse.data.syntax import parse

        options = vars(self)
        formula = split_formula(getattr(self, "plain_formula", options["formula"]))
        modifiers = as_list(options.get("modifiers") or options.get("modifier") or ())
        strata = [f"factor(`{name}`)" for each in formula.strata for name in each.columns]
        return [formula.covariates, *map(parse, [*strata, *(f"`{name}`" for name in modifiers)])]

    def covariates(self) -> list[str]:
        """The columns whose gaps can be imputed."""
        return list(dict.fromkeys(name for each in self.right_sides() for name in each.columns))

    def label(self) -> str:
        """What is fitted on what, for titles."""
        return vars(self)["formula"]

    def observations(self, data: "Cohort | Table") -> "Observations":
        """The rows of accepted data that a fit would use, and their outcomes."""
        return self.part(self.DECLARED.observations)(self, data)

    @property
    def has_valid_tests(self) -> bool:
        """False for a published procedure that finds too much in noise."""
        return True

    def accept(self, data: object) -> Any:
        """The cohort, or the table as a `Table`."""
        from lifecourse.data.accepting import require_cohort, require_table
        from lifecourse.data.cohort import Cohort

        takes = self.DECLARED.takes
        cohort = takes == "cohort" or (takes == "either" and isinstance(data, Cohort))
        return require_cohort(data) if cohort else require_table(data)

    def run(
        self, data: Any, settings: Settings, checkpoint: str | os.PathLike[str] | None = None
    ) -> Result:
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
        # First, so that the libraries whose threads are to be limited have been loaded.
        fit_model = self.part(self.DECLARED.fitting)
        with threadpool_limits(1, "blas"), announcing_compilation(settings.progress):
            fit = fit_model(self, data, settings)
        return fit.prepared_as(data)


@dataclass(frozen=True)
class SampledModel(Model[Result]):
    def fit(
        self,
        data: object,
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
        self,
        data: object,
        *,
        seed: int | None = None,
        cores: int | None = None,
        progress: bool = True,
    ) -> Result:
        """Fit the model. One seed gives the same result on any number of cores."""
        return self.run(data, Settings(seed, cores=cores, progress=progress))


@dataclass(frozen=True)
class MixtureModel(Model[Result], Designed):
    """A regression on several exposures, in a table or a cohort."""

    formula: str = required("outcome and covariates, such as 'y ~ sex + age'")
    exposures: Sequence[str] = option(
        (), "a table's columns, or some of a cohort's exposures", positional=True
    )
    family: str = option(
        "auto",
        "the outcome's distribution; auto follows Surv(...) or offset(...), and is otherwise "
        "binary for two values and gaussian for more",
        words=("auto", "gaussian", "binary", "count", "survival"),
    )
    modifiers: Sequence[str] = option((), "covariates that may change the exposures' effects")

    def columns(self) -> list[str]:
        from lifecourse.data.formula import formula_columns

        return formula_columns(self.formula, *self.exposures, *self.design_columns())


@dataclass(frozen=True)
class MixtureRegression(MixtureModel[Result], ResampledModel[Result]):
    """One that is fitted by maximum likelihood."""

    STRATIFIES_HAZARDS: ClassVar = True

    robust: bool = option(False, "give sandwich standard errors, as a design always does")

    @property
    def errors(self) -> Literal["model", "sandwich", "jackknife"]:
        """The kind of standard errors, if there is no design."""
        return "sandwich" if self.robust else "model"
