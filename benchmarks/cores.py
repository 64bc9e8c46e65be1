"""Two cores against one: for each sampler's chains, for resamples, and for a job of many fits."""

import time
import warnings
from functools import partial

import lifecourse as lc

warnings.simplefilter("ignore", lc.ConvergenceWarning)
births, weeks = (
    lc.simulate.birth_cohort(seed=11).cohort,
    lc.simulate.exposure_histories(seed=11).data,
)
lowfr = lc.LowFR("glucose ~ sex + age")
covreg = lc.CovarianceRegression(
    ["log(acr)", "dbp", "log(glucose)"], "sex + age_group + region", rank=1
)
trait = lc.LatentTrait(
    continuous=["glucose", "sbp", "hdl"],
    binary=["fatty_liver"],
    latent="age",
    subject="id",
    cluster="family",
)
JOBS = {
    "LowFR": partial(lowfr.fit, births),
    "BASOFR": partial(lc.BASOFR("y ~ 1").fit, weeks, draws=2000),
    "LaggedWQS": partial(
        lc.LaggedWQS("y ~ sex").fit, lc.simulate.lagged_mixture(subjects=500, seed=11).data
    ),
    "CovarianceRegression": partial(covreg.fit, lc.simulate.heterogeneous_groups(seed=11).table),
    "LatentTrait": partial(trait.fit, lc.simulate.families(seed=11).table),
    "cross_validate, 30 folds": partial(lc.cross_validate, lowfr, births, 30),
}


def seconds(job, cores):
    start = time.perf_counter()
    job(seed=1, cores=cores, progress=False)
    return time.perf_counter() - start


for name, job in JOBS.items():
    if "folds" not in name:
        seconds(job, 2)  # loads the kernels
    one, two = seconds(job, 1), seconds(job, 2)
    print(
        f"{name}: {one:.1f} s on one core and {two:.1f} s on two, or {one / two:.2f} times",
        flush=True,
    )
