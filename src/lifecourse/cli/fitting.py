"""The two ways in which a model's command gets its fit: from the data, or from imputations."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from lifecourse.cli.analysis import Analysis
from lifecourse.cli.commands import Imputing
from lifecourse.cli.inputs import load_files, set_up
from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Table
from lifecourse.errors import InputError
from lifecourse.model import SampledModel
from lifecourse.numerics.arrays import Flags
from lifecourse.reporting.ownership import UNFINISHED
from lifecourse.requests import BaseRequests, Plan, Tables
from lifecourse.results.fit import Fit
from lifecourse.settings import Settings
from lifecourse.words import names

if TYPE_CHECKING:
    from lifecourse.jobs.imputation.fit import Imputations
    from lifecourse.jobs.job import Job


class Fitting(NamedTuple):
    """An analysis whose input has been checked, and which is ready to run."""

    model: Any
    data: Cohort | Table  # as they were observed
    used: Flags | None  # the rows analysed, if imputing adds to them
    run: Callable[[], Fit]
    requested: Plan


def imputes(analysis: Analysis[Any]) -> bool:
    wanted = analysis.group(Imputing).impute not in (None, False)
    if "client" in analysis.running and not wanted:
        raise InputError("--client has no effect without --impute.")
    return wanted


def prepare(analysis: Analysis[BaseRequests], table: Table) -> Fitting:
    if imputes(analysis):
        return _imputing(analysis, table)
    model, data = _set_up(analysis, table)
    # Unlike `fit`, this keeps the checkpoint, in case the results cannot be written.
    checkpoint = analysis.out / UNFINISHED / "chains" if isinstance(model, SampledModel) else None
    run = partial(model.run, data, Settings(**analysis.running), checkpoint)
    return Fitting(model, data, None, run, _plan(analysis, model, data))


def imputations(
    analysis: Analysis[Any], table: Table
) -> "tuple[Any, Cohort | Table, Job, Imputations]":
    """The model, the data as they were observed, the job that fits each, and the imputations."""
    from lifecourse.jobs.imputation import fit as imputation
    from lifecourse.jobs.imputation.given import unstacked

    wanted = analysis.group(Imputing)
    given: Any = imputation.IMPUTATIONS if wanted.impute is True else wanted.impute
    if isinstance(given, str):  # each is prepared by itself, as their IDs repeat
        each = [_set_up(analysis, part) for part in unstacked(table, given)]
        (model, data), given = each[0], [data for _, data in each]
    else:
        model, data = _set_up(analysis, table)
    job = imputation.job_for(model, analysis.running | {"resume": analysis.out / UNFINISHED})
    sets = imputation.imputed(job, model, data, given, names(wanted.auxiliary, table.names))
    return model, data, job, sets


def _imputing(analysis: Analysis[BaseRequests], table: Table) -> Fitting:
    """Requests are met by each imputation's fit, on its own data, and then pooled."""
    from lifecourse.jobs.imputation.fit import fit_each

    model, data, job, sets = imputations(analysis, table)
    _plan(analysis, model, first := sets.completed(0))

    def requested(fit: Any) -> Tables:
        def of_one(number: int) -> dict[str, Any]:
            return dict(_plan(analysis, model, sets.completed(number))(fit.members[number]))

        if analysis.own != analysis.command.own():
            yield from fit.pooled(of_one).items()

    run = partial(fit_each, job, model, sets)
    return Fitting(model, data, model.observations(first).used, run, requested)


def _set_up(analysis: Analysis[BaseRequests], table: Table) -> tuple[Any, Cohort | Table]:
    model, data = set_up(analysis, table)
    return analysis.own.model_to_fit(model), data


def _plan(analysis: Analysis[BaseRequests], model: Any, data: Cohort | Table) -> Plan:
    return analysis.own.plan(model, data, lambda path: load_files(analysis, [path]))
