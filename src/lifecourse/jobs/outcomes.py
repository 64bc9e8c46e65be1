"""One exposure model against many outcomes, with false discovery control."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from lifecourse.arguments import checked
from lifecourse.data.cohort import Cohort
from lifecourse.data.formula import SURV, formula_columns, with_outcome
from lifecourse.errors import InputError, unknown
from lifecourse.jobs import figures
from lifecourse.jobs.job import Job, fit_quietly, stack
from lifecourse.model import SampledModel
from lifecourse.options import check_value, is_number
from lifecourse.plots.style import row_name
from lifecourse.regression.intervals import q_values
from lifecourse.results.estimates import key_columns
from lifecourse.results.wording import counted, extent, interval, limits
from lifecourse.settings import Settings

MAX_SAID = 10
# Fewer chains reach the same R-hat and ESS with half the draws.
SHORT = {"chains": 2, "tune": 50}
NORMAL_TAIL = "Each p-value is the normal tail at the posterior mean over its SD. "


@checked
def scan_outcomes(
    model: Any, data: Any, outcomes: str | Sequence[str], *, fdr: float = 0.05, **options: Any
) -> pd.DataFrame:
    """The model's main table for each outcome, with `p_value`, `q_value` and `discovery`.

    `outcomes` are columns, or patterns such as "met_*". Each takes the place of the formula's
    outcome, so "log(y) ~ age" logs them all and "~ age" takes them as they are. For survival
    each is the event, or else a whole "Surv(time, event)". `options` are seed, chains, draws,
    tune, cores, client, progress and resume.
    """
    job = Job.of([model], (SHORT if isinstance(model, SampledModel) else {}) | options)
    if not hasattr(model, "formula"):
        raise InputError(
            f"{type(model).__name__} fits its outcomes together, so it cannot scan them."
        )
    if not model.has_valid_tests:
        raise InputError(
            "This model's error rate is not controlled, so nor would a scan's be. Use its default."
        )
    if not is_number(fdr) or not 0 < fdr < 1:
        raise InputError(f"fdr must lie between 0 and 1, such as 0.05, not {fdr!r}.")
    data = model.accept(data)
    names = _find(outcomes, model, data)
    data = data.without_columns(names) if isinstance(data, Cohort) else data
    main = model.DECLARED.main_table
    models = {name: replace(model, formula=with_outcome(model.formula, name)) for name in names}

    def fit(models: dict[str, Any], stage: str) -> dict[str, Any]:
        tasks = [(each, job.settings(name, main)) for name, each in models.items()]
        return dict(zip(models, job.run(_fit_outcome, data, tasks, stage), strict=True))

    results = fit(models, "Fitting each outcome")
    table, fits = _tested(results, fdr)
    tests, how = table["p_value"].count(), NORMAL_TAIL * ("r_hat" in table)
    if held_back := _held_back(table, model):
        # Enough for a lone discovery, even if one permutation beats it.
        more = math.ceil(2 * tests / fdr)
        again = {name: replace(models[name], permutations=more) for name in held_back}
        table, fits = _tested(results | fit(again, "Permuting the strongest further"), fdr)
        how = (
            f"For {counted(len(again), 'outcome')} with the smallest p-value that "
            f"{model.permutations} permutations allow, the test was repeated with {more}. "
        )
    return job.finish(
        table,
        fits,
        title=f"Scan of {counted(len(names), 'outcome')} by {type(model).__name__}: "
        f"{model.formula}",
        about=f"Each outcome's {main.replace('_', ' ')}, in its own units",
        figure=partial(figures.outcomes, fdr=fdr),
        like=list(results.values()),
        lines=[f"Subjects per outcome: {extent(table['n'])}.", *data.notes],
        findings=_findings(table, fdr),
        methods=f"The model was fitted to each outcome in turn. {how}Benjamini and Hochberg's "
        f"procedure held false discoveries to {fdr:.3g} over all {tests} tests.",
    )


def _tested(results: dict[str, Any], fdr: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    table, fits = stack([{"outcome": name} for name in results], list(results.values()))
    after = list(table).index("p_value") + 1
    table.insert(after, "q_value", q_values(table["p_value"]))
    table.insert(after + 1, "discovery", table["q_value"] <= fdr)
    return table, fits


def _held_back(table: pd.DataFrame, model: Any) -> list[str]:
    """The outcomes that may be no discovery only because permutations were too few."""
    if not getattr(model, "calibrated", False):
        return []
    smallest = table["p_value"] < 1.5 / (model.permutations + 1)
    return list(table["outcome"][smallest & ~table["discovery"]].unique())


def _find(outcomes: str | Sequence[str], model: Any, data: Any) -> list[str]:
    """A pattern passes over IDs, exposures' columns and those that the model already names."""
    table = data.subjects if isinstance(data, Cohort) else data
    named = set(replace(model, formula=with_outcome(model.formula, "\0")).columns())
    own = {data.id, *data.columns, *data.exposures} if isinstance(data, Cohort) else set()
    taken = named | own
    found: list[str] = []
    for word in [outcomes] if isinstance(outcomes, str) else outcomes:
        check_value("Each outcome", word, isinstance(word, str), "a column's name or a pattern")
        matching = [name for name in table.names if fnmatchcase(name, word) and name not in taken]
        if word in named:
            raise InputError(f"{word!r} is in the model, so it cannot also be an outcome.")
        whole = word in table.names or SURV.fullmatch(word)
        if not whole and not matching:
            raise unknown("column", word, table.names, table.source)
        found += [word] if whole else matching
    if not found:
        raise InputError("outcomes is empty. Name at least one column.")
    for word in [found[0], *filter(SURV.fullmatch, found)]:
        for name in formula_columns(with_outcome(model.formula, word)):
            table.column(name)
    return list(dict.fromkeys(found))


def _fit_outcome(data: Any, task: tuple[Any, Settings]) -> tuple[pd.DataFrame, bool]:
    fit = fit_quietly(task[0], data, task[1])
    table = fit.table(fit.model.DECLARED.main_table)
    if "p_value" not in table:
        z = (table["estimate"] / table["sd"]).mask(table["estimate"] == 0, 0)  # if every draw is 0
        table["p_value"] = 2 * ndtr(-z.abs())
    elif (
        "band_lower" in table
    ):  # a curve's p-values allow for all times, so its smallest is its test
        others = [name for name in key_columns(table) if name != "time"]
        table = table.sort_values("p_value", kind="stable").drop_duplicates(others).sort_index()
    return table.drop(columns="q_value", errors="ignore").assign(n=fit.n_subjects), fit.converged


def _size(row: Any) -> str:
    """As a ratio, if the outcome has them."""
    if pd.isna(getattr(row, "ratio", None)):
        return interval(row)
    ratios = limits(np.array([row.ratio, row.ratio_lower, row.ratio_upper]), ratio=True)
    return "a ratio of {} (95% interval {} to {})".format(*ratios)


def _findings(table: pd.DataFrame, fdr: float) -> list[str]:
    found, keys = table[table["discovery"]].sort_values("p_value"), key_columns(table)
    lines = [
        f"{counted(len(found), 'association')} in {counted(found['outcome'].nunique(), 'outcome')} "
        f"at a false discovery rate of {fdr:.3g}."
    ]
    for key, row in zip(found[keys].head(MAX_SAID).to_numpy(), found.itertuples(), strict=False):
        doubt = "" if row.converged else " Its fit did not converge, so do not report it."
        lines.append(f"{row_name(key)}: {_size(row)}; q = {row.q_value:.2g}.{doubt}")
    return lines
