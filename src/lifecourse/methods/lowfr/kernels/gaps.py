"""Missing and censored exposures, given each subject's observed ones.

A *cell* is one exposure at one time. Subjects who miss the same cells form a group and share
the algebra; a subject with a non-detect is a group alone.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.jit import helper, kernel
from lifecourse.numerics.linalg import assign, cholesky, invert, zeros
from lifecourse.numerics.variates import moments_below, normal, normal_below, uniform

PROPAGATION_PASSES = 3


class Gaps(NamedTuple):
    observed: Floats  # subjects by cells, with zero in each gap
    cells: Integers  # the gaps of each group in turn, non-detects first
    limits: Floats  # beside `cells`
    censored: Integers  # each group's number of non-detects
    cell_starts: Integers
    members: Integers  # the subjects of each group in turn
    member_starts: Integers


def find_gaps(readings: Floats, below: Flags) -> Gaps:
    """Group subjects by their gaps. `readings` is NaN where missing and the limit where `below`."""
    missing = np.isnan(readings)
    groups: dict[bytes | int, list[int]] = {}
    alone = np.asarray(below.any(axis=1))
    for i in np.flatnonzero(alone | missing.any(axis=1)).tolist():
        groups.setdefault(i if alone[i] else missing[i].tobytes(), []).append(i)
    firsts = [members[0] for members in groups.values()]
    cells = [np.append(np.flatnonzero(below[i]), np.flatnonzero(missing[i])) for i in firsts]
    sizes = [len(each) for each in cells]
    flat = np.concatenate([np.empty(0, np.int64), *cells])
    return Gaps(
        observed=np.ascontiguousarray(np.where(missing | below, 0.0, readings)),
        cells=flat,
        limits=readings[np.repeat(np.array(firsts, np.int64), sizes), flat],
        censored=below[firsts].sum(axis=1, dtype=np.int64),
        cell_starts=np.cumsum([0, *sizes], dtype=np.int64),
        members=np.array([i for members in groups.values() for i in members], np.int64),
        member_starts=np.cumsum([0, *map(len, groups.values())], dtype=np.int64),
    )


@kernel
def expect(gaps: Gaps, precision: Floats) -> Floats:
    """The *moments*: each subject's expected exposures, then a root of each group's covariance.

    The roots follow as extra rows, one per gap. A quadratic form's expectation is its value on
    the subject's row plus its values on the group's extra rows, which `pool` adds up.
    """
    subjects, size = gaps.observed.shape
    if gaps.cells.size == 0:
        return gaps.observed
    moments = zeros(subjects + gaps.cells.size, size)
    assign(moments, gaps.observed)
    for g in range(gaps.censored.size):
        first = gaps.cell_starts[g]
        cells = gaps.cells[first : gaps.cell_starts[g + 1]]
        block, mean = np.empty((cells.size, cells.size)), np.empty(cells.size)
        for a in range(cells.size):
            for b in range(cells.size):
                block[a, b] = precision[cells[a], cells[b]]
        covariance = invert(block)[0]
        for member in range(gaps.member_starts[g], gaps.member_starts[g + 1]):
            i = gaps.members[member]
            for a in range(cells.size):
                mean[a] = 0.0
            for a in range(cells.size):
                pull = _dot(precision[cells[a]], gaps.observed[i])
                for b in range(cells.size):
                    mean[b] -= covariance[a, b] * pull
            if gaps.censored[g]:
                _truncate(mean, covariance, gaps.limits[first : first + gaps.censored[g]])
            for a in range(cells.size):
                moments[i, cells[a]] = mean[a]
        root = cholesky(covariance)
        for a in range(cells.size):
            for b in range(a + 1):
                moments[subjects + first + b, cells[a]] = root[a, b]
    return moments


@helper
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(a.size):
        total += a[j] * b[j]
    return total


@helper
def _truncate(mean: Floats, covariance: Floats, limits: Floats) -> None:
    """Condition a normal's moments on its leading entries being under `limits`.

    This is expectation propagation: exact for one limit, and very close for several.
    """
    sites, column = zeros(limits.size, 2), np.empty(mean.size)
    for _ in range(PROPAGATION_PASSES if limits.size > 1 else 1):
        for c in range(limits.size):
            variance = covariance[c, c]
            free_precision = 1.0 / variance - sites[c, 0]
            free_mean = (mean[c] / variance - sites[c, 1]) / free_precision
            free_sd = 1.0 / math.sqrt(free_precision)
            shift, shrink = moments_below((limits[c] - free_mean) / free_sd)
            new_mean, new_variance = free_mean + free_sd * shift, shrink / free_precision
            sites[c, 0] = 1.0 / new_variance - free_precision
            sites[c, 1] = new_mean / new_variance - free_mean * free_precision
            moved = new_mean - mean[c]
            for a in range(mean.size):
                column[a] = covariance[c, a] / variance
            for a in range(mean.size):
                mean[a] += column[a] * moved
                for b in range(mean.size):
                    covariance[a, b] += column[a] * column[b] * (new_variance - variance)


@kernel
def pool(gaps: Gaps, values: Floats, out: Floats) -> None:
    """Set `out` to a quadratic form's expectations, from its `values` on the rows of moments."""
    subjects = out.size
    for i in range(subjects):
        out[i] = values[i]
    if values.size > subjects:
        for g in range(gaps.censored.size):
            trace = 0.0
            for row in range(gaps.cell_starts[g], gaps.cell_starts[g + 1]):
                trace += values[subjects + row]
            for member in range(gaps.member_starts[g], gaps.member_starts[g + 1]):
                out[gaps.members[member]] += trace


@helper
def redraw(rng: Generator, gaps: Gaps, precision: Floats, moments: Floats, x: Floats) -> None:
    """Redraw the gaps in `x` from the exposure model: non-detects singly, the missing together.

    The order is reversed half the time, so the move is reversible and can serve as a proposal.
    """
    for g in range(gaps.censored.size):
        first, censored = gaps.cell_starts[g], gaps.censored[g]
        cells = gaps.cells[first : gaps.cell_starts[g + 1]]
        roots = moments[x.shape[0] + first :]
        backwards = censored > 0 and uniform(rng) < 0.5
        for member in range(gaps.member_starts[g], gaps.member_starts[g + 1]):
            i = gaps.members[member]
            for turn in range(censored + 1):
                c = censored - turn if backwards else turn
                if c < censored:
                    cell = cells[c]
                    sd = 1.0 / math.sqrt(precision[cell, cell])
                    mean = x[i, cell] - _dot(precision[cell], x[i]) * sd * sd
                    x[i, cell] = mean + sd * normal_below(rng, (gaps.limits[first + c] - mean) / sd)
                elif cells.size > censored:
                    _draw_missing(rng, cells, censored, moments[i], roots, x[i])


@helper
def _draw_missing(
    rng: Generator, cells: Integers, censored: int, mean: Floats, roots: Floats, x: Floats
) -> None:
    """Draw the missing cells given the non-detects, which lead the triangular root."""
    scores = np.empty(cells.size)
    for a in range(cells.size):
        cell, value = cells[a], mean[cells[a]]
        for b in range(a):
            value += roots[b, cell] * scores[b]
        if a < censored:
            scores[a] = (x[cell] - value) / roots[a, cell]
        else:
            scores[a] = normal(rng)
            x[cell] = value + roots[a, cell] * scores[a]
