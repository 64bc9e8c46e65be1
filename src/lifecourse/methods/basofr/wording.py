"""What a fit says in words. It speaks of associations, never of causes."""

from itertools import groupby
from typing import TYPE_CHECKING, Any

from lifecourse.methods.basofr.kernels.sweep import Priors
from lifecourse.methods.basofr.prior import EFFECTS
from lifecourse.methods.basofr.working import FLAT_SD, LINK_SD, SMALL_RATE
from lifecourse.results.decision import SUPPORT
from lifecourse.results.estimates import check_per
from lifecourse.results.hazards import CHECKED, HAZARD_REFERENCES, hazards_warning
from lifecourse.results.wording import (
    counted,
    modification,
    one_more,
    per_unit,
    period,
    the_event,
)

if TYPE_CHECKING:
    from lifecourse.methods.basofr.result import FunctionalFit

REFERENCES = HAZARD_REFERENCES | {
    "Lazarus, Lewis, Stock and Watson 2018": "Lazarus E, Lewis DJ, Stock JH, Watson MW. HAR "
    "inference: recommendations for practice. Journal of Business and Economic Statistics "
    "2018;36:541-559.",
    "Gao and Kowal": "Gao Y, Kowal DR. Bayesian adaptive and interpretable functional regression "
    "for exposure profiles. Annals of Applied Statistics 2024;18:642-663. arXiv:2203.00784.",
    "Kowal, Matteson and Ruppert 2019": "Kowal DR, Matteson DS, Ruppert D. Dynamic shrinkage "
    "processes. Journal of the Royal Statistical Society B 2019;81:781-804.",
    "Kowal 2021": "Kowal DR. Fast, optimal, and targeted predictions using parametrized decision "
    "analysis. Journal of the American Statistical Association 2021;117:1875-1886.",
}
PRIORS = {
    "dynamic-horseshoe": "a dynamic horseshoe prior (Kowal, Matteson and Ruppert 2019)",
    "p-spline": "one inverse-gamma(0.01, 0.01) variance (a P-spline)",
    "local-p-spline": "independent inverse-gamma(0.01, 0.01) variances (a local P-spline)",
}


def outcome(fit: "FunctionalFit") -> str:
    return fit.effect_scale.measure


def about(fit: "FunctionalFit", what: str, per: str, differences: bool = False) -> str:
    """A table's caption, which says the units."""
    check_per(per)
    versus = ", level against reference" * differences
    return f"{what}{versus}: {outcome(fit)}, {per_unit(per)}"


def against(fit: "FunctionalFit", what: str, baseline: str) -> str:
    return f"{what}: {outcome(fit)}, against {baseline} exposure"


def description(fit: "FunctionalFit") -> list[str]:
    layout, facts = fit.layout, fit.facts
    names = [
        f"{'log ' * (name in layout.logged)}{name} (SD {sd:.3g})"
        for name, sd in zip(layout.exposures, layout.sd, strict=True)
    ]
    first, last = (_time(time) for time in (layout.times[0], layout.times[-1]))
    lines = [
        f"Exposures: {', '.join(names)}.",
        f"{'Lags' if layout.lagged else 'Times'}: {len(layout.times)}, from {first} to {last}.",
    ]
    lines += the_event(layout.outcome, layout.event, f"{facts['events']} subjects")
    if layout.timeline:
        lines.append(
            "Follow-up is on the exposures' clock, so each hazard depends only on exposure so far. "
            "Readings after a subject's exit or the last event were not used. If follow-up only "
            "starts after the exposures, refit with follow_up='after'."
        )
    elif facts["shorter_spans"] or layout.span_columns:
        start = layout.span_columns.get("start", f"time {first}")
        end = layout.span_columns.get("end", "the subject's last reading")
        lines.append(
            f"Each span runs from {start} to {end}, and is shorter than the record for "
            f"{counted(facts['shorter_spans'], 'subject')}."
        )
    if adjusted := [smooth.term for smooth in layout.smooths if smooth.edge is not None]:
        lines.append(f"Also adjusted, smoothly, for {' and '.join(adjusted)}.")
    if 0 < layout.cells < len(layout.times):
        lines.append(f"At this size, abrupt changes were sought at {layout.cells} of the times.")
    if count := facts["interpolated_subjects"]:
        lines.append(f"Gaps between readings were filled for {counted(count, 'subject')}.")
    return lines


def periods(fit: "FunctionalFit", found: dict[str, slice]) -> str:
    return ", ".join(f"{name} ({_run(fit.layout.times[times])})" for name, times in found.items())


def findings(fit: "FunctionalFit", *, per: str = "sd", level: float = 0.95) -> list[str]:
    windows, lines = fit.windows(per=per, level=level), []
    axis = "lag" if fit.layout.lagged else "time"
    wholes = fit.cumulative_effects(per=per, level=level).itertuples()

    def effect(row: Any, when: str) -> str:
        if blank := getattr(row, "blank", ""):
            return f"The data say nothing of more {row.exposure} {when}: {blank}."
        size = fit.effect_scale.effect(row, level)
        return f"{one_more(per, row.exposure)} {when} is associated with {size}."

    def during(row: Any) -> str:
        return period(_time(row.start), _time(row.end)).replace("time", axis)

    for whole, silence in zip(wholes, fit.silences, strict=True):
        own, where = windows[windows["exposure"] == whole.exposure], ""
        if fit.model.modifier:
            own = own[own["level"] == whole.level]
            where = f" where {whole.modifier} is {whole.level}"
        lines += [
            f"{effect(row, during(row) + where)} {_doubts(row)}" for row in own.itertuples()
        ] or [f"No window was found for {whole.exposure}{where}."]
        lines.append(effect(whole, f"at every {axis}{where}"))
        lines += [
            f"The curve of {whole.exposure}{where} is blank at {times}: {reason}."
            for reason, times in _blank_times(fit.layout.times, silence).items()
        ]
    if fit.model.modifier:
        differences = fit.modifier_differences(per=per, level=level)
        lines += modification(differences, [fit.model.modifier], fit.effect_scale.difference)
    if fit.facts["interpolated_subjects"] and fit.layout.joined:
        lines.append(
            f"Hardly any readings of {', '.join(fit.layout.joined)} are close together, so each "
            "was taken as an average of the time around it. If they are spot readings of an "
            "exposure that changes quickly, its effects are understated."
        )
    if fit.model.window_search == "path":
        lines.append(
            "The paper's step functions are never zero, so they show windows even in pure noise. "
            "Read each window with its interval."
        )
    elif len(windows) and not fit.layout.cells:
        lines.append(
            "This prior smooths an abrupt effect and is then too sure of it, so the windows' "
            "intervals may be too narrow. Refit with prior='single-effects' to allow for that."
        )
    return lines + hazards_warning(fit.facts)


def _doubts(window: Any) -> str:
    starts, ends = (
        f"at {_time(low)}" if low == high else f"between {_time(low)} and {_time(high)}"
        for low, high in (
            (window.start_lower, window.start_upper),
            (window.end_lower, window.end_upper),
        )
    )
    chance = "over 0.99" if window.probability > 0.99 else f"{window.probability:.2f}"
    real = f"; the probability that it is real is {chance}" * (window.probability >= 0)
    return f"This window starts {starts} and ends {ends}{real}."


def _blank_times(times: list[Any], silence: Any) -> dict[str, str]:
    runs: dict[str, list[str]] = {}
    for reason, run in groupby(range(len(times)), lambda at: silence.reason(slice(at, at + 1))):
        if reason:
            runs.setdefault(reason, []).append(_run([times[place] for place in run]))
    return {reason: ", ".join(each) for reason, each in runs.items()}


def _run(times: list[Any]) -> str:
    return " to ".join(dict.fromkeys(map(_time, (times[0], times[-1]))))


def _filling(fit: "FunctionalFit") -> str:
    layout = fit.layout
    if not layout.persistence:
        return "Gaps between readings were joined by straight lines."
    others = " and the other exposures" * (len(layout.exposures) > 1)
    mean = f"a regression on the covariates{others}" if layout.filling else "the mean"
    straight = f", or by straight lines for {', '.join(layout.joined)}" * bool(layout.joined)
    return (
        f"A gap was filled from {mean} at that time, and from the subject's own departures from "
        f"it, as a smooth random path plus a part with exponential autocorrelation{straight}."
    )


def methods(fit: "FunctionalFit") -> str:
    model, layout = fit.model, fit.layout
    predictive = fit.posterior.predictive
    continuous = predictive.family == "gaussian"
    link = {"gaussian": "normal errors", "binary": "a logit link"}.get(
        predictive.family, "a log link"
    )
    rule = "each reading standing for a whole step of time" if layout.overhang else "by trapezoids"
    splines = f"cubic B-splines, whose second differences had {PRIORS[model.spline_prior]}."
    parts = [
        "We used Bayesian adaptive scalar-on-function regression (BASOFR; Gao and Kowal, "
        "'Bayesian adaptive and interpretable functional regression for exposure profiles'), with "
        f"{link}. Each exposure was integrated against an effect curve over the subject's own "
        f"span, {rule}."
    ]
    if fit.facts["interpolated_subjects"]:
        parts.append(_filling(fit))
    if layout.timeline:
        parts.append(
            f"Follow-up from the first event to the last was cut into {len(layout.timeline.known)} "
            "periods, and in each that integral ran only up to the period's start."
        )
    if layout.lagged:
        parts.append(
            "The curves were over lags. Serial correlation was allowed for through the variance of "
            "the scores' slowest cosines (Lazarus, Lewis, Stock and Watson 2018)."
        )
    parts += predictive.methods() + [CHECKED] * bool(predictive.baseline)
    if predictive.clustered:
        parts.append("Each cluster had a normal random intercept, whose SD was half-normal.")
    if layout.cells:
        parts.append(
            f"In place of that paper's prior, each curve was a Gaussian process on "
            f"{layout.basis_size} cubic B-splines, of unknown scale and smoothness, plus single "
            "effects (Wang, Sarkar, Carbonetto and Stephens 2020): boxes or bumps of any position "
            f"and width, up to {EFFECTS} for each curve. As that prior shrinks brief effects, the "
            "curves' pointwise intervals are the exception to equal tails: the tail away from zero "
            "was cut, by up to half as the effect's sign became certain."
        )
    else:
        parts.append(f"Each curve had {layout.basis_size} {splines}")
    if layout.smooths:
        parts.append(f"Smooth terms ({', '.join(s.term for s in layout.smooths)}) were {splines}")
    if model.covariate_prior == "shrinkage":
        parts.append("Each linear effect had its own inverse-gamma(0.01, 0.01) variance.")
    else:
        sd = f"{FLAT_SD:g} times the outcome's" if continuous else f"{LINK_SD:g} on the link scale"
        parts.append(f"Linear effects had normal priors with an SD of {sd}.")
    if continuous:
        rate = SMALL_RATE if model.standardize else Priors().noise_rate
        parts.append(f"The residual variance was inverse-gamma(0.01, {rate:g}).")
    if model.standardize:
        parts.append(
            "Priors apply to standardised data, with exposures counted from their mean at each "
            "time; results are in the original units."
        )
    zeros = " and their simplifications, down to the zero curve" * (model.window_search == "sparse")
    supported = zeros and f", if the curve's total there has that sign with probability {SUPPORT:g}"
    parts.append(
        f"Step functions on the fused-lasso path{zeros} were acceptable if they predicted as well "
        f"as the best with probability {model.epsilon:g} or more (Kowal 2021). Windows are the "
        f"runs of one sign in the acceptable function with the fewest levels{supported}. Their "
        "edges' intervals are those of the box nearest each posterior draw of the curve."
    )
    return " ".join(parts)


def _time(time: object) -> str:
    return f"{time:.6g}" if isinstance(time, float) else str(time)
