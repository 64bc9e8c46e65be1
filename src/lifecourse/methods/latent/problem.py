"""From a model and a table to what is sampled: the checks, the exclusions and the counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lifecourse.data.answerable import check_unstacked
from lifecourse.data.reach import Reach
from lifecourse.data.table import MIN_SUBJECTS, Table
from lifecourse.errors import InputError
from lifecourse.methods.latent import limits
from lifecourse.methods.latent.layout import (
    Layout,
    Rows,
    Terms,
    covariate_columns,
    formulas,
    groups,
)
from lifecourse.methods.latent.model import LatentTrait
from lifecourse.methods.latent.phenotypes import Phenotype
from lifecourse.methods.latent.priors import Widening
from lifecourse.numerics.arrays import Flags, Integers
from lifecourse.regression.frame import Observations
from lifecourse.regression.selection import outside_subset, screen


@dataclass(frozen=True)
class Problem:
    layout: Layout
    table: Table  # of the rows used
    used: Flags  # among all rows
    rows: Rows
    widening: Widening
    facts: dict[str, Any]

    @property
    def subject_of_row(self) -> Integers:
        """In the order of `table`."""
        return self.rows.subject[np.argsort(self.rows.order)]


def build_problem(
    model: LatentTrait, table: Table, chains: int, reasons: Mapping[str, Flags] | None = None
) -> Problem:
    """Check the data, and leave out the rows that cannot be used or that meet one of `reasons`."""
    phenotypes = [Phenotype.named(name, table) for name in model.phenotypes]
    check_unstacked(table, None if model.subject else model.columns())
    limits.check_roles(model, phenotypes)
    subject = groups(model, table)[0]
    needed = filter(None, [*covariate_columns(model), model.cluster])
    reasons = {
        **outside_subset(model, table),
        **(reasons or {}),
        "no phenotype measured": ~np.any([each.is_observed(table) for each in phenotypes], axis=0),
        **{f"missing {name}": table.is_missing(name) for name in needed},
    }
    used, lost_visits = screen(table, reasons)
    facts: dict[str, Any] = {
        "exclusions": _lost_subjects(subject, reasons),
        "lost_visits": lost_visits,
    }
    table, subject = table.rows(used), subject[used]
    if (count := limits.count_subjects(subject)) < MIN_SUBJECTS:
        raise InputError(
            f"Column {model.subject!r} of {table.source} names only {count} usable subjects. A fit "
            f"needs at least {MIN_SUBJECTS}."
        )

    phenotypes = [
        each.learn(table, each.name in model.binary, model.standardize) for each in phenotypes
    ]
    terms = {name: Terms.learn(formula, table, model) for name, formula in formulas(model).items()}
    repeated = [limits.count_repeats(subject[each.is_observed(table)]) > 0 for each in phenotypes]
    layout = Layout(model, phenotypes, terms, repeated, limits.count_repeats(subject) > 0)
    limits.check_size(layout, len(table), count, chains)
    rows = layout.rows(table)
    limits.check_separable(layout, rows)
    limits.check_levels(layout, rows)
    limits.check_repeats(layout, rows)
    widening = Widening.of(layout, rows)
    facts |= {
        "layout": layout.to_json(),
        "widened": bool(np.concatenate(widening).max() > 1),
        "n_subjects": count,
        "n_visits": len(table),
        "n_clusters": int(rows.cluster[-1] + 1),
        "n_observed": np.isfinite(rows.values).sum(axis=0).tolist(),
        "n_events": (rows.values[:, len(model.continuous) :] == 1).sum(axis=0).tolist(),
        "phenotype_sds": [
            1.0 if each.levels else float(each.scale * np.nanstd(values, ddof=1))
            for each, values in zip(phenotypes, rows.values.T, strict=True)
        ],
        "reach": Reach.learn(table, covariate_columns(model)).to_json(),
        "term_steps": _steps(layout, rows),
    }
    return Problem(layout, table, used, rows, widening, facts)


def _steps(layout: Layout, rows: Rows) -> list[float]:
    """Steps by which to compare the latent terms: 1 for counts and indicators, or else an SD."""
    terms = layout.terms["latent"]
    matrix = rows.covariates.latent * terms.scale[1:] + terms.centre[1:]
    counts = np.isin(matrix.round(9), (0, 1, 2)).all(axis=0)
    counts |= layout.is_variant
    return list(np.where(counts, 1.0, matrix.std(axis=0, ddof=1)).tolist())


def _lost_subjects(subject: Integers, reasons: Mapping[str, Flags]) -> dict[str, int]:
    """A subject is counted under the reason that takes its last visit."""
    used, lost, before = np.ones(subject.size, bool), {}, limits.count_subjects(subject)
    for reason, lacking in reasons.items():
        used &= ~lacking
        if (after := limits.count_subjects(subject[used])) < before:
            lost[reason], before = before - after, after
    return lost


def observations(model: LatentTrait, table: Table) -> Observations:
    """With no cluster, a subject's visits are what must stay together."""
    problem = build_problem(model, table, chains=1)
    values = np.column_stack([each.read(problem.table) for each in problem.layout.phenotypes])
    clusters, subjects = problem.rows.cluster[problem.subject_of_row], problem.facts["n_subjects"]
    return Observations(problem.used, values, model.phenotypes, clusters, subjects)
