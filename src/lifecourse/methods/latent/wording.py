"""What a fit says in words. It speaks of associations, never of causes."""

from typing import Any

from lifecourse.methods.latent import evidence
from lifecourse.methods.latent.priors import CORRELATION_SHAPE, SD_FREEDOM, VARIANT_INCLUSION
from lifecourse.results.estimates import excludes
from lifecourse.results.wording import counted, interval, posterior_estimates, the_event

THROUGH_THE_TRAIT = (
    "Pleiotropy here supposes that a variant acts only through the trait. One that acts on a "
    "single phenotype can pass for it: to check, fit the variant as a direct covariate."
)
CITATION = "Xu, Craiu, Sun and Paterson, arXiv 1211.1405"


def description(fit: Any) -> list[str]:
    model, layout, facts = fit.model, fit.posterior.layout, fit.facts
    within = f" in {facts['n_clusters']} levels of {model.cluster}" if model.cluster else ""
    lines = [f"{counted(facts['n_visits'], 'visit')}{within}."]
    if lost := facts["lost_visits"]:
        reasons = "; ".join(f"{reason}: {count}" for reason, count in lost.items())
        lines[0] += f" Left out: {counted(sum(lost.values()), 'visit')} ({reasons})."
    observed = dict(zip(model.phenotypes, facts["n_observed"], strict=True))
    gaps = [
        f"{name} {facts['n_visits'] - n}" for name, n in observed.items() if n < facts["n_visits"]
    ]
    if gaps:
        lines.append(f"Missing values, whose visits are kept: {', '.join(gaps)}.")
    for (name, event), count in zip(fit.events.items(), facts["n_events"], strict=True):
        lines += the_event(name, event, f"{count} of {observed[name]} values")
    if fit.anchor is None:
        lines.append(
            "No loading may be negative, so a phenotype that runs the other way gets none."
        )
    else:
        lines.append(
            f"The anchor is {fit.anchor}: a higher trait goes with {_more(fit, fit.anchor)}."
        )
    once = [
        name for name, again in zip(model.phenotypes, layout.repeated, strict=True) if not again
    ]
    if not layout.longitudinal:
        why = "Each subject has one visit" if model.subject else "Each row is taken as one subject"
        lines.append(f"{why}, so subject effects are not identified and are left out.")
    elif once:
        lines.append(f"Measured once, so with no subject effect of their own: {', '.join(once)}.")
    if len(model.phenotypes) == 2 and not (model.cluster or layout.latent_names):
        lines.append(
            "Two phenotypes, with no cluster or latent covariate, identify only the product of "
            "their loadings. The prior decides how it is shared."
        )
    return lines


def _more(fit: Any, name: str) -> str:
    return f"more chance of {name} = {fit.events[name]}" if name in fit.events else f"higher {name}"


def cautions(fit: Any) -> list[str]:
    """Reasons to doubt that there is a trait, or which way it points."""
    lines, loadings = [], fit.loadings().set_index("phenotype")
    if (shared := evidence.shared_by_two(fit.posterior).mean()) < 0.95:
        lines.append(
            f"The probability that two or more phenotypes share a trait is only {shared:.2f}, so "
            "associations with the trait may mean little."
        )
    if (
        fit.anchor
        and loadings.loc[fit.anchor, "lower"] < 0.1 * loadings.loc[fit.anchor, "estimate"]
    ):
        lines.append(f"The anchor {fit.anchor} loads weakly, so the trait's direction is unsure.")
    return lines


def findings(fit: Any) -> list[str]:
    loadings, lines = fit.loadings(), cautions(fit)
    clear = loadings["inclusion"] >= 0.95 if "inclusion" in loadings else excludes(loadings)
    kinds = {
        "Rising with the trait": clear & (loadings["estimate"] > 0),
        "Falling as the trait rises": clear & (loadings["estimate"] < 0),
        "Not clearly related to the trait": ~clear,
    }
    if fit.anchor is None and "inclusion" not in loadings:
        kinds = {}  # no interval can then include zero
    lines += [
        f"{kind}: {', '.join(loadings['phenotype'][which])}."
        for kind, which in kinds.items()
        if which.any()
    ]
    effects = fit.latent_effects()
    lines += [
        f"One {'allele' if row.term in fit.model.variants else 'unit'} more of {row.term} is "
        f"associated with a difference in the trait of {interval(row)}."
        for row in effects[excludes(effects)].itertuples()
    ]
    if rest := list(effects["term"][~excludes(effects)]):
        lines.append(f"The interval of the association includes zero for {', '.join(rest)}.")
    if fit.model.variants:
        lines += [
            f"The probability that {row.variant} is pleiotropic is {row.pleiotropic:.2f}, from a "
            f"prior probability of association of {row.prior:g}."
            for row in fit.pleiotropy().itertuples()
        ] + [THROUGH_THE_TRAIT]
    return lines


def methods(fit: Any) -> str:
    model, layout = fit.model, fit.posterior.layout
    kinds = ["normal errors for continuous phenotypes"] * bool(model.continuous)
    kinds += ["a probit link for binary phenotypes"] * bool(model.binary)
    parts = [
        f"The phenotypes were modelled as measures of one latent trait ({CITATION}), with "
        f"{' and '.join(kinds)}. The trait's residual SD at a visit was fixed at 1."
    ]
    for level, terms in layout.levels.items():
        slopes = f" and slopes on {', '.join(terms.names[1:])}" * (len(terms.names) > 1)
        parts.append(f"The trait had random intercepts{slopes} by {getattr(model, level)}.")
    if any(layout.repeated):
        parts.append("Each repeated phenotype had its own random intercept by subject.")
    if min(fit.facts["n_observed"]) < fit.facts["n_visits"]:
        parts.append("Missing phenotypes were taken to be missing at random.")
    slab = f"{'N' if fit.anchor else 'half-N'}(0, {model.loading_scale:g}^2)"
    spike = f"zero with prior probability {1 - model.loading_inclusion:g}, and otherwise "
    sign = f", and that of {fit.anchor} was taken as positive" if fit.anchor else ""
    parts.append(f"Each loading was {spike * (model.loading_inclusion < 1)}{slab}{sign}.")
    if model.variants:
        parts.append(
            "A variant had an effect with prior probability "
            f"{model.variant_inclusion or VARIANT_INCLUSION:g}, which was then "
            f"N(0, {model.variant_scale:g}^2) per allele."
        )
    parts.append(
        f"Intercepts and covariates' effects had N(0, {model.effect_scale:g}^2) priors, and SDs "
        f"half-t priors with {SD_FREEDOM:g} degrees of freedom and scale {model.sd_scale:g}."
    )
    if any(len(terms.names) > 1 for terms in layout.levels.values()):
        origin = "means" if model.standardize else "zero"
        parts.append(
            f"Correlations had LKJ({CORRELATION_SHAPE:g}) priors, and random intercepts are at "
            f"the slopes' covariates' {origin}."
        )
    if model.standardize:
        parts.append("Priors apply to standardised data; results are in the original units.")
    return " ".join([*parts, posterior_estimates(fit.version)])
