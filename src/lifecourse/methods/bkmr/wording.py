"""What a fit says in words. It speaks of associations, never of causes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lifecourse.methods.bkmr.accuracy import MAX_EXACT
from lifecourse.methods.bkmr.kernels.density import MAX_FLOOR, SLOPE_TAIL
from lifecourse.methods.bkmr.posterior import QUARTILES
from lifecourse.methods.bkmr.priors import Choices
from lifecourse.methods.bkmr.warps import TAIL_START
from lifecourse.results.estimates import excludes
from lifecourse.results.hazards import CHECKED
from lifecourse.results.wording import counted, in_words

LIKELY = 0.75  # an inclusion probability worth naming
MAX_ERROR = 1.0  # in the log likelihood
REFERENCES = {
    "Bobb et al. 2015": "Bobb JF, Valeri L, Claus Henn B, Christiani DC, Wright RO, Mazumdar M, "
    "Godleski JJ, Coull BA. Bayesian kernel machine regression for estimating the health effects "
    "of multi-pollutant mixtures. Biostatistics 2015;16:493-508.",
    "Bobb et al. 2018": "Bobb JF, Claus Henn B, Valeri L, Coull BA. Statistical software for "
    "analyzing the health effects of multiple concurrent exposures via Bayesian kernel machine "
    "regression. Environmental Health 2018;17:67.",
}

TAILS = (
    f"Beyond {TAIL_START:g} SDs over its mean, each selected exposure also had an exponential term."
)


def place(share: float) -> str:
    return "their medians" if share == 0.5 else f"their {_ordinal(share)} percentiles"


def between(shares: Sequence[float]) -> str:
    return f"from the {_ordinal(shares[0])} to the {_ordinal(shares[1])} percentile"


def _ordinal(share: float) -> str:
    number = f"{100 * share:g}"
    endings = {} if number in ("11", "12", "13") else {"1": "st", "2": "nd", "3": "rd"}
    return number + endings.get(number[-1], "th")


def predicted(fit: Any) -> str:
    if fit.facts["family"] == "survival":
        return f"Predicted survival without {fit.effect_scale.outcome}"
    return f"Predicted {fit.facts['outcome']}"


def too_coarse(fit: Any) -> list[str]:
    if not fit.facts["pivot_error"] > MAX_ERROR:
        return []
    return [
        f"The surface is too intricate for its {fit.facts['pivots']} pivots, so inclusion "
        "probabilities are rough and its finest detail is smoothed. Set pivots higher (--pivots)."
    ]


def description(fit: Any) -> list[str]:
    layout, facts, model = fit.posterior.layout, fit.facts, fit.model
    names = [f"log {name}" if name in layout.logged else name for name in layout.exposures]
    lines = [f"Exposures: {', '.join(names)}."]
    if layout.timed:
        times = dict.fromkeys(str(cell.time) for cell in layout.cells)
        lines.append(f"Times: {', '.join(times)}. An exposure moves at all of its times at once.")
    lines += [f"Group {name}: {', '.join(members)}." for name, members in model.groups.items()]
    if facts["event"]:
        lines.append(f"The event is {fit.effect_scale.outcome} ({facts['events']} subjects).")
    if sums := facts["sums_left_out"]:
        lines.append(f"Left out, as sums of other exposures: {in_words(sums)}.")
    lines += _non_detects(facts) + _warps(layout)
    if model.cluster:
        lines.append(f"Random intercepts: {facts['clusters']} levels of {model.cluster}.")
    if tied := _tied(layout):
        lines.append(
            f"The 25th and 75th percentiles of {in_words(tied)} are equal, so the effect between "
            "them is zero whatever the data. See the dose-response curve."
        )
    return lines


def _tied(layout: Any) -> list[str]:
    moves = layout.sets()[1] @ np.diff(layout.at(QUARTILES), axis=0)[0]
    return [name for name, move in zip(layout.exposures, moves, strict=True) if not move]


def _warps(layout: Any) -> list[str]:
    if not layout.warped:
        return []
    return [
        f"The long tails of {in_words(layout.warped)} were first drawn in, by an inverse "
        "hyperbolic sine fitted to the exposure alone; effects are on the scale that was given."
    ]


def _priors(choices: Choices, published: bool) -> list[str]:
    (a, b), r, slope, roughness = choices.share, choices.r, choices.slope, choices.roughness
    share = f"The share selected had a beta({a:g}, {b:g}) prior."
    if published:
        return [
            share,
            "Each selected 1/r was uniform up to 100, and lambda exponential with mean 10.",
        ]
    if slope:
        evenness, power = choices.concentrations
        return [
            share,
            "With k selected, the sum of their r was log-normal (median {:g} k / (k + 1), SD of "
            "the log {:g}), and their parts of it Dirichlet({:g}).".format(*r, evenness),
            f"The mean variance of their slopes, to the power {power:g}, was inverse gamma (shape "
            f"{SLOPE_TAIL / power:g}). The median of its root was {slope:g} of the outcome's SD.",
            *_terms(choices),
        ]
    # Earlier fits had priors on each r and on the amplitude.
    amplitude = choices.amplitude or ()
    each = (
        "Each selected r was log-normal (median {:.2g}, SD of the log {:g}), as was the "
        "surface's SD (median {:.2g} of the outcome's, SD of the log {:g}).".format(*r, *amplitude)
    )
    shared = (
        f"One log-normal factor (median 1, SD of the log {roughness:g}) then multiplied every "
        "exposure's r, and its square root divided that SD."
    )
    return [share, each] + [shared] * bool(roughness)


def _terms(choices: Choices) -> list[str]:
    if not choices.terms:
        return []
    floor, polynomial, bends = ("{:g}, {:g}".format(*each) for each in choices.terms)
    return [
        "A quadratic kernel was added, in which every exposure, selected or not, had a small floor "
        "added to its r, and so was a Cauchy kernel for each selected exposure alone.",
        "Their sizes were log-normal (median, SD of the log): the floor's slopes' variance, "
        f"against the others' median ({floor}; at most {MAX_FLOOR:g} SDs over), the quadratic's "
        f"weight ({polynomial}) and the Cauchy kernels' ({bends}).",
    ]


def _non_detects(facts: dict[str, Any]) -> list[str]:
    # The earliest fits, which recorded no priors, took each exposure alone.
    basis = (
        "regression on the covariates and the other exposures"
        if "priors" in facts
        else "fit to that exposure"
    )
    said = (
        f"Each of {counted(facts['censored'], 'non-detect')} was given its expected value under "
        f"its limit, from a censored log-normal or normal {basis}."
    )
    return [said] * bool(facts["censored"])


def findings(fit: Any, *, level: float = 0.95) -> list[str]:
    scale, move = fit.effect_scale, between(QUARTILES)
    (overall,) = fit.overall_effect(quantiles=0.75, reference=0.25, level=level).itertuples()
    lines = [
        f"All exposures rising together {move} is associated with {scale.effect(overall, level)}."
    ]
    inclusion = fit.inclusion()
    likely = inclusion[inclusion["probability"] >= LIKELY].sort_values(
        "probability", ascending=False
    )
    if named := [f"{row.exposure} ({row.probability:.2f})" for row in likely.itertuples()]:
        lines.append(f"Likely to matter, by inclusion probability: {in_words(named)}.")
    else:
        lines.append(f"No exposure's inclusion probability reaches {LIKELY}.")
    if fit.model.groups:
        groups = inclusion.drop_duplicates("group").query("group in @fit.model.groups.keys()")
        named = [f"{row.group} ({row.group_probability:.2f})" for row in groups.itertuples()]
        lines.append(f"The groups' inclusion probabilities: {in_words(named)}.")
    each = fit.exposure_effects(others_at=0.5, level=level)
    clear = each[excludes(each)]
    lines += [
        f"With the others at their medians, {row.exposure} rising {move} is associated with "
        f"{scale.effect(row, level)}."
        for row in clear.itertuples()
    ]
    if rest := len(each) - len(clear):
        which = f"the other {counted(rest, 'exposure')}" if len(clear) else "every exposure"
        lines.append(f"For {which.replace(' 1 ', ' ')}, that interval includes no association.")
    if len(each) > 1:
        lines += _interactions(fit, level)
    return lines + (_modification(fit, level) if fit.model.modifiers else [])


def _interactions(fit: Any, level: float) -> list[str]:
    table = fit.interactions(level=level)
    return [
        f"The association of {row.exposure} differs by {fit.effect_scale.difference(row, level)} "
        "with the others at their 75th percentiles, against their 25th."
        for row in table[excludes(table)].itertuples()
    ] or ["No exposure's association clearly depends on the others."]


def _modification(fit: Any, level: float) -> list[str]:
    table = fit.modifier_differences(level=level)
    return [
        f"The association of {row.exposure}{' exposures together' * (row.exposure == 'all')} "
        f"differs by {fit.effect_scale.difference(row, level)} between {row.modifier} {row.level} "
        f"and {row.reference}."
        for row in table[excludes(table)].itertuples()
    ] or [f"No association differs clearly by {' or '.join(fit.model.modifiers)}."]


def model_methods(fit: Any) -> str:
    model, facts, layout = fit.model, fit.facts, fit.posterior.layout
    sentences = [
        "We used Bayesian kernel machine regression (Bobb et al. 2015; Bobb et al. 2018), with a "
        "Gaussian kernel over the standardised exposures"
        + " and modifiers" * bool(model.modifiers)
        + ", and a logit link" * (facts["family"] == "binary")
        + "."
    ]
    sentences += _warps(layout) + [TAILS] * layout.tailed
    if model.groups or layout.timed:
        members = "exactly one" if model.members == "one" else "any number"
        sentences.append(
            f"Groups were selected first, and then {members} of each one's members"
            + "; an exposure's times were in one group" * layout.timed
            + "."
        )
    sentences += _priors(fit.posterior.priors, model.prior == "published")
    sentences += [CHECKED] * bool(facts["proportionality"])
    if model.cluster:
        sentences.append("Each cluster had a normal random intercept.")
    if facts["pivots"] < fit.n_subjects:
        against = "exact fit" if fit.n_subjects <= MAX_EXACT else "fit with more"
        sentences.append(
            f"The surface was interpolated from {facts['pivots']} pivots; against the {against}, "
            f"the log likelihood's error had a robust SD of {facts['pivot_error']:.2f}."
        )
    return " ".join([*sentences, *_non_detects(facts), *fit.posterior.predictive.methods()])
