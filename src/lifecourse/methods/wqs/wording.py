"""Sentences that the three models share."""

import pandas as pd

from lifecourse.methods.wqs.ensemble import subset_shape
from lifecourse.results.fit import Fit
from lifecourse.results.wording import counted

PAPER = "as described by Gennings et al. 2020, doi:10.1016/j.envres.2020.109529"
READING_WEIGHTS = (
    "Intervals are the spread over resamples. Weights mean something only where the association "
    "is clear, and inert exposures get some too"
)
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
    return [f"{count:,} non-detects rank below every detected value."] * bool(count)


def adjustment(fit: Fit) -> str:
    design = fit.facts["design"]
    if len(design["terms"]) == 1:
        return "Nothing was adjusted for."
    return f"Associations are adjusted for {design['expression']}."


def ensemble(fit: Fit) -> str:
    model = fit.model
    subsets, size = subset_shape(model, len(fit.facts["exposures"]))
    dealt = f", with the exposures dealt into {subsets} random subsets of up to {size}"
    direction = {"both": "each direction", "majority": "the direction that most resamples favoured"}
    return (
        f"Non-negative weights that sum to one were fitted to {model.resamples} bootstrap "
        f"resamples of subjects{dealt * (subsets > 1)}, in "
        f"{direction.get(model.direction, f'the {model.direction} direction')}, and averaged "
        f"{AVERAGING[model.averaging]}."
    )


def heaviest(weights: pd.DataFrame) -> str:
    """Name the largest of one index's weights."""
    named = [
        f"{row.exposure} ({row.estimate:.2f}, resamples {row.lower:.2f} to {row.upper:.2f})"
        for row in weights.nlargest(3, "estimate").itertuples()
    ]
    return f"The largest weights are those of {', '.join(named)}."


def software(fit: Fit) -> str:
    seed = f", with seed {fit.seed}" * (fit.seed is not None)
    return f"The software was lifecourse {fit.version}{seed}."
