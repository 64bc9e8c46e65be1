"""The one runner of many independent tasks."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from lifecourse.model import available_cores
from lifecourse.sampling.progress import progress_bar

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")


def run_tasks(
    work: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Sequence[Task],
    *,
    stage: str,
    cores: int | None = None,
    client: Any = None,
    progress: bool = True,
) -> list[Result]:
    """`work(shared, task)` for each task, in order.

    `work` is a module-level function, and all three can be pickled. A task carries its own seed.
    """
    results: list[Result] = []
    with (
        threadpool_limits(1, "blas"),
        progress_bar(progress) as report,
        ThreadPoolExecutor(cores or available_cores()) as threads,
    ):
        for result in threads.map(partial(work, shared), tasks):
            results.append(result)
            report(stage, len(results), len(tasks))
    return results
