"""The tables with which a paper describes those whom it analysed, and those it did not."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.data.cohort import Cohort
from lifecourse.data.exposures import as_cohort
from lifecourse.data.formula import split_formula
from lifecourse.data.table import Table
from lifecourse.description.characteristics import Characteristic, read_characteristic, tabulate
from lifecourse.description.detection import MAX_TIMES, detection_table
from lifecourse.description.means import Group
from lifecourse.designs import GROUPINGS, StudyDesign
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Flags
from lifecourse.regression.selection import select
from lifecourse.tables import captioned

TABLES = ("characteristics", "excluded", "detection")
CELLS = "mean (SD), median [quartiles] or number (%)"


def subject_tables(
    model: Any,
    data: Cohort | Table,
    by: str | None = None,
    columns: Iterable[str] = (),
    measured: Cohort | None = None,
    used: Flags | None = None,
) -> dict[str, pd.DataFrame]:
    """Of the subjects whom a model uses, with its own columns and then these others.

    By default, Table 1 is split by the model's first modifier, if that has levels. The detection
    table is of the exposures `measured`, if those are more than were analysed. `used` gives
    the rows analysed, if imputing adds to them.
    """
    table = data.subjects if isinstance(data, Cohort) else data
    exposures = data.exposures if isinstance(data, Cohort) else getattr(model, "exposures", ())
    used = model.observations(data).used if used is None else used
    skipped = {*exposures, *(getattr(model, name, None) for name in (*GROUPINGS, "subject"))}
    formula = getattr(model, "plain_formula", getattr(model, "formula", "y ~ 1"))
    factors = {each.column for each in split_formula(formula).covariates.variables if each.factor}
    own = [name for name in model.columns() if name not in skipped]
    characteristics = readable(table.trusting(own), own, factors)
    characteristics += [read_characteristic(table, name) for name in columns if name not in own]
    modifiers = [*getattr(model, "modifiers", ()), getattr(model, "modifier", None)]
    by = by or next(
        (each.name for each in characteristics if each.name in modifiers and each.levels), None
    )
    if exposures and not isinstance(data, Cohort):
        data = as_cohort(data, exposures)
    return paper_tables(measured or data, model, used, characteristics, by)


def readable(
    table: Table, names: Iterable[str], factors: Iterable[str] = ()
) -> list[Characteristic]:
    """Those of the columns that can be shown."""
    found = []
    for name in names:
        with suppress(InputError):
            found.append(read_characteristic(table, name, name in factors))
    return found


def paper_tables(
    data: Cohort | Table,
    design: object,
    used: Flags,
    characteristics: list[Characteristic],
    by: str | None,
) -> dict[str, pd.DataFrame]:
    """`design` has a model's fields for its subset and its sampling."""
    table = data.subjects if isinstance(data, Cohort) else data
    analysed, eligible = Group(np.flatnonzero(used)), np.ones(len(table), bool)
    if StudyDesign.of(design) != StudyDesign():
        chosen, eligible = select(design, table, {"": ~used}), select(design, table, {}).used
        weights = chosen.weights if getattr(design, "case_weights", None) else None
        analysed = Group(analysed.rows, weights, chosen.sample)
    # A subject with several rows is described by the first that is used.
    subject = data.id if isinstance(data, Cohort) and data.repeated else None
    first = _first_rows(table, subject or getattr(design, "subject", None), used)
    analysed = analysed.take(first[analysed.rows])
    weighted = "; all but the numbers are weighted" * (analysed.weights is not None)
    shown = [each for each in characteristics if each.name != by]
    groups = {"all": analysed} | (_split(table, by, analysed) if by else {})
    about = f"The subjects{f', by {by}' * bool(by)}: {CELLS}{weighted}"
    tables = {"characteristics": _table(shown, groups, about, "Characteristics")}
    if (first & ~used).any():
        sets = {"analysed": used, "excluded": ~used}
        if (eligible & ~used).any() and not eligible.all():
            sets["of whom eligible"] = eligible & ~used
        groups = {name: Group(np.flatnonzero(first & rows)) for name, rows in sets.items()}
        about = f"The analysed and the excluded, unweighted: {CELLS}"
        tables["excluded"] = _table(characteristics, groups, about, "Analysed and excluded")
    if isinstance(data, Cohort) and len(data.times) <= MAX_TIMES and not data.series:
        tables["detection"] = detection_table(data, analysed)
    return tables


def _first_rows(table: Table, subject: str | None, used: Flags) -> Flags:
    if not subject:
        return np.ones(len(table), bool)
    order = np.argsort(~used, kind="stable")
    return ~table.labels(subject).iloc[order].duplicated().to_numpy()[np.argsort(order)]


def _split(table: Table, by: str, everyone: Group) -> dict[str, Group]:
    _, values, levels, _ = read_characteristic(table, by, factor=True)
    values = values[everyone.rows]
    named = [
        f"{by} = {level}" if table.is_numeric(by) or level == "all" else level
        for level in levels or ()
    ]
    parts = {name: values == place for place, name in enumerate(named)}
    parts[f"{by} missing"] = np.isnan(values)
    return {name: everyone.take(inside) for name, inside in parts.items() if inside.any()}


def _table(
    characteristics: list[Characteristic], groups: Mapping[str, Group], about: str, title: str
) -> pd.DataFrame:
    return captioned(tabulate(characteristics, groups), about, title=title, across="group")
