"""Curves as a Gaussian process plus single effects. Only the Gram matrix is read.

Given the processes' scales and the effects' atoms, the model is one Gaussian regression: on the
covariates and splines, and on one more predictor for each effect. Scales and atoms are drawn with
all its coefficients integrated out, so an effect and the process trade places freely.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.basofr.kernels.atoms import (
    BOXES,
    CURVE,
    SHAPE,
    Axis,
    prior_density,
    spell_atom,
    step_from,
    trade_edges,
)
from lifecourse.methods.basofr.kernels.sweep import State
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.lanes import WIDTH as CANDIDATES
from lifecourse.numerics.lanes import load, new_rows, repeated, store
from lifecourse.numerics.linalg import add_scaled, assign, cholesky, dot, zeros
from lifecourse.numerics.variates import accept, normal, uniform
from lifecourse.regression.coefficients import redraw_coefficients
from lifecourse.regression.single_effects import OFF, Atoms, draw_effect, weigh_slabs

STAYING = 0.3  # the share of nudges that keep the atom, which tuning aims for
LONGEST_LOG_STRIDE = math.log(0.03)


class CurvePrior(NamedTuple):
    axis: Axis
    slabs: Floats
    odds: Floats  # that a curve has one more effect than so many
    precisions: Floats  # of the splines under each kernel, with determinant 1
    log_units: Floats  # of a process's scale, by curves by kernels
    least: float  # the log of the scale runs from here
    most: float
    decline: float  # the rate at which its density falls


class Curves(NamedTuple):
    prior: CurvePrior
    kernels: Integers  # by curves
    log_scales: Floats
    places: Floats  # by effects
    slabs: Integers  # or OFF
    log_stride: Floats  # its one element is that of a nudge, as a share of the record
    coefficients: Floats  # of all the predictors


class Regression(NamedTuple):
    """The Gaussian regression, at unit noise. An effect that is off has a predictor of zeros."""

    leading: Floats  # the columns of `gram` for covariates and splines, padded to whole lanes
    products: Floats  # of each effect's predictor, then the response, with those of `gram`
    inner: Floats  # of those with one another
    factor: Floats  # as `regression.coefficients.factorise` gives


@kernel
def update_curves(
    rng: Generator, curves: Curves, state: State, gram: Floats, rate: float
) -> Floats:
    """Draw all the coefficients. Returns the Gram matrix of the covariates and what curves leave.

    `state` has the noise and the covariates' prior. The nudges' stride is tuned at this `rate`.
    """
    effects, information = curves.slabs.size, 1.0 / state.noise[0]
    size = curves.prior.axis.first + curves.kernels.size * curves.prior.axis.peaks.size
    regression = Regression(
        zeros(gram.shape[0], -(-size // CANDIDATES) * CANDIDATES),
        zeros(effects + 1, gram.shape[0]),
        zeros(effects + 1, effects + 1),
        zeros(size + effects + 1, size + effects + 1),
    )
    for j in range(gram.shape[0]):
        add_scaled(regression.leading[j][:size], information, gram[j])
    add_scaled(regression.products[effects], information, gram[gram.shape[0] - 1])
    regression.inner[effects, effects] = 2.0 * regression.products[effects, -1] + 1.0
    for effect in range(effects):
        _enter_effect(curves, regression, gram, information, effect)
    assign(regression.factor, _factorise(curves, regression, state, gram))
    # Every update costs more with more curves, so each curve then gets fewer.
    count, first = curves.kernels.size, int(uniform(rng) * effects)
    jumps, nudges = 3 * count + 1, 1 + 4 // count
    for turn in range(2 * count + 2):
        _update_process(rng, curves, regression, state, gram, (first + turn) % count)
    for turn in range(jumps + nudges * effects):
        effect, stride = (first + turn) % effects, 1.0
        if turn >= jumps:
            if curves.slabs[effect] == OFF:
                continue
            stride = math.exp(curves.log_stride[0] + 2.0 * uniform(rng) - 1.0)
        stayed = _update_effect(rng, curves, regression, gram, information, effect, stride)
        if turn >= jumps:
            tuned = curves.log_stride[0] + rate * (STAYING - stayed)
            curves.log_stride[0] = min(tuned, LONGEST_LOG_STRIDE)
    for effect in range(effects):
        for other in range(effects):
            if other != effect and _box_of(curves, other) == _box_of(curves, effect) != OFF:
                _update_boxes(rng, curves, regression, gram, information, (effect, other))
    _draw_coefficients(rng, curves, regression.factor)
    for j in range(state.coefficients.size):
        state.coefficients[j] = curves.coefficients[j]
    return _without_curves(gram, curves.coefficients, state.coefficients.size)


@helper
def _update_process(
    rng: Generator, curves: Curves, regression: Regression, state: State, gram: Floats, curve: int
) -> None:
    """One curve's kernel and scale, by Metropolis."""
    prior, before = curves.prior, _log_evidence(curves, regression.factor)
    old_kernel, old_scale = curves.kernels[curve], curves.log_scales[curve]
    if uniform(rng) < 0.6:
        curves.kernels[curve] = int(uniform(rng) * prior.precisions.shape[0])
    moved = old_scale + normal(rng) * (2.0 if uniform(rng) < 0.6 else 0.5)
    curves.log_scales[curve] = prior.least + abs(moved - prior.least)
    if curves.log_scales[curve] < prior.most:
        factor = _factorise(curves, regression, state, gram)
        before += prior.decline * (curves.log_scales[curve] - old_scale)
        if accept(rng, _log_evidence(curves, factor) - before):
            assign(regression.factor, factor)
            return
    curves.kernels[curve], curves.log_scales[curve] = old_kernel, old_scale


@helper
def _update_effect(
    rng: Generator,
    curves: Curves,
    regression: Regression,
    gram: Floats,
    information: float,
    effect: int,
    stride: float,
) -> bool:
    """Choose among the effect's own atom and a few others, so the number of times costs nothing.

    All are one step from a pivot that is one step from its own, which makes this a Gibbs draw
    (Tjelmeland 2004). A `stride` of 1 is a jump to anywhere; a shorter one is a nudge, which keeps
    the effect on. Returns whether the atom stayed.
    """
    prior, place = curves.prior, curves.places[effect]
    places = np.empty((CANDIDATES + 1, place.size))
    step_from(rng, place, stride, places[CANDIDATES])
    for candidate in range(CANDIDATES):
        step_from(rng, places[CANDIDATES], stride, places[candidate])
    if curves.slabs[effect] != OFF:
        assign(places, curves.places[effect : effect + 1])
        curves.slabs[effect] = OFF
        _enter_effect(curves, regression, gram, information, effect)
        _refactorise(regression, effect)

    scores, informations = _score_atoms(prior.axis, regression, gram, information, places)
    chances, units = np.empty(CANDIDATES), np.empty(CANDIDATES)
    for candidate in range(CANDIDATES):
        chances[candidate], units[candidate] = _odds_on(curves, places[candidate]) / CANDIDATES, 1.0
    slabs = weigh_slabs(Atoms(chances, units, prior.slabs), informations)
    chosen, slab, _ = draw_effect(rng, slabs, scores, 0.5 if stride == 1.0 else 1.0)
    if chosen != OFF:
        assign(curves.places[effect : effect + 1], places[chosen : chosen + 1])
        curves.slabs[effect] = slab
        _enter_effect(curves, regression, gram, information, effect)
        _refactorise(regression, effect)
    return chosen == 0


@helper
def _odds_on(curves: Curves, place: Floats) -> float:
    """That one of the effects that are off comes on here. All curves draw on the same ones."""
    count, spare, beside = curves.kernels.size, 0, 0
    for effect in range(curves.slabs.size):
        if curves.slabs[effect] == OFF:
            spare += 1
        elif int(curves.places[effect, CURVE] * count) == int(place[CURVE] * count):
            beside += 1
    return float(curves.prior.odds[beside] * (beside + 1) * count / spare) * prior_density(place)


@helper
def _update_boxes(
    rng: Generator,
    curves: Curves,
    regression: Regression,
    gram: Floats,
    information: float,
    pair: tuple[int, int],
) -> None:
    """Two boxes at once, by Metropolis.

    Two windows are also one long box less the gap between them. Where the edges are sharp, moving
    one box at a time never leads from one of these to the other.
    """
    places, before = zeros(2, curves.places.shape[1]), _log_evidence(curves, regression.factor)
    for k in range(2):
        add_scaled(places[k], 1.0, curves.places[pair[k]])
    ratio = trade_edges(rng, curves.prior.axis, places[0], places[1])
    for _ in range(2 if ratio > -math.inf else 0):  # the second time puts them back
        for k in range(2):
            place = curves.places[pair[k]]
            for j in range(place.size):
                place[j], places[k, j] = places[k, j], place[j]
            _enter_effect(curves, regression, gram, information, pair[k])
            _refactorise(regression, pair[k])
        if accept(rng, ratio + _log_evidence(curves, regression.factor) - before):
            return


@helper
def _box_of(curves: Curves, effect: int) -> int:
    """The curve of which an effect is a box, or OFF."""
    if curves.slabs[effect] == OFF or curves.places[effect, SHAPE] >= BOXES:
        return OFF
    return int(curves.places[effect, CURVE] * curves.kernels.size)


@helper
def _score_atoms(
    axis: Axis, regression: Regression, gram: Floats, information: float, places: Floats
) -> tuple[Floats, Floats]:
    """Each candidate's score and information, with the regression's coefficients integrated out."""
    factor, products = regression.factor, regression.products
    last, size = factor.shape[0] - 1, factor.shape[0] - products.shape[0]
    predictors, weights = np.empty(axis.peaks.size, np.int64), np.empty(axis.peaks.size)
    across, informations = new_rows(last + 1, gram), np.empty(CANDIDATES)
    blocks = regression.leading.shape[1] // CANDIDATES
    own = new_rows(blocks, gram)
    for candidate in range(CANDIDATES):
        count, square = spell_atom(axis, places[candidate], predictors, weights), 0.0
        for block in range(blocks):
            total = repeated(0.0)
            for k in range(count):
                total += weights[k] * load(regression.leading, predictors[k] * blocks + block)
            store(own, block, total)
        for k in range(count):
            if predictors[k] < size:
                square += weights[k] * own[predictors[k]]
            else:
                row = gram[predictors[k]]
                square += information * weights[k] * _pick(row, predictors, weights, count)
        informations[candidate] = square
        for j in range(size):
            across[j * CANDIDATES + candidate] = own[j]
        for j in range(size, last + 1):
            product = _pick(products[j - size], predictors, weights, count)
            across[j * CANDIDATES + candidate] = product

    left = load(informations, 0)
    for j in range(last + 1):
        value = load(across, j)
        for m in range(j):
            value -= factor[j, m] * load(across, m)
        if j < last:
            value = value * (1.0 / factor[j, j])
            left -= value * value
        store(across, j, value)
    store(informations, 0, left)
    return across[last * CANDIDATES :], informations


@helper
def _pick(values: Floats, predictors: Integers, weights: Floats, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += weights[k] * values[predictors[k]]
    return total


@helper
def _enter_effect(
    curves: Curves, regression: Regression, gram: Floats, information: float, effect: int
) -> None:
    """Bring an effect's products up to date."""
    axis, products, inner = curves.prior.axis, regression.products, regression.inner
    predictors, weights = np.empty(axis.peaks.size, np.int64), np.empty(axis.peaks.size)
    count, sd = 0, 1.0
    if curves.slabs[effect] != OFF:
        count = spell_atom(axis, curves.places[effect], predictors, weights)
        sd = curves.prior.slabs[curves.slabs[effect]]
    for j in range(gram.shape[0]):
        products[effect, j] = 0.0
    for k in range(count):
        add_scaled(products[effect], information * weights[k], gram[predictors[k]])
    for other in range(inner.shape[0]):
        product = _pick(products[other], predictors, weights, count)
        inner[effect, other] = inner[other, effect] = product
    inner[effect, effect] += 1.0 / (sd * sd)


@helper
def _factorise(curves: Curves, regression: Regression, state: State, gram: Floats) -> Floats:
    prior, order, information = curves.prior, regression.factor.shape[0], 1.0 / state.noise[0]
    size, splines = order - regression.inner.shape[0], prior.axis.peaks.size
    precision = np.empty((order, order))
    for i in range(size):
        for j in range(i + 1):
            precision[i, j] = information * gram[i, j]
    assign(precision[size:], regression.products[:, :size])
    assign(precision[size:, size:], regression.inner)
    for j in range(prior.axis.first):
        precision[j, j] += state.precision[j]
    for curve in range(curves.kernels.size):
        first, tightness = prior.axis.first + curve * splines, math.exp(-2 * _log_sd(curves, curve))
        for i in range(splines):
            row = precision[first + i][first : first + i + 1]
            add_scaled(row, tightness, prior.precisions[curves.kernels[curve], i])
    return cholesky(precision)


@helper
def _refactorise(regression: Regression, effect: int) -> None:
    """Only the effect's own row of the factor changes, and the corner after it."""
    _, products, inner, factor = regression
    size = factor.shape[0] - inner.shape[0]
    for i in range(size + effect, factor.shape[0]):
        for j in range(0 if i == size + effect else size + effect, i + 1):
            rest = products[i - size, j] if j < size else inner[i - size, j - size]
            rest -= dot(factor[i, :j], factor[j])
            factor[i, j] = rest / factor[j, j] if j < i else math.sqrt(rest)


@helper
def _log_sd(curves: Curves, curve: int) -> float:
    return curves.log_scales[curve] + curves.prior.log_units[curve, curves.kernels[curve]]


@helper
def _log_evidence(curves: Curves, factor: Floats) -> float:
    """Up to terms that the processes' kernels and scales do not change."""
    last, total = factor.shape[0] - 1, 0.0
    for j in range(last):
        total += 0.5 * factor[last, j] * factor[last, j] - math.log(factor[j, j])
    for curve in range(curves.kernels.size):
        total -= curves.prior.axis.peaks.size * _log_sd(curves, curve)
    return total


@helper
def _draw_coefficients(rng: Generator, curves: Curves, factor: Floats) -> None:
    axis, values = curves.prior.axis, curves.coefficients
    drawn, size = zeros(1, factor.shape[0] - 1)[0], factor.shape[0] - 1 - curves.slabs.size
    redraw_coefficients(rng, factor, drawn, 0.0)
    for j in range(values.size):
        values[j] = drawn[j] if j < size else 0.0
    predictors, weights = np.empty(axis.peaks.size, np.int64), np.empty(axis.peaks.size)
    for effect in range(curves.slabs.size):
        if curves.slabs[effect] != OFF:
            for k in range(spell_atom(axis, curves.places[effect], predictors, weights)):
                values[predictors[k]] += drawn[size + effect] * weights[k]


@helper
def _without_curves(gram: Floats, values: Floats, first: int) -> Floats:
    """The Gram matrix of the `first` predictors, and the response less the curves' part."""
    left, out = zeros(1, gram.shape[0])[0], np.empty((first + 1, first + 1))
    add_scaled(left, 1.0, gram[values.size])
    for j in range(first, values.size):
        if values[j] != 0.0:
            add_scaled(left, -values[j], gram[j])
    assign(out, gram[:first, :first])
    for j in range(first):
        out[first, j] = out[j, first] = left[j]
    out[first, first] = left[values.size] - dot(values[first:], left[first:])
    return out
