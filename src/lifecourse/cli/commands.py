"""The commands: each one's groups of options, and the function that runs it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from lifecourse.catalog import MODELS, LatentTrait
from lifecourse.cli.sources import Arrangement, Description, Files, Preparation, TableOne
from lifecourse.jobs.mixture.model import Mixture
from lifecourse.model import SampledModel
from lifecourse.options import option, required
from lifecourse.requests import BaseRequests

COHORT = (Files, Arrangement, Preparation)
SAMPLING = ("chains", "draws", "tune")


@dataclass(frozen=True)
class Start:
    published: bool = option(False, "start from the paper's own settings")


@dataclass(frozen=True)
class Imputing:
    HEADING: ClassVar = "missing covariates"

    impute: bool | int | str = option(
        None,
        "impute them so many times (20 if no number is given) and pool the fits; or the column "
        "that numbers your own stacked imputations, such as .imp",
        metavar="N|COLUMN",
    )
    auxiliary: Sequence[str] = option((), "more columns to impute from", needs="impute")


@dataclass(frozen=True)
class Results:
    out: Path = option(None, "where they are written", metavar="FOLDER")
    docx: bool = option(False, "write the report for Word too")


@dataclass(frozen=True)
class Running:
    seed: int | None = option(None, "makes the results repeatable; the output gives the one used")
    chains: int | None = option(None, "default: 4")
    draws: int | None = option(None, "per chain (default: until converged)")
    tune: int | None = option(None, "warm-up draws per chain")
    cores: int | None = option(None, "default: all")
    client: str | None = option(None, "a Dask scheduler to run on instead", metavar="ADDRESS")
    progress: bool = option(True, "show progress")


@dataclass(frozen=True)
class Folds:
    folds: int | None = option(None, "default: 10")
    fold_by: str | None = option(None, "keep each level of this in one fold", metavar="COLUMN")


@dataclass(frozen=True)
class Comparison(Folds):
    results: Sequence[Path] = required("of each fit", metavar="FOLDER")
    method: str = option("auto", "auto is loo if it applies", words=("auto", "loo", "cv"))


@dataclass(frozen=True)
class Outcomes:
    outcomes: Sequence[str] = required(
        "columns, or patterns such as 'met_*'; each replaces the formula's outcome"
    )
    fdr: float = option(0.05, "the false discovery rate")


@dataclass(frozen=True)
class Variants:
    genotypes: Path = required(
        "a PLINK .bed file, or a table with a row per subject and a column per variant"
    )
    genotype_id: str | None = option(
        None, "the table's IDs (default: named like --subject)", metavar="COLUMN"
    )
    variant_map: Path | None = option(
        None, "the table's variants, with their chromosomes and positions"
    )
    kinship: Path | None = option(
        None, "a pedigree or a matrix (default: estimated from the genotypes)"
    )
    no_kinship: bool = option(False, "let only the clusters stand for relatedness")
    top: int = option(5, "how many hits to refit")


@dataclass(frozen=True)
class Grid:
    vary: Sequence[Sequence[str]] = required(
        "a flag's name and its choices, as in --vary log yes no; none leaves the flag out",
        metavar="FLAG CHOICE",
    )
    table: str | None = option(None, "the table to follow (default: the model's main one)")


@dataclass(frozen=True)
class Study:
    generator: str | None = option(
        None, "one of lifecourse.simulate, in place of a file", metavar="NAME"
    )
    effects: Mapping[str, float | str] = option(
        {}, "with a file of your own exposures, the true effects per SD", metavar="EXPOSURE=X"
    )
    set: Mapping[str, str] = option(
        {}, "the generator's options: subjects=500", metavar="NAME=VALUE"
    )
    replicates: int = option(100, "how many data sets")


@dataclass(frozen=True)
class Command:
    """With a `model`, it takes that model's options, and those for the data that it needs."""

    run: str  # "module:function" in this package, which takes the `Analysis`
    out: str
    own: type = BaseRequests
    model: Any = None
    reads: tuple[Any, ...] = ()
    requires: tuple[str, ...] = ()  # besides the options that have no default
    omits: tuple[str, ...] = ()

    def groups(self) -> list[tuple[str, type]]:
        """Each group of options, with its heading."""
        shared = [(each.HEADING, each) for each in self.reads]
        model = [("model", self.model), ("model", Start)] if self.model else []
        return [*shared, *model, ("results", Results), ("results", self.own), ("fitting", Running)]

    def options(self) -> dict[str, Any]:
        """Each option's field. Groups that name the same option share its value."""
        every = (each for _, group in self.groups() for each in fields(group))
        return {each.name: each for each in every if each.name not in self.omits}


def for_model(run: str, out: str, own: type | None, model: Any, needs_data: bool = True) -> Command:
    """A job, or with no options of its `own`, the model's one fit and its requests."""
    cohort = model.DECLARED.takes != "table"
    requires = ("data", "exposures") if cohort else ("data",)
    omits = SAMPLING * (not issubclass(model, SampledModel)) + ("published",) * (model is Mixture)
    reads = (COHORT if cohort else (Files,)) + (Imputing, TableOne) * (own is None)
    own = own or model.part(model.DECLARED.requests)
    return Command(run, out, own, model, reads, requires * needs_data, omits)


Maker = Callable[[], Command]  # on use, because all commands together have thousands of flags
Menu = Mapping[str, tuple[str, "Maker | Menu"]]  # each next word, what it is for, and what follows


def _each_model(
    run: str, out: str, own: type | None, having: str = "", needs_data: bool = True
) -> Menu:
    return {
        name: (model.__doc__.split("\n")[0], partial(for_model, run, out, own, model, needs_data))
        for name, model in MODELS.items()
        if not having or having in model.__dataclass_fields__
    }


COMMANDS: Menu = {
    "demo": (
        "Take an invented cohort from raw files to a manuscript, beside the truth.",
        partial(Command, "demo:run", "lifecourse-demo", omits=("client", "docx")),
    ),
    "describe": (
        "Show Table 1, gaps, detection, correlations and a first command to run.",
        partial(
            Command,
            "analyse:describe",
            "description",
            Description,
            reads=COHORT,
            requires=("data",),
            omits=tuple(Running.__dataclass_fields__),
        ),
    ),
    **_each_model("analyse:run", "results", None),
    "mixture": (
        Mixture.__doc__ or "",
        partial(for_model, "analyse:mixture", "results", None, Mixture),
    ),
    "cross-validate": (
        "Predict each fold of subjects from the rest.",
        _each_model("jobs:cross_validate", "cross-validation", Folds),
    ),
    "compare": (
        "Compare fits by PSIS-LOO or cross-validation.",
        partial(Command, "jobs:compare", "comparison", Comparison),
    ),
    "scan-outcomes": (
        "Fit one model to many outcomes.",
        _each_model("jobs:scan_outcomes", "outcomes", Outcomes, having="formula"),
    ),
    "scan-variants": (
        "Test every variant against a latent trait, and refit the top hits.",
        partial(for_model, "analyse:scan_variants", "results", Variants, LatentTrait),
    ),
    "sensitivity": (
        "Repeat an analysis over a grid of choices.",
        _each_model("jobs:sensitivity_grid", "sensitivity", Grid),
    ),
    "simulation-study": (
        "Measure bias, coverage and power.",
        _each_model("jobs:simulation_study", "study", Study, needs_data=False),
    ),
}
