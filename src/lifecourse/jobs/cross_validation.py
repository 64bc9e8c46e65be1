"""Fit without each fold of subjects, and predict that fold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.arguments import checked
from lifecourse.data.accepting import rows_of
from lifecourse.data.cohort import Cohort
from lifecourse.errors import InputError
from lifecourse.jobs.job import Job, fit_quietly, stack
from lifecourse.jobs.pools import Failure
from lifecourse.jobs.scores import HeldOut, fold_scores, held_out, scoring_times, variances
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.options import is_count
from lifecourse.regression.frame import Observations
from lifecourse.results.checks import assign_folds
from lifecourse.results.wording import counted
from lifecourse.settings import Settings


@dataclass(frozen=True)
class Folded:
    """A model, the rows that it can use, and their folds."""

    model: Any
    data: Any
    seen: Observations
    folds: Integers

    @classmethod
    def of(cls, model: Any, data: Any, count: int, cluster: str | None, seed: int) -> "Folded":
        data = model.accept(data)
        seen = model.observations(data)
        data = rows_of(data, seen.used)
        if cluster is not None:
            seen = seen._replace(clusters=_clusters(data, cluster, seen.clusters))
        if not is_count(count, 2) or count > seen.clusters.max() + 1:
            raise InputError(
                f"folds must be a whole number from 2 to {seen.clusters.max() + 1}, the number of "
                f"subjects, clusters or PSUs, not {count!r}."
            )
        folds = assign_folds(seen.clusters, count, np.random.default_rng(seed))
        return cls(model, data, seen, folds)

    @cached_property
    def times(self) -> Floats | None:
        """At which survival is predicted."""
        return scoring_times(self.seen.response, self.folds)

    def scoring(self, forecast: bool) -> str:
        """What a methods paragraph adds for weights, and for survival."""
        said = " Scores were weighted by the case weights." * bool(np.ptp(self.seen.case_weights))
        if self.times is None or not forecast:
            return said
        times = counted(len(self.times), "quantile")  # each is some subject's own time
        return (
            f"{said} Survival was predicted to {times} of the events' times, with level hazards in "
            "between."
        )


@checked
def cross_validate(
    model: Any, data: Any, folds: int = 10, *, cluster: str | None = None, **options: Any
) -> pd.DataFrame:
    """A row per fold, with its held-out mean squared error, and log density if the model has one.

    Counts add the `deviance`, and survival the `concordance`. Each fold's fit sees only the other
    folds. The model's own clusters and PSUs stay together, as do the levels of the column
    `cluster`. `options` are seed, chains, draws, tune, cores, client, progress and resume.
    """
    job = Job.of([model], options)
    folded = Folded.of(model, data, folds, cluster, job.seed)
    (results,), seen = hold_out(job, [folded]), folded.seen
    weights = [seen.case_weights[folded.folds == fold] for fold in range(folds)]
    keys = [{"fold": fold, "n": own.size} for fold, own in enumerate(weights, 1)]
    rows = [
        each if isinstance(each, Failure) else (fold_scores(each, seen, own), each.converged)
        for each, own in zip(results, weights, strict=True)
    ]
    table, fits = stack(keys, rows)
    forecast = all(isinstance(each, Failure) or each.forecast for each in results)
    if not forecast:
        table = table.drop(columns=["mse", "concordance"], errors="ignore")
    return job.finish(
        table,
        fits,
        title=f"Cross-validation of {type(model).__name__}: {model.label()}",
        about="Held-out error in each fold",
        figure=None,
        lines=[
            f"{len(folded.folds)} of {folded.seen.used.size} rows can be used.",
            *folded.data.notes,
        ],
        findings=_findings(table, folded),
        methods=f"Subjects, or whole clusters or PSUs, were put at random into {folds} folds. Each "
        "fold was predicted by a fit to the others, from which all scaling, quantiles and ranks "
        f"were learned.{folded.scoring(forecast)}",
    )


def _findings(table: pd.DataFrame, folded: Folded) -> list[str]:
    seen, scored = folded.seen, (table["failure"] == "").to_numpy()
    sizes = pd.Series(np.bincount(folded.folds, seen.case_weights))
    where = f" in the {scored.sum()} folds that did not fail" * (not scored.all())

    def said(name: str, column: str) -> str:
        known = table[column].dropna()
        mean = known @ sizes[known.index] / sizes[known.index].sum() if len(known) else np.nan
        return f"The held-out {name}{where} is {mean:.4g}"

    if folded.times is not None and "concordance" not in table:
        return [
            f"{said('mean log density', 'log_density')}. There is no concordance or Brier score, "
            "as exposure during follow-up is not known at its start."
        ]
    if folded.times is not None:
        lines = [f"{said('concordance', 'concordance')}; chance would give 0.5."]
        return [*lines, f"{said('Brier score', 'mse')}."] if "mse" in table else lines
    against = "each outcome's variance counts as 1"
    if len(seen.names) == 1:
        variance = variances(seen, scored[folded.folds])[0]
        against = f"the variance of {seen.names[0]} is {variance:.4g}"
    lines = [f"{said('mean squared error', 'mse')}; {against}."]
    return [*lines, f"{said('Poisson deviance', 'deviance')}."] if "deviance" in table else lines


def hold_out(
    job: Job, each: list[Folded], own_density: bool = True
) -> list[list[HeldOut | Failure]]:
    """The results by model, then by fold."""
    count = int(each[0].folds.max()) + 1
    tasks = [
        (place, fold, job.settings(fold, monitor=folded.model.DECLARED.main_table))
        for place, folded in enumerate(each)
        for fold in range(count)
    ]
    results = job.run(_predict_fold, (each, own_density), tasks, "Fitting without each fold")
    return [results[start : start + count] for start in range(0, len(tasks), count)]


def _predict_fold(shared: tuple[list[Folded], bool], task: tuple[int, int, Settings]) -> HeldOut:
    (each, own_density), (place, fold, settings) = shared, task
    folded = each[place]
    held = folded.folds == fold
    fit = fit_quietly(folded.model, rows_of(folded.data, ~held), settings)
    rest = fit.within_reach(rows_of(folded.data, held))
    return held_out(fit, rest, folded.seen, held, folded.times, own_density)


def _clusters(data: Any, name: str, own: Integers) -> Integers:
    table = data.covariates([name]) if isinstance(data, Cohort) else data
    clusters = pd.factorize(table.labels(name))[0]
    table.refuse(name, clusters < 0, "the cluster is missing. Fill it in.")
    if (pd.Series(clusters).groupby(own).nunique() > 1).any():
        raise InputError(f"Folds by {name!r} would split the model's own subjects or clusters.")
    return clusters
