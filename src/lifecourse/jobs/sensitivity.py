"""How each conclusion moves over a grid of options and preparation steps."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import product
from math import prod
from typing import Any

import pandas as pd

from lifecourse.arguments import checked
from lifecourse.errors import InputError, check_known, listed, unknown
from lifecourse.jobs import figures
from lifecourse.jobs.job import Job, fit_quietly, stack
from lifecourse.results.estimates import conclusions, key_columns
from lifecourse.results.wording import counted, extent
from lifecourse.settings import Settings

MAX_ANALYSES = 1_000
MAX_SAID = 10

Step = Callable[[Any], Any]
Analysis = Callable[[Any], tuple[Any, Any]]  # from the data to a model and its own data


@checked
def sensitivity(
    model: Any,
    data: Any,
    grid: Mapping[str, Sequence[Any] | Mapping[str, Step | None]],
    *,
    table: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A table of estimates for every combination in `grid`, with each row's `conclusion`.

    `grid` gives a model's option a list of values, as in {"factors": [2, 3]}, and a preparation
    step its choices, as in {"scale": {"raw": None, "log": lc.Cohort.log}}. Steps apply in order.
    `changed` marks a conclusion unlike that of the first combination.
    """
    job, known = Job.of([model], options), [each.name for each in fields(model)]
    for name, choices in grid.items():
        if isinstance(choices, Mapping):
            if not all(step is None or callable(step) for step in choices.values()):
                raise InputError(f"Each choice of the step {name!r} must be a function, or None.")
        elif name not in known:
            raise unknown("option", name, known, type(model).__name__)
    analyses = {}
    for label, chosen in combinations(grid).items():
        steps = {k: grid[k][v] for k, v in chosen.items() if isinstance(grid[k], Mapping)}
        changed = replace(model, **{k: v for k, v in chosen.items() if k not in steps})
        analyses[label] = partial(_prepared, changed, list(steps.values()))
    data = model.accept(data) if model.DECLARED.takes == "cohort" else data
    return run_grid(job, model, data, analyses, table)


def combinations(grid: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each combination of choices, by its label."""
    if not grid or any(
        isinstance(each, str) or not isinstance(each, Collection) or not len(each)
        for each in grid.values()
    ):
        raise InputError("Give each thing to vary a list of choices, as in {'factors': [2, 3]}.")
    if (count := prod(map(len, grid.values()))) > MAX_ANALYSES:
        raise InputError(f"The grid has {count:,} analyses; the limit is {MAX_ANALYSES:,}.")
    found = (dict(zip(grid, choices, strict=True)) for choices in product(*grid.values()))
    return {"; ".join(f"{name} = {value}" for name, value in each.items()): each for each in found}


def run_grid(
    job: Job, model: Any, data: Any, analyses: Mapping[str, Analysis], name: str | None
) -> pd.DataFrame:
    name = name or model.DECLARED.main_table
    check_known("table", [name], model.result_type().TABLES)
    # One seed for all, so that less of each difference is noise.
    tasks = [(analysis, name, job.settings("", monitor=name)) for analysis in analyses.values()]
    results = job.run(_analyse, data, tasks, "Fitting each analysis")
    table, fits = stack([{"analysis": label} for label in analyses], results)
    keys = [key for key in key_columns(table) if key != "analysis"]
    first = table.groupby(keys, dropna=False)["conclusion"].transform("first")
    changed = table["conclusion"].notna() & (table["conclusion"] != first)
    table.insert(len(table.columns) - 2, "changed", changed)
    moved = table.loc[table["changed"], keys].drop_duplicates()
    total = len(table.loc[table["conclusion"].notna(), keys].drop_duplicates())
    findings = [f"{len(moved)} of {counted(total, 'conclusion')} differ between the analyses."]
    for _, rows in table.merge(moved.head(MAX_SAID)).groupby(keys, sort=False):
        counts = ", ".join(f"{k} in {n}" for k, n in rows["conclusion"].value_counts().items())
        findings.append(f"{listed(rows[keys].iloc[0])}: {counts}.")
    return job.finish(
        table,
        fits,
        title=f"Sensitivity of {type(model).__name__}: {model.label()}",
        about=f"The {name.replace('_', ' ')} of each analysis, in that analysis's own units",
        figure=figures.sensitivity,
        lines=[f"Subjects per analysis: {extent(table['n'])}."],
        findings=findings,
        methods="Every combination of choices was fitted. A conclusion is positive or negative if "
        "the model's own 5% test, or else its 95% interval, says so.",
    )


def _prepared(model: Any, steps: list[Step | None], data: Any) -> tuple[Any, Any]:
    for step in filter(None, steps):
        data = step(data)
    return model, data


def _analyse(data: Any, task: tuple[Analysis, str, Settings]) -> tuple[pd.DataFrame, bool]:
    analysis, name, settings = task
    fit = fit_quietly(*analysis(data), settings)
    table = fit.table(name)
    if not {"estimate", "lower", "upper"} <= set(table) or name == "windows":
        raise InputError(
            f"The rows of {name!r} cannot be matched as estimates. Choose another table."
        )
    words = conclusions(table).map({1: "positive", -1: "negative", 0: "unclear"})
    table.attrs = {}
    return table.assign(n=fit.n_subjects, conclusion=words), fit.converged
