"""A first command for a file, from guesses at what its columns are. It is tried first."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields
from itertools import islice, product
from subprocess import list2cmdline
from typing import Any

import numpy as np

from lifecourse.cli.analysis import Analysis
from lifecourse.cli.arguments import parse
from lifecourse.cli.commands import COHORT
from lifecourse.cli.flags import as_words
from lifecourse.cli.inputs import build_cohort, set_up
from lifecourse.data.answerable import SUBJECT
from lifecourse.data.cohort import Cohort
from lifecourse.data.formula import quoted
from lifecourse.data.table import Table
from lifecourse.description.columns import describe_columns, flag_columns
from lifecourse.description.exposures import is_regular
from lifecourse.designs import OPTIONS
from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats

Options = dict[str, Any]
MAX_EXPOSURES, MAX_COLUMNS, MAX_TRIES = 15, 300, 12
TIMED = re.compile(r"(.+?)([_.\- ][^\W\d_]*)(\d+)")  # such as bpa_t1
TIME = re.compile(r"(?i)(\b|_)(time|visit|wave|trimester|day|week|month|year|age)s?(\b|_)")
OUTCOME = re.compile(r"(?i)^y$|^out$|outcome|birth.?w|bmi|glucose|score|(\b|_)(iq|qi|sbp)(\b|_)")
COVARIATES = [re.compile(each) for each in (r"(?i)(?<![a-z])age|ageyr", r"(?i)sex|gend|male$")]


def first_command(analysis: Analysis[Any], table: Table) -> str:
    """The closing lines of a description."""
    kept = [*(each.name for group in COHORT for each in fields(group)), *OPTIONS]
    given = {name: value for name, value in analysis.given.items() if name in kept}
    faults = []
    for words in islice(_candidates(analysis, table, given), MAX_TRIES):
        try:
            model, data = set_up(parse(words), table)  # type: ignore[arg-type]
            model.fit(data, progress=False)
        except InputError as error:
            faults.append(error)
            continue
        line = (list2cmdline if os.name == "nt" else shlex.join)(["lifecourse", *words])
        return f"This command runs on the file. Change its guesses to suit your question:\n{line}"
    reason = faults[0] if faults else "It needs an outcome and an exposure that are numbers."
    return f"No model runs on this file yet. {reason}"


def _candidates(analysis: Analysis[Any], table: Table, given: Options) -> Iterator[list[str]]:
    for shape in [{}] if "exposures" in given else _shapes(table, given):
        options = given | shape
        try:
            shaped = parse(["describe", *as_words(options)])
            cohort = build_cohort(shaped, table, [])  # type: ignore[arg-type]
        except InputError:
            continue
        if not is_regular(cohort) and not cohort.binned and not isinstance(cohort.times[0], str):
            options["bin_edges"] = cohort.times[0], cohort.times[-1]  # each subject's average
        for formula in _formulas(cohort, options):
            yield ["exposure-regression", *as_words(options | {"formula": formula})]


def _shapes(table: Table, given: Options) -> Iterator[Options]:
    """Ways to find the exposures: in a wide table's names, in a long table, or measured once."""
    id = given.get("id") or next(filter(SUBJECT.fullmatch, table.names), None)
    measured = _measurements(table, given)
    if id and table.labels(id).duplicated().mean() > 1 / 3:
        rows = table.frame.groupby(table.labels(id).array)
        varying = [name for name in measured if rows[name].nunique().max() > 1]
        for time in filter(TIME.search, table.names):
            if exposures := [name for name in varying if not TIME.search(name)][:MAX_EXPOSURES]:
                yield {"id": id, "time": time, "exposures": tuple(exposures)}
    series = defaultdict[str, list[str]](list)
    for match in filter(None, map(TIMED.fullmatch, table.names)):
        series[match[2]].append(match[1])
    for joint, stems in sorted(series.items(), key=lambda each: -len(each[1]))[:1]:
        if len(set(stems)) < len(stems):
            yield {"exposures": (f"{{exposure}}{joint}{{time}}",)}
    if flags := dict(islice(flag_columns(table, measured).items(), MAX_EXPOSURES)):
        yield {"exposures": tuple(flags), "detection_flags": flags, "log": True}
    others = [name for name in _outcomes(list(measured))[1:] if not _is_covariate(name)]
    # Concentrations are positive, and skewed to the right.
    skewed = [name for name in others if _is_skewed(measured[name])]
    if len(skewed) > min(2, len(others) / 2):
        yield {"exposures": tuple(skewed[:MAX_EXPOSURES]), "log": True}
    for count in (MAX_EXPOSURES, 1) if others else ():
        yield {"exposures": tuple(others[-count:])}


def _formulas(cohort: Cohort, options: Options) -> Iterator[str]:
    taken = {*cohort.columns, *cohort.exposures, *cohort.varying, cohort.id}
    table = cohort.subjects
    names = [name for name in table.names if name not in taken]
    measured = list(_measurements(table, options, names))
    binary = [name for name in names if table.labels(name).nunique() == 2]
    outcomes = _outcomes(measured) + [name for name in binary if not _is_covariate(name)]
    found = [next(filter(pattern.search, names), None) for pattern in COVARIATES]
    for outcome, adjusted in product(outcomes[:2], (True, False)):
        covariates = [quoted(name) for name in found if name and name != outcome and adjusted]
        yield f"{quoted(outcome)} ~ {' + '.join(covariates) or 1}"


def _measurements(
    table: Table, options: Options, names: list[str] | None = None
) -> dict[str, Floats]:
    """The values of the columns that are numbers, but for IDs and those of the design."""
    named = [options.get(each) for each in ("id", *OPTIONS)]
    names = table.names if names is None else names
    names = [name for name in names if name not in named and not SUBJECT.fullmatch(name)]
    return describe_columns(table, names[:MAX_COLUMNS])[1]


def _outcomes(names: list[str]) -> list[str]:
    """The likeliest first."""
    return sorted(names, key=lambda name: (not OUTCOME.search(name), _is_covariate(name)))


def _is_covariate(name: str) -> bool:
    return any(pattern.search(name) for pattern in COVARIATES)


def _is_skewed(values: Floats) -> bool:
    lowest, low, middle, high = np.quantile(values[np.isfinite(values)], [0, 0.05, 0.5, 0.95])
    return bool(lowest > 0 and high - middle > 3 * (middle - low) > 0)
