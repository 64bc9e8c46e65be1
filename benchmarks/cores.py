"""Two cores against one: for each sampler's chains, for permutations, and for many fits."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from timing import header, row

import lifecourse as lc

TURNS = 3  # of one core and then two; the median counts


def jobs():
    """Each one's function and arguments."""
    births = lc.simulate.birth_cohort(seed=11).cohort
    lowfr = lc.LowFR("glucose ~ sex + age")
    covreg = lc.CovarianceRegression(
        ["log(acr)", "dbp", "log(glucose)"], "sex + age_group + region"
    )
    trait = lc.LatentTrait(
        continuous=["glucose", "sbp", "hdl"],
        binary=["fatty_liver", "retinopathy"],
        latent="age",
        subject="id",
        cluster="family",
    )
    mixture = lc.simulate.mixture(subjects=5000, exposures=34, seed=11).table
    weeks = lc.simulate.exposure_histories("window", 1620, times=32, exposures=15, seed=11).data
    return {
        "LowFR": (lowfr.fit, births),
        "BASOFR": (lc.BASOFR("y ~ 1").fit, lc.simulate.exposure_histories(seed=11).data),
        "WQS": (lc.WQS("y ~ sex + age", list(mixture)[3:]).fit, mixture),
        "ReverseDLM": (lc.ReverseDLM("y ~ 1").fit, weeks),
        "LaggedWQS": (lc.LaggedWQS("y ~ 1").fit, weeks),
        "CovarianceRegression": (covreg.fit, lc.simulate.heterogeneous_groups(seed=11).table),
        "LatentTrait": (trait.fit, lc.simulate.families(seed=11).table),
        "cross_validate, 30 folds of LowFR": (lc.cross_validate, lowfr, births, 30),
    }


def seconds(job, cores):
    start = time.perf_counter()
    job[0](*job[1:], seed=1, cores=cores, progress=False)
    return time.perf_counter() - start


def main(arguments):
    """The ceiling is what the machine gives two processes that each do the job on one core."""
    header("Job", "One core, s", "Two cores, s", "Ratio", "The machine's ceiling")
    with ProcessPoolExecutor(2, get_context("spawn")) as pair:
        for name, job in jobs().items():
            if not arguments.wants(name):
                continue
            if "folds" in name:
                one, two = seconds(job, 1), seconds(job, 2)
                row(name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}", "")
                continue
            turns = [
                (
                    seconds(job, 1),
                    seconds(job, 2),
                    np.mean(list(pair.map(seconds, [job] * 2, [1, 1]))),
                )
                for _ in range(1 + TURNS)
            ]
            one, two, together = np.array(turns[1:]).T  # the first loads the kernels
            ratios = (f"{np.median(each):.2f}" for each in (one / two, 2 * one / together))
            row(name, f"{np.median(one):.1f}", f"{np.median(two):.1f}", *ratios)
