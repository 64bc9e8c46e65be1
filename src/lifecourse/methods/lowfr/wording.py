"""What a fit says in words. It speaks of associations, never of causes."""

from typing import Any

from lifecourse.methods.lowfr.model import LowFR
from lifecourse.methods.lowfr.priors import Priors
from lifecourse.results.estimates import UNITS, excludes
from lifecourse.results.wording import (
    counted,
    interval,
    modification,
    on_scale,
    posterior_estimates,
    the_event,
)

PAPER = "Palmer, Herring and Dunson, arXiv:2311.16470"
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


def outcome(fit: Any, scale: str = "link") -> str:
    layout = fit.posterior.layout
    measure = "log odds" if scale == "link" else scale.replace("_", " ")
    return on_scale(layout.outcome, layout.event, measure)


def about(
    fit: Any,
    what: str,
    per: str,
    scale: str = "link",
    differences: bool = False,
    levels: bool = False,
) -> str:
    """A table's caption, which says the units."""
    if levels:
        unit = (
            "levels are exposures' values"
            if per == "value"
            else f"levels in {UNITS[per]}s from {_origin(fit)}"
        )
    else:
        unit = f"per {UNITS.get(per, per)} of exposure"
    return f"{what}{', level against reference' * differences}: {outcome(fit, scale)}, {unit}"


def description(fit: Any) -> list[str]:
    layout, facts = fit.posterior.layout, fit.facts
    names = [f"log {name}" if name in layout.logged else name for name in layout.exposures]
    lines = [f"Exposures: {', '.join(names)}.", f"Times: {', '.join(map(str, layout.times))}."]
    lines += the_event(layout.outcome, layout.event, f"{facts['events']} subjects")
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
        lines.append(f"Effects are smooth over time ({splines} splines).")
    if isinstance(fit.model, LowFR):
        line = f"The exposures share {counted(fit.factors, 'factor')}."
        if "gate" in fit.draws:
            line += f" Probability of effects that bypass them: {fit.draws['gate'].mean():.2f}."
        lines.append(line)
    return lines


def findings(fit: Any, *, per: str = "sd", levels: Any = (-1, 1), level: float = 0.95) -> list[str]:
    cumulative, name = fit.cumulative_effects(per=per, level=level), outcome(fit)
    joint = fit.contrast(levels=levels, per=per, level=level)
    found = cumulative[excludes(cumulative)]
    lines = [
        f"One {UNITS[per]} more {row.exposure} at every time is associated with a difference in "
        f"{name} of {interval(row, level)}."
        for row in found.itertuples()
    ]
    if rest := len(cumulative) - len(found):
        others = f"the other {rest} exposures" if rest > 1 else "the other exposure"
        which = others if lines else "every exposure"
        lines.append(f"For {which}, the interval of the cumulative association includes zero.")
    lines += [
        f"{row.exposures} rising together from {levels[0]:+g} to {levels[1]:+g} {UNITS[per]} at "
        f"every time: a difference in {name} of {interval(row, level)}."
        for row in joint.itertuples()
    ]
    if fit.model.modifiers:
        lines += modification(fit.modifier_differences(per=per, level=level), fit.model.modifiers)
    return lines


def methods(fit: Any) -> str:
    model, layout, priors = fit.model, fit.posterior.layout, Priors()
    errors = {"gaussian": "normal errors", "student": "Student-t errors", "binary": "a logit link"}
    shape = "quadratic" if model.interaction_rank else "linear"
    parts = [f"The outcome was modelled as {shape} in the exposures, with {errors[layout.family]}."]
    if isinstance(model, LowFR):
        rule = {"bic": "chosen by BIC", "svd": "holding 90% of the singular values' sum"}
        kinds = " for the factors and ".join(
            CORRELATIONS[kind] for kind in fit.facts["correlations"]
        )
        target = (
            "factors"
            if model.likelihood == "latent"
            else "factors' expectation given the exposures"
        )
        parts.append(
            f"We used low-rank longitudinal factor regression (LowFR; {PAPER}) with "
            f"{counted(fit.factors, 'factor')} ({rule.get(str(model.factors), 'prespecified')}), "
            f"regressing on the {target}. Loadings had N(0, 10) priors and unique variances "
            f"inverse-gamma({'1, 1' if model.is_latent else '2.5, 0.75 v'}) priors"
            f"{'' if model.is_latent else ', v being the variance given the other exposures'}."
        )
        if len(layout.times) > 1:
            separate = " for the noise" * (len(fit.facts["correlations"]) > 1)
            parts.append(f"The correlation over time was {kinds}{separate}, with a uniform prior.")
        parts.append(EFFECT_PRIORS["low-rank"].replace("exposures", "factors"))
        if model.direct_effects:
            parts.append(
                "Exposure-specific effects, with Student-t priors, were included with prior "
                f"probability {priors.direct_probability:g}."
            )
    else:
        parts += [f"There was no factor model (see {PAPER}).", EFFECT_PRIORS[model.prior]]
    parts.append("Covariate effects had N(0, 10) priors.")
    if layout.family != "binary":
        parts.append("The residual variance had an inverse-gamma(1, 1) prior.")
    if model.standardize:
        parts.append("Priors apply to standardised data; results are in the original units.")
    parts.append(posterior_estimates(fit.version))
    parts.append(f"Effects are slopes at {_origin(fit)} of each exposure.")
    return " ".join(parts)


def _origin(fit: Any) -> str:
    return "the mean" if fit.model.standardize else "the zero"
