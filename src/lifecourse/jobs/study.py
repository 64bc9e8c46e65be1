"""Simulation studies: how a model does on data whose truth is known."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.arguments import checked
from lifecourse.errors import InputError, refusing
from lifecourse.jobs import figures
from lifecourse.jobs.job import Job, fit_quietly
from lifecourse.jobs.pools import Failure
from lifecourse.options import check_value, is_count
from lifecourse.results.estimates import conclusions, key_columns
from lifecourse.settings import Settings
from lifecourse.tables import null_values

MAX_LISTED = 60  # rows of a table that are scored one by one, as well as together
KEYS = ["table", "quantity", "measure"]

Scores = dict[tuple[str, str, str], float]
Scorer = Callable[[Any, Any], Mapping[str, float]]


@checked
def simulation_study(
    models: Any,
    simulate: Callable[..., Any],
    replicates: int | Sequence[int] = 100,
    *,
    score: Scorer | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A row per model, table, quantity and measure, with its mean and Monte Carlo error.

    `models` is one model or {name: model}; all see the same data. `simulate(seed=...)` gives those,
    as the generators in `lc.simulate` do. `replicates` is a count, or the seeds themselves.
    `score(fit, simulated)` may give {measure: value} in place of the usual measures.
    """
    job, scores = score_replicates(models, simulate, replicates, score=score, **options)
    fits = scores.drop_duplicates(["model", "seed"])
    table = scores.dropna(subset="value").groupby(["model", *KEYS], sort=False)["value"]
    table = table.agg(estimate="mean", mc_error="sem", replicates="count").reset_index()
    squared = table["measure"] == "squared error"
    table.loc[squared, "estimate"] **= 0.5
    table.loc[squared, "mc_error"] /= 2 * table["estimate"]
    table["measure"] = table["measure"].mask(squared, "rmse")
    table["failure"] = ""
    if len(failed := fits[fits["failure"] != ""]):
        failures = failed.groupby(["model", "failure"]).size().reset_index(name="replicates")
        table = pd.concat([table, failures.assign(measure="failed")], ignore_index=True)
    headline = table[(table["quantity"] == "all") & (table["failure"] == "")]
    return job.finish(
        table,
        fits,
        title="Simulation study",
        about="Each measure over the replicates, with its Monte Carlo standard error",
        figure=figures.study,
        lines=[f"{fits['seed'].nunique()} replicates."],
        findings=[
            f"{model}, {name.replace('_', ' ')}: "
            + "; ".join(
                f"{row.measure} {row.estimate:.3g} ± {row.mc_error:.2g}"
                for row in rows.itertuples()
            )
            + "."
            for (model, name), rows in headline.groupby(["model", "table"], sort=False)
        ],
        methods="Each model was fitted to each simulated data set. Power is the share of true "
        "effects found with the right sign, by the model's own 5% test or else its 95% interval. "
        "Ratios are scored by their logs. A window is false if the true curve is zero throughout "
        "it. Fits that did not converge are counted in.",
    )


def score_replicates(
    models: Any,
    simulate: Callable[..., Any],
    replicates: int | Sequence[int],
    *,
    score: Scorer | None = None,
    **options: Any,
) -> tuple[Job, pd.DataFrame]:
    """Each replicate's own scores, which a paired comparison needs."""
    named = dict(models) if isinstance(models, Mapping) else {type(models).__name__: models}
    job = Job.of(list(named.values()), options)
    if not named:
        raise InputError("models is empty. Give a model, or {name: model}.")
    problem = "simulate must be a function of seed= alone, as lc.simulate.birth_cohort is"
    with refusing(problem, TypeError, ValueError):
        signature(simulate).bind(seed=0)
    seeds: list[Any] = list(replicates) if isinstance(replicates, Iterable) else []
    if is_count(replicates, 1):
        seeds = [job.settings(number).seed for number in range(replicates)]  # type: ignore[arg-type]
    valid = bool(seeds) and all(is_count(seed, 0) for seed in seeds)
    check_value("replicates", replicates, valid, "a count, or a list of seeds")
    if not is_count(replicates, 1) and len(set(seeds)) < len(seeds):
        raise InputError("replicates has a seed twice, which would count one data set twice.")
    cases = [(name, int(seed)) for seed in seeds for name in named]
    tasks = [(named[name], replace(job.fitting, seed=seed)) for name, seed in cases]
    rows: list[tuple[Any, ...]] = []
    results = job.run(_replicate, (simulate, score), tasks, "Simulating")
    for case, result in zip(cases, results, strict=True):
        if isinstance(result, Failure):
            rows.append((*case, "", "", "", np.nan, False, result.reason))
        else:
            rows += [(*case, *key, value, result[1], "") for key, value in result[0].items()]
    return job, pd.DataFrame(
        rows, columns=["model", "seed", *KEYS, "value", "converged", "failure"]
    )


def _replicate(
    shared: tuple[Any, Scorer | None], task: tuple[Any, Settings]
) -> tuple[Scores, bool]:
    (simulate, score), (model, settings) = shared, task
    simulated = simulate(seed=settings.seed)
    whole = hasattr(simulated, "data") and (score is not None or hasattr(simulated, "truth"))
    check_value("What simulate returns", simulated, whole, "an object with `data` and `truth`")
    if score is not None:
        fit = fit_quietly(model, simulated.data, settings)
        own = score(fit, simulated)
        valid = isinstance(own, Mapping | pd.Series)
        check_value("What score returns", own, valid, "a dictionary of numbers")
        return {("", "all", name): float(value) for name, value in own.items()}, fit.converged
    main, tables = model.DECLARED.main_table, model.result_type().TABLES
    wanted = set(simulated.truth) & set(tables) | {main}
    monitor = main if len(wanted) == 1 and "windows" not in tables else None
    fit = fit_quietly(model, simulated.data, replace(settings, monitor=monitor))
    scores: Scores = {}
    for name in (name for name in fit.table_names() if name in wanted):
        table = fit.table(name)
        if name in simulated.truth:
            scores |= _estimates(name, table, simulated.truth[name])
        if name == main and "time" not in table:
            scores[name, "all", "any finding"] = float((conclusions(table) != 0).any())
    if "windows" in fit.table_names():
        scores |= _windows(fit.windows(), simulated.truth.get("curve"))
    return scores, fit.converged


def _estimates(name: str, table: pd.DataFrame, truth: pd.DataFrame) -> Scores:
    keys = [key for key in key_columns(table) if key in truth]
    table = table.assign(null=null_values(table), found=conclusions(table))
    table = table.merge(truth[[*keys, "truth"]], on=keys).dropna(subset=["estimate", "truth"])
    # A ratio is scored by its log, so that swapping the event only changes the sign.
    estimate, true = (
        table[each].where(table["null"] == 0, np.log(table[each].where(table["null"] == 1)))
        for each in ("estimate", "truth")
    )
    error, real, found = estimate - true, true != 0, table["found"]
    measures = pd.DataFrame(
        {
            "bias": error,
            "squared error": error**2,
            "coverage": table["truth"].between(table["lower"], table["upper"]),
            "power": (found == np.sign(true)).where(real),
            "false positive rate": (found != 0).where(~real),
        },
        dtype=float,
    )
    scores = {(name, "all", str(measure)): value for measure, value in measures.mean().items()}
    if 1 < len(table) <= MAX_LISTED and "time" not in keys:
        labels = table[keys].astype(str).agg(", ".join, axis=1)
        for label, row in zip(labels, measures.to_dict("records"), strict=True):
            scores |= {(name, label, measure): value for measure, value in row.items()}
    return scores


def _windows(windows: pd.DataFrame, truth: pd.DataFrame | None) -> Scores:
    scores = {("windows", "all", "any finding"): float(len(windows) > 0)}
    if truth is None:
        return scores
    keys = [key for key in truth if key in windows and key != "time"]
    real, hits = truth[truth["truth"].fillna(0) != 0], []
    for _, window in windows.iterrows():
        own = real[(real[keys] == window[keys]).all(axis=1)]
        hits.append(own["time"].between(window["start"], window["end"]).any())
    scores["windows", "all", "false-window rate"] = float(not all(hits))
    scores["windows", "all", "power"] = float(any(hits)) if len(real) else np.nan
    return scores
