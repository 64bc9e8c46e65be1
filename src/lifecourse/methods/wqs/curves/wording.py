"""What a fit of curves says in words. It speaks of associations, never of causes."""

from typing import Any

from lifecourse.errors import listed
from lifecourse.methods.wqs import wording as shared
from lifecourse.results.wording import extent, period, rounded
from lifecourse.tables import info


def units(fit: Any) -> str:
    return f"{fit.UNITS} per SD ({fit.facts['outcome_sd']:.3g}) of {shared.outcome_name(fit)}"


def verdict(fit: Any) -> str:
    if fit.model.calibrated:
        verdict = (
            f"The band was calibrated on {fit.model.permutations} permutations (seed "
            f"{fit.seed}): with no association, the chance of a window is at most 5%."
        )
    else:
        verdict = (
            "The error rate is NOT controlled: the published procedure often finds windows "
            "where there are none. Use the default model for windows that can be trusted."
        )
    thin = (fit.arrays["usable"] == 0).any(axis=1)
    if times := [time for time, lost in zip(fit.facts["times"], thin, strict=True) if lost]:
        some = " for some exposures" * bool(fit.arrays["usable"][thin].any())
        verdict += (
            f" Not analysed{some}, having under {fit.facts['fewest']} subjects or almost no "
            f"variation in the outcome: time{'s' * (len(times) > 1)} {listed(times)}."
        )
    return verdict


def description(fit: Any) -> list[str]:
    times, counts = fit.facts["times"], fit.arrays["subjects"]
    lines = [
        f"Exposures {listed(fit.facts['exposures'])} at {len(times)} times from {times[0]} "
        f"to {times[-1]}, with {extent(counts)} subjects at each."
    ]
    if logged := fit.facts["logged"]:
        lines.append(f"Logs were taken of {listed(logged)}.")
    return [*lines, shared.adjustment(fit), *shared.earlier(fit)]


def findings(fit: Any, *, level: float = 0.95) -> list[str]:
    windows = fit.windows(level=level)
    if windows.empty:
        return [
            f"No window was found (smallest adjusted p = {info(windows).p_value:.2g}). That "
            "does not show that there is none: the band shows what remains possible."
        ]
    lines = [
        f"{'The mixture' if fit.KEY == 'direction' else row.exposure} has a {row.direction} "
        f"association with {fit.facts['outcome']} "
        f"{period(row.start, row.end)} (adjusted p = {row.p_value:.2g}), strongest at "
        f"{row.peak}: {rounded(row.estimate, row.sd)} ({level:.0%} band "
        f"{rounded(row.lower, row.sd)} to {rounded(row.upper, row.sd)})."
        for row in windows.itertuples()
    ]
    caution = (
        "Windows are marginal associations, not adjusted for exposure at other times. "
        "Smoothing, and exposures that persist over time, make them wider than the period "
        "that matters, so read the peak too."
    )
    return [*lines, f"Units: {units(fit)}.", caution]


def inference(fit: Any, response: str, family: str) -> str:
    if not fit.model.calibrated:
        return (
            f"{response} was regressed on the standardised outcome, with an intercept and a "
            f"slope that follow up to {fit.model.splines} splines in time, the covariates, "
            "and a random intercept per subject, by maximum likelihood. Each curve's intervals "
            "have Holm's correction over times. This does not control the rate of false "
            "windows."
        )
    return (
        f"{response} was regressed on the standardised outcome and the covariates at each "
        f"time. The slopes were smoothed by a Gaussian kernel of SD "
        f"{fit.facts['bandwidth']:.3g}, with jackknife (CR3) errors clustered by subject. "
        f"{fit.model.permutations} Freedman-Lane permutations of the whole procedure gave the "
        f"band and the p-values, from the largest t over times and {family}."
    )
