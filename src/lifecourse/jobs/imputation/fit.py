"""Fit a model to each imputation, as a job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Table
from lifecourse.errors import InputError, Names, as_list
from lifecourse.jobs.imputation import given
from lifecourse.jobs.imputation.made import Imputer
from lifecourse.jobs.job import Job, fit_quietly
from lifecourse.model import SampledModel
from lifecourse.options import check_value, is_count
from lifecourse.results.pooled import PooledFit, pool
from lifecourse.results.sampled import SampledFit
from lifecourse.results.wording import extent
from lifecourse.settings import Settings

IMPUTATIONS, MAX_IMPUTATIONS = 20, 1_000
CHAINS = 2  # for each imputation; the pooled draws come from many


@dataclass(frozen=True)
class Imputations:
    count: int
    completed: Callable[[int], Cohort | Table]  # by number
    description: str


def fit_imputed(
    model: Any,
    data: Any,
    imputations: int | str | Sequence[Any] = IMPUTATIONS,
    *,
    auxiliary: Names = (),
    **options: Any,
) -> Any:
    """The model's own result, pooled over imputations of its missing covariates.

    `imputations` is how many to make, a list of your own completed tables, or the column of `data`
    that numbers stacked ones, such as mice's ".imp". `auxiliary` names more columns to impute from.
    Tables add `missing_information`. `options` are seed, chains, draws, tune, cores, client,
    progress and resume.
    """
    job = job_for(model, options)
    return fit_each(job, model, imputed(job, model, data, imputations, auxiliary))


def job_for(model: Any, options: dict[str, Any]) -> Job:
    return Job.of([model], {"chains": CHAINS} | options if _samples(model) else options)


def imputed(job: Job, model: Any, data: Any, imputations: Any, auxiliary: Names) -> Imputations:
    if is_count(imputations, 2):
        check_value("imputations", imputations, imputations <= MAX_IMPUTATIONS, "at most 1,000")
        imputer = Imputer.of(model, model.accept(data), as_list(auxiliary))
        count = int(imputations) if imputer.gaps.keys() & model.covariates() else 1
        seeds = [job.settings(f"imputation {number}").seed for number in range(count)]
        return Imputations(
            count, partial(_drawn, imputer, seeds), imputer.description(model, count)
        )
    allowed = "a number from 2 up, a list of completed tables, or the column that numbers them"
    check_value("imputations", imputations, isinstance(imputations, str | list | tuple), allowed)
    if as_list(auxiliary):
        raise InputError("auxiliary has no effect on imputations of your own. Leave it out.")
    if isinstance(imputations, str):
        sets = given.unstacked(model.accept(data), imputations)
    else:
        data = None if data is None else model.accept(data)
        sets = [model.accept(given.prepared(data, each)) for each in imputations]
    given.check_alike(sets)
    description = f"Missing values had been imputed {len(sets)} times beforehand."
    return Imputations(len(sets), partial(_given, sets), description)


def fit_each(job: Job, model: Any, imputations: Imputations) -> PooledFit:
    """Resamples are the same for each imputation, so that only the data differ. Chains are not."""
    sampled = _samples(model)
    tasks = [
        (number, job.settings(number) if sampled else replace(job.fitting, seed=job.seed))
        for number in range(imputations.count)
    ]
    shared = model, imputations.completed
    fits = job.run_all(_fit, shared, tasks, "Fitting each imputation", light=not sampled)
    said = [imputations.description]
    if len(sizes := {fit.n_subjects for fit in fits}) > 1:
        said.append(f"They left {extent(list(sizes))} subjects to analyse; counts are the first's.")
    return pool(fits, job.seed, " ".join(said))


def _samples(model: Any) -> bool:
    """Whether its fits are made of draws, which for some models is an option."""
    return isinstance(model, SampledModel) and issubclass(model.result_type(), SampledFit)


def _given(sets: list[Cohort | Table], number: int) -> Cohort | Table:
    return sets[number]


def _drawn(imputer: Imputer, seeds: list[Any], number: int) -> Cohort | Table:
    return imputer.completed(seeds[number])


def _fit(shared: tuple[Any, Callable[[int], Any]], task: tuple[int, Settings]) -> Any:
    (model, completed), (number, settings) = shared, task
    return fit_quietly(model, completed(number), settings)
