"""The model's description. Importing this module is quick, so that `--help` is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from lifecourse.model import Declaration, MixtureModel, SampledModel
from lifecourse.options import option

if TYPE_CHECKING:
    from lifecourse.methods.bkmr.result import KernelFit  # noqa: F401


@dataclass(frozen=True)
class BKMR(MixtureModel["KernelFit"], SampledModel["KernelFit"]):
    """Bayesian kernel machine regression: a smooth surface over the exposures that matter."""

    DECLARED: ClassVar = Declaration(
        command="bkmr", main_table="exposure_effects", result="result.KernelFit", takes="either"
    )
    PUBLISHED: ClassVar = {"prior": "published", "members": "one"}

    groups: Mapping[str, Sequence[str]] = option(
        {}, "named groups of exposures, which are selected as wholes and then by member"
    )
    members: str = option(
        "any",
        "how many members of a selected group, or times of an exposure, may have an effect",
        words=("any", "one"),
    )
    prior: str = option(
        "log-normal",
        "on the kernel's scales and amplitude, or the priors of the authors' software",
        words=("log-normal", "published"),
    )
    pivots: int | str = option(
        "auto",
        "how many subjects the surface is interpolated from; auto checks it against the exact fit",
        words=("auto",),
        least=10,
    )
