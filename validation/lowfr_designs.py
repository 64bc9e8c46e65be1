"""LowFR under each outcome and design, with known effects planted on real exposures.

The survey draws two PSUs from each stratum of a known population. PSUs differ in exposure, outcome
and slope, and people whose noise agrees with their exposure are three times as likely to be drawn.
"""

import time

import numpy as np
import pandas as pd
from common import PATTERN, SHORT, covers, parser, run_all
from planted import FIRST, MODELS, OWN, draw_truth, exposures, score, summarise
from scipy.special import expit

import lifecourse as lc

SURVEY = {"case_weights": "weight", "strata": "stratum", "psu": "psu"}
DESIGNS = {  # the formula, the options, and the SD of the planted effects
    "binary": ("y ~ 1", {}, 0.55),
    "count": ("y ~ offset(log(years))", {}, 0.25),
    "survival": ("Surv(years, y) ~ 1", {}, 0.4),
    "survival in families": ("Surv(years, y) ~ 1", {"cluster": "family"}, 0.4),
    "count with missed visits": ("y ~ offset(log(years))", {}, 0.25),
    "survey": ("y ~ 1", SURVEY, 0.35),
    "survey, unweighted": ("y ~ 1", {}, 0.35),
    "survey, binary": ("y ~ 1", SURVEY, 0.6),
}
TRUTHS = ["null", "null", *OWN, "shared"]
SUBJECTS, STRATA, PSUS, PEOPLE = 600, 15, 20, 100  # PSUs in a stratum; people in a PSU


def draw_outcome(rng, design, signal):
    years, family = rng.uniform(1, 5, signal.size), np.arange(signal.size) // 3
    if "count" in design:
        y = rng.poisson(0.7 * years * np.exp(signal) * rng.gamma(2, 0.5, signal.size))
    elif "survival" in design:
        signal = signal + ("families" in design) * rng.normal(0, 0.7, signal.size)[family]
        onset = 6 * (rng.exponential(size=signal.size) / np.exp(signal)) ** (1 / 1.5)
        y, years = 1 * (onset < years), np.minimum(onset, years)
    else:
        y = 1 * (rng.random(signal.size) < expit(signal - 1))
    return pd.DataFrame({"y": y, "years": years, "family": family})


def draw_survey(rng, design, x, signal):
    """Rows of the population, indexed by their places in it."""
    along = signal / signal.std() if signal.any() else x[:, 0, 0]
    psu = (x.mean(axis=(1, 2)) + 2 * rng.normal(size=len(x))).argsort().argsort() // PEOPLE
    psu = rng.permutation(STRATA * PSUS)[psu]
    if "binary" in design:
        y = 1 * (rng.random(len(x)) < (risk := expit(signal - 1)))
        noise = y - risk
    else:
        shifts, tilts = rng.normal(0, [[0.3], [0.1]], (2, STRATA * PSUS))
        noise = rng.normal(size=len(x)) + shifts[psu] + tilts[psu] * along
        y = signal + noise
    chance = np.where(noise * along > 0, 3, 1) * SUBJECTS / (2 * 2 * STRATA * PEOPLE)
    drawn = (psu % PSUS < 2) & (rng.random(len(x)) < chance)
    return pd.DataFrame({"y": y, "weight": 1 / chance, "stratum": psu // PSUS, "psu": psu})[drawn]


def one_fit(shared, model, design, replicate, seed, draws):
    formula, options, size = DESIGNS[design]
    mixture, truth = FIRST[replicate % len(FIRST)], TRUTHS[replicate % len(TRUTHS)]
    rng, pool = np.random.default_rng([seed, replicate]), exposures(shared, mixture)
    people = STRATA * PSUS * PEOPLE if "survey" in design else SUBJECTS
    x = pool[rng.choice(len(pool), people, replace=people > len(pool))]
    x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    slopes = draw_truth(rng, x, truth)[0]
    slopes *= size / (np.tensordot(x, slopes).std() or 1)
    signal = np.tensordot(x, slopes)
    table = (
        draw_survey(rng, design, x, signal)
        if "survey" in design
        else draw_outcome(rng, design, signal)
    )
    if "missed" in design:
        missed = rng.random((people, 1, x.shape[2])) < 0.25
        x = np.where(missed & ~missed.all(axis=2, keepdims=True), np.nan, x)
    names = [f"x{j:02}_t{t + 1}" for j, t in np.ndindex(slopes.shape)]
    table = table.join(pd.DataFrame(x.reshape(people, -1), columns=names))
    cohort, start = lc.Cohort.from_wide(table, PATTERN), time.process_time()
    settings = SHORT | ({"draws": draws} if draws else {"chains": 4, "draws": None})
    fit = MODELS[model](formula, **options).fit(cohort, seed=replicate, **settings)
    row = {"design": design, "null": truth == "null", "seconds": time.process_time() - start}
    row |= score(fit.cumulative_effects(per="unit"), slopes.sum(axis=1))
    row["joint_coverage"] = covers(fit.contrast(per="unit"), 2 * slopes.sum()).mean()
    return row | {"any_set": float(len(fit.credible_sets()) > 0), "converged": fit.converged}


def main():
    options = parser(__doc__)
    options.add_argument("--designs", nargs="+", default=list(DESIGNS), choices=DESIGNS)
    options.add_argument("--model", default="LowFR", choices=MODELS)
    options.add_argument("--replicates", type=int, default=105)
    options.add_argument("--seed", type=int, default=2027)
    options.add_argument("--draws", type=int, default=150, help="0 runs until converged")
    given = options.parse_args()
    for design in given.designs:
        tasks = [
            (given.shared, given.model, design, replicate, given.seed, given.draws)
            for replicate in range(given.replicates)
        ]
        print(summarise(run_all(one_fit, tasks), ["design", "null"]), flush=True)


if __name__ == "__main__":
    main()
