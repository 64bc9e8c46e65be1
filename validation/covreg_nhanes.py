"""The paper's final model on NHANES 2009-2010: convergence, seeds, and the paper's own results.

`fits` fits it from two seeds, `modes` runs a plain chain in each of its modes, and `search` runs
the forward search. `ranges` counts the people outside the ranges of fits that have not seen them,
and `robust` fits it with allowance for skew and heavy tails.
"""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import parser

import lifecourse as lc
from lifecourse.methods.covreg.chain import TemperedChain, Tempering
from lifecourse.methods.covreg.modes import find_modes
from lifecourse.methods.covreg.problem import build_problem, gather_subjects

OUTCOMES = ["log(acr)", "log(dbp)", "log(bmi)", "log(glucose)"]
MAIN = "gender + age_group + race + education"
MEAN = f"{MAIN} + gender:age_group + gender:race + gender:education + age_group:race"
MODEL = lc.CovarianceRegression.published(
    OUTCOMES, MEAN, covariance=f"{MAIN} + gender:race", rank=2
)
SHORT = {"chains": 2, "draws": 150, "progress": False}
PAPER = np.array([6.76, 1.48, 1.11, 4.84])


def median_ratios(variances):
    """The paper's statistic, from draws by groups by outcomes."""
    sds = np.sqrt(np.median(variances, axis=0))
    return sds.max(axis=0) / sds.min(axis=0)


def fits(data, keep):
    ratios = []
    lc.CovarianceRegression(OUTCOMES, "1").fit(data, progress=False)  # loads the kernels
    for seed in (1, 2):
        start = time.process_time()
        fit = MODEL.fit(data, seed=seed, cores=1, progress=False)
        print(f"{time.process_time() - start:.0f} CPU s.", fit.verdict(), fit.description()[-1])
        if keep:
            fit.save(keep / f"nhanes-{seed}.nc")
        variances = np.concatenate(fit.labelled_draws()["variances"].to_numpy())
        ratios.append([fit.sd_ratios()["estimate"], median_ratios(variances)])
        print(fit.sd_ratios(), f"of medians: {ratios[-1][1].round(2)}", sep="\n", flush=True)
    print("Gaps between seeds:", np.abs(np.divide(*ratios) - 1).round(3), sep="\n")
    print(*fit.findings()[-2:], fit.heterogeneity_checks(), fit.interval_overlap(), sep="\n")
    large = fit.reference_ranges().query("measured > 20")
    print(large.groupby("measurement")["covered"].agg(["size", "min", "median", "max"]))
    print(fit.reference_ranges().groupby("measurement")["own_range"].sum())
    weighted = fit.survey_means(data, "wt_fasting", strata="stratum", psu="psu")
    print(f"{weighted['inside'].sum()} of {len(weighted)} means are inside the survey's interval")


def modes(data, _):
    problem, rng = (
        build_problem(MODEL, gather_subjects(MODEL, data), 1)[1],
        np.random.default_rng(1),
    )
    found, rows = find_modes(problem, rng, 1.0).modes, []
    for mode in found:
        chain = TemperedChain(problem, Tempering(), [mode], rng)
        positions = [chain.draw(done < 100)["position"] for done in range(400)][100:]
        variances = [np.einsum("cii->ci", problem.covariances(each)) for each in positions]
        rows.append([found[0].height - mode.height, *median_ratios(variances)])
    table = pd.DataFrame(rows, columns=["below_best", *OUTCOMES])
    table["from_paper"] = np.abs(table[OUTCOMES] / PAPER - 1).max(axis=1)
    print(table.round(2))


def search(data, _):
    start = time.process_time()
    print(lc.CovarianceRegression.published(OUTCOMES, MAIN).search(data, progress=False))
    print(f"{time.process_time() - start:.0f} CPU s")


def ranges(data, _):
    """In five folds. Chains are short and plain, as the ranges hardly depend on the mode."""
    table = pd.read_csv(data)
    folds = np.random.default_rng(1).permutation(len(table)) % 5
    paper = replace(MODEL, robust=True, tempering="never")
    simple = lc.CovarianceRegression(["acr", "dbp", "bmi", "glucose"], MAIN, tempering="never")
    for name, model in {"the paper's model": paper, "unlogged, main effects": simple}.items():
        parts = []
        for fold in range(5):
            fit = model.fit(table[folds != fold], seed=fold, cores=1, **SHORT)
            for each in (fit, replace(fit, model=replace(model, robust=False))):
                placed = each.percentiles(table[folds == fold])
                sides = {side: placed["position"] == side for side in ("below", "above")}
                parts.append(placed.assign(robust=each.model.robust, **sides))
        for keys in (["robust", "outcome"], ["robust", "outcome", "age_group"]):
            shares = pd.concat(parts).groupby(keys)[["below", "above"]].mean()
            print(name, (100 * shares).round(1).unstack(0), sep="\n", flush=True)


def robust(data, _):
    fit = replace(MODEL, robust=True).fit(data, seed=1, cores=1, progress=False)
    print(fit, fit.reference_ranges().groupby("measurement")["own_range"].sum(), sep="\n")


if __name__ == "__main__":
    pd.set_option("display.width", 200, "display.max_columns", 20)
    studies = {study.__name__: study for study in (fits, modes, search, ranges, robust)}
    command = parser(__doc__)
    command.add_argument("study", choices=studies)
    command.add_argument("--keep", type=Path, help="a folder to save the fits in")
    arguments = command.parse_args()
    path = arguments.shared / "data/nhanes_2009_kidney/nhanes_2009_kidney.csv"
    studies[arguments.study](path, arguments.keep)
