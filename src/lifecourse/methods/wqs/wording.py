"""Sentences that the three models share."""

import numpy as np
import pandas as pd

from lifecourse.designs import StudyDesign
from lifecourse.errors import listed
from lifecourse.methods.wqs.ensemble import subset_shape
from lifecourse.results.fit import Fit
from lifecourse.results.wording import counted

PAPER = "as described by Gennings et al. 2020"
REFERENCES = {
    "Gennings et al. 2020": "Gennings C, Curtin P, Bello G, Wright R, Arora M, Austin C. Lagged "
    "WQS regression for mixtures with many components. Environmental Research 2020;186:109529. "
    "doi:10.1016/j.envres.2020.109529.",
}
AVERAGING = {"t2": "by their t squared", "t": "by the size of their t", "equal": "equally"}


def outcome_name(fit: Fit) -> str:
    outcome, event = fit.facts["outcome"], fit.facts["event"]
    return f"{outcome} = {event}" if event else outcome


def scoring(fit: Fit) -> str:
    exposures = counted(len(fit.facts["exposures"]), "exposure")
    record = " over the whole record" * ("times" in fit.facts)
    return f"Each of {exposures} was scored into {fit.model.quantiles} quantiles{record}."


def non_detects(fit: Fit) -> list[str]:
    count = fit.facts["non_detects"]
    lines = [f"{count:,} non-detects rank lowest."] * bool(count)
    return lines + several_limits(fit, "share the lowest score")


def several_limits(fit: Fit, treatment: str) -> list[str]:
    return [
        f"{name} has more than one detection limit, or values below its limit. So that no batch "
        f"passes for exposure, all values under the highest limit, {limit:g}, {treatment}."
        for name, limit in fit.facts["highest_limits"].items()
    ]


def opposition(fit: Fit, directions: list[str]) -> list[str]:
    """Which exposures each index was adjusted for."""
    names, opposed = np.array(fit.facts["exposures"]), fit.arrays["opposed"]
    ever = opposed.reshape(-1, *opposed.shape[-2:]).max(axis=0) > 0
    when = " at some times" * ("times" in fit.facts)
    when += " in some splits" * (getattr(fit.model, "splits", 1) > 1)
    return [
        f"The {direction} index is adjusted{when} for what acts the other way: "
        f"{listed(names[held].tolist())}."
        for direction, held in zip(directions, ever, strict=True)
        if held.any()
    ]


def reading_weights(fit: Fit) -> str:
    caution = "Weights mean something only where the association is clear, and inert exposures get "
    if "earlier" in fit.facts:
        return f"Intervals are the spread over resamples. {caution}some too"
    return f"{caution}some too: look for an interval that is above zero"


def earlier(fit: Fit) -> list[str]:
    line = (
        "This fit was saved by an earlier version, whose intervals for weights and predictions, "
        "and bands for mixtures, are too narrow. Fit it again to correct them."
    )
    return [line] * ("earlier" in fit.facts)


def adjustment(fit: Fit) -> str:
    design = fit.facts["design"]
    if len(design["terms"]) == 1:
        return "Nothing was adjusted for."
    return f"Associations are adjusted for {design['expression']}."


def ensemble(fit: Fit) -> str:
    model = fit.model
    subsets, size = subset_shape(model, len(fit.facts["exposures"]))
    split = f", with the exposures split into {subsets} random subsets of up to {size}"
    direction = {"both": "each direction", "majority": "the direction that most resamples favoured"}
    adjusted = (
        " Each direction was adjusted for any exposures that clearly acted in the other, as found "
        "by backward elimination from a regression on all of them."
    )
    intervals = " The weights' intervals are Fieller's, from an unconstrained regression."
    return (
        f"Non-negative weights that sum to one were fitted to {model.resamples} bootstrap "
        f"resamples of {units(fit)}{split * (subsets > 1)}, in "
        f"{direction.get(model.direction, f'the {model.direction} direction')}, and averaged "
        f"{AVERAGING[model.averaging]}.{adjusted * (model.opposites == 'adjust')}"
        f"{intervals * ('earlier' not in fit.facts)}"
    )


def units(fit: Fit) -> str:
    """What is resampled whole."""
    design = StudyDesign.of(fit.model)
    unit = "PSUs" if design.psu else "clusters" if design.cluster else "subjects"
    return unit + " within strata" * bool(design.strata)


def shuffles(fit: Fit) -> str:
    """What calibrated the test."""
    if units(fit) == "subjects" and fit.facts["family"] != "survival":
        return f"{fit.model.permutations} Freedman-Lane permutations"
    whose = units(fit).split()[0]
    return f"{fit.model.permutations} random changes of sign of the {whose}' residuals"


def heaviest(weights: pd.DataFrame) -> str:
    """Name the largest of one index's weights."""
    named = [
        f"{row.exposure} ({row.estimate:.2f}, interval {row.lower:.2f} to {row.upper:.2f})"
        for row in weights.nlargest(3, "estimate").itertuples()
        if row.estimate > 0
    ]
    return f"The largest weights are those of {', '.join(named)}."
