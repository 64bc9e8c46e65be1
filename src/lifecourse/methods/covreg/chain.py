"""A chain is a whole ladder of tempered densities, which tunes itself during warm-up."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from lifecourse.methods.covreg.kernels.cell import Sizes
from lifecourse.methods.covreg.kernels.ladder import Ladder, advance
from lifecourse.methods.covreg.modes import FAINT, Mode, climb, constant_height
from lifecourse.methods.covreg.problem import Problem
from lifecourse.numerics.arrays import Floats
from lifecourse.numerics.lanes import WIDTH
from lifecourse.sampling.runner import Draw

MAX_SWEEPS = 22  # in a draw
# Of a trajectory, in SDs. A ladder's must cross between modes, but its swaps wait for their end.
PLAIN_DURATION, TEMPERED_DURATION = 6.0, 3.5
# Per row of coefficients and loadings. The second makes the baseline take over from the loadings;
# on a ladder, that would fill the hot rungs with poor modes, which block the rest.
TILT, PUSH = 0.4, 0.6
LEAST_GAIN = 0.01  # per person: modes can be far apart though none is much above a constant
PILOT, MAX_WATCHED = 15, 200  # draws in each stage of a pilot chain, and its cells
AWAY = 3.0  # SDs of a cell's log variance; a chain that is near the mode stays within 2
MAX_UNROLLED, MIN_WORK = 6, 850  # outcomes, and cells times the sweeps in a draw


@dataclass(frozen=True)
class Tempering:
    """The way from the posterior to a density whose modes have merged."""

    rungs: int = 1
    sweeps: int = 2  # in a draw
    power: float = 1.0  # of the likelihood, on the last rung
    tilt: float = 0.0

    @classmethod
    def for_modes(cls, problem: Problem, modes: list[Mode]) -> "Tempering":
        """Heat until the loadings gain less in likelihood than they lose in entropy.

        The further that is, the more sweeps a draw takes.
        """
        rows, outcomes = problem.loading_rows, problem.shape[1]
        loadings = max(rows.stop - rows.start, 1) * outcomes
        gain = climb(problem, modes[0].position, FAINT).height - constant_height(problem)
        power = loadings / (2 * max(gain, loadings, LEAST_GAIN * problem.subjects))
        barrier = -math.log(power) * math.sqrt((loadings + outcomes**2) / (2 * math.pi))
        sweeps = min(math.ceil(barrier / 1.5), MAX_SWEEPS)
        return cls(WIDTH, sweeps, power, TILT * rows.stop)

    def at(self, heights: Floats) -> tuple[Floats, Floats]:
        """Powers and tilts, from 0 at the posterior to 1.

        Heat alone shrinks the baseline, and would lose a plateau on the way.
        """
        powers = self.power**heights
        return powers, self.tilt * (1 - powers)


def _sizes(problem: Problem, tempering: Tempering) -> Sizes:
    """A ladder is compiled for its own sizes, in a few seconds, if that will save more."""
    p, rank = problem.shape[1], problem.target.rank
    slow = tempering.rungs > 1 and tempering.sweeps * len(problem.cells.counts) >= MIN_WORK
    unrolled = slow and rank and p <= MAX_UNROLLED
    return Sizes(*((0,) * n if unrolled else np.zeros(n) for n in (p, rank, rank * p)))


def strays(problem: Problem, mode: Mode, rng: Generator) -> bool:
    """Whether a short plain chain stays away from the mode, once pushed to a large baseline.

    Where the baseline takes over from the loadings there can be a plateau that holds much of the
    posterior. It has no peak for a search to find, and plain chains seldom cross to it.
    """
    chain = TemperedChain(problem, Tempering(), [mode], rng)
    for done in range(2 * PILOT):
        chain.ladder.tilts[:] = PUSH * problem.loading_rows.stop * (done < PILOT)
        chain.draw(True)
    positions = [mode.position, *(chain.draw(False)["position"] for _ in range(2 * PILOT))]
    cells = np.argsort(-problem.cells.people, kind="stable")[:MAX_WATCHED]
    logs = np.log([np.einsum("cii->ci", problem.covariances(each, cells)) for each in positions])
    return bool((np.abs(logs[1:].mean(axis=0) - logs[0]) > AWAY * logs[1:].std(axis=0)).any())


class TemperedChain:
    def __init__(
        self, problem: Problem, tempering: Tempering, modes: list[Mode], rng: Generator
    ) -> None:
        """Each rung starts near one of `modes`, picked by their heights at its temperature."""
        self.problem, self.tempering, self.rng = problem, tempering, rng
        self.tuned = 0
        self.heights = np.linspace(0, 1, tempering.rungs)  # of each rung along the path
        powers, tilts = tempering.at(self.heights)
        shape = (math.prod(problem.shape), tempering.rungs)
        masses = problem.subjects * powers + problem.shape[0]
        scales = np.ones(shape) / np.sqrt(masses)
        odds = np.outer(powers, [mode.height for mode in modes])
        starts = [modes[at].position for at in (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)]
        self.ladder = Ladder(
            positions=np.stack(starts, axis=2).reshape(shape)
            + 0.5 * scales * rng.standard_normal(shape),
            powers=powers,
            tilts=tilts,
            scales=scales,
            steps=np.full(tempering.rungs, 0.1),
            curvature=np.zeros(shape),
            rejections=np.zeros(tempering.rungs),
            anchor=problem.subjects,
            duration=PLAIN_DURATION if tempering.rungs == 1 else TEMPERED_DURATION,
            sizes=_sizes(problem, tempering),
        )

    def compile(self) -> None:
        advance(self.rng, self.problem.target, self.ladder, 0, 0.0)

    def draw(self, tuning: bool) -> Draw:
        ladder = self.ladder
        ladder.curvature[:] = ladder.rejections[:] = 0
        self.tuned += tuning
        gain = 1.5 / math.sqrt(self.tuned * self.tempering.sweeps) if tuning else 0.0
        advance(self.rng, self.problem.target, ladder, self.tempering.sweeps, gain)
        rejections = ladder.rejections[:-1] / self.tempering.sweeps
        if tuning:
            share = 2 / (self.tuned + 3)
            self._tune_masses(share)
            self._tune_spacing(rejections, share)
        return {"position": ladder.positions[:, 0].reshape(self.problem.shape).copy()}

    def _tune_masses(self, share: float) -> None:
        """The mean squared gradient is the mean curvature, whatever the gaps between modes.

        Rows that a rotation can mix, without changing the model, share their masses.
        """
        rows, scales = self.problem.loading_rows, self.ladder.scales
        squares = self.ladder.curvature.reshape(self.problem.shape[0], -1) / self.tempering.sweeps
        if rank := self.problem.target.rank:
            by_term = squares[rows].reshape(-1, rank, squares.shape[1])
            squares[rows] = np.repeat(by_term.mean(axis=1), rank, axis=0)
        squares[rows.stop :] = squares[rows.stop :].mean(axis=0)
        scales[:] = ((1 - share) / scales**2 + share * squares.reshape(scales.shape)) ** -0.5

    def _tune_spacing(self, rejections: Floats, share: float) -> None:
        """Close the gaps whose swaps fail most, until all fail equally often."""
        gaps = np.diff(self.heights) * np.exp(-share * rejections)
        self.heights[1:] = gaps.cumsum() / gaps.sum()
        self.ladder.powers[:], self.ladder.tilts[:] = self.tempering.at(self.heights)
