"""What a fit says in words. It speaks of associations, never of causes."""

from itertools import groupby
from typing import Any

from lifecourse.methods.basofr.chain import FLAT_SD, LOGISTIC_SD, SMALL_RATE
from lifecourse.methods.basofr.kernels.sweep import Priors
from lifecourse.methods.basofr.prior import CHANCE_ON, EFFECTS
from lifecourse.results.decision import SUPPORT
from lifecourse.results.estimates import UNITS, check_per
from lifecourse.results.wording import (
    counted,
    interval,
    modification,
    on_scale,
    period,
    the_event,
)

PRIORS = {
    "dynamic-horseshoe": "a dynamic horseshoe prior (Kowal, Matteson and Ruppert 2019)",
    "p-spline": "one inverse-gamma(0.01, 0.01) variance (a P-spline)",
    "local-p-spline": "independent inverse-gamma(0.01, 0.01) variances (a local P-spline)",
}


def outcome(fit: Any) -> str:
    return on_scale(fit.layout.outcome, fit.layout.event)


def about(fit: Any, what: str, per: str, differences: bool = False) -> str:
    """A table's caption, which says the units."""
    check_per(per)
    versus = ", level against reference" * differences
    return f"{what}{versus}: {outcome(fit)}, per {UNITS[per]} of exposure"


def against(fit: Any, what: str, baseline: str) -> str:
    return f"{what}: {outcome(fit)}, against {baseline} exposure"


def description(fit: Any) -> list[str]:
    layout, facts = fit.layout, fit.facts
    names = [
        f"{'log ' * (name in layout.logged)}{name} (SD {sd:.3g})"
        for name, sd in zip(layout.exposures, layout.sd, strict=True)
    ]
    first, last = (_time(time) for time in (layout.times[0], layout.times[-1]))
    lines = [
        f"Exposures: {', '.join(names)}.",
        f"Times: {len(layout.times)}, from {first} to {last}.",
    ]
    lines += the_event(layout.outcome, layout.event, f"{facts['events']} subjects")
    if facts["shorter_spans"] or layout.span_columns:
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
        lines.append(f"Readings were joined across gaps for {counted(count, 'subject')}.")
    return lines


def periods(fit: Any, found: dict[str, slice]) -> str:
    return ", ".join(f"{name} ({_run(fit.layout.times[times])})" for name, times in found.items())


def findings(fit: Any, *, per: str = "sd", level: float = 0.95) -> list[str]:
    windows, lines = fit.windows(per=per, level=level), []
    wholes = fit.cumulative_effects(per=per, level=level).itertuples()

    def effect(row: Any, when: str) -> str:
        if blank := getattr(row, "blank", ""):
            return f"The data say nothing of more {row.exposure} {when}: {blank}."
        return (
            f"One {UNITS[per]} more {row.exposure} {when} is associated with a difference in "
            f"{outcome(fit)} of {interval(row, level)}."
        )

    for whole, silence in zip(wholes, fit.silences, strict=True):
        own, where = windows[windows["exposure"] == whole.exposure], ""
        if fit.model.modifier:
            own = own[own["level"] == whole.level]
            where = f" where {whole.modifier} is {whole.level}"
        lines += [
            f"{effect(row, period(_time(row.start), _time(row.end)) + where)} {_doubts(row)}"
            for row in own.itertuples()
        ] or [f"No window was found for {whole.exposure}{where}."]
        lines.append(effect(whole, f"at every time{where}"))
        lines += [
            f"The curve of {whole.exposure}{where} is blank at {times}: {reason}."
            for reason, times in _blank_times(fit.layout.times, silence).items()
        ]
    if fit.model.modifier:
        lines += modification(fit.modifier_differences(per=per, level=level), [fit.model.modifier])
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
    return lines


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


def methods(fit: Any) -> str:
    model, layout = fit.model, fit.layout
    binary = layout.event is not None
    rule = "each reading standing for a whole step of time" if layout.overhang else "by trapezoids"
    splines = f"cubic B-splines, whose second differences had {PRIORS[model.spline_prior]}."
    parts = [
        "We used Bayesian adaptive scalar-on-function regression (BASOFR; Gao and Kowal, "
        "'Bayesian adaptive and interpretable functional regression for exposure profiles'), with "
        f"{'a logit link' if binary else 'normal errors'}. Each exposure, joined by straight lines "
        "between readings, was integrated against an effect curve over the subject's own span, "
        f"{rule}."
    ]
    if layout.cells:
        parts.append(
            f"In place of that paper's prior, each curve was a Gaussian process on "
            f"{layout.basis_size} cubic B-splines, of unknown scale and smoothness, plus single "
            "effects (Wang, Sarkar, Carbonetto and Stephens 2020): boxes or bumps of any position "
            f"and width, {EFFECTS} a curve, each present with probability {CHANCE_ON:g}."
        )
    else:
        parts.append(f"Each curve had {layout.basis_size} {splines}")
    if layout.smooths:
        parts.append(f"Smooth terms ({', '.join(s.term for s in layout.smooths)}) were {splines}")
    if model.covariate_prior == "shrinkage":
        parts.append("Each linear effect had its own inverse-gamma(0.01, 0.01) variance.")
    else:
        sd = f"{LOGISTIC_SD:g} log odds" if binary else f"{FLAT_SD:g} times the outcome's"
        parts.append(f"Linear effects had normal priors with an SD of {sd}.")
    if not binary:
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
