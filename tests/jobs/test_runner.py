import os
import subprocess
import sys
import time
from functools import partial

import pandas as pd
import pytest
from distributed import Client

import lifecourse as lc
from lifecourse.jobs.pools import Failure
from lifecourse.jobs.runner import run_tasks

QUIET = {"stage": "Testing", "progress": False}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two worker processes on loopback, started as the manual says."""
    folder = tmp_path_factory.mktemp("dask")
    common = ["--scheduler-file", str(folder / "scheduler.json"), "--host", "127.0.0.1"]
    common += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = ["scheduler", "--port", "0"], ["worker", "--nworkers", "2", "--nthreads", "1"]
    impatient = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    start = partial(subprocess.Popen, cwd=folder, env=impatient, stderr=subprocess.DEVNULL)
    started = [start([sys.executable, "-m", "dask", *words, *common]) for words in commands]
    try:
        with Client(scheduler_file=common[1], set_as_default=False, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client
    finally:
        for process in reversed(started):
            process.terminate()
            process.wait(60)


@pytest.fixture(params=["processes", "cluster"])
def pool(request):
    return (
        {"cores": 2}
        if request.param == "processes"
        else {"client": request.getfixturevalue("cluster")}
    )


def test_one_core_two_cores_and_a_cluster_agree(cluster):
    cohort = lc.simulate.exposure_histories("window", 120, times=10, seed=1).data
    places = {"cores": 1}, {"cores": 2}, {"client": cluster.scheduler.address}
    first, *others = (
        lc.cross_validate(lc.BASOFR("y ~ 1"), cohort, 4, seed=1, progress=False, **place)
        for place in places
    )
    for other in others:
        pd.testing.assert_frame_equal(other, first, check_exact=True)


def test_a_killed_worker_loses_nothing_and_data_arrive_once(pool, tmp_path):
    def arrive():
        with (tmp_path / f"arrived-{os.getpid()}").open("a") as file:
            file.write("x")

    class Data:
        def __reduce__(self):
            return arrive, ()

    def square(_, number):
        time.sleep(0.02)
        if number == 7 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(1)
        return number**2

    assert run_tasks(square, Data(), range(20), **QUIET, **pool) == [n**2 for n in range(20)]
    assert (tmp_path / "killed").exists()
    assert {path.read_text() for path in tmp_path.glob("arrived-*")} == {"x"}


def test_a_task_that_always_kills_its_worker_fails_alone():
    found = run_tasks(
        lambda _, n: n or os._exit(1), None, [1, 0, 2], cores=2, keep_going=True, **QUIET
    )
    assert found[::2] == [1, 2]
    assert "worker that took this task died" in found[1].reason


def test_on_a_cluster_too_it_takes_no_healthy_task_with_it(cluster):
    def work(_, number):
        time.sleep(0.3 if number == 0 else 0)  # while the rest queue behind it
        return number or os._exit(1)

    found = run_tasks(work, None, range(8), client=cluster, keep_going=True, **QUIET)
    assert found[1:] == list(range(1, 8))
    assert "worker that took this task died" in found[0].reason


WORKING = """
import os, time
from lifecourse.jobs.runner import run_tasks

def work(*_):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(100)

run_tasks(work, None, [1, 2], stage="", cores=2, progress=False)
"""
DRAWING = """
import os, time
import pandas as pd
from lifecourse.reporting import figures

def work(*_):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(100)

figures._picture, table = work, pd.DataFrame({"estimate": [1]})
figures.render({"a": table, "b": table}, ["png"], cores=2)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only there are figures drawn by workers")
@pytest.mark.parametrize("script", [WORKING, DRAWING], ids=["tasks", "figures"])
def test_workers_end_when_their_parent_is_killed(script):
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        workers = {int(parent.stdout.readline()) for _ in range(2)}
        assert len(workers - {parent.pid}) == 2
        parent.kill()
        assert parent.communicate(timeout=60)[0] == b""  # it ends when no worker holds it open


CACHING = """
import sys
from functools import cache
from lifecourse.jobs.runner import run_tasks

@cache
def power(n):
    return {} * power(n - 1) if n else 1

options = dict(stage="", cores=2, progress=False, resume=sys.argv[1])
print(run_tasks(lambda _, n: power(n), None, [2, 3], **options))
"""


def test_a_scripts_cached_function_reaches_workers_and_its_change_is_seen(tmp_path):
    for base, expected in ((2, b"[4, 8]"), (3, b"[9, 27]")):
        words = [sys.executable, "-c", CACHING.format(base), tmp_path]
        assert subprocess.check_output(words).strip() == expected


def test_data_that_a_worker_cannot_open_fail_for_their_own_reason():
    class Unreadable:
        def __reduce__(self):
            return int, ("text",)

    with pytest.raises(ValueError, match="invalid literal"):
        run_tasks(lambda *_: 0, Unreadable(), [1, 2], cores=2, **QUIET)


def test_the_default_cores_are_those_of_the_quota(monkeypatch):
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda *_: 1)
    assert run_tasks(lambda *_: os.getpid(), None, [1, 2], **QUIET) == [os.getpid()] * 2


def test_a_failure_is_raised_or_returned():
    def invert(_, number):
        return 1 / number

    with pytest.raises(ZeroDivisionError):
        run_tasks(invert, None, [1, 0], cores=1, **QUIET)
    kept, failed = run_tasks(invert, None, [2, 0], cores=1, keep_going=True, **QUIET)
    assert (kept, isinstance(failed, Failure)) == (0.5, True)
    assert failed.reason == "ZeroDivisionError: division by zero"


def test_a_reason_names_no_subject():
    reason = Failure(lc.InputError("a.csv, subject 'P-007': a gap.")).reason
    assert reason == "a.csv, a subject: a gap."


def test_a_rerun_does_only_what_is_new_or_changed(tmp_path):
    log = tmp_path / "log"

    def add(frame, number):
        with log.open("a") as file:
            file.write(f"{number}")
        return frame["x"].sum() + number

    def run(values, tasks):
        log.write_text("")
        shared = pd.DataFrame({"x": values})
        return run_tasks(
            add, shared, tasks, cores=1, resume=tmp_path / "done", **QUIET
        ), log.read_text()

    assert run([10], [1, 2]) == ([11, 12], "12")
    assert run([10], [3, 2, 1]) == ([13, 12, 11], "3")
    assert run([20], [1, 2]) == ([21, 22], "12")
    for path in (tmp_path / "done").iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert run([20], [1]) == ([21], "1")


def test_a_change_to_an_imported_cached_function_is_seen(tmp_path):
    script = "import study; from lifecourse.jobs.runner import run_tasks as run; "
    script += "print(run(study.work, None, [1], stage='', progress=False, resume='kept'))"
    for factor in (2, 30):
        source = f"import functools\n@functools.cache\ndef work(_, n): return {factor} * n"
        (tmp_path / "study.py").write_text(source)
        printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
        assert printed.strip() == f"[{factor}]"
