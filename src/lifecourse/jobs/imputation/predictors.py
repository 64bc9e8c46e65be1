"""What predicts a missing covariate besides the others: the outcome, exposures and design."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import digamma, ndtri

from lifecourse.data.cohort import Cohort
from lifecourse.data.table import MIN_SUBJECTS, Table
from lifecourse.designs import StudyDesign
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.groups import combinations, summing
from lifecourse.regression.chained import Variable
from lifecourse.regression.families import Response
from lifecourse.regression.frame import Observations
from lifecourse.regression.glm import regress

MAX_EXPOSURES, MAX_INDICATORS = 60, 100  # columns of each kind
ROWS_EACH = 10  # the fewest for each of those columns
SHAPES = (1, 5)  # of gamma frailties, from a large one to a small one
SKEWED = 0.95  # a correlation with its normal scores, under which a variable has those too


def measured(name: str, values: Floats) -> Variable:
    """Its gaps are filled along with the covariates', but only so that it can predict them."""
    missing, terms = np.isnan(values), [values]
    known = values[~missing]
    if np.unique(known).size > 2:
        scores = ndtri((pd.Series(values).rank().to_numpy() - 0.5) / known.size)
        terms += [scores] * bool(np.corrcoef(known, scores[~missing])[0, 1] < SKEWED)
    return Variable(f"\0{name}", np.column_stack(terms), missing)  # no column has such a name


def outcome_variables(seen: Observations) -> list[Variable]:
    """For survival, the event and the Nelson-Aalen hazard (White and Royston 2009)."""
    found = [measured(*each) for each in zip(seen.names, seen.values.T, strict=True)]
    if (response := seen.response) and (response.follow_up or response.offset is not None):
        found.append(measured("expected", response.expected(response.start())))
    return found


def frailty(response: Response, others: list[Variable]) -> Variable:
    """How far a count, or an event, exceeds what the complete predictors lead one to expect.

    A missing covariate is closer to linear in this than in the outcome itself.
    """
    complete = [each.terms for each in others if not each.missing.any()]
    design = np.hstack([np.ones((response.values.size, 1)), *complete])
    expected = response.expected(regress(response, design, "model").linear)
    logs = [digamma(shape + response.values) - np.log(shape + expected) for shape in SHAPES]
    return Variable("\0frailty", np.column_stack(logs), np.zeros(expected.size, bool))


def exposure_variables(cohort: Cohort) -> list[Variable]:
    """Long histories are averaged in periods, and very many exposures give their components."""
    most = max(1, min(MAX_EXPOSURES, len(cohort) // ROWS_EACH))
    periods = max(1, min(len(cohort.times), most // len(cohort.exposures)))
    cells = cohort.visit_subjects * periods + cohort.visit_times * periods // len(cohort.times)
    readings = pd.DataFrame(cohort.readings)
    finite = readings.mask(np.isinf(readings))  # a non-detect with no limit counts as the lowest
    means = readings.mask(np.isinf(readings), finite.min(), axis=1).groupby(cells).mean()
    values = means.reindex(range(len(cohort) * periods)).to_numpy().reshape(len(cohort), -1)
    values = values[:, (~np.isnan(values)).sum(axis=0) >= MIN_SUBJECTS]
    if values.shape[1] > most:
        scores = pd.DataFrame(values).rank(pct=True)
        values = np.linalg.svd((scores - scores.mean()).fillna(0), full_matrices=False)[0][:, :most]
    spans = [each for each in cohort.spans() if not np.isinf(each).any()]
    return [measured(f"exposure {k}", each) for k, each in enumerate([*values.T, *spans])]


def design_variables(
    model: Any, table: Table, subjects: Integers | None, outcome: Floats
) -> tuple[list[Variable], list[Integers]]:
    """The weights, and an indicator for each PSU or cluster. Those too many for that come apart."""
    design, complete = StudyDesign.of(model), np.zeros(len(table), bool)
    found, clusters = [], []
    if design.case_weights:
        found.append(measured("weights", np.log(table.numbers(design.case_weights))))
    groupings = [codes(table, design.strata, design.psu), codes(table, design.cluster), subjects]
    for groups in (each for each in groupings if each is not None):
        sizes = np.bincount(groups)
        if 1 < sizes.size <= min(MAX_INDICATORS, len(table) // (2 * ROWS_EACH)):
            found.append(Variable("\0groups", np.eye(sizes.size)[groups, 1:], complete))
        elif sizes.size > 1 and sizes.max() > 1:
            centred = np.nan_to_num(outcome - np.nanmean(outcome, axis=0))
            means = summing(groups) @ centred / sizes[:, None]
            found.append(Variable("\0mean outcomes", means[groups], complete))
            clusters.append(groups)
    return found, clusters


def codes(table: Table, *columns: str | None) -> Integers | None:
    """Number the combinations of those columns that are named."""
    each = [pd.factorize(table.labels(name))[0] + 1 for name in columns if name]
    return combinations(each, len(table))[0] if each else None
