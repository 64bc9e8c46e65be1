"""A model's command: fit a file, print the summary, and write the results."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.cli.inputs import build_cohort, build_model, names, sampling_options
from lifecourse.data.cohort import Cohort
from lifecourse.data.times import locate
from lifecourse.errors import InputError, unknown
from lifecourse.reporting.folder import check_folder, write_folder
from lifecourse.results.checks import calibration
from lifecourse.results.fit import Fit

Cells = tuple[list[str], list[str] | None]  # exposures or groups, and times


def run(arguments: Namespace) -> Fit:
    model = build_model(arguments)
    cohort = build_cohort(arguments, model.formula)
    contrasts = [_cells(text, model, cohort) for text in arguments.contrast]
    surfaces = [_axes(pair, model, cohort) for pair in arguments.surface]
    if not np.isfinite(arguments.levels).all():
        raise InputError("--levels must be two finite numbers.")
    inputs = [path for path in (arguments.data, arguments.subjects) if path]
    check_folder(arguments.out, inputs, model.result_type().TABLES)

    fit = model.fit(cohort, **sampling_options(arguments))
    tables = fit.tables(per=arguments.per, levels=arguments.levels)
    for exposures, times in contrasts:
        extra = fit.contrast(exposures, times, levels=arguments.levels, per=arguments.per)
        tables["contrast"] = pd.concat([tables["contrast"], extra], ignore_index=True)
    for number, (x, y) in enumerate(surfaces, 1):
        tables[f"surface_{number}"] = fit.surface(x, y, per=arguments.per)
    try:
        if arguments.checks and not fit.run.interrupted:
            tables["calibration"] = calibration(fit.predictive_checks(cohort))
    finally:  # a failed or interrupted check must not cost the fit
        write_folder(fit, tables, arguments.out)
        print(fit.summary(per=arguments.per))
        print(f"\nWrote {arguments.out / 'report.html'}, with fit.nc and a CSV file per table.")
    return fit


def _cells(text: str, model: Any, cohort: Cohort) -> Cells:
    """Read "mbp,mcpp@1,2", checking its names now and not after sampling."""
    known = [*cohort.exposures, *model.groups]
    listed, _, when = (text, "", "") if text in known or "@" not in text else text.rpartition("@")
    exposures, times = names([listed], known), names([when]) or None
    for name in exposures or [text]:
        if name not in known:
            raise unknown("exposure or group", name, known)
    locate("time", times, cohort.times)
    return exposures, times


def _axes(pair: list[str], model: Any, cohort: Cohort) -> list[Cells]:
    axes = [_cells(text, model, cohort) for text in pair]
    members = [{m for name in each for m in model.groups.get(name, [name])} for each, _ in axes]
    places = [set(locate("time", times, cohort.times)) for _, times in axes]
    if members[0] & members[1] and places[0] & places[1]:
        raise InputError(f"--surface {' '.join(pair)}: both axes hold the same exposure and time.")
    return axes
