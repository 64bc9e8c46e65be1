"""Curves as a Gaussian process plus single effects. Only the Gram matrix is read.

Given the processes' scales and the effects' atoms, the model is one Gaussian regression: on the
covariates and splines, and on one more predictor for each effect. Scales and atoms are drawn with
all its coefficients integrated out, so an effect and the process trade places freely.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.basofr.kernels.atoms import Axis, spell_atom, step_from
from lifecourse.methods.basofr.kernels.sweep import State
from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.lanes import WIDTH as CANDIDATES
from lifecourse.numerics.lanes import load, new_rows, store
from lifecourse.numerics.linalg import add_scaled, assign, cholesky, dot, zeros
from lifecourse.numerics.regression import redraw_coefficients
from lifecourse.numerics.variates import accept, normal, uniform
from lifecourse.sampling.single_effects import OFF, Atoms, draw_effect, weigh_slabs

LOG_STRIDES = math.log(0.002), math.log(0.1)  # the range of a nearby step, as a share of the record


class CurvePrior(NamedTuple):
    axis: Axis
    slabs: Floats
    chance_on: float
    precisions: Floats  # of the splines under each kernel, with determinant 1
    log_units: Floats  # of a process's scale, by curves by kernels
    least: float  # the log of the scale is uniform from here
    most: float


class Curves(NamedTuple):
    prior: CurvePrior
    kernels: Integers  # by curves
    log_scales: Floats
    places: Floats  # by effects
    slabs: Integers  # or OFF
    coefficients: Floats  # of all the predictors


class Regression(NamedTuple):
    """The Gaussian regression, at unit noise. An effect that is off has a predictor of zeros."""

    products: Floats  # of each effect's predictor, then the response, with those of `gram`
    inner: Floats  # of those with one another
    factor: Floats  # as `numerics.regression.factorise` gives


@kernel
def update_curves(
    rng: Generator, curves: Curves, state: State, gram: Floats, rounds: int, tries: int
) -> Floats:
    """Draw all the coefficients. Returns the Gram matrix of the covariates and what curves leave.

    `state` has the noise and the covariates' prior.
    """
    effects, information = curves.slabs.size, 1.0 / state.noise[0]
    size = curves.prior.axis.first + curves.kernels.size * curves.prior.axis.peaks.size
    regression = Regression(
        zeros(effects + 1, gram.shape[0]),
        zeros(effects + 1, effects + 1),
        zeros(size + effects + 1, size + effects + 1),
    )
    add_scaled(regression.products[effects], information, gram[gram.shape[0] - 1])
    regression.inner[effects, effects] = 2.0 * regression.products[effects, -1] + 1.0
    for effect in range(effects):
        _enter_effect(curves, regression, gram, information, effect)
    assign(regression.factor, _factorise(curves, regression, state, gram))
    for _ in range(rounds):
        for attempt in range(tries):
            _update_process(rng, curves, regression, state, gram, attempt % curves.kernels.size)
        for turn in range(2 * effects):
            effect, nearby = turn // 2, turn % 2 == 1
            if not nearby or curves.slabs[effect] != OFF:
                _update_effect(rng, curves, regression, gram, information, effect, nearby)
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
    nearby: bool,
) -> None:
    """Choose among the effect's own atom and a few others, so the number of times costs nothing.

    All are one step from a pivot that is one step from its own, which makes this a Gibbs draw
    (Tjelmeland 2004). They come from the whole prior, or from `nearby` with the effect kept on.
    """
    prior, place = curves.prior, curves.places[effect]
    stride, places = 1.0, np.empty((CANDIDATES + 1, place.size))
    if nearby:
        stride = math.exp(LOG_STRIDES[0] + uniform(rng) * (LOG_STRIDES[1] - LOG_STRIDES[0]))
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
        chances[candidate], units[candidate] = 1.0 / CANDIDATES, 1.0
    slabs = weigh_slabs(Atoms(chances, units, prior.slabs), informations)
    chosen, slab, _ = draw_effect(rng, slabs, scores, 1.0 if nearby else prior.chance_on)
    if chosen != OFF:
        assign(curves.places[effect : effect + 1], places[chosen : chosen + 1])
        curves.slabs[effect] = slab
        _enter_effect(curves, regression, gram, information, effect)
        _refactorise(regression, effect)


@helper
def _score_atoms(
    axis: Axis, regression: Regression, gram: Floats, information: float, places: Floats
) -> tuple[Floats, Floats]:
    """Each candidate's score and information, with the regression's coefficients integrated out."""
    factor, products = regression.factor, regression.products
    last, size = factor.shape[0] - 1, factor.shape[0] - products.shape[0]
    predictors, weights = np.empty(axis.peaks.size, np.int64), np.empty(axis.peaks.size)
    across, informations = new_rows(last + 1, gram), np.empty(CANDIDATES)
    own = np.empty(size)
    for candidate in range(CANDIDATES):
        count, square = spell_atom(axis, places[candidate], predictors, weights), 0.0
        for j in range(size):
            own[j] = 0.0
        for k in range(count):
            add_scaled(own, information * weights[k], gram[predictors[k]])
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
    factor, order = regression.factor, regression.factor.shape[0]
    size = order - regression.inner.shape[0]
    for i in range(size + effect, order):
        for j in range(0 if i == size + effect else size + effect, i + 1):
            rest = (
                regression.products[i - size, j]
                if j < size
                else regression.inner[i - size, j - size]
            )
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
