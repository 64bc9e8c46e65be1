"""Convergence, time and memory of the default LowFR on public data sets."""

import resource
import time

import numpy as np
from common import PATTERN, parser

import lifecourse as lc

PHTHALATES = ["mbzp", "mecpp", "mehhp", "mehp", "meohp", "mep", "mibp", "mnbp", "ohminp", "oxominp"]
OPT, HELIX = "opt_pregnancy/opt_pregnancy.csv", "helix_exposome/helix_exposome.csv.gz"
CASES = {
    "opt": (OPT, PATTERN, None, "birthweight ~ group + clinic + age"),
    "phthalates": (HELIX, PATTERN, PHTHALATES, "zbmi ~ cohort + sex"),
    "weeks": (
        "bdlim_births/bdlim_births.csv.gz",
        "{exposure}_{time}",
        None,
        "bwgaz ~ ChildSex + MomAge + MomPriorBMI + SmkAny",
    ),
    "chemicals": (HELIX, PATTERN, None, "zbmi ~ cohort + sex"),
}

options = parser(__doc__)
options.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
options.add_argument("--seed", type=int, default=1)
arguments = options.parse_args()
for name in arguments.cases:
    path, pattern, exposures, formula = CASES[name]
    start = time.perf_counter()
    cohort = lc.Cohort.from_wide(arguments.shared / "data" / path, pattern).select(exposures)
    fit = lc.LowFR(formula).fit(cohort, seed=arguments.seed, progress=False)
    sigma = fit.tables()["parameters"].set_index("parameter")["estimate"]["sigma"]
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    layout = fit.posterior.layout
    used = cohort.subjects.rows(~np.isnan(cohort.subjects.numbers(layout.outcome)))
    design, y = layout.design.matrix(used), used.numbers(layout.outcome)
    plain = np.sqrt(np.linalg.lstsq(design, y)[1][0] / (len(y) - design.shape[1]))
    print(f"\n{name}: {fit.verdict()}\n{fit.participants()} {fit.description()[-1]}")
    print(f"sigma is {sigma / plain:.3f} of the SD around the covariates alone")
    print(
        f"{seconds:.0f} s from file to tables; peak memory so far {peak / 1e3:.0f} MB", flush=True
    )
