"""Fit without each fold of subjects, and predict that fold."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from lifecourse.arguments import checked
from lifecourse.data.accepting import rows_of
from lifecourse.data.cohort import Cohort
from lifecourse.errors import InputError
from lifecourse.jobs.job import Job, fit_quietly, stack
from lifecourse.jobs.pools import Failure
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.options import is_count
from lifecourse.regression.frame import Observations
from lifecourse.results.checks import assign_folds
from lifecourse.settings import Settings


class HeldOut(NamedTuple):
    """For each row of a fold."""

    squared_errors: Floats  # rows by outcomes; NaN where an outcome is missing
    log_density: Floats | None
    converged: bool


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
                f"subjects or clusters, not {count!r}."
            )
        folds = assign_folds(seen.clusters, count, np.random.default_rng(seed))
        return cls(model, data, seen, folds)


@checked
def cross_validate(
    model: Any, data: Any, folds: int = 10, *, cluster: str | None = None, **options: Any
) -> pd.DataFrame:
    """A row per fold, with its held-out mean squared error, and log density if the model has one.

    Each fold's fit sees only the other folds. The model's own clusters stay together, as do
    those of the column `cluster`. `options` are seed, chains, draws, tune, cores, client, progress
    and resume.
    """
    job = Job.of([model], options)
    folded = Folded.of(model, data, folds, cluster, job.seed)
    (results,), names = hold_out(job, [folded]), folded.seen.names
    keys = [{"fold": fold + 1, "n": int((folded.folds == fold).sum())} for fold in range(folds)]
    rows = [
        each if isinstance(each, Failure) else (_scores(each, folded.seen), each.converged)
        for each in results
    ]
    table, fits = stack(keys, rows)
    scored = table[table["failure"] == ""]
    mse = np.average(scored["mse"], weights=scored["n"])
    variance = np.nanvar(folded.seen.values[np.isin(folded.folds + 1, scored["fold"]), 0])
    where = f" in the {len(scored)} folds that did not fail" * (len(scored) < folds)
    against = (
        f"the variance of {names[0]} is {variance:.4g}"
        if len(names) == 1
        else "each outcome's variance counts as 1"
    )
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
        findings=[f"The held-out mean squared error{where} is {mse:.4g}; {against}."],
        methods=f"Subjects, or whole clusters, were dealt at random into {folds} folds. Each fold "
        "was predicted by a fit to the others, from which all scaling, quantiles and ranks were "
        "learned.",
    )


def hold_out(job: Job, each: list[Folded]) -> list[list[HeldOut | Failure]]:
    """The results by model, then by fold."""
    count = int(each[0].folds.max()) + 1
    tasks = [
        (place, fold, job.settings(fold, monitor=folded.model.DECLARED.main_table))
        for place, folded in enumerate(each)
        for fold in range(count)
    ]
    results = job.run(_predict_fold, each, tasks, "Fitting without each fold")
    return [results[start : start + count] for start in range(0, len(tasks), count)]


def squared_error(errors: Floats, seen: Observations) -> Floats:
    """Of each row. Several outcomes are averaged, each over its variance."""
    if len(seen.names) == 1:
        return errors[:, 0]
    return np.nanmean(errors / np.nanvar(seen.values, axis=0), axis=1)


def _predict_fold(each: list[Folded], task: tuple[int, int, Settings]) -> HeldOut:
    place, fold, settings = task
    folded = each[place]
    held = folded.folds == fold
    fit = fit_quietly(folded.model, rows_of(folded.data, ~held), settings)
    rest, observed = fit.within_reach(rows_of(folded.data, held)), folded.seen.values[held]
    expected = fit.predict(rest)["estimate"].to_numpy().reshape(observed.shape)
    density = None
    if fit.has_density:
        batches = fit.log_densities(rest, observed)
        density = np.concatenate([logsumexp(draws, axis=0, b=1 / len(draws)) for draws in batches])
    return HeldOut((observed - expected) ** 2, density, fit.converged)


def _scores(held: HeldOut, seen: Observations) -> pd.DataFrame:
    scores = {"mse": squared_error(held.squared_errors, seen).mean()}
    if len(seen.names) > 1:
        scores |= pd.DataFrame(held.squared_errors, columns=seen.names).mean().add_prefix("mse ")
    if held.log_density is not None:
        scores["log_density"] = held.log_density.mean()
    return pd.DataFrame([scores])


def _clusters(data: Any, name: str, own: Integers) -> Integers:
    table = data.covariates([name]) if isinstance(data, Cohort) else data
    clusters = pd.factorize(table.labels(name))[0]
    table.refuse(name, clusters < 0, "the cluster is missing. Fill it in.")
    if (pd.Series(clusters).groupby(own).nunique() > 1).any():
        raise InputError(f"Folds by {name!r} would split the model's own subjects or clusters.")
    return clusters
