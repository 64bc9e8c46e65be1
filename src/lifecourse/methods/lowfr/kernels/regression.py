"""The outcome's regression on scores: two Gaussian blocks, each given the other."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.direct import (
    EVERYTHING,
    MAINS,
    ONLY_PRODUCTS,
    PRODUCTS,
    SHUT,
    UNTIMED,
    Direct,
    add_direct,
    prepare_direct,
    update_gate,
    write_timing_predictors,
)
from lifecourse.methods.lowfr.kernels.gaps import Gaps
from lifecourse.methods.lowfr.kernels.terms import (
    Terms,
    add_terms,
    draw_precisions,
    get_entries,
    set_entries,
    side_size,
    update_shrinkage,
    write_predictors,
)
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import assign, lower_gram, times, zeros
from lifecourse.numerics.regression import factorise, redraw_coefficients
from lifecourse.sampling.outcome import Outcome, update_outcome, whiten

RELAXATIONS = -0.7, -0.9  # of the factor side and of the time side


class Covariates(NamedTuple):
    rows: Floats  # the intercept and the covariates, by subjects
    coefficients: Floats  # 1 by rows
    variance: float  # of their normal prior


class Features(NamedTuple):
    """What the outcome is regressed on, in the time basis, with a column per row of moments."""

    scores: Floats
    exposures: Floats


@helper
def fitted_means(
    gaps: Gaps, covariates: Covariates, terms: Terms, direct: Direct, features: Features
) -> Floats:
    fitted = times(covariates.coefficients, covariates.rows)[0]
    add_terms(gaps, terms, features.scores, fitted)
    add_direct(gaps, direct, features.exposures, EVERYTHING, fitted)
    return fitted


@helper
def update_regression(
    rng: Generator,
    gaps: Gaps,
    covariates: Covariates,
    terms: Terms,
    direct: Direct,
    outcome: Outcome,
    features: Features,
    with_products: bool,
) -> Floats:
    """Draw every parameter of the outcome's model, and return the new fitted means.

    The factor side is drawn given the time side, then the reverse, each with the covariates.
    The direct effects come last in the first block, so one factorisation gives the gate's Bayes
    factors and the draw for any of its steps. Their timing joins the second block.
    """
    update_shrinkage(rng, terms)
    subjects, first = outcome.values.size, covariates.rows.shape[0]
    for block in range(2):
        factor_side, step = block == 0, direct.step[0]
        side = terms.factor if factor_side else terms.time
        if factor_side:
            extra = direct.values[: direct.counts[PRODUCTS if with_products else MAINS]]
        else:
            extra = direct.timing[: 0 if step == SHUT else direct.timing.size]
        core = first + side_size(side)
        size = core + extra.size
        rows, precision, values = np.empty((size + 1, subjects)), np.empty(size), np.empty(size)

        for j in range(size):
            precision[j] = 1.0 / (covariates.variance if j < first else direct.timing_sd**2.0)
        assign(rows, covariates.rows)
        draw_precisions(rng, terms, side, precision[first:])
        write_predictors(gaps, terms, features.scores, factor_side, rows[first:])
        if extra.size and factor_side:
            prepare_direct(rng, gaps, direct, features.exposures, rows[core:], precision[core:])
        elif extra.size:
            write_timing_predictors(direct, features.exposures, rows[core:])
        held = zeros(1, subjects)[0]
        if not (factor_side and with_products):
            add_direct(
                gaps, direct, features.exposures, ONLY_PRODUCTS if factor_side else UNTIMED, held
            )
        for i in range(subjects):
            rows[size, i] = outcome.response[i] - held[i]

        whiten(outcome, rows)
        factor = factorise(lower_gram(rows), precision)
        if math.isnan(factor[size, size]):  # a vanishing prior precision on aliased predictors
            continue
        if extra.size and factor_side:
            update_gate(rng, direct, factor, precision, core)
            size = min(size, core + direct.counts[direct.step[0]])
        for j in range(first):
            values[j] = covariates.coefficients[0, j]
        get_entries(side, values[first:])
        for j in range(extra.size):
            values[core + j] = extra[j]
        redraw_coefficients(
            rng, factor, values[:size], RELAXATIONS[block] if direct.step[0] == step else 0.0
        )
        for j in range(first):
            covariates.coefficients[0, j] = values[j]
        set_entries(side, values[first:])
        for j in range(extra.size):
            extra[j] = values[core + j] if core + j < size else 0.0
    fitted = fitted_means(gaps, covariates, terms, direct, features)
    update_outcome(rng, outcome, fitted)
    return fitted
