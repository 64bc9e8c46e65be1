"""Compare fits by how well they predict subjects that they have not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from lifecourse.arguments import checked
from lifecourse.errors import InputError, check_known
from lifecourse.jobs import figures
from lifecourse.jobs.cross_validation import Folded, hold_out
from lifecourse.jobs.job import SAMPLING, Job
from lifecourse.jobs.pools import Failure
from lifecourse.jobs.scores import squared_error
from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.regression.frame import Observations
from lifecourse.regression.glm import PINNED, decompose
from lifecourse.results.fit import Fit
from lifecourse.results.wording import counted

METHODS = ("auto", "loo", "cv")
FOLDS = 10
LARGEST_K = 0.7  # past it, a subject's importance weights cannot be trusted


@checked
def compare(
    fits: Mapping[str, Fit] | Sequence[Fit],
    data: Any,
    *,
    method: str = "auto",
    folds: int | None = None,
    cluster: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A row per fit, the best first, with its difference from the best and that difference's error.

    `data` is what they were fitted to, or a list with each one's. "loo" is PSIS-LOO, which needs
    no refits. "cv" refits in `folds` (10), as `cross_validate` does; "auto" is "cv" if a fit has
    clusters, weights or no likelihood, or if `folds` or `cluster` is given. Otherwise it is
    PSIS-LOO, with refits for any subjects for whom that is unreliable.
    """
    named = _named(fits)
    check_known("method", [method], METHODS)
    if options.get("seed") is None:  # so that the same fits always compare alike
        options["seed"] = next(iter(named.values())).seed
    job = Job.of([fit.model for fit in named.values()], options)
    count = FOLDS if folds is None else folds
    each = _aligned(named, data, count, cluster, job.seed)
    seen = each[0].seen
    designed = seen.clusters.max() + 1 < seen.clusters.size or np.ptp(seen.case_weights) > 0
    own_density = all(fit.has_density for fit in named.values())
    if not own_density and (late := [name for name, fit in named.items() if not fit.forecasts]):
        raise InputError(
            f"{late[0]!r} uses exposure during follow-up, so it can be scored only by its "
            "likelihood. Compare it with sampled fits, which have one too."
        )
    by_density = own_density or each[0].times is not None
    quick = own_density and not designed and folds is None
    if method == "loo" and not quick:
        raise InputError(
            "PSIS-LOO needs posterior draws of each fit's likelihood, and takes no clusters, "
            "weights or folds. Use method='cv'."
        )
    loo, scored = quick and method != "cv", np.ones(len(seen.values), bool)
    if loo:
        if given := set(SAMPLING) & set(options):
            raise InputError(f"{given.pop()} has no effect on PSIS-LOO. Add method='cv' to refit.")
        leverages = np.array([_leverages(own.seen) for own in each])
        if method == "auto":  # no fit can predict a subject who alone fixes a coefficient
            scored = (1 - leverages > PINNED).all(axis=0)
        scores, flags = zip(*map(_leave_one_out, named.values(), each), strict=True)
        doubtful = (np.array(flags) | (leverages > LARGEST_K)) & scored
        extra = pd.DataFrame({"high_pareto_k": np.sum(doubtful, axis=1), "refitted": 0})
        extra = extra.assign(converged=[fit.converged for fit in named.values()], failure="")
        for place in np.flatnonzero(extra["high_pareto_k"]) if method == "auto" else ():
            mended, row = _refit(job, each[place], doubtful[place])
            np.copyto(scores[place], mended, where=doubtful[place])
            extra.loc[place, "refitted"] = np.isfinite(mended).sum()
            extra.loc[place, "converged"] &= row["converged"]
            extra.loc[place, "failure"] = row["failure"]
    else:
        results = hold_out(job, each, own_density)
        found = [_held_out(*pair, by_density) for pair in zip(each, results, strict=True)]
        scores, extra = tuple(score for score, _ in found), pd.DataFrame([row for _, row in found])
    if (extra["failure"] != "").all():
        raise InputError(f"No fit could be scored in every fold. {extra['failure'][0]}")
    rows = np.array(scores)[:, scored], seen.clusters[scored], seen.case_weights[scored]
    table = _ranked(list(named), *rows, by_density).join(extra)
    how = "PSIS-LOO (Vehtari, Gelman and Gabry 2017)" if loo else f"{count}-fold cross-validation"
    if loo and extra["refitted"].any():
        how += ", with refits for the subjects whose importance weights were unreliable"
    measure = "summed log predictive density (elpd)" if by_density else "mean squared error"
    return job.finish(
        table.reset_index(drop=True),
        extra,
        title="Comparison of fits",
        about=f"Held-out {measure}, and each difference from the best",
        figure=figures.comparison,
        lines=[f"{len(each[0].folds)} rows, the same for every fit."],
        findings=_findings(table, int((~scored).sum())),
        methods=f"Fits were compared on held-out {measure}, by {how}. Standard errors come from "
        "the spread of the differences between subjects, or between clusters."
        + each[0].scoring(not own_density)
        * (not loo),
    )


def _named(fits: Any) -> dict[str, Fit]:
    if not isinstance(fits, Mapping):
        fits = list(fits) if isinstance(fits, Sequence) else [fits]
        kinds = [type(getattr(fit, "model", fit)).__name__ for fit in fits]
        fits = {
            kind if kinds.count(kind) == 1 else f"{kind} {place}": fit
            for place, (kind, fit) in enumerate(zip(kinds, fits, strict=True), 1)
        }
    if len(fits) < 2 or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise InputError("compare needs two or more fits, as a list or as {name: fit}.")
    if pooled := [name for name, fit in fits.items() if "imputation" in fit.facts]:
        raise InputError(
            f"{pooled[0]!r} is pooled over imputations, which have seen every outcome, so none "
            "could be held out. Compare fits to the complete cases."
        )
    return dict(fits)


def _aligned(
    fits: dict[str, Fit], data: Any, folds: int, cluster: str | None, seed: int
) -> list[Folded]:
    """Once sure that all were fitted to the same outcomes. The coarsest clusters serve for all."""
    sets = list(data) if isinstance(data, list | tuple) else [data] * len(fits)
    if len(sets) != len(fits):
        raise InputError(f"Give one set of data, or one for each of the {len(fits)} fits.")
    each = [
        Folded.of(fit.model, own, folds, cluster, seed)
        for fit, own in zip(fits.values(), sets, strict=True)
    ]
    first = next(iter(fits))
    for (name, fit), folded in zip(fits.items(), each, strict=True):
        if not np.array_equal(_judged_by(folded.seen), _judged_by(each[0].seen), equal_nan=True):
            raise InputError(
                f"{first!r} and {name!r} differ in their outcomes, weights or subjects "
                f"({len(each[0].folds)} and {len(folded.folds)} rows), so their scores cannot be "
                "compared. Fit both to the same outcome, on the subjects that both can use."
            )
        if fit.n_subjects != folded.seen.subjects:
            raise InputError(
                f"{name!r} was fitted to {fit.n_subjects} subjects, but these data give "
                f"{folded.seen.subjects}. Pass the data that it was fitted to."
            )
    coarsest = min(each, key=lambda folded: folded.seen.clusters.max())
    if any(
        (pd.Series(coarsest.folds).groupby(own.seen.clusters).nunique() > 1).any() for own in each
    ):
        raise InputError("The fits' clusters cross, so no folds could keep all of them whole.")
    seen, shared = coarsest.seen, coarsest.folds
    return [
        replace(own, seen=seen._replace(covariates=own.seen.covariates), folds=shared)
        for own in each
    ]


def _judged_by(seen: Observations) -> Floats:
    follow_up = seen.response and seen.response.follow_up
    times = [each for each in follow_up[:2] if each is not None] if follow_up else []
    return np.column_stack([seen.values, seen.case_weights.round(9), *times])


def _leave_one_out(fit: Any, folded: Folded) -> tuple[Floats, Flags]:
    """Each subject's score, and whether it is in doubt."""
    from arviz_stats.base import array_stats

    scores, doubtful = [], []
    for draws in fit.log_densities(folded.data, folded.seen.values):
        weights, k = array_stats.psislw(draws.T)
        scores.append(logsumexp(weights + draws.T, axis=1) - logsumexp(weights, axis=1))
        doubtful.append(k > LARGEST_K)
    return np.concatenate(scores), np.concatenate(doubtful)


def _leverages(seen: Observations) -> Floats:
    """In the covariates. In a normal regression k is at least this, which its estimate can miss."""
    if seen.covariates is None:
        return np.zeros(len(seen.values))
    return np.asarray((decompose(seen.covariates)[0] ** 2).sum(axis=0))


def _refit(job: Job, folded: Folded, doubtful: Flags) -> tuple[Floats, dict[str, Any]]:
    """As `_held_out`, by fits without the doubtful subjects. Only theirs are scored."""
    folded = replace(folded, folds=np.where(doubtful, (doubtful.cumsum() - 1) % FOLDS, -1))
    try:
        return _held_out(folded, hold_out(job, [folded])[0], True)
    except InputError as error:
        return np.full(doubtful.size, np.nan), {"converged": False, "failure": str(error)}


def _held_out(
    folded: Folded, results: list[Any], by_density: bool
) -> tuple[Floats, dict[str, Any]]:
    scores = np.full(len(folded.folds), np.nan)
    for fold, held in enumerate(results):
        if isinstance(held, Failure):
            failure = f"Fold {fold + 1}: {held.reason}"
            return scores * np.nan, {"converged": False, "failure": failure}
        own = held.log_density if by_density else squared_error(held.squared_errors, folded.seen)
        scores[folded.folds == fold] = own
    return scores, {"converged": all(held.converged for held in results), "failure": ""}


def _ranked(
    names: list[str], scores: Floats, clusters: Integers, weights: Floats, by_density: bool
) -> pd.DataFrame:
    scores = scores if by_density else scores / scores.shape[1]
    totals, count = pd.Series(scores @ weights), np.unique(clusters).size
    order = totals.sort_values(ascending=not by_density, kind="stable").index

    def error(rows: Floats) -> list[float]:
        centred = rows - np.average(rows, axis=1, weights=weights, keepdims=True)
        sums = np.array([np.bincount(clusters, weights * row) for row in centred])
        return list(np.sqrt((sums**2).sum(axis=1) * count / (count - 1)))

    measure = "elpd" if by_density else "mse"
    table = pd.DataFrame({"model": names, measure: totals, "se": error(scores)})
    table["difference"] = totals - totals[order[0]]
    return table.assign(difference_se=error(scores - scores[order[0]])).loc[order]


def _findings(table: pd.DataFrame, unscored: int) -> list[str]:
    best, *others = table.dropna(subset="difference").itertuples()
    lines = [f"{best.model} predicts best."]
    for row in others:
        clearly = "clearly" if abs(row.difference) > 2 * row.difference_se else "not clearly"
        lines.append(
            f"{row.model} is {clearly} worse: {row.difference:.3g}, with a standard error of "
            f"{row.difference_se:.2g}."
        )
    if "high_pareto_k" in table and (count := table.eval("high_pareto_k - refitted").max()):
        subjects = counted(count, "subject")
        lines.append(f"PSIS is unreliable for up to {subjects}. Confirm with method='cv'.")
    if unscored:
        lines.append(
            f"All scores leave out {counted(unscored, 'subject')} whom no others could predict, as "
            "when one is alone in a factor's level."
        )
    return lines
