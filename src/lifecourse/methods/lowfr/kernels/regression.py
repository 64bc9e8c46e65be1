"""The outcome's regression on scores: two Gaussian blocks, each given the other."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.direct import Direct, direct_means
from lifecourse.methods.lowfr.kernels.pooling import Pooling, pooled
from lifecourse.methods.lowfr.kernels.products import Given, explained, update_products
from lifecourse.methods.lowfr.kernels.scales import Block, move_direct
from lifecourse.methods.lowfr.kernels.shrinkage import (
    draw_precisions,
    shift_multiplier,
    update_shrinkage,
)
from lifecourse.methods.lowfr.kernels.terms import (
    Terms,
    get_entries,
    set_entries,
    side_size,
    term_means,
    write_predictors,
)
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import borrowed, helper
from lifecourse.numerics.linalg import (
    add_scaled,
    assign,
    combine,
    copy,
    lower_gram,
    multiply,
    times,
    zeros,
)
from lifecourse.regression.augmentation import Outcome, update_normal_noise, update_outcome, whiten
from lifecourse.regression.coefficients import (
    carry_coefficients,
    factorise,
    redraw_coefficients,
)


@borrowed
class Covariates(NamedTuple):
    rows: Floats  # the intercept and the covariates, by observations
    coefficients: Floats  # 1 by rows
    variance: float  # of their normal prior


class Features(NamedTuple):
    """What the outcome is regressed on, with a column per row of moments."""

    scores: Floats  # in the time basis
    exposures: Floats  # a row per atom


class Schedule(NamedTuple):
    first: int  # sweeps are numbered from the chain's start
    stop: int
    sweeps: int  # per draw
    mains_every: int  # sweeps between visits to the direct main effects, which cost the most
    loadings_every: int  # with latent factors, only their rotations wait
    rounds: int  # of moves among the linear effects, at each visit
    relaxations: tuple[float, float]  # of the factor side and of the time side
    annealing: int  # steps of an annealed move of the small effects' scale, at each visit
    product_sides: int  # 1 if products move with the factor side's block; 2 if with each in turn
    tuning: float  # the rate at which proposals adapt; 0 after warm-up


@borrowed
class Regression(NamedTuple):
    """The outcome's model: its constants and its parameters."""

    pooling: Pooling
    covariates: Covariates
    terms: Terms
    direct: Direct
    outcome: Outcome
    family: int | None  # the outcome's, or None for normal noise without clusters


@helper
def other_means(covariates: Covariates, direct: Floats) -> Floats:
    """The part of each mean that is not the low-rank terms'. It overwrites the `direct` part."""
    combine(covariates.coefficients[0], covariates.rows, direct)
    return direct


@helper
def fitted_means(regression: Regression, scores: Floats, other: Floats) -> Floats:
    out = term_means(regression.pooling, regression.terms, scores)
    add_scaled(out, 1.0, other)
    return out


@helper
def update_regression(
    rng: Generator, schedule: Schedule, sweep: int, regression: Regression, features: Features
) -> tuple[Floats, Floats]:
    """Draw the parameters of the outcome's model; return the fitted means, and `other_means`.

    The factor side is drawn given the time side, then the reverse, each with the covariates. The
    first block also has small effects, and is integrated out while the single effects move.
    """
    pooling, covariates, terms, direct, outcome, family = regression
    update_shrinkage(rng, terms)
    visit, wait = divmod(sweep, schedule.mains_every)
    group, first = visit % direct.multipliers.shape[0], covariates.rows.shape[0]
    shifts = np.empty(terms.multipliers.size)
    for term in range(shifts.size):
        shifts[term] = 1.0
    by_entry = covariates.rows  # until it holds the time side's predictors, unwhitened
    for which in range(2):
        factor_side = which == 0
        side = terms.factor if factor_side else terms.time
        core = first + side_size(side)
        size = core + (direct.small.shape[1] if factor_side and not wait else 0)
        rows = np.empty((size + 1, pooling.observations))  # the predictors, then the response
        precision, values = np.empty(size), np.empty(size)
        assign(rows, covariates.rows)
        for j in range(first):
            precision[j], values[j] = 1.0 / covariates.variance, covariates.coefficients[0, j]
        draw_precisions(rng, terms, factor_side, precision[first:])
        write_predictors(pooling, terms, features.scores, factor_side, rows[first:])
        if not factor_side:
            by_entry = copy(rows[first:size])
        get_entries(side, values[first:])
        held = direct_means(pooling, direct, features.exposures)
        for atom in range(size - core):
            j = core + atom
            multiply(features.exposures[atom], direct.multipliers[group], rows[j])
            sd = direct.scales[group] * direct.small_sds[atom]
            precision[j], values[j] = 1.0 / (sd * sd), direct.small[group, atom]
            add_scaled(held, -values[j], rows[j])
        for i in range(held.size):
            rows[size, i] = outcome.response[i] - held[i]

        whiten(outcome, rows)
        gram = lower_gram(rows)
        factor = factorise(gram, precision)
        if math.isnan(factor[size, size]):  # a vanishing prior precision on aliased predictors
            continue
        products = direct.pairs.size > 0 and which == sweep % schedule.product_sides
        if size > core or products:
            moved = copy(factor)
            if size > core:
                block = Block(gram, precision, moved)
                moves = schedule.rounds, schedule.annealing
                change = move_direct(rng, terms, direct, group, block, moves, shifts)
                for atom in range(change.size):
                    if change[atom]:
                        add_scaled(rows[size], -change[atom], rows[core + atom])
            if products:
                given = Given(pooling, direct, outcome, features.exposures, rows, moved)
                update_products(rng, given, schedule.tuning > 0.0)
                if not factor_side:
                    held = direct_means(pooling, direct, features.exposures)
            assign(moved[size:], explained(rows, moved, rows[size:]))
            carry_coefficients(factor, moved, values)
            factor = moved
        redraw_coefficients(rng, factor, values, schedule.relaxations[which])
        for j in range(first):
            covariates.coefficients[0, j] = values[j]
        set_entries(side, values[first:])
        for atom in range(size - core):
            direct.small[group, atom] = values[core + atom]
    for term in range(shifts.size):  # the time side's prior is the same in its own units
        shift_multiplier(terms, term, shifts[term])
    other, fitted = other_means(covariates, held), zeros(1, held.size)[0]
    combine(values[first:], by_entry, fitted)
    add_scaled(fitted, 1.0, other)
    if direct.diffuse_root.size and sweep % schedule.sweeps < 2:  # each side, once in a draw
        change = _update_diffuse(rng, regression, features.exposures, fitted)
        add_scaled(other, 1.0, change)
        add_scaled(fitted, 1.0, change)
    _update_family(rng, outcome, family, fitted)
    return fitted, other


@helper
def _update_family(rng: Generator, outcome: Outcome, family: int | None, fitted: Floats) -> None:
    """Given None, Numba compiles only the first branch."""
    if family is None:
        update_normal_noise(rng, outcome, fitted)
    else:
        update_outcome(rng, outcome, fitted)


@helper
def _update_diffuse(
    rng: Generator, regression: Regression, exposures: Floats, fitted: Floats
) -> Floats:
    """Redraw one side of the diffuse product, and swap the two. Returns the change in `fitted`."""
    sides, outcome = regression.direct.diffuse, regression.outcome
    root, values, size = regression.direct.diffuse_root, np.empty(exposures.shape), sides.shape[1]
    held = times(times(sides[1:], root), exposures)[0]
    for atom in range(len(values)):  # before the root mixes them, as then they are sparse to pool
        multiply(exposures[atom], held, values[atom])
    predictors = times(root, pooled(regression.pooling, values))
    rows, precision = zeros(size + 1, fitted.size), np.empty(size)
    assign(rows, predictors)
    add_scaled(rows[size], 1.0, outcome.response)
    add_scaled(rows[size], -1.0, fitted)
    combine(sides[0], predictors, rows[size])
    whiten(outcome, rows)
    drawn, step = zeros(1, size)[0], np.empty((1, size))
    for j in range(size):
        precision[j] = 1.0
    redraw_coefficients(rng, factorise(lower_gram(rows), precision), drawn, 0.0)
    for j in range(size):
        step[0, j], sides[0, j], sides[1, j] = drawn[j] - sides[0, j], sides[1, j], drawn[j]
    return times(step, predictors)[0]
