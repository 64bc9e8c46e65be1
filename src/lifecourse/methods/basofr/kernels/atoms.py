"""The atoms of a curve's single effects: boxes and bumps of any position and width.

The predictors are the covariates, then each curve's splines, then each curve's running totals
of dose. A bump is a few neighbouring splines, and a box is one running total less another.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from lifecourse.numerics.arrays import Floats, Integers
from lifecourse.numerics.jit import helper
from lifecourse.numerics.variates import normal, uniform

# An atom's place is a point in the unit cube, on which its prior is uniform.
CURVE, SHAPE, CENTRE, WIDTH = range(4)
NARROW = 0.08  # a width w, as a share of the record, has prior density 1 / (w + this)
BUMP_WIDTH, BUMP_REACH = 2.8, 4.0  # in its SDs: the box most like it, and where it is cut off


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
    width = NARROW * (math.exp(place[WIDTH] * math.log(1.0 + 1.0 / NARROW)) - 1.0)
    start = _cell(axis.borders, place[CENTRE] - 0.5 * width)
    end = _cell(axis.borders, place[CENTRE] + 0.5 * width)
    unit, count = axis.units[curve, end - start], 0
    if place[SHAPE] < 0.5:
        totals = axis.first + curves * splines + curve * cells
        predictors[0], weights[0] = totals + end, unit
        predictors[1], weights[1] = totals + start - 1, -unit
        return 2 if start else 1
    sd = width / BUMP_WIDTH + 0.4 / splines  # so that it always reaches a spline
    for k in range(splines):
        distance = (axis.peaks[k] - place[CENTRE]) / sd
        if abs(distance) < BUMP_REACH:
            predictors[count] = axis.first + curve * splines + k
            weights[count] = unit * math.exp(-0.5 * distance * distance)
            count += 1
    return count


@helper
def step_from(rng: Generator, place: Floats, stride: float, out: Floats) -> None:
    """A symmetric step to `out`; with a `stride` of 1, a draw from the prior."""
    for axis in range(place.size):
        if stride == 1.0 or (axis <= SHAPE and uniform(rng) < 0.25):
            out[axis] = uniform(rng)
        elif axis <= SHAPE:
            out[axis] = place[axis]
        else:
            moved = place[axis] + normal(rng) * stride * (3.0 if axis == WIDTH else 1.0)
            out[axis] = abs(moved - 2.0 * math.floor(0.5 * moved + 0.5))  # off both walls


@helper
def _cell(borders: Floats, time: float) -> int:
    low, high = 0, borders.size
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if borders[middle] < time else (low, middle)
    return low
