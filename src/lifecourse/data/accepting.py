"""The data that a model is given, to fit or to predict."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from lifecourse.data.cohort import Cohort
from lifecourse.data.table import Table, as_table
from lifecourse.data.times import Time
from lifecourse.errors import InputError, listed
from lifecourse.numerics.arrays import Flags

Data = TypeVar("Data", Cohort, Table)


def rows_of(data: Data, which: Flags) -> Data:
    """Of data that a model has accepted: in a part of them, a real value may look like a code."""
    if isinstance(data, Table):
        return data.rows(which).trusting(data.names)
    part = data.take(which)
    return replace(part, subjects=part.subjects.trusting(part.subjects.names))


def require_cohort(data: object) -> Cohort:
    if not isinstance(data, Cohort):
        raise InputError(
            f"This model needs a Cohort, not a {type(data).__name__}. Make one with "
            "lc.Cohort.from_wide(...) or lc.Cohort.from_long(...)."
        )
    return data


def require_table(data: object) -> Table:
    if isinstance(data, Cohort):
        raise InputError("This model needs a table, not a Cohort. Give it the file or the frame.")
    return as_table(data)


def ready_to_predict(
    data: object, prepared: Mapping[str, str], covariates: list[str], outcome: str
) -> Cohort:
    """New subjects with a fit's exposures in its order, once sure that they were prepared alike.

    `prepared` is the `preparation` of the fit's exposures.
    """
    cohort = require_cohort(data).without_columns([*covariates, outcome]).select(list(prepared))
    cohort.check_readable()
    for name, how in preparation(cohort.exposures, cohort.logged, cohort.corrections).items():
        if how != prepared[name]:
            raise InputError(
                f"In the fit {name!r} is {prepared[name]}, but in the new cohort it is {how}. "
                "Prepare both the same way."
            )
    require_present(cohort.covariates(covariates), covariates)
    return cohort


def preparation(
    exposures: Iterable[str], logged: Container[str], corrections: Mapping[str, str]
) -> dict[str, str]:
    """The scale that each exposure is on, in words."""
    return {
        name: corrections.get(name, "as measured") + ", and log() was applied" * (name in logged)
        for name in exposures
    }


def check_times(cohort: Cohort, fitted: Sequence[Time]) -> None:
    if new := [time for time in cohort.measured_times() if time not in fitted]:
        raise InputError(
            f"The fit has no times {listed(new)}, only {listed(fitted)}. Bin or select the new "
            "cohort's times as the fitted one's were."
        )


def require_present(table: Table, columns: Iterable[str]) -> None:
    for name in columns:
        problem = "the covariate is missing, so this subject cannot be predicted."
        table.refuse(name, table.is_missing(name), f"{problem} Fill it in, or remove the row.")
