"""Step functions that minimise d'Hd - 2 b'd, of every size from none up."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lifecourse.numerics.arrays import Flags, Floats, Integers

MAX_CHANGES = 40
ROUNDING = 1e-11  # relative to the largest sum over H
POLISHES, MAX_POLISHED = 8, 12  # rounds; levels


class Steps(NamedTuple):
    edges: Integers  # from 0 to the number of cells
    free: Flags  # for each segment; the others are zero
    levels: Floats
    loss: float

    @property
    def size(self) -> int:
        return int(self.free.sum())

    def values(self) -> Floats:
        return np.repeat(self.levels, np.diff(self.edges))


class StepSearch:
    """Running sums of H and b make any segment's share of them a subtraction."""

    def __init__(self, gram: Floats, target: Floats, bounds: Integers) -> None:
        """Steps may change only at `bounds`, which run from 0 to the size of H."""
        self.gram = np.pad(gram.cumsum(0).cumsum(1), (1, 0))[np.ix_(bounds, bounds)]
        self.target = np.pad(target.cumsum(), (1, 0))[bounds]
        self.cells = len(bounds) - 1
        self.ridge = ROUNDING * np.abs(self.gram).max() + 1e-300

    def fit(self, edges: Integers, free: Flags) -> Steps:
        """The best levels for these segments."""
        levels, target = np.zeros(free.size), np.diff(self.target[edges])[free]
        levels[free] = np.linalg.solve(self._segment_gram(edges, free), target)
        return Steps(edges, free, levels, -float(levels[free] @ target))

    def fused_lasso_path(self) -> Iterator[Steps]:
        """Each partition met as the penalty on jumps falls, with its levels refitted.

        It is the lasso's homotopy (Efron et al. 2004) on the jumps, the overall level being free.
        """
        whole, inner = self.gram[-1, -1] + self.ridge, self.gram[1:-1, -1]
        gram = self.gram[1:-1, 1:-1] - np.outer(inner, inner) / whole
        gram += self.ridge * np.eye(len(gram))
        pull = self.target[1:-1] - inner * self.target[-1] / whole
        jumps, penalty = np.zeros(pull.size), np.abs(pull).max(initial=0)
        active, smallest = np.zeros(pull.size, bool), 1e-9 * penalty
        changed = np.abs(pull).argmax() if pull.size else 0
        for _ in range(10 * MAX_CHANGES):
            edges = np.r_[0, np.flatnonzero(active) + 1, self.cells]
            yield self.fit(edges, np.ones(edges.size - 1, bool))
            if penalty <= smallest or active.sum() >= MAX_CHANGES:
                return
            active[changed] = not active[changed]
            direction = np.zeros(pull.size)
            direction[active] = np.linalg.solve(gram[np.ix_(active, active)], np.sign(pull[active]))
            drift = gram[:, active] @ direction[active]
            with np.errstate(divide="ignore", invalid="ignore"):
                enter = np.array([(penalty - pull) / (1 - drift), (penalty + pull) / (1 + drift)])
                waits = np.where(active, -jumps / direction, enter)
            waits = np.where(waits > smallest, waits, np.inf).min(axis=0)
            changed, step = waits.argmin(), min(waits.min(), penalty)
            jumps, pull, penalty = jumps + step * direction, pull - step * drift, penalty - step
            jumps[changed] = 0

    def simplifications(self, steps: Steps) -> Iterator[Steps]:
        """Take one level away at a time, down to the zero curve, resettling the edges each time.

        The fused lasso draws a slope as a staircase and is never zero, so its few-step
        partitions are poor; these are much closer to the best of their size.
        """
        while steps.size:
            steps = self._polish(self._drop_level(steps))
            yield steps

    def _segment_gram(self, edges: Integers, free: Flags) -> Floats:
        gram = np.diff(np.diff(self.gram[np.ix_(edges, edges)], axis=0), axis=1)[np.ix_(free, free)]
        return gram + self.ridge * np.eye(len(gram))

    def _drop_level(self, steps: Steps) -> Steps:
        """Set one level to zero, or merge two neighbours, whichever costs least."""
        places, levels = np.flatnonzero(steps.free), steps.levels[steps.free]
        inverse = np.linalg.inv(self._segment_gram(steps.edges, steps.free))
        own, shared = np.diag(inverse), np.diag(inverse, 1)
        zeroing, merging = levels**2 / own, np.full(own.size, np.inf)
        pairs = np.flatnonzero(np.diff(places) == 1)
        merging[pairs] = (np.diff(levels) ** 2 / (own[:-1] + own[1:] - 2 * shared))[pairs]
        if merging.min() < zeroing.min():
            second = places[merging.argmin()] + 1
            return self.fit(np.delete(steps.edges, second), np.delete(steps.free, second))
        return self._tidy(
            steps.edges, steps.free & (np.arange(steps.free.size) != places[zeroing.argmin()])
        )

    def _polish(self, steps: Steps) -> Steps:
        """Move each edge in turn to its best place, until none moves."""
        for _ in range(POLISHES if 0 < steps.size <= MAX_POLISHED else 0):
            # Empty zero segments at both ends let the outer windows draw back from them.
            edges, free = np.r_[0, steps.edges, self.cells], np.r_[False, steps.free, False]
            for k in (np.flatnonzero(free[:-1] | free[1:]) + 1).tolist():
                edges[k] = self._best_place(edges, free, k)
            if (edges[1:-1] == steps.edges).all():
                break
            steps = self._tidy(edges, free)
        return steps

    def _best_place(self, edges: Integers, free: Flags, k: int) -> int:
        """For edge `k`, with every level refitted: the gain from adding one column to the rest."""
        left, right = free[k - 1], free[k]
        rest = np.delete(edges, k)
        fixed = np.r_[free[: k - 1], left & right, free[k + 1 :]]
        anchor = edges[k - 1] if left else edges[k + 1]
        places = np.arange(edges[k - 1] + left, edges[k + 1] - right + 1)
        across = np.diff(self.gram[np.ix_(rest, places)] - self.gram[rest, anchor, None], axis=0)
        explained = np.linalg.solve(self._segment_gram(rest, fixed), across[fixed])
        own = self.gram[places, places] - 2 * self.gram[anchor, places] + self.gram[anchor, anchor]
        pull = (
            self.target[places]
            - self.target[anchor]
            - np.diff(self.target[rest])[fixed] @ explained
        )
        gains = pull**2 / (np.abs(own - (across[fixed] * explained).sum(axis=0)) + self.ridge)
        gains[edges[k] - places[0]] *= 1 + 1e-9  # rounding is no reason to move
        return int(places[gains.argmax()])

    def _tidy(self, edges: Integers, free: Flags) -> Steps:
        """Fit, without empty segments or edges between two zeros."""
        wide = np.diff(edges) > 0
        starts, free = edges[:-1][wide], free[wide]
        needed = free | np.r_[True, free[:-1]]
        return self.fit(np.r_[starts[needed], self.cells], free[needed])
