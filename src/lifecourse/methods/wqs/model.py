"""The models' descriptions. Importing this module is quick, so that `--help` is."""

import math
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, ClassVar, TypeVar

from lifecourse.designs import Clustered
from lifecourse.errors import InputError
from lifecourse.model import Declaration, MixtureRegression, ResampledModel
from lifecourse.options import option, required

if TYPE_CHECKING:
    from lifecourse.methods.wqs.lagged.result import LaggedFit  # noqa: F401
    from lifecourse.methods.wqs.reverse.result import ReverseFit  # noqa: F401
    from lifecourse.methods.wqs.single.result import WQSFit  # noqa: F401
    from lifecourse.results.fit import Fit
    from lifecourse.results.storage import Contents

Result = TypeVar("Result", bound="Fit")

OUT_OF_BAG = "out-of-bag"
DIRECTIONS = ("positive", "negative")


@dataclass(frozen=True)
class PermutedModel(ResampledModel[Result]):
    formula: str = required("outcome and covariates, such as 'y ~ sex + age'")
    permutations: int = option(
        999, "how many times the outcome is shuffled to calibrate the test", least=19
    )

    @classmethod
    def migrate(cls, saved: "Contents") -> "Contents":
        return cls.part("migration.migrate")(saved)

    def _only_with(self, name: str, applies: bool, setting: str) -> None:
        """Refuse an option that would have no effect."""
        default = next(each.default for each in fields(self) if each.name == name)
        if not applies and getattr(self, name) != default:
            raise InputError(f"{name} has no effect without {setting}. Set that, or leave it out.")


@dataclass(frozen=True)
class IndexModel(PermutedModel[Result]):
    """A model whose index is a weighted sum of quantile scores."""

    direction: str = option(
        "both",
        "the sign of the association sought; majority is the one that most resamples favour",
        words=("both", *DIRECTIONS, "majority"),
    )
    ensemble: str = option(
        "bootstrap",
        "fit all exposures at once in each resample, or in random subsets",
        words=("bootstrap", "subsets"),
    )
    resamples: int = option(100, "the number of bootstrap resamples of subjects", least=20)
    subset_size: int | str = option(
        "auto",
        "the most exposures in a subset; auto is the square root of their number",
        words=("auto",),
        least=2,
    )
    averaging: str = option(
        "t2",
        "how much a resample's weights count: by its t squared, by the size of its t, or equally",
        words=("t2", "t", "equal"),
    )
    opposites: str = option(
        "adjust",
        "whether each direction is adjusted for the exposures that clearly act in the other",
        words=("adjust", "ignore"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._only_with("subset_size", self.ensemble == "subsets", "ensemble='subsets'")

    @property
    def sought(self) -> list[int]:
        """The places in DIRECTIONS of those that could be reported."""
        return [DIRECTIONS.index(self.direction)] if self.direction in DIRECTIONS else [0, 1]


@dataclass(frozen=True)
class CurveModel(PermutedModel[Result], Clustered):
    """A model of exposures over time, regressed on the outcome."""

    inference: str = option(
        "permutation",
        "a kernel smooth with a permutation band, or the paper's spline with a random intercept "
        "and Holm's intervals, whose error rate is not controlled",
        words=("permutation", "mixed-model"),
    )
    bandwidth: float | str = option(
        "auto",
        "the SD of the kernel that pools neighbouring times, in their units; auto is 1/16 of "
        "their range",
        words=("auto",),
        within=(0, math.inf),
    )
    splines: int = option(6, "the size of the mixed model's spline basis", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._only_with("permutations", self.calibrated, "inference='permutation'")
        if self.cluster and not self.calibrated:
            raise InputError(
                "The published mixed model has no clusters. Use inference='permutation', the "
                "default, with cluster."
            )
        self._only_with("splines", not self.calibrated, "inference='mixed-model'")

    @property
    def calibrated(self) -> bool:
        return self.inference == "permutation"

    @property
    def has_valid_tests(self) -> bool:
        return self.calibrated

    def columns(self) -> list[str]:
        from lifecourse.data.formula import formula_columns

        return formula_columns(self.formula, *self.design_columns())


@dataclass(frozen=True)
class WQS(IndexModel["WQSFit"], MixtureRegression["WQSFit"]):
    """Weighted quantile sum regression, for a mixture of exposures measured once."""

    DECLARED: ClassVar = Declaration(
        command="wqs",
        main_table="mixture_effect",
        result="single.result.WQSFit",
        fitting="single.fitting.fit_model",
        observations="single.problem.observations",
        takes="either",
    )
    PUBLISHED: ClassVar = {"direction": "positive", "holdout": 0.6, "opposites": "ignore"}

    quantiles: int = option(4, "how many quantiles each exposure is scored into", least=2)
    holdout: float | str = option(
        OUT_OF_BAG,
        "test each subject with the resamples that left it out, or hold out this share of "
        "subjects; with 0 the error rate is not controlled",
        words=(OUT_OF_BAG,),
        within=(0, 0.95),
    )
    splits: int = option(1, "how many times the holdout is repeated", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._only_with("permutations", self.calibrated, f"holdout={OUT_OF_BAG!r}")
        self._only_with("splits", self.holdout not in (OUT_OF_BAG, 0), "a holdout such as 0.6")

    @property
    def calibrated(self) -> bool:
        return self.holdout == OUT_OF_BAG

    @property
    def has_valid_tests(self) -> bool:
        return self.holdout != 0

    def is_robust(self, family: str) -> bool:
        """Whether independent subjects get jackknife errors, in place of the model's own."""
        return self.calibrated or self.robust or bool(self.case_weights) or family == "count"


@dataclass(frozen=True)
class ReverseDLM(CurveModel["ReverseFit"]):
    """Reverse distributed lags: when each exposure, on its own, is associated with the outcome."""

    DECLARED: ClassVar = Declaration(
        command="reverse-dlm",
        main_table="curve",
        result="reverse.result.ReverseFit",
        fitting="reverse.fitting.fit_model",
        observations="curves.problem.observations",
    )
    PUBLISHED: ClassVar = {"inference": "mixed-model"}

    def __post_init__(self) -> None:
        super().__post_init__()
        self._only_with("bandwidth", self.calibrated, "inference='permutation'")


@dataclass(frozen=True)
class LaggedWQS(IndexModel["LaggedFit"], CurveModel["LaggedFit"]):
    """Lagged WQS: when a mixture is associated with the outcome, and through which exposures."""

    DECLARED: ClassVar = Declaration(
        command="lagged-wqs",
        main_table="curve",
        result="lagged.result.LaggedFit",
        fitting="lagged.fitting.fit_model",
        observations="curves.problem.observations",
    )
    PUBLISHED: ClassVar = {
        "inference": "mixed-model",
        "bandwidth": 0,
        "direction": "majority",
        "opposites": "ignore",
    }

    quantiles: int = option(10, "how many quantiles each exposure is scored into", least=2)
