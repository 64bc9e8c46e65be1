"""News of a run, on standard error so that it never mixes with results."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

Report = Callable[[str, float, float | None], None]
COMPILING = "Compiling, which takes up to about 25 s. It happens only on a method's first run."


@contextmanager
def progress_bar(shown: bool) -> Iterator[Report]:
    """Yield a function taking the stage, the work done, and the work planned if it is known."""
    console = Console(stderr=True)
    live = shown and (console.is_terminal or console.is_jupyter)
    columns = TextColumn("{task.description}"), BarColumn(), TimeRemainingColumn(), "left"
    bar = Progress(*columns, console=console, transient=True)
    task = bar.add_task("", total=None)

    def report(stage: str, done: float, planned: float | None) -> None:
        if shown and not live and stage != bar.tasks[0].description:
            console.print(stage, highlight=False, soft_wrap=True)
        bar.update(task, description=stage, completed=done, total=planned)

    if live:
        with bar:
            yield report
    else:
        yield report


@contextmanager
def announcing_compilation(shown: bool) -> Iterator[None]:
    """Explain the wait, once, if a kernel turns out not to be cached."""
    from numba.core import event

    class Announcer(event.Listener):
        due = shown

        def on_start(self, _: object) -> None:
            if self.due:
                self.due = False
                print(COMPILING, file=sys.stderr)

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
