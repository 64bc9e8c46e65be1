"""The models' descriptions. Importing this module is quick, so that `--help` is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from lifecourse.designs import Designed
from lifecourse.errors import InputError
from lifecourse.model import Declaration, SampledModel
from lifecourse.options import option, required

if TYPE_CHECKING:
    from lifecourse.methods.lowfr.result import QuadraticFit  # noqa: F401
    from lifecourse.results.storage import Contents

CORRELATIONS = ("compound", "ar1", "unstructured")
DIRECT = "let particular exposures have effects of their own, beside the low-rank effects"


@dataclass(frozen=True)
class QuadraticModel(Designed, SampledModel["QuadraticFit"]):
    """An outcome that is quadratic in exposures measured over time."""

    formula: str = required("outcome and covariates, such as 'y ~ sex + age'")
    family: str = option(
        "auto",
        "the outcome's distribution; auto is survival for Surv(...), count with an offset, binary "
        "for two values and otherwise gaussian",
        words=("auto", "gaussian", "student", "binary", "count", "survival"),
    )
    groups: Mapping[str, Sequence[str]] = option({}, "named groups of exposures, which may overlap")
    modifiers: Sequence[str] = option((), "covariates that may change the exposures' effects")
    main_rank: int | str = option(
        "full", "the most time patterns in the low-rank main effects", words=("full",), least=1
    )
    interaction_rank: int = option(
        1, "the most time patterns in the low-rank interactions; 0 for none at all", least=0
    )
    time_splines: int | str = option(
        "auto",
        "how many splines effects follow over time; 0 for none; auto is 6 above 8 times, "
        "with a rough part beside them",
        words=("auto",),
        least=0,
    )
    standardize: bool = option(True, "centre and scale the data inside the fit")

    def columns(self) -> list[str]:
        from lifecourse.data.formula import formula_columns

        return formula_columns(self.formula, *self.modifiers, *self.design_columns())

    @property
    def is_latent(self) -> bool:
        return getattr(self, "likelihood", None) == "latent"

    @property
    def has_single_effects(self) -> bool:
        return vars(self)["direct_effects"] and getattr(self, "prior", "low-rank") == "low-rank"

    @classmethod
    def migrate(cls, saved: "Contents") -> "Contents":
        return cls.part("migration.migrate")(saved)


@dataclass(frozen=True)
class LowFR(QuadraticModel):
    """Low-rank longitudinal factor regression, for correlated exposures at several times."""

    DECLARED: ClassVar = Declaration(
        command="lowfr", main_table="cumulative_effects", result="result.QuadraticFit"
    )
    PUBLISHED: ClassVar = {
        "likelihood": "latent",
        "factors": "svd",
        "direct_effects": False,
        "time_correlation": "compound",
        "time_splines": 0,
    }

    likelihood: str = option(
        "conditional",
        "regress on the factors' expectation given the exposures, or on the factors",
        words=("conditional", "latent"),
    )
    factors: int | str = option(
        "bic", "the number of factors, or the rule that picks it", words=("bic", "svd"), least=1
    )
    direct_effects: bool = option(True, DIRECT)
    time_correlation: str = option(
        "auto",
        "the exposures' correlation over time; auto is compound up to 3 times, then the better "
        "fitting of compound and ar1",
        words=("auto", *CORRELATIONS),
    )
    noise_correlation: str = option(
        "same",
        "a separate time correlation for the exposures' own noise",
        words=("same", *CORRELATIONS),
    )


@dataclass(frozen=True)
class QuadraticRegression(QuadraticModel):
    """Main effects and pairwise interactions of the exposures themselves, with no factor model."""

    DECLARED: ClassVar = Declaration(
        command="quadratic", main_table="cumulative_effects", result="result.QuadraticFit"
    )

    prior: str = option(
        "low-rank",
        "the prior on the effects",
        words=("low-rank", "correlated", "horseshoe", "normal"),
    )
    direct_effects: bool = option(True, DIRECT)

    def __post_init__(self) -> None:
        super().__post_init__()
        needs_low_rank = {
            "modifiers": bool(self.modifiers),
            "main_rank": self.main_rank != "full",
            "interaction_rank above 1": self.interaction_rank > 1,
            "direct_effects=False": not self.direct_effects,
        }
        given = [name for name in needs_low_rank if needs_low_rank[name]]
        if given and self.prior != "low-rank":
            raise InputError(
                f"{given[0]} cannot be combined with prior={self.prior!r}. Use prior='low-rank'."
            )

    @classmethod
    def published(cls, *arguments: Any, **options: Any) -> Self:
        """The paper's own model. Any option given here overrides its setting."""
        dense = options.get("prior", "low-rank") != "low-rank"  # where every effect is direct
        return cls(*arguments, **{"time_splines": 0, "direct_effects": dense} | options)
