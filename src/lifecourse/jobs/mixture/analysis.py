"""Fit the models of a mixture to the same subjects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import pandas as pd

from lifecourse.arguments import checked
from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Source, Table
from lifecourse.description.subjects import subject_tables
from lifecourse.errors import InputError, Names, as_list
from lifecourse.jobs.imputation import fit as imputation
from lifecourse.jobs.job import Job, fit_quietly
from lifecourse.jobs.mixture.model import MEMBERS, Mixture
from lifecourse.jobs.mixture.result import Member, MixtureAnalysis, side_by_side
from lifecourse.jobs.mixture.subjects import alike, unmoved
from lifecourse.model import Model
from lifecourse.regression.mixture import mixture_facts, mixture_frame
from lifecourse.results.estimates import check_spread, per_steps


@checked
def analyse_mixture(
    formula: str,
    data: Cohort | Source,
    exposures: Names | None = None,
    models: str | Sequence[Any] | None = None,
    *,
    imputations: int | str | Sequence[Any] | None = None,
    per: str = "sd",
    **options: Any,
) -> MixtureAnalysis:
    """Single exposures, quantile g-computation, WQS, BKMR and LowFR, on the same subjects.

    `models` are some of those, by name or as models with options of their own. `imputations` is as
    in `fit_imputed`, and `per` is for the models' own tables. `options` are family, modifiers and
    those of a design, which all models share, and seed, chains, draws, tune, cores and progress.
    """
    given = [] if models is None else as_list(models)
    own = {each.DECLARED.command: each for each in given if isinstance(each, Model)}
    names = [each.DECLARED.command if hasattr(each, "DECLARED") else each for each in given]
    if twice := [name for name in own if names.count(name) > 1]:
        raise InputError(f"models has {twice[0]} twice. Keep one, and fit the other by itself.")
    shared = {each.name: options.pop(each.name) for each in fields(Mixture) if each.name in options}
    mixture = Mixture(formula=formula, exposures=as_list(exposures or ()), models=names, **shared)
    data, sets = mixture.accept(data), None
    if imputations is not None:
        job = imputation.job_for(mixture, options)
        sets = imputation.imputed(job, mixture, data, imputations, ())
        data = sets.completed(0) if isinstance(imputations, str) else data
    elif strays := options.keys() & {"client", "resume"}:
        raise InputError(f"{min(strays)} has no effect without imputations. Leave it out.")
    else:
        job = Job.of([mixture], options)
    used = mixture.observations(sets.completed(0)).used if sets else None
    return run(mixture, data, job, sets, subject_tables(mixture, data, used=used), per, own)


def run(
    mixture: Mixture,
    data: Table | Cohort,
    job: Job,
    sets: imputation.Imputations | None,
    described: Mapping[str, pd.DataFrame],
    per: str,
    own: Mapping[str, Any] = {},
) -> MixtureAnalysis:
    """A fault that all models share is raised before any is fitted. `own` is by command."""
    data = sets.completed(0) if sets else data
    (frame, cells), (same, cohort) = mixture_frame(mixture, data), alike(mixture, data)
    per_steps(per, cohort.exposures, cohort.logged, sd=frame.weights, iqr=frame.weights)
    check_spread(per, tied := unmoved(frame, cells))
    timed, parts = cells[0].time is not None, list(dict.fromkeys(each.exposure for each in cells))
    suited = [each for each in MEMBERS if each != "wqs" or not timed]
    chosen = mixture.models or (suited if len(parts) > 1 else MEMBERS[:1])
    models = [same.member(each, own.get(each)) for each in chosen]

    def fit(model: Any, names: Sequence[str]) -> Any:
        model = replace(model, exposures=names) if hasattr(model, "exposures") else model
        if sets:
            each = partial(_completed, mixture, sets.completed, names)
            return imputation.fit_each(job, model, replace(sets, completed=each))
        machine = {name: job.running[name] for name in ("cores", "progress") if name in job.running}
        settings = replace(job.settings(model.DECLARED.command), cores=None, progress=True)
        return fit_quietly(model, cohort.select(names), replace(settings, **machine))

    def member(model: Any) -> Member:
        name, alone = type(model).__name__, not getattr(model, "mutual", True)
        try:
            fitted = fit(model, cohort.exposures if alone else parts)
            if alone and timed:  # one exposure at all its times, as the other models move it
                whole = (fit(replace(model, mutual=True), [each]) for each in cohort.exposures)
                effects = pd.concat([each.interquartile_effects()[1:] for each in whole])
            else:
                effects = fitted.interquartile_effects()
            return Member(name, not alone, fitted, effects)
        except Exception as error:  # whatever stops one model, the rest stand
            return Member(name, not alone, error=error)

    members = [member(model) for model in models]
    if all(each.error for each in members):
        raise members[0].error  # type: ignore[misc]
    subjects = mixture_facts(frame, cells) | {"unmoved": tied}
    return side_by_side(mixture, members, subjects, described, per, job.seed)


def _completed(
    mixture: Mixture, completed: Callable[[int], Table | Cohort], names: Sequence[str], number: int
) -> Cohort:
    return alike(mixture, completed(number))[1].select(names)
