"""More surfaces from `lifecourse bkmr`, and its tables by time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from lifecourse.errors import InputError, check_known
from lifecourse.options import option
from lifecourse.requests import BaseRequests, Plan, Reader, Tables

if TYPE_CHECKING:
    from lifecourse.methods.bkmr.model import BKMR
    from lifecourse.methods.bkmr.result import KernelFit


@dataclass(frozen=True)
class Requests(BaseRequests):
    TABLES: ClassVar = (r"surface_\d+", "effects_by_time", "inclusion_by_time")

    surface: Sequence[tuple[str, str]] = option(
        (), "a surface over two exposures", metavar="EXPOSURE EXPOSURE"
    )

    def plan(self, model: "BKMR", data: Any, read: Reader) -> Plan:
        known = model.exposures or getattr(data, "exposures", ())
        for pair in self.surface:
            check_known("exposure", pair, known)
            if pair[0] == pair[1]:
                raise InputError(f"--surface needs two exposures, and has {pair[0]!r} twice.")

        def tables(fit: "KernelFit") -> Tables:
            for number, pair in enumerate(self.surface, 1):
                yield f"surface_{number}", fit.surface(*pair)
            if fit.posterior.layout.timed:
                yield "inclusion_by_time", fit.inclusion(by_time=True)
                yield "effects_by_time", fit.exposure_effects(others_at=0.5, by_time=True)

        return tables
