"""The commands that run many fits."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from inspect import signature
from typing import Any

import pandas as pd

from lifecourse import simulate
from lifecourse.catalog import load
from lifecourse.cli import recipe
from lifecourse.cli.analysis import Analysis
from lifecourse.cli.commands import (
    Comparison,
    Folds,
    Grid,
    Outcomes,
    Results,
    Running,
    Study,
)
from lifecourse.cli.inputs import build_model_and_data, read_files, set_up
from lifecourse.cli.output import check_out, deliver
from lifecourse.cli.sources import Files
from lifecourse.data.formula import split_formula
from lifecourse.errors import InputError, listed, unknown
from lifecourse.jobs import comparison, cross_validation, outcomes, sensitivity, study
from lifecourse.jobs.job import Job
from lifecourse.reporting.ownership import UNFINISHED, last_recipe
from lifecourse.results.summary import Summary
from lifecourse.words import names, value

# These say how to read the files, which happens once, or what to write.
FIXED = [each.name for group in (Files, Grid, Results, Running) for each in fields(group)]


def cross_validate(analysis: Analysis[Folds]) -> Summary:
    (model, data), own = build_model_and_data(analysis), analysis.own
    folds = 10 if own.folds is None else own.folds
    job = partial(cross_validation.cross_validate, model, data, folds, cluster=own.fold_by)
    return _run(analysis, "folds", job)


def compare(analysis: Analysis[Comparison]) -> Summary:
    fits, data, own = {}, [], analysis.own
    for folder in own.results:
        fits[folder.name if folder.name not in fits else str(folder)] = load(folder / "fit.nc")
        made = recipe.read(last_recipe(folder), None)
        if made.command.model is None:
            raise InputError(f"{folder} was not made by a model's own command, such as lowfr.")
        data.append(build_model_and_data(made)[1])
    options: dict[str, Any] = {"method": own.method, "folds": own.folds, "cluster": own.fold_by}
    return _run(analysis, "comparison", partial(comparison.compare, fits, data, **options))


def scan_outcomes(analysis: Analysis[Outcomes]) -> Summary:
    table = read_files(analysis)
    model, data = set_up(analysis, table, scanning=True)
    wanted = names(analysis.own.outcomes, table.names)
    job = partial(outcomes.scan_outcomes, model, data, wanted, fdr=analysis.own.fdr)
    return _run(analysis, "outcomes", job)


def sensitivity_grid(analysis: Analysis[Grid]) -> Summary:
    grid = {name.lstrip("-").replace("-", "_"): choices for name, *choices in analysis.own.vary}
    if len(grid) < len(analysis.own.vary):
        raise InputError("--vary names one flag twice. Give all its choices together.")
    if fixed := [name for name in grid if name in FIXED]:
        raise InputError(f"--vary takes a model's option or a preparation step, not {fixed[0]!r}.")
    base, analyses = {k: v for k, v in analysis.given.items() if k not in analysis.running}, {}
    for label, chosen in sensitivity.combinations(grid).items():
        given = base | {name: value(word) for name, word in chosen.items()}
        given = {name: each for name, each in given.items() if each is not None}
        varied = Analysis[Grid].of(analysis.words, analysis.command, given, "--vary")
        varied.model()  # so that a bad value is refused now
        analyses[label] = partial(set_up, varied)
    table, model = read_files(analysis), analysis.model()

    def job(**options: Any) -> pd.DataFrame:
        followed = analysis.own.table
        return sensitivity.run_grid(Job.of([model], options), model, table, analyses, followed)

    return _run(analysis, "sensitivity", job)


def simulation_study(analysis: Analysis[Study]) -> Summary:
    own = analysis.own
    if (analysis.files.data is None) == (own.generator is None):
        raise InputError("Give either --generator, or a file of your own exposures with --effects.")
    if "seed" in own.set:
        raise InputError("Each replicate has its own seed, which follows from --seed, not --set.")
    # "none" is the name of a curve here, not the absence of a setting.
    given = {name: word if value(word) is None else value(word) for name, word in own.set.items()}
    model, generator = (_named_generator if own.generator else _own_exposures)(analysis, given)
    try:
        signature(generator).bind(seed=0)
    except (TypeError, ValueError):
        known = [name for name in signature(generator.func).parameters if name != "seed"]
        raise InputError(
            f"--set needs the options of {generator.func.__name__}: {listed(known)}."
        ) from None
    return _run(
        analysis, "study", partial(study.simulation_study, model, generator, own.replicates)
    )


def _named_generator(
    analysis: Analysis[Study], given: dict[str, Any]
) -> tuple[Any, "partial[Any]"]:
    known = [name for name in simulate.__all__ if name.islower() and name != "planned_study"]
    if (name := str(analysis.own.generator)) not in known:
        raise unknown("generator", name, known)
    analysis.refuse(analysis.command.reads, "has no effect with --generator")
    if analysis.own.effects:
        raise InputError("--effects has no effect with --generator. Use --set.")
    return analysis.model(), partial(getattr(simulate, name), **given)


def _own_exposures(analysis: Analysis[Study], given: dict[str, Any]) -> tuple[Any, "partial[Any]"]:
    if analysis.command.model.DECLARED.takes == "cohort" and not analysis.arrangement.exposures:
        raise InputError("A file of your own exposures needs --exposures.")
    model, data = build_model_and_data(analysis)
    if not hasattr(model, "formula"):
        raise InputError("Only a model of one outcome can be planned. Use --generator.")
    formula = split_formula(getattr(model, "plain_formula", model.formula))
    effects: Any = analysis.own.effects  # the generator refuses a word
    options: dict[str, Any] = {"subjects": len(data), "outcome": formula.outcome.columns[0]}
    if formula.times:
        options["time"] = formula.times[-1].columns[0]
    if formula.offsets:
        options["offset"] = formula.offsets[0].columns[0]
    if "cluster_sd" in given:
        options["cluster"] = getattr(model, "cluster", None) or getattr(model, "psu", None)
    options |= given
    options |= {"times": names([str(given["times"])])} if "times" in given else {}
    return model, partial(simulate.planned_study, data, effects, **options)


def _run(analysis: Analysis[Any], name: str, job: Callable[..., pd.DataFrame]) -> Summary:
    check_out(analysis, [name], fit=False)
    result = Summary.of(job(**analysis.running, resume=analysis.out / UNFINISHED), name)
    deliver(analysis, result)
    return result
