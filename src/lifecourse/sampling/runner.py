"""Run chains on threads until they converge."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from lifecourse.model import Settings, available_cores
from lifecourse.numerics.arrays import Floats
from lifecourse.sampling.diagnostics import MIN_DRAWS, Diagnostics
from lifecourse.sampling.progress import Report, progress_bar

TUNE = 100  # per chain, like the counts below
FIRST_CHECK = 400
MAX_DRAWS = 10_000
MAX_KEPT = 1_500  # past this many, evenly spaced draws are dropped, which bounds memory
BLOCK = 20  # draws between updates of the progress bar

Draw = dict[str, Floats]


class Chain(Protocol):
    def compile(self) -> None:
        """Call the kernels without moving."""

    def draw(self, tuning: bool) -> Draw:
        """Advance, and return a copy of the parameters worth keeping."""


class Sampler(Protocol):
    def start(self, rng: Generator) -> Chain:
        """A chain at a dispersed starting point, which owns `rng`."""

    def adapt(self, draws: Draw) -> None:
        """Learn what all chains share from recent warm-up draws (chains by draws by ...)."""

    def diagnose(self, draws: Draw) -> Diagnostics:
        """The diagnostics of every quantity that will be reported."""


@dataclass(frozen=True)
class Run:
    """How a fit's draws were made. `draws` and `tune` count per chain, before thinning."""

    seed: int
    chains: int
    tune: int
    draws: int
    thin: int
    interrupted: bool


def sample(sampler: Sampler, settings: Settings) -> tuple[Draw, Run, Diagnostics]:
    """Draws (chains by draws by ...), their provenance and their diagnostics.

    Each chain has its own generator, so the draws do not depend on the number of cores.
    After warm-up, Ctrl-C ends sampling and keeps the draws so far.
    """
    seed = settings.chosen_seed()
    tune = TUNE if settings.tune is None else int(settings.tune)
    cores = min(settings.cores or available_cores(), settings.chains)
    with (
        threadpool_limits(1, "blas"),
        progress_bar(settings.progress) as report,
        ThreadPoolExecutor(cores) as threads,
    ):
        generators = np.random.default_rng(seed).spawn(settings.chains)
        team = _Team([sampler.start(rng) for rng in generators], threads, report)
        target, diagnostics = int(settings.draws or FIRST_CHECK), None
        try:
            report("Loading the sampler (the first run compiles it, for about 20 s)", 0, None)
            team.chains[0].compile()
            for window in (tune // 2, tune // 4, tune - tune // 2 - tune // 4):
                team.advance(window, tuning=True, planned=tune + target)
                if window and team.done < tune:
                    sampler.adapt(team.stacked(last=25))
                team.forget()
            while True:
                diagnostics = None
                team.advance(tune + target - team.done, tuning=False, planned=tune + target)
                diagnostics = sampler.diagnose(team.stacked())
                if settings.draws or diagnostics.shortfall <= 1 or target >= MAX_DRAWS:
                    break
                growth = min(max(1.15 * diagnostics.shortfall, 1.3), 3.0)
                target = team.make_room(min(math.ceil(target * growth), MAX_DRAWS))
        except KeyboardInterrupt:
            team.stopped = True
            threads.shutdown()
            if team.done < tune or team.length < MIN_DRAWS:
                raise
        draws = team.stacked()
        if team.stopped or diagnostics is None:
            diagnostics = sampler.diagnose(draws)
    run = Run(seed, int(settings.chains), tune, team.length * team.thin, team.thin, team.stopped)
    return draws, run, diagnostics


class _Team:
    """Chains that advance together, a block at a time, and the draws kept from each."""

    def __init__(self, chains: list[Chain], threads: ThreadPoolExecutor, report: Report) -> None:
        self.chains, self.threads, self.report = chains, threads, report
        self.kept: list[list[Draw]] = [[] for _ in chains]
        self.done, self.thin, self.stopped = 0, 1, False

    @property
    def length(self) -> int:
        return min(map(len, self.kept))

    def advance(self, draws: int, tuning: bool, planned: int) -> None:
        def run_block(chain: Chain, kept: list[Draw], size: int) -> None:
            for step in range(1, size + 1):
                if self.stopped:
                    return
                draw = chain.draw(tuning)
                if step % self.thin == 0:
                    kept.append(draw)

        end = self.done + draws
        while self.done < end:
            self.report("Warming up" if tuning else "Sampling", self.done, planned)
            size = min(math.ceil(BLOCK / self.thin) * self.thin, end - self.done)
            list(self.threads.map(run_block, self.chains, self.kept, [size] * len(self.chains)))
            self.done += size

    def forget(self) -> None:
        self.kept = [[] for _ in self.chains]

    def make_room(self, target: int) -> int:
        """Thin until `target` draws fit, and return it rounded up to whole kept draws."""
        while target > MAX_KEPT * self.thin:
            # Counting from the end keeps the spacing even across old and new draws.
            self.kept = [kept[::-2][::-1] for kept in self.kept]
            self.thin *= 2
        return math.ceil(target / self.thin) * self.thin

    def stacked(self, last: int | None = None) -> Draw:
        window = slice(max(0, self.length - last) if last else 0, self.length)
        return {
            name: np.array([[draw[name] for draw in kept[window]] for kept in self.kept])
            for name in self.kept[0][0]
        }
