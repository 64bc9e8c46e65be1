"""What a fit says in words. It speaks of associations, never of causes."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lifecourse.errors import listed
from lifecourse.methods.wqs import wording as shared
from lifecourse.methods.wqs.single.subgroups import level_keys
from lifecourse.regression.families import FAMILIES
from lifecourse.results.hazards import CHECKED, hazards_warning
from lifecourse.results.wording import counted, in_words

if TYPE_CHECKING:
    from lifecourse.methods.wqs.single.result import WQSFit


def verdict(fit: "WQSFit") -> str:
    return " ".join([_testing(fit), *hazards_warning(fit.facts)])


def _testing(fit: "WQSFit") -> str:
    model = fit.model
    if model.calibrated:
        return (
            "Each subject was scored only by resamples that left it out, and the test was "
            f"calibrated on {shared.shuffles(fit)} (seed {fit.seed})."
        )
    if not model.holdout:
        return (
            "The error rate is NOT controlled: the weights were fitted and tested on the same "
            "subjects, so the effect is overstated and its p-value too small. Use "
            f"holdout='out-of-bag' for a valid test (seed {fit.seed})."
        )
    return (
        f"The index was tested on {model.holdout:.0%} of subjects, held out from the fitting "
        f"of its weights, in {counted(model.splits, 'split')} (seed {fit.seed})."
    )


def description(fit: "WQSFit") -> list[str]:
    lines = [
        *fit.shared_lines(),
        shared.scoring(fit),
        *shared.non_detects(fit),
        shared.adjustment(fit),
    ]
    lines += shared.opposition(fit, fit.directions) + _separation(fit)
    if fit.model.case_weights:
        lines.append(f"Subjects count by the sampling weights in {fit.model.case_weights}.")
    if shared.units(fit) != "subjects":
        lines.append(f"Resamples are of {shared.units(fit)}, and errors are {_errors(fit)}.")
    if fit.model.modifiers:
        levels = level_keys(fit._modifiers).assign(n=fit.facts["subgroup_sizes"]).itertuples()
        sizes = in_words([f"{row.modifier} {row.level} ({row.n} subjects)" for row in levels])
        lines.append(f"Each subgroup has weights of its own: {sizes}.")
    for direction, effects in zip(fit.directions, fit.arrays["effects"], strict=True):
        if 0 < (lost := np.isnan(effects[:, 0]).sum()) < len(effects):
            lines.append(f"{lost} of {len(effects)} splits gave no {direction} index to test.")
    if "missed" in fit.arrays and "earlier" not in fit.facts:
        lines.append(
            "These subjects cannot tell all the exposures' effects apart, so the weights have no "
            "bounds but 0 and 1."
        )
    return lines + shared.earlier(fit)


def _separation(fit: "WQSFit") -> list[str]:
    terms = fit.facts["design"]["terms"]
    if not (unbounded := fit.arrays["unbounded"]).any():
        return []
    named = [term for term, side in zip(terms, unbounded, strict=False) if side]
    named += ["the index"] * bool(unbounded[len(terms) :].any())
    return [
        f"The data bound the effect of {listed(named)} on one side only, as when a level has no "
        "events (separation). The estimates have Firth's penalty."
    ]


def findings(fit: "WQSFit", *, level: float = 0.95) -> list[str]:
    lines, weights = [], fit.weights(level=level)
    for row in fit.mixture_effect(level=level).itertuples():
        if np.isnan(row.estimate):
            lines.append(f"The resamples gave no {row.direction} index to test.")
        elif (row.estimate > 0) != (row.direction == "positive"):
            lines.append(
                f"There is no sign of a {row.direction} association: even the index built to "
                "show one slopes the other way. Its weights should not be interpreted."
            )
        elif row.p_value > 1 - level + 1e-12:
            lines.append(
                f"There is no clear {row.direction} association (p = {row.p_value:.2g}), so "
                f"the {row.direction} weights should not be interpreted."
            )
        else:
            lines.append(_association(fit, row, weights, level))
    return lines + (_modification(fit, level) if fit.model.modifiers else [])


def _association(fit: "WQSFit", row: Any, weights: pd.DataFrame, level: float) -> str:
    return (
        f"A quantile more of the {row.direction} index goes with "
        f"{fit.effect_scale.effect(row, level)}; p = {row.p_value:.2g}. "
        + shared.heaviest(weights[weights["direction"] == row.direction])
    )


def _modification(fit: "WQSFit", level: float) -> list[str]:
    effects, lines = fit.modified_effects(level=level), []
    weights = fit.modified_weights(level=level).groupby(["modifier", "level"])
    along = (effects["estimate"] > 0) == (effects["direction"] == "positive")
    for row in effects[along & (effects["p_value"] <= 1 - level + 1e-12)].itertuples():
        said = _association(fit, row, weights.get_group((row.modifier, row.level)), level)
        lines.append(f"Where {row.modifier} is {row.level}, a{said[1:]}")
    differences = fit.modifier_differences(level=level)
    clear = [
        f"The {row.direction} effect differs by {fit.effect_scale.difference(row, level)} between "
        f"{row.modifier} {row.level} and {row.reference}; p = {row.p_value:.2g}."
        for row in differences.query("lower > 0 or upper < 0").itertuples()
    ]
    return lines + (clear or [f"No effect differs clearly by {' or '.join(fit.model.modifiers)}."])


def _errors(fit: "WQSFit") -> str:
    if shared.units(fit) != "subjects":
        return fit._errors()
    robust = fit.model.is_robust(fit.facts["family"])
    return "by the jackknife (HC3)" if robust else "the model's own"


def methods(fit: "WQSFit") -> str:
    model = fit.model
    if model.calibrated:
        test = (
            "Each subject's index came from the resamples that left it out. Repeating the whole "
            f"procedure on {shared.shuffles(fit)} gave the p-value and the interval's multiplier, "
            "from the largest t over the directions sought."
        )
    elif model.splits > 1:
        test = (
            f"The index was tested on {model.holdout:.0%} of subjects, held out, in each of "
            f"{model.splits} splits. The estimate is the splits' mean; its variance is their "
            "mean variance plus the variance between them."
        )
    elif model.holdout:
        test = f"The index was tested on {model.holdout:.0%} of subjects, held out."
    else:
        test = "The index was tested on the same subjects, which does not control the error rate."
    family, survival = FAMILIES[fit.facts["family"]], fit.facts["family"] == "survival"
    ties = ", with Efron's treatment of ties" * survival
    lines = [
        f"Weighted quantile sum regression ({shared.PAPER}) was fitted as a {family.model} "
        f"model{ties}. {shared.scoring(fit)} {shared.ensemble(fit)} {test} Standard errors were "
        f"{_errors(fit)}.",
        *[CHECKED] * survival,
    ]
    if model.modifiers:
        lines.append(
            "The analysis was repeated within each subgroup, with the same cut points. Intervals "
            "for the differences were recovered from the subgroups' own (the MOVER method)."
        )
    return " ".join(lines)
