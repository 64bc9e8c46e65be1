"""Run chains on threads until they converge."""

import math
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from lifecourse.errors import InputError
from lifecourse.numerics.arrays import Floats
from lifecourse.sampling.diagnostics import MIN_DRAWS, Diagnostics, diagnosing_on
from lifecourse.sampling.progress import progress_bar
from lifecourse.settings import MAX_BYTES, Settings, available_cores

TUNE = 100  # per chain, like the counts below
FIRST_CHECK = 400
DRAWS_CAP = 10_000
MAX_KEPT = 1_500  # past this many, evenly spaced draws are dropped, which bounds memory
BLOCK = 25  # draws between updates of the progress bar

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
    tune = TUNE if settings.tune is None else int(settings.tune)
    cores = min(settings.cores or available_cores(), settings.chains)
    checkpoint = settings.checkpoint
    with (
        threadpool_limits(1, "blas"),
        progress_bar(settings.progress) as report,
        ThreadPoolExecutor(cores) as threads,
    ):
        chains = checkpoint and checkpoint.open(sampler)
        if chains:
            report(f"Resuming from {checkpoint.path}", chains.done, None)  # type: ignore[union-attr]
        chains, diagnostics = chains or Chains.start(sampler, settings), None

        def advance(end: int) -> None:
            while chains.done < end:
                stage = "Warming up" if chains.done < tune else "Sampling"
                report(stage, chains.done, tune + chains.target)
                chains.advance(threads, end, tuning=chains.done < tune)
                if checkpoint and chains.done < end:
                    checkpoint.offer(chains)

        try:
            report("Loading the sampler", 0, None)
            chains.each[0].compile()
            for end in (tune // 2, tune // 2 + tune // 4, tune):
                if chains.done < end:
                    advance(end)
                    if end < tune:
                        sampler.adapt(chains.stacked(last=25))
                    chains.forget()
            while True:
                diagnostics = None
                advance(tune + chains.target)
                with diagnosing_on(threads):
                    diagnostics = sampler.diagnose(chains.stacked())
                if settings.draws or diagnostics.shortfall <= 1 or chains.target >= DRAWS_CAP:
                    break
                growth = min(max(1.15 * diagnostics.least_shortfall, 1.3), 3.0)
                chains.aim(min(math.ceil(chains.target * growth), DRAWS_CAP))
        except KeyboardInterrupt:
            chains.stopped = True
            threads.shutdown()
            if chains.done < tune or chains.length < MIN_DRAWS:
                raise
        draws = chains.stacked()
        if chains.stopped or diagnostics is None:
            diagnostics = sampler.diagnose(draws)
    made = chains.length * chains.thin
    run = Run(chains.seed, len(chains.each), tune, made, chains.thin, chains.stopped)
    return draws, run, diagnostics


@dataclass
class Chains:
    """Chains that advance together, a block at a time, and the draws kept from each."""

    seed: int
    each: list[Chain]
    kept: list[list[Draw]]
    target: int  # draws after warm-up
    most_kept: int
    done: int = 0
    thin: int = 1
    stopped: bool = False

    @classmethod
    def start(cls, sampler: Sampler, settings: Settings) -> "Chains":
        seed, target = settings.chosen_seed(), int(settings.draws or FIRST_CHECK)
        chains = [sampler.start(rng) for rng in np.random.default_rng(seed).spawn(settings.chains)]
        most_kept = max(settings.draws or MAX_KEPT, (settings.tune or 0) // 2)
        return cls(seed, chains, [[] for _ in chains], target, most_kept)

    @property
    def length(self) -> int:
        return min(map(len, self.kept))

    def advance(self, threads: ThreadPoolExecutor, end: int, tuning: bool) -> None:
        """By one block. The first is of one draw, which shows how much memory all will take."""
        size = min(math.ceil(BLOCK / self.thin) * self.thin, end - self.done) if self.done else 1

        # Chains take turns on the threads, so none waits for a slower core or an odd chain out.
        turns = deque((chain, kept, 1) for chain, kept in zip(self.each, self.kept, strict=True))

        def take_turns(_: object) -> None:
            while not self.stopped:
                try:
                    chain, kept, step = turns.popleft()
                except IndexError:
                    return
                draw = chain.draw(tuning)
                if step % self.thin == 0:
                    kept.append(draw)
                if step < size:
                    turns.append((chain, kept, step + 1))

        list(threads.map(take_turns, self.each))
        if not self.done:
            self._check_memory()
        self.done += size

    def _check_memory(self) -> None:
        each = sum(np.asarray(values).nbytes for values in self.kept[0][0].values())
        if (needed := each * self.most_kept * len(self.each)) > MAX_BYTES:
            raise InputError(
                f"The draws would take {needed / 1e9:.1f} GB, and the limit is {MAX_BYTES / 1e9:g} "
                f"GB. Use fewer chains, a smaller model, or at most "
                f"{MAX_BYTES * self.most_kept // needed} draws."
            )

    def forget(self) -> None:
        self.kept = [[] for _ in self.each]

    def aim(self, target: int) -> None:
        """Thin until `target` draws fit, and round it up to whole kept draws."""
        while target > MAX_KEPT * self.thin:
            # Counting from the end keeps the spacing even across old and new draws.
            self.kept = [kept[::-2][::-1] for kept in self.kept]
            self.thin *= 2
        self.target = math.ceil(target / self.thin) * self.thin

    def stacked(self, last: int | None = None) -> Draw:
        window = slice(max(0, self.length - last) if last else 0, self.length)
        return {
            name: np.array([[draw[name] for draw in kept[window]] for kept in self.kept])
            for name in self.kept[0][0]
        }
