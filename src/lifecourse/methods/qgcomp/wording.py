"""The findings and the methods paragraph."""

from typing import TYPE_CHECKING

import pandas as pd

from lifecourse.results.estimates import excludes
from lifecourse.results.wording import in_words, interval

if TYPE_CHECKING:
    from lifecourse.methods.qgcomp.result import GComputationFit

MAX_NAMED = 5
REFERENCES = {
    "Keil et al. 2020": "Keil AP, Buckley JP, O'Brien KM, Ferguson KK, Zhao S, White AJ. A "
    "quantile-based g-computation approach to addressing the effects of exposure mixtures. "
    "Environmental Health Perspectives 2020;128:047004.",
}


def description(fit: "GComputationFit") -> list[str]:
    return [*fit.shared_lines(), *_scoring(fit)]


def findings(fit: "GComputationFit") -> list[str]:
    scale, effects = fit.effect_scale, fit.mixture_effect()
    if fit.model.degree == 1:
        first = next(effects.itertuples())
        lines = [
            f"Raising every exposure by one quantile is associated with {scale.effect(first)}."
        ]
    else:
        whole = next(fit.interquartile_effects().itertuples())
        bent = effects["p_value"][1:].min() * (len(effects) - 1) <= 0.05
        lines = [
            "Raising every exposure from its 25th to its 75th percentile is associated with "
            f"{scale.effect(whole)}. The curve {'is not straight' if bent else 'may be straight'}."
        ]
    if "risks" in fit.table_names() and fit.model.degree == 1:
        _, ratio, difference = fit.risks().itertuples()
        lines.append(
            f"Averaged over the subjects, the risk ratio is {interval(ratio)}, and the risk "
            f"difference {interval(difference)}."
        )
    weights = fit.weights()
    clear = weights[excludes(weights)].sort_values("estimate", key=abs, ascending=False)
    for direction, part in clear.groupby("direction", sort=False):
        names = part["exposure"] + (
            " at time " + part["time"].astype(str) if "time" in part else ""
        )
        shares = [f"{name} ({abs(w):.0%})" for name, w in zip(names, part["estimate"], strict=True)]
        lines.append(
            f"Of the {direction} effects, clear shares go to {in_words(shares, MAX_NAMED)}."
        )
    if clear.empty:
        lines.append("No exposure's own direction is clear, so the weights may be noise.")
    if fit.model.modifiers:
        lines += fit.subgroup_findings()
    return lines


def by_subgroup(fit: "GComputationFit", rows: pd.DataFrame) -> str:
    scale = fit.effect_scale
    sizes = [
        f"{'unknown' if pd.isna(row.estimate) else scale.size(row)} where {row.modifier} is "
        f"{row.level}"
        for row in rows.itertuples()
    ]
    return f"The {scale.kind} per quantile of every exposure is {in_words(sizes)}."


def model_methods(fit: "GComputationFit") -> str:
    degree = fit.model.degree
    terms = f"polynomials of degree {degree} in " * (degree > 1) + "the exposures' scores"
    lines = ["We used quantile g-computation (Keil et al. 2020).", *_scoring(fit)]
    lines += fit.regression_methods(terms)
    lines.append("The mixture's effect is the sum of the exposures' coefficients.")
    if fit.facts["family"] != "survival":
        lines.append(
            "Marginal estimates average the subjects' predictions with every score set alike, and "
            "have standard errors from their influence functions, with the cut points held fixed."
        )
    return " ".join(lines)


def _scoring(fit: "GComputationFit") -> list[str]:
    when = " at each time" * (fit.cells[0].time is not None)
    lines = [f"Each exposure was scored into {fit.model.quantiles} quantiles{when}."]
    if fit.facts["non_detects"]:
        lines.append("Values under an exposure's highest detection limit were ranked lowest.")
    return lines
