"""CPU time of covariance regression: against the authors' R package, and on a million rows."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import lifecourse as lc

FEV = {"outcomes": ["fev", "height"], "mean": "age + I(age^2) + I(age^3)"}
FEV |= {"covariance": "sqrt(age) + age", "rank": 2}
NHANES = {"outcomes": ["log(acr)", "log(dbp)", "log(bmi)", "log(glucose)"]}
NHANES |= {"mean": "gender * (age_group + race + education) + age_group:race"}
NHANES |= {"covariance": "gender * race + age_group + education", "rank": 2}
SIMULATED = {"outcomes": ["log(acr)", "dbp", "log(glucose)"], "mean": "sex + age_group + region"}
R_ESS_PER_ITERATION = 565 / 90_000  # the smallest in the reference run on fev
R_SCRIPT = """library(covreg, lib.loc = "{library}"); table <- read.csv("{path}")
spent <- system.time(covreg.mcmc(cbind({outcomes}) ~ {mean}, ~ {covariance}, table, R = 2,
    niter = {iterations}, nthin = 1, verb = FALSE))
cat(sum(spent[1:2]) / {iterations})"""


def r_iteration(arguments, model, path, iterations):
    fields = model | {"outcomes": ", ".join(model["outcomes"]), "iterations": iterations}
    script = R_SCRIPT.format(library=arguments.library, path=path, **fields)
    return float(subprocess.check_output([arguments.rscript, "-e", script]))


def timed_fit(model, data, seed=1):
    start = time.process_time()
    fit = lc.CovarianceRegression(**model).fit(data, seed=seed, cores=1, progress=False)
    return fit, time.process_time() - start


def child(label, *arguments):
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3
    print(f"{label}: {seconds:.1f} CPU s, {megabytes:.0f} MB, status {status >> 8}", flush=True)


def sizes(label, model, tables, folder):
    """Reading alone, then the library from the file, then the whole command."""
    path = folder / "data.csv"
    for table in tables:
        table.to_csv(path, index=False, float_format="%.6g")
        start = time.process_time()
        lc.read_table(path)
        reading = time.process_time() - start
        fit, seconds = timed_fit(model, path)
        name = f"{label}, {len(table):,} rows"
        print(f"{name}: reading {reading:.1f} s; reading and fitting {seconds:.1f} s;")
        print("   ", fit.facts["temperatures"], "rungs.", fit.verdict())
        flags = [f"--{key}={','.join(v) if key == 'outcomes' else v}" for key, v in model.items()]
        flags += ["--seed=1", "--no-progress", f"--out={folder / 'results'}"]
        child("    command", "-m", "lifecourse", "covreg", path, *flags)


def main():
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("shared", type=Path, help="the folder that holds data/")
    command.add_argument("--library", help="an R library that has the package covreg")
    command.add_argument("--rscript", default="Rscript")
    arguments = command.parse_args()
    fev = arguments.shared / "data/fev/fev.csv"
    nhanes = arguments.shared / "data/nhanes_2009_kidney/nhanes_2009_kidney.csv"

    timed_fit(FEV, fev)  # loads the kernels
    runs = [timed_fit(FEV, fev, seed) for seed in (1, 2, 3)]
    rate = np.mean([fit.convergence.ess_bulk / seconds for fit, seconds in runs])
    print(f"fev: {np.mean([run[1] for run in runs]):.1f} CPU s, {rate:.0f} ESS per CPU s")
    if arguments.library:
        theirs = R_ESS_PER_ITERATION / r_iteration(arguments, FEV, fev, 200)
        print(f"R on fev: {theirs:.2f} ESS per CPU s, so ours is {rate / theirs:.0f} times that")
        each = r_iteration(arguments, NHANES, nhanes, 30)
        print(f"R on NHANES: {each:.3f} s an iteration, {50_000 * each:.0f} s for 50,000")

    with tempfile.TemporaryDirectory() as folder:
        tables = (lc.simulate.heterogeneous_groups(n, seed=1).table for n in (1_500, 10**6))
        sizes("simulated", SIMULATED, tables, Path(folder))
        columns = ["gender", "age_group", "race", "education", "acr", "dbp", "bmi", "glucose"]
        resampled = pd.read_csv(nhanes)[columns].sample(10**6, replace=True, random_state=1)
        sizes("NHANES resampled", NHANES, [resampled], Path(folder))


if __name__ == "__main__":
    main()
