"""Commands on the largest data that users bring, from the file to the report."""

import shlex
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from analyses import BIRTHS, FAMILIES, GROUPS, PLAIN, on_table, wqs
from timing import header, in_python, row

import lifecourse as lc

LONG = "--formula 'y ~ 1' --id id --time time --exposures " + " ".join(f"x{j}" for j in range(50))
SCAN = FAMILIES.replace("latent-trait", "scan-variants").replace("'age + snp'", "age")


def simulated(generator, *arguments, **options):
    def write(folder):
        table = getattr(lc.simulate, generator)(*arguments, **options, seed=1).table
        table.to_parquet(folder / "data.parquet")

    return write


def visits(folder):
    rng, count = np.random.default_rng(1), 2000 * 100
    values = 0.6 * rng.standard_normal((count, 1)) + rng.standard_normal((count, 50))
    table = pd.DataFrame(values).add_prefix("x")
    table["id"], table["time"] = np.divmod(table.index, 100)
    table.assign(y=rng.standard_normal(2000)[table["id"]]).to_parquet(folder / "data.parquet")


def genotypes(name, folder):
    from genotypes import write_files

    write_files(folder, name, 500_000)


JOBS = {
    "lowfr, 20,000 subjects": (f"lowfr {PLAIN}", simulated("lowfr_scenario", 1, subjects=20_000)),
    "lowfr, 100,000 subjects": (f"lowfr {PLAIN}", simulated("lowfr_scenario", 1, subjects=100_000)),
    "lowfr, 100,000 subjects, a quarter missing a visit": (
        f"lowfr {BIRTHS}",
        simulated("birth_cohort", subjects=100_000),
    ),
    "basofr, 100,000 subjects by 295 days with their own spans": (
        f"basofr {PLAIN} --span-end span_end",
        simulated("exposure_histories", "steps", 100_000, snr=0.05, times=295, spans=True),
    ),
    "basofr, 50,000 subjects by 40 weeks, binary": (
        f"basofr {PLAIN}",
        simulated("exposure_histories", "window", 50_000, snr=0.05, times=40, binary=True),
    ),
    "wqs, 20,000 subjects by 30 exposures": (
        wqs(30),
        simulated("mixture", subjects=20_000, exposures=30),
    ),
    "mixture, 2,000 subjects by 10 exposures, with the Word report": (
        f"{on_table('mixture', 10)} --docx",
        simulated("mixture", subjects=2000, exposures=10),
    ),
    "exposure-regression, 100,000 subjects by 200 exposures": (
        on_table("exposure-regression", 200),
        simulated("mixture", subjects=100_000, exposures=200),
    ),
    "qgcomp, 500,000 subjects by 20 exposures, binary": (
        on_table("qgcomp", 20),
        simulated("mixture", subjects=500_000, exposures=20, family="binary"),
    ),
    "bkmr, 20,000 subjects by 10 exposures": (
        on_table("bkmr", 10),
        simulated("mixture", subjects=20_000, exposures=10),
    ),
    "reverse-dlm, 2,000 subjects by 100 times by 50 exposures": (f"reverse-dlm {LONG}", visits),
    "lagged-wqs, the same": (f"lagged-wqs {LONG}", visits),
    "covreg, a million rows": (GROUPS, simulated("heterogeneous_groups", 10**6)),
    "scan-variants, 500,000 by 2,000 subjects, PLINK": (
        f"{SCAN} --genotypes genotypes.bed",
        partial(genotypes, "genotypes.bed"),
    ),
    "scan-variants, the same as 2 GB of text": (
        f"{SCAN} --genotypes genotypes.csv",
        partial(genotypes, "genotypes.csv"),
    ),
}


def run_job(command, write):
    first, *flags = shlex.split(command)
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
        words = "-m", "lifecourse", first, "data.parquet", *flags, "--seed=1"
        return in_python(*words, folder=folder)


def main(arguments):
    header("Command", "Seconds", "CPU s", "GB")
    for name in filter(arguments.wants, JOBS):
        spent = run_job(*JOBS[name])
        row(name, f"{spent.seconds:.0f}", f"{spent.cpu:.0f}", f"{spent.megabytes / 1e3:.2f}")
