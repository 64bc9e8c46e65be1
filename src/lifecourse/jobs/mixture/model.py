"""The description of a mixture analysis. Importing this module is quick, so that `--help` is."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

from lifecourse.catalog import MODELS
from lifecourse.errors import InputError, check_known
from lifecourse.model import Declaration, MixtureModel, SampledModel
from lifecourse.options import option

MEMBERS = ("exposure-regression", "qgcomp", "wqs", "bkmr", "lowfr")


@dataclass(frozen=True)
class Mixture(MixtureModel[Any], SampledModel[Any]):
    """Single exposures, quantile g-computation, WQS, BKMR and LowFR, on one scale."""

    STRATIFIES_HAZARDS: ClassVar = True  # the models that cannot will say so
    DECLARED: ClassVar = Declaration(
        command="mixture",
        main_table="overall",
        result="result.MixtureAnalysis",
        observations="subjects.observations",
        requests="requests.Requests",
        takes="either",
    )

    models: Sequence[str] = option(
        (), f"some of {', '.join(MEMBERS)} (default: all that suit the data)", metavar="MODEL"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        commands = {model.__name__.lower(): command for command, model in MODELS.items()}
        chosen = [commands.get(name.lower(), name.lower()) for name in self.models]
        check_known("model", chosen, MEMBERS, "a mixture analysis")
        object.__setattr__(self, "models", tuple(dict.fromkeys(chosen)))

    def member(self, command: str, own: Any = None) -> Any:
        """That model with the shared options, or the user's `own` version of it."""
        kind = MODELS[command]
        names = {each.name for each in fields(MixtureModel)} & set(kind.__dataclass_fields__)
        shared = {name: getattr(self, name) for name in names}
        if own is None:
            return kind(**shared)
        plain = vars(kind(self.formula))
        if clashes := [k for k in sorted(names) if vars(own)[k] not in (plain[k], shared[k])]:
            raise InputError(
                f"The {kind.__name__} in models has its own {clashes[0]}, but all must share one. "
                "Give that to analyse_mixture itself."
            )
        return replace(own, **shared)
