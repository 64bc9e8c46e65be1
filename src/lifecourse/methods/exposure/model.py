"""The model's description. Importing this module is quick, so that `--help` is."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from lifecourse.errors import InputError
from lifecourse.model import Declaration, MixtureRegression
from lifecourse.options import option

if TYPE_CHECKING:
    from lifecourse.methods.exposure.result import ExposureFit  # noqa: F401


@dataclass(frozen=True)
class ExposureRegression(MixtureRegression["ExposureFit"]):
    """A regression for each exposure and time, or one with them all."""

    DECLARED: ClassVar = Declaration(
        command="exposure-regression",
        main_table="effects",
        result="result.ExposureFit",
        observations="fitting.observations",
        takes="either",
    )

    mutual: bool = option(False, "adjust each exposure for the others, in one regression")
    shape: str = option(
        "linear", "of each dose-response curve", words=("linear", "quantiles", "spline")
    )
    quantiles: int = option(4, "how many groups each exposure is cut into", least=2)
    knots: int = option(4, "how many knots each restricted cubic spline has", least=3)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, shape in {"quantiles": "quantiles", "knots": "spline"}.items():
            if getattr(self, name) != 4 and self.shape != shape:
                raise InputError(
                    f"{name} has no effect without shape={shape!r}. Set that, or leave it out."
                )
