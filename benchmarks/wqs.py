"""CPU time and peak memory of the WQS models. wqs_peers.R times R on the first three jobs."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import lifecourse as lc


def timed(label, model, data, runs=3, cores=1):
    seconds = []
    for seed in range(runs):
        start = time.process_time()
        fit = model.fit(data, seed=seed, cores=cores, progress=False)
        seconds.append(time.process_time() - start)
    fit.tables()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{label}: {np.median(seconds):.3f} CPU s; peak so far {peak:.0f} MB", flush=True)


def command(*words):
    with tempfile.TemporaryDirectory() as out:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        line = [sys.executable, "-m", "lifecourse", *words, "--cores=1", f"--out={out}"]
        subprocess.run(line, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"lifecourse {words[0]}: {sum(after[:2]) - sum(before[:2]):.1f} CPU s", flush=True)


def usual(shared):
    path = shared / "data/gwqs_sim/gwqs_sim.csv"
    table = pd.read_csv(path)
    pcbs = list(table)[:34]
    for outcome in ("yLBX", "ybinLBX"):
        published = lc.WQS.published(f"{outcome} ~ 1", pcbs, quantiles=10, holdout=0)
        timed(f"WQS.published, {outcome}", published, table)
        timed(f"WQS, {outcome}", lc.WQS(f"{outcome} ~ 1", pcbs), table)
    command("wqs", path, "--formula=yLBX ~ 1", "--exposures", *pcbs)

    path, names = shared / "reference/wqs/null_cohort.csv.gz", [f"x{j + 1}" for j in range(15)]
    cohort, formula = lc.Cohort.from_long(path, "id", "time", names), "y ~ sex + iq + ses"
    timed("LaggedWQS", lc.LaggedWQS(formula), cohort)
    timed("LaggedWQS.published", lc.LaggedWQS.published(formula), cohort)
    timed("ReverseDLM", lc.ReverseDLM(formula), cohort)
    command(
        "lagged-wqs", path, "--formula", formula, "--id=id", "--time=time", "--exposures", *names
    )

    table = lc.simulate.mixture(subjects=20_000, exposures=30, seed=1).table
    timed("WQS, 20,000 by 30", lc.WQS("y ~ sex + age", list(table)[3:]), table, runs=1)


def large(cores):
    rng, subjects, times, names = np.random.default_rng(1), 2000, 100, [f"x{j}" for j in range(50)]
    shared = 0.6 * rng.standard_normal((subjects * times, 1))
    visits = pd.DataFrame(shared + rng.standard_normal((subjects * times, 50)), columns=names)
    visits["id"], visits["time"] = np.divmod(visits.index, times)
    people = pd.DataFrame(rng.standard_normal((subjects, 3)), columns=["y", "age", "iq"])
    cohort = lc.Cohort.from_long(visits, "id", "time", names, people.assign(id=people.index))
    for model in (lc.ReverseDLM, lc.LaggedWQS):
        timed(f"{model.__name__}, 2,000 by 100 by 50", model("y ~ age + iq"), cohort, 1, cores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds data/ and reference/")
    parser.add_argument("--large", action="store_true", help="run the large cohort instead")
    parser.add_argument("--cores", type=int, default=1, help="for the large cohort")
    arguments = parser.parse_args()
    large(arguments.cores) if arguments.large else usual(arguments.shared)
