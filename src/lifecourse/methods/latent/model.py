"""The model's description. Importing this module is quick, so that `--help` is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from lifecourse.designs import Subsetted
from lifecourse.errors import InputError, unknown
from lifecourse.model import Declaration, SampledModel
from lifecourse.options import option

if TYPE_CHECKING:
    from lifecourse.data.syntax import Expression
    from lifecourse.methods.latent.result import LatentFit
    from lifecourse.results.storage import Contents

FORMULAS = ("latent", "direct", "subject_slopes", "cluster_slopes")
SCALE, CHANCE = (0.001, 1000.0), (1e-12, 1.0)
VARIANT_SCALE, DEPARTURE_SCALE = 0.2, 0.5


@dataclass(frozen=True)
class LatentTrait(Subsetted, SampledModel["LatentFit"]):
    """One latent trait behind continuous and binary phenotypes, over visits and in families."""

    DECLARED: ClassVar = Declaration(
        command="latent-trait",
        main_table="latent_effects",
        result="result.LatentFit",
        takes="table",
    )
    PUBLISHED: ClassVar = {"signs": "non-negative", "departures": False}

    continuous: Sequence[str] = option((), "continuous phenotypes, such as hdl or log(bili)")
    binary: Sequence[str] = option((), "binary phenotypes")
    latent: str = option("1", "covariates that act through the trait, such as 'snp + age'")
    direct: str = option("1", "covariates with their own effect on each phenotype")
    subject: str | None = option(None, "the subject's ID; without it, each row is a subject")
    cluster: str | None = option(None, "the family, or another group of subjects")
    subject_slopes: str = option("1", "covariates whose effect on the trait differs by subject")
    cluster_slopes: str = option("1", "covariates whose effect on the trait differs by cluster")
    variants: Sequence[str] = option((), "columns of allele counts, to be judged for pleiotropy")
    departures: bool = option(
        True, "let variants and latent covariates also act directly on single phenotypes"
    )
    signs: str = option(
        "anchored",
        "fix the sign of one phenotype's loading, or force all to be non-negative",
        words=("anchored", "non-negative"),
    )
    anchor: str | None = option(
        None, "the phenotype that rises with the trait (default: the first that clearly loads)"
    )
    loading_inclusion: float = option(
        0.5, "the prior probability that a loading is not zero; 1 for no selection", within=CHANCE
    )
    variant_inclusion: float | None = option(
        None,
        "the prior probability that a variant has an effect (default: 0.5, or in a scan, odds of "
        "1 to the number tested)",
        within=CHANCE,
    )
    loading_scale: float = option(1.0, "the prior SD of a loading that is not zero", within=SCALE)
    variant_scale: float = option(
        VARIANT_SCALE, "the prior SD of a variant's effect per allele, if it has one", within=SCALE
    )
    effect_scale: float = option(
        3.0, "the prior SD of intercepts and covariates' effects", within=SCALE
    )
    departure_scale: float = option(
        DEPARTURE_SCALE, "the prior SD of a covariate's departure, if it has one", within=SCALE
    )
    sd_scale: float = option(1.0, "the scale of every SD's half-t prior", within=SCALE)
    standardize: bool = option(True, "centre and scale the data inside the fit")

    def __post_init__(self) -> None:
        super().__post_init__()
        if both := [name for name in self.binary if name in self.continuous]:
            raise InputError(f"{both[0]!r} is listed as both continuous and binary. Choose one.")
        if len(self.phenotypes) < 2:
            raise InputError(
                "A latent trait needs at least two phenotypes. List them in continuous and binary."
            )
        for group in ("subject", "cluster"):
            if getattr(self, f"{group}_slopes").strip() != "1" and getattr(self, group) is None:
                raise InputError(f"{group}_slopes needs {group}, the column that holds its ID.")
        if self.subject is not None and self.subject == self.cluster:
            raise InputError(f"{self.subject!r} is both subject and cluster. Leave cluster out.")
        if self.departure_scale != DEPARTURE_SCALE and not self.departures:
            raise InputError("departure_scale has no effect without departures. Leave it out.")
        if self.anchor is not None and self.signs == "non-negative":
            raise InputError("anchor has no effect with signs='non-negative'. Leave one out.")
        if self.anchor is not None and self.anchor not in self.phenotypes:
            raise unknown("phenotype", self.anchor, self.phenotypes, "the model, to be its anchor")

    @classmethod
    def migrate(cls, saved: "Contents") -> "Contents":
        """Earlier fits had no departures, and their scans no kinship or saddlepoint."""
        saved.record["options"]["departures"] = False
        if "scan" in saved.record["facts"]:
            scan = saved.record["facts"]["scan"]
            scan["refits"] = [each | {"alone": None} for each in scan["refits"]]
            scan |= {"kinship": {"from": "saved"}, "others": []}
        return saved

    def restore(self, saved: "Contents") -> "LatentFit":
        if "scan" in saved.record["facts"]:
            return self.part("scan_result.VariantScan").restore(self, saved)
        return super().restore(saved)

    @property
    def phenotypes(self) -> list[str]:
        return [*self.continuous, *self.binary]

    def right_sides(self) -> "list[Expression]":
        from lifecourse.data.syntax import parse

        return [parse(getattr(self, name)) for name in FORMULAS]

    def label(self) -> str:
        return ", ".join(self.phenotypes)

    def columns(self) -> list[str]:
        from lifecourse.data.syntax import parse

        texts = [*self.phenotypes, *(getattr(self, name) for name in FORMULAS)]
        named = [name for text in texts for name in parse(text).columns]
        groups = filter(None, (self.subject, self.cluster))
        return list(dict.fromkeys([*named, *self.variants, *groups]))
