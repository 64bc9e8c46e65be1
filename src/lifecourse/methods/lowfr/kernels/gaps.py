"""Missing and censored exposures, given each subject's observed ones.

A *cell* is one exposure at one time. Subjects who miss the same cells form a group and share
the algebra. A subject's non-detects are one more group, of that subject alone, which carries
what they add to the uncertainty in all of the subject's gaps.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from lifecourse.numerics.arrays import Flags, Floats, Integers
from lifecourse.numerics.jit import borrowed, helper, kernel
from lifecourse.numerics.linalg import (
    add_scaled,
    assign,
    cholesky,
    dot,
    invert,
    invert_lower,
    zeros,
)
from lifecourse.numerics.variates import gamma, moments_below, normal, normal_below, uniform
from lifecourse.regression.coefficients import solve, solve_transposed

PROPAGATION_PASSES = 3


@borrowed
class Gaps(NamedTuple):
    observed: Floats  # subjects by cells, with zero in each gap
    incomplete: Integers  # the subjects who have a gap
    cells: Integers  # of each group in turn; the groups of non-detects come last
    limits: Floats  # beside `cells`
    cell_starts: Integers
    members: Integers  # of each group in turn
    member_starts: Integers
    parents: Integers  # for each group of non-detects, its subject's group of missing cells or -1
    spares: Floats  # by group: how many subjects its first members stand for; see `condensing`


def find_gaps(readings: Floats, below: Flags) -> Gaps:
    """Group subjects by their gaps. `readings` is NaN where missing and the limit where `below`."""
    missing = np.isnan(readings)
    patterns: dict[bytes, list[int]] = {}
    for i in np.flatnonzero(missing.any(axis=1)).tolist():
        patterns.setdefault(missing[i].tobytes(), []).append(i)
    censored, number = np.flatnonzero(below.any(axis=1)), {key: g for g, key in enumerate(patterns)}
    groups = [*patterns.values(), *censored[:, None].tolist()]
    flags = np.vstack([missing[[members[0] for members in patterns.values()]], below[censored]])
    group, cells = np.nonzero(flags)
    return Gaps(
        observed=np.ascontiguousarray(np.where(missing | below, 0.0, readings)),
        incomplete=np.flatnonzero((missing | below).any(axis=1)),
        cells=np.ascontiguousarray(cells),
        limits=readings[np.array([members[0] for members in groups], np.int64)[group], cells],
        cell_starts=np.cumsum([0, *flags.sum(axis=1)], dtype=np.int64),
        members=np.array([i for members in groups for i in members], np.int64),
        member_starts=np.cumsum([0, *map(len, groups)], dtype=np.int64),
        parents=np.array([number.get(missing[i].tobytes(), -1) for i in censored], np.int64),
        spares=np.zeros(len(groups)),
    )


def each_group(gaps: Gaps, moments: Floats) -> Iterator[tuple[Integers, Floats]]:
    """Each group's members and its rows of moments."""
    members = np.split(gaps.members, gaps.member_starts[1:])
    roots = np.split(moments[len(gaps.observed) :], gaps.cell_starts[1:])
    return zip(members[:-1], roots[:-1], strict=True)


def membership(gaps: Gaps) -> sparse.csr_array:
    """Subjects by the rows of moments that count for them: their own, and their groups'."""
    subjects, groups, size = len(gaps.observed), gaps.spares.size, gaps.cells.size
    members = np.ones(gaps.members.size), gaps.members, gaps.member_starts
    rows = sparse.csr_array((np.ones(size), np.arange(size), gaps.cell_starts), (groups, size))
    further = sparse.csc_array(members, (subjects, groups)) @ rows
    return sparse.hstack([sparse.eye_array(subjects), further], "csr")


def expect(gaps: Gaps, precision: Floats) -> Floats:
    """The *moments*: each subject's expected exposures, then a root of each group's covariance.

    The roots follow as extra rows, one per gap. A quadratic form's expectation is its value on
    the subject's row plus its values on the rows of the subject's groups.
    """
    moments = _expect_missing(gaps, precision) if gaps.cells.size else gaps.observed
    if gaps.parents.size:
        _expect_non_detects(gaps, precision, moments)
    return moments


@kernel
def _expect_missing(gaps: Gaps, precision: Floats) -> Floats:
    subjects, size = gaps.observed.shape
    moments = zeros(subjects + gaps.cells.size, size)
    assign(moments, gaps.observed)
    for g in range(missing_groups(gaps)):
        first = gaps.cell_starts[g]
        cells = gaps.cells[first : gaps.cell_starts[g + 1]]
        half = invert_lower(cholesky(_block(precision, cells)))
        for a in range(cells.size):
            for b in range(a + 1):
                moments[subjects + first + a, cells[b]] = half[a, b]
        for member in range(gaps.member_starts[g], gaps.member_starts[g + 1]):
            _fill(gaps, g, precision, moments, moments[gaps.members[member]])
    return moments


@helper
def missing_groups(gaps: Gaps) -> int:
    return gaps.cell_starts.size - 1 - gaps.parents.size


@helper
def _block(matrix: Floats, cells: Integers) -> Floats:
    block = np.empty((cells.size, cells.size))
    for a in range(cells.size):
        for b in range(cells.size):
            block[a, b] = matrix[cells[a], cells[b]]
    return block


@helper
def _fill(gaps: Gaps, group: int, precision: Floats, moments: Floats, x: Floats) -> None:
    """Set a group's missing cells in `x` to their expectation given the rest of `x`."""
    first, stop = gaps.cell_starts[group], gaps.cell_starts[group + 1]
    pull = zeros(1, x.size)[0]
    for gap in range(first, stop):
        pull[gaps.cells[gap]] = dot(precision[gaps.cells[gap]], x)
    for gap in range(first, stop):
        root = moments[gaps.observed.shape[0] + gap]
        add_scaled(x, -dot(root, pull), root)


@kernel
def _expect_non_detects(gaps: Gaps, precision: Floats, moments: Floats) -> None:
    subjects, size = gaps.observed.shape
    for position, parent in enumerate(gaps.parents):
        g = missing_groups(gaps) + position
        first, x = gaps.cell_starts[g], moments[gaps.members[gaps.member_starts[g]]]
        cells = gaps.cells[first : gaps.cell_starts[g + 1]]
        # How x moves with each non-detect, the missing cells following it.
        paths, block = zeros(cells.size, size), np.empty((cells.size, cells.size))
        for a in range(cells.size):
            paths[a, cells[a]] = 1.0
            if parent >= 0:
                _fill(gaps, parent, precision, moments, paths[a])
            for b in range(a + 1):
                block[a, b] = dot(paths[a], precision[cells[b]])
        mean, covariance = zeros(1, cells.size)[0], invert(block)[0]
        for a in range(cells.size):
            add_scaled(mean, -dot(precision[cells[a]], x), covariance[a])
        _truncate(mean, covariance, gaps.limits[first : first + cells.size])
        root = cholesky(covariance)
        for a in range(cells.size):
            add_scaled(x, mean[a], paths[a])
            for b in range(a + 1):
                add_scaled(moments[subjects + first + b], root[a, b], paths[a])


@helper
def _truncate(mean: Floats, covariance: Floats, limits: Floats) -> None:
    """Condition a normal's moments on its entries being under `limits`.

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
def redraw(rng: Generator, gaps: Gaps, precision: Floats, x: Floats) -> None:
    """Redraw the gaps in `x` from the exposure model: non-detects singly, the missing together.

    The order is reversed half the time, so the move is reversible and can serve as a proposal.
    """
    groups, backwards = gaps.cell_starts.size - 1, uniform(rng) < 0.5
    for turn in range(groups):
        g = groups - 1 - turn if backwards else turn
        if g < missing_groups(gaps):
            _redraw_missing(rng, gaps, g, precision, x)
            continue
        first, stop = gaps.cell_starts[g], gaps.cell_starts[g + 1]
        row = x[gaps.members[gaps.member_starts[g]]]
        for step in range(stop - first):
            gap = stop - 1 - step if backwards else first + step
            cell = gaps.cells[gap]
            sd = 1.0 / math.sqrt(precision[cell, cell])
            mean = row[cell] - dot(precision[cell], row) * sd * sd
            row[cell] = mean + sd * normal_below(rng, (gaps.limits[gap] - mean) / sd)


@helper
def _redraw_missing(rng: Generator, gaps: Gaps, group: int, precision: Floats, x: Floats) -> None:
    cells = gaps.cells[gaps.cell_starts[group] : gaps.cell_starts[group + 1]]
    factor, step = cholesky(_block(precision, cells)), np.empty(cells.size)
    first, spare = gaps.member_starts[group], gaps.spares[group]
    for place in range(gaps.member_starts[group + 1] - first):
        row, bartlett = x[gaps.members[first + place]], spare > 0 and place < cells.size
        for a in range(cells.size):
            step[a] = -dot(precision[cells[a]], row)
        solve(factor, step)
        if bartlett:
            step[place] += math.sqrt(gamma(rng, 0.5 * (spare - place), 0.5))
        for a in range(place + 1 if bartlett else 0, cells.size):
            step[a] += normal(rng)
        solve_transposed(factor, step)
        for a in range(cells.size):
            row[cells[a]] += step[a]
