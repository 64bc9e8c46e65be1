import os
import subprocess
import sys

import numba

from lifecourse.sampling.progress import announcing_compilation

SCRIPT = """
import numpy as np
from lifecourse.methods.lowfr.kernels.covariance import correlation_matrix
print(correlation_matrix(1, np.array([0.5]), np.array([[0.0, 2.0], [2.0, 0.0]]))[0, 1])
"""


def run(folder):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    return float(subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment))


def test_kernels_are_cached_and_reloaded(tmp_path):
    assert run(tmp_path) == 0.25
    (compiled,) = tmp_path.glob("kernels-*/*/*.nbc")
    written = compiled.stat().st_mtime_ns
    assert run(tmp_path) == 0.25
    assert compiled.stat().st_mtime_ns == written


def test_kernels_run_where_nothing_is_writable(tmp_path):
    (tmp_path / "a file").touch()
    assert run(tmp_path / "a file" / "cache") == 0.25


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    double, triple = numba.njit(lambda x: 2 * x), numba.njit(lambda x: 3 * x)
    for shown, number, said in ((True, 1, 1), (True, 2, 0), (False, 1.5, 0)):
        with announcing_compilation(shown):
            assert double(number) + triple(number) == 5 * number
        assert capsys.readouterr().err.count("Compiling") == said
