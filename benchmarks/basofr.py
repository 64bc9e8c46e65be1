"""BASOFR's sampler on the paper's simulation, and its command at the size of the paper's cohort.

Give the authors' script's figures, measured on the same machine, to get ratios.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import lifecourse as lc
from lifecourse.methods.basofr.chain import SWEEPS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="the folder that holds reference/")
parser.add_argument("--peer-ess", type=float, default=np.nan, help="per CPU second, at n = 500")
parser.add_argument("--peer-iteration", type=float, default=np.nan, help="seconds, at n = 100,000")
parser.add_argument("--subjects", type=int, nargs="*", default=[100_000, 1_000_000])
arguments = parser.parse_args()
warnings.simplefilter("ignore", lc.ConvergenceWarning)
model = lc.BASOFR.published("y ~ 1", basis_size=53, standardize=False)


def timed(cohort, **options):
    start = time.process_time()
    fit = model.fit(cohort, cores=1, progress=False, **options)
    return fit, time.process_time() - start


cohort = lc.Cohort.from_wide(arguments.shared / "reference/basofr/curve.csv.gz", "x_{time}")
timed(cohort, seed=0)
runs = [timed(cohort, seed=seed) for seed in range(1, 11)]
rates = [fit.curve()["ess"].min() / seconds for fit, seconds in runs]
print(
    f"n = 500: {np.mean(rates):.0f} ESS per CPU s ({min(rates):.0f} to {max(rates):.0f}); ", end=""
)
print(f"{np.mean(rates) / arguments.peer_ess:.0f} times the script")

cohort = lc.simulate.exposure_histories("steps", 100_000, snr=0.05, seed=1).data
seconds = timed(cohort, seed=1, chains=1, tune=10_000 // SWEEPS, draws=10_000 // SWEEPS)[1]
print(f"n = 100,000: {seconds:.2f} CPU s for 20,000 sweeps, preparation included; ", end="")
print(f"{20_000 * arguments.peer_iteration / seconds:.0f} times the script")

WRITE = """
import sys, lifecourse as lc
shape = {"snr": 0.05, "times": 295, "spans": True, "seed": 1}
lc.simulate.exposure_histories("steps", int(sys.argv[1]), **shape).table.to_parquet(sys.argv[2])
"""
for subjects in arguments.subjects:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "births.parquet")
        subprocess.run([sys.executable, "-c", WRITE, str(subjects), path], check=True)
        words = [sys.executable, "-m", "lifecourse", "basofr", path, "--out", Path(folder, "out")]
        words += ["--formula", "y ~ factor(birth_month)", "--exposures", "{exposure}_t{time}"]
        words += ["--id", "id", "--span-end", "span_end", "--seed", "1", "--no-progress"]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(words, stdout=subprocess.DEVNULL).pid, 0)
        print(
            f"{subjects:,} by 295 days, Parquet to report: {time.perf_counter() - start:.1f} s, "
            f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {usage.ru_maxrss / 1e6:.2f} GB, "
            f"exit status {os.waitstatus_to_exitcode(status)}"
        )
