"""Ours against each peer that is installed.

While a peer runs on one core, we fit seed after seed on another, so both meet the same machine.
Our times are of whole converged fits, with their preparation and checks, once compiled.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import bkmr_reference
import numpy as np
import pandas as pd
from common import authors_replicate
from latent_common import REFERENCE
from peers import latent_gibbs
from timing import HERE, cpu_timed, header, row

import lifecourse as lc
from lifecourse.data.table import as_table
from lifecourse.jobs.pools import ONE_THREAD
from lifecourse.methods.latent.problem import build_problem
from lifecourse.model import SampledModel
from lifecourse.sampling.diagnostics import diagnose

MIN_SEEDS, MAX_SEEDS = 2, 30
RATE, TIME = "ESS per CPU s", "CPU s"
FEV = {"outcomes": ["fev", "height"], "mean": "age + I(age^2) + I(age^3)"}
FEV |= {"covariance": "sqrt(age) + age", "rank": 2}
NHANES = {"outcomes": ["log(acr)", "log(dbp)", "log(bmi)", "log(glucose)"]}
NHANES |= {"mean": "gender * (age_group + race + education) + age_group:race"}
NHANES |= {"covariance": "gender * race + age_group + education", "rank": 2}
R_ESS_PER_ITERATION = 565 / 90_000  # the smallest in the reference run on fev
BKMR_ESS_PER_ITERATION = 6.9 / 20_000  # likewise, on the metals


def side_by_side(peer, data, models, tables=()):
    """The last number that the peer prints, or NaN without it; and each model's figure.

    That is its smallest bulk ESS in `tables` per CPU second, or with none, a fit's CPU seconds.
    """
    runs = {name: [] for name in models}
    for model in models.values():
        brief = {"draws": 8, "tune": 0} if isinstance(model, SampledModel) else {}
        model.fit(data, seed=0, progress=False, **brief)
    with tempfile.TemporaryFile("w+") as output:
        process = peer and subprocess.Popen(
            peer, stdout=output, stderr=subprocess.DEVNULL, env=os.environ | ONE_THREAD
        )
        for seed in range(1, MAX_SEEDS + 1):
            for name, model in models.items():
                fit, seconds = cpu_timed(model.fit, data, seed=seed, cores=1, progress=False)
                assert fit.converged
                ess = min((fit.table(each)["ess"].min() for each in tables), default=1)
                runs[name].append((ess, seconds))
            if seed >= MIN_SEEDS and (not process or process.poll() is not None):
                break
        assert not process or process.wait() == 0, peer
        output.seek(0)
        theirs = float(re.findall(r"[\d.]+", output.read())[-1]) if process else np.nan
    ours = {name: np.divide(*np.sum(each, axis=0)) for name, each in runs.items()}
    return theirs, {
        f"{name} ({seed} fits)": ours[name] if tables else 1 / ours[name] for name in ours
    }


def nuts(arguments, method):
    script = arguments.shared / f"reference/{method}/nuts_baseline.py"
    return find_spec("numpyro") and [sys.executable, "-B", script]


def in_r(arguments, script, packages, *words):
    """The line that runs one of our drivers, by the first R that has these packages."""
    for rscript in filter(shutil.which, arguments.rscript):
        loading = ";".join(f"library({name})" for name in packages)
        if subprocess.run([rscript, "-e", loading], capture_output=True).returncode == 0:
            return [rscript, HERE / "peers" / script, *words]
    return None


def show(peer, measure, theirs, ours):
    for name, value in ours.items():
        ratio = value / theirs if measure == RATE else theirs / value
        cells = ("not installed", "") if np.isnan(theirs) else (f"{theirs:.5g}", f"{ratio:.0f}")
        row(name, peer, measure, f"{value:.3g}", *cells)


def lowfr(arguments):
    cohort = authors_replicate(arguments.shared, 1, 0).cohort
    published = lc.LowFR.published("y ~ 1", standardize=False)
    models = {"LowFR": lc.LowFR("y ~ 1"), "LowFR.published": published}
    tables = "main_effects", "interactions"
    theirs, ours = side_by_side(nuts(arguments, "lowfr"), cohort, models, tables)
    show("NUTS", RATE, theirs, ours)


def basofr(arguments):
    path = arguments.shared / "reference/basofr/curve.csv.gz"
    models = {"BASOFR.published": lc.BASOFR.published("y ~ 1", basis_size=53, standardize=False)}
    with tempfile.TemporaryDirectory() as folder:
        draws = Path(folder, "draws.csv")
        words = arguments.basofr, path, draws
        peer = arguments.basofr and in_r(arguments, "basofr.R", ["fda", "BayesLogit"], *words)
        seconds, ours = side_by_side(peer, lc.Cohort.from_wide(path, "x_{time}"), models, ["curve"])
        ess = diagnose(pd.read_csv(draws).to_numpy()[None]).ess_bulk.min() if peer else np.nan
    show("The authors' script", RATE, ess / seconds, ours)


def wqs(arguments):
    path = arguments.shared / "data/gwqs_sim/gwqs_sim.csv"
    table = pd.read_csv(path)
    for outcome, family in (("yLBX", "gaussian"), ("ybinLBX", "binomial")):
        model = lc.WQS.published(f"{outcome} ~ 1", list(table)[:34], quantiles=10, holdout=0)
        peer = in_r(arguments, "gwqs.R", ["gWQS"], path, outcome, family)
        theirs, ours = side_by_side(peer, table, {f"WQS.published, {family}": model})
        show("gWQS", TIME, theirs, ours)


def lagged(arguments):
    path = arguments.shared / "reference/wqs/null_cohort.csv.gz"
    cohort = lc.Cohort.from_long(path, "id", "time", [f"x{j + 1}" for j in range(15)])
    models = {"LaggedWQS": lc.LaggedWQS("y ~ sex + iq + ses")}
    theirs, ours = side_by_side(in_r(arguments, "lwqs.R", ["lwqs"], path), cohort, models)
    show("lwqs", TIME, theirs, ours)


def covreg(arguments):
    def r_iteration(options, path, iterations):
        formulas = ", ".join(options["outcomes"]), options["mean"], options["covariance"]
        return in_r(arguments, "covreg.R", ["covreg"], path, *formulas, str(iterations))

    path = arguments.shared / "data/fev/fev.csv"
    models = {"CovarianceRegression, fev": lc.CovarianceRegression(**FEV)}
    tables = "means", "variances", "correlations"
    each, ours = side_by_side(r_iteration(FEV, path, 500), path, models, tables)
    show("covreg", RATE, R_ESS_PER_ITERATION / each, ours)

    path = arguments.shared / "data/nhanes_2009_kidney/nhanes_2009_kidney.csv"
    models = {"CovarianceRegression, NHANES": lc.CovarianceRegression.published(**NHANES)}
    each, ours = side_by_side(r_iteration(NHANES, path, 600), path, models)
    show("covreg, 50,000 iterations", TIME, 50_000 * each, ours)


def latent(arguments):
    path = arguments.shared / "reference/latent/family.csv.gz"
    tables = "latent_effects", "loadings", "direct_effects", "variance_components"
    theirs, ours = side_by_side(nuts(arguments, "latent"), path, {"LatentTrait": REFERENCE}, tables)
    show("NUTS", RATE, theirs, ours)

    rows, rng = build_problem(REFERENCE, as_table(path), 1).rows, np.random.default_rng(1)
    latent_gibbs.sample(rows, 3, rng, 1)
    draws, seconds = cpu_timed(
        lambda: [latent_gibbs.sample(rows, 3, rng, 25_000) for _ in range(4)]
    )
    ess = diagnose(np.array(draws)[:, 1_000:]).ess_bulk.min()
    show("Plain Gibbs, compiled", RATE, ess / seconds, ours)


def imputation(arguments):
    from imputation_mice import ADULTS, pooled

    path, theirs = arguments.shared / ADULTS, np.nan
    if peer := in_r(arguments, "mice.R", ["mice", "nnet"], path, "50"):
        theirs = float(subprocess.check_output(peer).split()[-1])
    ours = np.median([cpu_timed(pooled, pd.read_csv(path), seed)[1] for seed in range(3)])
    show("mice", "CPU s", theirs, {"fit_imputed, 50 imputations": ours})


def bkmr(arguments):
    tables = "exposure_effects", "overall_effect", "parameters"
    for prepare, iterations in ((bkmr_reference.metals, 400), (bkmr_reference.pops, 40)):
        formula, names, table = prepare(arguments.shared)
        models = {f"BKMR, {len(table)} subjects": lc.BKMR(formula, names)}
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder, "data.csv"), index=False)
            words = path, formula, str(iterations), *names
            each, ours = side_by_side(
                in_r(arguments, "bkmr.R", ["bkmr"], *words), table, models, tables
            )
            show("bkmr", RATE, BKMR_ESS_PER_ITERATION / each, ours)
            if find_spec("kernelmix"):
                peer = [sys.executable, HERE / "peers/kernelmix_rate.py", *words]
                show("kernelmix", RATE, *side_by_side(peer, table, models, tables))


def main(arguments):
    if arguments.shared is None:
        print("These need --shared.")
        return
    header("Ours", "Peer", "Measure", "Ours", "The peer", "Ratio")
    for compare in (lowfr, basofr, latent, covreg, wqs, lagged, imputation, bkmr):
        if arguments.wants(compare.__name__):
            compare(arguments)
