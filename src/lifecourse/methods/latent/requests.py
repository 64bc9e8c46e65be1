"""Trait scores from `lifecourse latent-trait`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from lifecourse.options import option
from lifecourse.requests import BaseRequests, Plan, Reader, Tables

if TYPE_CHECKING:
    from lifecourse.methods.latent.model import LatentTrait
    from lifecourse.methods.latent.result import LatentFit


@dataclass(frozen=True)
class Requests(BaseRequests):
    TABLES: ClassVar = ("trait_scores",)

    trait_scores: bool = option(
        False, "also write trait_scores.csv, which has a row per visit with the subject's ID"
    )

    def plan(self, model: "LatentTrait", data: Any, read: Reader) -> Plan:
        def tables(fit: "LatentFit") -> Tables:
            if self.trait_scores:
                yield "trait_scores", fit.trait_scores(data)

        return tables
