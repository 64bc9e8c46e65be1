"""Imputations made here: which gaps are filled, and from what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, product
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse.data import expressions
from lifecourse.data.accepting import rows_of
from lifecourse.data.cohort import Cohort
from lifecourse.data.exposures import as_cohort
from lifecourse.data.table import MIN_SUBJECTS, Table
from lifecourse.errors import InputError, as_list
from lifecourse.jobs.imputation import predictors
from lifecourse.jobs.imputation.covariates import Terms, derived_from
from lifecourse.numerics.arrays import Flags, Integers
from lifecourse.regression.chained import DONORS, Equations, Variable
from lifecourse.regression.frame import Observations
from lifecourse.regression.selection import outside_subset
from lifecourse.results.wording import in_words

ROWS_PER_TERM = 5  # under which products are left out of the equations


@dataclass(frozen=True)
class Imputer:
    """Only the subjects analysed are imputed, and only they lend their values."""

    data: Cohort | Table  # with any value in the gaps, so that the rest leave for other reasons
    used: Integers  # the rows analysed
    equations: Equations
    followers: Mapping[str, str]  # columns that take their values from the same donor as another
    derived: Mapping[str, str]  # and those worked out afresh, by these expressions
    gaps: Mapping[str, Flags]  # of each incomplete column, among the rows analysed
    predictors: list[str]  # in words

    @classmethod
    def of(cls, model: Any, data: Cohort | Table, auxiliary: Sequence[str]) -> Self:
        terms, covariates = Terms.of(model.right_sides()), model.covariates()
        if taken := [name for name in auxiliary if name in model.columns()]:
            raise InputError(f"{taken[0]!r} is in the model already. Leave it out of auxiliary.")
        derived = derived_from(subjects_of(data, covariates), covariates)
        sources = [name for text in derived.values() for name in expressions.columns(text)]
        sources = [name for name in sources if name not in model.columns()]
        names = list(dict.fromkeys([*covariates, *sources, *auxiliary]))
        table = subjects_of(data, names)
        # Who belongs to a subset is settled by what was observed, and is the same every time.
        inside = ~np.any([np.zeros(len(table), bool), *outside_subset(model, table).values()], 0)
        missing = {name: table.is_missing(name) for name in names}
        for name in (name for name in names if missing[name].any() and table.is_numeric(name)):
            table.numbers(name)  # a faulty cell is named before any copy of it could be
        standing_in = {name: _stand_ins(gaps, inside) for name, gaps in missing.items()}
        filled: Any = with_subjects(data, copied(table, standing_in))
        seen = model.observations(filled)
        missing = {name: gaps[seen.used] for name, gaps in missing.items()}
        gaps = {name: each for name, each in missing.items() if each.any()}
        for name, each in gaps.items():
            _check_observed(name, each, table)
        analysed = rows_of(filled, seen.used)
        free = {name: each for name, each in missing.items() if name not in derived}
        followers = _followers(terms, subjects_of(analysed), free)
        equations, words = _equations(model, analysed, seen, terms, free, followers)
        words += ["the other covariates"] * (len(covariates) > 1)
        used = np.flatnonzero(seen.used)
        return cls(filled, used, equations, followers, derived, gaps, [*words, *auxiliary])

    def completed(self, seed: int) -> Cohort | Table:
        drawn = self.equations.draw(np.random.default_rng(seed))
        drawn |= {name: drawn[source] for name, source in self.followers.items()}
        table, sources = subjects_of(self.data), {}
        for name in self.gaps.keys() & drawn.keys():
            sources[name] = np.arange(len(table))
            sources[name][self.used] = self.used[drawn[name]]
        table = copied(table, sources)
        for name in (name for name in self.derived if name in self.gaps):
            column = expressions.evaluate(self.derived[name], table.trusting(table.names))
            table = replace(table, frame=table.frame.assign(**{name: column.array}))
        return with_subjects(self.data, table.trusting(self.gaps))

    def description(self, model: Any, count: int) -> str:
        if not (imputed := [name for name in model.covariates() if name in self.gaps]):
            return "No covariate was missing among the subjects analysed, so none was imputed."
        lacking = np.any([self.gaps[name] for name in imputed], axis=0)
        each = in_words([f"{name} for {self.gaps[name].sum():,}" for name in imputed])
        afresh = [name for name in imputed if name in self.derived or name in self.followers]
        return (
            f"Of the subjects analysed, {lacking.sum():,} ({lacking.mean():.1%}) lacked a "
            f"covariate: {each}. We imputed these {count} times by chained equations (van Buuren "
            f"2018), from {in_words(self.predictors)}, by predictive mean matching with {DONORS} "
            "donors for numbers and logistic regression for factors."
        ) + "".join(f" We kept {name} consistent with what it derives from." for name in afresh)


def subjects_of(data: Cohort | Table, names: Sequence[str] = ()) -> Table:
    return data.covariates(names) if isinstance(data, Cohort) else data


def with_subjects(data: Cohort | Table, table: Table) -> Cohort | Table:
    return replace(data, subjects=table) if isinstance(data, Cohort) else table


def copied(table: Table, sources: Mapping[str, Integers]) -> Table:
    """With each of these columns' cells taken from those rows."""
    columns = {name: table.column(name).array.take(rows) for name, rows in sources.items()}
    frame = table.frame.copy(deep=False)
    for name, cells in columns.items():
        frame[name] = pd.Series(cells, frame.index, dtype=table.column(name).dtype)
    return replace(table, frame=frame)


def _stand_ins(missing: Flags, inside: Flags) -> Integers:
    rows, known = np.arange(missing.size), np.flatnonzero(inside & ~missing)
    if known.size:
        rows[inside & missing] = np.resize(known, (inside & missing).sum())
    return rows


def _check_observed(name: str, missing: Flags, table: Table) -> None:
    if (count := (~missing).sum()) < MIN_SUBJECTS:
        raise InputError(
            f"Column {name!r} of {table.source} has a value for only {count} of the subjects "
            "analysed, which is too few to impute the rest from. Leave it out."
        )


def _followers(terms: Terms, table: Table, missing: Mapping[str, Flags]) -> dict[str, str]:
    """Each column that was worked out from another with the same gaps, and that other."""
    incomplete = [name for name, gaps in missing.items() if gaps.any()]
    following = {
        source: [
            name
            for name in incomplete
            if name != source
            and (missing[source] == missing[name]).all()
            and terms.follows(name, source, table.rows(~missing[name]))
        ]
        for source in incomplete
    }
    found: dict[str, str] = {}
    for source in sorted(following, key=lambda name: -len(following[name])):
        if source not in found:
            taken = {*found, *found.values()}
            found |= {name: source for name in following[source] if name not in taken}
    return found


def _equations(
    model: Any,
    data: Cohort | Table,
    seen: Observations,
    terms: Terms,
    missing: Mapping[str, Flags],
    followers: Mapping[str, str],
) -> tuple[Equations, list[str]]:
    """With their predictors in words."""
    table, cohort = subjects_of(data), data if isinstance(data, Cohort) else None
    subjects = predictors.codes(
        table, getattr(model, "subject", None) or getattr(cohort, "id", None)
    )
    groupings = [subjects, predictors.codes(table, getattr(model, "cluster", None))]
    own = {
        name: terms.variable(name, table, gaps, [each for each in groupings if each is not None])
        for name, gaps in missing.items()
    }
    for name, source in followers.items():
        own[source] = replace(own[source], terms=np.c_[own[source].terms, own.pop(name).terms])
    outcomes, exposures = predictors.outcome_variables(seen), []
    if cohort or hasattr(model, "exposures"):
        exposures = predictors.exposure_variables(
            as_cohort(data, getattr(model, "exposures", None))
        )
    design, clusters = predictors.design_variables(model, table, subjects, seen.values)

    # If a and b interact, then a's link with the outcome differs by b, and b's by a.
    pairs = [[own.get(followers.get(name, name)) for name in pair] for pair in terms.pairs]
    modifiers = as_list(getattr(model, "modifiers", None) or getattr(model, "modifier", None))
    pairs += [[own.get(name), each] for name in modifiers for each in exposures]
    interacting = [(a, b) for a, b in pairs if a and b and a is not b]
    products = [*interacting, *product(outcomes[:1], (v for pair in interacting for v in pair))]
    if hasattr(model, "covariance"):  # which the covariates change too
        products += combinations_with_replacement(outcomes, 2)
    variables = [*outcomes, *exposures, *design, *own.values()]
    if seen.response and seen.response.family.name in ("count", "survival"):
        variables.append(predictors.frailty(seen.response, [*exposures, *own.values()]))
    survival = seen.response and seen.response.follow_up
    words = ["the event and the Nelson-Aalen cumulative hazard" if survival else "the outcome"]
    words += ["the exposures"] * bool(exposures) + ["the design"] * bool(design)
    return Equations(variables, _affordable(variables, products), clusters), words


def _affordable(
    variables: list[Variable], products: list[tuple[Variable, Variable]]
) -> list[tuple[int, int]]:
    """Their places, for as many as the rows observed can support."""
    rows = min((~each.missing).sum() for each in variables)
    room = rows / ROWS_PER_TERM - sum(each.terms.shape[1] for each in variables)
    places = {id(each): place for place, each in enumerate(variables)}
    widths = {
        (places[id(a)], places[id(b)]): a.terms.shape[1] * b.terms.shape[1] for a, b in products
    }
    return [
        pair
        for pair, total in zip(widths, np.cumsum(list(widths.values())), strict=True)
        if total <= room
    ]
