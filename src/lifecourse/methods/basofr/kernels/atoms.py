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

# An atom's place is a point in the unit cube. Along SHAPE come boxes, then bumps with ever heavier
# tails, then the same again at the nearer end. Along WIDTH, each range of WIDTHS has an equal part.
CURVE, SHAPE, CENTRE, WIDTH = range(4)
STRIDES = 0.0, 50.0, 1.0, 4.0  # of a step along each, relative to the centre's
BOXES = 0.5  # their part of SHAPE
WIDTHS = 0.0, 0.04, 0.12, 0.25, 0.5, 1.0  # as shares of the record
BOX_CHANCES = 0.015, 0.18, 0.26, 0.165, 0.03  # that an atom is a box in each range of widths
BUMP_CHANCES = 0.015, 0.025, 0.065, 0.145, 0.1
AT_ENDS = 1 / 3  # the share of bumps that peak at an end, like an effect that fades with the lag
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
    centre, heavy = place[CENTRE], (place[SHAPE] - BOXES) / (1.0 - BOXES) / (1.0 - AT_ENDS)
    if heavy > 1.0:
        centre, heavy = 1.0 * (centre > 0.5), (heavy - 1.0) * (1.0 - AT_ENDS) / AT_ENDS
    first = np.searchsorted(axis.peaks, centre - BUMP_REACH * sd)
    count = np.searchsorted(axis.peaks, centre + BUMP_REACH * sd) - first
    peaks = axis.peaks[first:]
    for k in range(count):
        square = (peaks[k] - centre) * (peaks[k] - centre) / (2.0 * sd * sd)
        # Inverse powers from all but Gaussian to heavy-tailed, which are quicker than exp.
        light, tailed = _fourth(_fourth(_fourth(1.0 + square / 64.0))), _fourth(1.0 + square / 3.0)
        predictors[k] = axis.first + curve * splines + first + k
        weights[k] = unit * ((1.0 - heavy) / light + heavy / tailed)
    return int(count)


@helper
def prior_density(place: Floats) -> float:
    part = _part(place[WIDTH])
    if place[SHAPE] < BOXES:
        return BOX_CHANCES[part] * len(BOX_CHANCES) / BOXES
    return BUMP_CHANCES[part] * len(BUMP_CHANCES) / (1.0 - BOXES)


@helper
def step_from(rng: Generator, place: Floats, stride: float, out: Floats) -> None:
    """A symmetric step to `out`; with a `stride` of 1, to anywhere."""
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
    width, centre, part = abs(other - one) - cell, 0.5 * (one + other), 0
    if not 0.0 < width < 1.0 or abs(centre - 0.5) >= 0.5:
        return -math.inf
    while WIDTHS[part + 1] < width:
        part += 1
    before = prior_density(place) / _reach(_part(place[WIDTH]))
    place[CENTRE] = centre
    place[WIDTH] = (part + (width - WIDTHS[part]) / _reach(part)) / len(BOX_CHANCES)
    return math.log(prior_density(place) / _reach(part) / before)


@helper
def _width(along: float) -> float:
    part = _part(along)
    return WIDTHS[part] + (along * len(BOX_CHANCES) - part) * _reach(part)


@helper
def _part(along: float) -> int:
    """Which range of widths a place along WIDTH is in."""
    return min(int(along * len(BOX_CHANCES)), len(BOX_CHANCES) - 1)


@helper
def _reach(part: int) -> float:
    return WIDTHS[part + 1] - WIDTHS[part]


@helper
def _fourth(value: float) -> float:
    return (value * value) * (value * value)
