"""The atoms of a curve's single effects: boxes and bumps of any position and width.

The predictors are the covariates, then each curve's splines, then each curve's running totals
of dose. A bump is a few neighbouring splines, and a box is one running total less another.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper
from lifecourse.numerics.variates import normal, uniform

# An atom's place is a point in the unit cube, on which its prior is uniform. Along SHAPE come
# boxes, then bumps with ever heavier tails.
CURVE, SHAPE, CENTRE, WIDTH = range(4)
STRIDES = 0.0, 50.0, 1.0, 4.0  # of a step along each, relative to the centre's
BOXES = 0.625  # the share of atoms that are boxes
AT_ENDS = 0.25  # the share of bumps that peak at an end, as an effect that fades with the lag does
BUMP_WIDTH, BUMP_REACH = 2.5, 4.5  # in its SDs: the box most like it, and where it is cut off


class Axis(NamedTuple):
    """Time runs from 0 to 1."""

    first: int  # of the splines, among the predictors
    peaks: Floats  # the time of each spline
    borders: Floats  # the times between cells
    units: Floats  # of a size, by curves by the number of cells covered less one


@helper
def spell_atom(axis: Axis, place: Floats, predictors: Integers, weights: Floats) -> int:
    """Write the atom, in its unit, as weights on some predictors. Returns how many."""
    curves, cells = axis.units.shape
    curve, splines = int(place[CURVE] * curves), axis.peaks.size
    width = _width(place[WIDTH])
    start = np.searchsorted(axis.borders, place[CENTRE] - 0.5 * width)
    end = np.searchsorted(axis.borders, place[CENTRE] + 0.5 * width)
    unit = axis.units[curve, end - start]
    if place[SHAPE] < BOXES:
        totals = axis.first + curves * splines + curve * cells
        predictors[0], weights[0] = totals + end, unit
        predictors[1], weights[1] = totals + start - 1, -unit
        return 2 if start else 1
    sd = width / BUMP_WIDTH + 0.4 / splines  # so that it always reaches a spline
    centre = min(max(0.5 + (place[CENTRE] - 0.5) / (1.0 - AT_ENDS), 0.0), 1.0)
    first = np.searchsorted(axis.peaks, centre - BUMP_REACH * sd)
    count = np.searchsorted(axis.peaks, centre + BUMP_REACH * sd) - first
    peaks, heavy = axis.peaks[first:], (place[SHAPE] - BOXES) / (1.0 - BOXES)
    for k in range(count):
        square = (peaks[k] - centre) * (peaks[k] - centre) / (2.0 * sd * sd)
        # Inverse powers from all but Gaussian to heavy-tailed, which are quicker than exp.
        light, tailed = _fourth(_fourth(_fourth(1.0 + square / 64.0))), _fourth(1.0 + square / 3.0)
        predictors[k] = axis.first + curve * splines + first + k
        weights[k] = unit * ((1.0 - heavy) / light + heavy / tailed)
    return int(count)


@helper
def step_from(rng: Generator, place: Floats, stride: float, out: Floats) -> None:
    """A symmetric step to `out`; with a `stride` of 1, a draw from the prior."""
    for axis in range(place.size):
        if stride == 1.0 or (axis == CURVE and uniform(rng) < 0.2):
            out[axis] = uniform(rng)
        else:
            moved = place[axis] + normal(rng) * stride * STRIDES[axis]
            out[axis] = abs(moved - 2.0 * math.floor(0.5 * moved + 0.5))  # off both walls


@helper
def trade_edges(rng: Generator, axis: Axis, first: Floats, second: Floats) -> float:
    """Move two boxes, in place, to others with the same edges. Returns the log prior ratio.

    Either they swap an edge, or one of the second's crosses the first.
    """
    cell = 1.0 / axis.borders.size  # a box reaches half of one further, at each end
    reach = (_width(first[WIDTH]) + cell) * (0.5 if uniform(rng) < 0.5 else -0.5)
    other = (_width(second[WIDTH]) + cell) * (0.5 if uniform(rng) < 0.5 else -0.5)
    edge, kept = second[CENTRE] + other, second[CENTRE] - other
    if uniform(rng) < 0.5:
        return _set_edges(second, kept, edge + 2.0 * reach, cell)
    ratio = _set_edges(second, kept, first[CENTRE] + reach, cell)
    return ratio + _set_edges(first, first[CENTRE] - reach, edge, cell)


@helper
def _set_edges(place: Floats, one: float, other: float, cell: float) -> float:
    width, before = abs(other - one) - cell, _widening(place[WIDTH])
    place[CENTRE], place[WIDTH] = 0.5 * (one + other), 1.0
    if not 0.0 < width < 1.0 or abs(place[CENTRE] - 0.5) >= 0.5:
        return -math.inf
    for _ in range(10):  # Newton's method
        place[WIDTH] -= (_width(place[WIDTH]) - width) / _widening(place[WIDTH])
    return math.log(before / _widening(place[WIDTH]))


@helper
def _width(quantile: float) -> float:
    """Nearly uniform up to half of the record, with a thin tail to all of it."""
    return 0.5 * (quantile + _fourth(quantile * quantile))


@helper
def _widening(quantile: float) -> float:
    return 0.5 + 4.0 * quantile**7


@helper
def _fourth(value: float) -> float:
    return (value * value) * (value * value)
