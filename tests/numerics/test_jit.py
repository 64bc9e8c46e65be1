import errno
import os
import subprocess
import sys
from itertools import product
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.core import event

from lifecourse.numerics import jit
from lifecourse.sampling.progress import announcing_compilation

SCRIPT = """
import numpy as np
from lifecourse.methods.lowfr.kernels.covariance import correlation_matrices
print(correlation_matrices(1, np.array([[0.5]]), np.array([[0.0, 2.0], [2.0, 0.0]]))[0, 0, 1])
"""


def run(folder, *words):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    return float(subprocess.check_output([sys.executable, *words], env=environment))


def test_kernels_are_cached_and_reloaded(tmp_path):
    assert run(tmp_path, "-c", SCRIPT) == 0.25
    (compiled,) = tmp_path.glob("kernels-*/*/*.nbc")
    written = compiled.stat().st_mtime_ns
    assert run(tmp_path, "-c", SCRIPT) == 0.25
    assert compiled.stat().st_mtime_ns == written


def test_a_damaged_cache_is_mended_and_a_full_disk_is_no_fault(tmp_path, monkeypatch):
    def triple(x):
        return 3 * x

    def compiles():
        """Whether a fresh start has to compile."""
        monkeypatch.setattr(jit, "COMPILER", type(jit.COMPILER)())
        with event.install_recorder("numba:compile") as recorded:
            assert jit.kernel(triple)(2.0) == 6
        assert jit.COMPILER.internals
        return bool(recorded.buffer)

    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(jit, "cache_folder", lambda _: tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", fill_the_disk)
        assert compiles()
    assert (compiles(), compiles()) == (True, False)
    for suffix in ("nbi", "nbc"):
        (path,) = tmp_path.rglob(f"*.{suffix}")
        whole, half = path.read_bytes(), path.stat().st_size // 2
        flipped = whole[:half] + bytes([whole[half] ^ 1]) + whole[half + 1 :]
        for damaged in (b"", whole[:half], flipped):
            path.write_bytes(damaged)
            assert (compiles(), compiles()) == (True, False)


def test_kernels_run_where_nothing_is_writable(tmp_path):
    (tmp_path / "a file").touch()
    assert run(tmp_path / "a file" / "cache", "-c", SCRIPT) == 0.25


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    double, triple = numba.njit(lambda x: 2 * x), numba.njit(lambda x: 3 * x)
    for shown, number, said in ((True, 1, 1), (True, 2, 0), (False, 1.5, 0)):
        with announcing_compilation(shown):
            assert double(number) + triple(number) == 5 * number
        assert capsys.readouterr().err.count("Compiling") == said


@jit.borrowed
class Store(NamedTuple):
    cube: np.ndarray
    counts: np.ndarray


def rearrange(store, last):
    cube, counts = store
    row = cube[last][1]
    for turn in range(2):  # an argument's part at first, and then the kernel's own
        row[last] += cube[0, last, np.uint64(turn)]
        counts[turn - 1] = row.size + cube[last, 0][1]
        row = np.empty(2) if turn == 0 else row
        row[0] = row[1] = 0.5
    return store.cube[last, last], row


def test_kernels_index_as_numpy_does_and_keep_only_what_they_return(monkeypatch, tmp_path):
    monkeypatch.setattr(jit, "cache_folder", lambda _: tmp_path)
    ours, plain = (Store(np.arange(24.0).reshape(2, 3, 4), np.zeros(3, np.int32)) for _ in "ab")

    def references():
        return [sys.getrefcount(each) for each in ours]

    before, returned = references(), jit.kernel(rearrange)(ours, -1)
    assert jit.COMPILER.internals
    np.testing.assert_equal((returned, ours), (rearrange(plain, -1), plain))
    assert references() == [before[0] + 1, before[1]]
    del returned
    assert references() == before


def walk(start, stop, step):
    steps, trail = range(start, stop, step), 0
    for _ in range(2):  # a range starts afresh each time
        for value in steps:
            trail = (3 * trail + value + 20) % 10_007
    for place, value in enumerate(range(start, stop)):
        trail += place * value
    return trail


def test_kernels_walk_ranges_as_python_does(monkeypatch, tmp_path):
    monkeypatch.setattr(jit, "cache_folder", lambda _: tmp_path)
    compiled = jit.kernel(walk)
    for limits in product(range(-7, 8), range(-7, 8), (-3, -1, 1, 2, 20)):
        assert compiled(*limits) == walk(*limits)
    assert jit.COMPILER.internals
    with pytest.raises(ValueError, match="must not be zero"):
        compiled(0, 1, 0)


@jit.helper
def room(size):
    return np.empty(size).size


@jit.helper
def room_if_any(size):
    return room(size) if size else None


def room_or_seven(size):
    found = room_if_any(size)
    return 7 if found is None else found


def test_a_helpers_error_or_none_reaches_its_caller(monkeypatch, tmp_path):
    monkeypatch.setattr(jit, "cache_folder", lambda _: tmp_path)
    compiled = jit.kernel(room_or_seven)
    assert (compiled(2), compiled(0)) == (2, 7)
    assert jit.COMPILER.internals
    with pytest.raises(ValueError, match="negative dimensions"):
        compiled(-1)


BESIDE_A_KERNEL = """
import numba
import numpy as np
from lifecourse.numerics.jit import helper, kernel

@helper
def fill(unread, step, out):
    for t in range(out.size):
        out[t] = step * t

@helper
def fill_without(steps, out):
    if steps is None:  # LLVM folds this call away, and must keep `fill` for the later ones
        fill((1.0, 2.0), 1.0, out)

@helper
def fill_with(steps, out):
    fill((1.0, 2.0), steps[0], out)
    fill((1.0, 2.0), steps[1], out[1:])

@kernel
def ours(steps, out):
    fill_without((1.0, 2.0), out)
    fill_with(steps, out)

steps, out = np.array([1.0, 2.0, 3.0]), np.zeros(4)
ours(steps, out)
numba.njit(lambda steps, out: fill((1.0, 2.0), steps[2], out))(steps, out)
print(out.sum())
"""


def test_a_kernel_leaves_other_compiled_code_alone(tmp_path):
    (tmp_path / "script.py").write_text(BESIDE_A_KERNEL)
    assert run(tmp_path, tmp_path / "script.py") == 18


EVERY_KIND = """
import math
import numpy as np
from lifecourse.numerics import jit, lanes, linalg

@jit.kernel
def work(matrix, rows):
    first = doubled = lanes.load(rows, 1)
    doubled += first
    lanes.store(rows, 0, doubled - first * lanes.repeated(0.5))
    failed = math.isnan(math.sqrt(-rows[40])) and math.log(0.0 * rows[40]) < 0
    return linalg.times(matrix, matrix)[0, 1] + lanes.total(lanes.load(rows, 0)) + failed

print(work(np.array([[1.0, 2.0], [3.0, 4.0]]), np.ones(64)))
"""
ANSWER = 10 + 1.5 * 32 + 1


def test_kernels_run_in_plain_python(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    assert run(tmp_path, "-c", EVERY_KIND) == ANSWER
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "change",
    [
        "import sys; sys.modules['lifecourse.numerics.linking'] = None",
        "import lifecourse.numerics.linking as l; l._TranslatedOnly.with_callees = None",
    ],
    ids=["at import", "while compiling"],
)
def test_kernels_compile_when_numbas_internals_change(tmp_path, change):
    (tmp_path / "script.py").write_text(change + EVERY_KIND)
    assert run(tmp_path, tmp_path / "script.py") == ANSWER
    assert list(tmp_path.glob("kernels-*/public/*/*.nbc"))
