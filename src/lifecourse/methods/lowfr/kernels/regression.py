"""The outcome's regression on scores: two Gaussian blocks, each given the other."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.lowfr.kernels.direct import (
    Direct,
    Turn,
    add_direct,
    slab_variance,
    update_mains,
    write_product,
)
from lifecourse.methods.lowfr.kernels.gaps import Gaps
from lifecourse.methods.lowfr.kernels.products import choose_slot, explained, update_product
from lifecourse.methods.lowfr.kernels.terms import (
    Terms,
    add_terms,
    chain_entries,
    draw_precisions,
    get_entries,
    set_entries,
    side_size,
    update_shrinkage,
    write_predictors,
)
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.jit import helper
from lifecourse.numerics.linalg import (
    add_scaled,
    assign,
    copy,
    lower_gram,
    multiply,
    rescale,
    times,
    zeros,
)
from lifecourse.numerics.variates import accept, normal, uniform
from lifecourse.regression.augmentation import Outcome, update_outcome, whiten
from lifecourse.regression.coefficients import (
    carry_coefficients,
    factorise,
    log_evidence,
    redraw_coefficients,
)
from lifecourse.regression.single_effects import OFF

RELAXATIONS = -0.7, -0.9  # of the factor side and of the time side


class Covariates(NamedTuple):
    rows: Floats  # the intercept and the covariates, by subjects
    coefficients: Floats  # 1 by rows
    variance: float  # of their normal prior


class Features(NamedTuple):
    """What the outcome is regressed on, with a column per row of moments."""

    scores: Floats  # in the time basis
    exposures: Floats  # a row per atom


class Schedule(NamedTuple):
    first: int  # sweeps are numbered from the chain's start
    stop: int
    mains_every: int  # sweeps between visits to the direct main effects, which cost the most
    loadings_every: int
    tuning: float  # the rate at which proposals adapt; 0 after warm-up


class Block(NamedTuple):
    rows: Floats  # the predictors, then the response
    precision: Floats  # of each coefficient's prior
    values: Floats


@helper
def fitted_means(
    gaps: Gaps, covariates: Covariates, terms: Terms, direct: Direct, features: Features
) -> Floats:
    fitted = times(covariates.coefficients, covariates.rows)[0]
    add_terms(gaps, terms, features.scores, fitted)
    add_direct(gaps, direct, features.exposures, fitted)
    return fitted


@helper
def update_regression(
    rng: Generator,
    schedule: Schedule,
    sweep: int,
    gaps: Gaps,
    covariates: Covariates,
    terms: Terms,
    direct: Direct,
    outcome: Outcome,
    features: Features,
) -> Floats:
    """Draw the parameters of the outcome's model, and return the new fitted means.

    The factor side is drawn given the time side, then the reverse, each with the covariates. The
    first block also has direct effects, and is integrated out while their structure moves.
    """
    update_shrinkage(rng, terms)
    slot, others = choose_slot(rng, direct.products)
    visit, wait = divmod(sweep, schedule.mains_every)
    atoms = 0 if wait else direct.small.shape[1]
    turn = Turn(visit % direct.multipliers.shape[0], atoms, slot, others, schedule.tuning > 0.0)
    subjects, first = outcome.values.size, covariates.rows.shape[0]
    for which in range(2):
        factor_side = which == 0
        side = terms.factor if factor_side else terms.time
        core = first + side_size(side)
        size = core + factor_side * (turn.others.size + turn.atoms)
        block = Block(np.empty((size + 1, subjects)), np.empty(size), np.empty(size))
        rows, precision, values = block
        assign(rows, covariates.rows)
        for j in range(first):
            precision[j], values[j] = 1.0 / covariates.variance, covariates.coefficients[0, j]
        draw_precisions(rng, terms, factor_side, precision[first:])
        write_predictors(gaps, terms, features.scores, factor_side, rows[first:])
        get_entries(side, values[first:])
        held = zeros(1, subjects)[0]
        add_direct(gaps, direct, features.exposures, held)
        if size > core:
            _write_direct(gaps, direct, turn, features.exposures, block, held)
        for i in range(subjects):
            rows[size, i] = outcome.response[i] - held[i]

        whiten(outcome, rows)
        gram = lower_gram(rows)
        factor = factorise(copy(gram), precision)
        if math.isnan(factor[size, size]):  # a vanishing prior precision on aliased predictors
            continue
        if factor_side and (turn.atoms or turn.slot != OFF):
            moved = copy(factor)
            if turn.atoms:
                _move_scales(rng, terms, direct, turn.group, first, gram, precision, moved)
            _move_singles(rng, gaps, direct, turn, outcome, features.exposures, block, moved)
            carry_coefficients(factor, moved, values)
            factor = moved
        redraw_coefficients(rng, factor, values, RELAXATIONS[which])
        for j in range(first):
            covariates.coefficients[0, j] = values[j]
        set_entries(side, values[first:])
        for j in range(size - core):
            if j < turn.others.size:
                direct.products.sizes[0, turn.others[j]] = values[core + j]
            else:
                direct.small[turn.group, j - turn.others.size] = values[core + j]
    fitted = fitted_means(gaps, covariates, terms, direct, features)
    update_outcome(rng, outcome, fitted)
    return fitted


@helper
def _write_direct(
    gaps: Gaps, direct: Direct, turn: Turn, exposures: Floats, block: Block, held: Floats
) -> None:
    """Write the end of the block, and take what it now explains out of `held`."""
    (rows, precision, values), products = block, direct.products
    small = values.size - turn.atoms
    for j in range(small - turn.others.size, values.size):
        if j < small:
            slot = turn.others[j - small]
            atom = products.atoms[0, slot]
            write_product(gaps, direct.pairs[atom], exposures, rows[j])
            variance = slab_variance(products.prior, atom, products.slabs[0, slot])
            values[j] = products.sizes[0, slot]
        else:
            atom = j - small
            multiply(exposures[atom], direct.multipliers[turn.group], rows[j])
            variance = (direct.scales[turn.group] * direct.small_sds[atom]) ** 2.0
            values[j] = direct.small[turn.group, atom]
        precision[j] = 1.0 / variance
        add_scaled(held, -values[j], rows[j])


@helper
def _move_scales(
    rng: Generator,
    terms: Terms,
    direct: Direct,
    group: int,
    first: int,
    gram: Floats,
    precision: Floats,
    factor: Floats,
) -> None:
    """Metropolis on the scales of a group's small effects, its chain and the quadratic chain.

    `precision` and `factor` are kept in step. The factor side's entries start at `first`.
    """
    size, scales, bounds, place = precision.size, direct.scales, direct.scale_range, group
    start, stop = size - direct.small.shape[1], size
    for which in range(3 if terms.factor.matrices.size else 2):
        if which:
            place = direct.chains[group if which == 1 else -1]
            scales, bounds = terms.scales, terms.scale_ranges[place]
            start, stop = chain_entries(terms, place)
            start, stop = first + start, first + stop
        scale = scales[place] * math.exp(0.8 * normal(rng))
        if uniform(rng) < 0.6:  # a leap across the plateau of negligible scales
            scale = bounds[0] * (bounds[1] / bounds[0]) ** uniform(rng)
        if bounds[0] < scale < bounds[1]:
            change = (scales[place] / scale) ** 2.0
            density = log_evidence(factor, precision, start, size)
            rescale(precision[start:stop], change)
            proposal = factorise(copy(gram), precision)
            if accept(rng, log_evidence(proposal, precision, start, size) - density):
                scales[place] = scale
                assign(factor, proposal)
            else:
                rescale(precision[start:stop], 1.0 / change)


@helper
def _move_singles(
    rng: Generator,
    gaps: Gaps,
    direct: Direct,
    turn: Turn,
    outcome: Outcome,
    exposures: Floats,
    block: Block,
    factor: Floats,
) -> None:
    """Move the single effects, and bring the factor's last row up to date with them."""
    rows, size = block.rows, block.values.size
    if turn.atoms:
        small = size - turn.atoms
        change = update_mains(rng, direct.mains, turn.group, factor, block.precision[small:])
        for atom in range(change.size):
            if change[atom]:
                add_scaled(rows[size], -change[atom], rows[small + atom])
    if turn.slot != OFF:
        update_product(rng, turn, (gaps, direct, outcome, exposures, rows, factor))
    along = explained(rows, factor, rows[size:])[0]
    for j in range(size):
        factor[size, j] = along[j]
