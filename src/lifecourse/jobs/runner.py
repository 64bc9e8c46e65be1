"""The one runner of many independent tasks: in this process, on local cores, or on Dask."""

import os
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from lifecourse.jobs.pools import Failure, attempt, on_cluster, on_processes
from lifecourse.sampling.fingerprint import fingerprint
from lifecourse.sampling.progress import progress_bar
from lifecourse.settings import available_cores

WORTH_WORKERS = 8.0  # seconds of work left, as workers take a few to start

Shared = TypeVar("Shared")
Task = TypeVar("Task")


def run_tasks(
    work: Callable[[Shared, Task], Any],
    shared: Shared,
    tasks: Sequence[Task],
    *,
    stage: str,
    cores: int | None = None,
    client: Any = None,
    progress: bool = True,
    resume: str | os.PathLike[str] | None = None,
    keep_going: bool = False,
    light: bool = False,
) -> list[Any]:
    """`work(shared, task)` for each task, in order. Each worker receives `shared` once.

    A task carries its own seed. With `keep_going`, one that fails gives a `Failure`. Finished
    tasks are kept in the folder `resume`, and reused while all three inputs stay the same. `light`
    tasks run in this process for as long as they prove quick.
    """
    shelf = None if resume is None else _Shelf(Path(resume).expanduser(), fingerprint(work, shared))
    done = shelf.finished(tasks) if shelf else {}
    left = {place: task for place, task in enumerate(tasks) if place not in done}
    with (
        progress_bar(progress) as report,
        closing(_results(work, shared, left, cores or available_cores(), client, light)) as results,  # type: ignore[type-var]
    ):
        stage += f" ({len(done)} of {len(tasks)} were already done)" * bool(done)
        report(stage, 0, len(left))
        for count, (place, result) in enumerate(results, 1):
            if isinstance(result, Failure) and not keep_going:
                raise result.error
            if shelf and not isinstance(result, Failure):
                shelf.keep(tasks[place], result)
            done[place] = result
            report(stage, count, len(left))
    return [done[place] for place in range(len(tasks))]


def _results(
    work: Any, shared: Any, tasks: dict[int, Any], cores: int, client: Any, light: bool
) -> Iterator[tuple[int, Any]]:
    while light and tasks and client is None:
        start, place = time.monotonic(), next(iter(tasks))
        result = attempt(work, shared, tasks[place])
        tasks = {key: task for key, task in tasks.items() if key != place}
        light = (time.monotonic() - start) * len(tasks) < WORTH_WORKERS
        yield place, result
    if client is not None:
        yield from on_cluster(work, shared, tasks, client)
    elif min(cores, len(tasks)) > 1:
        yield from on_processes(work, shared, tasks, min(cores, len(tasks)))
    else:
        yield from ((place, attempt(work, shared, task)) for place, task in tasks.items())


class _Shelf:
    """A sealed file per finished task."""

    def __init__(self, folder: Path, job: str) -> None:
        self.folder, self.job = folder, job

    def finished(self, tasks: Sequence[Any]) -> dict[int, Any]:
        from lifecourse.sampling.vault import read_encrypted

        found = {place: read_encrypted(*self._place(task)) for place, task in enumerate(tasks)}
        return {place: pickle.loads(contents) for place, contents in found.items() if contents}

    def keep(self, task: Any, result: Any) -> None:
        from lifecourse.sampling.vault import write_encrypted

        path, key = self._place(task)
        write_encrypted(path, pickle.dumps(result), key)

    def _place(self, task: Any) -> tuple[Path, str]:
        key = fingerprint(self.job, task)
        return self.folder / f"task-{fingerprint(key)[:32]}", key
