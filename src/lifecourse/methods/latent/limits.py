"""What is refused before any work."""

from dataclasses import replace

import numpy as np

from lifecourse.data.design import check_identified
from lifecourse.data.table import MIN_SUBJECTS, Table
from lifecourse.errors import InputError, refusing
from lifecourse.methods.latent.layout import Layout, Rows, formulas
from lifecourse.methods.latent.model import LatentTrait
from lifecourse.methods.latent.phenotypes import Phenotype
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.settings import check_bytes

MAX_PHENOTYPES = 50
MAX_RANDOM_TERMS = 6  # of one level


def check_roles(model: LatentTrait, phenotypes: list[Phenotype]) -> None:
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


def check_variants(model: LatentTrait, table: Table) -> None:
    for name in model.variants:
        counts = table.numbers(name)
        invalid = (counts < 0) | (counts > 2)
        problem = f"{counts[invalid.argmax()]:g} is not an allele count from 0 to 2."
        advice = "Correct it, or leave the cell empty if it is missing."
        table.refuse(name, invalid, f"{problem} {advice}")


def check_size(layout: Layout, rows: int, subjects: int, chains: int) -> None:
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
    own = rows * (6 * phenotypes + 10) + subjects * (random + 1) * (phenotypes + fixed + random)
    what = f"{rows:,} rows with {phenotypes} phenotypes, {fixed} terms and {chains} chains"
    check_bytes(8 * (shared + chains * own), what, "Use fewer of one of them.")


def check_separable(layout: Layout, rows: Rows) -> None:
    """Refuse covariates that are aliased across the formulas, or where a phenotype is measured."""
    design, (latent, direct, *_) = layout.terms["direct"].design, rows.covariates
    both = replace(design, terms=[*design.terms, *layout.latent_names])
    check_identified(both, np.hstack([direct, latent]))
    for each, observed in zip(layout.phenotypes, np.isfinite(rows.values).T, strict=True):
        with refusing(f"In the rows where {each.name!r} is measured", InputError):
            check_identified(design, direct[observed])
    if factors := set(layout.model.variants) - set(layout.latent_names):
        raise InputError(f"The variant {min(factors)!r} must hold numbers, not categories.")


def _varies_within(values: Floats, group: Integers) -> bool:
    """`group` is sorted."""
    return bool(((np.diff(values) != 0) & (np.diff(group) == 0)).any())


def check_levels(layout: Layout, rows: Rows) -> None:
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


def check_repeats(layout: Layout, rows: Rows) -> None:
    """A value copied to each visit, or to another phenotype, would pass for one with no noise."""
    observed = np.isfinite(rows.values)
    for j, each in enumerate(layout.phenotypes):
        values, subject = rows.values[observed[:, j], j], rows.subject[observed[:, j]]
        by_chance = 50 if each.levels else 0
        if count_repeats(subject) > by_chance and not _varies_within(values, subject):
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


def count_subjects(subject: Integers) -> int:
    return int(np.count_nonzero(np.bincount(subject)))


def count_repeats(subject: Integers) -> int:
    return subject.size - count_subjects(subject)
