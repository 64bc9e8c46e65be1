"""The outcome's regression on scores: two Gaussian blocks, each given the other."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.direct import (
    Direct,
    add_direct,
    draw_direct_precisions,
    write_direct_predictors,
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
from lifecourse.numerics.regression import factorise, log_evidence_gain, redraw_coefficients
from lifecourse.numerics.variates import uniform
from lifecourse.sampling.outcome import Outcome, update_outcome, whiten

RELAXATION = -0.7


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
    add_direct(gaps, direct, features.exposures, 1.0, fitted)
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
    with_direct: bool,
) -> Floats:
    """Draw every parameter of the outcome's model, and return the new fitted means.

    The factor side is drawn given the time side, then the reverse, each with the covariates.
    `with_direct` adds the gate and the direct effects to the first block; they come last, so
    one factorisation gives the gate's Bayes factor and the draw for either state. The second
    block takes the direct effects' timing whenever they are on.
    """
    update_shrinkage(rng, terms)
    subjects, first = outcome.values.size, covariates.rows.shape[0]
    for block in range(2):
        factor_side = block == 0
        side = terms.factor if factor_side else terms.time
        gated, timed = factor_side and with_direct, not factor_side and direct.gate[0] > 0.0
        extra = direct.values if gated else direct.timing
        core = first + side_size(side)
        size = core + (extra.size if gated or timed else 0)
        rows, precision = np.empty((size + 1, subjects)), np.empty(size)

        for j in range(size):
            precision[j] = 1.0 / (covariates.variance if j < first else direct.timing_sd**2.0)
        assign(rows, covariates.rows)
        draw_precisions(rng, terms, side, precision[first:])
        write_predictors(gaps, terms, features.scores, factor_side, rows[first:])
        held = zeros(1, subjects)[0]
        if gated:
            draw_direct_precisions(rng, direct, precision[core:])
            write_direct_predictors(gaps, direct, features.exposures, rows[core:])
        else:
            add_direct(gaps, direct, features.exposures, 0.0 if timed else 1.0, held)
        if timed:
            write_timing_predictors(direct, features.exposures, rows[core:])
        for i in range(subjects):
            rows[size, i] = outcome.response[i] - held[i]

        whiten(outcome, rows)
        factor = factorise(lower_gram(rows), precision)
        if math.isnan(factor[size, size]):  # a vanishing prior precision on aliased predictors
            continue
        was_on = direct.gate[0]
        if gated:
            log_odds = direct.log_prior_odds + log_evidence_gain(factor, precision, core)
            direct.gate[1] = 1.0 / (1.0 + math.exp(-log_odds))
            direct.gate[0] = 1.0 if uniform(rng) < direct.gate[1] else 0.0
        values = np.empty(size)
        for j in range(first):
            values[j] = covariates.coefficients[0, j]
        get_entries(side, values[first:])
        for j in range(size - core):
            values[core + j] = extra[j]
        relaxation = RELAXATION if direct.gate[0] == was_on else 0.0
        redraw_coefficients(rng, factor, values[: size if direct.gate[0] else core], relaxation)
        for j in range(first):
            covariates.coefficients[0, j] = values[j]
        set_entries(side, values[first:])
        for j in range(size - core):
            extra[j] = values[core + j] if direct.gate[0] else 0.0
    fitted = fitted_means(gaps, covariates, terms, direct, features)
    update_outcome(rng, outcome, fitted)
    return fitted
