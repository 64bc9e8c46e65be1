"""What a fit says in words. It speaks of associations, never of causes."""

from typing import Any

from lifecourse.methods.wqs import wording as shared
from lifecourse.methods.wqs.curves import wording as curves

findings = curves.findings


def description(fit: Any) -> list[str]:
    held = (
        f"{fit.facts['non_detects']:,} non-detects are held at their limits, so a curve is "
        "that of the greater of the exposure and its limit."
    )
    alone = "Each exposure is analysed by itself, not adjusted for the others."
    lines = [*curves.description(fit), alone, *([held] * bool(fit.facts["non_detects"]))]
    return lines + shared.several_limits(fit, "are held at it")


def methods(fit: Any) -> str:
    response = "Each exposure, standardised over the whole record,"
    return (
        f"Reverse distributed lag models were fitted ({shared.PAPER}). "
        f"{curves.inference(fit, response, 'exposures')}"
    )
