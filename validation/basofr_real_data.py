"""BASOFR beside the authors' posterior, and its convergence on three public data sets."""

import time

import pandas as pd
from common import agreement, parser

import lifecourse as lc

shared = parser(__doc__).parse_args().shared


def read(name):
    return lc.read_table(next((shared / "data" / name).glob(f"{name}.csv*")))


reference = pd.read_csv(shared / "reference/basofr/curve_posterior.csv")
cohort = lc.Cohort.from_wide(shared / "reference/basofr/curve.csv.gz", "x_{time}")
model = lc.BASOFR.published("y ~ 1", basis_size=53, standardize=False)
curve = model.fit(cohort, seed=1, draws=2000, progress=False).curve(per="unit")
print("Reference:", agreement(curve, reference["mean"], reference["sd"]))

births = lc.Cohort.from_wide(read("bdlim_births"), "{exposure}_{time}", id="id")
mothers = "bwgaz ~ ChildSex + s(MomAge) + lspline(MomPriorBMI, c(20, 25)) + race + MomEdu + SmkAny"
first_scans = lc.Cohort.from_wide(read("dti_pasat").query("visit == 1"), "cca_{time}", id="id")
analyses = {
    "bdlim_births, pm25 by sex": (lc.BASOFR(mothers, modifier="ChildSex"), births.select("pm25")),
    "bdlim_births, five exposures": (lc.BASOFR(mothers), births),
    "dti_pasat": (lc.BASOFR("pasat ~ sex"), first_scans),
    "gasoline": (lc.BASOFR("octane ~ 1"), lc.Cohort.from_wide(read("gasoline"), "nir_{time}")),
}
for name, (model, cohort) in analyses.items():
    for seed in (1, 2, 3):
        start = time.process_time()
        fit = model.fit(cohort, seed=seed, progress=False)
        seconds = time.process_time() - start
        found = fit.windows()[["start", "end"]].to_numpy().tolist()
        print(f"{name}: {seconds:.1f} CPU s. {fit.verdict()} Windows: {found}")

spectra = analyses["gasoline"][1]
for prior in ("single-effects", "dynamic-horseshoe"):
    model = lc.BASOFR("octane ~ 1", prior=prior)
    brief = {"chains": 1, "draws": 400, "cores": 1, "progress": False}
    folds = pd.concat(
        lc.cross_validate(model, spectra, 10, seed=seed, **brief) for seed in (1, 2, 3)
    )
    print(f"gasoline, {prior}: held-out root mean squared error {folds['mse'].mean() ** 0.5:.3f}")
