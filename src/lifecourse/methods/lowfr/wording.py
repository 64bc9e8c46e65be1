"""What a fit says in words. It speaks of associations, never of causes."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lifecourse.methods.lowfr.model import LowFR
from lifecourse.results.estimates import UNITS, excludes
from lifecourse.results.hazards import CHECKED
from lifecourse.results.wording import (
    counted,
    modification,
    one_more,
)

if TYPE_CHECKING:
    from lifecourse.methods.lowfr.result import QuadraticFit

PAPER = "Palmer, Herring and Dunson, arXiv:2311.16470"
REFERENCES = {
    PAPER: "Palmer G, Herring AH, Dunson DB. Low-rank longitudinal factor regression. "
    "arXiv:2311.16470."
}
LINKS = {
    "gaussian": "normal errors",
    "student": "Student-t errors",
    "binary": "a logit link",
    "count": "a log link",
    "survival": "a log link for its hazard",
}
MISFIT = 0.25  # the gap in a correlation that matters
SINGLE = "Wang, Sarkar, Carbonetto and Stephens 2020"
CORRELATIONS = {
    "compound": "compound symmetric",
    "ar1": "first-order autoregressive",
    "unstructured": "unstructured",
}
EFFECT_PRIORS = {
    "low-rank": "Effects were low-rank over exposures and times (multiplicative gamma prior).",
    "correlated": "The effects of one exposure, or of one pair, were correlated over time "
    "(CorrQuadReg), with inverse-gamma(1, 1) variances and uniform correlations.",
    "horseshoe": "All effects had a horseshoe prior.",
    "normal": "All effects had independent N(0, 10) priors.",
}


def about(
    fit: "QuadraticFit",
    what: str,
    per: str,
    scale: str = "link",
    differences: bool = False,
    levels: bool = False,
) -> str:
    """A table's caption, which says the units."""
    unit = f"per {UNITS.get(per, per)} of exposure"
    if levels and per == "value":
        unit = "levels are exposures' values"
    elif levels:
        unit = f"levels in {UNITS[per]}s from {_origin(fit)}"
    measure = fit.effect_scale.measure
    if scale != "link":
        measure = f"{scale.replace('_', ' ')} of {fit.effect_scale.outcome}"
    return f"{what}{', level against reference' * differences}: {measure}, {unit}"


def description(fit: "QuadraticFit") -> list[str]:
    layout, facts = fit.posterior.layout, fit.facts
    names = [f"log {name}" if name in layout.logged else name for name in layout.exposures]
    lines = [f"Exposures: {', '.join(names)}.", f"Times: {', '.join(map(str, layout.times))}."]
    if layout.event is not None:
        lines.append(f"The event is {fit.effect_scale.outcome} ({facts['events']} subjects).")
    if facts["incomplete_subjects"]:
        lines.append(
            f"Kept, with their gaps modelled: {counted(facts['incomplete_subjects'], 'subject')} "
            f"missing {counted(facts['missing_values'], 'value')}, including "
            f"{counted(facts['missed_visits'], 'whole visit')}."
        )
    if facts["non_detects"]:
        lines.append(f"Modelled as censored: {counted(facts['non_detects'], 'non-detect')}.")
    if fit.model.cluster:
        lines.append(f"Random intercepts: {facts['clusters']} levels of {fit.model.cluster}.")
    if (splines := layout.basis.shape[1]) < len(layout.times):
        rough = ", but for a rough part of each main effect" * ("rough_slopes" in fit.draws)
        lines.append(f"Effects are smooth over time ({splines} splines){rough}.")
    if isinstance(fit.model, LowFR):
        shared = counted(fit.factors, "factor")
        lines.append(
            f"The exposures share {shared}."
            if facts.get("has_factors", True)
            else "The exposures share no factor, so each effect is one exposure's own."
        )
    return lines


def findings(
    fit: "QuadraticFit", *, per: str = "sd", levels: Sequence[float] = (-1, 1), level: float = 0.95
) -> list[str]:
    cumulative, scale = fit.cumulative_effects(per=per, level=level), fit.effect_scale
    joint = fit.contrast(levels=levels, per=per, level=level)
    found = cumulative[excludes(cumulative)]
    lines = [
        f"{row.exposures} rising together from {levels[0]:+g} to {levels[1]:+g} {UNITS[per]} at "
        f"every time: {scale.effect(row, level)}."
        + (f" This is far outside the data: {row.outside}." if getattr(row, "outside", "") else "")
        for row in joint.itertuples()
    ]
    if "credible_sets" in fit.table_names():
        lines += _sets(fit, level)
    lines += [
        f"{one_more(per, row.exposure)} at every time is associated with "
        f"{scale.effect(row, level)}."
        for row in found.itertuples()
    ]
    if rest := len(cumulative) - len(found):
        others = f"the other {rest} exposures" if rest > 1 else "the other exposure"
        none = "no effect" if scale.ratio else "zero"
        which = others if len(found) else "every exposure"
        lines.append(f"For {which}, the interval of the cumulative association includes {none}.")
    if fit.model.modifiers:
        differences = fit.modifier_differences(per=per, level=level)
        lines += modification(differences, fit.model.modifiers, scale.difference)
    return lines + _misfit(fit)


def _sets(fit: "QuadraticFit", level: float) -> list[str]:
    lines, timed = [], len(fit.posterior.layout.times) > 1
    for _, members in fit.credible_sets(level=level).groupby("set"):
        lead, (*first, last) = members.iloc[0], members["exposure"]
        when = "at all times" if lead["time"] == "all" else f"at time {lead['time']}"
        if first:
            lines.append(
                f"At least one of {', '.join(first)} and {last} has an association ({level:.0%} "
                f"credible set). The likeliest is {lead['exposure']} (probability "
                f"{lead['probability']:.2f}), with a {lead['direction']} one{f' {when}' * timed}."
            )
        else:
            lines.append(
                f"{last} alone forms a {level:.0%} credible set: it has a {lead['direction']} "
                f"association{f', most likely {when}' * timed}."
            )
    return lines or [f"No {level:.0%} credible set of exposures holds an association."]


def _misfit(fit: "QuadraticFit") -> list[str]:
    """Say so if the factor model misses a correlation by far more than chance would."""
    if "exposure_correlations" not in fit.table_names():
        return []
    facts, table = fit.facts, fit.exposure_correlations()
    if facts["non_detects"]:  # which weaken the correlations among detected values
        sd = np.sqrt(np.diag(covariance := fit.posterior.free_covariance))
        table["observed"] = (covariance / sd / sd[:, None])[np.triu_indices(sd.size, 1)]
    gaps = (table["observed"] - table["implied"]).abs().fillna(0)
    measured = 1 - facts["missing_values"] / facts["n_subjects"] / fit.posterior.layout.centre.size
    if not (missed := gaps > max(MISFIT, 5 / measured / math.sqrt(facts["n_subjects"]))).any():
        return []
    worst = table.loc[gaps.idxmax()]
    return [
        f"The exposure model fits badly: it is far from {missed.sum()} of the {len(table)} "
        f"correlations. For {worst['exposure_1']} at time {worst['time_1']} and "
        f"{worst['exposure_2']} at time {worst['time_2']} it implies {worst['implied']:.2f}, and "
        f"the data show {worst['observed']:.2f}. Do not interpret its factors. More factors or "
        "another time_correlation or noise_correlation may fit better."
    ]


def methods(fit: "QuadraticFit") -> str:
    model, layout = fit.model, fit.posterior.layout
    shape = "quadratic" if model.interaction_rank else "linear"
    parts = [f"The outcome was modelled as {shape} in the exposures, with {LINKS[layout.family]}."]
    if isinstance(model, LowFR):
        rule = {"bic": "chosen by BIC", "svd": "holding 90% of the singular values' sum"}
        kinds = [CORRELATIONS[kind] for kind in fit.facts["correlations"]]
        target = "factors" if model.is_latent else "factors' expectation given the exposures"
        parts.append(
            f"We used low-rank longitudinal factor regression (LowFR; {PAPER}) with "
            f"{counted(fit.factors, 'factor')} ({rule.get(str(model.factors), 'prespecified')}), "
            f"regressing on the {target}. Loadings had N(0, 10) priors and unique variances "
            f"inverse-gamma({'1, 1' if model.is_latent else '2.5, 0.75 v'}) priors"
            f"{'' if model.is_latent else ', v being the variance given the other exposures'}."
        )
        if len(layout.times) > 1:
            both = " for the factors and ".join(kinds) + " for the noise" * (len(kinds) > 1)
            parts.append(f"The correlation over time was {both}, with a uniform prior.")
        parts.append(EFFECT_PRIORS["low-rank"].replace("exposures", "factors"))
    else:
        parts += [f"There was no factor model (see {PAPER}).", EFFECT_PRIORS[model.prior]]
    if "single_effects" in fit.facts:
        prior = fit.facts["single_effects"]
        slots = len(prior["counts"]) - 1
        common = " or the exposures' first principal component" * bool(prior.get("common"))
        parts.append(
            "The scale of those effects was learned. Beside them, each exposure had small normal "
            f"effects under one learned scale, and up to {slots} single effects ({SINGLE}) each "
            f"chose one exposure{common}, at all times or at one."
        )
        having = {"each modifier": model.modifiers, "the interactions": model.interaction_rank}
        others = [name for name, has in having.items() if has]
        parts += [f"There were further single effects for {' and '.join(others)}."] * bool(others)
        if "diffuse" in fit.draws:
            parts.append(
                "A small product of two random combinations of the exposures allowed for "
                "interactions that the data could not tell apart."
            )
        if "rough_slopes" in fit.draws:
            parts.append(
                "Main effects gained a rough part beside their splines, from a regression of the "
                "residuals on every time, with a normal prior in proportion to the fitted slopes."
            )
        if "small_products" in fit.draws:
            some = "small_product_places" in fit.draws
            which = "the products of the pairs that interacted most" if some else "all products"
            parts.append(
                f"Each draw's residuals were then regressed on {which}, with normal priors "
                "in proportion to each pair's fitted interaction, and the result added to it."
            )
    elif "direct" in fit.draws:
        parts.append(
            "Exposure-specific effects, with Student-t priors, had prior probability one half."
        )
    parts.append("Covariate effects had N(0, 10) priors.")
    parts += fit.posterior.predictive.methods()
    if layout.family == "survival":
        parts += ["Every exposure was taken to precede the follow-up.", CHECKED]
    if model.case_weights:
        parts.append("Exposures' means, SDs and quartiles were weighted.")
    if layout.family in ("gaussian", "student"):
        parts.append("The residual variance had an inverse-gamma(1, 1) prior.")
    if model.standardize:
        parts.append("Priors apply to standardised data; results are in the original units.")
    parts.append(f"Effects are slopes at {_origin(fit)} of each exposure.")
    return " ".join(parts)


def _origin(fit: "QuadraticFit") -> str:
    return "the mean" if fit.model.standardize else "the zero"
