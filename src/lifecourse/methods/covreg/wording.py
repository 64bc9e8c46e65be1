"""What a fit says in words. It speaks of associations, never of causes."""

import math
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.methods.covreg.figures.checks import beside_the_sample, heterogeneity_checks
from lifecourse.methods.covreg.figures.groups import group_estimates, reference_ranges
from lifecourse.methods.covreg.layout import MIN_GROUP
from lifecourse.methods.covreg.quantities import MAX_MONITORED
from lifecourse.methods.covreg.ranges import SEPARATE, coverage
from lifecourse.methods.covreg.stored import counts_name
from lifecourse.plots.forest import forest
from lifecourse.results.wording import counted, interval
from lifecourse.tables import Drawing, amended

MAX_SHOWN = 150  # rows in the report; longer tables are left to their figures and files
# By table: its caption, and its figure.
CAPTIONS: dict[str, tuple[str, Drawing | None]] = {
    "sd_ratios": ("The largest SD of any group over the smallest", forest),
    "means": ("Mean of each group", group_estimates),
    "variances": ("Variance within each group", group_estimates),
    "correlations": ("Correlation within each group", group_estimates),
    "reference_ranges": ("Median and {level} reference range of each group", reference_ranges),
    "ranges_by_predictor": ("Median and 95% reference range, by predictor", reference_ranges),
    "means_by_predictor": ("Means in the sample and by the model", beside_the_sample),
    "variances_by_predictor": ("Variances in the sample and by the model", beside_the_sample),
    "correlations_by_predictor": (
        "Correlations in the sample and by the model",
        beside_the_sample,
    ),
    "sample_comparison": (
        "Each group's {kind} in the sample and by the model",
        beside_the_sample,
    ),
    "survey_means": ("Means by survey weighting and by the model", beside_the_sample),
    "heterogeneity_checks": (
        "How much subgroups' covariances differ, observed and in data replicated by the model",
        heterogeneity_checks,
    ),
    "interval_overlap": (
        "Of groups of over 20, the share whose own 95% interval meets the model's, and that of a "
        "model with constant covariance",
        None,
    ),
    "mean_effects": ("Coefficients of the mean formula, per unit of each term", None),
    "search_steps": ("The models that the forward search tried", None),
    "predictions": ("Each person's own outcome, with a {level} prediction interval", None),
    "percentiles": ("Each person's values, beside their {level} reference ranges", None),
}


def with_caption(
    table: pd.DataFrame, name: str, level: float = 0.95, note: str = "", kind: str = ""
) -> pd.DataFrame:
    about, figure = CAPTIONS[name]
    title = about.format(level=f"{100 * level:g}%", kind=kind)
    return amended(
        table,
        about=f"{title}; {note}" if note else title,
        title=title,
        figure=figure,
        level=level,
        null=float(name == "sd_ratios"),
        shown=len(table) <= MAX_SHOWN,
        private="row" in table,
    )


def formulas(model: Any) -> str:
    covariance = f"{model.covariance_formula}, rank {model.rank}" if model.rank else "constant"
    return f"Mean: {model.mean}. Covariance: {covariance}."


def description(fit: Any) -> list[str]:
    facts, model = fit.facts, fit.model
    lines = [formulas(model), *_groups(fit)]
    if facts["incomplete_subjects"]:
        gaps = zip(model.outcomes, facts["missing"], strict=True)
        lines.append(
            f"Kept, with the outcomes that they have: "
            f"{counted(facts['incomplete_subjects'], 'subject')} "
            f"(missing {', '.join(f'{name}: {count}' for name, count in gaps if count)})."
        )
    if shaped := _not_normal(fit):
        widest = fit.tails.stretch("variances").max()
        lines.append(
            f"Not normal within groups: {shaped}. Ranges and percentiles follow the data's own "
            f"shape, and intervals of variances are widened by up to {widest:.1f} times."
        )
    if facts["modes"] > 1 or facts.get("temperatures", 1) > 1:
        found = f"{counted(facts['starts'], 'start')} found {counted(facts['modes'], 'mode')}"
        if model.method == "ml":
            sequel = "Estimates and intervals describe only the highest; method='bayes' weighs all"
        elif facts["temperatures"] > 1:
            sequel = f"Each chain was tempered over {facts['temperatures']} rungs"
        else:
            sequel = "Chains were not tempered, so they may have missed some"
        lines.append(f"Searches from {found} near the top. {sequel}.")
    return lines


def _not_normal(fit: Any) -> str:
    return ", ".join(compress(fit.model.outcomes, fit.tails.not_normal))


def _groups(fit: Any) -> list[str]:
    predictors, counts = fit.layout.predictors, fit.population.counts
    if not predictors:
        return []
    possible = math.prod(len(each.values) for each in predictors)
    grid = " and ".join(each.name for each in predictors if each.continuous)
    sizes = counts[counts > 0]
    line = f"{counted(len(sizes), 'group')} of {sizes.min()} to {sizes.max()} people"
    lines = [line + (f", each person at the nearest point of a grid over {grid}." if grid else ".")]
    if empty := possible - len(sizes):
        lines.append(f"Empty groups: {empty}. They can be estimated as new rows.")
    if small := int((sizes < MIN_GROUP).sum()):
        lines.append(
            f"Groups of under {MIN_GROUP}: {small}; groups of one: {(sizes == 1).sum()}. "
            "Their estimates rest on the model, and their own samples are not described."
        )
    return lines


def findings(fit: Any, *, by: Any = None, level: float = 0.95) -> list[str]:
    lines = []
    for row in fit.sd_ratios(by=by, level=level).itertuples() if fit.model.rank else ():
        verdict = "above" if row.separate else "within"
        if fit.model.robust and not row.separate and row.upper > SEPARATE:
            verdict = "not clearly above"
        lines.append(
            f"The SD of {row.outcome} is {interval(row, level)} times as large in its widest group "
            f"({row.widest}) as in its narrowest ({row.narrowest}), {verdict} the {SEPARATE} past "
            "which groups need their own reference ranges."
        )
    if not fit.model.rank:
        lines.append("With rank 0, every group has the same variances and correlations.")
    return [*lines, _coverage(fit), *_checks(fit)]


def _coverage(fit: Any) -> str:
    counts = fit.arrays[counts_name(fit.population.places(None))]
    totals = np.where(np.isnan(counts[:, :, 1:2]), 0, counts).sum(axis=0)
    table = coverage(totals[None], fit.measurements)
    shares = [
        f"{row.covered:.1%} for {each.name} ({row.below:.1%} below and {row.above:.1%} above)"
        for each, row in zip(fit.measurements, table.itertuples(), strict=True)
        if row.measured
    ]
    if not shares:
        return "The groups are too small to say how many people their reference ranges cover."
    return (
        f"Of the people in groups of {MIN_GROUP} or more, the 95% ranges cover {', '.join(shares)}."
    )


def _checks(fit: Any) -> list[str]:
    if "heterogeneity_checks" not in fit.table_names() or fit.heterogeneity_checks().empty:
        return []
    table = fit.heterogeneity_checks()
    failing = [" and ".join(filter(None, row[1:3])) for row in table.itertuples() if not row.fits]
    if not failing:
        return ["The model reproduces how much the subgroups' covariances differ, in every check."]
    skew = "" if fit.model.robust else ", as can skewed outcomes"
    return [
        f"The model does not reproduce how much covariances differ by {'; '.join(failing)} "
        f"({len(failing)} of {counted(len(table), 'check')}). Too low a rank or a missing "
        f"interaction can cause that{skew}."
    ]


def methods(fit: Any) -> str:
    model, facts = fit.model, fit.facts
    parts = [
        f"We modelled {', '.join(model.outcomes)} as jointly normal by covariance regression "
        "(Hoff and Niu 2012; Niu and Hoff, 'Joint mean and covariance modeling of multiple health "
        "outcome measures'): means are linear in the predictors, and the covariance is a constant "
        "matrix A plus, for each rank, the outer product of a linear function of them.",
        formulas(model),
    ]
    if "search_steps" in facts["tables"]:
        parts.append(
            "A forward search chose the mean by AIC and the covariance by predictive checks; "
            "intervals do not allow for that choice."
        )
    if facts["incomplete_subjects"]:
        parts.append("Missing outcomes were integrated out, assuming them missing at random.")
    if model.method == "ml":
        parts.append(
            "Estimates maximise the likelihood. Intervals are by the delta method with expected "
            "information, on the log scale for variances and Fisher's for correlations."
        )
    else:
        tempered = f" with parallel tempering ({facts['temperatures']} rungs)"
        parts.append(
            f"A had an inverse-Wishart prior with {len(model.outcomes) + 2} degrees of freedom, "
            "scaled by the least-squares residual covariance. Given A, coefficients had "
            "unit-information matrix normal priors, centred on least squares for the mean and on "
            "zero for the covariance. We sampled by Hamiltonian Monte Carlo"
            f"{tempered * (facts['temperatures'] > 1)}, and judged convergence on groups' means, "
            f"variances and correlations (at most {MAX_MONITORED:,}, from the largest groups). "
            "Estimates are posterior means with equal-tailed intervals."
        )
    if shaped := _not_normal(fit):
        parts.append(
            f"Residuals of {shaped} were not normal (Jarque-Bera statistic over log n), so the "
            "likelihood was a working one. Intervals of variances and correlations were "
            "widened by an upper bound on the standardised residuals' fourth moments, and checks "
            "resampled those residuals. For its ranges, each outcome had a location-scale "
            "regression between Johnson S_U transformations, calibrated to the quantiles of its "
            "cross-validated residuals."
        )
    if model.robust:
        parts.append(
            "SD ratios were estimated on the log scale, the largest with an interval that allows "
            "for the choice of its groups. A ratio called for separate ranges only if it was "
            f"clearly above 1, and above {SEPARATE} by any error that heavy tails added."
        )
    parts.append(
        "Reference ranges are central predictive intervals, transformed back to the measurements' "
        f"units; the rule of {SEPARATE} for SD ratios is Harris and Boyd's (1990). No survey "
        f"weights were used in fitting (lifecourse {fit.version})."
    )
    return " ".join(parts)
