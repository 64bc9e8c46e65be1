"""The commands that run many fits."""

from argparse import Namespace
from functools import partial
from inspect import signature
from typing import Any

import pandas as pd

from lifecourse import simulate
from lifecourse.catalog import load
from lifecourse.cli import recipe
from lifecourse.cli.inputs import build_model, build_model_and_data, fit_options, read_files, set_up
from lifecourse.cli.output import check_out, deliver
from lifecourse.cli.words import names, pairs, value
from lifecourse.data.syntax import formula_columns
from lifecourse.errors import InputError, unknown
from lifecourse.jobs import comparison, cross_validation, outcomes, sensitivity, study
from lifecourse.jobs.job import Job
from lifecourse.reporting.folder import RECIPES, UNFINISHED
from lifecourse.results.summary import Summary

# These say how to read the files, which happens once, or how to run the job.
FIXED = ("data", "join", "on", "sheet", "decimal", "missing", "labels", "vary", "table", "out")


def cross_validate(arguments: Namespace) -> Summary:
    model, data = build_model_and_data(arguments)
    job = partial(
        cross_validation.cross_validate, model, data, arguments.folds, cluster=arguments.fold_by
    )
    return _run(arguments, "folds", job)


def compare(arguments: Namespace) -> Summary:
    fits, data = {}, []
    for folder in arguments.results:
        fits[folder.name if folder.name not in fits else str(folder)] = load(folder / "fit.nc")
        path = next(
            (folder / name for name in RECIPES[::-1] if (folder / name).exists()),
            folder / RECIPES[0],
        )
        made = recipe.read(path, None)
        if "model_type" not in made:
            raise InputError(f"{folder} was not made by a model's own command, such as lowfr.")
        data.append(build_model_and_data(made)[1])
    options = {"method": arguments.method, "folds": arguments.folds, "cluster": arguments.fold_by}
    return _run(arguments, "comparison", partial(comparison.compare, fits, data, **options))


def scan_outcomes(arguments: Namespace) -> Summary:
    table = read_files(arguments)
    model, data = set_up(arguments, table, scanning=True)
    wanted = names(arguments.outcomes, table.names)
    return _run(
        arguments,
        "outcomes",
        partial(outcomes.scan_outcomes, model, data, wanted, fdr=arguments.fdr),
    )


def sensitivity_grid(arguments: Namespace) -> Summary:
    grid = {name.lstrip("-").replace("-", "_"): choices for name, *choices in arguments.vary}
    for name in grid:
        if name in FIXED or name in fit_options(arguments) or name in ("seed", "cores", "client"):
            raise InputError(f"--vary takes a model's option or a preparation step, not {name!r}.")
    base, analyses = recipe.settings_of(arguments), {}
    for label, chosen in sensitivity.combinations(grid).items():
        settings = base | {name: value(word) for name, word in chosen.items()}
        settings = {name: each for name, each in settings.items() if each is not None}
        varied = recipe.parse(settings, "--vary")
        build_model(varied)  # so that a bad value is refused now
        analyses[label] = partial(
            set_up,
            Namespace(
                **{
                    k: v
                    for k, v in vars(varied).items()
                    if k not in ("parser", *fit_options(varied))
                }
            ),
        )
    table, model = read_files(arguments), build_model(arguments)

    def job(**options: Any) -> pd.DataFrame:
        return sensitivity.run_grid(
            Job.of([model], options), model, table, analyses, arguments.table
        )

    return _run(arguments, "sensitivity", job)


def simulation_study(arguments: Namespace) -> Summary:
    given = {
        name.replace("-", "_"): value(text)
        for name, text in pairs(arguments.set or [], "set").items()
    }
    if (arguments.data is None) == (arguments.generator is None) or (
        arguments.generator and arguments.effects
    ):
        raise InputError("Give either --generator, or a file of your own exposures with --effects.")
    if arguments.generator:
        generators = [
            name for name in simulate.__all__ if name.islower() and name != "planned_study"
        ]
        if arguments.generator not in generators:
            raise unknown("generator", arguments.generator, generators)
        model, generator = build_model(arguments), getattr(simulate, arguments.generator)
    else:
        if arguments.model_type.FITS_COHORT and not arguments.exposures:
            raise InputError("A file of your own exposures needs --exposures.")
        (model, data), generator = build_model_and_data(arguments), simulate.planned_study
        if not hasattr(model, "formula"):
            raise InputError("Only a model of one outcome can be planned. Use --generator.")
        effects = {
            name: value(text) for name, text in pairs(arguments.effects or [], "effects").items()
        }
        own = {"data": data, "effects": effects, "outcome": formula_columns(model.formula)[0]}
        given = {"subjects": len(data)} | given | own
    if "times" in given and not arguments.generator:
        given["times"] = names([str(given["times"])])
    try:
        signature(generator).bind(**given, seed=0)
    except TypeError as error:
        raise InputError(f"--set: {generator.__name__} {error}.") from None
    job = partial(study.simulation_study, model, partial(generator, **given), arguments.replicates)
    return _run(arguments, "study", job)


def _run(arguments: Namespace, name: str, job: Any) -> Summary:
    check_out(arguments, [name], fit=False)
    result = Summary.of(job(**fit_options(arguments), resume=arguments.out / UNFINISHED), name)
    deliver(arguments, result)
    return result
