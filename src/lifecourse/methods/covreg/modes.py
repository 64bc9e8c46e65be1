"""Independent searches for the highest modes of the posterior, or of the likelihood.

Each group's b enters its covariance only as b b', so whole sets of groups can change sign.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lifecourse.methods.covreg.kernels.ascent import ascend
from lifecourse.methods.covreg.problem import Problem
from lifecourse.numerics.arrays import Floats

FAINT = 1e-3  # a weight on the prior that does little but keep the baseline invertible
PLAUSIBLE = 20.0  # a mode's log density may be this far below the best, and still matter
CLOSE = 3.0  # and a search that gets this near to the best has done well enough
SAME = 0.5  # fits of all the data that are closer than this, in nats, are one mode
PENALTIES = (0.01, 0.03, 0.1, 0.3)  # per person, on an extra rank as it is squeezed out
SEARCHES, ROUNDS = 4, 6  # at least, and at most
FIRST_STARTS, MORE_STARTS, HOPS = 6, 12, 24  # per search and round


class Mode(NamedTuple):
    height: float
    position: Floats


class Found(NamedTuple):
    searches: list[list[Mode]]  # the distinct modes that each found, highest first
    starts: int
    modes: list[Mode]  # the plausible ones among all of those
    agreeing: int  # searches whose best is the best

    @property
    def is_simple(self) -> bool:
        return len(self.modes) == 1 and self.agreeing > 1

    @property
    def starting_points(self) -> list[list[Mode]]:
        """Each search's own modes, unless it missed the best: a ladder is slow to find that."""
        return [found if self._came_close(found) else self.modes for found in self.searches]

    def facts(self) -> dict[str, int]:
        counts = {"starts": self.starts, "modes": len(self.modes), "agreeing": self.agreeing}
        return counts | {"searches": len(self.searches)}

    def is_settled(self, rounds: int) -> bool:
        """The longer the searches have gone on, the less is asked of their agreement."""
        close = all(map(self._came_close, self.searches))
        return self.agreeing == len(self.searches) or (
            self.agreeing > 1 and rounds >= (2 if close else 4)
        )

    def _came_close(self, found: list[Mode]) -> bool:
        return found[0].height > self.modes[0].height - CLOSE


def find_modes(problem: Problem, rng: Generator, weight: float, chains: int = 1) -> Found:
    """At least a search per chain, with this weight on the prior, until they agree on the best."""
    generators = rng.spawn(max(chains, SEARCHES))
    if not problem.target.rank:
        mode = climb(problem, _dispersed(problem, generators[0]), weight)
        return Found([[mode]] * len(generators), 1, [mode], len(generators))
    searches: list[list[Mode]] = [[] for _ in generators]
    for done in range(ROUNDS + 1):
        for found, own in zip(searches, generators, strict=True):
            for start in range(MORE_STARTS if done else FIRST_STARTS):
                begin = _lifted if done or start % 2 else _dispersed
                _note(problem, found, climb(problem, begin(problem, own), weight))
            for _ in range(HOPS if done else 0):
                _note(problem, found, climb(problem, _hop(problem, found, own), weight))
        starts = len(generators) * (FIRST_STARTS + done * (MORE_STARTS + HOPS))
        result = _pooled(problem, searches, starts)
        if result.is_settled(done):
            break
    return result


def climb(
    problem: Problem,
    position: Floats,
    weight: float,
    penalty: Floats | float = 0.0,
    iterations: int = 1_000,
) -> Mode:
    """Uphill on log likelihood + weight x log prior, less a ridge penalty per person."""
    position, penalties = position.copy(), np.full(len(position), problem.subjects) * penalty
    return Mode(ascend(problem.target, position, weight, penalties, iterations), position)


def with_rank(problem: Problem, rank: int) -> Problem:
    return replace(problem, target=problem.target._replace(rank=rank))


def constant_height(problem: Problem) -> float:
    """The highest log likelihood with a constant covariance."""
    constant = with_rank(problem, 0)
    return climb(constant, _centre(constant), 1e-9).height


def _centre(problem: Problem) -> Floats:
    position = np.zeros(problem.shape)
    position[problem.loading_rows.stop :] = np.eye(problem.shape[1])
    return position


def _dispersed(problem: Problem, rng: Generator) -> Floats:
    """Half of the variance in the baseline, and some in loadings that point anywhere."""
    return 0.7 * _centre(problem) + _noise(problem, rng)


def _noise(problem: Problem, rng: Generator) -> Floats:
    position = np.zeros(problem.shape)
    loadings = position[problem.loading_rows]
    loadings[:] = rng.normal(0, rng.uniform(0.3, 1) / max(len(loadings), 1) ** 0.5, loadings.shape)
    return position


def _lifted(problem: Problem, rng: Generator) -> Floats:
    """Start with an extra rank, through which a b can turn round without passing zero."""
    rank = problem.target.rank
    wider = with_rank(problem, rank + 1)
    position, extra = _dispersed(wider, rng), np.zeros(wider.shape[0])
    extra[wider.loading_rows][rank :: rank + 1] = 1
    for penalty in PENALTIES:
        position = climb(wider, position, FAINT, penalty * extra, 30).position
    return climb(problem, position[extra == 0], FAINT, 0.0, 30).position


def _hop(problem: Problem, found: list[Mode], rng: Generator) -> Floats:
    return found[rng.integers(min(len(found), 3))].position + _noise(problem, rng)


def _note(problem: Problem, found: list[Mode], mode: Mode) -> None:
    """Add a mode to a sorted list, or keep the higher of two that are the same."""
    for place, other in enumerate(found):
        if _same(problem, mode, other):
            if other.height >= mode.height:
                return
            del found[place]
            break
    found.append(mode)
    found.sort(key=lambda each: -each.height)


def _same(problem: Problem, first: Mode, second: Mode) -> bool:
    if abs(first.height - second.height) > SAME * (1 if problem.subjects < 1e4 else PLAUSIBLE):
        return False  # with more people, the prior's faint slope along a ridge is left unclimbed
    one, other = (problem.covariances(each.position) for each in (first, second))
    change = np.linalg.solve(one + other, one - other)
    return bool(problem.cells.counts @ np.einsum("cij,cji->c", change, change) < SAME)


def _pooled(problem: Problem, searches: list[list[Mode]], starts: int) -> Found:
    highest, modes = max(found[0].height for found in searches), list[Mode]()
    for found in searches:
        for mode in found:
            if mode.height > highest - PLAUSIBLE:
                _note(problem, modes, mode)
    agreeing = sum(_same(problem, found[0], modes[0]) for found in searches)
    return Found(searches, starts, modes, agreeing)
