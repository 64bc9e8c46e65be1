"""Trait scores from `lifecourse latent-trait`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from lifecourse.options import option
from lifecourse.requests import BaseRequests, Plan, Reader, Tables


@dataclass(frozen=True)
class Requests(BaseRequests):
    TABLES: ClassVar = ("trait_scores",)

    trait_scores: bool = option(
        False, "also write trait_scores.csv, which has a row per visit with the subject's ID"
    )

    def plan(self, model: Any, data: Any, read: Reader) -> Plan:
        def tables(fit: Any) -> Tables:
            if self.trait_scores:
                yield "trait_scores", fit.trait_scores(data)

        return tables
