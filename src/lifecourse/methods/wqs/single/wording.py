"""What a fit says in words. It speaks of associations, never of causes."""

from typing import Any

import numpy as np

from lifecourse.errors import listed
from lifecourse.methods.wqs import wording as shared
from lifecourse.results.wording import counted, interval

SCALES = {"gaussian": "{}", "binary": "the log odds of {}", "count": "the log mean of {}"}


def scale(fit: Any) -> str:
    return SCALES[fit.facts["family"]].format(shared.outcome_name(fit))


def verdict(fit: Any) -> str:
    model = fit.model
    if model.calibrated:
        return (
            "Each subject was scored only by resamples that left it out, and the test was "
            f"calibrated on {model.permutations} permutations (seed {fit.seed})."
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


def description(fit: Any) -> list[str]:
    lines = [shared.scoring(fit), *shared.non_detects(fit), shared.adjustment(fit)]
    lines += shared.opposition(fit, fit.directions) + _separation(fit)
    if fit.model.case_weights:
        lines.append(f"Subjects count by the sampling weights in {fit.model.case_weights}.")
    for direction, effects in zip(fit.directions, fit.arrays["effects"], strict=True):
        if 0 < (lost := np.isnan(effects[:, 0]).sum()) < len(effects):
            lines.append(f"{lost} of {len(effects)} splits gave no {direction} index to test.")
    if "missed" in fit.arrays and "earlier" not in fit.facts:
        lines.append(
            "These subjects cannot tell all the exposures' effects apart, so the weights have no "
            "bounds but 0 and 1."
        )
    return lines + shared.earlier(fit)


def _separation(fit: Any) -> list[str]:
    terms = fit.facts["design"]["terms"]
    if not (unbounded := fit.arrays["unbounded"]).any():
        return []
    named = [term for term, side in zip(terms, unbounded, strict=False) if side]
    named += ["the index"] * bool(unbounded[len(terms) :].any())
    return [
        f"The data bound the effect of {listed(named)} on one side only, as when a level has no "
        "events (separation). The estimates have Firth's penalty."
    ]


def findings(fit: Any, *, level: float = 0.95) -> list[str]:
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
            lines.append(
                f"A quantile more of the {row.direction} index goes with a difference in "
                f"{scale(fit)} of {interval(row, level)}; p = {row.p_value:.2g}. "
                + shared.heaviest(weights[weights["direction"] == row.direction])
            )
    return lines


def methods(fit: Any) -> str:
    model = fit.model
    link = {"gaussian": "linear", "binary": "logistic", "count": "log-linear"}
    if model.calibrated:
        test = (
            "Each subject's index came from the resamples that left it out. Its slope has a "
            f"jackknife (HC3) standard error. {model.permutations} Freedman-Lane permutations "
            "of the whole procedure gave the p-value and the interval's multiplier, from the "
            "largest t over the directions sought."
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
    return (
        f"Weighted quantile sum regression ({shared.PAPER}) was fitted as a "
        f"{link[fit.facts['family']]} model. {shared.scoring(fit)} "
        f"{shared.ensemble(fit)} {test}"
    )
