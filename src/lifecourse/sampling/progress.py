"""News of a run, on standard error so that it never mixes with results."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

Report = Callable[[str, float, float | None], None]
COMPILING = "Compiling, which takes up to about 25 s. It happens only on a method's first run."
MIN_PAUSE, MAX_PAUSE = 10.0, 300.0  # seconds between plain lines


@contextmanager
def progress_bar(shown: bool) -> Iterator[Report]:
    """Yield a function taking the stage, the work done, and the work planned if it is known."""
    console = Console(stderr=True)
    if not shown:
        yield lambda *_: None
    elif console.is_interactive or console.is_jupyter:
        columns = TextColumn("{task.description}"), BarColumn(), TimeRemainingColumn(), "left"
        with Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task("", total=None)
            yield lambda stage, done, planned: bar.update(
                task, description=stage, completed=done, total=planned
            )
    else:
        log = _Log()
        # On a timer, because one step of the work may take hours.
        (timer := Thread(target=log.keep_writing, daemon=True)).start()
        try:
            yield log.report
        finally:
            log.ended.set()
            timer.join()


class _Log:
    """For a file or a pipe: a line for each stage, and then lines ever further apart."""

    def __init__(self) -> None:
        self.ended, self.stage, self.news = Event(), "", ""

    def report(self, stage: str, done: float, planned: float | None) -> None:
        now = time.monotonic()
        if stage != self.stage:
            self.stage, self._began = stage, (now, done)
            print(stage, file=sys.stderr, flush=True)
        news = f"{stage}: {done:,.0f} of {planned:,.0f} done" if planned else stage
        seconds, steps = now - self._began[0], done - self._began[1]
        if planned and steps > 0:
            news += f", about {_duration(seconds / steps * (planned - done))} left"
        self.news = news

    def keep_writing(self) -> None:
        start, pause = time.monotonic(), MIN_PAUSE
        while not self.ended.wait(pause):
            seconds = time.monotonic() - start
            print(f"{self.news} ({_duration(seconds)} so far)", file=sys.stderr, flush=True)
            pause = min(max(seconds / 5, MIN_PAUSE), MAX_PAUSE)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@contextmanager
def announcing_compilation(shown: bool) -> Iterator[None]:
    """Explain the wait, once, if a kernel turns out not to be cached."""
    if not shown or "numba" not in sys.modules:  # a model with no kernels need not load it
        yield
        return
    from numba.core import event

    class Announcer(event.Listener):
        due = True

        def on_start(self, _: object) -> None:
            if self.due:
                self.due = False
                print(COMPILING, file=sys.stderr)

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
