"""The two kinds of pool. Each yields a task's place and its result, as tasks finish."""

import pickle
import re
import uuid
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from threadpoolctl import threadpool_limits

from lifecourse.errors import InputError, refusing
from lifecourse.options import check_value
from lifecourse.sampling.packing import packed
from lifecourse.workers import lifeline

DEATHS = 3  # of workers, before a task that they held is given up
QUEUED = 2_000  # tasks that a scheduler holds at a time
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
SUBJECT = re.compile(r"""subject ('[^']*'|"[^"]*")""")

_received: dict[str, Any] = {}  # in a worker: the current job's function and shared data


@dataclass(frozen=True)
class Failure:
    error: Exception

    @property
    def reason(self) -> str:
        """It goes into tables and reports, so it names no subject."""
        kind = "" if isinstance(self.error, InputError) else f"{type(self.error).__name__}: "
        return SUBJECT.sub("a subject", f"{kind}{self.error}")


def attempt(work: Any, shared: Any, task: Any) -> Any:
    try:
        return work(shared, task)
    except Exception as error:
        # A traceback would keep the failed fit's data in memory.
        return Failure(error.with_traceback(None) if isinstance(error, InputError) else error)


def on_processes(
    work: Any, shared: Any, tasks: dict[int, Any], cores: int
) -> Iterator[tuple[int, Any]]:
    """If a worker dies the pool is rebuilt, and the tasks it held are tried again one at a time."""
    from loky import BrokenProcessPool, ProcessPoolExecutor

    job, waiting, deaths = packed((work, shared)), deque(tasks), Counter[int]()
    with lifeline() as follow:
        while waiting:
            pool = ProcessPoolExecutor(
                cores, initializer=_receive, initargs=[follow, job], env=ONE_THREAD
            )
            running: dict[Any, int] = {}
            try:
                while waiting or running:
                    while waiting and len(running) < 2 * cores:
                        if running and any(deaths[p] for p in (waiting[0], *running.values())):
                            break
                        task = packed(tasks[waiting[0]])
                        future = pool.submit(_perform, "", None, task)
                        running[future] = waiting.popleft()
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        result = future.result()
                        yield running.pop(future), result
            except BrokenProcessPool:
                deaths.update(held := running.values())
                waiting.extendleft(place for place in held if deaths[place] < DEATHS)
                yield from ((place, _lost()) for place in held if deaths[place] >= DEATHS)
            finally:
                pool.shutdown(kill_workers=True)


def on_cluster(
    work: Any, shared: Any, tasks: dict[int, Any], client: Any
) -> Iterator[tuple[int, Any]]:
    """Dask moves a dead worker's tasks to another, but blames them all alike.

    So those that it gives up are tried again at the end, one at a time.
    """
    with ExitStack() as stack:
        job = f"lifecourse-{uuid.uuid4().hex}", packed((work, shared))
        run = partial(_submit, _connect(client, stack), *job)
        if blamed := (yield from run(tasks, QUEUED)):
            guilty = yield from run({place: tasks[place] for place in blamed}, 1)
            yield from ((place, _lost()) for place in guilty)


def _submit(
    client: Any, name: str, job: bytes, tasks: dict[int, Any], at_once: int
) -> Generator[tuple[int, Any], None, list[int]]:
    """Yields what finishes, and returns the places of the tasks whose workers kept dying."""
    from distributed import KilledWorker, as_completed

    key, blamed = f"{name}-{at_once}", []  # a new key, as Dask remembers failures
    # As a task, unlike scattered data, it outlives the workers that hold it.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        data = client.submit(bytes, job, key=f"data-{key}")
    futures = (
        client.submit(_perform, name, data, packed(task), key=(key, place))
        for place, task in tasks.items()
    )
    finishing = as_completed(list(islice(futures, at_once)), loop=client.loop)
    try:
        for future in finishing:
            try:
                yield future.key[1], future.result()
            except KilledWorker:
                blamed.append(future.key[1])
            finishing.update(list(islice(futures, 1)))
    finally:
        client.cancel(list(finishing.futures))
    return blamed


def _connect(client: Any, stack: ExitStack) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "A cluster needs Dask. Install lifecourse with its [dask] extra."
        ) from None
    if isinstance(client, Client):
        return client
    check_value("client", client, isinstance(client, str), "a distributed.Client or an address")
    with refusing(f"No Dask scheduler answers at {client}", OSError, ValueError):
        return stack.enter_context(Client(client, set_as_default=False))


def _lost() -> Failure:
    return Failure(RuntimeError("Each worker that took this task died; it may need more memory."))


def _receive(follow_parent: Callable[[], None], job: bytes) -> None:
    follow_parent()
    _received[""] = attempt(lambda *_: pickle.loads(job), None, None)  # an error is not a death


def _perform(name: str, job: bytes | None, task: bytes) -> Any:
    if (opened := _received.get(name)) is None:
        threadpool_limits(1, "blas")
        _received.clear()
        opened = _received[name] = pickle.loads(job or b"")
    if isinstance(opened, Failure):
        return opened
    work, shared = opened
    return attempt(work, shared, pickle.loads(task))
