"""From a model and a table to what is sampled: the checks, the exclusions and the counts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lifecourse.data.design import check_identified
from lifecourse.data.study import MIN_SUBJECTS, Observations, screen
from lifecourse.data.table import Table
from lifecourse.errors import InputError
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
from lifecourse.numerics.arrays import Flags, Floats, Integers

MAX_PHENOTYPES = 50
MAX_RANDOM_TERMS = 6  # of one level
MAX_BYTES = 4e9


@dataclass(frozen=True)
class Problem:
    layout: Layout
    table: Table  # of the rows used
    used: Flags  # among all rows
    rows: Rows
    facts: dict[str, Any]

    @property
    def subject_of_row(self) -> Integers:
        """In the order of `table`."""
        return self.rows.subject[np.argsort(self.rows.order)]

    def observations(self) -> Observations:
        """With no cluster, a subject's visits are what must stay together."""
        values = np.column_stack([each.read(self.table) for each in self.layout.phenotypes])
        clusters, names = self.rows.cluster[self.subject_of_row], self.layout.model.phenotypes
        return Observations(self.used, values, names, clusters, self.facts["n_subjects"])


def pose(
    model: LatentTrait, table: Table, chains: int, reasons: Mapping[str, Flags] | None = None
) -> Problem:
    """Check the data, and leave out the rows that cannot be used or that meet one of `reasons`."""
    phenotypes = [Phenotype.named(name, table) for name in model.phenotypes]
    _check_roles(model, phenotypes)
    _check_variants(model, table)
    subject = groups(model, table)[0]
    needed = filter(None, [*covariate_columns(model), model.cluster])
    reasons = {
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
    if (count := np.unique(subject).size) < MIN_SUBJECTS:
        raise InputError(
            f"Column {model.subject!r} of {table.source} names only {count} usable subjects. A fit "
            f"needs at least {MIN_SUBJECTS}."
        )

    phenotypes = [
        each.learn(table, each.name in model.binary, model.standardize) for each in phenotypes
    ]
    terms = {
        name: Terms.learn(formula, table, model.standardize, list(model.variants))
        for name, formula in formulas(model).items()
    }
    repeated = [_repeats(subject[each.is_observed(table)]) > 0 for each in phenotypes]
    layout = Layout(model, phenotypes, terms, repeated, _repeats(subject) > 0)
    _check_size(layout, len(table), count, chains)
    rows = layout.rows(table)
    _check_separable(layout, rows)
    _check_levels(layout, rows)
    _check_repeats(layout, rows)
    facts |= {
        "layout": layout.to_json(),
        "n_subjects": count,
        "n_visits": len(table),
        "n_clusters": int(rows.cluster[-1] + 1),
        "n_observed": np.isfinite(rows.values).sum(axis=0).tolist(),
        "n_events": (rows.values[:, len(model.continuous) :] == 1).sum(axis=0).tolist(),
        "phenotype_sds": [
            1.0 if each.levels else float(each.scale * np.nanstd(values, ddof=1))
            for each, values in zip(phenotypes, rows.values.T, strict=True)
        ],
        "term_steps": _steps(layout, rows),
    }
    return Problem(layout, table, used, rows, facts)


def _steps(layout: Layout, rows: Rows) -> list[float]:
    """Steps by which to compare the latent terms: 1 for counts and indicators, or else an SD."""
    terms = layout.terms["latent"]
    matrix = rows.covariates.latent * terms.scale[1:] + terms.centre[1:]
    counts = np.isin(matrix.round(9), (0, 1, 2)).all(axis=0)
    counts |= np.array([name in layout.model.variants for name in layout.latent_names], bool)
    return list(np.where(counts, 1.0, matrix.std(axis=0, ddof=1)).tolist())


def _repeats(subject: Integers) -> int:
    return int(subject.size - np.unique(subject).size)


def _lost_subjects(subject: Integers, reasons: Mapping[str, Flags]) -> dict[str, int]:
    """A subject is counted under the reason that takes its last visit."""
    used, lost, before = np.ones(subject.size, bool), {}, np.unique(subject).size
    for reason, lacking in reasons.items():
        used &= ~lacking
        if (after := np.unique(subject[used]).size) < before:
            lost[reason], before = before - after, after
    return lost


def _check_roles(model: LatentTrait, phenotypes: list[Phenotype]) -> None:
    named = {role: each.columns for role, each in formulas(model).items()}
    for role, columns in named.items():
        for name in columns:
            place = "variants" if role == "latent" and name in model.variants else role
            if role != "direct" and name in named["direct"]:
                raise InputError(
                    f"The covariate {name!r} is in both direct and {place}. Its direct effects "
                    "cannot be told from an effect through the trait, so keep it in one."
                )
            if any(each.expression.columns == [name] for each in phenotypes):
                raise InputError(f"{name!r} is both a phenotype and in {place}. Keep it in one.")
    sources: dict[tuple[str, ...], str] = {}
    for each in phenotypes:
        columns = each.expression.columns
        first = sources.setdefault(tuple(columns), each.name)
        if first != each.name and len(columns) == 1:
            raise InputError(
                f"The phenotypes {first!r} and {each.name!r} are made from the same column, so "
                "the trait would be that column. Keep one."
            )


def _check_variants(model: LatentTrait, table: Table) -> None:
    for name in model.variants:
        counts = table.numbers(name)
        for position in np.flatnonzero((counts < 0) | (counts > 2))[:1]:
            raise InputError(
                f"{table.place(name, position)}: {counts[position]:g} is not an allele count from "
                "0 to 2. Correct it, or leave the cell empty if it is missing."
            )


def _check_size(layout: Layout, rows: int, subjects: int, chains: int) -> None:
    phenotypes, sizes = len(layout.phenotypes), [len(each.names) for each in layout.levels.values()]
    if phenotypes > MAX_PHENOTYPES:
        raise InputError(f"{phenotypes} phenotypes are past the limit of {MAX_PHENOTYPES}.")
    if max(sizes, default=0) > MAX_RANDOM_TERMS:
        raise InputError(
            f"{max(sizes) - 1} random slopes at one level are past the limit of "
            f"{MAX_RANDOM_TERMS - 1}. Simplify subject_slopes or cluster_slopes."
        )
    random, fixed = sum(sizes), len(layout.latent_names) + len(layout.terms["direct"].names)
    shared = rows * 4 * (phenotypes + fixed + random) + subjects * fixed * (phenotypes + random)
    own = rows * (4 * phenotypes + 10) + subjects * (random + 1) * (phenotypes + fixed + random)
    if (size := 8 * (shared + chains * own)) > MAX_BYTES:
        raise InputError(
            f"{rows:,} rows with {phenotypes} phenotypes, {fixed} covariate terms and {chains} "
            f"chains would take {size / 1e9:.1f} GB, past the limit of {MAX_BYTES / 1e9:g} GB. "
            "Use fewer of one of them."
        )


def _check_separable(layout: Layout, rows: Rows) -> None:
    """Refuse covariates that are aliased across the formulas, or where a phenotype is measured."""
    design, (latent, direct, *_) = layout.terms["direct"].design, rows.covariates
    both = replace(design, terms=[*design.terms, *layout.latent_names])
    check_identified(both, np.hstack([direct, latent]))
    for each, observed in zip(layout.phenotypes, np.isfinite(rows.values).T, strict=True):
        try:
            check_identified(design, direct[observed])
        except InputError as error:
            raise InputError(f"In the rows where {each.name!r} is measured: {error}") from None
    for name in set(layout.model.variants) - set(layout.latent_names):
        raise InputError(f"The variant {name!r} must hold numbers, not categories.")


def _varies_within(values: Floats, group: Integers) -> bool:
    """`group` is sorted."""
    return bool(((np.diff(values) != 0) & (np.diff(group) == 0)).any())


def _check_levels(layout: Layout, rows: Rows) -> None:
    model, clusters = layout.model, rows.cluster[-1] + 1
    if model.cluster is not None and clusters in (1, rows.cluster.size):
        fault = "has one level" if clusters == 1 else "gives each subject a cluster of its own"
        raise InputError(
            f"Column {model.cluster!r} {fault}, so the clusters' variance cannot be estimated. "
            "Leave cluster out."
        )
    if not layout.longitudinal and len(layout.terms["subject_slopes"].names) > 1:
        raise InputError("subject_slopes needs subjects with more than one visit. Leave it out.")
    levels = {
        "subject": (rows.covariates.subject_terms, rows.subject),
        "cluster": (rows.covariates.cluster_terms, rows.cluster[rows.subject]),
    }
    for level, terms in layout.levels.items():
        matrix, group = levels[level]
        for name, values in zip(terms.names[1:], matrix.T[1:], strict=True):
            if not _varies_within(values, group):
                raise InputError(
                    f"{name!r} never changes within a {level}, so a {level} cannot have its own "
                    f"slope on it. Remove it from {level}_slopes."
                )


def _check_repeats(layout: Layout, rows: Rows) -> None:
    """A value copied to each visit, or to another phenotype, would pass for one with no noise."""
    observed = np.isfinite(rows.values)
    for j, each in enumerate(layout.phenotypes):
        values, subject = rows.values[observed[:, j], j], rows.subject[observed[:, j]]
        by_chance = 50 if each.levels else 0
        if _repeats(subject) > by_chance and not _varies_within(values, subject):
            raise InputError(
                f"The phenotype {each.name!r} never changes within a subject. If it was measured "
                "once, keep it on that visit's row and leave the subject's other rows empty."
            )
        for k, other in enumerate(layout.phenotypes[:j] if each.levels is None else []):
            pair = rows.values[observed[:, j] & observed[:, k]][:, [j, k]]
            comparable = len(pair) >= MIN_SUBJECTS and np.ptp(pair, axis=0).all()
            if comparable and abs(np.corrcoef(pair.T)[0, 1]) > 1 - 1e-8:
                raise InputError(
                    f"The phenotypes {other.name!r} and {each.name!r} are the same but for their "
                    "units. Keep one."
                )
