"""What the sections share: timing a call or a process, and printing a table."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent


class Spent(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float  # at the peak of the largest process
    output: str


def in_python(*words, folder=None, **environment):
    """What a fresh interpreter spends on these arguments."""
    # A child starts with its parent's peak memory, so a small process goes between.
    line = [sys.executable, __file__, *map(str, words)]
    run = subprocess.run(line, cwd=folder, env=os.environ | environment, capture_output=True)
    output, _, figures = run.stdout.decode().rstrip().rpartition("\n")
    if run.returncode not in (0, 3):
        sys.exit(run.stderr.decode())
    return Spent(*map(float, figures.split()), output)


def cpu_timed(function, *arguments, **options):
    """The result, and its CPU seconds."""
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call([sys.executable, *sys.argv[1:]])
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3)
    sys.exit(status)
