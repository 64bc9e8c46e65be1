"""How subjects were chosen and sampled. A model takes the groups of options that it honours."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from lifecourse.options import check_options, option


@dataclass(frozen=True)
class Subsetted:
    subset: Sequence[str] = option(
        (),
        "conditions that subjects must meet, such as 'age >= 20', applied and counted in order",
        metavar="CONDITION",
        commas=False,
    )

    def design_columns(self) -> list[str]:
        """Those of the weights, strata, PSUs and clusters."""
        named = (getattr(self, name, None) for name in GROUPINGS)
        return list(dict.fromkeys(filter(None, named)))


@dataclass(frozen=True)
class Clustered(Subsetted):
    cluster: str | None = option(
        None, "a column that groups related rows: siblings, sites or one subject's ages"
    )


@dataclass(frozen=True)
class Surveyed(Subsetted):
    case_weights: str | None = option(None, "a column of sampling weights")
    strata: str | None = option(None, "a column of the survey's strata")
    psu: str | None = option(None, "a column of its primary sampling units, within strata")


@dataclass(frozen=True)
class Designed(Surveyed, Clustered):
    """Every option of the design."""


@dataclass(frozen=True)
class StudyDesign(Designed):
    """Those options by themselves, with the defaults of any that a model lacks."""

    def __post_init__(self) -> None:
        check_options(self)

    @classmethod
    def of(cls, model: object) -> "StudyDesign":
        return cls(**{name: vars(model)[name] for name in OPTIONS if name in vars(model)})

    @property
    def surveyed(self) -> bool:
        return bool(self.case_weights or self.strata or self.psu)


OPTIONS = tuple(each.name for each in fields(StudyDesign))
GROUPINGS = ("case_weights", "strata", "psu", "cluster")
