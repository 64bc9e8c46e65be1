"""The commands that run many fits."""

from argparse import Namespace
from functools import partial
from inspect import signature
from typing import Any

import pandas as pd

from lifecourse import simulate
from lifecourse.catalog import load
from lifecourse.cli import recipe
from lifecourse.cli.inputs import (
    FIT_FLAGS,
    build_model,
    build_model_and_data,
    fit_options,
    read_files,
    refuse_data_flags,
    set_up,
)
from lifecourse.cli.output import check_out, deliver
from lifecourse.cli.words import names, number_or_word, pairs, value
from lifecourse.data.syntax import formula_columns
from lifecourse.errors import InputError, listed, unknown
from lifecourse.jobs import comparison, cross_validation, outcomes, sensitivity, study
from lifecourse.jobs.job import Job
from lifecourse.reporting.ownership import UNFINISHED, last_recipe
from lifecourse.results.summary import Summary

# These say how to read the files, which happens once, or what to write.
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
        made = recipe.read(last_recipe(folder), None)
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
    if len(grid) < len(arguments.vary):
        raise InputError("--vary names one flag twice. Give all its choices together.")
    for name in grid:
        if name in FIXED + FIT_FLAGS:
            raise InputError(f"--vary takes a model's option or a preparation step, not {name!r}.")
    base, analyses = recipe.settings_of(arguments), {}
    for label, chosen in sensitivity.combinations(grid).items():
        settings = base | {name: value(word) for name, word in chosen.items()}
        settings = {name: each for name, each in settings.items() if each is not None}
        varied = recipe.parse(settings, "--vary")
        build_model(varied)  # so that a bad value is refused now
        own = {k: v for k, v in vars(varied).items() if k not in ("parser", *FIT_FLAGS)}
        analyses[label] = partial(set_up, Namespace(**own))
    table, model = read_files(arguments), build_model(arguments)

    def job(**options: Any) -> pd.DataFrame:
        return sensitivity.run_grid(
            Job.of([model], options), model, table, analyses, arguments.table
        )

    return _run(arguments, "sensitivity", job)


def simulation_study(arguments: Namespace) -> Summary:
    if (arguments.data is None) == (arguments.generator is None):
        raise InputError("Give either --generator, or a file of your own exposures with --effects.")
    words = pairs(arguments.set or [], "set")
    if "seed" in words:
        raise InputError("Each replicate has its own seed, which follows from --seed, not --set.")
    # "none" is the name of a curve here, not the absence of a setting.
    given = {name: word if value(word) is None else value(word) for name, word in words.items()}
    model, generator = (_named_generator if arguments.generator else _own_exposures)(
        arguments, given
    )
    try:
        signature(generator).bind(seed=0)
    except (TypeError, ValueError):
        known = [name for name in signature(generator.func).parameters if name != "seed"]
        raise InputError(
            f"--set needs the options of {generator.func.__name__}: {listed(known)}."
        ) from None
    return _run(
        arguments, "study", partial(study.simulation_study, model, generator, arguments.replicates)
    )


def _named_generator(arguments: Namespace, given: dict[str, Any]) -> tuple[Any, "partial[Any]"]:
    known = [name for name in simulate.__all__ if name.islower() and name != "planned_study"]
    if arguments.generator not in known:
        raise unknown("generator", arguments.generator, known)
    refuse_data_flags(arguments, "join", "has no effect with --generator")
    if arguments.effects:
        raise InputError("--effects has no effect with --generator. Use --set.")
    return build_model(arguments), partial(getattr(simulate, arguments.generator), **given)


def _own_exposures(arguments: Namespace, given: dict[str, Any]) -> tuple[Any, "partial[Any]"]:
    if arguments.model_type.DECLARED.takes == "cohort" and not arguments.exposures:
        raise InputError("A file of your own exposures needs --exposures.")
    model, data = build_model_and_data(arguments)
    if not hasattr(model, "formula"):
        raise InputError("Only a model of one outcome can be planned. Use --generator.")
    words = pairs(arguments.effects or [], "effects")
    effects: Any = {name: number_or_word(word) for name, word in words.items()}
    options: dict[str, Any] = {"subjects": len(data), "outcome": formula_columns(model.formula)[0]}
    options |= given
    options |= {"times": names([str(given["times"])])} if "times" in given else {}
    return model, partial(simulate.planned_study, data, effects, **options)


def _run(arguments: Namespace, name: str, job: Any) -> Summary:
    check_out(arguments, [name], fit=False)
    result = Summary.of(job(**fit_options(arguments), resume=arguments.out / UNFINISHED), name)
    deliver(arguments, result)
    return result
