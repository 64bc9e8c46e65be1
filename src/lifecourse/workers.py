"""Worker processes that end with their parent, however it ends."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Thread
from typing import Any


@contextmanager
def lifeline() -> Iterator[Callable[[], None]]:
    """Yield a function for each worker to call as it starts.

    It watches a pipe that only the parent holds open, and that the system closes if it is killed.
    """
    # Imported before SciPy, it makes pickle take a script's ufuncs for the script's own.
    from multiprocessing import Pipe

    watched, held = Pipe(duplex=False)
    with watched, held:
        yield partial(_follow_parent, watched, held)


def _follow_parent(watched: Any, held: Any) -> None:
    def watch() -> None:
        with suppress(EOFError):
            watched.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends the pool
    held.close()
    Thread(target=watch, daemon=True).start()
