"""Weighted sums of the responses and the covariates, from one pass over the rows."""

from typing import NamedTuple

import numpy as np

from lifecourse.methods.latent.kernels.state import Panel, Split, State, split, unpack
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import add_scaled, assign, copy, dot, zeros


class Columns(NamedTuple):
    """The responses, and then the panel's covariates."""

    responses: Split
    gram: Floats  # of all their deviations


class Residuals(NamedTuple):
    """While a point moves, a term keeps its total effect on each phenotype where it departs.

    Otherwise a strong covariate would hold the loadings in place.
    """

    # The weights of the `Columns` in: the responses less `totals`; the trait's fixed part; and for
    # each phenotype with departures, the share of that part which its totals already count.
    weights: Floats
    means: Floats  # these three are as in `Split`
    gram: Floats
    cross: Floats
    places: Integers  # of each phenotype's share, or else of the fixed part
    totals: Floats  # the coefficients, with each departure's effect through the trait added


@helper
def columns_of(panel: Panel, state: State) -> Columns:
    covariates, first = panel.covariates, len(state.responses)
    responses = split(panel.nesting, state.responses, covariates.values)
    gram = np.empty((first + len(covariates.gram), first + len(covariates.gram)))
    assign(gram, responses.gram)
    for c in range(first, len(gram)):
        for other in range(len(gram)):
            own = other >= first
            gram[c, other] = covariates.gram[c - first, other - first] if own else gram[other, c]
    return Columns(responses, gram)


@helper
def residuals_of(panel: Panel, state: State, columns: Columns, errors: bool) -> Residuals:
    """As `errors`, they are the responses less every fixed effect, through the trait or not."""
    phenotypes, latent, direct = len(state.responses), state.effects.size, panel.direct_terms
    loadings, totals = unpack(state.point, phenotypes).loadings, copy(state.coefficients)
    weights, places = zeros(2 * phenotypes + 1, len(columns.gram)), np.empty(phenotypes, np.int64)
    count = phenotypes + 1
    for j in range(phenotypes):
        weights[j, j], places[j] = 1.0, phenotypes
        for c in range(direct):
            weights[j, phenotypes + latent + c] = -totals[j, c]
        for k in range(latent):
            weights[phenotypes, phenotypes + k] = effect = state.effects[k]
            departure = totals[j, direct + k] if len(panel.direct) > direct else 0.0
            if errors or departure != 0.0:
                weights[j, phenotypes + k] = -departure - loadings[j] * effect
            if departure != 0.0 and not errors:
                totals[j, direct + k] += loadings[j] * effect
                weights[count, phenotypes + k], places[j] = effect, count
        count += places[j] == count

    terms, subjects = panel.random.means.shape
    means, gram, half = zeros(count, subjects), np.empty((count, count)), np.empty(weights.shape[1])
    cross, everyone = np.empty((terms, count, subjects)), slice(0, subjects)
    responses, covariates = columns.responses, panel.covariates
    for r in range(count):
        add_columns(weights[r], responses.means, covariates.means, everyone, means[r])
        for k in range(terms):
            if panel.nesting.varies[k]:
                for i in range(subjects):
                    cross[k, r, i] = 0.0
                add_columns(
                    weights[r], responses.cross[k], covariates.cross[k], everyone, cross[k, r]
                )
        for c in range(half.size):
            half[c] = dot(columns.gram[c], weights[r])
        for other in range(count):
            gram[r, other] = dot(half, weights[other])
    return Residuals(weights, means, gram, cross, places, totals)


@helper
def add_columns(
    weights: Floats, responses: Floats, covariates: Floats, part: slice, out: Floats
) -> None:
    for c in range(weights.size):
        if weights[c] != 0.0:
            column = responses[c] if c < len(responses) else covariates[c - len(responses)]
            add_scaled(out, weights[c], column[part])


@helper
def column_weights(residuals: Residuals, weights: Floats) -> Floats:
    """Of the `Columns`, in this weighted sum of the residuals."""
    out = zeros(1, residuals.weights.shape[1])[0]
    for r in range(weights.size):
        add_scaled(out, weights[r], residuals.weights[r])
    return out
