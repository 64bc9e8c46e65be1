"""The model's description. Importing this module is quick, so that `--help` is."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from lifecourse.errors import InputError
from lifecourse.model import Declaration, MixtureRegression
from lifecourse.options import option

if TYPE_CHECKING:
    from lifecourse.methods.qgcomp.result import GComputationFit  # noqa: F401

TERMS = ("linear", "quadratic", "cubic")


@dataclass(frozen=True)
class QuantileGComputation(MixtureRegression["GComputationFit"]):
    """Quantile g-computation: the effect of raising every exposure by one quantile."""

    DECLARED: ClassVar = Declaration(
        command="qgcomp",
        main_table="mixture_effect",
        result="result.GComputationFit",
        observations="fitting.observations",
        takes="either",
    )

    quantiles: int = option(4, "how many quantiles each exposure is scored into", least=2)
    degree: int = option(1, "of the polynomial in each score, and so in the mixture", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.degree > (most := min(len(TERMS), self.quantiles - 1)):
            raise InputError(f"With {self.quantiles} quantiles, degree can be at most {most}.")

    @property
    def errors(self) -> Literal["model", "sandwich", "jackknife"]:
        """A curve is the paper's marginal model, whose errors assume no form for the outcome."""
        return "jackknife" if self.degree > 1 and not self.robust else super().errors
