"""A chain is a whole ladder of tempered densities, which tunes itself during warm-up."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from lifecourse.methods.covreg.kernels.ladder import Ladder, advance
from lifecourse.methods.covreg.modes import FAINT, Mode, climb, constant_height
from lifecourse.methods.covreg.problem import Problem
from lifecourse.numerics.arrays import Floats
from lifecourse.sampling.runner import Draw

MOST_RUNGS = 48


@dataclass(frozen=True)
class Path:
    """The way from the posterior to a density whose modes have merged."""

    rungs: int = 1
    power: float = 1.0  # of the likelihood, on the last rung
    tilt: float = 0.0

    @classmethod
    def for_modes(cls, problem: Problem, best: Mode, rungs: int | None) -> "Path":
        """Heat until what the loadings gain in likelihood is about what they lose in entropy.

        By default there are enough rungs for about half of the swaps to be accepted.
        """
        rows, outcomes = problem.loading_rows, problem.shape[1]
        loadings = max(rows.stop - rows.start, 1) * outcomes
        gain = climb(problem, best.position, FAINT).height - constant_height(problem)
        power, tilt = 0.6 * loadings / max(gain, 1.2 * loadings), 0.75 * rows.stop
        by_power = math.log(power) * math.sqrt((loadings + outcomes**2) / (2 * math.pi))
        barrier = math.hypot(by_power, 0.33 * math.sqrt(tilt * outcomes))
        return cls(rungs or min(1 + math.ceil(2 * barrier), MOST_RUNGS), power, tilt)

    def at(self, heights: Floats) -> tuple[Floats, Floats]:
        """Powers and tilts, from 0 at the posterior to 1.

        The tilt comes late: it makes the baseline jump, and swaps cross that jump only when hot.
        """
        return self.power**heights, self.tilt * heights**3


class TemperedChain:
    def __init__(self, problem: Problem, path: Path, modes: list[Mode], rng: Generator) -> None:
        """Each rung starts near one of `modes`, picked by their heights at its temperature."""
        self.problem, self.path, self.rng = problem, path, rng
        self.tuned, self.sweeps = 0, 2 * math.ceil(path.rungs / 2)
        self.heights = np.linspace(0, 1, path.rungs)  # of each rung along the path
        (powers, tilts), shape = path.at(self.heights), (path.rungs, *problem.shape)
        masses = problem.subjects * powers + problem.shape[0]
        scales = np.ones(shape) / np.sqrt(masses)[:, None, None]
        odds = np.outer(powers, [mode.height for mode in modes])
        starts = [modes[at].position for at in (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)]
        self.ladder = Ladder(
            positions=np.array(starts) + 0.5 * scales * rng.standard_normal(shape),
            powers=powers,
            tilts=tilts,
            scales=scales,
            steps=np.full(path.rungs, 0.1),
            curvature=np.zeros(shape),
            rejections=np.zeros(path.rungs),
            anchor=problem.subjects,
            duration=6.0 if path.rungs == 1 else 2.2,
        )

    def compile(self) -> None:
        advance(self.rng, self.problem.target, self.ladder, 0, 0.0)

    def draw(self, tuning: bool) -> Draw:
        ladder = self.ladder
        ladder.curvature[:] = ladder.rejections[:] = 0
        self.tuned += tuning
        gain = 1.5 / math.sqrt(self.tuned * self.sweeps) if tuning else 0.0
        advance(self.rng, self.problem.target, ladder, self.sweeps, gain)
        rejections = ladder.rejections[:-1] / (self.sweeps / 2)
        if tuning:
            share = 2 / (self.tuned + 3)
            self._tune_masses(share)
            self._tune_spacing(rejections, share)
        return {"position": ladder.positions[0].copy()}

    def _tune_masses(self, share: float) -> None:
        """The mean squared gradient is the mean curvature, whatever the gaps between modes.

        Rows that a rotation can mix, without changing the model, share their masses.
        """
        squares, rows = self.ladder.curvature / self.sweeps, self.problem.loading_rows
        if rank := self.problem.target.rank:
            by_term = squares[:, rows].reshape(len(squares), -1, rank, squares.shape[2])
            squares[:, rows] = np.repeat(by_term.mean(axis=2), rank, axis=1)
        squares[:, rows.stop :] = squares[:, rows.stop :].mean(axis=1, keepdims=True)
        self.ladder.scales[:] = ((1 - share) / self.ladder.scales**2 + share * squares) ** -0.5

    def _tune_spacing(self, rejections: Floats, share: float) -> None:
        """Close the gaps whose swaps fail most, until all fail equally often."""
        gaps = np.diff(self.heights) * np.exp(-share * rejections)
        self.heights[1:] = gaps.cumsum() / gaps.sum()
        self.ladder.powers[:], self.ladder.tilts[:] = self.path.at(self.heights)
